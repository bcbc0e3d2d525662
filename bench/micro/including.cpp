// What the headers cost their users in the compiler.

#include <benchmark/benchmark.h>
#include <sys/resource.h>

#include <cstdlib>
#include <string>

namespace {

double children_cpu_seconds() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         1e-6 * static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

/// CPU time to compile a file that only includes the header; negative if that fails.
double seconds_to_include(const std::string& header) {
  const std::string command = "echo '#include <" + header +
                              ">' | CCACHE_DISABLE=1 ${CXX:-c++} -std=c++20 -I'" OPCOST_INCLUDE_DIR
                              "' -isystem '" OPCOST_CUDA_INCLUDE_DIR "' -c -x c++ - -o /dev/null";
  const double start = children_cpu_seconds();
  return std::system(command.c_str()) == 0 ? children_cpu_seconds() - start : -1;
}

void including_against_string(benchmark::State& state, const char* header, double target) {
  double ours = 0;
  double string = 0;
  for ([[maybe_unused]] const auto round : state) {
    const double one_ours = seconds_to_include(header);
    const double one_string = seconds_to_include("string");
    if (one_ours < 0 || one_string < 0) return state.SkipWithError("the compiler failed");
    ours += one_ours;
    string += one_string;
  }
  state.counters["header_ms"] = {1e3 * ours, benchmark::Counter::kAvgIterations};
  state.counters["string_ms"] = {1e3 * string, benchmark::Counter::kAvgIterations};
  state.counters["ratio"] = ours / string;
  state.counters["target"] = target;
}

void few_rounds(benchmark::internal::Benchmark* entry) {
  entry->Iterations(5)->Unit(benchmark::kMillisecond);
}

BENCHMARK_CAPTURE(including_against_string, ops, "opcost/ops.hpp", 0.8)->Apply(few_rounds);
BENCHMARK_CAPTURE(including_against_string, predict, "opcost/latency/predict.hpp", 2.5)
    ->Apply(few_rounds);
BENCHMARK_CAPTURE(including_against_string, opcost, "opcost/opcost.hpp", 8)->Apply(few_rounds);
#ifdef OPCOST_WITH_CUDA
BENCHMARK_CAPTURE(including_against_string, time_graph, "opcost/gpu/time_graph.hpp", 4)
    ->Apply(few_rounds);
BENCHMARK_CAPTURE(including_against_string, gpu, "opcost/gpu.hpp", 12)->Apply(few_rounds);
#endif

}  // namespace
