// The classic cuBLAS interface.

#include <cublas_v2.h>

#include "gemm.hpp"

struct cublasContext {
  cudaStream_t stream = nullptr;
  fake::range workspace{};
};

namespace fake {
namespace {

cublasStatus_t enter_cublas(const char* name, cublasHandle_t handle) {
  if (fails(name)) return CUBLAS_STATUS_INTERNAL_ERROR;
  if (find<cublasContext>(handle, "cuBLAS handle") != nullptr) return CUBLAS_STATUS_SUCCESS;
  return misuse(CUBLAS_STATUS_NOT_INITIALIZED, "not a live cuBLAS handle");
}

}  // namespace
}  // namespace fake

const char* cublasGetStatusName(cublasStatus_t status) { return cublasLtGetStatusName(status); }

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  if (fake::fails(__func__) || fake::check_unsafe_call(__func__) != cudaSuccess) {
    return CUBLAS_STATUS_NOT_INITIALIZED;
  }
  *handle = fake::create<cublasContext>("cuBLAS handle");
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  const auto status = fake::enter_cublas(__func__, handle);
  if (fake::check_unsafe_call(__func__) != cudaSuccess) return CUBLAS_STATUS_INTERNAL_ERROR;
  fake::settle_device();
  fake::release(handle, "cuBLAS handle");
  return status;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t streamId) {
  if (const auto status = fake::enter_cublas(__func__, handle)) return status;
  *handle = {.stream = streamId};  // This also drops the user's workspace.
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace,
                                  size_t workspaceSizeInBytes) {
  if (const auto status = fake::enter_cublas(__func__, handle)) return status;
  if (!fake::is_aligned(workspace, 256)) {
    return fake::misuse(CUBLAS_STATUS_INVALID_VALUE, "the workspace is not aligned to 256 bytes");
  }
  handle->workspace = {workspace, workspaceSizeInBytes};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, int m, int n, int k,
    const void* alpha, const void* A, cudaDataType Atype, int lda, long long strideA, const void* B,
    cudaDataType Btype, int ldb, long long strideB, const void* beta, void* C, cudaDataType Ctype,
    int ldc, long long strideC, int batchCount, cublasComputeType_t computeType,
    cublasGemmAlgo_t /*algo*/) {
  if (const auto status = fake::enter_cublas(__func__, handle)) return status;
  if (alpha == nullptr || beta == nullptr) {
    return fake::misuse(CUBLAS_STATUS_INVALID_VALUE, "alpha or beta is null");
  }
  if (fake::size_of(Atype) == 1 && Ctype != CUDA_R_32I) return CUBLAS_STATUS_NOT_SUPPORTED;
  if (fake::capture_on(handle->stream) != nullptr && handle->workspace.bytes == 0) {
    return fake::misuse(CUBLAS_STATUS_EXECUTION_FAILED, "a captured gemm has no user workspace");
  }
  const bool transpose_a = transa != CUBLAS_OP_N;
  const bool transpose_b = transb != CUBLAS_OP_N;
  const fake::matrix c{Ctype, m, n, ldc, batchCount, strideC, C};
  const cudaDataType scale = fake::scale_type(computeType, Ctype);
  return fake::submit_gemm(
      {.a = {Atype, transpose_a ? k : m, transpose_a ? m : k, lda, batchCount, strideA, A},
       .b = {Btype, transpose_b ? n : k, transpose_b ? k : n, ldb, batchCount, strideB, B},
       .c = c,
       .d = c,
       .transpose_a = transpose_a,
       .transpose_b = transpose_b,
       .compute = computeType,
       .alpha = fake::load(scale, alpha),
       .beta = fake::load(scale, beta)},
      handle->stream, handle->workspace);
}
