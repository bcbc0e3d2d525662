#pragma once

#include <algorithm>
#include <array>
#include <opcost/latency/detail/formula.hpp>
#include <utility>

namespace opcost::detail::latency::gpu_gemm {

inline constexpr auto constants = std::to_array<latency_constant>({
    {"fixed_us", 3, 0.2, 400, "The smallest call, launch included"},
    {"batched_fixed", 1, 0.3, 2, "Factor on fixed_us for a batched call"},
    {"math_efficiency", 0.9, 0.1, 1.05, "Share of the peak in the main loop"},
    {"batched_slowdown", 1, 0.4, 2.5, "Batched kernels are other kernels"},
    {"edge_cost", 6, 0.05, 200, "Multiply-adds that loading one operand element is worth"},
    {"load_rate", 60, 4, 1000, "Bytes per clock that one SM can pull in"},
    {"unaligned_loads", 1.1, 0.9, 8, "Factor on loads when rows do not start on 16 bytes"},
    {"step_latency_ns", 3, 0.05, 200, "Per unit of k, however few tiles there are"},
    {"tile_us", 0.3, 0.005, 20, "Starting and ending a tile"},
    {"store_rate", 24, 1, 500, "Bytes per clock that one SM writes at the end of a tile"},
    {"wave_rounding", 0.5, 0.02, 1, "Share of a last wave's idle part that is paid for"},
    {"split_us", 2, 0.1, 50, "Adding up the parts of a split k"},
    {"split_bandwidth", 2, 0.05, 20, "For partial sums, relative to DRAM"},
    {"tile_regret", 0.12, 0.001, 0.95, "How far libraries stray from the best tile to the usual"},
    {"dram_efficiency", 0.85, 0.4, 1, "Share of the datasheet's bandwidth"},
    {"dram_latency_us", 1.5, 0.01, 20, "The wait before DRAM streams at its full rate"},
    {"reread", 0.15, 0.002, 4, "DRAM traffic for panels that outgrow L2"},
    {"cache_share_read", 0.25, 0.02, 2, "Share of L2 that keeps inputs"},
    {"cache_share_written", 0.7, 0.05, 3, "Share of L2 that keeps outputs"},
    {"cache_speed", 3, 1, 20, "Relative to DRAM"},
    {"overlap", 3.5, 1, 12, "Exponent of the smooth maximum of compute and memory"},
    {"throttle", 0.1, 0.002, 2, "Slowdown under the power limit"},
    {"throttle_us", 500, 10, 1e5, "Time at peak after which half of throttle applies"},
    {"ragged_long_rows", 0.05, 0.001, 20, "Slowdown for long rows that straddle sectors"},
    {"narrow_access_cycles", 0.22, 0.01, 2, "Per load or store of a tile with unaligned rows", 0},
    {"batched_tile_us", 0.02, 0.001, 20, "What a batched kernel adds to tile_us", 0},
    {"cold_us", 1.5, 0.1, 20, "Fetching instructions and the first tiles into a cold cache", 0},
    {"few_rows_fixed", 1, 0.3, 2, "Factor on fixed_us up to 4 rows, which have their own kernel",
     1},
    {"unpacking_cost", 5, 0.05, 200, "Multiply-adds that applying a weight's scale is worth", 0},
    {"scaling_bytes", 0.3, 0.01, 20, "Traffic for each activation, to lay out their scales", 0},
    {"scaling_ns", 0.1, 0.002, 5, "Per unit of k, to lay out the activations' scales", 0},
});
using values = fitted_values<constants>;

inline constexpr auto tiles = std::to_array<tile_shape>({
    {256, 128},
    {128, 256},
    {128, 128},
    {128, 64},
    {64, 128},
    {64, 64},
    {32, 128},
    {128, 32},
    {32, 32},
    {16, 64},
});

constexpr bool has_scales(dtype type) { return format_of(type).block != 0; }

/// The index of the tile that a library takes when it does not look for the best.
constexpr std::size_t usual_tile(const gemm_sizes& sizes) {
  if (sizes.batch == 1 && sizes.m <= 32) return 6;
  return sizes.batch == 1 && sizes.n <= 32 ? 7 : 2;
}

/// One tile's costs, before any split.
struct plan {
  double waves;
  double step;  ///< Per unit of k.
  double overhead;
  double busy;
};

struct choice {
  double time;
  std::size_t tile;
  double split = 1;
};

/// The time of a product under each tile.
class tiling {
 public:
  constexpr tiling(const kernel& work, const machine& gpu, values c)
      : sizes_(work.gemm), c_(c), per_sm_(1 / gpu.sms), latency_(c["step_latency_ns"] * 1e-3) {
    const double size = element_bytes(work.type);
    const double loads = work.has(kernel_feature::unaligned) ? c["unaligned_loads"] : 1;
    const double load = loads / (c["load_rate"] * gpu.clock);
    multiply_add_ = 2 * gpu.sms / (gpu.peak * c["math_efficiency"]) *
                    (sizes_.batch > 1 ? c["batched_slowdown"] : 1);
    edge_ = multiply_add_ * c["edge_cost"] * loads;
    load_a_ = load * size;
    load_b_ = load * element_bytes(work.stored_type);
    unpacking_ = has_scales(work.stored_type) ? multiply_add_ * c["unpacking_cost"] : 0;
    const double result_size = c.version == 1 ? size : std::max(size, 2.0);
    store_ = result_size / (c["store_rate"] * gpu.clock);
    partial_sums_ = sizes_.m * sizes_.n * 8 / (gpu.bandwidth * c["split_bandwidth"]);
    // Matrix units are fed by 16-byte copies. Without them every access is an instruction.
    if (sizes_.narrow_width > 0 && gpu.peak > 2 * gpu.vector_peak &&
        std::min(sizes_.m, sizes_.n) > 1) {
      const double access = c["narrow_access_cycles"] / (sizes_.narrow_width * gpu.clock);
      edge_ += access;
      store_ += access;
    }
    tile_us_ = c["tile_us"] + (sizes_.batch > 1 ? c["batched_tile_us"] : 0);
    depth_ = round_up(sizes_.k, 64 / size);
  }

