#pragma once

#include <algorithm>
#include <opcost/latency/detail/arithmetic.hpp>
#include <opcost/latency/detail/kernel.hpp>
#include <opcost/ops/routed_experts.hpp>
#include <opcost/ops/scan.hpp>

// Routed experts and scans. A CPU predicts both as a batch of products, so they
// also have the sizes of a gemm.

namespace opcost::detail::latency {

constexpr void describe(kernel& work, const routed_experts<>& op) {
  const double rows = real(op.rows());
  const double active = std::max(op.up().expected_active(), 1.0);
  const double up_matrices = op.gated ? 2 : 1;
  const double columns = (up_matrices + 1) * real(op.width);
  const double passes = work.flops / (2 * rows * columns * real(op.hidden));

  work.group = kernel_group::experts;
  work.stored_type = op.weight_type.value_or(op.type);
  work.experts = {.tokens = real(op.tokens),
                  .hidden = real(op.hidden),
                  .width = real(op.width),
                  .up_matrices = up_matrices,
                  .experts = real(op.experts),
                  .pairs = real(op.tokens) * real(op.top_k),
                  .rows = rows,
                  .active = active,
                  .activation_bytes = element_bytes(op.type),
                  .passes = passes};
  const double products = work.has(kernel_feature::backward) ? 2 * active : active;
  work.gemm = {products, rows / active, columns, real(op.hidden), false, true};
  work.set(kernel_feature::grouped);
}

constexpr void describe(kernel& work, const scan_form& op) {
  const double key_dim = real(op.key_dim);
  const double value_dim = real(op.value_dim);
  const double states = real(op.batch) * real(op.value_heads);
  const double steps = real(op.steps());
  // Kernels pad a short sequence to a tile of 64 tokens, but not to a larger chunk.
  const double chunk = std::min(real(op.chunk.value_or(1)), round_up(real(op.q_len), 64));
  // FLOPs for one state. Kernels compute the triangles of a chunk as squares, and share the scores
  // among a key head's states unless the delta rule's gates set them apart.
  const double scores = op.delta ? key_dim : key_dim * real(op.key_heads) / real(op.value_heads);
  const double per_token =
      (op.delta ? 6 : 4) * key_dim * value_dim + (op.delta ? 4 : 2) * chunk * (scores + value_dim);
  // Each product has two gradients, and most are computed again, as no state was kept.
  const double passes = work.has(kernel_feature::backward) ? 3 : 1;

  work.group = kernel_group::scan;
  work.scan = {.key_heads = real(op.key_heads),
               .value_heads = real(op.value_heads),
               .states = states,
               .state_elements = key_dim * value_dim,
               .state_bytes = states * key_dim * value_dim * element_bytes(op.state_type),
               .steps = steps,
               .chunk = op.chunk ? chunk : 0,
               .passes = passes};
  const double columns = std::max(value_dim, 1.0);
  work.gemm = {states * steps, real(op.q_len) / steps, columns, passes * per_token / (2 * columns)};
  work.set(kernel_feature::batched);
}

constexpr void describe(kernel& work, const gated_delta_rule<>& op) {
  describe(work, op.as_scan());
}

constexpr void describe(kernel& work, const selective_scan<>& op) {
  describe(work, op.as_scan());
  work.set(kernel_feature::other_operator);
}

}  // namespace opcost::detail::latency
