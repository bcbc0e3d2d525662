#pragma once

#include <concepts>
#include <cstdint>
#include <ctime>
#include <memory>
#include <opcost/measure/sampling.hpp>
#include <type_traits>
#include <utility>

namespace opcost {

namespace detail {

/// Makes the optimiser assume that `value`, and all that it points to, is read and changed here.
template <class T>
void keep_alive(T& value) {
  asm volatile("" : : "g"(std::addressof(value)) : "memory");
}

/// An optimiser would otherwise drop a call whose result is unused, or merge repeated ones.
template <class Work, class... Number>
void call_in_full(Work& work, Number... number) {
  if constexpr (std::is_void_v<std::invoke_result_t<Work&, Number...>>) {
    work(number...);
  } else {
    auto&& result = work(number...);
    detail::keep_alive(result);
  }
  detail::keep_alive(work);
}

class cannot_run_cold : public error {
 public:
  using error::error;
};

template <class Work, class Clock>
timing time_calls(Work& work, const timing_options& options, Clock clock) {
  constexpr bool rotates = std::invocable<Work&, std::int64_t>;
  if (options.cold_cache && !rotates) {
    throw cannot_run_cold(
        "time_host: a cold cache needs a callable that takes the number of the call");
  }
  std::int64_t number = 0;
  const auto run = [&](std::int64_t calls) {
    const std::int64_t first = std::exchange(number, number + calls);
    const duration start = clock.now();
    for (std::int64_t call = first; call < first + calls; ++call) {
      if constexpr (rotates) {
        detail::call_in_full(work, call);
      } else {
        detail::call_in_full(work);
      }
    }
    return clock.now() - start;
  };
  timing result = time_batches(run, options);
  result.timer = Clock::name;
  return result;
}

}  // namespace detail

struct wall_clock {
  static constexpr const char* name = "wall clock";

  static duration now() { return detail::read_clock(CLOCK_MONOTONIC); }
};

/// Counts only while the calling thread runs, so other programs hardly disturb it. It misses work
/// done on other threads, and waiting.
struct thread_cpu_clock {
  static constexpr const char* name = "thread CPU time";

  static duration now() { return detail::read_clock(CLOCK_THREAD_CPUTIME_ID); }
};

/// Times work that is done when the call returns. For a cold cache, `work` takes the number of
/// the call and rotates its own buffers by it; `copies_to_exceed` says how many it needs.
template <class Clock = thread_cpu_clock, class Work>
  requires std::invocable<Work&> || std::invocable<Work&, std::int64_t>
timing time_host(Work&& work, const timing_options& options = {}, Clock clock = {}) {
  const duration wall_start = wall_clock::now();
  const duration own_start = thread_cpu_clock::now();
  const duration process_start = detail::read_clock(CLOCK_PROCESS_CPUTIME_ID);
  timing result = detail::time_calls(work, options, clock);
  if constexpr (std::is_same_v<Clock, thread_cpu_clock>) {
    const duration process = detail::read_clock(CLOCK_PROCESS_CPUTIME_ID) - process_start;
    const duration own = thread_cpu_clock::now() - own_start;
    const duration wall = wall_clock::now() - wall_start;
    // The fixed margins keep a scheduler's tick or time slice from raising either.
    if (process > 1.25 * own + 10_ms) {
      result.warnings.emplace_back(
          "other threads of this program ran meanwhile; if they share the work, use "
          "time_host<wall_clock>");
    } else if (wall > 10.0 * own + 50_ms) {
      result.warnings.emplace_back(
          "the thread mostly waited; if that is part of the work, use time_host<wall_clock>");
    }
  }
  return result;
}

}  // namespace opcost
