// What counting costs its users at run time.

#include <benchmark/benchmark.h>

#include <cstdint>
#include <opcost/measure/host_timer.hpp>
#include <opcost/ops.hpp>
#include <random>
#include <vector>

namespace {

template <class Work>
double cpu_seconds_of(Work work) {
  const opcost::duration start = opcost::thread_cpu_clock::now();
  work();
  return (opcost::thread_cpu_clock::now() - start).seconds;
}

void keep(opcost::count value) {
  benchmark::DoNotOptimize(value.low());
  benchmark::DoNotOptimize(value.high());
}

/// Target: a ratio of at most 5.
void cost_of_gemm_against_unchecked(benchmark::State& state) {
  struct plain_gemm {
    std::uint64_t m, n, k, element_bytes;
  };
  std::mt19937_64 random{1};
  std::vector<opcost::gemm<>> checked;
  std::vector<plain_gemm> unchecked;
  for (int i = 0; i < 4096; ++i) {
    const plain_gemm sizes{random() % 16384, random() % 16384, random() % 16384,
                           i % 2 == 0 ? 2U : 4U};
    unchecked.push_back(sizes);
    checked.push_back({.m = sizes.m,
                       .n = sizes.n,
                       .k = sizes.k,
                       .a = i % 2 == 0 ? opcost::dtype::bf16 : opcost::dtype::f32});
  }
  double ours = 0;
  double by_hand = 0;
  for ([[maybe_unused]] const auto round : state) {
    ours += cpu_seconds_of([&] {
      for (const auto& op : checked) {
        const opcost::cost work = cost_of(op);
        keep(work.flops.value);
        keep(work.read.value);
        keep(work.written.value);
      }
    });
    by_hand += cpu_seconds_of([&] {
      for (const auto& [m, n, k, size] : unchecked) {
        benchmark::DoNotOptimize(2 * m * n * k);
        benchmark::DoNotOptimize((m * k + n * k) * size);
        benchmark::DoNotOptimize(m * n * size);
      }
    });
  }
  const double calls =
      static_cast<double>(state.iterations()) * static_cast<double>(checked.size());
  state.counters["cost_of_ns"] = 1e9 * ours / calls;
  state.counters["by_hand_ns"] = 1e9 * by_hand / calls;
  state.counters["ratio"] = ours / by_hand;
}
BENCHMARK(cost_of_gemm_against_unchecked);

}  // namespace
