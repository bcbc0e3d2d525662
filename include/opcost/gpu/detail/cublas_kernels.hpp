#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <opcost/gpu/detail/cublaslt_matmul.hpp>
#include <opcost/gpu/detail/kernel.hpp>
#include <opcost/ops/pointwise.hpp>
#include <string>

namespace opcost::gpu::detail {

/// The first way of adding the bias that cuBLASLt has an algorithm for, or null.
inline std::shared_ptr<lt_matmul> first_lt_matmul(cublasLtHandle_t handle, const gemm_calls& plan) {
  using addend = lt_matmul::addend;
  const auto attempt = [&](addend added) {
    auto matmul = std::make_shared<lt_matmul>(handle, plan, added);
    return matmul->has_algorithm() ? matmul : nullptr;
  };
  if (plan.bias_form == gemm_calls::bias_kind::none) return attempt(addend::nothing);
  // The epilogue takes one row for the whole batch. It has the output's type only if that is a
  // floating one, and the inputs are not FP8 into f32.
  const gemm_matrix& bias = plan.matrices[gemm_calls::bias];
  const bool from_bytes = plan.matrices[gemm_calls::left].element_bytes == 1;
  if (plan.bias_form == gemm_calls::bias_kind::row && bias.batch_stride == 0 &&
      (!from_bytes || bias.element_bytes == 2)) {
    if (auto fused = attempt(addend::bias_epilogue)) return fused;
  }
  return attempt(addend::bias_matrix);
}

/// Without a launch if cuBLASLt has no algorithm.
inline kernel lt_kernel(cublasLtHandle_t handle, const gemm_calls& plan) {
  const auto first = first_lt_matmul(handle, plan);
  if (!first) return {};
  auto adding = first;
  if (plan.calls.back().accumulates) {
    adding = std::make_shared<lt_matmul>(handle, plan, lt_matmul::addend::output);
    if (!adding->has_algorithm()) return {};
  }
  return {.name = first->name(),
          .launch =
              [=](cudaStream_t stream, const operands& data, buffer workspace) {
                for (const gemm_calls::call& call : plan.calls) {
                  (call.accumulates ? adding : first)->launch(plan, call, stream, data, workspace);
                }
              },
          .workspace_bytes = std::max(first->workspace_bytes(), adding->workspace_bytes()),
          .tf32 = first->uses_tf32(plan)};
}

/// The classic interface pads and splits where no single cuBLASLt algorithm fits.
inline kernel classic_kernel(cublasHandle_t handle, const gemm_calls& plan) {
  const auto launch = [=](cudaStream_t stream, const operands& data, buffer workspace) {
    // In this order: setting the stream drops the workspace.
    check_cublas(cublasSetStream(handle, stream), "cublasSetStream");
    check_cublas(cublasSetWorkspace(handle, workspace.data, workspace.bytes), "cublasSetWorkspace");
    const gemm_matrix& left = plan.matrices[gemm_calls::left];
    const gemm_matrix& right = plan.matrices[gemm_calls::right];
    const gemm_matrix& output = plan.matrices[gemm_calls::output];
    const auto size = [](std::int64_t value) { return static_cast<int>(value); };
    for (const gemm_calls::call& call : plan.calls) {
      check_cublas(
          cublasGemmStridedBatchedEx(
              handle, left.operation(), right.operation(), size(output.rows), size(output.columns),
              size(left.transposed ? left.rows : left.columns),
              cublas_scalar(plan.scale_type, true), plan.address(data, call, gemm_calls::left),
              left.type, size(left.rows), left.batch_stride,
              plan.address(data, call, gemm_calls::right), right.type, size(right.rows),
              right.batch_stride, cublas_scalar(plan.scale_type, call.accumulates),
              plan.address(data, call, gemm_calls::output), output.type, size(output.rows),
              output.batch_stride, plan.batch, plan.compute, CUBLAS_GEMM_DEFAULT),
          "cublasGemmStridedBatchedEx");
    }
  };
  return {.name = "cuBLAS GemmStridedBatchedEx",
          .launch = launch,
          .workspace_bytes = cublas_workspace_bytes,
          .tf32 = plan.compute == CUBLAS_COMPUTE_32F_FAST_TF32};
}

inline bool suits_classic(const product& op, const gemm_calls& plan) {
  const auto fits_int = [](const gemm_matrix& matrix) {
    return std::max(matrix.rows, matrix.columns) <= std::numeric_limits<int>::max();
  };
  const gemm_matrix& left = plan.matrices[gemm_calls::left];
  const bool widens = plain_size_of(op.c) == 4 && left.element_bytes == 2;
  return !op.bias && left.element_bytes > 1 && left.type == cublas_type(op.a) &&
         (left.type == cublas_type(op.c) || widens) &&
         std::all_of(plan.matrices.begin(), plan.matrices.end(), fits_int);
}

inline std::string why_no_gemm(const product& op) {
  std::string reason = std::string{"cuBLAS has no kernel for "} + name_of(op.a) + " x " +
                       name_of(op.b) + " -> " + name_of(op.c) + " in this shape on this device";
  if (op.a == dtype::i8 && op.b == dtype::i8) {
    return reason + " (int8 needs c=i32 or trans_b=true, and rows in multiples of 4 bytes)";
  }
  if (plain_size_of(op.compute_type()) > 1) return reason;
  return reason + " (FP8 needs compute capability 8.9, trans_b=true as in a linear layer, rows in" +
         " multiples of 16 bytes, and an input in f8e4m3)";
}

inline kernel product_kernel(const cublas_handles& cublas, const product& op) {
  const gemm_calls plan = gemm_calls_of(op);
  kernel chosen = lt_kernel(cublas.lt.get(), plan);
  if (!chosen.launch) {
    if (!suits_classic(op, plan)) throw unsupported{why_no_gemm(op)};
    chosen = classic_kernel(cublas.classic.get(), plan);
  }
  if (plan.calls.size() > 1) chosen.name += " x " + std::to_string(plan.calls.size()) + " calls";
  return chosen;
}

/// A product with its activation in the same kernel. Without a launch if cuBLASLt has none.
inline kernel activated_product_kernel(const cublas_handles& cublas, const product& op,
                                       pointwise activation) {
  // cuBLASLt's GELU is the tanh form.
  if (activation != pointwise::relu && activation != pointwise::gelu_tanh) return {};
  gemm_calls plan = gemm_calls_of(op);
  if (plan.calls.back().accumulates || !format_of(op.c).floating) return {};
  plan.activation = activation == pointwise::relu ? CUBLASLT_EPILOGUE_RELU : CUBLASLT_EPILOGUE_GELU;
  kernel chosen = lt_kernel(cublas.lt.get(), plan);
  if (chosen.launch) chosen.name += std::string{" with "} + name_of(activation);
  return chosen;
}

}  // namespace opcost::gpu::detail
