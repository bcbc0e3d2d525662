#pragma once

#include <array>
#include <opcost/latency/detail/formula.hpp>

// A layer of routed experts is a chain of kernels: routing, gathering the rows, two grouped
// products with the activation between them, and the weighted sum. Their times add up.

namespace opcost::detail::latency::gpu_experts {

inline constexpr auto constants = std::to_array<latency_constant>({
    {"fixed_us", 15, 0.2, 400, "The smallest call, launch included"},
    {"math_efficiency", 0.6, 0.02, 1.05, "Share of the peak in the main loop"},
    {"least_rows", 20, 1, 512, "Rows that an expert pays for, however few it has"},
    {"padding_rows", 20, 0.5, 300, "Rows that fill a busy expert's last tile"},
    {"tile_depth", 200, 5, 5000, "Steps along k that starting and ending a tile is worth"},
    {"step_latency_ns", 2, 0.02, 50, "Per step along k of both products, however few tiles run"},
    {"dram_efficiency", 0.88, 0.1, 1, "Share of the datasheet's bandwidth for the weights"},
    {"cache_share", 0.5, 0.02, 3, "Share of L2 that keeps weights"},
    {"overlap", 1.6, 1, 12, "Exponent of the smooth maximum of the products and their weights"},
    {"routing_us", 12, 0.05, 200, "Sorting the rows by expert, for more than a few tokens"},
    {"token_passes", 1, 0.02, 50, "Passes at the full bandwidth over the tokens"},
    {"row_passes", 2, 0.05, 50, "The same over this device's rows"},
    {"inner_row_passes", 4, 0.05, 100, "The same over those rows between the two products"},
    {"pair_passes", 0.6, 0.005, 20, "The same over the rows of all devices"},
    {"inner_pair_passes", 0.5, 0.005, 50, "The same over those rows between the two products"},
});
using values = fitted_values<constants>;

// The fits hardly depend on these, so they are not fitted.
inline constexpr double width_tile = 64;
inline constexpr double few_rows = 32;  ///< Up to about here, libraries take their small kernels.
inline constexpr double cache_speed = 3;

constexpr kernel_time time(const kernel& work, const machine& gpu, values c) {
  const experts_sizes& sizes = work.experts;
  const double width = round_up(sizes.width, width_tile);
  const double inner = sizes.up_matrices * width;

  const double each = sizes.rows / sizes.active;
  const double paid_rows = sizes.active * (smooth_max(each, c["least_rows"]) +
                                           c["padding_rows"] * smooth_step<2>(each / few_rows));
  const double per_row =
      2 * (inner * (sizes.hidden + c["tile_depth"]) + sizes.hidden * (width + c["tile_depth"]));
  const double products = paid_rows * per_row / (gpu.peak * c["math_efficiency"]);

  const double weight_bytes =
      sizes.active * sizes.hidden * (inner + width) * element_bytes(work.stored_type);
  const double fill = weight_bytes / (gpu.cache_bytes * c["cache_share"]);
  const double weights = streaming_us(gpu, weight_bytes, fill, c["dram_efficiency"], cache_speed);

  // Some libraries size their buffers for every pair, so part of this does not shrink with `ep`.
  const double outer_rows = sizes.tokens * c["token_passes"] + sizes.rows * c["row_passes"] +
                            sizes.pairs * c["pair_passes"];
  const double inner_rows =
      sizes.rows * c["inner_row_passes"] + sizes.pairs * c["inner_pair_passes"];
  const double moving =
      (outer_rows * sizes.hidden + inner_rows * inner) * sizes.activation_bytes / gpu.bandwidth;
  const double waiting = c["step_latency_ns"] * 1e-3 * (sizes.hidden + width) +
                         c["routing_us"] * smooth_step<1>(sizes.tokens / few_rows);

  return {.busy = sizes.passes * (smooth_max(products, weights, c["overlap"]) + moving + waiting),
          .compute = sizes.passes * (products + waiting),
          .memory = sizes.passes * (weights + moving),
          .fixed = c["fixed_us"],
          .algorithm = "routing and two grouped products"};
}

}  // namespace opcost::detail::latency::gpu_experts
