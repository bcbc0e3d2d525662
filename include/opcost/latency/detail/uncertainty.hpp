#pragma once

#include <opcost/latency/detail/borrow.hpp>

// How far to trust a prediction. A spread s stands for the range from 1 / (1 + s) to 1 + s times
// the prediction, and independent spreads add as squares.

namespace opcost::detail::latency {

struct error_range {
  double spread = 0;
  const char* caveat = nullptr;
};

/// A judgement: by its nature, no timing shows the error on what was never timed.
inline constexpr double unmeasured_spread = 1;

/// Chosen so that the range holds about nine in ten timings of a device that was left out.
constexpr double transfer_spread(const device& target, const device& source) {
  if (is_power_limited(target) || is_power_limited(source)) return 1;
  if (target.vendor != source.vendor || target.compute_capability.empty()) return 1;
  return target.compute_capability == source.compute_capability.c_str() ? 0.2 : 0.6;
}

/// The gravest way in which a kernel differs from all that a fit has seen.
constexpr error_range unmeasured_part(const kernel& work, const kernel_fit& fit,
                                      const device& target) {
  const kernel_group group = fit_group(work.group, target);
  const auto differs = [](dtype a, dtype b) {
    return element_bits(a) != element_bits(b) || runs_on_vector_units(a) != runs_on_vector_units(b);
  };
  const bool serves_all = serves_whole_programs(fit);
  const bool other_type =
      !serves_all && (differs(work.type, fit.type) || differs(work.stored_type, fit.stored_type));
  const bool other_group = !serves_all && group != fit.group;
  const char* type_caveat = "this element type was not measured";
  if (other_type && !is_memory_bound(group)) return {unmeasured_spread, type_caveat};

  unsigned unseen = work.features & ~fit.features;
  if (work.group == kernel_group::scan && group != work.group)
    unseen |= bit_of(kernel_feature::recurrence);
  if (is_memory_bound(group) && other_group) unseen |= bit_of(kernel_feature::other_operator);
  // A batch runs the same main loop, so it comes last and counts for less.
  const unsigned grave = unseen & ~bit_of(kernel_feature::batched);
  for (const kernel_feature feature : all_features) {
    if ((grave & bit_of(feature)) != 0) return {unmeasured_spread, words_of(feature).caveat};
  }
  const double mild = unmeasured_spread / 3;
  if (unseen != 0) return {mild, words_of(kernel_feature::batched).caveat};
  if (other_type) return {mild, type_caveat};
  if (other_group) return {mild, "this phase of attention was not measured"};
  return {};
}

constexpr error_range error_range_of(const kernel& work, const chosen_fit& chosen,
                                     const device& target) {
  if (chosen.fit == nullptr) return {3 * unmeasured_spread, "nothing like this was measured"};
  const error_range unmeasured = unmeasured_part(work, *chosen.fit, target);
  const double transfer =
      chosen.differs.other_device ? transfer_spread(target, *chosen.fitted_on) : 0;
  const double own = chosen.fit->p90_error;
  return {square_root(own * own + transfer * transfer + unmeasured.spread * unmeasured.spread),
          unmeasured.caveat};
}

}  // namespace opcost::detail::latency
