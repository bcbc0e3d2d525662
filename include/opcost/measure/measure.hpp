#pragma once

#include <algorithm>
#include <cmath>
#include <opcost/device/roofline.hpp>
#include <opcost/measure/backend.hpp>
#include <string>
#include <utility>

namespace opcost {

/// How a measured time stands to the roofline. It is shown as it is, never clamped.
enum class plausibility : unsigned char {
  unknown,         ///< There is no bound to compare with.
  plausible,       ///< No faster than the bound.
  cache_assisted,  ///< Faster than memory allows, so some data came from, or stayed in, a cache.
  fewer_flops,     ///< Faster than the peak allows, by an algorithm that does less work.
  impossible,      ///< Faster than the peak allows: the timer or the peak is wrong.
};

constexpr const char* name_of(plausibility verdict) {
  switch (verdict) {
    case plausibility::unknown: return "unknown";
    case plausibility::plausible: return "plausible";
    case plausibility::cache_assisted: return "cache-assisted";
    case plausibility::fewer_flops: return "fewer-flops";
    case plausibility::impossible: return "impossible";
  }
  return nullptr;
}

constexpr plausibility plausibility_of(duration measured, const maybe<bound>& floor,
                                       bool fewer_flops = false) {
  if (!floor) return plausibility::unknown;
  if (measured < floor->compute)
    return fewer_flops ? plausibility::fewer_flops : plausibility::impossible;
  return measured < floor->time ? plausibility::cache_assisted : plausibility::plausible;
}

struct measurement : kernel_timing {
  std::string backend;
  std::string device;  ///< The id of the backend's target.
  settings provenance;
};

namespace detail {

/// Readings are averaged over time, of which `share` is that of `next`.
inline device_state merged(device_state all, const device_state& next, double share) {
  for (const auto reading : {&device_state::sm_clock_mhz, &device_state::memory_clock_mhz,
                             &device_state::power_w, &device_state::temperature_c}) {
    if (const maybe<double>& later = next.*reading)
      all.*reading = std::lerp((all.*reading).value_or(*later), *later, share);
  }
  add_to_list(all.throttled_by, next.throttled_by);
  all.discarded_samples += next.discarded_samples;
  all.other_processes = std::max(all.other_processes, next.other_processes);
  return all;
}

/// Appends a later kernel. Statistics add up, as they would if the kernels' noise moved together.
inline void append_step(kernel_timing& total, const kernel_timing& step) {
  timing& sum = total.time;
  const timing& next = step.time;
  const duration both = sum.median + next.median;
  const double share = both > duration{} ? next.median / both : 0;
  sum.relative_spread = std::lerp(sum.relative_spread, next.relative_spread, share);
  sum.drift = std::lerp(sum.drift, next.drift, share);
  for (const auto statistic : {&timing::median, &timing::mean, &timing::min, &timing::max,
                               &timing::p10, &timing::p25, &timing::p75, &timing::p90}) {
    sum.*statistic += next.*statistic;
  }
  sum.samples = std::min(sum.samples, next.samples);
  if (next.state) sum.state = merged(sum.state.value_or(device_state{}), *next.state, share);
  for (const std::string& warning : next.warnings) {
    if (std::count(sum.warnings.begin(), sum.warnings.end(), warning) == 0)
      sum.warnings.push_back(warning);
  }
  total.kernel += " + " + step.kernel;
  total.tf32 = total.tf32 || step.tf32;
  total.fewer_flops = total.fewer_flops || step.fewer_flops;
}

}  // namespace detail

/// Runs an operator on a backend's real kernels. The steps of a `sequence` are timed one by one
/// and added. An operator that is known to do no work, such as a view, takes no time and does not
/// run.
inline measurement measure(const any_op& operation, backend& runner,
                           const timing_options& options = {}) {
  measurement result{
      {{}, "nothing to run"}, runner.name(), runner.target().id.c_str(), runner.provenance()};
  kernel_timing& total = result;
  bool first = true;
  for (const any_op& step : operation.steps()) {
    const cost work = step.cost();
    if (work.exact && work.flops == flops{} && work.written == bytes{}) continue;
    const kernel_timing timed = runner.time(step, options);
    if (std::exchange(first, false)) {
      total = timed;
    } else {
      detail::append_step(total, timed);
    }
  }
  return result;
}

}  // namespace opcost
