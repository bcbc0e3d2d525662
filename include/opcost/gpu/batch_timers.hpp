#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <opcost/gpu/time_graph.hpp>
#include <opcost/measure/timing.hpp>
#include <utility>

// CUDA time for a caller that decides how many calls there are, as Google Benchmark does. Of the
// options, both timers read `cold_cache`, `buffers`, `reset` and `stream`.

namespace opcost::gpu {

namespace detail {

/// Tells a launch which of `cycle` shapes is next. Each batch starts at the first.
struct shape_cursor {
  std::int64_t cycle = 1;
  std::int64_t next = 0;

  std::size_t take() { return static_cast<std::size_t>(next++ % cycle); }
};

class cuda_batches {
 public:
  cuda_batches(launcher launch, timer_options options, unsigned stream_flags,
               std::shared_ptr<shape_cursor> cursor)
      : launch_(std::move(launch)),
        options_(std::move(options)),
        cursor_(std::move(cursor)),
        work_(launch_, options_, stream_flags),
        in_a_row_(work_.back_to_back()) {}

  duration by_events(std::int64_t calls) {
    cursor_->next = 0;
    if (!work_.prepares() && work_.sets() >= work_.sets_for_cold()) return in_a_row_(calls);
    return one_by_one(work_)(calls);
  }

  /// Every shape must have run once before it is captured.
  void ready_for_graphs() {
    in_a_row_(cursor_->cycle);
    require_captured_work(work_);
  }

  duration by_graph(std::int64_t calls) {
    const std::int64_t longest = most_unrolled_calls / cursor_->cycle * cursor_->cycle;
    duration total;
    for (; calls > 0; calls -= longest) total += graph_of(std::min(calls, longest)).time_calls();
    return total;
  }

 private:
  const unrolled_graph& graph_of(std::int64_t calls) {
    // A run of batches has at most three lengths: the longest graph, a batch's rest, and its own.
    if (graphs_.size() >= 4 && !graphs_.contains(calls)) graphs_.clear();
    cursor_->next = 0;
    return graphs_.try_emplace(calls, work_, calls).first->second;
  }

  launcher launch_;
  timer_options options_;
  std::shared_ptr<shape_cursor> cursor_;
  timed_work work_;
  batch_timer in_a_row_;
  std::map<std::int64_t, unrolled_graph> graphs_;
};

inline batch_timer cuda_timer(timer_kind timer, launcher launch, timer_options options,
                              std::shared_ptr<shape_cursor> cursor) {
  const bool graph = timer == timer_kind::graph;
  const auto batches = std::make_shared<cuda_batches>(
      std::move(launch), std::move(options), graph ? cudaStreamNonBlocking : cudaStreamDefault,
      std::move(cursor));
  if (!graph) return [batches](std::int64_t calls) { return batches->by_events(calls); };
  batches->ready_for_graphs();
  return [batches](std::int64_t calls) { return batches->by_graph(calls); };
}

}  // namespace detail

/// Launches between CUDA events, after one that is not timed.
inline batch_timer event_timer(launcher launch, timer_options options = {}) {
  batch_timer run = detail::cuda_timer(timer_kind::events, std::move(launch), std::move(options),
                                       std::make_shared<detail::shape_cursor>());
  run(1);
  return run;
}

/// Replays of a CUDA graph, which leave out the cost of launching. Throws as `time_graph`.
inline batch_timer graph_timer(launcher launch, timer_options options = {}) {
  if (options.stream && (*options.stream == nullptr || *options.stream == cudaStreamLegacy)) {
    throw error{"graph_timer: the default stream cannot be captured; give another, or none"};
  }
  return detail::cuda_timer(timer_kind::graph, std::move(launch), std::move(options),
                            std::make_shared<detail::shape_cursor>());
}

}  // namespace opcost::gpu
