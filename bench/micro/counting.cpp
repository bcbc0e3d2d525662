// What counting costs its users: at run time, and in the compiler.

#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <cstdint>
#include <cstdlib>
#include <opcost/measure/host_timer.hpp>
#include <opcost/ops.hpp>
#include <random>
#include <string>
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

double children_cpu_seconds() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         1e-6 * static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

/// CPU time to compile a file that only includes the header; negative if that fails.
double seconds_to_include(const std::string& header) {
  const std::string command = "echo '#include <" + header +
                              ">' | ${CXX:-c++} -std=c++20 -I'" OPCOST_INCLUDE_DIR
                              "' -c -x c++ - -o /dev/null";
  const double start = children_cpu_seconds();
  return std::system(command.c_str()) == 0 ? children_cpu_seconds() - start : -1;
}

/// Target: a ratio of at most 1.
void including_ops_against_string(benchmark::State& state) {
  double ops = 0;
  double string = 0;
  for ([[maybe_unused]] const auto round : state) {
    const double one_ops = seconds_to_include("opcost/ops.hpp");
    const double one_string = seconds_to_include("string");
    if (one_ops < 0 || one_string < 0) return state.SkipWithError("the compiler failed");
    ops += one_ops;
    string += one_string;
  }
  state.counters["ops_ms"] = {1e3 * ops, benchmark::Counter::kAvgIterations};
  state.counters["string_ms"] = {1e3 * string, benchmark::Counter::kAvgIterations};
  state.counters["ratio"] = ops / string;
}
BENCHMARK(including_ops_against_string)->Iterations(10)->Unit(benchmark::kMillisecond);

}  // namespace
