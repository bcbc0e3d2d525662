#pragma once

// The matrix product behind both cuBLAS and cuBLASLt. Matrices are column-major, as theirs are.

#include <cublasLt.h>

#include "numbers.hpp"

namespace fake {

struct matrix {
  cudaDataType type = CUDA_R_32F;
  std::int64_t rows = 0;  ///< As stored, before any transposition.
  std::int64_t columns = 0;
  std::int64_t ld = 0;
  std::int64_t batch = 1;
  std::int64_t batch_stride = 0;
  const void* data = nullptr;

  [[nodiscard]] range extent() const {
    const std::int64_t elements = (batch - 1) * batch_stride + (columns - 1) * ld + rows;
    return {data, static_cast<std::size_t>(elements) * size_of(type)};
  }

  [[nodiscard]] std::size_t offset(std::int64_t item, std::int64_t row, std::int64_t column) const {
    return static_cast<std::size_t>(item * batch_stride + column * ld + row) * size_of(type);
  }
};

/// d = activation(alpha op(a) op(b) + beta c + bias), with one bias for each row of d.
struct gemm {
  matrix a, b, c, d;
  bool transpose_a = false;
  bool transpose_b = false;
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  double alpha = 1;
  double beta = 0;
  matrix bias{};                 ///< Without rows if there is none.
  std::uint32_t activation = 0;  ///< 0, CUBLASLT_EPILOGUE_RELU or CUBLASLT_EPILOGUE_GELU.
};

/// The type that alpha and beta must have.
cudaDataType scale_type(cublasComputeType_t compute, cudaDataType output);

/// INVALID_VALUE and a misuse for shapes that disagree, NOT_SUPPORTED for what has no kernel.
cublasStatus_t check_shapes_and_types(const gemm& problem);

cublasStatus_t submit_gemm(const gemm& problem, cudaStream_t stream, range workspace);

}  // namespace fake
