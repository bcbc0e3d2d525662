#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <functional>
#include <opcost/core/error.hpp>
#include <opcost/core/units.hpp>
#include <opcost/measure/timing.hpp>
#include <optional>
#include <string>
#include <vector>

namespace opcost {

struct timing_options {
  /// Rotate through copies of the operands that together exceed the cache.
  bool cold_cache = false;
  /// Clocks take time to rise, so warming up goes by time. There is always one call.
  duration warm_up = 25_ms;
  /// Calls are batched until a sample is this long, far above the clock's resolution.
  duration sample_time = 1_ms;
  /// Sampling ends here even if the spread has not settled, but not before three samples.
  duration time_limit = 500_ms;
  std::size_t min_samples = 10;
  std::size_t max_samples = 1000;
  /// Sampling ends once the relative spread is below this, or has stopped changing.
  double target_spread = 0.01;
  /// Exactly this many untimed calls, in place of `warm_up`.
  std::optional<std::int64_t> warm_up_calls{};
  /// Exactly this many calls in each sample, in place of `sample_time`.
  std::optional<std::int64_t> calls_per_sample{};
};

/// Runs the work `calls` times and returns how long they took together. Every backend and clock
/// reaches the one sampling loop through this.
using batch_timer = std::function<duration(std::int64_t calls)>;

/// How many copies of a working set to rotate through so that none is still cached at its turn.
/// Twice the cache, because replacement is not strictly least-recently-used.
inline std::int64_t copies_to_exceed(bytes cache, bytes working_set) {
  if (working_set == bytes{} || working_set >= 2 * cache) return 1;
  return ((2 * cache).value / working_set.value + 1).to_dim();
}

namespace detail {

/// `<chrono>` would do for the wall clock, but takes longer to compile than `<string>`.
inline duration read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return {static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec)};
}

/// More calls than this never go into one sample, however short they seem.
inline constexpr std::int64_t max_calls_per_sample = 1 << 20;

/// How many calls of about `one_call` fill `budget`; safe for a time of zero.
inline std::int64_t calls_to_fill(duration budget, duration one_call,
                                  std::int64_t most = max_calls_per_sample) {
  if (one_call * static_cast<double>(most) <= budget) return most;
  return std::max<std::int64_t>(1, std::llround(std::ceil(budget / one_call)));
}

/// A time allowance on the timer's own clock. The wall clock is a backstop: a CPU-time clock
/// stands still while the work sleeps.
class allowance {
 public:
  explicit allowance(duration limit) : limit_(limit) {}

  void spend(duration time) { spent_ += time; }
  bool used_up() const {
    return spent_ >= limit_ || read_clock(CLOCK_MONOTONIC) - start_ >= limit_ * 10.0;
  }

 private:
  duration limit_;
  duration spent_{};
  duration start_ = read_clock(CLOCK_MONOTONIC);
};

inline void check_options(const timing_options& options) {
  for (const duration time : {options.warm_up, options.sample_time, options.time_limit}) {
    if (!std::isfinite(time.seconds) || time.seconds < 0) {
      throw error("timing: warm_up, sample_time and time_limit must be finite and not negative");
    }
  }
  if (options.warm_up_calls.value_or(0) < 0)
    throw error("timing: warm_up_calls must not be negative");
  if (options.calls_per_sample.value_or(1) < 1)
    throw error("timing: calls_per_sample must be at least 1");
  if (options.min_samples < 1 || options.max_samples < options.min_samples) {
    throw error("timing: min_samples (" + std::to_string(options.min_samples) +
                ") must be from 1 to max_samples (" + std::to_string(options.max_samples) + ")");
  }
}

/// Runs the work for about `length`, in batches that double, and returns the time of one call in
/// the last batch.
inline duration warm_up(const batch_timer& run, duration length) {
  allowance time{length};
  for (std::int64_t calls = 1;;) {
    const duration batch = run(calls);
    const duration one_call = batch / static_cast<double>(calls);
    time.spend(batch);
    if (time.used_up() || (calls == max_calls_per_sample && batch == duration{})) return one_call;
    calls = std::min(2 * calls, calls_to_fill(length / 4, one_call));
  }
}

/// Takes samples of `calls_per_sample` calls each until the spread settles or the time is up.
/// It does not warm up.
inline timing take_samples(const batch_timer& run, std::int64_t calls_per_sample,
                           const timing_options& options) {
  allowance time{options.time_limit};
  std::vector<duration> samples;
  std::vector<double> seconds;
  double earlier_spread = -1;
  while (samples.size() < options.max_samples) {
    const duration batch = run(calls_per_sample);
    time.spend(batch);
    samples.push_back(batch / static_cast<double>(calls_per_sample));
    seconds.push_back(batch.seconds);
    if (time.used_up() && samples.size() >= std::min<std::size_t>(3, options.min_samples)) break;
    if (samples.size() % options.min_samples != 0) continue;
    const double spread = relative_spread_of(seconds);
    const bool settled = std::abs(spread - earlier_spread) <= 0.05 * spread;
    if (spread <= options.target_spread || settled) break;
    earlier_spread = spread;
  }
  timing result = summarize(samples);
  result.calls_per_sample = calls_per_sample;
  result.cold_cache = options.cold_cache;
  return result;
}

/// Warms up as the options ask, and returns how many calls make a sample.
inline std::int64_t prepare_samples(const batch_timer& run, const timing_options& options) {
  std::optional<duration> one_call;
  if (!options.warm_up_calls) {
    run(1);  // Pays for loading and page faults, which could use up the whole warm-up.
    one_call = warm_up(run, options.warm_up);
  } else if (*options.warm_up_calls > 0) {
    one_call = run(*options.warm_up_calls) / static_cast<double>(*options.warm_up_calls);
  }
  const std::int64_t calls = one_call ? calls_to_fill(options.sample_time, *one_call) : 1;
  return options.calls_per_sample.value_or(calls);
}

}  // namespace detail

/// Warms up, sizes the batches, and samples.
inline timing time_batches(const batch_timer& run, const timing_options& options = {}) {
  detail::check_options(options);
  return detail::take_samples(run, detail::prepare_samples(run, options), options);
}

}  // namespace opcost
