#pragma once

#include <array>
#include <opcost/latency/detail/formula.hpp>

namespace opcost::detail::latency::cpu_stream {

enum constant : unsigned char {
  fixed_us,
  math_efficiency,
  dram_efficiency,
  cache_share,
  cache_speed,
  overlap,
};

inline constexpr auto constants = std::to_array<constant_spec>({
    {"fixed_us", 2, 0.02, 400},
    {"math_efficiency", 0.5, 0.001, 1.05},
    {"dram_efficiency", 0.8, 0.02, 1.5},
    {"cache_share", 0.5, 0.005, 3},
    {"cache_speed", 3, 0.1, 30},
    {"overlap", 1.5, 1, 12},
});

inline kernel_time time(const kernel& work, const machine& cpu, const double* c) {
  const double missed = miss_share<2>(cpu, work.traffic() / (cpu.cache_bytes * c[cache_share]));
  const double compute = work.flops / (cpu.peak * c[math_efficiency]);
  const double memory = work.traffic() / cpu.bandwidth *
                        (missed / c[dram_efficiency] + (1 - missed) / c[cache_speed]);
  return {.busy = smooth_max(compute, memory, c[overlap]),
          .compute = compute,
          .memory = memory,
          .fixed = c[fixed_us],
          .algorithm = "streaming"};
}

}  // namespace opcost::detail::latency::cpu_stream
