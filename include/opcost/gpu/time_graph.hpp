#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <opcost/gpu/detail/capture.hpp>
#include <opcost/gpu/detail/timed_work.hpp>
#include <opcost/gpu/detail/watched_sampler.hpp>
#include <opcost/gpu/launcher.hpp>
#include <opcost/gpu/time_events.hpp>
#include <opcost/measure/sampling.hpp>
#include <opcost/measure/timing.hpp>
#include <optional>
#include <string>

namespace opcost::gpu {

namespace detail {

/// A graph of consecutive calls, each after its preparation. A flush or reset inside a graph is
/// timed with it, so a second graph holds the preparations alone, and its time is taken off.
class unrolled_graph {
 public:
  unrolled_graph(const timed_work& work, std::int64_t calls) : work_(&work), calls_(calls) {
    const auto unroll = [&](bool launching) {
      return capture(work.stream(), [&] {
        for (std::int64_t call = 0; call < calls; ++call) {
          work.prepare();
          if (launching) work.launch(call);
        }
      });
    };
    whole_ = instantiate(unroll(true).get());
    if (work.prepares()) preparations_ = instantiate(unroll(false).get());
    // The first replay also uploads the graph, and the clocks have sunk while it was built.
    time_calls();
  }

  std::int64_t calls() const { return calls_; }

  duration time_whole() const {
    // Short of whole turns beyond L2, a graph would find the end of its last replay there.
    if (calls_ % work_->sets_for_cold() != 0) work_->flush();
    return replay(whole_);
  }

  /// Noise can make the difference negative. That reads as zero, which the statistics warn of.
  duration time_calls() const {
    const duration overhead = preparations_ ? replay(preparations_) : duration{};
    return std::max(time_whole() - overhead, duration{});
  }

 private:
  duration replay(const owned_executable& graph) const {
    return work_->time(
        [&] { check(cudaGraphLaunch(graph.get(), work_->stream()), "cudaGraphLaunch"); });
  }

  const timed_work* work_;
  std::int64_t calls_;
  owned_executable whole_;
  owned_executable preparations_;
};

inline void require_captured_work(const timed_work& work) {
  if (work.resets() && !has_work(capture(work.stream(), [&] { work.reset(); }).get())) {
    throw not_capturable{
        "the reset hook put no work on the stream, so a graph would not repeat "
        "it; reset by a copy or a kernel on that stream, or use time_events"};
  }
  if (!has_work(capture(work.stream(), [&] { work.launch(0); }).get())) {
    throw empty_capture{"no work was captured: launch on the stream that the timer passes in"};
  }
}

/// Work must have run once before it is captured, so that much is done even if none is asked for.
inline void warm_up_for_capture(const timed_work& work, const timing_options& options) {
  const batch_timer run = work.back_to_back();
  // The GPU idles while the first call loads its kernel, so its time warms nothing up.
  run(std::max<std::int64_t>(options.warm_up_calls.value_or(1), 1));
  // The events miss work on another stream, so warming up by them would queue thousands of calls.
  require_captured_work(work);
  if (!options.warm_up_calls) opcost::detail::warm_up(run, options.warm_up);
}

/// Whole turns of the rotation, so that no set comes round early when the next replay starts.
inline std::int64_t calls_for_budget(const timed_work& work, const unrolled_graph& trial,
                                     duration budget) {
  const duration one_call = trial.time_whole() / static_cast<double>(trial.calls());
  const std::int64_t calls = opcost::detail::calls_to_fill(budget, one_call, most_unrolled_calls);
  return calls < work.sets() ? calls : calls - calls % work.sets();
}

inline timing time_replays(const launcher& launch, const timer_options& options) {
  // On a blocking stream, another thread's use of the default stream would ruin the capture.
  const timed_work work{launch, options, cudaStreamNonBlocking};
  watched_sampler sampler;
  warm_up_for_capture(work, options.sampling);

  const std::optional<std::int64_t> fixed_calls = options.sampling.calls_per_sample;
  unrolled_graph graph{work, fixed_calls.value_or(1)};
  // One call's time includes the launch of its graph, so a short kernel needs a second estimate.
  for (int estimate = 0; estimate < 2 && !fixed_calls; ++estimate) {
    const std::int64_t calls = calls_for_budget(work, graph, options.budget);
    if (4 * calls <= 5 * graph.calls()) break;
    graph = unrolled_graph{work, calls};
  }

  timing_options sampling = options.sampling;
  sampling.min_samples = sampling.max_samples = options.replays;
  sampling.cold_cache = work.cold();
  timing result = sampler.take_samples([&](std::int64_t /*calls*/) { return graph.time_calls(); },
                                       graph.calls(), sampling);
  result.launch = launch_mode::graph;
  result.timer = "CUDA graph";
  if (work.cold()) result.timer += work.rotates() ? ", rotating buffers" : ", L2 flush subtracted";
  if (work.resets()) result.timer += ", reset subtracted";
  return result;
}

}  // namespace detail

/// Times a kernel without the cost of launching it, by replaying a CUDA graph of many calls.
/// Throws `empty_capture` if the launch ignores its stream, and `not_capturable` if it cannot be
/// recorded. Whatever is thrown, the capture has ended and nothing has leaked.
inline timing time_graph(const launcher& launch, const timer_options& options = {}) {
  if (options.stream && (*options.stream == nullptr || *options.stream == cudaStreamLegacy)) {
    throw error{"time_graph: the default stream cannot be captured; give another, or none"};
  }
  if (!std::isfinite(options.budget.seconds) || options.budget <= duration{} ||
      options.replays < 1) {
    throw error{"time_graph: budget and replays must be above zero"};
  }
  const std::int64_t calls = options.sampling.calls_per_sample.value_or(1);
  if (calls < 1 || calls > detail::most_unrolled_calls) {
    throw error{"time_graph: calls_per_sample must be from 1 to " +
                std::to_string(detail::most_unrolled_calls)};
  }
  try {
    return detail::time_replays(launch, options);
  } catch (const not_capturable& cause) {
    if (!options.fall_back_to_events) throw;
    timing result = time_events(launch, options);
    const std::string account = cause.what();
    result.warnings.push_back("timed by events, launch cost included, because " +
                              account.substr(0, account.rfind(';')));
    return result;
  }
}

}  // namespace opcost::gpu
