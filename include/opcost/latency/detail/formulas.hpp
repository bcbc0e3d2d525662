#pragma once

#include <algorithm>
#include <opcost/device/device.hpp>
#include <opcost/latency/detail/cpu_contractions.hpp>
#include <opcost/latency/detail/cpu_stream.hpp>
#include <opcost/latency/detail/formula.hpp>
#include <opcost/latency/detail/gpu_attention.hpp>
#include <opcost/latency/detail/gpu_conv.hpp>
#include <opcost/latency/detail/gpu_experts.hpp>
#include <opcost/latency/detail/gpu_gemm.hpp>
#include <opcost/latency/detail/gpu_latent.hpp>
#include <opcost/latency/detail/gpu_scan.hpp>
#include <opcost/latency/detail/gpu_stream.hpp>
#include <opcost/latency/detail/links.hpp>
#include <span>

// Which formula serves a kernel on a device, and what the launch adds to it.

namespace opcost::detail::latency {

constexpr bool is_cpu(const device& target) { return target.vendor == vendor::cpu; }

/// What a kernel does, and so which formula serves it.
enum class kernel_kind : unsigned char {
  gemm,
  convolution,
  attention,
  memory_bound,
  experts,
  scan,
  collective
};

struct group_traits {
  kernel_kind kind;
  kernel_group fitted_on_gpu;  ///< The group whose constants it shares, if not its own.
  kernel_group fitted_on_cpu;
};

constexpr group_traits declared_traits_of(kernel_group group) {
  switch (group) {
    case kernel_group::gemm: return {kernel_kind::gemm, group, group};
    case kernel_group::convolution: return {kernel_kind::convolution, group, group};
    case kernel_group::attention:
    case kernel_group::attention_prefill:
    case kernel_group::attention_decode:
    case kernel_group::attention_encoder:
    case kernel_group::attention_latent:
      return {kernel_kind::attention, group, kernel_group::attention};
    case kernel_group::attention_backward: return {kernel_kind::attention, group, group};
    case kernel_group::softmax:
    case kernel_group::norm: return {kernel_kind::memory_bound, kernel_group::memory_bound, group};
    case kernel_group::memory_bound:
    case kernel_group::reduction:
    case kernel_group::pooling:
    case kernel_group::embedding:
    case kernel_group::movement: return {kernel_kind::memory_bound, group, group};
    case kernel_group::quantization:
      return {kernel_kind::memory_bound, group, kernel_group::memory_bound};
    case kernel_group::experts: return {kernel_kind::experts, group, kernel_group::gemm};
    case kernel_group::scan: return {kernel_kind::scan, group, kernel_group::gemm};
    case kernel_group::collective: return {kernel_kind::collective, group, group};
  }
  fail("no such kernel_group");
}

/// Choosing a fit asks this of every fit, and a table is several times faster than the switch.
inline constexpr auto traits_by_group = [] {
  fixed_list<group_traits, 32> all;
  for (unsigned char index = 0; name_of(kernel_group{index}) != nullptr; ++index) {
    all.push_back(declared_traits_of(kernel_group{index}));
  }
  return all;
}();

constexpr const group_traits& traits_of(kernel_group group) {
  const int index = static_cast<int>(group);
  if (index >= traits_by_group.size()) fail("no such kernel_group");
  return traits_by_group.begin()[index];
}

constexpr bool is_attention(kernel_group group) {
  return traits_of(group).kind == kernel_kind::attention;
}

constexpr bool is_memory_bound(kernel_group group) {
  return traits_of(group).kind == kernel_kind::memory_bound;
}

/// The group whose constants a kernel is fitted with.
constexpr kernel_group fit_group(kernel_group group, const device& target) {
  return is_cpu(target) ? traits_of(group).fitted_on_cpu : traits_of(group).fitted_on_gpu;
}

struct formula {
  std::span<const latency_constant> constants;  ///< The first is always `fixed_us`.
  kernel_time (*time)(const kernel&, const machine&, const kernel_fit&);
};

template <const auto& Declared, auto Time>
constexpr formula formula_from() {
  return {Declared, [](const kernel& work, const machine& hardware, const kernel_fit& fit) {
            return Time(work, hardware,
                        fitted_values<Declared>{fit.constants, fit.version, fit.features});
          }};
}

constexpr formula formula_of(kernel_group group, const device& target) {
  const bool cpu = is_cpu(target);
  switch (traits_of(group).kind) {
    case kernel_kind::gemm:
      return cpu ? formula_from<cpu_gemm::constants, cpu_gemm::time>()
                 : formula_from<gpu_gemm::constants, gpu_gemm::time>();
    case kernel_kind::convolution:
      return cpu ? formula_from<cpu_conv::constants, cpu_conv::time>()
                 : formula_from<gpu_conv::constants, gpu_conv::time>();
    case kernel_kind::attention:
      if (group == kernel_group::attention_latent && !cpu) {
        return formula_from<gpu_latent::constants, gpu_latent::time>();
      }
      return cpu ? formula_from<cpu_attention::constants, cpu_attention::time>()
                 : formula_from<gpu_attention::constants, gpu_attention::time>();
    case kernel_kind::memory_bound:
      return cpu ? formula_from<cpu_stream::constants, cpu_stream::time>()
                 : formula_from<gpu_stream::constants, gpu_stream::time>();
    case kernel_kind::experts: return formula_from<gpu_experts::constants, gpu_experts::time>();
    case kernel_kind::scan: return formula_from<gpu_scan::constants, gpu_scan::time>();
    case kernel_kind::collective: return formula_from<links::constants, links::time>();
  }
  fail("no such kernel_kind");
}

constexpr kernel_time time_by(const kernel_fit& fit, const kernel& work, const machine& hardware,
                              const device& target) {
  kernel_time time = formula_of(fit.group, target).time(work, hardware, fit);
  if (fit.scale) {
    for (double* part : {&time.busy, &time.compute, &time.memory, &time.link}) *part *= *fit.scale;
  }
  return time;
}

/// The fit of a kernel that was never timed: constants that have no neutral value are at their
/// start.
constexpr kernel_fit starting_fit(const kernel& work, const device& target) {
  kernel_fit fit{.group = fit_group(work.group, target),
                 .type = work.type,
                 .stored_type = work.stored_type,
                 .version = kernel_fit::latest_version};
  double* value = fit.constants;
  for (const latency_constant& constant : formula_of(fit.group, target).constants) {
    *value++ = constant.neutral ? 0 : constant.start;
  }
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
constexpr fixed_cost fixed_cost_of(const kernel_time& time, launch_mode fitted, launch_mode wanted,
                                   bool cpu) {
  if (cpu) {  // A CPU has one way to call a kernel.
    if (fitted == launch_mode::none) return {0, time.fixed};
    return {wanted == launch_mode::none ? 0 : time.fixed / 2, time.fixed / 2};
  }
  constexpr double typical_startup_us = 2;
  double startup = std::min(time.fixed / 2, typical_startup_us);
  if (fitted == launch_mode::none || fitted == launch_mode::graph) {
    startup = time.fixed - std::min(time.fixed / 2, typical_launch_us(fitted));
  }
  double launch = time.fixed - startup;
  const double typical = typical_launch_us(wanted);
  if (typical < typical_launch_us(fitted)) launch = std::min(launch, typical);
  if (typical > typical_launch_us(fitted)) launch = std::max(launch, typical);
  if (wanted == launch_mode::eager && time.fixed_overlap > 1) {
    const double own = startup + time.busy;
    launch = std::max(smooth_max(launch, own, time.fixed_overlap) - own,
                      std::min(launch, typical_launch_us(launch_mode::stream)));
  }
  return {launch, startup};
}

}  // namespace opcost::detail::latency
