#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <opcost/latency/detail/formula.hpp>

namespace opcost::detail::latency::gpu_stream {

enum constant : unsigned char {
  fixed_us,
  scalar_fixed,  ///< This and the next three are factors on `fixed_us`.
  binary_fixed,
  softmax_fixed,
  norm_fixed,
  launch_overlap,  ///< Dispatch hides partly behind a longer kernel.
  read_efficiency,
  write_efficiency,
  cache_share,
  cache_speed,
  overlap,
  power_flops,          ///< Vector FLOPs that one pow is worth.
  short_softmax_flops,  ///< Per element of a row that one warp holds, padded to a power of two.
  softmax_flops,
  softmax_row_us,
  softmax_rereads,
  softmax_rows_in_flight,  ///< Per SM. Re-reads miss once these rows outgrow L2.
  norm_flops,
  norm_row_us,
  norm_rereads,
  norm_rows_in_flight,
  column_latency_ns,  ///< A row belongs to one block, however few rows there are.
};

inline constexpr auto constants = std::to_array<constant_spec>({
    {"fixed_us", 10, 0.2, 400},
    {"scalar_fixed", 1.05, 0.5, 2},
    {"binary_fixed", 1, 0.5, 2},
    {"softmax_fixed", 1.1, 0.5, 3},
    {"norm_fixed", 1.4, 0.5, 4},
    {"launch_overlap", 1.2, 1, 6},
    {"read_efficiency", 0.85, 0.05, 1},
    {"write_efficiency", 0.82, 0.05, 1},
    {"cache_share", 0.9, 0.05, 2},
    {"cache_speed", 3, 1, 20},
    {"overlap", 3, 1, 12},
    {"power_flops", 60, 2, 500},
    {"short_softmax_flops", 30, 1, 500},
    {"softmax_flops", 50, 1, 500},
    {"softmax_row_us", 0.3, 0.003, 10},
    {"softmax_rereads", 2, 0.05, 4},
    {"softmax_rows_in_flight", 4, 0.3, 100},
    {"norm_flops", 40, 1, 500},
    {"norm_row_us", 0.3, 0.003, 10},
    {"norm_rereads", 1, 0.05, 4},
    {"norm_rows_in_flight", 14, 0.3, 100},
    {"column_latency_ns", 0.2, 0.002, 5},
});

inline constexpr double longest_warp_row = 1024;

inline double fixed_factor(const stream_sizes& sizes, const double* c) {
  if (sizes.work == row_work::softmax) return c[softmax_fixed];
  if (sizes.work == row_work::norm) return c[norm_fixed];
  if (sizes.tensors > 1) return c[binary_fixed];
  return sizes.scalar_operand ? c[scalar_fixed] : 1;
}

inline kernel_time time(const kernel& work, const machine& gpu, const double* c) {
  const stream_sizes& sizes = work.stream;
  const bool softmax = sizes.work == row_work::softmax;
  kernel_time result{.fixed = c[fixed_us] * fixed_factor(sizes, c),
                     .fixed_overlap = c[launch_overlap],
                     .algorithm = "streaming"};
  double rereads = 0;
  if (sizes.work == row_work::none) {
    // Half the peak counts multiply-adds twice, which other instructions cannot.
    result.compute = work.flops * (sizes.power ? c[power_flops] : 2) / gpu.peak;
  } else if (softmax && sizes.columns <= longest_warp_row) {
    const double padded = std::exp2(std::ceil(std::log2(std::max(sizes.columns, 1.0))));
    result.compute = sizes.rows * padded * c[short_softmax_flops] / gpu.peak;
    result.algorithm = "one warp a row";
  } else {
    const double element = c[softmax ? softmax_flops : norm_flops] * gpu.sms / gpu.peak;
    const double row = c[softmax ? softmax_row_us : norm_row_us] + sizes.columns * element;
    result.waves = sizes.rows / gpu.sms;
    result.compute = round_up(result.waves) * row + sizes.columns * c[column_latency_ns] * 1e-3;
    result.algorithm = "one block a row";
    const double in_flight = sizes.columns * element_bytes(work.type) * gpu.sms *
                             c[softmax ? softmax_rows_in_flight : norm_rows_in_flight];
    rereads =
        c[softmax ? softmax_rereads : norm_rereads] * smooth_step<2>(in_flight / gpu.cache_bytes);
  }

  const double missed = miss_share<4>(gpu, work.traffic() / (gpu.cache_bytes * c[cache_share]));
  const double from_dram =
      work.read * (1 + rereads) / c[read_efficiency] + work.written / c[write_efficiency];
  result.memory =
      (missed * from_dram + (1 - missed) * work.traffic() / c[cache_speed]) / gpu.bandwidth;
  result.busy = smooth_max(result.compute, result.memory, c[overlap]);
  return result;
}

}  // namespace opcost::detail::latency::gpu_stream
