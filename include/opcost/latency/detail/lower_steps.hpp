#pragma once

#include <opcost/latency/detail/formulas.hpp>
#include <opcost/latency/detail/lower.hpp>
#include <opcost/latency/prediction.hpp>
#include <opcost/ops/sequence.hpp>

namespace opcost::detail::latency {

/// The type that an operator runs in; for one that does not say, the device's fastest.
inline dtype type_or_fastest(maybe<dtype> type, family kind, const device& target) {
  if (type) return *type;
  return is_contraction(kind) && (target.peaks.bf16 || target.peaks.f16) ? dtype::bf16 : dtype::f32;
}

/// Calls `visit(kernel, machine)` for each kernel of an operator. If it cannot, `reason` says
/// why. Memory-bound kernels that were `timed` on this very device need no peak.
template <op Op, class Visit>
void for_each_kernel_on(const Op& operation, const device& target, cache_state cache, bool timed,
                        decltype(prediction::reason)& reason, Visit&& visit) {
  require_valid(operation);
  opcost::for_each_step(operation, [&](const auto& step) {
    const cost counted = cost_of(step);
    if (!reason.empty() || (counted.flops == flops{} && counted.traffic() == bytes{})) return;
    const maybe<dtype> stated = compute_type_of(step);
    const dtype type = type_or_fastest(stated, family_of(step), target);
    const maybe<flop_rate> peak =
        is_contraction(family_of(step)) ? target.peaks.matrix(type) : target.peaks.vector(type);
    const bool needs_peak = counted.flops != flops{} && (is_contraction(family_of(step)) || !timed);
    if (!(target.bandwidth.value_or({}).per_second > 0)) {
      reason << target.id.c_str() << " has no known memory bandwidth";
    } else if (needs_peak && !(peak.value_or({}).per_second > 0)) {
      reason << target.id.c_str() << " has no known peak rate for " << name_of(type);
    } else {
      const machine hardware = machine_of(target, peak, cache);
      for_each_kernel(step, counted, type, [&](const kernel& work) { visit(work, hardware); });
    }
  });
}

}  // namespace opcost::detail::latency
