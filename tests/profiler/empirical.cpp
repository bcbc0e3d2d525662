#include <opcost/measure/empirical_model.hpp>
#include <opcost/ops/quantize.hpp>
#include <opcost/ops/softmax.hpp>
#include <opcost/ops/view.hpp>

#include "fixture.hpp"

namespace opcost::testing {
namespace {

/// Takes a microsecond for each thousand FLOPs, and twice that with a cold cache.
class pretend_npu final : public backend {
 public:
  static inline int opened = 0;
  static inline int timed = 0;

  pretend_npu() { ++opened; }
  std::string name() const override { return "npu"; }
  device target() const override { return {.id = "npu-1", .vendor = vendor::huawei}; }
  settings provenance() const override { return {{"driver", "7"}}; }

  kernel_timing time(const any_op& operation, const timing_options& options) override {
    if (operation.family() == family::softmax) throw unsupported("it has no exponential");
    ++timed;
    const duration time = operation.cost().flops / flop_rate{options.cold_cache ? 0.5e9 : 1e9};
    return {summarize(std::vector{time}), "cube"};
  }

  std::vector<host_tensor> evaluate(const any_op& /*operation*/,
                                    const std::vector<host_tensor>& /*inputs*/) override {
    throw unsupported("it only pretends");
  }
};

/// Each call takes `delay` microseconds of a virtual clock.
struct counted_kernel {
  static inline int calls = 0;
  int delay = 3;

  static void fields(auto&& visit, auto&... kernel) { visit("delay", kernel.delay...); }

  timing time(const any_op& /*operation*/, const timing_options& options) const {
    const auto run = [&](std::int64_t batch) {
      calls += static_cast<int>(batch);
      return duration::from_us(static_cast<double>(batch * delay));
    };
    return time_batches(run, options);
  }
};

/// It has one buffer, so it cannot keep its data out of the cache.
struct hot_kernel {
  static void fields(auto&& /*visit*/, auto&... /*kernel*/) {}

