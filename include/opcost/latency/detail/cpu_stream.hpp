#pragma once

#include <array>
#include <opcost/latency/detail/cpu_memory.hpp>

namespace opcost::detail::latency::cpu_stream {

/// Work is counted in FLOPs at the peak rate.
inline constexpr auto constants = cpu_memory::followed_by(std::to_array<latency_constant>({
    {"flop_cost", 8, 0.5, 2000, "Per counted FLOP"},
    {"transcendental_cost", 60, 1, 5000, "Per element of exp, log and their like"},
    {"hyperbolic_cost", 100, 1, 1e4, "Per element of tanh"},
    {"row_cost", 1500, 10, 1e5, "Per row"},
    {"other_slowdown", 2, 0.1, 50, "For RMS norm and others that libraries tune less"},
    {"strided_slowdown", 1, 0.1, 50, "For batch norm, and reductions across rows"},
    {"maximum_slowdown", 2, 0.1, 200, "For max pooling, which may branch on each comparison"},
}));
using values = fitted_values<constants>;

constexpr kernel_time time(const kernel& work, const machine& cpu, values c) {
  const stream_sizes& sizes = work.stream;
  double effort = work.flops * c["flop_cost"] * (sizes.maximum ? c["maximum_slowdown"] : 1);
  if (sizes.transcendental)
    effort += sizes.rows * sizes.columns *
              (sizes.hyperbolic ? c["hyperbolic_cost"] : c["transcendental_cost"]);
  if (sizes.strided) {
    effort *= c["strided_slowdown"];
  } else if (work.group != kernel_group::memory_bound && work.group != kernel_group::quantization) {
    effort += sizes.rows * c["row_cost"];
  }
  if (!sizes.strided && work.has(kernel_feature::other_operator)) effort *= c["other_slowdown"];
  return cpu_memory::around(effort / cpu.peak, "streaming", work, cpu, {c.stored, c.version});
}

}  // namespace opcost::detail::latency::cpu_stream
