// What NVIDIA's real libraries can confirm with no GPU at hand.

#include "fixture.hpp"

using namespace opcost;

TEST_CASE("without a GPU, the real runtime's reason is given in one line" *
          testing::needs_no_gpu()) {
  const std::string reason = testing::error_from<gpu::unavailable>([] { gpu::cuda_backend{}; });
  MESSAGE("there is no GPU: ", reason);
  CHECK((testing::contains(reason, "NVIDIA") || testing::contains(reason, "GPU")));
  CHECK_FALSE(testing::contains(reason, "\n"));
  CHECK_THROWS_AS(gpu::time_graph([](cudaStream_t) {}), gpu::unavailable);
}

// With a GPU, the gemms run for real.
TEST_CASE("the real cuBLASLt takes our layouts and attributes" * testing::needs_no_gpu()) {
  using gpu::detail::lt_matmul;
  const baddbmm<bf16> op{.batch = 3, .m = 5, .n = 11, .k = 7, .bias = 11};
  const auto plan = gpu::detail::gemm_calls_of(op.as_product());
  for (const auto addend : {lt_matmul::addend::bias_epilogue, lt_matmul::addend::bias_matrix}) {
    // Only the last step, the choice of an algorithm, needs the handle that a GPU would give.
    OPCOST_CHECK_ERROR("cublasLtMatmulAlgoGetHeuristic failed", lt_matmul{nullptr, plan, addend});
  }
}
