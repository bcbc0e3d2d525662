#pragma once

#include <algorithm>
#include <array>
#include <opcost/latency/detail/formula.hpp>

// A state's steps follow one another, so only the states run side by side, in waves over the SMs.

namespace opcost::detail::latency::gpu_scan {

inline constexpr auto constants = std::to_array<latency_constant>({
    {"fixed_us", 4, 0.2, 400, "The smallest call, launch included"},
    {"chunked_us", 4, 0.05, 200, "More for the further kernels of the chunked form"},
    {"math_efficiency", 0.25, 0.005, 1.05, "Share of an SM's peak in a chunk's products"},
    {"setup_chunks", 2, 0.02, 50, "Chunks that starting and ending a sequence is worth"},
    {"update_rate", 40, 1, 1000, "Elements of a state per clock that one SM updates for a token"},
    {"least_wave", 0.5, 0.02, 1, "Share of a wave that a single state takes, spread over SMs"},
    {"wave_rounding", 0.5, 0.02, 1, "Share of a last wave's idle part that is paid for"},
    {"state_spill", 0.3, 0.005, 20, "How often the state of each chunk is written and read"},
    {"dram_efficiency", 0.85, 0.1, 1, "Share of the datasheet's bandwidth"},
    {"cache_share", 0.7, 0.05, 3, "Share of L2 that keeps operands"},
    {"cache_speed", 2.5, 1, 20, "Relative to DRAM"},
    {"overlap", 3, 1, 12, "Exponent of the smooth maximum of compute and memory"},
});
using values = fitted_values<constants>;

constexpr kernel_time time(const kernel& work, const machine& gpu, values c) {
  const scan_sizes& sizes = work.scan;
  const bool chunked = sizes.chunk > 0;
  const double chunk_us =
      2 * sizes.chunk * work.gemm.n * work.gemm.k * gpu.sms / (gpu.peak * c["math_efficiency"]);
  const double token_us = sizes.passes * sizes.state_elements / (c["update_rate"] * gpu.clock);
  const double chain =
      chunked ? (sizes.steps + c["setup_chunks"]) * chunk_us : sizes.steps * token_us;
  const double waves = sizes.states / gpu.sms;
  const double paid =
      smooth_max(waves + c["wave_rounding"] * (round_up(waves) - waves), c["least_wave"], 4);
  const double compute = paid * chain;

  const double full_chunks = chunked ? sizes.steps * work.gemm.m / sizes.chunk : 0;
  const double spilled = sizes.passes * c["state_spill"] * full_chunks * sizes.state_bytes;
  // A state that is read and then written takes its room in the cache once.
  const double held = std::max(work.traffic() - sizes.state_bytes, work.read) + spilled;
  const double fill = held / (gpu.cache_bytes * c["cache_share"]);
  const double memory =
      streaming_us(gpu, work.traffic() + 2 * spilled, fill, c["dram_efficiency"], c["cache_speed"]);
  return {.busy = smooth_max(compute, memory, c["overlap"]) + (chunked ? c["chunked_us"] : 0),
          .compute = compute,
          .memory = memory,
          .fixed = c["fixed_us"],
          .waves = waves,
          .algorithm = chunked ? "chunked scan" : "recurrent scan"};
}

}  // namespace opcost::detail::latency::gpu_scan
