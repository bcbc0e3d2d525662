#pragma once

#include <opcost/device/roofline.hpp>
#include <opcost/latency/detail/formulas.hpp>
#include <opcost/latency/detail/lower.hpp>
#include <opcost/latency/detail/lower_collective.hpp>
#include <opcost/latency/prediction.hpp>
#include <opcost/ops/composite.hpp>

namespace opcost::detail::latency {

/// The type that an operator runs in; for one that does not say, the device's fastest.
template <op Op>
constexpr dtype type_or_fastest(const Op& operation, const device& target) {
  const bool narrow =
      is_contraction(family_of(operation)) && (target.peaks.bf16 || target.peaks.f16);
  return compute_type_of(operation).value_or(narrow ? dtype::bf16 : dtype::f32);
}

/// Visits a step's collectives, and tells whether that settles the step. One that is fused with
/// other work is not assumed to overlap it.
template <op Op, class Visit>
constexpr bool visit_collectives(const Op& step, const cost& counted, const device& target,
                                 cache_state cache, decltype(prediction::reason)& reason,
                                 Visit& visit) {
  bool settled = false;
  for_each_collective(step, [&](const collective<>& part) {
    if (part.least_link_bytes() == bytes{} || !reason.empty()) return;
    const placement where = placement_of(part, links_of(target));
    if (where.obstacle != nullptr) {
      reason << target.id.c_str() << " " << where.obstacle;
      return;
    }
    const bool carries_all = !settled && family_of(step) == family::collective;
    visit(kernel_of(part, where, carries_all ? counted : cost{}),
          machine_on_links(target, peak_for(step, target), cache));
    settled = settled || carries_all;
  });
  return settled || !reason.empty();
}

/// Calls `visit(kernel, machine)` for each kernel of an operator. If it cannot, `reason` says
/// why. Memory-bound kernels that were `timed` on this very device need no peak.
template <op Op, class Visit>
constexpr void for_each_kernel_on(const Op& operation, const device& target, cache_state cache,
                                  bool timed, decltype(prediction::reason)& reason, Visit&& visit) {
  require_valid(operation);
  opcost::for_each_step(operation, [&](const auto& step) {
    const cost counted = cost_of(step);
    if (!reason.empty() || (counted.flops == flops{} && counted.traffic() == bytes{})) return;
    if (visit_collectives(step, counted, target, cache, reason, visit)) return;
    const dtype type = type_or_fastest(step, target);
    dtype lacking = type;
    const maybe<flop_rate> peak = mean_peak(step, [&](const auto& part) {
      const dtype own = type_or_fastest(part, target);
      const maybe<flop_rate> rate =
          is_contraction(family_of(part)) ? target.peaks.matrix(own) : target.peaks.vector(own);
      if (!rate) lacking = own;
      return rate;
    });
    const bool needs_peak = counted.flops != flops{} && (is_contraction(family_of(step)) || !timed);
    if (!(target.bandwidth.value_or({}).per_second > 0)) {
      reason << target.id.c_str() << " has no known memory bandwidth";
    } else if (needs_peak && !(peak.value_or({}).per_second > 0)) {
      reason << target.id.c_str() << " has no known peak rate for " << name_of(lacking);
    } else {
      const machine hardware = machine_of(target, peak, cache);
      visit_main_part(step, [&](const auto& part) {
        for_each_kernel(part, counted, type, [&](const kernel& work) { visit(work, hardware); });
      });
    }
  });
}

}  // namespace opcost::detail::latency