  constexpr plan plan_for(const tile_shape& tile) const {
    const double waves = tile.covering(sizes_) * per_sm_;
    const double step = std::max(tile.area() * multiply_add_, tile.m * load_a_ + tile.n * load_b_) +
                        tile.edge() * edge_ + tile.n * unpacking_;
    const double overhead = tile_us_ + tile.area() * store_;
    return {waves, step, overhead,
            paid_waves(waves, c_["wave_rounding"]) * (depth_ * step + overhead)};
  }

  constexpr double unsplit(const plan& tile) const {
    return smooth_max(tile.busy, depth_ * latency_);
  }

  /// Libraries split k only to fill idle multiprocessors, and leave each part some length.
  constexpr bool may_split() const { return sizes_.batch == 1 && depth_ >= 256; }

  /// Tries the tile with each split-K factor, and keeps what beats `best`.
  constexpr void try_splits(choice& best, std::size_t index, const plan& tile) const {
    double waves = tile.waves;
    double steps = depth_;
    for (double split = 2; split <= 64 && waves < 2 && steps >= 256; split *= 2) {
      waves *= 2;
      steps /= 2;
      const double wave = steps * tile.step + tile.overhead;
      const double room = best.time - c_["split_us"] - split * partial_sums_;
      if (room <= std::max(waves * wave, tile.overhead)) return;  // More splits only add to this.
      if (room <= wave) continue;
      const double time =
          smooth_max(paid_waves(waves, c_["wave_rounding"]) * wave, steps * latency_);
      if (time < room) best = {best.time - room + time, index, split};
    }
  }

