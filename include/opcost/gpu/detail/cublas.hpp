#pragma once

#include <cublasLt.h>
#include <cublas_v2.h>

#include <cstddef>
#include <cstdint>
#include <opcost/core/custom_format.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/gpu/detail/owners.hpp>
#include <opcost/gpu/error.hpp>
#include <string>
#include <string_view>

namespace opcost::gpu::detail {

/// What the manual advises for the newest devices. Older ones use less of it.
inline constexpr std::size_t cublas_workspace_bytes = std::size_t{32} << 20U;

inline void check_cublas(cublasStatus_t status, std::string_view what) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  forget_last_error();
  const std::string name = cublasGetStatusName(status);
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH) {
    throw unsupported{"cuBLAS refuses it in " + std::string{what} + ": " + name};
  }
  throw cuda_error{std::string{what} + " failed: " + name};
}

struct cublas_handles {
  owner<cublasHandle_t, cublasDestroy> classic;
  owner<cublasLtHandle_t, cublasLtDestroy> lt;

  cublas_handles() {
    cublasHandle_t made = nullptr;
    check_cublas(cublasCreate(&made), "cublasCreate");
    classic.reset(made);
    cublasLtHandle_t made_lt = nullptr;
    check_cublas(cublasLtCreate(&made_lt), "cublasLtCreate");
    lt.reset(made_lt);
  }
};

inline cudaDataType cublas_type(dtype type) {
  switch (type) {
    case dtype::f64: return CUDA_R_64F;
    case dtype::f32:
    case dtype::tf32: return CUDA_R_32F;
    case dtype::f16: return CUDA_R_16F;
    case dtype::bf16: return CUDA_R_16BF;
    case dtype::f8e4m3: return CUDA_R_8F_E4M3;
    case dtype::f8e5m2: return CUDA_R_8F_E5M2;
    case dtype::i8: return CUDA_R_8I;
    case dtype::i32: return CUDA_R_32I;
    default:
      throw unsupported{std::string{"no cuBLAS kernel is used for "} + to_text(type).c_str()};
  }
}

/// f16 accumulates in f32, as the datasheet peaks assume, and f32 is never TF32 unless asked.
inline cublasComputeType_t cublas_compute_type(dtype type) {
  switch (type) {
    case dtype::f64: return CUBLAS_COMPUTE_64F;
    case dtype::tf32: return CUBLAS_COMPUTE_32F_FAST_TF32;
    case dtype::i8: return CUBLAS_COMPUTE_32I;
    default: return CUBLAS_COMPUTE_32F;
  }
}

/// A host pointer to 0 or 1 in the type that alpha and beta must have.
inline const void* cublas_scalar(cudaDataType type, bool one) {
  static constexpr double doubles[]{0, 1};
  static constexpr float floats[]{0, 1};
  static constexpr std::int32_t integers[]{0, 1};
  if (type == CUDA_R_64F) return &doubles[one ? 1 : 0];
  if (type == CUDA_R_32I) return &integers[one ? 1 : 0];
  return &floats[one ? 1 : 0];
}

}  // namespace opcost::gpu::detail