  timing time(const any_op& /*operation*/, const timing_options& options) const {
    return time_host([] {}, options);
  }
};

const registration<hot_kernel> npu_quantize{kernels("npu"), "quantize"};
const registration<default_backend<pretend_npu>> npu_entry{backends(), "npu"};
const registration<counted_kernel> cpu_quantize{kernels("cpu"), "quantize"};
const registration<counted_kernel> npu_gemv{kernels("npu"), "gemv"};

constexpr quantize<float> to_int8{.dims = {4, 5}};

device made_by(vendor maker) { return {.id = "chip", .vendor = maker}; }

TEST_CASE("the vendor picks the backend, unless one is named") {
  CHECK(empirical_model{made_by(vendor::nvidia)}.backend_name() == "cuda");
  CHECK(empirical_model{made_by(vendor::cpu)}.backend_name() == "cpu");
  CHECK(empirical_model{profile{.device = made_by(vendor::test)}}.backend_name() == "cpu");
  CHECK(empirical_model{made_by(vendor::nvidia), {.backend = "cpu"}}.backend_name() == "cpu");
}

TEST_CASE("a vendor without a backend is an error until one is plugged in") {
  const device ascend = made_by(vendor::huawei);
  OPCOST_CHECK_ERROR("'chip' of vendor 'huawei'", empirical_model{ascend});
  OPCOST_CHECK_ERROR("vendor 'amd'", empirical_model{made_by(vendor::amd)});
  vendor_backends()[vendor::huawei] = "npu";
  empirical_model model{ascend};
  vendor_backends().erase(vendor::huawei);

  const measurement result = model.measure(small_gemm);
  CHECK(result.time.median.us() == doctest::Approx(2 * 23.426));
  CHECK(result.device == "npu-1");
  CHECK(result.provenance == settings{{"driver", "7"}});
  CHECK(predict(small_gemm, model).borrowed);
}

TEST_CASE("a missing kernel is an error that names the operator and the backend") {
  empirical_model npu{round_device(), {.backend = "npu"}};
  OPCOST_CHECK_ERROR("'softmax' on backend 'npu': it has no exponential",
                     npu.measure(softmax<float>{.dims = {4, 5}}));
  empirical_model typo{round_device(), {.backend = "gpu"}};
  OPCOST_CHECK_ERROR("'quantize' on backend 'gpu'", typo.measure(to_int8));
  CHECK_THROWS_AS(typo.measure(to_int8), unsupported);
}

TEST_CASE("warm-up and run counts are followed exactly") {
  for (const auto& [warm_up_runs, runs] : {std::pair{0, 1}, {3, 7}, {10, 2000}}) {
    counted_kernel::calls = 0;
    empirical_model model{round_device(), {.warm_up_runs = warm_up_runs, .runs = runs}};
    CHECK(model.measure(to_int8).time.samples == static_cast<std::size_t>(runs));
    CHECK(counted_kernel::calls == warm_up_runs + runs);
  }
  OPCOST_CHECK_ERROR("runs must be at least 1", empirical_model{round_device(), {.runs = 0}});
  OPCOST_CHECK_ERROR("warm_up_runs", empirical_model{round_device(), {.warm_up_runs = -1}});
}

TEST_CASE("results are cached by descriptor and cache state") {
  empirical_model model{round_device(), {.backend = "npu"}};
  pretend_npu::timed = 0;
  const duration cold = *predict(small_gemm, model).time;
  CHECK(
      *predict(gemm<>{.m = 13, .n = 17, .k = 53, .a = dtype::f32, .b = dtype::f32, .c = dtype::f32},
               model)
           .time == cold);
  CHECK(pretend_npu::timed == 1);
  CHECK(*predict(small_gemm, model, {.cache = cache_state::hot}).time == cold / 2);
  predict(gemm<float>{.m = 13, .n = 17, .k = 53, .trans_b = true}, model);
  predict(gemm<bf16>{.m = 13, .n = 17, .k = 53}, model);
  CHECK(pretend_npu::timed == 4);
  model.clear_cache();
  CHECK(model.cached() == 0);
  predict(small_gemm, model);
  CHECK(pretend_npu::timed == 5);
}

TEST_CASE("the cache is cold by default through every entry point") {
  empirical_model model{round_device(), {.backend = "npu"}};
  const duration cold = *predict(small_gemm, model, {.cache = cache_state::cold}).time;
  CHECK(*predict(small_gemm, model).time == cold);
  CHECK(*predict(small_gemm, model, {}).time == cold);
  CHECK(model.measure(small_gemm).time.median == cold);
  CHECK(*estimator_for(model)(small_gemm).predicted == cold);
  CHECK(model.cached() == 1);
}

TEST_CASE("a kernel that cannot run cold runs hot and says so, unless cold was asked for") {
  empirical_model model{round_device(), {.backend = "npu", .warm_up_runs = 0, .runs = 1}};
  CHECK(std::string{predict(to_int8, model).caveat} == "its kernel runs only with a hot cache");
  OPCOST_CHECK_ERROR("a cold cache needs", predict(to_int8, model, {.cache = cache_state::cold}));
}

TEST_CASE("a view takes no time, and a user's kernel comes first; neither opens the backend") {
  pretend_npu::opened = 0;
  empirical_model model{round_device(),
                        {.backend = "NPU", .settings = {{"delay", "11"}, {"threads", "2"}}}};
  CHECK(*predict(view<float>{.dims = {4, 5}}, model).time == duration{});
  CHECK(model.cached() == 0);
  CHECK(predict(gemv<float>{.m = 13, .k = 53}, model).time->us() == doctest::Approx(11));
  CHECK(pretend_npu::opened == 0);
}

TEST_CASE("a second kernel for one operator and backend is refused") {
  OPCOST_CHECK_ERROR("cpu kernel 'quantize' is already registered",
                     kernels("cpu").add<counted_kernel>("quantize"));
}

TEST_CASE("the empirical model gives an aggregation its predictions") {
  empirical_model model{round_device(), {.backend = "npu"}};
  const summary all = aggregate(
      {{"a", small_gemm, phase::forward, 10}, {"a", backward(small_gemm)}}, estimator_for(model));
  CHECK(all.total.predicted.whole()->us() == doctest::Approx(12 * 2 * 23.426));
  CHECK(all.total.bound.all_known);
}

}  // namespace
}  // namespace opcost::testing
