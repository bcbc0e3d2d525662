#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <ctime>
#include <opcost/measure/sampling.hpp>

namespace opcost {

struct wall_clock {
  static constexpr const char* name = "wall clock";

  static duration now() {
    const auto since_start = std::chrono::steady_clock::now().time_since_epoch();
    return {std::chrono::duration<double>(since_start).count()};
  }
};

/// Counts only while the calling thread runs, so other programs hardly disturb it. It misses work
/// done on other threads.
struct thread_cpu_clock {
  static constexpr const char* name = "thread CPU time";

  static duration now() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return {static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec)};
  }
};

/// Times work that is done when the call returns. For a cold cache, `work` takes the number of
/// the call and rotates its own buffers by it; `copies_to_exceed` says how many it needs.
template <class Clock = thread_cpu_clock, class Work>
timing time_host(Work&& work, const timing_options& options = {}, Clock clock = {}) {
  constexpr bool rotates = std::invocable<Work&, std::int64_t>;
  if (options.cold_cache && !rotates) {
    throw error("time_host: a cold cache needs a callable that takes the number of the call");
  }
  std::int64_t number = 0;
  const auto run = [&](std::int64_t calls) {
    const duration start = clock.now();
    for (const std::int64_t end = number + calls; number < end; ++number) {
      if constexpr (rotates) {
        work(number);
      } else {
        work();
      }
    }
    return clock.now() - start;
  };
  timing result = sample(run, options);
  result.timer = Clock::name;
  return result;
}

}  // namespace opcost
