#pragma once

#include <cstddef>
#include <cstdint>
#include <opcost/gpu/detail/cublas.hpp>
#include <opcost/gpu/detail/gemm_calls.hpp>
#include <string>

namespace opcost::gpu::detail {

/// One cuBLASLt matmul and the algorithm that its heuristic ranks first.
class lt_matmul {
 public:
  /// What is added to the product.
  enum class addend {
    nothing,
    output,         ///< What an earlier call wrote.
    bias_epilogue,  ///< A row, through the fused epilogue.
    bias_matrix,    ///< The bias as C, which a leading dimension of 0 broadcasts.
  };

  lt_matmul(cublasLtHandle_t handle, const gemm_calls& plan, addend added)
      : handle_(handle),
        added_(added),
        left_(layout_of(plan.matrices[gemm_calls::left], plan.batch)),
        right_(layout_of(plan.matrices[gemm_calls::right], plan.batch)),
        output_(layout_of(plan.matrices[gemm_calls::output], plan.batch)) {
    gemm_matrix c = plan.matrices.at(c_role());
    if (c.type == CUDA_R_8F_E4M3 || c.type == CUDA_R_8F_E5M2) {
      if (added != addend::nothing) throw unsupported{"cuBLASLt adds nothing in FP8: set c=bf16"};
      c.type = CUDA_R_16BF;  // C is never FP8, even where it is not read.
      c_ = layout_of(c, plan.batch);
    } else if (added == addend::bias_matrix) {
      c_ = layout_of(c, plan.batch, plan.bias_form == gemm_calls::bias_kind::row);
    }

    cublasLtMatmulDesc_t made = nullptr;
    check_cublas(cublasLtMatmulDescCreate(&made, plan.compute, plan.scale_type),
                 "cublasLtMatmulDescCreate");
    operation_.reset(made);
    set(CUBLASLT_MATMUL_DESC_TRANSA, plan.matrices[gemm_calls::left].operation());
    set(CUBLASLT_MATMUL_DESC_TRANSB, plan.matrices[gemm_calls::right].operation());
    set(CUBLASLT_MATMUL_DESC_EPILOGUE,
        added == addend::bias_epilogue ? with_bias(plan.activation) : plan.activation);
    if (added == addend::bias_epilogue) {
      // The heuristic judges the bias's alignment by this pointer's value, and never follows it.
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, std::uintptr_t{plan.alignment(gemm_calls::bias)});
    }
    choose_algorithm(plan);
  }

  bool has_algorithm() const { return has_algorithm_; }
  std::size_t workspace_bytes() const { return choice_.workspaceSize; }

  /// A setting that cuBLASLt does not tell is "?": the algorithm runs all the same.
  std::string name() const {
    const auto setting = [&](cublasLtMatmulAlgoConfigAttributes_t attribute) -> std::string {
      std::int32_t value = 0;
      std::size_t written = 0;
      const cublasStatus_t status = cublasLtMatmulAlgoConfigGetAttribute(
          &choice_.algo, attribute, &value, sizeof value, &written);
      return status == CUBLAS_STATUS_SUCCESS ? std::to_string(value) : "?";
    };
    return "cuBLASLt algorithm " + setting(CUBLASLT_ALGO_CONFIG_ID) + " (tile " +
           setting(CUBLASLT_ALGO_CONFIG_TILE_ID) + ", split " +
           setting(CUBLASLT_ALGO_CONFIG_SPLITK_NUM) + ")";
  }

  /// Asked of the algorithm, because the environment can overrule the compute type. If it does
  /// not tell, the answer is what `plan` asks for.
  bool uses_tf32(const gemm_calls& plan) const {
    std::uint64_t flags = 0;
    std::size_t written = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoCapGetAttribute(
        &choice_.algo, CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS, &flags, sizeof flags, &written);
    if (status != CUBLAS_STATUS_SUCCESS) return plan.compute == CUBLAS_COMPUTE_32F_FAST_TF32;
    return (flags & CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32) != 0;
  }

