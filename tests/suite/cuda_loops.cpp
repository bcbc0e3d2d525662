// On the fake CUDA libraries, whose times are not measurements.

#include <gpu/fake/nvml.hpp>
#include <gpu/fixture.hpp>
#include <opcost/gpu/backend.hpp>
#include <opcost/suite/counters.hpp>
#include <opcost/suite/cuda_timers.hpp>
#include <opcost/suite/kernel_call.hpp>

#include "fusion_cases.hpp"

namespace {

using namespace opcost;
using testing::checked_groups;
using testing::on_gpu;
using testing::step_on;

TEST_CASE_FIXTURE(on_gpu, "an epilogue takes the bias and the activation into one kernel") {
  for (const pointwise function : {pointwise::relu, pointwise::gelu_tanh}) {
    const chain linked{linear<f32>{.m = 8, .n = 12, .k = 4, .bias = true},
                       step_on({8, 12}, function)};
    gpu::cuda_backend kernels;
    CHECK(checked_groups(kernels, linked) == 1);
#ifdef OPCOST_WITH_CUDNN
    CHECK(checked_groups(kernels, linked, false) == 3);
#endif
  }
}

#ifdef OPCOST_WITH_CUDNN
TEST_CASE_FIXTURE(on_gpu, "steps after a convolution keep its order of channels") {
  gpu::cuda_backend kernels;
  for (const dtype type : {dtype::f32, dtype::f16}) {
    const shape image{2, 16, 5, 4};
    const chain linked{
        conv<>{.batch = 2, .c_in = 8, .c_out = 16, .input = {7, 6}, .kernel = 3, .type = type},
        elementwise<>{.x = image, .y = image, .type = type},
        elementwise<>{
            .function = pointwise::mul, .x = image, .y = shape{1, 16, 1, 1}, .type = type}};
    CHECK(checked_groups(kernels, linked) == 3);
  }
}

TEST_CASE_FIXTURE(on_gpu, "a loop of backward kernels runs their forward pass once, beforehand") {
  const pool<float> op{.batch = 2, .channels = 3, .input = {4, 6}, .kernel = 2};
  gpu::cuda_backend kernels;
  const pass_list passes{{chain{any_op{backward(op)}}}};
  kernels.prepare_loop({.largest = passes, .timer = timer_kind::events}).run(5);
  CHECK(fake::calls_to("cudnnPoolingForward") == 1);
  CHECK(fake::calls_to("cudnnPoolingBackward") == 5);
}
#endif

TEST_CASE_FIXTURE(on_gpu, "the CUDA backend reports what NVML reads") {
  fake::nvml().readings = {{.reasons = 0x4, .sm_mhz = 1700}};
  const device_state state = gpu::cuda_backend{}.read_sensors();
  CHECK(*state.sm_clock_mhz == 1700);
  CHECK(*state.power_w == 312.5);
  CHECK(state.throttled_by == "power cap");
}

TEST_CASE_FIXTURE(on_gpu, "both CUDA timers add up the shapes that ran") {
  const auto lasting = [](double seconds) {
    const auto launch = [seconds](const suite::kernel_call& call) {
      fake::launch_kernel(static_cast<cudaStream_t>(call.stream), "own", seconds);
    };
    return pass_list{{{copy<f32>{{1024}}}, launch}};
  };
  for (const suite::timer_kind timer : {suite::timer_kind::graph, suite::timer_kind::events}) {
    for (const bool cold : {false, true}) {
      gpu::cuda_backend kernels;
      const std::vector<pass_list> shapes{lasting(1e-3), lasting(2e-3), lasting(4e-3)};
      const batch_timer run = kernels.prepare_loop({lasting(4e-3), shapes, cold, timer}).run;
      CHECK(run(4).ms() == doctest::Approx(1 + 2 + 4 + 1).epsilon(1e-3));
      CHECK(run(2).ms() == doctest::Approx(1 + 2).epsilon(1e-3));
    }
  }
}

/// Runs what is registered with Google Benchmark, and keeps the last result.
struct last_run final : benchmark::BenchmarkReporter {
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& runs) override { run = runs.back(); }

  last_run() {
    benchmark::RunSpecifiedBenchmarks(this, "all");
    benchmark::ClearRegisteredBenchmarks();
  }

  Run run;
};

TEST_CASE_FIXTURE(on_gpu,
                  "a plain Google Benchmark gets graph time without the cost of launching") {
  fake::settings().launch_cost = 50e-6;
  const auto time_with = [](auto timer) {
    const auto body = [timer](benchmark::State& state) {
      const auto launch = [](cudaStream_t stream) { fake::launch_kernel(stream, "own", 10e-6); };
      const duration total = suite::run_batches(state, timer(launch, {}));
      suite::add_counters(state, {.work = {.flops = {20'000}}, .bound = 5_us, .predicted = 12_us},
                          total);
    };
    benchmark::RegisterBenchmark("plain", body)
        ->UseManualTime()
        ->Iterations(5000)
        ->Unit(benchmark::kMicrosecond);
    return last_run{}.run;
  };
  const auto by_graph = time_with(suite::graph_timer);
  CHECK(by_graph.GetAdjustedRealTime() == doctest::Approx(10).epsilon(0.02));
  CHECK(by_graph.counters.at("GFLOP/s").value == doctest::Approx(2).epsilon(0.02));
  CHECK(by_graph.counters.at("roofline_share").value == doctest::Approx(0.5).epsilon(0.02));
  CHECK(by_graph.counters.at("predict_error").value == doctest::Approx(0.2).epsilon(0.02));
  CHECK(time_with(suite::event_timer).GetAdjustedRealTime() == doctest::Approx(50).epsilon(0.02));
}

}  // namespace
