#pragma once

#include <algorithm>
#include <array>
#include <opcost/latency/detail/formula.hpp>

namespace opcost::detail::latency::gpu_stream {

inline constexpr auto constants = std::to_array<latency_constant>({
    {"fixed_us", 10, 0.2, 400, "The smallest call, launch included"},
    {"scalar_fixed", 1.05, 0.5, 2, "Factor on fixed_us with a scalar operand"},
    {"binary_fixed", 1, 0.5, 2, "Factor on fixed_us with several tensors"},
    {"softmax_fixed", 1.1, 0.5, 3, "Factor on fixed_us for softmax"},
    {"norm_fixed", 1.4, 0.5, 4, "Factor on fixed_us for a norm"},
    {"launch_overlap", 1.2, 1, 6, "Exponent with which dispatch hides behind a longer kernel"},
    {"read_efficiency", 0.85, 0.05, 1, "Share of the bandwidth in reading"},
    {"write_efficiency", 0.82, 0.05, 1, "Share of the bandwidth in writing"},
    {"cache_share", 0.9, 0.05, 2, "Share of L2 that keeps operands"},
    {"cache_speed", 3, 1, 20, "Relative to DRAM"},
    {"overlap", 3, 1, 12, "Exponent of the smooth maximum of compute and memory"},
    {"power_flops", 60, 2, 500, "Vector FLOPs that one pow is worth"},
    {"short_softmax_flops", 30, 1, 500, "Per element of a padded row that one warp holds"},
    {"softmax_flops", 120, 1, 500, "Per element of a longer row"},
    {"softmax_row_us", 0.3, 0.003, 10, "Starting and ending a row"},
    {"softmax_rereads", 2, 0.05, 4, "Further passes over the input"},
    {"softmax_rows_in_flight", 4, 0.3, 100, "Per SM; re-reads miss once these outgrow L2"},
    {"norm_flops", 40, 1, 500, "Per element"},
    {"norm_row_us", 0.3, 0.003, 10, "Starting and ending a row"},
    {"norm_rereads", 1, 0.05, 4, "Further passes over the input"},
    {"norm_rows_in_flight", 14, 0.3, 100, "Per SM; re-reads miss once these outgrow L2"},
    {"column_latency_ns", 0.2, 0.002, 5, "Per element of a row, however few rows there are"},
    {"function_flops", 6, 1, 100, "Vector FLOPs that one of exp, tanh or GELU's is worth", 2},
    {"index_us", 1, 0.05, 10, "What a kernel that is not vectorised adds to fixed_us", 0},
    {"index_cycles", 0.5, 0.05, 5, "Of one SM, per element of such a kernel", 0},
    {"offset_cycles", 0.05, 0.005, 1, "Per element, operand and further axis", 0},
    {"scatter_cycles", 1.5, 0.1, 20, "Per element that has a memory sector to itself", 0},
    {"gather_cycles", 1, 0.05, 10, "Per element of cat and of embeddings", 0},
    {"window_cycles", 0.5, 0.05, 10, "Per tap of pooling", 0},
    {"reduction_us", 2, 0.1, 30, "What a reduction adds to fixed_us", 0},
    {"step_ns", 100, 5, 1000, "One turn of a thread's loop over a row", 0},
    {"warp_cycles", 40, 2, 500, "Combining the values of one warp", 0},
    {"unaligned_softmax", 1.3, 0.7, 5, "Factor for long rows that do not start on 16 bytes", 1},
    {"statistics_us", 1, 0.05, 20, "What a block's sums over a row add to fixed_us", 0},
    {"norm_slowdown", 1.05, 0.7, 5, "Factor on a norm's traffic", 1},
    {"rms_share", 0.6, 0.1, 3, "Factor on the arithmetic of a norm that finds no mean", 1},
    {"norm_backward", 2, 0.5, 10, "Factor on the arithmetic of a norm's gradient", 1},
    {"channel_ns", 1, 0.05, 10, "Per element of a channel in batch norm", 0},
    {"channel_backward_ns", 2, 0.05, 20, "The same for its gradient", 0},
    {"channel_half", 1.2, 0.5, 8, "Factor on both for 16-bit elements", 1},
    {"batch_norm_us", 3, 0.1, 50, "What the kernels of batch norm add to fixed_us", 0},
    {"map_row_us", 0.02, 0.001, 5, "Starting and ending a row that needs no statistics", 0},
    {"map_flops", 20, 1, 500, "Per element of such a row", 0},
    {"map_slowdown", 1.05, 0.7, 5, "Factor on its traffic", 1},
    {"vector_cycles", 0.2, 0.01, 2, "Per element of a vectorised kernel, to start its blocks", 0},
    {"row_in_cache", 0.8, 0.2, 1.2, "Factor on a block's time for a row that L2 holds", 1},
    {"resident_rows", 1.3, 0.9, 8, "Rows that an SM takes in the time of a single one", 1},
});
using values = fitted_values<constants>;

inline constexpr double longest_warp_row = 1024;

constexpr double fixed_factor(const stream_sizes& sizes, values c) {
  if (sizes.work == row_work::softmax) return c["softmax_fixed"];
  if (sizes.work == row_work::norm) return c["norm_fixed"];
  if (sizes.tensors > 1) return c["binary_fixed"];
  return sizes.scalar_operand ? c["scalar_fixed"] : 1;
}

/// What a kernel does beside streaming its operands once.
struct effort {
  double compute = 0;
  double delay = 0;     ///< Steps that wait for each other, and so hide behind nothing.
  double rereads = 0;   ///< Further passes over the input that reach DRAM.
  double slowdown = 1;  ///< Of the traffic with DRAM.
  double waves = 0;
  const char* algorithm = "streaming";
};

constexpr double cycles_us(double cycles, const machine& gpu) {
  return cycles / (gpu.sms * gpu.clock);
}

/// These kernels are bound by loads, integer arithmetic and barriers, which did not double with
/// the f32 units of later GPUs. So FLOPs count at the rate of 64 lanes an SM.
constexpr double flop_rate_of(const machine& gpu, values c) {
  return c.version < 2 ? gpu.peak : std::min(gpu.peak, 128 * gpu.sms * gpu.clock);
}

constexpr double fill_of(const kernel& work, const machine& gpu, values c) {
  return work.traffic() / (gpu.cache_bytes * c["cache_share"]);
}

constexpr effort by_element(const kernel& work, const machine& gpu, values c) {
  const stream_sizes& sizes = work.stream;
  // Half the peak counts multiply-adds twice, which other instructions cannot.
  const double each = sizes.power            ? c["power_flops"]
                      : sizes.transcendental ? c["function_flops"]
                                             : 2;
  const double arithmetic = work.flops * each / flop_rate_of(gpu, c);
  if (sizes.form == stream_form::vectorised)
    return {.compute = arithmetic + cycles_us(sizes.elements * c["vector_cycles"], gpu)};
  double cycles = sizes.form == stream_form::windowed   ? c["window_cycles"]
                  : sizes.form == stream_form::gathered ? c["gather_cycles"]
                                                        : c["index_cycles"];
  cycles += sizes.offsets * c["offset_cycles"] + sizes.scattered * c["scatter_cycles"];
  return {.compute = arithmetic + cycles_us(sizes.elements * cycles, gpu),
          .delay = c["index_us"],
          .algorithm = "one element at a time"};
}

constexpr effort by_warp(const kernel& work, const machine& gpu, values c) {
  const stream_sizes& sizes = work.stream;
  const double padded = power_of_two_from(sizes.columns);
  const double warps = sizes.rows * std::min(padded / 32, 1.0) / (padded <= 128 ? 2 : 1);
  return {.compute = sizes.rows * padded * c["short_softmax_flops"] / flop_rate_of(gpu, c) +
                     cycles_us(warps * c["warp_cycles"], gpu),
          .delay = padded / 32 * c["step_ns"] * 1e-3,
          .algorithm = "one warp a row"};
}

/// `rows` blocks, each of which spends `row_us` and `flops` for each element.
constexpr effort by_block(double rows, double row_us, double flops, const kernel& work,
                          const machine& gpu, values c) {
  const double columns = work.stream.columns;
  const double row = row_us + columns * flops * gpu.sms / flop_rate_of(gpu, c);
  const double waves = rows / gpu.sms;
  const double latency = columns * c["column_latency_ns"] * 1e-3;
  const double missed = miss_share<4>(gpu, fill_of(work, gpu, c));
  const double pace = missed + (1 - missed) * c["row_in_cache"];
  return {.compute = std::max(round_up(waves), c["resident_rows"]) * row * pace + latency,
          .waves = waves,
          .algorithm = "one block a row"};
}

constexpr effort with_statistics(const kernel& work, const machine& gpu, values c) {
  const stream_sizes& sizes = work.stream;
  const bool softmax = sizes.work == row_work::softmax;
  const double flops = softmax ? c["softmax_flops"] * (sizes.unaligned ? c["unaligned_softmax"] : 1)
                               : c["norm_flops"];
  const double row_us = softmax ? c["softmax_row_us"] : c["norm_row_us"];
  const double pace = sizes.uncentered ? c["rms_share"] : 1;
  effort result = by_block(sizes.rows, pace * row_us, pace * flops, work, gpu, c);
  const double in_flight = sizes.columns * element_bytes(work.type) * gpu.sms *
                           (softmax ? c["softmax_rows_in_flight"] : c["norm_rows_in_flight"]);
  result.rereads = (softmax ? c["softmax_rereads"] : c["norm_rereads"]) *
                   smooth_step<2>(in_flight / gpu.cache_bytes);
  result.delay = c["statistics_us"];
  if (!softmax) result.slowdown = c["norm_slowdown"];
  if (!softmax && work.has(kernel_feature::backward)) {
    result.compute *= c["norm_backward"];
    result.delay += c["reduction_us"];  // Another kernel sums the gradients of the parameters.
  }
  return result;
}

/// A block has 512 threads, with four loads in flight each. Long sums are shared between blocks,
/// which bounds a thread's loop.
constexpr effort by_reduction(const kernel& work, const machine& gpu, values c) {
  const stream_sizes& sizes = work.stream;
  const double length = sizes.elements / sizes.lines;
  const double steps = sizes.across ? std::min(length / 4, 32.0) : std::min(length / 2048, 64.0);
  const double warps = sizes.lines * (sizes.across ? 1.0 / 32 : std::min(length / 32, 1.0));
  return {
      .compute = 2 * work.flops / flop_rate_of(gpu, c) + cycles_us(warps * c["warp_cycles"], gpu),
      .delay = c["reduction_us"] + steps * c["step_ns"] * 1e-3,
      .algorithm = "tree reduction"};
}

constexpr effort by_channel(const kernel& work, const machine& gpu, values c) {
  const stream_sizes& sizes = work.stream;
  const bool backward = work.has(kernel_feature::backward);
  const double element_ns = (backward ? c["channel_backward_ns"] : c["channel_ns"]) *
                            (element_bits(work.type) < 32 ? c["channel_half"] : 1);
  const double waves = sizes.lines / gpu.sms;
  return {.compute = paid_waves(waves, 0.5) * sizes.elements / sizes.lines * element_ns * 1e-3,
          .delay = backward ? c["statistics_us"] : c["batch_norm_us"],
          .waves = waves,
          .algorithm = "one block a channel"};
}

constexpr effort effort_of(const kernel& work, const machine& gpu, values c) {
  const stream_sizes& sizes = work.stream;
  if (sizes.work == row_work::softmax && sizes.columns <= longest_warp_row) {
    return by_warp(work, gpu, c);
  }
  if (sizes.work != row_work::none) return with_statistics(work, gpu, c);
  if (c.version < 2) {
    return {.compute = work.flops * (sizes.power ? c["power_flops"] : 2) / gpu.peak};
  }
  switch (sizes.form) {
    case stream_form::reduced: return by_reduction(work, gpu, c);
    case stream_form::by_channel: return by_channel(work, gpu, c);
    case stream_form::by_row: {
      effort result = by_block(sizes.lines, c["map_row_us"], c["map_flops"], work, gpu, c);
      result.slowdown = c["map_slowdown"];
      return result;
    }
    default: return by_element(work, gpu, c);
  }
}

constexpr kernel_time time(const kernel& work, const machine& gpu, values c) {
  const effort spent = effort_of(work, gpu, c);
  const double fill = fill_of(work, gpu, c);
  const double missed = miss_share<4>(gpu, fill);
  // A kernel ends when its output is in L2, however cold that was.
  const double evicted = c.version < 2 ? missed : smooth_step<4>(fill);
  const double from_dram = missed * work.read * (1 + spent.rereads) / c["read_efficiency"] +
                           evicted * work.written / c["write_efficiency"];
  const double from_cache =
      ((1 - missed) * work.read + (1 - evicted) * work.written) / c["cache_speed"];
  const double memory = (spent.slowdown * from_dram + from_cache) / gpu.bandwidth;
  return {.busy = spent.delay + smooth_max(spent.compute, memory, c["overlap"]),
          .compute = spent.delay + spent.compute,
          .memory = memory,
          .fixed = c["fixed_us"] * fixed_factor(work.stream, c),
          .fixed_overlap = c["launch_overlap"],
          .waves = spent.waves,
          .algorithm = spent.algorithm};
}

}  // namespace opcost::detail::latency::gpu_stream
