#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <opcost/device/lookup.hpp>
#include <opcost/latency/predict.hpp>
#include <opcost/ops.hpp>

namespace compile_time_predictions {
namespace {

using namespace opcost;

constexpr linear<bf16> layer{.m = 4096, .n = 4096, .k = 4096};
constexpr rms_norm<bf16> norm{.dims = {4096, 4096}};
constexpr conv<f32> stem{
    .batch = 8, .c_in = 64, .c_out = 96, .input = {56, 56}, .kernel = 3, .padding = 1};
constexpr attention<bf16> decoding{
    .batch = 3, .q_heads = 32, .kv_heads = 8, .q_len = 1, .kv_len = 5000, .head_dim = 128};
constexpr attention<bf16> prefill{
    .batch = 2, .q_heads = 16, .q_len = 900, .head_dim = 64, .mask = attention_mask::causal};

static_assert(predict(layer, device_named("h100-sxm")).time->us() < 250);
static_assert(!predict(gemm<f8e4m3>{.m = 8, .n = 8, .k = 8}, device_named("v100-sxm2")).time);

/// Every formula, and sizes at which a formula might divide by zero, which compilers refuse.
template <class Target>
constexpr auto predictions_on(const Target& target, predict_options conditions) {
  const auto all = [&](const auto&... ops) {
    return std::array{predict(ops, target, conditions)...};
  };
  return all(layer, norm, stem, decoding, prefill, backward(layer), backward(stem),
             backward(prefill), fuse(norm, layer), softmax<f32>{.dims = {77, 300}},
             gemm<f32>{.m = 1, .n = 700, .k = 9000}, gemm<f16>{.m = 16, .n = 24, .k = 16384},
             gemm<f16>{.m = 5, .n = 7, .k = 0}, gemm<f16>{.m = 0, .n = 7, .k = 3},
             softmax<f32>{.dims = {0, 3}}, reduction<f32>{.dims = {5, 0}, .axes = 1},
             attention<f16>{.batch = 1, .q_heads = 2, .q_len = 3, .kv_len = 0, .head_dim = 8},
             copy<f32>{{1 << 20}});
}

constexpr device some_cpu{
    .id = "some-cpu",
    .vendor = vendor::cpu,
    .peaks = {.f32 = flop_rate{1e11}, .f16 = flop_rate{1e11}, .bf16 = flop_rate{2e11}},
    .bandwidth = byte_rate{1e10}};
constexpr profile measured_gpu = profile_of(device_named("h100-sxm"));
constexpr device borrowing_gpu = device_named("rtx-4090");

template <const auto& Target, launch_mode Launch, cache_state Cache>
void compare_with_run_time() {
  static constexpr auto compiled = predictions_on(Target, {Launch, Cache});
  auto target = Target;  // Not a constant, so that the next line runs.
  const auto run = predictions_on(target, {Launch, Cache});
  for (std::size_t i = 0; i < run.size(); ++i) {
    CAPTURE(i);
    REQUIRE(compiled[i].time);
    CHECK(compiled[i].time->us() == doctest::Approx(run[i].time->us()).epsilon(1e-5).scale(1e-9));
    CHECK(compiled[i].high.us() == doctest::Approx(run[i].high.us()).epsilon(1e-5).scale(1e-9));
  }
}

TEST_CASE("a prediction in a constant expression equals the one at run time") {
  compare_with_run_time<measured_gpu, launch_mode::eager, cache_state::hot>();
  compare_with_run_time<borrowing_gpu, launch_mode::graph, cache_state::cold>();
  compare_with_run_time<some_cpu, launch_mode::stream, cache_state::cold>();
}

TEST_CASE("the series for constant expressions equal the C library's functions") {
  namespace model = opcost::detail::latency;
  for (const double x : {1e-30, 0.003, 0.74, 1.0, 1.51, 97.0, 3e25}) {
    CHECK(model::log_by_series(x) == doctest::Approx(std::log(x)).epsilon(1e-11));
    CHECK(model::exp_by_series(std::log(x)) / x == doctest::Approx(1).epsilon(1e-11));
  }
}

}  // namespace
}  // namespace compile_time_predictions
