#pragma once

#include <opcost/core/config.hpp>
#include <opcost/device/detail/tiled_work.hpp>
#include <opcost/device/occupancy.hpp>
#include <opcost/device/roofline.hpp>
#include <opcost/device/tile.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// What one tiling of one operator asks of a GPU. docs/planning.md has the assumptions.
struct kernel_plan {
  bool fits = false;
  const char* broken_rule = nullptr;  ///< Null if it fits.

  bytes shared_memory{};  ///< Of one block.
  dim registers = 0;      ///< Of one thread: the tiling's, or else those of its accumulators.
  opcost::occupancy occupancy{};

  count blocks{};
  /// The blocks over those that the device holds at once. Infinite if it holds none.
  double waves = 0;
  double wave_waste = 0;  ///< The share of all waves' places that the last one leaves empty.

  flops padded_flops{};      ///< Of whole tiles.
  double padding_waste = 0;  ///< The share of those that is past an edge or masked.

  bytes l2_read{};  ///< What all blocks load, wherever it is found. Includes the workspace.
  bytes l2_written{};
  bytes workspace{};  ///< The partial sums of a split, which a reduction reads.

  /// What `best_tiling` ranks by: the time if the blocks were alike and nothing ever waited. It is
  /// neither a bound nor a prediction. Absent without a fit, a peak, a bandwidth or a clock.
  maybe<duration> ideal_time{};
  bool exact = true;  ///< False where the routing of a `grouped_gemm` had to be assumed.
};

namespace detail {

/// The assumed width of a multiprocessor's port to L2.
inline constexpr double l2_bytes_per_cycle = 64;

constexpr void require_valid_tiling(const tiling& tile) {
  if (tile.m < 1 || tile.n < 1 || tile.k < 1) fail("tiling: m, n and k must be at least 1");
  if (max(tile.m, max(tile.n, tile.k)) > 1 << 24) fail("tiling: m, n and k must be at most 2^24");
  if (tile.stages < 1) fail("tiling: stages must be at least 1");
  if (tile.threads < 1) fail("tiling: threads must be at least 1");
  if (tile.registers < 0) fail("tiling: registers must not be negative");
  if (tile.split_k < 1) fail("tiling: split_k must be at least 1");
}

/// `needed` is the registers that a thread's accumulators take.
constexpr const char* broken_rule_of(const kernel_plan& plan, const tiling& tile, dim needed,
                                     count longest, const sm_limits& sm) {
  if (tile.threads > sm.threads_per_block) return "a block has more threads than the device allows";
  if (plan.occupancy.blocks_allowed_by(sm_resource::shared_memory) == 0)
    return "a block needs more shared memory than the device allows";
  if (needed > min(plan.registers, sm.registers_per_thread))
    return "a thread's accumulators do not fit in its registers";
  if (plan.registers > sm.registers_per_thread)
    return "a thread has more registers than the device allows";
  if (plan.occupancy.blocks_per_sm == 0)
    return "a block needs more registers than a multiprocessor has";
  if (tile.split_k > 1 && tile.split_k > longest) return "split_k exceeds the steps of a tile";
  if (plan.blocks > INT32_MAX) return "there are more blocks than a one-dimensional grid holds";
  return nullptr;
}

/// The busiest multiprocessor's arithmetic or its traffic with L2, or else the operator's roofline.
constexpr maybe<duration> ideal_time_of(const kernel_plan& plan, const cost& work,
                                        maybe<flop_rate> peak, const device& target) {
  const maybe<bound> floor = roofline(work, peak, target.bandwidth);
  if (!plan.fits || !floor || !peak || !target.boost_clock_mhz) return {};
  if (plan.blocks == 0) return duration{};
  const int sms = *target.sm_count;
  const double share = ((plan.blocks + (sms - 1)) / sms).to_double() / plan.blocks.to_double();
  const byte_rate port{l2_bytes_per_cycle * *target.boost_clock_mhz * 1e6};
  const duration compute = plan.padded_flops / *peak * (share * sms);
  const duration traffic = (plan.l2_read + plan.l2_written) / port * share;
  const duration busiest = compute > traffic ? compute : traffic;
  return busiest > floor->time ? busiest : floor->time;
}

constexpr kernel_plan plan_from(const tiled_work& work, const cost& counted, dtype type,
                                const tiling& tile, const device& target) {
  const sm_limits sm = required_sm_limits(target);
  if (target.sm_count.value_or(0) < 1) fail("plan_of: the device's sm_count is unknown");

  const dtype sum_type = tile.accumulator.value_or(accumulator_of(type));
  const bytes sums = matrix_bytes(sum_type, 1, work.accumulators);
  const dim in_registers = ceil_div(ceil_div(sums.value.to_dim(), 4), tile.threads);
  const bool narrow = format_of(type).bits < 32 || type == dtype::tf32;
  const bool in_tensor_memory =
      narrow && sums <= bytes{sm.tensor_memory} && tile.registers < in_registers;
  const dim needed = in_tensor_memory ? dim{0} : in_registers;

  kernel_plan plan{
      .shared_memory = work.resident + tile.stages * work.stage + tile.extra_shared_memory,
      .registers = tile.registers > 0 ? tile.registers : needed,
      .blocks = work.tiles * tile.split_k,
      .padded_flops = work.padded,
      .exact = work.exact};
  plan.occupancy = occupancy_of({.threads = tile.threads,
                                 .registers = plan.registers,
                                 .shared_memory = plan.shared_memory,
                                 .tensor_memory = in_tensor_memory ? sums : bytes{}},
                                sm);
  plan.broken_rule = broken_rule_of(plan, tile, needed, work.longest, sm);
  plan.fits = plan.broken_rule == nullptr;

  const count places = count{plan.occupancy.blocks_per_sm} * *target.sm_count;
  plan.waves = places == 0 ? __builtin_huge_val() : plan.blocks.to_double() / places.to_double();
  if (places > 0 && plan.blocks % places > 0) {
    const count empty = places - plan.blocks % places;
    plan.wave_waste = empty.to_double() / (plan.blocks + empty).to_double();
  }
  if (work.padded > flops{})
    plan.padding_waste = (work.padded - work.useful).to_double() / work.padded.to_double();

  if (tile.split_k > 1) plan.workspace = matrix_bytes(sum_type, tile.split_k, work.partial_sums);
  plan.l2_read = work.read + plan.workspace;
  plan.l2_written = work.written + plan.workspace;
  plan.ideal_time = ideal_time_of(plan, counted, target.peaks.matrix(type), target);
  return plan;
}

/// Times that differ only by rounding are a tie.
constexpr bool is_better(const kernel_plan& a, const kernel_plan& b) {
  constexpr double margin = 1 + 1e-9;
  if (*a.ideal_time * margin < *b.ideal_time) return true;
  if (*b.ideal_time * margin < *a.ideal_time) return false;
  if (a.padded_flops != b.padded_flops) return a.padded_flops < b.padded_flops;
  return a.l2_read + a.l2_written < b.l2_read + b.l2_written;
}

}  // namespace detail

