// What a scope adds to the code around it. Each benchmark alternates between the scope and a
// baseline, and reports the difference of their fastest batches as `added_ns`.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <opcost/ops/conv.hpp>
#include <opcost/ops/gemm.hpp>
#include <opcost/profiler/profiler.hpp>

namespace {
namespace scope_overhead {

constexpr int batch = 1000;

template <class Work>
double nanoseconds_each(const Work& work) {
  const opcost::duration start = opcost::wall_clock::now();
  for (int i = 0; i < batch; ++i) {
    work();
    benchmark::ClobberMemory();
  }
  return (opcost::wall_clock::now() - start).seconds * 1e9 / batch;
}

template <class Work, class Baseline>
void compare(benchmark::State& state, double target_ns, const Work& work,
             const Baseline& baseline) {
  double with = 1e9;
  double without = 1e9;
  while (state.KeepRunningBatch(batch)) {
    with = std::min(with, nanoseconds_each(work));
    without = std::min(without, nanoseconds_each(baseline));
  }
  state.counters["added_ns"] = with - without;
  state.counters["baseline_ns"] = without;
  state.counters["of_target"] = (with - without) / target_ns;
}

template <class Work>
void inactive(benchmark::State& state, Work work) {
  compare(state, 5, work, [] {});
}

template <class Work>
void active(benchmark::State& state, Work work) {
  const opcost::profiler running;
  const opcost::module_scope outer{"encoder"};
  compare(state, 100, work, [] {
    benchmark::DoNotOptimize(std::chrono::steady_clock::now());
    benchmark::DoNotOptimize(std::chrono::steady_clock::now());
  });
}

// Sizes that the compiler cannot know, as in a framework.
volatile int rows = 13;

constexpr auto module = [] { const opcost::module_scope scope{"attention"}; };

constexpr auto gemm = [] {
  const opcost::op_scope scope{"mm", opcost::gemm<float>{.m = +rows, .n = 17, .k = 53}};
};

constexpr auto conv = [] {
  const auto describe = [] {
    return opcost::conv<float>{
        .batch = +rows, .c_in = 3, .c_out = 8, .input = {32, 32}, .kernel = {3, 3}};
  };
  const opcost::op_scope scope{"conv2d", describe};
};

// Sixteen shapes in an order that the profiler cannot guess from the call before.
constexpr auto shuffled = [] {
  static std::uint32_t random = 1;
  random = random * 1664525 + 1013904223;
  const opcost::op_scope scope{"mm", opcost::gemm<float>{.m = random >> 28U, .n = 17, .k = 53}};
};

constexpr auto module_and_gemm = [] {
  const opcost::module_scope scope{"attention"};
  gemm();
};

BENCHMARK_CAPTURE(inactive, module_scope, module);
BENCHMARK_CAPTURE(inactive, op_scope_gemm, gemm);
BENCHMARK_CAPTURE(inactive, op_scope_conv, conv);
BENCHMARK_CAPTURE(active, op_scope_gemm, gemm);
BENCHMARK_CAPTURE(active, op_scope_conv, conv);
BENCHMARK_CAPTURE(active, op_scope_shuffled, shuffled);
BENCHMARK_CAPTURE(active, module_and_op_scope, module_and_gemm);

}  // namespace scope_overhead
}  // namespace
