#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <opcost/models/detail/transformer_attention.hpp>
#include <opcost/models/detail/transformer_part.hpp>
#include <opcost/models/transformer_rules.hpp>
#include <opcost/ops/reduction.hpp>
#include <opcost/ops/softmax.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::detail {

inline void write_activation(part_writer& out, const std::string& path, const shape& dims) {
  const transformer_mlp& mlp = out.model.mlp;
  if (mlp.gated && mlp.activation == pointwise::silu)
    return out.apply(path, pointwise::swiglu, dims, dims);
  out.apply(path, mlp.activation, dims);
  if (mlp.gated) out.apply(path, pointwise::mul, dims, dims);
}

inline void write_mlp(part_writer& out, const std::string& path, dim width, bool bias) {
  const dim hidden = out.model.hidden;
  if (!out.model.mlp.gated) {
    out.project(out.tokens, hidden, {{path + ".up_proj", width, bias}});
  } else if (out.model.mlp.fused_gate) {
    out.project(out.tokens, hidden, {{path + ".gate_up_proj", width + width, bias}});
  } else {
    out.project(out.tokens, hidden,
                {{path + ".gate_proj", width, bias}, {path + ".up_proj", width, bias}});
  }
  write_activation(out, path + ".act", {out.tokens, width});
  out.project(out.tokens, width, {{path + ".down_proj", hidden, bias}});
}

inline void write_routed_experts(part_writer& out) {
  const transformer_experts& experts = out.model.experts;
  const dim hidden = out.model.hidden;
  const shape scores{out.tokens, experts.routed};
  out.project(out.tokens, hidden, {{"mlp.router", experts.routed}});
  if (experts.sigmoid_router) {
    out.apply("mlp.router", pointwise::sigmoid, scores);
  } else {
    out.add("mlp.router", softmax<>{.dims = scores, .type = out.type});
  }
  // Choosing the best experts is costed as one pass over the scores.
  out.add("mlp.router",
          reduction<>{.dims = scores, .axes = 1, .function = reducer::max, .type = out.type},
          "top_k");

  const shape routed{out.tokens, experts.top_k, hidden};
  out.add("mlp.experts.dispatch",
          copy<>{.dims = routed, .source = shape{out.tokens, 1, hidden}, .type = out.type});
  if (out.model.mlp.gated) {
    out.project_routed("mlp.experts.gate_up_proj", hidden, experts.width + experts.width);
  } else {
    out.project_routed("mlp.experts.up_proj", hidden, experts.width);
  }
  write_activation(out, "mlp.experts.act", {out.tokens, experts.top_k, experts.width});
  out.project_routed("mlp.experts.down_proj", experts.width, hidden);
  out.apply("mlp.experts.combine", pointwise::mul, routed, shape{out.tokens, experts.top_k, 1});
  out.add("mlp.experts.combine", reduction<>{.dims = routed, .axes = 1, .type = out.type});
}

inline void write_shared_experts(part_writer& out) {
  const transformer_experts& experts = out.model.experts;
  if (experts.shared_width == 0) return;
  write_mlp(out, "mlp.shared_experts", experts.shared_width, false);
  if (experts.shared_gate) {
    const shape gates{out.tokens, 1};
    out.project(out.tokens, out.model.hidden, {{"mlp.shared_gate", 1}});
    out.apply("mlp.shared_gate", pointwise::sigmoid, gates);
    out.apply("mlp.shared_gate", pointwise::mul, {out.tokens, out.model.hidden}, gates);
  }
  out.join("mlp.shared_experts");
}

inline transformer_part layer_part(const transformer& model, const transformer_step& step,
                                   dim window, bool has_experts) {
  std::string name = has_experts ? "experts" : "dense";
  if (window > 0) name += ", window " + std::to_string(window.value());
  part_writer out{model, step, name};
  const auto block = [&](const std::string& path, const auto& write) {
    if (model.norms.before_blocks) out.normalize(path + "_norm", out.tokens, model.hidden);
    write();
    if (model.norms.after_blocks) out.normalize(path + "_post_norm", out.tokens, model.hidden);
    out.join(path + "_residual");
  };
  block("self_attn", [&] { attention_writer{out, window}.write(); });
  block("mlp", [&] {
    if (!has_experts) return write_mlp(out, "mlp", model.mlp.width, model.mlp.bias);
    write_routed_experts(out);
    write_shared_experts(out);
  });
  return out.finish();
}