  void launch(const gemm_calls& plan, const gemm_calls::call& call, cudaStream_t stream,
              const operands& data, buffer workspace) {
    const auto at = [&](gemm_calls::role which) { return plan.address(data, call, which); };
    if (added_ == addend::bias_epilogue)
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, at(gemm_calls::bias));
    const bool reads_c = added_ == addend::output || added_ == addend::bias_matrix;
    const void* const c = c_ && !reads_c ? nullptr : at(c_role());
    check_cublas(cublasLtMatmul(handle_, operation_.get(), cublas_scalar(plan.scale_type, true),
                                at(gemm_calls::left), left_.get(), at(gemm_calls::right),
                                right_.get(), cublas_scalar(plan.scale_type, reads_c), c,
                                c_layout(), at(gemm_calls::output), output_.get(), &choice_.algo,
                                workspace.data, workspace.bytes, stream),
                 "cublasLtMatmul");
  }

 private:
  using layout = owner<cublasLtMatrixLayout_t, cublasLtMatrixLayoutDestroy>;

  static layout layout_of(const gemm_matrix& matrix, std::int32_t batch,
                          bool repeats_column = false) {
    cublasLtMatrixLayout_t made = nullptr;
    check_cublas(cublasLtMatrixLayoutCreate(
                     &made, matrix.type, static_cast<std::uint64_t>(matrix.rows),
                     static_cast<std::uint64_t>(matrix.columns), repeats_column ? 0 : matrix.rows),
                 "cublasLtMatrixLayoutCreate");
    layout result{made};
    const auto describe = [made](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
      check_cublas(cublasLtMatrixLayoutSetAttribute(made, attribute, &value, sizeof value),
                   "cublasLtMatrixLayoutSetAttribute");
    };
    if (batch > 1) {
      describe(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch);
      describe(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
    }
    return result;
  }

  static cublasLtEpilogue_t with_bias(cublasLtEpilogue_t activation) {
    if (activation == CUBLASLT_EPILOGUE_RELU) return CUBLASLT_EPILOGUE_RELU_BIAS;
    return activation == CUBLASLT_EPILOGUE_GELU ? CUBLASLT_EPILOGUE_GELU_BIAS
                                                : CUBLASLT_EPILOGUE_BIAS;
  }

  gemm_calls::role c_role() const {
    return added_ == addend::bias_matrix ? gemm_calls::bias : gemm_calls::output;
  }

  /// Where C is D, the manual wants one descriptor for both.
  cublasLtMatrixLayout_t c_layout() const { return c_ ? c_.get() : output_.get(); }

  template <class T>
  void set(cublasLtMatmulDescAttributes_t attribute, T value) {
    check_cublas(cublasLtMatmulDescSetAttribute(operation_.get(), attribute, &value, sizeof value),
                 "cublasLtMatmulDescSetAttribute");
  }

  void choose_algorithm(const gemm_calls& plan) {
    cublasLtMatmulPreference_t made = nullptr;
    check_cublas(cublasLtMatmulPreferenceCreate(&made), "cublasLtMatmulPreferenceCreate");
    const owner<cublasLtMatmulPreference_t, cublasLtMatmulPreferenceDestroy> preference{made};
    const auto prefer = [made](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      check_cublas(cublasLtMatmulPreferenceSetAttribute(made, attribute, &value, sizeof value),
                   "cublasLtMatmulPreferenceSetAttribute");
    };
    prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, std::uint64_t{cublas_workspace_bytes});
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, plan.alignment(gemm_calls::left));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, plan.alignment(gemm_calls::right));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, plan.alignment(c_role()));
    prefer(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, plan.alignment(gemm_calls::output));

    int found = 0;
    const cublasStatus_t status =
        cublasLtMatmulAlgoGetHeuristic(handle_, operation_.get(), left_.get(), right_.get(),
                                       c_layout(), output_.get(), made, 1, &choice_, &found);
    // Some mixes of types and layouts are refused as invalid rather than as unsupported.
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE) return;
    check_cublas(status, "cublasLtMatmulAlgoGetHeuristic");
    has_algorithm_ = found > 0 && choice_.state == CUBLAS_STATUS_SUCCESS;
  }

  cublasLtHandle_t handle_;
  addend added_;
  layout left_;
  layout right_;
  layout output_;
  layout c_;  ///< Null where C is the output.
  owner<cublasLtMatmulDesc_t, cublasLtMatmulDescDestroy> operation_;
  cublasLtMatmulHeuristicResult_t choice_{};
  bool has_algorithm_ = false;
};

}  // namespace opcost::gpu::detail
