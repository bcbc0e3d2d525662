#pragma once

#include <algorithm>
#include <array>
#include <opcost/latency/detail/formula.hpp>

namespace opcost::detail::latency::gpu_attention {

inline constexpr auto constants = std::to_array<latency_constant>({
    {"fixed_us", 5, 0.2, 400, "The smallest call, launch included"},
    {"math_efficiency", 0.8, 0.02, 1.05, "Share of the peak in the main loop"},
    {"softmax_flops", 15, 0.5, 2000, "Vector FLOPs per score that the products do not hide"},
    {"least_rows", 24, 4, 128, "Query rows that a block pays for, however few it has"},
    {"large_head_slowdown", 1.15, 0.5, 4, "Factor for heads larger than 128"},
    {"window_slowdown", 1.05, 0.5, 5, "Factor under a window that is shorter than the keys"},
    {"load_rate", 100, 2, 1000, "Bytes of keys and values per clock that one SM can pull in"},
    {"key_latency_ns", 2, 0.05, 200, "Per key, however few blocks there are"},
    {"tile_us", 2, 0.02, 40, "Starting and ending a block"},
    {"query_rate", 40, 1, 1000, "Bytes of queries and outputs per clock that one SM moves"},
    {"wave_rounding", 0.5, 0.02, 1, "Share of a last wave's idle part that is paid for"},
    {"split_us", 2.5, 0.05, 50, "Combining the parts of split-KV"},
    {"unpacked_splitting", 0.3, 0.001, 1, "How far split-KV serves heads that are not packed"},
    {"window_unpacking", 0.1, 0.001, 1, "How far a window keeps a group's heads apart"},
    {"short_packing", 0.2, 0.005, 1, "How far short prefills pack a group's query heads"},
    {"packing_us", 0.5, 0.01, 15, "Rearranging queries and outputs for packed decoding"},
    {"dram_efficiency", 0.88, 0.2, 1, "Share of the datasheet's bandwidth"},
    {"dram_latency_us", 4, 0.02, 30, "The wait before DRAM streams at its full rate"},
    {"cache_share", 0.7, 0.05, 3, "Share of L2 that keeps operands"},
    {"cache_speed", 3, 1, 20, "Relative to DRAM"},
    {"overlap", 3, 1, 12, "Exponent of the smooth maximum of compute and memory"},
    {"throttle", 0.04, 0.002, 2, "Slowdown under the power limit"},
    {"append_bandwidth", 0.5, 0.02, 5, "Of the cache write, relative to DRAM"},
    {"append_token_us", 0.08, 0.002, 20, "Per token that one SM writes to the cache"},
    {"edge_keys", 64, 8, 512, "Masked keys that a query pays for at each edge of the mask", 64},
    {"block_pairing", 0.3, 0.01, 1, "How far a sequence's query blocks run in pairs", 0},
    {"throttle_us", 3000, 100, 1e5, "The duration at which half of the slowdown applies", 1000},
    {"backward_slowdown", 1.2, 0.5, 4, "Factor for the backward pass's main loop", 1},
    {"query_passes", 0.05, 0.001, 10, "By kernels that rotate or quantise, without a cache write",
     0},
    {"query_token_us", 0.005, 1e-4, 2, "The same kernels' time per token on one SM", 0},
});
using values = fitted_values<constants>;

// The fits hardly depend on these, so they are not fitted.
inline constexpr double key_block = 64;
inline constexpr double append_us = 1.5;
inline constexpr double imbalance = 0.2;  ///< Of the longest block's lead, under a causal mask.

/// From the value for a whole prompt to that for a few queries after a long cache, which libraries
/// pack and split as they do for decoding.
constexpr double by_cached_share(double prompt, double cached, const attention_sizes& sizes,
                                 values c) {
  if (c.version < 2 || sizes.kv_len <= sizes.q_len) return prompt;
  return cached + (prompt - cached) * sizes.q_len / sizes.kv_len;
}

/// How the queries are dealt out to thread blocks.
struct query_blocks {
  double count;
  double rows;
  bool packed;  ///< Decoding, with all query heads of a group in one block.
};

constexpr query_blocks blocks_of(const kernel& work, values c) {
  const attention_sizes& sizes = work.attention;
  const double group = sizes.q_heads / sizes.kv_heads;
  if (work.group == kernel_group::attention_decode) {
    const double rows = sizes.q_len * group;
    const double parts = std::max(sizes.has_window ? 1 + c["window_unpacking"] * (group - 1) : 1,
                                  c.version < 2 ? round_up(rows / 128) : rows / 128);
    return {sizes.batch * sizes.kv_heads * parts, rows / parts, group > 1 && !sizes.has_window};
  }
  // A block's outputs stay in registers, so it is the values' size that limits its rows.
  const double widest = c.version < 2 ? std::max(sizes.head_dim, sizes.v_dim) : sizes.v_dim;
  const double tile = widest > 128 ? 64 : 128;
  const double heads = 1 + by_cached_share(c["short_packing"], 1, sizes, c) *
                               (std::clamp(tile / sizes.q_len, 1.0, group) - 1);
  const double whole = round_up(sizes.q_len / tile);
  const double paired = whole + c["block_pairing"] * (round_up(whole, 2) - whole);
  const double packed = std::max(round_up(sizes.q_len * group / tile) / group, 1.0);
  return {sizes.batch * sizes.q_heads * by_cached_share(paired, packed, sizes, c) / heads,
          std::min(sizes.q_len, tile) * heads, false};
}

/// What one SM takes for a score, with heads padded to the sizes `qk` and `v`.
constexpr double score_us(const kernel& work, double qk, double v, const machine& gpu, values c) {
  const bool backward = work.has(kernel_feature::backward);
  const double passes = backward ? (3 * qk + 2 * v) / (qk + v) * c["backward_slowdown"] : 1;
  const double products = passes * 2 * (qk + v) / (gpu.peak * c["math_efficiency"]);
  const double softmax = (c.version < 2 ? 1 : passes) * c["softmax_flops"] / gpu.vector_peak;
  const bool large = (c.version < 2 || backward ? std::max(qk, v) : v) > 128;
  return (products + softmax) * gpu.sms * (large ? c["large_head_slowdown"] : 1);
}

constexpr kernel_time on_multiprocessors(const kernel& work, const query_blocks& blocks,
                                         const machine& gpu, values c) {
  const attention_sizes& sizes = work.attention;
  const double qk = round_up(sizes.head_dim, 32);
  const double v = round_up(sizes.v_dim, 32);
  const double math = std::max(blocks.rows, c["least_rows"]) * score_us(work, qk, v, gpu, c) *
                      (sizes.window_binds ? c["window_slowdown"] : 1);
  const double load = (qk + v) * element_bytes(work.stored_type) / (c["load_rate"] * gpu.clock);
  const double step = smooth_max(math, load);
  const double overhead = c["tile_us"] + blocks.rows * (qk + v) * 2 / (c["query_rate"] * gpu.clock);

  // A block that the mask cuts is computed whole: one along the diagonal, two with a window.
  const double longest = round_up(sizes.most_keys, key_block);
  const double cut = (sizes.window_binds ? 2 : 1) * c["edge_keys"];
  const double keys = sizes.masked && sizes.q_len > 1
                          ? std::max(std::min(sizes.mean_keys + cut, sizes.kv_len), key_block)
                          : round_up(sizes.mean_keys, key_block);
  const double serial =
      longest * c["key_latency_ns"] * 1e-3 + imbalance * std::max(longest - keys, 0.0) * step;
  const auto with_split = [&](double split) {
    const double waves = blocks.count * split / gpu.sms;
    return kernel_time{
        .compute = paid_waves(waves, c["wave_rounding"]) * (keys / split * step + overhead) +
                   serial / split + (split > 1 ? c["split_us"] : 0),
        .tile_m = static_cast<int>(round_up(blocks.rows)),
        .tile_n = static_cast<int>(key_block),
        .split = split,
        .waves = waves,
        .algorithm = split > 1 ? "fused attention, split-KV" : "fused attention"};
  };

  const kernel_time whole = with_split(1);
  const double room = std::min(gpu.sms / blocks.count, sizes.most_keys / key_block);
  if (room <= 1 || sizes.kv_len <= sizes.q_len) return whole;
  const double splitting = work.group == kernel_group::attention_decode
                               ? c["unpacked_splitting"]
                               : by_cached_share(c["unpacked_splitting"], 1, sizes, c);
  const kernel_time parts = with_split(blocks.packed ? room : 1 + (room - 1) * splitting);
  return parts.compute < whole.compute ? parts : whole;
}

constexpr kernel_time time(const kernel& work, const machine& gpu, values c) {
  const attention_sizes& sizes = work.attention;
  const query_blocks blocks = blocks_of(work, c);
  kernel_time result = on_multiprocessors(work, blocks, gpu, c);

  const double traffic = work.traffic() - sizes.appended_bytes;
  const double fill = traffic / (gpu.cache_bytes * c["cache_share"]);
  result.memory = streaming_us(gpu, traffic, fill, c["dram_efficiency"], c["cache_speed"]) +
                  dram_wait<4>(gpu, fill, c["dram_latency_us"]);
  const double unthrottled = smooth_max(result.compute, result.memory, c["overlap"]);
  result.throttle = 1 + c["throttle"] * smooth_step<1>(unthrottled / c["throttle_us"]);
  result.busy = unthrottled * result.throttle;

  if (sizes.appended_bytes > 0) {
    const double append = sizes.appended_bytes / (gpu.bandwidth * c["append_bandwidth"]) +
                          sizes.batch * sizes.q_len / gpu.sms * c["append_token_us"];
    result.memory += append;
    result.busy += append + append_us;
  } else {
    const double token_bytes = sizes.q_heads * (sizes.head_dim + sizes.v_dim) * 2;
    const double preparing =
        sizes.batch * sizes.q_len *
        (token_bytes * c["query_passes"] / gpu.bandwidth + c["query_token_us"] / gpu.sms);
    result.memory += preparing;
    result.busy += preparing;
  }
  if (blocks.packed && sizes.kv_heads > 1) result.busy += c["packing_us"];
  result.fixed = c["fixed_us"];
  return result;
}

}  // namespace opcost::detail::latency::gpu_attention
