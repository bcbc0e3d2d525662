#pragma once

#include <cstdint>
#include <opcost/gpu/detail/timed_work.hpp>
#include <opcost/gpu/launcher.hpp>
#include <opcost/measure/sampling.hpp>
#include <opcost/measure/timing.hpp>

namespace opcost::gpu {

namespace detail {

/// A pair of events for each call, so that what precedes the call stays outside them.
inline timing time_singly(const timed_work& work, timing_options options) {
  const batch_timer run = [&](std::int64_t calls) {
    duration total;
    for (std::int64_t call = 0; call < calls; ++call) {
      work.reset();
      if (work.cold()) work.flush();
      total += work.time([&] { work.launch(0); });
    }
    return total;
  };
  options.calls_per_sample = options.calls_per_sample.value_or(1);
  return time_batches(run, options);
}

}  // namespace detail

/// Times launches on a stream between CUDA events. The launch may synchronize or allocate. Where
/// the GPU finishes a call sooner than the host issues the next, this is the time of the launch.
inline timing time_events(const launcher& launch, const timer_options& options = {}) {
  // A blocking stream is ordered with the default one, so work that strays there is still counted.
  const detail::timed_work work{launch, options, cudaStreamDefault};
  const bool singly = work.prepares() || work.sets() < work.sets_for_cold();
  timing result = singly ? detail::time_singly(work, options.sampling)
                         : time_batches(work.back_to_back(), options.sampling);
  result.cold_cache = work.cold();
  result.timer = "CUDA events";
  if (work.cold()) result.timer += singly ? ", L2 flushed" : ", rotating buffers";
  return result;
}

}  // namespace opcost::gpu
