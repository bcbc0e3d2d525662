#pragma once

#include <algorithm>
#include <opcost/latency/detail/kernel.hpp>
#include <opcost/ops/attention.hpp>

namespace opcost::detail::latency {

constexpr kernel_group phase_of(const attention<>& op) {
  constexpr int most_draft_tokens = 16;  // Speculative decoding runs on the decode kernels too.
  const bool few_queries = op.q_len <= most_draft_tokens && op.keys() >= 8 * op.q_len;
  if (op.q_len == 1 || few_queries) return kernel_group::attention_decode;
  return op.mask == attention_mask::none ? kernel_group::attention_encoder
                                         : kernel_group::attention_prefill;
}

constexpr void describe(kernel& work, const attention<>& op) {
  const attention_band band = op.band();
  const bool backward = work.has(kernel_feature::backward);
  const double visible = real(band.visible_keys());
  const double reach = real(op.window) + real(op.lookahead);
  const dtype stored = op.kv_type.value_or(op.type);
  bytes appended;
  if (op.kv_write && !backward) {
    appended = op.kv_bytes(op.out_type.value_or(op.type), op.q_len) + op.kv_bytes(stored, op.q_len);
  }

  work.group = backward ? kernel_group::attention_backward : phase_of(op);
  work.stored_type = stored;
  work.attention = {.batch = real(op.batch),
                    .q_heads = real(op.q_heads),
                    .kv_heads = real(op.key_heads()),
                    .q_len = real(op.q_len),
                    .kv_len = real(op.keys()),
                    .visible_keys = visible,
                    .mean_keys = band.pairs().to_double() / std::max(real(op.q_len), 1.0),
                    .most_keys = op.window > 0 ? std::min(reach, visible) : visible,
                    .head_dim = real(op.head_dim),
                    .v_dim = real(op.value_dim()),
                    .masked = op.mask != attention_mask::none,
                    .has_window = op.window > 0,
                    .window_binds = op.window > 0 && op.window < op.keys(),
                    .appended_bytes = std::min(appended.to_double(), work.traffic())};
  work.set(kernel_feature::cached_prefix, op.q_len > 1 && op.keys() != op.q_len);
}

}  // namespace opcost::detail::latency
