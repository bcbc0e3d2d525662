// Every call that a scenario makes to the libraries fails in turn.

#include <algorithm>
#include <functional>
#include <set>

#include "fixture.hpp"

namespace {

using namespace opcost;
using testing::contains;
using testing::on_gpu;

/// Failures that may pass without an exception or a label: those in destructors, that of a
/// plan, after which the next engine is tried, and queries that only describe a timing.
bool may_be_absorbed(const std::string& call) {
  return contains(call, "Destroy") || call == "cudaFree" || call == "cudaStreamSynchronize" ||
         call == "cudnnBackendFinalize" || call == "cudaDeviceGetPCIBusId" ||
         call == "cublasLtMatmulAlgoConfigGetAttribute" ||
         call == "cublasLtMatmulAlgoCapGetAttribute";
}

/// Each kernel takes 1 ms, whatever its size.
void fail_each_call_of(const std::function<timing()>& scenario) {
  const fake::machine machine{.flops_per_second = 1e18,
                              .bytes_per_second = 1e18,
                              .kernel_latency = 1e-3,
                              .computes = false,
                              .lt_has_algorithms = fake::settings().lt_has_algorithms};
  fake::boot(machine);
  const timing sound = scenario();
  const std::vector<std::string> calls{fake::calls().begin(), fake::calls().end()};
  REQUIRE(sound.median.ms() == doctest::Approx(1));

  std::size_t thrown = 0;
  for (std::size_t index = 0; index < calls.size(); ++index) {
    INFO("call ", index, ", ", calls[index]);
    fake::boot(machine);
    fake::fail_call(index);
    try {
      const timing result = scenario();
      CHECK(result.median.ms() == doctest::Approx(1));
      CHECK((may_be_absorbed(calls[index]) ||
             contains(testing::joined(result.warnings), "timed by events")));
    } catch (const gpu::cuda_error&) {
      ++thrown;
    } catch (const gpu::not_capturable&) {
      ++thrown;
    } catch (const unsupported&) {
      ++thrown;
    }
    CHECK(testing::joined(fake::leaks()) == std::string{});
    CHECK(testing::joined(fake::take_misuses()) == std::string{});
    CHECK(cudaPeekAtLastError() == cudaSuccess);
  }
  CHECK(thrown > calls.size() / 2);
}

gpu::timer_options briefly() {
  return {.budget = 2_ms, .replays = 2, .sampling = {.warm_up = {}, .min_samples = 2}};
}

void fail_each_call_in_backend(const any_op& operation) {
  const std::vector<host_tensor> inputs = random_inputs(operation);
  fail_each_call_of([&] {
    gpu::cuda_backend cuda;
    cuda.evaluate(operation, inputs);
    gpu::timer_options options = briefly();
    options.fall_back_to_events = true;
    return cuda.time_with(operation, options).time;
  });
}

}  // namespace

TEST_CASE_FIXTURE(on_gpu, "a failure anywhere in a timer leaks nothing and gives no wrong time") {
  const auto work = [](cudaStream_t stream, const gpu::operands& /*data*/) {
    fake::launch_kernel(stream, "timed", 0);
  };
  for (const auto timer : {gpu::time_graph, gpu::time_events}) {
    for (const bool resets : {false, true}) {
      fail_each_call_of([&] {
        const testing::scratch data{30'000};
        gpu::timer_options options = briefly();
        options.cold_cache = true;
        options.buffers = {data.whole()};
        if (resets) options.reset = work;
        return timer(work, options);
      });
    }
  }
}

TEST_CASE_FIXTURE(on_gpu, "a failure anywhere on the way to cuBLAS leaks nothing") {
  fail_each_call_in_backend(baddbmm<float>{.batch = 2, .m = 3, .n = 5, .k = 7, .bias = 5});
  fake::settings().lt_has_algorithms = false;
  fail_each_call_in_backend(gemm<float>{3, 5, 7});
}

TEST_CASE_FIXTURE(on_gpu,
                  "the backend recovers from a failed call, but not from a faulting kernel") {
  gpu::cuda_backend cuda;
  const gemm<float> op{.m = 3, .n = 5, .k = 7};
  fake::fail_call(fake::calls().size());
  CHECK_THROWS_AS(cuda.time_with(op, briefly()), gpu::cuda_error);
  CHECK(cuda.recover());
  CHECK(cuda.time_with(op, briefly()).time.median > duration{});

  const testing::scratch data{100};
  fake::launch_kernel(nullptr, "overrun", 1e-3, {{data.whole().data, 101}});
  CHECK_FALSE(cuda.recover());
  forgive_misuse();
  expect_lasting_error = true;
}

TEST_CASE_FIXTURE(on_gpu, "a gemm runs even if cuBLASLt does not describe its algorithm") {
  const auto timed_without = [](const std::string& query, dtype type) {
    const auto timed = [type] {
      return gpu::cuda_backend{}.time_with(gemm<>{.m = 32, .n = 48, .k = 64, .a = type}, briefly());
    };
    fake::boot({.computes = false});
    timed();
    const auto& calls = fake::calls();
    const auto index = std::find(calls.begin(), calls.end(), query) - calls.begin();
    REQUIRE(fake::calls_to(query) > 0);
    fake::boot({.computes = false});
    fake::fail_call(static_cast<std::size_t>(index));
    return timed();
  };
  CHECK(contains(timed_without("cublasLtMatmulAlgoConfigGetAttribute", dtype::f32).kernel, "?"));
  CHECK(timed_without("cublasLtMatmulAlgoCapGetAttribute", dtype::tf32).tf32);
  CHECK_FALSE(timed_without("cublasLtMatmulAlgoCapGetAttribute", dtype::f32).tf32);
}

#ifdef OPCOST_WITH_CUDNN
TEST_CASE_FIXTURE(on_gpu, "a failure anywhere on the way to cuDNN leaks nothing") {
  fail_each_call_in_backend(
      conv<f16>{.batch = 1, .c_in = 2, .c_out = 3, .input = {4, 5}, .kernel = 3});
  fail_each_call_in_backend(softmax<float>{.dims = {3, 5}});
  fail_each_call_in_backend(
      backward(pool<float>{.batch = 1, .channels = 2, .input = 6, .kernel = 2}));
  fail_each_call_in_backend(reduction<double>{.dims = {3, 5}});
}
#endif
