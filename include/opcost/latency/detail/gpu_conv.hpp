#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <opcost/latency/detail/formula.hpp>
#include <span>

namespace opcost::detail::latency::gpu_conv {

inline constexpr auto constants = std::to_array<latency_constant>({
    {"fixed_us", 15, 0.2, 600, "The smallest call, launch included"},
    {"math_efficiency", 0.88, 0.1, 1.05, "Share of the peak in the main loop"},
    {"edge_cost", 8, 0.05, 200, "Multiply-adds that loading one operand element is worth"},
    {"step_latency_ns", 25, 0.05, 500, "Per unit of k, however few tiles there are"},
    {"tile_us", 0.5, 0.005, 40, "Starting and ending a tile"},
    {"store_rate", 60, 0.5, 500, "Bytes per clock that one SM writes at the end of a tile"},
    {"wave_rounding", 0.4, 0.02, 1, "Share of a last wave's idle part that is paid for"},
    {"split_us", 12, 0.1, 100, "Weight gradients split their long sum"},
    {"dram_efficiency", 0.8, 0.3, 1, "Share of the datasheet's bandwidth"},
    {"channel_padding", 1, 0.02, 3, "Share of the padding to 32 channels that is paid for"},
    {"pointwise_slowdown", 1, 0.3, 2, "Factor for 1x1 filters"},
    {"data_gradient_slowdown", 1.05, 0.4, 4, "Relative to the forward pass"},
    {"weight_gradient_slowdown", 1.3, 0.4, 4, "Relative to the forward pass"},
    {"stride_waste", 0.3, 0.02, 2, "Share of its zeros that a strided data gradient multiplies"},
    {"direct_efficiency", 0.15, 0.005, 1, "Share of the vector peak in the kernel for groups"},
    {"fused_efficiency", 0.7, 0.05, 1.05, "Share of the peak in one-kernel Winograd F(2x2, 3x3)"},
    {"fused_tile_us", 3, 0.02, 60, "Starting and ending one of its blocks"},
    {"fused_latency_ns", 40, 1, 1000, "Per channel, however few blocks there are"},
    {"fused_filter_passes", 3, 0.3, 150, "Passes over the filter to transform it"},
    {"fused_us", 3, 0.1, 100, "What it adds to fixed_us"},
    {"staged_efficiency", 0.85, 0.05, 1.05, "Share of the peak in the gemm of Winograd F(4x4)"},
    {"staged_data_passes", 1.7, 0.2, 20, "Passes over input and output to transform them"},
    {"staged_filter_passes", 2.5, 0.1, 40, "Passes over the filter to transform it"},
    {"staged_us", 15, 0.1, 400, "What its several kernels add to fixed_us"},
    {"reorder_passes", 3, 0.3, 20, "Over the operands, to put the channels last and back", 0},
    {"reorder_us", 8, 0.5, 100, "Starting the kernels that do so", 0},
    {"bias_cycles", 0.8, 0.05, 5, "Per output, in the kernel that PyTorch adds a bias with", 0},
});
using values = fitted_values<constants>;

/// Winograd's batched gemm has only the first two.
inline constexpr auto tiles =
    std::to_array<tile_shape>({{128, 128}, {128, 64}, {64, 64}, {128, 32}, {32, 32}});

// No measured convolution is small enough to show these, so they are typical values of the others.
inline constexpr double overlap = 3;
inline constexpr double cache_share = 0.5;
inline constexpr double cache_speed = 3;

constexpr double in_memory(const kernel& work, const machine& gpu, values c) {
  const double fill = work.traffic() / (gpu.cache_bytes * cache_share);
  return streaming_us(gpu, work.traffic(), fill, c["dram_efficiency"], cache_speed);
}

constexpr gemm_sizes implicit_gemm(const kernel& work, values c) {
  const conv_sizes& conv = work.conv;
  const double padding = element_bytes(work.type) < 4 ? c["channel_padding"] : 0;
  const auto padded = [&](double channels) {
    return channels + padding * (round_up(channels, 32) - channels);
  };
  const double outputs = conv.batch * conv.out_rows * conv.out_columns;
  const double window = padded(conv.c_in) * conv.taps;
  if (conv.pass == conv_pass::forward) return {conv.groups, outputs, conv.c_out, window};
  if (conv.pass == conv_pass::backward_weight) return {conv.groups, window, conv.c_out, outputs};
  const double taps = conv.taps / conv.stride * (1 + c["stride_waste"] * (conv.stride - 1));
  return {conv.groups, conv.batch * conv.in_positions, conv.c_in, padded(conv.c_out) * taps};
}

struct gemm_kernel {
  std::span<const tile_shape> tiles;
  double efficiency;
  double latency_us;
  int most_splits;
};

constexpr kernel_time tiled(const gemm_sizes& sizes, const gemm_kernel& kind, double size,
                            const machine& gpu, values c) {
  const double multiply_add = 2 * gpu.sms / (gpu.peak * kind.efficiency);
  const double store = size / (c["store_rate"] * gpu.clock);
  kernel_time best{.compute = std::numeric_limits<double>::infinity()};
  for (const tile_shape& tile : kind.tiles) {
    const double step = (tile.area() + tile.edge() * c["edge_cost"]) * multiply_add;
    const double overhead = c["tile_us"] + tile.area() * store;
    double waves = tile.covering(sizes) / gpu.sms;
    double steps = round_up(sizes.k, 8);
    for (int split = 1; split <= kind.most_splits; split *= 2, waves *= 2, steps /= 2) {
      const double time = paid_waves(waves, c["wave_rounding"]) * (steps * step + overhead) +
                          steps * kind.latency_us + (split > 1 ? c["split_us"] : 0);
      if (time < best.compute) {
        best.compute = time;
        best.tile_m = static_cast<int>(tile.m);
        best.tile_n = static_cast<int>(tile.n);
        best.split = split;
        best.waves = waves;
      }
      if (waves > 2) break;
    }
  }
  return best;
}

constexpr kernel_time as_implicit_gemm(const kernel& work, const machine& gpu, values c) {
  const conv_sizes& conv = work.conv;
  double slowdown = conv.taps == 1 ? c["pointwise_slowdown"] : 1;
  if (conv.pass == conv_pass::backward_data) slowdown *= c["data_gradient_slowdown"];
  if (conv.pass == conv_pass::backward_weight) slowdown *= c["weight_gradient_slowdown"];
  const gemm_kernel kind{tiles, c["math_efficiency"] / slowdown, c["step_latency_ns"] * 1e-3,
                         conv.pass == conv_pass::backward_weight ? 512 : 1};
  kernel_time result = tiled(implicit_gemm(work, c), kind, element_bytes(work.type), gpu, c);
  result.memory = in_memory(work, gpu, c);
  result.busy = smooth_max(result.compute, result.memory, overlap);
  result.algorithm = "implicit gemm";
  return result;
}

constexpr kernel_time as_direct(const kernel& work, const machine& gpu, values c) {
  const double compute =
      work.flops / (std::min(gpu.peak, gpu.vector_peak) * c["direct_efficiency"]);
  const double memory = in_memory(work, gpu, c);
  return {.busy = smooth_max(compute, memory),
          .compute = compute,
          .memory = memory,
          .algorithm = "direct"};
}

/// A block makes 8x16 outputs of 32 channels: 32 patches of 16 multiplications each.
constexpr kernel_time as_fused_winograd(const kernel& work, const machine& gpu, values c) {
  const conv_sizes& conv = work.conv;
  const bool forward = conv.pass == conv_pass::forward;
  const double steps = round_up(forward ? conv.c_in : conv.c_out, 8);
  const double waves = conv.batch * round_up(conv.out_rows / 8) * round_up(conv.out_columns / 16) *
                       round_up((forward ? conv.c_out : conv.c_in) / 32) / gpu.sms;
  const double step = 32 * 32 * 16 * 2 * gpu.sms / (gpu.peak * c["fused_efficiency"]);
  const double compute =
      paid_waves(waves, c["wave_rounding"]) * (steps * step + c["fused_tile_us"]) +
      steps * c["fused_latency_ns"] * 1e-3;
  const double memory = in_memory(work, gpu, c);
  const double filter_bytes = conv.c_in * conv.c_out * conv.taps * element_bytes(work.type);
  const double transform = filter_bytes * c["fused_filter_passes"] / gpu.bandwidth;
  return {.busy = smooth_max(compute, memory, overlap) + transform + c["fused_us"],
          .compute = compute,
          .memory = memory + transform,
          .tile_m = 128,
          .tile_n = 32,
          .waves = waves,
          .algorithm = "fused Winograd",
          .fewer_flops = true};
}

/// Each 4x4 patch of outputs takes one product per point of the transformed patch.
constexpr kernel_time as_staged_winograd(const kernel& work, const machine& gpu, values c) {
  const conv_sizes& conv = work.conv;
  const double size = element_bytes(work.type);
  const double points = (conv.winograd_side + 3) * (conv.winograd_side + 3);
  const double patches = conv.batch * round_up(conv.out_rows / 4) * round_up(conv.out_columns / 4);
  gemm_sizes sizes{points, patches, conv.c_out, conv.c_in};
  if (conv.pass == conv_pass::backward_data) std::swap(sizes.n, sizes.k);
  if (conv.pass == conv_pass::backward_weight) std::swap(sizes.m, sizes.k);
  kernel_time result =
      tiled(sizes, {std::span{tiles}.first<2>(), c["staged_efficiency"], 0, 1}, size, gpu, c);

  const double filter = conv.c_in * conv.c_out * conv.taps * size;
  const double staged_filter = points * conv.c_in * conv.c_out * size;
  const double staged_data = points * patches * (conv.c_in + conv.c_out) * size;
  const double transforms = (c["staged_data_passes"] * (staged_data + work.traffic() - filter) +
                             c["staged_filter_passes"] * (staged_filter + filter)) /
                            gpu.bandwidth;
  const double operands = (staged_data + staged_filter) / gpu.bandwidth;
  result.memory = operands + transforms;
  result.busy = smooth_max(result.compute, operands) + transforms + c["staged_us"];
  result.algorithm = "staged Winograd";
  result.fewer_flops = true;
  return result;
}

/// The fastest algorithm that applies, as an autotuner would find it.
constexpr kernel_time time(const kernel& work, const machine& gpu, values c) {
  kernel_time best = as_implicit_gemm(work, gpu, c);
  const auto consider = [&best](const kernel_time& other) {
    if (other.busy < best.busy) best = other;
  };
  const conv_sizes& conv = work.conv;
  if (conv.groups > 1) consider(as_direct(work, gpu, c));
  if (conv.winograd_side != 0 && work.type == dtype::f32) {
    consider(as_staged_winograd(work, gpu, c));
    if (conv.winograd_side == 3 && conv.pass != conv_pass::backward_weight) {
      consider(as_fused_winograd(work, gpu, c));
    }
  }
  const bool reorders = conv.channels_first && gpu.peak > 2 * gpu.vector_peak && conv.c_in > 1;
  const double around =
      (reorders ? c["reorder_us"] + c["reorder_passes"] * work.traffic() / gpu.bandwidth : 0) +
      conv.biased_outputs * c["bias_cycles"] / (gpu.sms * gpu.clock);
  best.memory += around;
  best.busy += around;
  best.fixed = c["fixed_us"];
  return best;
}

}  // namespace opcost::detail::latency::gpu_conv
