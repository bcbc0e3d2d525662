#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/cost.hpp>
#include <opcost/device/device.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

enum class limit : unsigned char { none, compute, memory, launch };

constexpr const char* name_of(limit kind) {
  switch (kind) {
    case limit::none: return "none";
    case limit::compute: return "compute";
    case limit::memory: return "memory";
    case limit::launch: return "launch";
  }
  return nullptr;
}

/// A time that no kernel beats, unless its data stays in cache or it does fewer FLOPs than the
/// textbook algorithm. It is not a prediction.
struct bound {
  duration time;  ///< The larger of the two below.
  duration compute;
  duration memory;
  limit limited_by = limit::none;  ///< `none` for an operator that does no work; never `launch`.
};

/// The rate that limits an operator's `flops`. Without a compute type, the highest of any type.
template <op Op>
constexpr maybe<flop_rate> peak_for(const Op& operation, const device& target) {
  const maybe<dtype> type = compute_type_of(operation);
  if (!type) return target.peaks.highest();
  return is_contraction(family_of(operation)) ? target.peaks.matrix(*type)
                                              : target.peaks.vector(*type);
}

/// Nothing if a limit that the work needs is unknown. Vector work beside a contraction is left
/// out, because it runs on other units at the same time.
constexpr maybe<bound> roofline(const cost& work, maybe<flop_rate> peak,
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

template <op Op>
constexpr maybe<bound> roofline(const Op& operation, const device& target) {
  return roofline(cost_of(operation), peak_for(operation, target), target.bandwidth);
}

/// Why `roofline` gives nothing; empty if it gives a bound.
template <op Op>
constexpr message why_no_bound(const Op& operation, const device& target) {
  if (roofline(operation, target)) return {};
  message text{target.id.c_str()};
  if (!target.bandwidth) return text << " has no known memory bandwidth";
  text << " has no known peak rate";
  const maybe<dtype> type = compute_type_of(operation);
  return type ? text << " for " << name_of(*type) : text;
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
