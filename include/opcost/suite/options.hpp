#pragma once

#include <cstdint>
#include <opcost/core/dtype.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/device/kernel_fit.hpp>
#include <opcost/measure/timing.hpp>
#include <string>

namespace opcost::suite {

/// The passes in one call: forward, or forward and then backward.
enum class run_mode : unsigned char { fwd, both };

constexpr const char* name_of(run_mode mode) {
  switch (mode) {
    case run_mode::fwd: return "fwd";
    case run_mode::both: return "both";
  }
  return nullptr;
}

using opcost::name_of;
using opcost::timer_kind;

/// What holds for every benchmark of a run.
struct run_options {
  std::string backend{};  ///< A name in `backends()`, such as "cpu" or "cuda".
  maybe<dtype> type{};    ///< f32 if absent.
  maybe<std::int64_t> threads{};
  maybe<int> gpu{};
  cache_state cache = cache_state::cold;
  maybe<timer_kind> timer{};
  maybe<std::int64_t> warm_up{};     ///< Untimed calls. If absent, warming up goes by time.
  maybe<std::int64_t> iterations{};  ///< If absent, Google Benchmark chooses.
  run_mode mode = run_mode::fwd;
  bool fused = true;
  bool print_kernel = false;
  bool dynamic = true;  ///< Whether benchmarks that have `vary` cycle through shapes.
  double dynamic_range = 1.2;
  std::int64_t seed = 1;
  std::string device{};  ///< An id or a profile file, for the bound and the prediction.

  static void fields(auto&& visit, auto&... options) {
    visit("backend", options.backend...);
    visit("type", options.type...);
    visit("threads", options.threads...);
    visit("gpu", options.gpu...);
    visit("cache", options.cache...);
    visit("timer", options.timer...);
    visit("warm-up", options.warm_up...);
    visit("iterations", options.iterations...);
    visit("mode", options.mode...);
    visit("fused", options.fused...);
    visit("print-kernel", options.print_kernel...);
    visit("dynamic", options.dynamic...);
    visit("dynamic-range", options.dynamic_range...);
    visit("seed", options.seed...);
    visit("device", options.device...);
  }
};

}  // namespace opcost::suite