 private:
  gemm_sizes sizes_;
  values c_;
  double per_sm_;
  double latency_;
  double multiply_add_;
  double edge_;
  double unpacking_;
  double load_a_;
  double load_b_;
  double store_;
  double partial_sums_;
  double tile_us_;
  double depth_;
};

constexpr kernel_time on_multiprocessors(const kernel& work, const machine& gpu, values c) {
  // Vector units would spend most of a tile on padding, so a single row or column has a kernel of
  // its own. Its efficiency is a guess, and it hides behind the memory time.
  if (std::min(work.gemm.m, work.gemm.n) == 1 && element_bytes(work.type) >= 4) {
    return {.compute = 5 * work.flops / gpu.peak, .algorithm = "matrix-vector"};
  }
  const tiling choices{work, gpu, c};
  const auto plans = [&choices]<std::size_t... Index>(std::index_sequence<Index...>) {
    return std::array{choices.plan_for(tiles[Index])...};  // Unrolled, to share the roundings.
  }(std::make_index_sequence<tiles.size()>{});
  std::size_t fastest = 0;
  for (std::size_t i = 1; i < tiles.size(); ++i)
    fastest = plans[i].busy < plans[fastest].busy ? i : fastest;

  const std::size_t fallback = usual_tile(work.gemm);
  choice usual{choices.unsplit(plans[fallback]), fallback};
  choice best{choices.unsplit(plans[fastest]), fastest};
  if (choices.may_split()) {
    choices.try_splits(usual, fallback, plans[fallback]);
    // Small tiles first: where splitting pays they tend to win, and then rule out the rest.
    for (std::size_t i = tiles.size(); i-- > 0;) choices.try_splits(best, i, plans[i]);
  }
  const double regret =
      best.tile == fallback ? 1 : rough_power(usual.time / best.time, c["tile_regret"]);
  return {.compute = best.time * regret,
          .tile_m = static_cast<int>(tiles[best.tile].m),
          .tile_n = static_cast<int>(tiles[best.tile].n),
          .split = best.split,
          .waves = plans[best.tile].waves * best.split,
          .algorithm = "tiled gemm"};
}

constexpr double in_memory(const kernel& work, const machine& gpu, values c) {
  const gemm_sizes& sizes = work.gemm;
  const double size = element_bytes(work.type);
  const double fill =
      (work.read / c["cache_share_read"] + work.written / c["cache_share_written"]) /
      gpu.cache_bytes;
  const double missed = miss_share<8>(gpu, fill);
  const double panel = std::min(sizes.m, sizes.n) * sizes.k * size / gpu.cache_bytes;
  const double again = c["reread"] * work.flops * size / 2048 * smooth_step<1>(panel);
  const double from_dram = (work.traffic() + again) / (gpu.bandwidth * c["dram_efficiency"]);
  const double from_cache = work.traffic() / (gpu.bandwidth * c["cache_speed"]);
  return missed * from_dram + (1 - missed) * from_cache +
         dram_wait<8>(gpu, fill, c["dram_latency_us"]);
}

constexpr kernel_time time(const kernel& work, const machine& gpu, values c) {
  kernel_time result = on_multiprocessors(work, gpu, c);
  result.memory = in_memory(work, gpu, c);
  const double at_peak = work.flops / gpu.peak;
  if (work.gemm.ragged_k) {
    result.compute += c["ragged_long_rows"] * at_peak * smooth_step<2>(work.gemm.k / 8192);
  }
  const double unthrottled = smooth_max(result.compute, result.memory, c["overlap"]);
  // Power goes with arithmetic, so a long kernel that waits for memory is not slowed.
  result.busy = unthrottled + c["throttle"] * at_peak * smooth_step<1>(at_peak / c["throttle_us"]);
  result.throttle = result.busy / unthrottled;
  if (gpu.cold) result.busy += c["cold_us"];
  const gemm_sizes& sizes = work.gemm;
  if (has_scales(work.type)) {
    result.busy += sizes.k * (c["scaling_ns"] * 1e-3 +
                              c["scaling_bytes"] * sizes.batch * sizes.m / gpu.bandwidth);
  }
  result.fixed = c["fixed_us"] * (sizes.batch > 1 ? c["batched_fixed"]
                                  : sizes.m <= 4  ? c["few_rows_fixed"]
                                                  : 1);
  return result;
}

}  // namespace opcost::detail::latency::gpu_gemm
