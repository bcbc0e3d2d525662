#pragma once

#include <cstdint>
#include <opcost/core/error.hpp>
#include <opcost/models/transformer.hpp>
#include <string>

// What makes a description, and a step of it, possible.

namespace opcost::detail {

inline void require_size(const char* name, dim size, dim least) {
  if (size >= least) return;
  throw error(std::string{name} + " must be at least " + std::to_string(least.value()) + ", not " +
              std::to_string(size.value()));
}

inline void require_attention(const transformer& model) {
  const transformer_attention& spec = model.attention;
  const auto text = [](dim size) { return " (" + std::to_string(size.value()) + ")"; };
  require_size("the number of heads", spec.heads, 1);
  require_size("the number of key-value heads", model.kv_heads(), 1);
  if (spec.heads % model.kv_heads() != 0) {
    throw error("the key-value heads" + text(model.kv_heads()) + " must divide the heads" +
                text(spec.heads));
  }
  if (!spec.head_dim && model.hidden % spec.heads != 0) {
    throw error("without a head size, the heads" + text(spec.heads) +
                " must divide the hidden size" + text(model.hidden));
  }
  require_size("the head size", model.head_dim(), 1);
  require_size("the size of a value head", model.v_dim(), 1);
  require_size("the rotary size", model.rotary_dim(), 0);
  if (model.rotary_dim() > model.head_dim()) throw error("the rotary size exceeds the head size");
  for (const dim window : spec.windows) require_size("a window", window, 0);
  if (!spec.latent) return;
  require_size("the rank of latent queries", spec.latent->q_rank.value_or(1), 1);
  require_size("the rank of latent keys and values", spec.latent->kv_rank, 1);
  if (model.kv_heads() != spec.heads || spec.qk_norm || spec.fused_qkv)
    throw error("latent attention has no grouped heads, head norms or fused projection");
}

inline void require_experts(const transformer& model) {
  const transformer_experts& spec = model.experts;
  require_size("the number of experts", spec.routed, 0);
  if (spec.routed == 0) return;
  require_size("the experts per token", spec.top_k, 1);
  if (spec.top_k > spec.routed) throw error("the experts per token exceed the number of experts");
  require_size("an expert's width", spec.width, 1);
  require_size("the shared experts' width", spec.shared_width, 0);
  for (const std::int64_t layer : spec.dense_layers) {
    if (layer < 0 || layer >= model.layers)
      throw error("the dense layer " + std::to_string(layer) + " does not exist");
  }
}

inline void require_model(const transformer& model) {
  require_size("the vocabulary", model.vocab, 1);
  require_size("the hidden size", model.hidden, 1);
  require_size("the number of layers", model.layers, 0);
  if (model.layers > transformer::most_layers)
    throw error("a transformer has at most " + std::to_string(transformer::most_layers) +
                " layers");
  require_size("the MLP's width", model.mlp.width, 1);
  require_size("the embedding's width", model.embedding_width(), 1);
  require_size("the number of positions", model.embedding.positions, 0);
  require_size("the number of token types", model.embedding.token_types, 0);
  require_size("the number of labels", model.head.labels, 0);
  require_attention(model);
  require_experts(model);
}

inline void require_step(const transformer& model, const transformer_step& step) {
  require_size("batch", step.batch, 1);
  require_size("seq", step.seq, 1);
  require_size("past", step.past, 0);
  if (!is_wide_float(step.types.base))
    throw error("the base type must be a floating type of 16 bits or more");
  if (step.recompute && !step.train) throw error("recompute needs train");
  if (step.past > 0 && step.train) throw error("training keeps no cache, so past must be 0");
  if (step.past > 0 && !model.attention.causal)
    throw error("a model that attends both ways keeps no cache, so past must be 0");
}

}  // namespace opcost::detail
