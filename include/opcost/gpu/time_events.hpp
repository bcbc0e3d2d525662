#pragma once

#include <cstdint>
#include <opcost/gpu/detail/timed_work.hpp>
#include <opcost/gpu/detail/watched_sampler.hpp>
#include <opcost/gpu/launcher.hpp>
#include <opcost/measure/sampling.hpp>
#include <opcost/measure/timing.hpp>

namespace opcost::gpu {

namespace detail {

/// A pair of events for each call, so that what precedes the call stays outside them.
inline batch_timer one_by_one(const timed_work& work) {
  return [&work](std::int64_t calls) {
    duration total;
    for (std::int64_t call = 0; call < calls; ++call) {
      work.reset();
      if (work.cold()) work.flush();
      total += work.time([&] { work.launch(0); });
    }
    return total;
  };
}

}  // namespace detail

/// Times launches on a stream between CUDA events. The launch may synchronize or allocate. Where
/// the GPU finishes a call sooner than the host issues the next, this is the time of the launch.
inline timing time_events(const launcher& launch, const timer_options& options = {}) {
  // A blocking stream is ordered with the default one, so work that strays there is still counted.
  const detail::timed_work work{launch, options, cudaStreamDefault};
  const bool singly = work.prepares() || work.sets() < work.sets_for_cold();
  const batch_timer run = singly ? detail::one_by_one(work) : work.back_to_back();
  timing_options sampling = options.sampling;
  if (singly) sampling.calls_per_sample = sampling.calls_per_sample.value_or(1);

  detail::watched_sampler sampler;
  timing result =
      sampler.take_samples(run, opcost::detail::prepare_samples(run, sampling), sampling);
  result.cold_cache = work.cold();
  result.timer = "CUDA events";
  if (work.cold()) result.timer += singly ? ", L2 flushed" : ", rotating buffers";
  return result;
}

}  // namespace opcost::gpu
