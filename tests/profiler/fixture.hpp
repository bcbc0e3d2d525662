#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <memory>
#include <opcost/ops/gemm.hpp>
#include <opcost/profiler/profiler.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/errors.hpp"
#include "support/rows.hpp"

namespace opcost::testing {

/// Each thread has its own time, which moves only when the test says so.
class scripted_clock final : public profiler_clock {
 public:
  static void spend(std::uint64_t microseconds) { now += microseconds; }

  std::string name() const override { return "scripted"; }
  std::unique_ptr<stopwatch> make_stopwatch() override { return std::make_unique<watch>(); }

 private:
  static inline thread_local std::uint64_t now = 0;

  struct watch final : stopwatch {
    mark place(stream_handle /*stream*/) override { return now; }
    std::optional<interval> read(mark begin, mark end, bool /*wait*/) override {
      return interval{duration::from_us(static_cast<double>(begin)),
                      duration::from_us(static_cast<double>(end - begin))};
    }
  };
};

/// 1 GFLOP/s in f32, so a thousand FLOPs take a microsecond; so do a thousand bytes.
inline device round_device() {
  return {.id = "round",
          .vendor = vendor::test,
          .peaks = {.f32 = flop_rate{1e9}, .tf32 = flop_rate{8e9}},
          .bandwidth = byte_rate{1e9}};
}

inline profiler_options scripted(profiler_options options = {}) {
  options.clock = std::make_shared<scripted_clock>();
  return options;
}

inline constexpr gemm<float> small_gemm{.m = 13, .n = 17, .k = 53};
inline constexpr int small_gemm_flops = 2 * 13 * 17 * 53;
inline constexpr int small_gemm_bytes = 4 * (13 * 53 + 53 * 17 + 13 * 17);

template <class Op = gemm<float>>
void run_op(const std::string& name, std::uint64_t microseconds, const Op& operation = small_gemm) {
  const op_scope scope{name, operation};
  scripted_clock::spend(microseconds);
}

inline std::string names_of(const std::vector<totals>& rows) {
  std::string names;
  for (const totals& row : rows) names += (names.empty() ? "" : " ") + row.name;
  return names;
}

inline bool has_note(const recording& run, const std::string& part) {
  return std::any_of(run.notes.begin(), run.notes.end(),
                     [&](const std::string& note) { return contains(note, part); });
}

}  // namespace opcost::testing
