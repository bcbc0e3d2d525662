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
    {"softmax_flops", 50, 1, 500, "Per element of a longer row"},
    {"softmax_row_us", 0.3, 0.003, 10, "Starting and ending a row"},
    {"softmax_rereads", 2, 0.05, 4, "Further passes over the input"},
    {"softmax_rows_in_flight", 4, 0.3, 100, "Per SM; re-reads miss once these outgrow L2"},
    {"norm_flops", 40, 1, 500, "Per element"},
    {"norm_row_us", 0.3, 0.003, 10, "Starting and ending a row"},
    {"norm_rereads", 1, 0.05, 4, "Further passes over the input"},
    {"norm_rows_in_flight", 14, 0.3, 100, "Per SM; re-reads miss once these outgrow L2"},
    {"column_latency_ns", 0.2, 0.002, 5, "Per element of a row, however few rows there are"},
});
using values = fitted_values<constants>;

inline constexpr double longest_warp_row = 1024;

constexpr double fixed_factor(const stream_sizes& sizes, values c) {
  if (sizes.work == row_work::softmax) return c["softmax_fixed"];
  if (sizes.work == row_work::norm) return c["norm_fixed"];
  if (sizes.tensors > 1) return c["binary_fixed"];
  return sizes.scalar_operand ? c["scalar_fixed"] : 1;
}

constexpr kernel_time time(const kernel& work, const machine& gpu, values c) {
  const stream_sizes& sizes = work.stream;
  const bool softmax = sizes.work == row_work::softmax;
  kernel_time result{.fixed = c["fixed_us"] * fixed_factor(sizes, c),
                     .fixed_overlap = c["launch_overlap"],
                     .algorithm = "streaming"};
  double rereads = 0;
  if (sizes.work == row_work::none) {
    // Half the peak counts multiply-adds twice, which other instructions cannot.
    result.compute = work.flops * (sizes.power ? c["power_flops"] : 2) / gpu.peak;
  } else if (softmax && sizes.columns <= longest_warp_row) {
    const double padded = power_of_two_from(sizes.columns);
    result.compute = sizes.rows * padded * c["short_softmax_flops"] / gpu.peak;
    result.algorithm = "one warp a row";
  } else {
    const double element = (softmax ? c["softmax_flops"] : c["norm_flops"]) * gpu.sms / gpu.peak;
    const double row = (softmax ? c["softmax_row_us"] : c["norm_row_us"]) + sizes.columns * element;
    result.waves = sizes.rows / gpu.sms;
    result.compute = round_up(result.waves) * row + sizes.columns * c["column_latency_ns"] * 1e-3;
    result.algorithm = "one block a row";
    const double in_flight = sizes.columns * element_bytes(work.type) * gpu.sms *
                             (softmax ? c["softmax_rows_in_flight"] : c["norm_rows_in_flight"]);
    rereads = (softmax ? c["softmax_rereads"] : c["norm_rereads"]) *
              smooth_step<2>(in_flight / gpu.cache_bytes);
  }

  const double missed = miss_share<4>(gpu, work.traffic() / (gpu.cache_bytes * c["cache_share"]));
  const double from_dram =
      work.read * (1 + rereads) / c["read_efficiency"] + work.written / c["write_efficiency"];
  result.memory =
      (missed * from_dram + (1 - missed) * work.traffic() / c["cache_speed"]) / gpu.bandwidth;
  result.busy = smooth_max(result.compute, result.memory, c["overlap"]);
  return result;
}

}  // namespace opcost::detail::latency::gpu_stream
