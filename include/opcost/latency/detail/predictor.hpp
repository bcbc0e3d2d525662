#pragma once

#include <algorithm>
#include <opcost/device/roofline.hpp>
#include <opcost/latency/detail/borrow.hpp>
#include <opcost/latency/detail/borrow_links.hpp>
#include <opcost/latency/detail/handover.hpp>
#include <opcost/latency/detail/lower_steps.hpp>
#include <opcost/latency/detail/uncertainty.hpp>
#include <opcost/latency/prediction.hpp>
#include <span>

namespace opcost::detail::latency {

/// The roofline of one kernel, less what does not bind it: memory if the cache is hot, and FLOPs
/// that Winograd saves.
constexpr double floor_us(const kernel& work, const machine& hardware, const kernel_time& time) {
  return std::max({time.fewer_flops ? 0 : work.flops / hardware.peak,
                   hardware.cold ? work.traffic() / hardware.bandwidth : 0,
                   work.collective.bound_us});
}

constexpr double total_us(const kernel_time& time, const fixed_cost& fixed, double floor) {
  return fixed.launch + std::max(fixed.startup + time.busy, floor);
}

/// Adds up an operator's kernels.
class predictor {
 public:
  constexpr predictor(const device& target, std::span<const kernel_fit> own,
                      std::span<const lender> lenders, predict_options conditions)
      : target_(&target), own_(own), lenders_(lenders), conditions_(conditions) {}

  template <op Op>
  constexpr prediction operator()(const Op& operation) const {
    prediction total{.time = duration{}};
    double longest = 0;
    const bool timed =
        !target_->peaks.f32 && std::any_of(own_.begin(), own_.end(), [](const kernel_fit& fit) {
          return is_memory_bound(fit.group);
        });
    for_each_kernel_on(
        operation, *target_, conditions_.cache, timed, total.reason,
        [&](const kernel& work, const machine& hardware) { add(total, longest, work, hardware); });
    if (!total.reason.empty()) total = {.reason = total.reason};
    return total;
  }

 private:
  constexpr void add(prediction& total, double& longest, const kernel& work,
                     const machine& hardware) const {
    const char* library = conditions_.library;
    const chosen_fit chosen = work.group == kernel_group::collective
                                  ? choose_link_fit(work, *target_, own_, lenders_, library)
                                  : choose_fit(work, *target_, own_, lenders_, library);
    if (chosen.fit != nullptr) return add(total, longest, work, hardware, chosen, *chosen.fit);
    add(total, longest, work, hardware, chosen, starting_fit(work, *target_));
  }

  constexpr void add(prediction& total, double& longest, const kernel& work,
                     const machine& hardware, const chosen_fit& chosen,
                     const kernel_fit& fit) const {
    const mismatch& differs = chosen.differs;
    const bool halved = differs.other_device && has_halved_rate(work);
    kernel_time time =
        halved ? time_at_halved_rate(work, hardware, fit) : time_by(fit, work, hardware, *target_);
    fixed_cost fixed = fixed_cost_of(time, fit.launch, conditions_.launch, is_cpu(*target_));
    const double crowding = conditions_.beside_collective ? collective_slowdown(*target_) : 1;
    time.throttle *= crowding;
    time.busy *= crowding;
    fixed.startup *= crowding;
    // The margin keeps the result above the roofline through the change of unit.
    const double floor = floor_us(work, hardware, time) * (1 + 1e-12);
    const auto other_us = [&](const kernel& other) {
      prediction unused{.time = duration{}};
      double its_us = 0;
      add(unused, its_us, other, hardware);
      return its_us;
    };
    const double own_us = total_us(time, fixed, floor);
    const double us =
        std::max(joined_to_decoding(own_us, work, fit, *target_, other_us), fixed.launch + floor);

    const error_range range = work.group == kernel_group::collective
                                  ? link_error_range(work, chosen, *target_)
                                  : error_range_of(work, chosen, *target_);
    // In a mode that was not timed, the line between launch and startup is a guess.
    const bool guessed = fit.launch != conditions_.launch && !is_cpu(*target_);
    const double slack = guessed ? (fixed.launch + fixed.startup) / 2 : 0;
    total.time = *total.time + duration::from_us(us);
    total.low += duration::from_us(std::max((us - slack) / (1 + range.spread), floor));
    total.high += duration::from_us((us + slack) * (1 + range.spread));
    total.launch += duration::from_us(fixed.launch);
    total.startup += duration::from_us(fixed.startup);
    total.compute += duration::from_us(time.compute);
    total.memory += duration::from_us(time.memory);
    total.link += duration::from_us(time.link);
    total.borrowed = total.borrowed || chosen.fit == nullptr || fit.scale || differs.other_device ||
                     differs.other_group || differs.other_types > 0;
    if (total.caveat == nullptr) total.caveat = range.caveat;
    if (us <= longest) return;

    longest = us;
    if (chosen.fit != nullptr) total.fitted_on = chosen.fitted_on->id;
    total.fitted_type = fit.type;
    total.library = fit.library;
    explain(total, time, fixed);
  }

  /// GeForce cards have the tensor cores of the cards that they borrow from, held to half their
  /// rate when they accumulate in f32.
  constexpr bool has_halved_rate(const kernel& work) const {
    return target_->peaks.f16_acc16 && !is_memory_bound(work.group) &&
           format_of(work.type).floating && element_bits(work.type) >= 8 &&
           !runs_on_vector_units(work.type);
  }

  /// Loads and power are as on the full-rate card, and the limit on the rate comes on top.
  constexpr kernel_time time_at_halved_rate(const kernel& work, machine hardware,
                                            const kernel_fit& fit) const {
    const double at_peak = work.flops / hardware.peak;
    hardware.peak *= 2;
    kernel_time time = time_by(fit, work, hardware, *target_);
    time.compute = smooth_max(time.compute, at_peak, 8);
    time.busy = smooth_max(time.busy, at_peak, 8);
    return time;
  }

  static constexpr void explain(prediction& total, const kernel_time& time,
                                const fixed_cost& fixed) {
    total.limited_by = largest_of({time.compute}, {time.memory}, {time.link});
    if (fixed.launch + fixed.startup > time.busy) total.limited_by = limit::launch;
    total.throttle = time.throttle;
    total.algorithm = time.algorithm;
    total.tile_m = time.tile_m;
    total.tile_n = time.tile_n;
    total.split = time.tile_m > 0 ? static_cast<int>(round_up(time.split)) : 0;
    total.waves = time.waves;
    total.fewer_flops = time.fewer_flops;
  }

  const device* target_;
  std::span<const kernel_fit> own_;
  std::span<const lender> lenders_;
  predict_options conditions_;
};

}  // namespace opcost::detail::latency
