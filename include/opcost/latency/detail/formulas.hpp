#pragma once

#include <algorithm>
#include <opcost/device/device.hpp>
#include <opcost/latency/detail/cpu_contractions.hpp>
#include <opcost/latency/detail/cpu_stream.hpp>
#include <opcost/latency/detail/formula.hpp>
#include <opcost/latency/detail/gpu_attention.hpp>
#include <opcost/latency/detail/gpu_conv.hpp>
#include <opcost/latency/detail/gpu_gemm.hpp>
#include <opcost/latency/detail/gpu_stream.hpp>

// Which formula serves a kernel on a device, and what the launch adds to it.

namespace opcost::detail::latency {

constexpr bool is_cpu(const device& target) { return target.vendor == vendor::cpu; }

constexpr bool is_attention(kernel_group group) {
  return group >= kernel_group::attention && group <= kernel_group::attention_backward;
}

constexpr bool is_memory_bound(kernel_group group) { return group >= kernel_group::memory_bound; }

/// The group whose constants a kernel is fitted with.
constexpr kernel_group fit_group(kernel_group group, const device& target) {
  if (is_cpu(target)) {
    const bool forward = is_attention(group) && group != kernel_group::attention_backward;
    return forward ? kernel_group::attention : group;
  }
  const bool by_rows = group == kernel_group::softmax || group == kernel_group::norm;
  return by_rows ? kernel_group::memory_bound : group;
}

constexpr formula formula_of(kernel_group group, const device& target) {
  if (is_cpu(target)) {
    if (group == kernel_group::gemm) return {cpu_gemm::constants, cpu_gemm::time};
    if (group == kernel_group::convolution) return {cpu_conv::constants, cpu_conv::time};
    if (is_attention(group)) return {cpu_attention::constants, cpu_attention::time};
    return {cpu_stream::constants, cpu_stream::time};
  }
  if (group == kernel_group::gemm) return {gpu_gemm::constants, gpu_gemm::time};
  if (group == kernel_group::convolution) return {gpu_conv::constants, gpu_conv::time};
  if (is_attention(group)) return {gpu_attention::constants, gpu_attention::time};
  return {gpu_stream::constants, gpu_stream::time};
}

inline kernel_time time_by(const kernel_fit& fit, const kernel& work, const machine& hardware,
                           const device& target) {
  kernel_time time = formula_of(fit.group, target).time(work, hardware, fit.constants);
  if (fit.scale) {
    for (double* part : {&time.busy, &time.compute, &time.memory}) *part *= *fit.scale;
  }
  return time;
}

/// The fit of a kernel that was never timed: every constant at its starting value.
constexpr kernel_fit starting_fit(const kernel& work, const device& target) {
  kernel_fit fit{
      .group = fit_group(work.group, target), .type = work.type, .stored_type = work.stored_type};
  double* value = fit.constants;
  for (const constant_spec& spec : formula_of(fit.group, target).constants) *value++ = spec.start;
  return fit;
}

/// The device must have a bandwidth. Its layout only shapes the curve between launch cost and
/// roofline, so where that is unknown a mid-sized processor's stands in.
constexpr machine machine_of(const device& target, maybe<flop_rate> peak, cache_state cache) {
  const bool cpu = is_cpu(target);
  const double bandwidth = target.bandwidth->per_second / 1e6;
  // Only memory-bound kernels come here without a peak, and this one seldom limits them.
  const double rate = peak.value_or({}).per_second > 0 ? peak->per_second / 1e6 : 20 * bandwidth;
  const double cache_bytes = target.cache.value_or(bytes{}).to_double();
  return {.sms = static_cast<double>(std::max(target.sm_count.value_or(cpu ? 1 : 100), 1)),
          .clock = target.boost_clock_mhz.value_or(cpu ? 2500 : 1500),
          .peak = rate,
          .vector_peak = target.peaks.f32 ? target.peaks.f32->per_second / 1e6 : rate / 16,
          .bandwidth = bandwidth,
          .cache_bytes = cache_bytes > 0 ? cache_bytes : 32e6,
          .cold = cache == cache_state::cold};
}

/// For a mode that the timings were not taken in: round figures from the floors of the public
/// timings, less a kernel's startup.
constexpr double typical_launch_us(launch_mode mode) {
  switch (mode) {
    case launch_mode::none: return 0;
    case launch_mode::graph: return 1;
    case launch_mode::stream: return 1.5;
    case launch_mode::eager: return 25;
  }
  return 0;
}

struct fixed_cost {
  double launch;
  double startup;
};

/// Timings show only the sum of launch and startup. A graph adds little to a kernel, so there most
/// of the sum is startup; in the other modes most of it is launch.
inline fixed_cost fixed_cost_of(const kernel_time& time, launch_mode fitted, launch_mode wanted,
                                bool cpu) {
  if (cpu) {  // A CPU has one way to call a kernel.
    if (fitted == launch_mode::none) return {0, time.fixed};
    return {wanted == launch_mode::none ? 0 : time.fixed / 2, time.fixed / 2};
  }
  constexpr double typical_startup_us = 2;
  double startup = std::min(time.fixed / 2, typical_startup_us);
  if (fitted <= launch_mode::graph) {
    startup = time.fixed - std::min(time.fixed / 2, typical_launch_us(fitted));
  }
  double launch = time.fixed - startup;
  if (wanted < fitted) launch = std::min(launch, typical_launch_us(wanted));
  if (wanted > fitted) launch = std::max(launch, typical_launch_us(wanted));
  if (wanted == launch_mode::eager && time.fixed_overlap > 1) {
    const double own = startup + time.busy;
    launch = std::max(smooth_max(launch, own, time.fixed_overlap) - own,
                      std::min(launch, typical_launch_us(launch_mode::stream)));
  }
  return {launch, startup};
}

}  // namespace opcost::detail::latency
