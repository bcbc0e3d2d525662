#pragma once

#include <opcost/models/detail/transformer_part.hpp>
#include <opcost/ops/attention.hpp>
#include <opcost/ops/bmm.hpp>

namespace opcost::detail {

/// Writes the attention block of one layer.
class attention_writer {
 public:
  attention_writer(part_writer& out, dim window)
      : out_(out),
        model_(out.model),
        spec_(out.model.attention),
        step_(out.step),
        window_(window),
        caches_(spec_.causal && !step_.train) {}

  void write() {
    if (spec_.latent) {
      write_latent(*spec_.latent);
    } else {
      write_plain();
    }
    out_.project(out_.tokens, size_product(spec_.heads, model_.v_dim()),
                 {{"self_attn.o_proj", model_.hidden, spec_.out_bias}});
  }

 private:
  void write_plain() {
    const dim tokens = out_.tokens;
    const dim q = size_product(spec_.heads, model_.head_dim());
    const dim k = size_product(model_.kv_heads(), model_.head_dim());
    const dim v = size_product(model_.kv_heads(), model_.v_dim());
    if (spec_.fused_qkv) {
      out_.project(tokens, model_.hidden, {{"self_attn.qkv_proj", q + k + v, spec_.qkv_bias}});
    } else {
      out_.project(tokens, model_.hidden,
                   {{"self_attn.q_proj", q, spec_.qkv_bias},
                    {"self_attn.k_proj", k, spec_.qkv_bias},
                    {"self_attn.v_proj", v, spec_.qkv_bias}});
    }
    if (spec_.qk_norm) {
      const dim size = model_.head_dim();
      out_.normalize("self_attn.q_norm", size_product(tokens, spec_.heads), size);
      out_.normalize("self_attn.k_norm", size_product(tokens, model_.kv_heads()), size);
    }
    rotate(spec_.heads + model_.kv_heads());
    cache_and_attend();
  }

  void write_latent(const latent_attention& latent) {
    const dim tokens = out_.tokens;
    const dim q = size_product(spec_.heads, model_.head_dim());
    const dim latent_width = latent.kv_rank + model_.rotary_dim();
    const part_writer::projection down{"self_attn.kv_a_proj", latent_width, spec_.qkv_bias};
    if (latent.q_rank) {
      out_.project(tokens, model_.hidden,
                   {{"self_attn.q_a_proj", *latent.q_rank, spec_.qkv_bias}, down});
      out_.normalize("self_attn.q_a_norm", tokens, *latent.q_rank);
      out_.project(tokens, *latent.q_rank, {{"self_attn.q_b_proj", q}});
    } else {
      out_.project(tokens, model_.hidden, {{"self_attn.q_proj", q}, down});
    }
    out_.normalize("self_attn.kv_a_norm", tokens, latent.kv_rank);
    rotate(spec_.heads + 1);  // All heads share the rotating part of a key.

    if (!caches_ || step_.latent_cache == latent_cache::expanded) {
      expand(tokens, latent.kv_rank);
      return cache_and_attend();
    }
    out_.cache("self_attn.kv_cache", 1, latent_width, window_);
    // With nothing cached, engines that absorb also expand: it takes fewer FLOPs per pair.
    if (step_.latent_cache == latent_cache::absorbed && step_.past > 0)
      return attend_to_latents(latent.kv_rank);
    const attention<> core = over_heads(out_.type);
    const dim rows = size_product(step_.batch, core.band().visible_keys());
    if (step_.past > 0 && step_.types.of_kv_cache() != out_.type) {
      out_.add("self_attn.kv_cache", copy<>{.dims = {rows, latent_width},
                                            .type = step_.types.of_kv_cache(),
                                            .out_type = out_.type});
    }
    expand(rows, latent.kv_rank);
    attend(core);
  }

  dim still_dim() const { return model_.head_dim() - model_.rotary_dim(); }

