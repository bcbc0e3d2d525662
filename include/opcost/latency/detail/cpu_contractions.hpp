#pragma once

#include <algorithm>
#include <array>
#include <opcost/latency/detail/cpu_memory.hpp>

// Overheads are counted in FLOPs at the peak rate, so that they scale with the processor.

namespace opcost::detail::latency {

/// Elements that a kernel's vector registers cover in one row.
inline constexpr double cpu_lanes = 16;

namespace cpu_gemm {

inline constexpr auto constants = cpu_memory::followed_by(std::to_array<latency_constant>({
    {"math_efficiency", 0.93, 0.02, 1.1, "Share of the peak in the main loop"},
    {"pack_a", 5, 0.2, 1000, "Per element of A that is copied into panels"},
    {"pack_b", 30, 0.2, 1000, "The same for B"},
    {"pack_transposed_b", 25, 0.2, 1000, "The same for a transposed B"},
    {"long_rows", 50, 0.5, 1000, "More per element of B, once each row has a page of its own"},
    {"long_rows_transposed", 5, 0.2, 1000, "The same for a transposed B"},
    {"thin_rows", 24, 1, 512, "Below this many rows of A, a plain B is read in place"},
    {"store_cost", 15, 0.2, 1000, "Per element of C"},
    {"spill", 0.15, 0.002, 2, "Slowdown once C outgrows the core's own cache"},
    {"matrix_cost", 2e4, 100, 1e7, "Per product of a batch"},
    {"vector_speed", 1.2, 0.25, 8, "Of reading B for a single row, relative to packing it"},
    {"vector_pack", 2, 0.02, 1000, "Per element of B for a single row; int8 packs it even then",
     0.0},
}));
using values = fitted_values<constants>;

constexpr kernel_time time(const kernel& work, const machine& cpu, values c) {
  const gemm_sizes& sizes = work.gemm;
  // A product with a single column runs as its transpose.
  const double m = sizes.n == 1 ? 1 : sizes.m;
  const double n = round_up(sizes.n == 1 ? sizes.m : sizes.n, cpu_lanes);
  const double size = element_bytes(work.type);
  const double spilled = cpu_memory::past_inner_cache(m * n * size, cpu, {c.stored, c.version});
  const double pages = (sizes.trans_b ? sizes.k : n) * size / 4096;
  const double copied =
      m > 1 ? c["pack_transposed_b"] + c["long_rows_transposed"] * smooth_step<1>(pages / 4) : 0;
  const double in_place = c["pack_b"] * smooth_step<2>(m / c["thin_rows"]) +
                          c["long_rows"] * smooth_step<2>(pages) * smooth_step<2>(m / 4);
  const double math = 2 * m * n * sizes.k / c["math_efficiency"] * (1 + c["spill"] * spilled);
  const double per_b = (sizes.trans_b ? copied : in_place) + (m > 1 ? 0 : c["vector_pack"]);
  const double packing = m * sizes.k * c["pack_a"] + n * sizes.k * per_b;
  const double effort = math + packing + m * n * c["store_cost"] + c["matrix_cost"];
  return cpu_memory::around(sizes.batch * effort / cpu.peak, "packed gemm", work, cpu,
                            {c.stored, c.version}, m > 1 ? 1 : c["vector_speed"]);
}

}  // namespace cpu_gemm

namespace cpu_conv {

inline constexpr auto constants = cpu_memory::followed_by(std::to_array<latency_constant>({
    {"math_efficiency", 0.92, 0.02, 1.1, "Share of the peak in the main loop"},
    {"pointwise_spill", 0.2, 0.005, 4, "Slowdown of a 1x1 filter past the core's own cache"},
    {"data_gradient_slowdown", 1.05, 0.4, 8, "Relative to the forward pass"},
    {"weight_gradient_slowdown", 1.15, 0.4, 8, "Relative to the forward pass"},
    {"depthwise_slowdown", 5, 0.5, 200, "Factor for one channel a group"},
    {"thin_input_slowdown", 1.15, 0.5, 16, "For the few channels of an image"},
    {"stride_slowdown", 1.5, 0.4, 6, "For the data gradient, which a stride fills with gaps"},
    {"row_columns", 0.3, 0.01, 20, "Columns that starting a row of outputs is worth"},
    {"store_cost", 15, 0.2, 1000, "Per element written"},
    {"weight_cost", 30, 0.2, 1000, "Per weight, once they outgrow the core's own cache"},
}));
using values = fitted_values<constants>;

constexpr kernel_time time(const kernel& work, const machine& cpu, values c) {
  const conv_sizes& conv = work.conv;
  const double size = element_bytes(work.type);
  // A 1x1 convolution is a gemm, which goes over its output once for each block of channels.
  const double spilled = cpu_memory::past_inner_cache(work.traffic(), cpu, {c.stored, c.version});
  double slowdown =
      conv.taps == 1 ? 1 + c["pointwise_spill"] * spilled : 1 + c["row_columns"] / conv.out_columns;
  if (conv.pass == conv_pass::backward_data) slowdown *= c["data_gradient_slowdown"];
  if (conv.pass == conv_pass::backward_weight) slowdown *= c["weight_gradient_slowdown"];
  if (conv.stride > 1 && conv.pass == conv_pass::backward_data) slowdown *= c["stride_slowdown"];
  if (conv.groups > 1 && conv.c_in == 1) {
    slowdown *= c["depthwise_slowdown"];
  } else {
    slowdown *= round_up(conv.c_out, cpu_lanes) / conv.c_out *
                (conv.c_in < 8 ? c["thin_input_slowdown"] : 1);
  }
  const double weights = conv.groups * conv.c_in * conv.c_out * conv.taps;
  const double effort =
      work.flops * slowdown / c["math_efficiency"] + work.written / size * c["store_cost"] +
      weights * c["weight_cost"] *
          cpu_memory::past_inner_cache(weights * size, cpu, {c.stored, c.version});
  return cpu_memory::around(effort / cpu.peak, "direct", work, cpu, {c.stored, c.version});
}

}  // namespace cpu_conv

namespace cpu_attention {

inline constexpr auto constants = cpu_memory::followed_by(std::to_array<latency_constant>({
    {"math_efficiency", 0.85, 0.02, 1.05, "Share of the peak in the main loop"},
    {"masked_share", 0.95, 0.01, 1.2, "Share of the masked scores that is computed anyway"},
    {"score_cost", 180, 2, 1e4, "Per score, for the softmax"},
    {"mask_cost", 20, 0.2, 2000, "Per score, under a mask that hides some"},
    {"row_cost", 3000, 10, 1e6, "Per query"},
    {"pack_cost", 15, 0.2, 1000, "Per element of K and V"},
    {"spill", 150, 0.5, 5000, "More per score, once the scores outgrow the cache"},
    {"vector_speed", 1.2, 0.25, 8, "As for a gemm, where each key meets a single query"},
}));
using values = fitted_values<constants>;

constexpr kernel_time time(const kernel& work, const machine& cpu, values c) {
  const attention_sizes& sizes = work.attention;
  const double rows = sizes.batch * sizes.q_heads * sizes.q_len;
  const double hidden = std::max(sizes.kv_len - sizes.mean_keys, 0.0);
  const double scores = rows * (sizes.mean_keys + c["masked_share"] * hidden);
  const bool backward = work.has(kernel_feature::backward);
  const double products =
      backward ? 6 * sizes.head_dim + 4 * sizes.v_dim : 2 * (sizes.head_dim + sizes.v_dim);
  const double spilled = smooth_step<2>(2 * scores * element_bytes(work.type) / cpu.cache_bytes);
  const double score = products / c["math_efficiency"] +
                       (backward ? 2 : 1) * (c["score_cost"] + c["spill"] * spilled) +
                       (hidden > 0 ? c["mask_cost"] : 0);
  const double operands =
      sizes.batch * sizes.kv_heads * sizes.kv_len * (sizes.head_dim + sizes.v_dim);
  const bool packs = sizes.q_len * sizes.q_heads > sizes.kv_heads;
  const double effort =
      scores * score + rows * c["row_cost"] + (packs ? operands * c["pack_cost"] : 0);
  return cpu_memory::around(effort / cpu.peak, "unfused attention", work, cpu,
                            {c.stored, c.version}, packs ? 1 : c["vector_speed"]);
}

}  // namespace cpu_attention

}  // namespace opcost::detail::latency
