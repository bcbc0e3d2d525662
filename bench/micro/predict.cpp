// How fast the latency model answers. Target: a million gemm predictions a second on one core.

#include <benchmark/benchmark.h>

#include <cmath>
#include <opcost/latency/predict.hpp>
#include <opcost/ops.hpp>
#include <random>
#include <vector>

namespace {

/// Sizes from 1 to 16384, even on a logarithmic scale, so that every tile and split occurs.
std::vector<opcost::gemm<opcost::bf16>> gemms_to_predict() {
  std::mt19937_64 random{1};
  std::uniform_real_distribution<double> exponent{0, 14};
  const auto size = [&] { return std::llround(std::exp2(exponent(random))); };
  std::vector<opcost::gemm<opcost::bf16>> all;
  constexpr std::size_t how_many = 4096;
  all.reserve(how_many);
  for (std::size_t i = 0; i < how_many; ++i) all.push_back({.m = size(), .n = size(), .k = size()});
  return all;
}

void predict_gemm(benchmark::State& state, const char* device) {
  const opcost::profile target = opcost::profile_of(opcost::device_named(device));
  const auto problems = gemms_to_predict();
  for ([[maybe_unused]] const auto round : state) {
    for (const auto& problem : problems) benchmark::DoNotOptimize(predict(problem, target));
  }
  state.SetItemsProcessed(state.iterations() * static_cast<std::int64_t>(problems.size()));
}
BENCHMARK_CAPTURE(predict_gemm, own_constants, "h100-sxm");
BENCHMARK_CAPTURE(predict_gemm, borrowed_constants, "h200-sxm");

void predict_all_reduce(benchmark::State& state, const char* device) {
  const opcost::profile target = opcost::profile_of(opcost::device_named(device));
  opcost::collective<opcost::bf16> problem{opcost::collective_kind::all_reduce, {1 << 20}, 32};
  for ([[maybe_unused]] const auto round : state) {
    benchmark::DoNotOptimize(problem);
    benchmark::DoNotOptimize(predict(problem, target));
  }
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK_CAPTURE(predict_all_reduce, own_constants, "h100-sxm");
BENCHMARK_CAPTURE(predict_all_reduce, borrowed_constants, "h200-sxm");

}  // namespace
