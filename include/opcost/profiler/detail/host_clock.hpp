#pragma once

#include <cstdint>
#include <ctime>
#include <memory>
#include <opcost/measure/profiler_clock.hpp>
#include <optional>
#include <string>

namespace opcost::detail {

/// Wall time on the host, for operators that are done when they return.
class host_clock final : public profiler_clock {
 public:
  /// A mark is the number of nanoseconds since the origin.
  class watch final : public stopwatch {
   public:
    explicit watch(mark origin) : origin_(origin) {}

    mark place(stream_handle /*stream*/) override { return now(); }
    std::optional<interval> read(mark begin, mark end, bool /*wait*/) override {
      return between(begin, end);
    }

    mark now() const noexcept { return ticks_now() - origin_; }

    static interval between(mark begin, mark end) { return {time_of(begin), time_of(end - begin)}; }

   private:
    static duration time_of(mark ticks) {
      return {1e-9 * static_cast<double>(static_cast<std::int64_t>(ticks))};
    }

    mark origin_;
  };

  std::string name() const override { return "wall clock"; }
  std::unique_ptr<stopwatch> make_stopwatch() override { return std::make_unique<watch>(origin_); }

 private:
  static stopwatch::mark ticks_now() noexcept {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return static_cast<stopwatch::mark>(time.tv_sec * 1'000'000'000LL + time.tv_nsec);
  }

  stopwatch::mark origin_ = ticks_now();
};

}  // namespace opcost::detail
