#pragma once

#include <iosfwd>
#include <opcost/core/config.hpp>
#include <opcost/core/cost.hpp>
#include <opcost/device/device.hpp>
#include <opcost/device/link_bound.hpp>
#include <opcost/ops/composite.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

enum class limit : unsigned char { none, compute, memory, launch, link };

OPCOST_HD constexpr const char* name_of(limit kind) {
  switch (kind) {
    case limit::none: return "none";
    case limit::compute: return "compute";
    case limit::memory: return "memory";
    case limit::launch: return "launch";
    case limit::link: return "link";
  }
  return nullptr;
}

/// A time that no kernel beats, unless its data stays in cache or it does fewer FLOPs than the
/// textbook algorithm. It is not a prediction.
struct bound {
  duration time;  ///< The largest of the three. For a sequence, each is a sum over its kernels.
  duration compute;
  duration memory;
  limit limited_by = limit::none;  ///< `none` for an operator that does no work; never `launch`.
  duration link{};                 ///< For collectives.
};

/// `at least 139 us, limited by compute`.
OPCOST_EITHER_SIDE
template <class Traits>
auto& operator<<(std::basic_ostream<char, Traits>& out, const bound& floor) {
  out << "at least " << floor.time;
  if (floor.limited_by == limit::none) return out;
  return out << ", limited by " << name_of(floor.limited_by);
}

namespace detail {

OPCOST_HD constexpr limit largest_of(duration compute, duration memory, duration link) {
  if (link > compute && link > memory) return limit::link;
  return compute > memory ? limit::compute : limit::memory;
}

OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr maybe<flop_rate> own_peak(const Op& part, const device& target) {
  const maybe<dtype> type = compute_type_of(part);
  if (!type) return target.peaks.highest();
  return is_contraction(family_of(part)) ? target.peaks.matrix(*type) : target.peaks.vector(*type);
}

/// The one rate at which `flops` takes as long as with each part at `peak_of(part)`.
OPCOST_EITHER_SIDE
template <op Op, class PeakOf>
OPCOST_HD constexpr maybe<flop_rate> mean_peak(const Op& operation, PeakOf peak_of) {
  const maybe<flop_rate> main = peak_of(operation);
  if (is_plain(operation)) return main;
  bool alike = true;
  bool known = true;
  flops total;
  duration time;
  // `for_each_counted_part` takes host-only visitors, and so cannot run in a kernel.
  const bool contracts = is_contraction(family_of(operation));
  opcost::for_each_part(operation, [&](const auto& part) {
    const flops work = cost_of(part).flops;
    if (work == flops{} || (contracts && !is_contraction(family_of(part)))) return;
    const maybe<flop_rate> peak = peak_of(part);
    alike = alike && peak == main;
    known = known && peak && peak->per_second > 0;
    total += work;
    if (known) time += work / *peak;
  });
  if (alike) return main;
  return known ? total / time : maybe<flop_rate>{};
}

}  // namespace detail

/// The rate that limits an operator's `flops`. Without a compute type, the highest of any type.
/// Parts of different types give the harmonic mean of their peaks, weighted by their FLOPs.
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr maybe<flop_rate> peak_for(const Op& operation, const device& target) {
  return detail::mean_peak(operation,
                           [&](const auto& part) { return detail::own_peak(part, target); });
}

/// Nothing if a limit that the work needs is unknown. Vector work beside a contraction is left
/// out, because it runs on other units at the same time.
OPCOST_HD constexpr maybe<bound> roofline(const cost& work, maybe<flop_rate> peak,
                                          maybe<byte_rate> bandwidth) {
  const bool computes = work.flops != flops{};
  const bool moves = work.traffic() != bytes{};
  if ((computes && !peak) || (moves && !bandwidth)) return {};
  if (!computes && !moves) return bound{};
  const duration compute = computes ? work.flops / *peak : duration{};
  const duration memory = moves ? work.traffic() / *bandwidth : duration{};
  if (compute > memory) return bound{compute, compute, memory, limit::compute};
  return bound{memory, compute, memory, limit::memory};
}

/// The bounds of separate kernels add, and the largest of the sums names the limit.
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr maybe<bound> roofline(const Op& operation, const device& target) {
  const auto of_kernel = [&](const auto& step) -> maybe<bound> {
    const maybe<bound> local = roofline(cost_of(step), peak_for(step, target), target.bandwidth);
    const detail::link_time link = detail::link_bound(step, target);
    if (!local || link.obstacle != nullptr) return {};
    if (link.time > local->time)
      return bound{link.time, local->compute, local->memory, limit::link, link.time};
    return bound{local->time, local->compute, local->memory, local->limited_by, link.time};
  };
  if (detail::is_plain(operation)) return of_kernel(operation);
  detail::require_valid(operation);
  bound sum;
  bool known = true;
  opcost::for_each_step(operation, [&](const auto& step) {
    const maybe<bound> own = of_kernel(step);
    known = known && own;
    if (!own) return;
    sum.time += own->time;
    sum.compute += own->compute;
    sum.memory += own->memory;
    sum.link += own->link;
  });
  if (!known) return {};
  if (sum.time > duration{}) sum.limited_by = detail::largest_of(sum.compute, sum.memory, sum.link);
  return sum;
}

/// Why `roofline` gives nothing; empty if it gives a bound.
template <op Op>
constexpr message why_no_bound(const Op& operation, const device& target) {
  if (roofline(operation, target)) return {};
  message text{target.id.c_str()};
  if (const char* obstacle = detail::link_bound(operation, target).obstacle)
    return text << " " << obstacle;
  if (!target.bandwidth) return text << " has no known memory bandwidth";
  text << " has no known peak rate";
  maybe<dtype> type;
  opcost::for_each_step(operation, [&](const auto& step) {
    for_each_counted_part(step, [&](const auto& part) {
      const bool lacks_peak = cost_of(part).flops != flops{} && !detail::own_peak(part, target);
      if (lacks_peak && !type) type = compute_type_of(part);
    });
  });
  return type ? text << " for " << name_of(*type) : text;
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