/// For a member of the gemm family, a convolution as an implicit gemm, or attention. A tiling that
/// the device cannot run is no error: the plan says which rule it breaks.
template <op Op>
constexpr kernel_plan plan_of(const Op& operation, const tiling& tile, const device& target) {
  const cost counted = cost_of(operation);
  detail::require_valid_tiling(tile);
  const detail::tiled_work work = detail::tiled_work_of(operation, tile);
  return detail::plan_from(work, counted, *compute_type_of(operation), tile, target);
}

/// Of the candidates that fit, the one with the least `ideal_time`; among equals, with the least
/// padding, then the least traffic with L2, then the first. It is an error if none fits.
template <op Op, class Range>
constexpr tiling best_tiling(const Op& operation, const Range& candidates, const device& target) {
  maybe<tiling> best;
  kernel_plan best_plan;
  const char* broken_rule = "there are none";
  for (const tiling& tile : candidates) {
    const kernel_plan plan = plan_of(operation, tile, target);
    if (!plan.fits) {
      broken_rule = plan.broken_rule;
    } else if (!plan.ideal_time) {
      const message cause = target.boost_clock_mhz ? why_no_bound(operation, target) : "no clock";
      detail::fail_because("best_tiling: needs the device's peak, bandwidth and clock", cause);
    } else if (!best || detail::is_better(plan, best_plan)) {
      best = tile;
      best_plan = plan;
    }
  }
  if (!best) detail::fail_because("best_tiling: no candidate fits", broken_rule);
  return *best;
}

/// Lets the candidates be written in braces.
template <op Op, unsigned Size>
constexpr tiling best_tiling(const Op& operation, const tiling (&candidates)[Size],
                             const device& target) {
  return best_tiling<Op, tiling[Size]>(operation, candidates, target);
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
