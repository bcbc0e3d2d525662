#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <opcost/core/units.hpp>
#include <optional>
#include <string>

namespace opcost {

namespace detail {
class host_stopwatch;
}  // namespace detail

/// The queue that an operator's work goes to, such as a `cudaStream_t`. Null is the default one.
using stream_handle = void*;

/// One thread's use of a `profiler_clock`. Its calls never overlap, though a report makes some of
/// them from another thread. Whatever it throws leaves a call untimed and becomes a note.
class stopwatch {
 public:
  using mark = std::uint64_t;
  /// What `place` gives if the stream does not run its work, as while a graph is captured.
  static constexpr mark no_mark = UINT64_MAX;

  struct interval {
    duration start;  ///< From an origin that all the clock's stopwatches share.
    duration length;
  };

  stopwatch() = default;
  stopwatch(const stopwatch&) = delete;
  stopwatch& operator=(const stopwatch&) = delete;
  virtual ~stopwatch() = default;

  /// Marks the point behind the work that is queued on `stream`. It never waits.
  virtual mark place(stream_handle stream) = 0;

  /// Nothing if the work has not reached `end` yet and `wait` is false.
  virtual std::optional<interval> read(mark begin, mark end, bool wait) = 0;

  /// The mark will not be read again.
  virtual void release(mark /*used*/) noexcept {}

  /// Lets the profiler read the host's clock without virtual calls. Other clocks leave it alone.
  virtual const detail::host_stopwatch* as_host() const { return nullptr; }
};

/// Where a profiler's times come from.
class profiler_clock {
 public:
  profiler_clock() = default;
  profiler_clock(const profiler_clock&) = delete;
  profiler_clock& operator=(const profiler_clock&) = delete;
  virtual ~profiler_clock() = default;

  virtual std::string name() const = 0;

  /// The clock outlives what this gives.
  virtual std::unique_ptr<stopwatch> make_stopwatch() = 0;

  /// How many calls gather between two attempts to read them without waiting.
  virtual std::size_t calls_per_poll() const { return 1; }
};

namespace detail {

/// A mark is the number of ticks since the origin.
class host_stopwatch final : public stopwatch {
 public:
  using clock = std::chrono::steady_clock;

  explicit host_stopwatch(clock::time_point origin) : origin_(origin) {}

  mark place(stream_handle /*stream*/) override { return now(); }
  std::optional<interval> read(mark begin, mark end, bool /*wait*/) override {
    return between(begin, end);
  }
  const host_stopwatch* as_host() const override { return this; }

  mark now() const noexcept { return static_cast<mark>((clock::now() - origin_).count()); }

  static interval between(mark begin, mark end) { return {time_of(begin), time_of(end - begin)}; }

 private:
  static duration time_of(mark ticks) {
    constexpr double tick = std::chrono::duration<double>(clock::duration{1}).count();
    return {tick * static_cast<double>(static_cast<std::int64_t>(ticks))};
  }

  clock::time_point origin_;
};

}  // namespace detail

/// Wall time on the host, for operators that are done when they return.
class host_clock final : public profiler_clock {
 public:
  std::string name() const override { return "wall clock"; }
  std::unique_ptr<stopwatch> make_stopwatch() override {
    return std::make_unique<detail::host_stopwatch>(origin_);
  }

 private:
  std::chrono::steady_clock::time_point origin_ = std::chrono::steady_clock::now();
};

}  // namespace opcost
