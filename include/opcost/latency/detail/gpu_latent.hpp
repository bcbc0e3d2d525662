#pragma once

#include <algorithm>
#include <array>
#include <opcost/latency/detail/formula.hpp>

// Latent attention in its absorbed form. The query heads share one cached vector a position, so
// they are the rows of a block, which loads each vector once as both key and value.

namespace opcost::detail::latency::gpu_latent {

inline constexpr auto constants = std::to_array<latency_constant>({
    {"fixed_us", 7, 0.2, 400, "The smallest call, launch included"},
    {"math_efficiency", 0.85, 0.02, 1.05, "Share of the peak in the main loop"},
    {"least_rows", 24, 2, 256, "Query rows that a block pays for, however few it has"},
    {"most_rows", 64, 8, 256, "Query rows that a block holds"},
    {"load_rate", 120, 2, 1000, "Bytes of the cache per clock that one SM can pull in"},
    {"tile_us", 3, 0.02, 40, "Starting and ending a block"},
    {"query_rate", 100, 1, 2000, "Bytes of queries and outputs per clock that one SM moves"},
    {"wave_rounding", 0.5, 0.02, 1, "Share of a last wave's idle part that is paid for"},
    {"split_us", 3, 0.05, 50, "Combining the parts of split-KV"},
    {"most_splits", 18, 0.9, 512, "Parts into which a sequence's keys may be split"},
    {"least_keys", 256, 16, 4096, "Keys in one such part"},
    {"dram_efficiency", 0.88, 0.2, 1, "Share of the datasheet's bandwidth"},
    {"dram_latency_us", 7, 0.02, 40, "The wait before DRAM streams at its full rate"},
    {"cache_share", 0.6, 0.05, 3, "Share of L2 that keeps operands"},
    {"cache_speed", 2.5, 1, 20, "Relative to DRAM"},
    {"overlap", 3, 1, 12, "Exponent of the smooth maximum of compute and memory"},
    {"rotary_passes", 1, 0.02, 30, "Over the queries and outputs, beside a cache write"},
    {"append_token_us", 1, 0.01, 20, "Per token that one SM writes to the cache"},
});
using values = fitted_values<constants>;

inline constexpr double key_block = 64;

constexpr kernel_time time(const kernel& work, const machine& gpu, values c) {
  const attention_sizes& sizes = work.attention;
  const double all_rows = sizes.batch * sizes.q_len * sizes.q_heads;
  const double rows = std::min(sizes.q_len * sizes.q_heads / sizes.kv_heads, c["most_rows"]);
  const double blocks = all_rows / rows;
  const double row_bytes = 2 * (sizes.head_dim + sizes.v_dim);
  const double keys = std::max(sizes.mean_keys, key_block);

  const double math = smooth_max(rows, c["least_rows"], 4) * 2 * (sizes.head_dim + sizes.v_dim) *
                      gpu.sms / (gpu.peak * c["math_efficiency"]);
  const double load =
      sizes.head_dim * element_bytes(work.stored_type) / (c["load_rate"] * gpu.clock);
  const double loop = keys * smooth_max(math, load);
  const double overhead = c["tile_us"] + rows * row_bytes / (c["query_rate"] * gpu.clock);
  const auto with_split = [&](double split) {
    const double waves = blocks * split / gpu.sms;
    return kernel_time{
        .compute = paid_waves(waves, c["wave_rounding"]) * (loop / split + overhead) +
                   (1 - 1 / split) * c["split_us"],
        .fixed = c["fixed_us"],
        .tile_m = static_cast<int>(round_up(rows)),
        .tile_n = static_cast<int>(key_block),
        .split = split,
        .waves = waves,
        .algorithm = split > 1 ? "latent attention, split-KV" : "latent attention"};
  };
  const double room = std::min({gpu.sms / blocks, keys / c["least_keys"], c["most_splits"]});
  const kernel_time whole = with_split(1);
  const kernel_time parts = with_split(std::max(room, 1.0));
  kernel_time result = parts.compute < whole.compute ? parts : whole;

  const double fill = work.traffic() / (gpu.cache_bytes * c["cache_share"]);
  result.memory = streaming_us(gpu, work.traffic(), fill, c["dram_efficiency"], c["cache_speed"]) +
                  dram_wait<4>(gpu, fill, c["dram_latency_us"]);
  result.busy = smooth_max(result.compute, result.memory, c["overlap"]);
  if (sizes.appended_bytes > 0) {
    const double append = all_rows * row_bytes * c["rotary_passes"] / gpu.bandwidth +
                          sizes.batch * sizes.q_len / gpu.sms * c["append_token_us"];
    result.memory += append;
    result.busy += append;
  }
  return result;
}

}  // namespace opcost::detail::latency::gpu_latent
