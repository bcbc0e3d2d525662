#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <opcost/latency/detail/formula.hpp>

// The constants that every CPU formula starts with: the cost of a call, and the memory system.

namespace opcost::detail::latency::cpu_memory {

inline constexpr auto constants = std::to_array<latency_constant>({
    {"fixed_us", 1, 0.01, 400, "The smallest call"},
    {"cold_start_us", 0.7, 0.01, 100, "Misses on code, page tables and the first lines"},
    {"read_efficiency", 0.75, 0.05, 2, "Share of the bandwidth in reading"},
    {"write_efficiency", 0.75, 0.05, 2, "Share of the bandwidth in writing"},
    {"cache_share", 1.2, 0.05, 20, "Share of the last-level cache that keeps operands"},
    {"cache_speed", 2.5, 0.3, 20, "Of that cache, relative to memory"},
    {"inner_kib", 800, 64, 16384, "What each core's own cache keeps"},
    {"inner_speed", 5, 0.5, 50, "Of that cache, relative to memory"},
    {"overlap", 1.4, 1, 8, "Exponent of the smooth maximum of compute and memory"},
});
using values = fitted_values<constants>;

/// These constants, followed by a formula's own.
template <std::size_t Size>
constexpr auto followed_by(const std::array<latency_constant, Size>& own) {
  static_assert(constants.size() == 9, "one more would move the others: add it to a formula's own");
  std::array<latency_constant, constants.size() + Size> all{};
  std::copy(own.begin(), own.end(), std::copy(constants.begin(), constants.end(), all.begin()));
  return all;
}

constexpr double past_inner_cache(double working_set, const machine& cpu, values c) {
  return smooth_step<2>(working_set / (1024 * c["inner_kib"] * cpu.sms));
}

/// Adds the memory time to a formula's compute time. `read_speed` scales reads from memory.
constexpr kernel_time around(double compute, const char* algorithm, const kernel& work,
                             const machine& cpu, values c, double read_speed = 1) {
  const double fill = work.traffic() / cpu.cache_bytes;
  const double past_inner = past_inner_cache(work.traffic(), cpu, c);
  const double cached =
      work.traffic() * (past_inner / c["cache_speed"] + (1 - past_inner) / c["inner_speed"]);
  const double uncached =
      work.read / (read_speed * c["read_efficiency"]) + work.written / c["write_efficiency"];
  const double missed = miss_share<2>(cpu, fill / c["cache_share"]);
  const double memory = missed * (uncached / cpu.bandwidth + c["cold_start_us"]) +
                        (1 - missed) * cached / cpu.bandwidth;
  return {.busy = smooth_max(compute, memory, c["overlap"]),
          .compute = compute,
          .memory = memory,
          .fixed = c["fixed_us"],
          .algorithm = algorithm};
}

}  // namespace opcost::detail::latency::cpu_memory