inline transformer_part embedding_part(const transformer& model, const transformer_step& step) {
  part_writer out{model, step, "embedding"};
  const transformer_embedding& spec = model.embedding;
  const dim width = model.embedding_width();
  const shape stream{step.batch, step.seq, model.hidden};
  out.look_up("embed_tokens", model.vocab, width, out.tokens);
  if (spec.scaled) out.apply("embed_tokens", pointwise::mul, {out.tokens, width});
  if (width != model.hidden) out.project(out.tokens, width, {{"project_in", model.hidden}});
  if (spec.positions > 0) {
    out.look_up("embed_positions", spec.positions, model.hidden, step.seq);
    out.apply("embed_positions", pointwise::add, stream, shape{step.seq, model.hidden});
  }
  if (spec.token_types > 0) {
    out.look_up("embed_token_types", spec.token_types, model.hidden, out.tokens);
    out.apply("embed_token_types", pointwise::add, stream, stream);
  }
  if (model.norms.after_embedding) out.normalize("embed_norm", out.tokens, model.hidden);
  return out.finish();
}

inline transformer_part head_part(const transformer& model, const transformer_step& step) {
  part_writer out{model, step, "head"};
  const transformer_head& head = model.head;
  const dim width = model.embedding_width();
  const dim rows = step.last_token ? step.batch : out.tokens;
  const auto write_loss = [&](const shape& logits) {
    if (step.train) out.add("loss", softmax<>{.dims = logits, .log = true, .type = out.type});
  };
  if (model.norms.before_head) out.normalize("norm", out.tokens, model.hidden);
  if (width != model.hidden) out.project(out.tokens, model.hidden, {{"project_out", width}});
  if (head.vocabulary) {
    if (head.transform) {
      out.project(rows, width, {{"head_transform", width, true}});
      out.apply("head_transform", model.mlp.activation, {rows, width});
      out.normalize("head_transform", rows, width);
    }
    out.project_to_vocabulary("lm_head", rows);
    if (head.soft_cap) out.apply("lm_head", pointwise::tanh, {rows, model.vocab});
    write_loss({rows, model.vocab});
  }
  if (head.pooler) {
    out.project(step.batch, width, {{"pooler", width, true}});
    out.apply("pooler", pointwise::tanh, {step.batch, width});
  }
  if (head.labels > 0) {
    const dim classified = head.pooler ? step.batch : rows;
    out.project(classified, width, {{"classifier", head.labels, head.label_bias}});
    write_loss({classified, head.labels});
  }
  return out.finish();
}

/// The embedding, each kind of layer once, and the head.
struct transformer_parts {
  std::vector<transformer_part> parts;
  std::vector<std::size_t> part_of_layer;

  transformer_parts(const transformer& model, const transformer_step& step) {
    require_model(model);
    require_step(model, step);
    parts.push_back(embedding_part(model, step));
    std::map<std::pair<std::int64_t, bool>, std::size_t> kinds;
    for (std::int64_t layer = 0; layer < model.layers; ++layer) {
      const std::pair kind{model.window_of(layer).value(), model.has_experts(layer)};
      const auto [entry, is_new] = kinds.try_emplace(kind, parts.size());
      if (is_new) parts.push_back(layer_part(model, step, kind.first, kind.second));
      parts[entry->second].layers.push_back(layer);
      part_of_layer.push_back(entry->second);
    }
    parts.push_back(head_part(model, step));
  }

  transformer_size size() const {
    transformer_size total;
    for (const transformer_part& part : parts) total.add(part.size, copies_of(part));
    return total;
  }

  static std::size_t copies_of(const transformer_part& part) {
    return std::max<std::size_t>(part.layers.size(), 1);
  }
};

}  // namespace opcost::detail
