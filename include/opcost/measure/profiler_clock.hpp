#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <opcost/core/units.hpp>
#include <optional>
#include <string>

namespace opcost {

/// The queue that an operator's work goes to, such as a `cudaStream_t`. Null is the default one.
using stream_handle = void*;

/// Where a profiler's times come from.
class profiler_clock {
 public:
  /// One thread's use of the clock. Its calls never overlap, though a report makes some of them
  /// from another thread. A `std::exception` from it leaves a call untimed and becomes a note.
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
  };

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

}  // namespace opcost
