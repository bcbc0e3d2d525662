#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <opcost/measure/profiler_clock.hpp>
#include <optional>
#include <string>

namespace opcost::detail {

/// Wall time on the host, for operators that are done when they return.
class host_clock final : public profiler_clock {
 public:
  using clock = std::chrono::steady_clock;

  /// A mark is the number of ticks since the origin.
  class watch final : public stopwatch {
   public:
    explicit watch(clock::time_point origin) : origin_(origin) {}

    mark place(stream_handle /*stream*/) override { return now(); }
    std::optional<interval> read(mark begin, mark end, bool /*wait*/) override {
      return between(begin, end);
    }

    mark now() const noexcept { return static_cast<mark>((clock::now() - origin_).count()); }

    static interval between(mark begin, mark end) { return {time_of(begin), time_of(end - begin)}; }

   private:
    static duration time_of(mark ticks) {
      constexpr double tick = std::chrono::duration<double>(clock::duration{1}).count();
      return {tick * static_cast<double>(static_cast<std::int64_t>(ticks))};
    }

    clock::time_point origin_;
  };

  std::string name() const override { return "wall clock"; }
  std::unique_ptr<stopwatch> make_stopwatch() override { return std::make_unique<watch>(origin_); }

 private:
  clock::time_point origin_ = clock::now();
};

}  // namespace opcost::detail