  void expand(dim rows, dim rank) {
    const dim width = size_product(spec_.heads, still_dim() + model_.v_dim());
    out_.project(rows, rank, {{"self_attn.kv_b_proj", width}});
    out_.add("self_attn.kv_b_proj", copy<>{.dims = {rows, spec_.heads, model_.rotary_dim()},
                                           .source = shape{rows, 1, model_.rotary_dim()},
                                           .type = out_.type});
  }

  /// The keys' half of kv_b_proj is applied to the queries, and the values' half to the output.
  void attend_to_latents(dim rank) {
    const dtype stored = step_.types.of_weights();
    const auto per_head = [&](dim outputs, dim inputs) {
      out_.add("self_attn.kv_b_proj", bmm<>{.batch = spec_.heads,
                                            .m = out_.tokens,
                                            .n = outputs,
                                            .k = inputs,
                                            .a = out_.type,
                                            .b = stored});
    };
    attention<> core = over_heads(step_.types.of_kv_cache());
    core.kv_heads = 1;
    core.head_dim = rank + model_.rotary_dim();
    core.v_dim = rank;
    per_head(rank, still_dim());
    // The values are the first part of the keys, and are not read a second time.
    attend(core, matrix_bytes(core.kv_type, step_.batch * core.band().visible_keys(), rank));
    per_head(model_.v_dim(), rank);
    out_.hold(stored, spec_.heads * (still_dim() + model_.v_dim()), rank);
  }

  /// x cos + x' sin on queries and keys, in one kernel. The gradient is the rotation back.
  void rotate(dim heads) {
    if (model_.rotary_dim() == 0) return;
    const shape angles{step_.seq, 1, model_.rotary_dim()};
    const any_op rotation = elementwise<>{.function = pointwise::fma,
                                          .x = {step_.batch, step_.seq, heads, model_.rotary_dim()},
                                          .y = angles,
                                          .z = angles,
                                          .flops_per_element = 3,
                                          .type = out_.type};
    out_.add("self_attn.rotary", rotation, rotation, "rotary");
  }

  void cache_and_attend() {
    if (!caches_) return attend(over_heads(out_.type));
    const dim heads = model_.kv_heads();
    if (model_.v_dim() == model_.head_dim()) {
      out_.cache("self_attn.kv_cache", heads + heads, model_.head_dim(), window_);
    } else {
      out_.cache("self_attn.kv_cache", heads, model_.head_dim(), window_);
      out_.cache("self_attn.kv_cache", heads, model_.v_dim(), window_);
    }
    attend(over_heads(step_.types.of_kv_cache()));
  }

  attention<> over_heads(dtype kv_type) const {
    const dim keys = step_.past + step_.seq;
    const dim window = window_ < keys ? window_ : dim{0};
    attention_mask mask = attention_mask::none;
    if (spec_.causal || window > 0)
      mask = step_.past > 0 ? attention_mask::causal_bottom_right : attention_mask::causal;
    return {.batch = step_.batch,
            .q_heads = spec_.heads,
            .kv_heads = model_.kv_heads(),
            .q_len = step_.seq,
            .kv_len = keys,
            .head_dim = model_.head_dim(),
            .v_dim = model_.v_dim(),
            .mask = mask,
            .window = window,
            .lookahead = spec_.causal ? dim{0} : max(window - 1, 0),
            .save_stats = step_.train,
            .type = out_.type,
            .kv_type = kv_type};
  }

  void attend(const attention<>& core, bytes counted_twice = {}) {
    const auto restated = [&](const any_op& operation) {
      cost work = operation.cost();
      work.read = work.read - counted_twice;
      if (spec_.soft_cap) work.vector_flops += {3 * core.scores()};  // Divide, tanh, multiply.
      return operation.with_cost(work);
    };
    const any_op forward = restated(core);
    out_.add("self_attn.core", forward, step_.train ? restated(forward.backward()) : forward, {});
  }

  part_writer& out_;
  const transformer& model_;
  const transformer_attention& spec_;
  const transformer_step& step_;
  dim window_;
  bool caches_;
};

}  // namespace opcost::detail
