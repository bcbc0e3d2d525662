#pragma once

#include <opcost/device/links.hpp>
#include <opcost/latency/detail/borrow.hpp>
#include <opcost/latency/detail/uncertainty.hpp>
#include <span>

// Which constants serve a collective. They follow the kind of link, not the GPU's architecture.

namespace opcost::detail::latency {

/// The gravest way first, as in `mismatch`.
struct link_mismatch {
  bool other_device = false;
  bool other_medium = false;  ///< PCIe for dedicated links, or the reverse.
  int other_library = 0;
  double rate_gap = 0;
  bool other_domain = false;
  bool unmeasured = false;
};

constexpr bool operator<(const link_mismatch& a, const link_mismatch& b) {
  if (a.other_device != b.other_device) return b.other_device;
  if (a.other_medium != b.other_medium) return b.other_medium;
  if (a.other_library != b.other_library) return a.other_library < b.other_library;
  if (a.rate_gap != b.rate_gap) return a.rate_gap < b.rate_gap;
  if (a.other_domain != b.other_domain) return b.other_domain;
  return !a.unmeasured && b.unmeasured;
}

constexpr bool is_bus(const interconnect& links) { return links.topology == link_topology::bus; }

/// The fits that still hold if the device is given `links`. PCIe says nothing of other links.
constexpr decltype(profile::fits) fits_with(const profile& fitted, const interconnect& links) {
  if (is_bus(links) == is_bus(links_of(fitted.device))) return fitted.fits;
  decltype(profile::fits) kept;
  for (const kernel_fit& fit : fitted.fits) {
    if (fit.group != kernel_group::collective) kept.push_back(fit);
  }
  return kept;
}

constexpr link_mismatch mismatch_of(const interconnect& wanted, const interconnect& fitted) {
  const double own = wanted.bandwidth.value_or({1}).per_second;
  const double other = fitted.bandwidth.value_or({1}).per_second;
  // PCIe timings describe a host more than a card. The fastest bus lends to all, because the other
  // host that was timed is ten times slower than a second one with the same cards.
  const double gap = is_bus(wanted) ? 1 / other : 1 - std::min(own, other) / std::max(own, other);
  return {.other_medium = is_bus(wanted) != is_bus(fitted),
          .rate_gap = gap,
          .other_domain = wanted.domain_gpus != fitted.domain_gpus};
}

/// As `choose_fit`. An engine's own kernels serve only what they were timed on, because it leaves
/// the rest to the usual library.
constexpr chosen_fit choose_link_fit(const kernel& work, const device& target,
                                     std::span<const kernel_fit> own,
                                     std::span<const lender> lenders, const char* library) {
  chosen_fit best;
  link_mismatch least;
  const auto consider = [&](const auto& fits, const device& fitted_on, link_mismatch differs) {
    for (const kernel_fit& fit : fits) {
      if (fit.group != kernel_group::collective) continue;
      const bool usual = fit.library.empty();
      differs.unmeasured = (work.features & ~fit.features) != 0;
      if (!usual && differs.unmeasured) continue;
      differs.other_library = fit.library == library ? 0 : usual ? 1 : 2;
      if (best.fit != nullptr && !(differs < least)) continue;
      least = differs;
      best = {&fit,
              &fitted_on,
              {.other_device = differs.other_device, .other_library = differs.other_library}};
    }
  };
  consider(own, target, {});
  const interconnect links = links_of(target);
  // Nodes of one kind are alike, but hosts and networks are not.
  const bool ours_alone = is_bus(links) || work.collective.nodes > 1;
  if (is_cpu(target) || (best.fit != nullptr && (ours_alone || !least.unmeasured))) return best;

  for (const lender& source : lenders) {
    const device& fitted_on = source.fitted->device;
    link_mismatch differs = mismatch_of(links, fitted_on.links);
    differs.other_device = differs.other_medium || !same_device(target, fitted_on);
    if (best.fit == nullptr || !(least < differs))
      consider(source.fitted->fits, fitted_on, differs);
  }
  return best;
}

/// Chosen so that the range holds at least eight in ten timings of a device that was left out.
constexpr double link_transfer_spread(const interconnect& target, const interconnect& source) {
  if (is_bus(target) || is_bus(source)) return 3;
  if (target.topology != source.topology) return unmeasured_spread;
  return target.name == source.name ? 0.2 : 0.8;
}

constexpr error_range link_error_range(const kernel& work, const chosen_fit& chosen,
                                       const device& target) {
  error_range range = error_range_of(work, {chosen.fit, chosen.fitted_on}, target);
  const interconnect links = links_of(target);
  if (range.caveat == nullptr && is_bus(links))
    range.caveat = "over PCIe this holds only for a host like the one that was timed";
  if (!chosen.differs.other_device) return range;
  range.spread = smooth_max(range.spread, link_transfer_spread(links, chosen.fitted_on->links));
  if (range.caveat == nullptr && links.topology != chosen.fitted_on->links.topology)
    range.caveat = "links of this topology were not measured";
  return range;
}

}  // namespace opcost::detail::latency
