#pragma once

#include <array>
#include <opcost/latency/detail/cpu_memory.hpp>

namespace opcost::detail::latency::cpu_stream {

/// Work is counted in FLOPs at the peak rate.
enum constant : unsigned char {
  flop_cost = cpu_memory::constant_count,
  transcendental_cost,  ///< Per element; so is the next.
  hyperbolic_cost,
  row_cost,
  other_slowdown,    ///< For RMS norm and others that libraries tune less.
  strided_slowdown,  ///< For batch norm, and reductions across rows.
  maximum_slowdown,  ///< For max pooling, where some kernels branch on each comparison.
};

inline constexpr auto constants = cpu_memory::followed_by(std::to_array<constant_spec>({
    {"flop_cost", 8, 0.5, 2000},
    {"transcendental_cost", 60, 1, 5000},
    {"hyperbolic_cost", 100, 1, 1e4},
    {"row_cost", 1500, 10, 1e5},
    {"other_slowdown", 2, 0.1, 50},
    {"strided_slowdown", 1, 0.1, 50},
    {"maximum_slowdown", 2, 0.1, 200},
}));

inline kernel_time time(const kernel& work, const machine& cpu, const double* c) {
  const stream_sizes& sizes = work.stream;
  double effort = work.flops * c[flop_cost] * (sizes.maximum ? c[maximum_slowdown] : 1);
  if (sizes.transcendental)
    effort +=
        sizes.rows * sizes.columns * c[sizes.hyperbolic ? hyperbolic_cost : transcendental_cost];
  if (sizes.strided) {
    effort *= c[strided_slowdown];
  } else if (work.group != kernel_group::memory_bound) {
    effort += sizes.rows * c[row_cost];
  }
  if (!sizes.strided && work.has(kernel_feature::other_operator)) effort *= c[other_slowdown];
  return cpu_memory::around(effort / cpu.peak, "streaming", work, cpu, c);
}

}  // namespace opcost::detail::latency::cpu_stream
