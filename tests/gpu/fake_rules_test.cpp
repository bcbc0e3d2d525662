// The fake itself refuses what CUDA's documentation forbids, with the documented codes.

#include <cublas_v2.h>

#include <thread>

#include "fixture.hpp"

namespace {

using namespace opcost;
using testing::on_gpu;

struct capturing : on_gpu {
  testing::scratch data{256};
  gpu::detail::owned_event event = gpu::detail::make_event();
  gpu::detail::owned_stream stream = gpu::detail::make_stream(cudaStreamDefault);
  gpu::detail::owned_stream other = gpu::detail::make_stream(cudaStreamNonBlocking);

  capturing() { cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeThreadLocal); }
  ~capturing() {
    forgive_misuse();
    cudaGetLastError();
  }

  int end(cudaStream_t which) const {
    cudaGraph_t graph = nullptr;
    const cudaError_t status = cudaStreamEndCapture(which, &graph);
    CHECK((graph != nullptr) == (status == cudaSuccess));
    if (graph != nullptr) cudaGraphDestroy(graph);
    return status;
  }
};

}  // namespace

TEST_CASE_FIXTURE(capturing, "the fake invalidates a capture on a forbidden call") {
  void* memory = nullptr;
  SUBCASE("stream wait") { CHECK(cudaStreamSynchronize(stream.get()) == 900); }
  SUBCASE("device wait") { CHECK(cudaDeviceSynchronize() == 900); }
  SUBCASE("allocation") { CHECK(cudaMalloc(&memory, 1) == 900); }
  SUBCASE("legacy stream") { CHECK(cudaMemsetAsync(data.whole().data, 0, 1, nullptr) == 906); }
  SUBCASE("foreign event") { CHECK(cudaStreamWaitEvent(stream.get(), event.get(), 0) == 905); }
  SUBCASE("captured event") {
    cudaEventRecord(event.get(), stream.get());
    CHECK(cudaEventSynchronize(event.get()) == 907);
  }
  SUBCASE("end on a fork") {
    cudaEventRecord(event.get(), stream.get());
    cudaStreamWaitEvent(other.get(), event.get(), 0);
    CHECK(end(other.get()) == 903);
  }
  CHECK(cudaMemsetAsync(data.whole().data, 0, 1, stream.get()) == 901);
  CHECK(end(stream.get()) == 901);
  CHECK(cudaStreamSynchronize(stream.get()) == cudaSuccess);
}

TEST_CASE_FIXTURE(capturing, "the fake refuses a wrong begin or end, and runs nothing captured") {
  CHECK(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal) == 401);
  CHECK(cudaStreamBeginCapture(cudaStreamLegacy, cudaStreamCaptureModeGlobal) == 900);
  CHECK(end(other.get()) == 401);
  std::thread{[&] { CHECK(end(stream.get()) == 908); }}.join();
  CHECK(testing::contains(testing::joined(fake::leaks()), "open capture"));
  data.fill(stream.get(), 7);
  CHECK(end(stream.get()) == 0);
  CHECK(data.last_byte(stream.get()) == 0xff);
}

TEST_CASE_FIXTURE(capturing, "the fake gives no time for an event that is pending or unrecorded") {
  end(stream.get());
  float milliseconds = 0;
  CHECK(cudaEventElapsedTime(&milliseconds, event.get(), event.get()) == 400);
  cudaEventRecord(event.get(), other.get());
  CHECK(cudaEventElapsedTime(&milliseconds, event.get(), event.get()) == 600);
  cudaEventSynchronize(event.get());
  CHECK(cudaEventElapsedTime(&milliseconds, event.get(), event.get()) == cudaSuccess);
}

TEST_CASE_FIXTURE(capturing, "the fake's gemm is column-major and checks its arguments") {
  end(stream.get());
  const gpu::detail::cublas_handles cublas;
  // [1 3; 2 4] times (5, 6) is (23, 34).
  std::vector<float> values{1, 2, 3, 4, 5, 6, 0, 0};
  auto* const base = static_cast<float*>(data.whole().data);
  gpu::detail::transfer(base, values.data(), 32, cudaMemcpyHostToDevice, nullptr);
  const float one = 1;
  const float zero = 0;
  const auto multiply = [&](int lda, cudaDataType result) {
    return cublasGemmStridedBatchedEx(cublas.classic.get(), CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 2, &one,
                                      base, CUDA_R_32F, lda, 0, base + 4, CUDA_R_32F, 2, 0, &zero,
                                      base + 6, result, 2, 0, 1, CUBLAS_COMPUTE_32F,
                                      CUBLAS_GEMM_DEFAULT);
  };
  CHECK(multiply(1, CUDA_R_32F) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(multiply(2, CUDA_R_16F) == CUBLAS_STATUS_NOT_SUPPORTED);
  CHECK(cublasSetWorkspace(cublas.classic.get(), base + 4, 16) == CUBLAS_STATUS_INVALID_VALUE);
  CHECK(multiply(2, CUDA_R_32F) == CUBLAS_STATUS_SUCCESS);
  gpu::detail::transfer(values.data(), base, 32, cudaMemcpyDeviceToHost, nullptr);
  CHECK(values[6] == 23);
  CHECK(values[7] == 34);
}
