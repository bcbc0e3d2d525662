// cuBLASLt. Its descriptors are bags of attributes, each of a documented size.

#include <array>

#include "gemm.hpp"

struct cublasLtContext {};

namespace fake {
namespace {

constexpr std::size_t lt_workspace_needed = 4096;

struct lt_operation {
  cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
  cudaDataType scale = CUDA_R_32F;
  std::int32_t transpose_a = CUBLAS_OP_N;
  std::int32_t transpose_b = CUBLAS_OP_N;
  std::uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
  std::int32_t bias_type = -1;
};

struct lt_preference {
  std::uint64_t workspace = 0;
  std::array<std::uint32_t, 4> alignment{256, 256, 256, 256};  ///< Promised for A, B, C and D.
};

/// What the heuristic writes into the opaque algorithm.
struct lt_algorithm {
  std::uint64_t numerical_flags = 0;
  lt_preference needs{};
};

template <class T>
cublasStatus_t set_value(T& field, const void* value, std::size_t size) {
  if (size != sizeof field) return misuse(CUBLAS_STATUS_INVALID_VALUE, "an attribute's size");
  field = read_as<T>(value);
  return CUBLAS_STATUS_SUCCESS;
}

template <class T>
cublasStatus_t get_value(T field, void* value, std::size_t size, std::size_t* written) {
  if (size != sizeof field) return misuse(CUBLAS_STATUS_INVALID_VALUE, "an attribute's size");
  std::memcpy(value, &field, size);
  if (written != nullptr) *written = size;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t unknown_to_lt(const char* what) {
  return misuse(CUBLAS_STATUS_INVALID_VALUE, std::string{"cuBLASLt does not know this "} + what);
}

template <class Handle, class T>
cublasStatus_t lt_create(const char* name, Handle* handle, const char* kind, T value) {
  if (fails(name)) return CUBLAS_STATUS_INTERNAL_ERROR;
  *handle = reinterpret_cast<Handle>(create<T>(kind, value));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t lt_destroy(const char* name, const void* handle, const char* kind) {
  const bool failed = fails(name);
  return release(handle, kind) && !failed ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INTERNAL_ERROR;
}

std::optional<gemm> lt_problem(cublasLtHandle_t handle, cublasLtMatmulDesc_t description,
                               const std::array<cublasLtMatrixLayout_t, 4>& layouts) {
  const auto* const operation = find<lt_operation>(description, "Lt operation");
  if (operation == nullptr || find<void>(handle, "Lt handle") == nullptr) return std::nullopt;
  std::vector<matrix> m;
  for (cublasLtMatrixLayout_t layout : layouts) {
    const auto* const found = find<matrix>(layout, "Lt layout");
    if (found == nullptr) return std::nullopt;
    m.push_back(*found);
  }
  if (operation->scale != scale_type(operation->compute, m[3].type)) return std::nullopt;
  gemm problem{m[0], m[1], m[2], m[3]};
  problem.transpose_a = operation->transpose_a != CUBLAS_OP_N;
  problem.transpose_b = operation->transpose_b != CUBLAS_OP_N;
  problem.compute = operation->compute;
  // The epilogues are sets of bits.
  problem.activation = operation->epilogue & (CUBLASLT_EPILOGUE_RELU | CUBLASLT_EPILOGUE_GELU);
  if ((operation->epilogue & CUBLASLT_EPILOGUE_BIAS) != 0) {
    const auto type =
        operation->bias_type < 0 ? m[3].type : static_cast<cudaDataType>(operation->bias_type);
    problem.bias = {type, m[3].rows, 1, m[3].rows, 1, 0, operation->bias};
  }
  return problem;
}

/// A kernel that counts on an alignment needs it of the pointer and of every item of a batch.
bool keeps_alignment(const matrix& x, std::size_t alignment) {
  return is_aligned(x.data, alignment) && (x.batch == 1 || x.offset(1, 0, 0) % alignment == 0);
}

}  // namespace
}  // namespace fake

const char* cublasLtGetStatusName(cublasStatus_t status) {
  return status == CUBLAS_STATUS_NOT_SUPPORTED ? "CUBLAS_STATUS_NOT_SUPPORTED" : "a cuBLAS error";
}

size_t cublasLtGetVersion() { return 130100; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* lightHandle) {
  if (fake::check_unsafe_call(__func__) != cudaSuccess) return CUBLAS_STATUS_NOT_INITIALIZED;
  return fake::lt_create(__func__, lightHandle, "Lt handle", cublasLtContext{});
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle) {
  return fake::lt_destroy(__func__, lightHandle, "Lt handle");
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* matLayout, cudaDataType type,
                                          uint64_t rows, uint64_t cols, int64_t ld) {
  return fake::lt_create(
      __func__, matLayout, "Lt layout",
      fake::matrix{type, static_cast<std::int64_t>(rows), static_cast<std::int64_t>(cols), ld});
}

cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t matLayout) {
  return fake::lt_destroy(__func__, matLayout, "Lt layout");
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t matLayout,
                                                cublasLtMatrixLayoutAttribute_t attr,
                                                const void* buf, size_t sizeInBytes) {
  if (fake::fails(__func__)) return CUBLAS_STATUS_INTERNAL_ERROR;
  auto* const layout = fake::find<fake::matrix>(matLayout, "Lt layout");
  if (layout == nullptr) return fake::unknown_to_lt("layout");
  if (attr == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) {
    return fake::set_value(layout->batch_stride, buf, sizeInBytes);
  }
  if (attr != CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) return fake::unknown_to_lt("attribute");
  std::int32_t batch = 0;
  const auto status = fake::set_value(batch, buf, sizeInBytes);
  layout->batch = batch;
  return status;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* matmulDesc,
                                        cublasComputeType_t computeType, cudaDataType_t scaleType) {
  return fake::lt_create(__func__, matmulDesc, "Lt operation",
                         fake::lt_operation{computeType, scaleType});
}

cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t matmulDesc) {
  return fake::lt_destroy(__func__, matmulDesc, "Lt operation");
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t matmulDesc,
                                              cublasLtMatmulDescAttributes_t attr, const void* buf,
                                              size_t sizeInBytes) {
  if (fake::fails(__func__)) return CUBLAS_STATUS_INTERNAL_ERROR;
  auto* const operation = fake::find<fake::lt_operation>(matmulDesc, "Lt operation");
  if (operation == nullptr) return fake::unknown_to_lt("operation");
  const auto set = [&](auto& field) { return fake::set_value(field, buf, sizeInBytes); };
  switch (attr) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return set(operation->transpose_a);
    case CUBLASLT_MATMUL_DESC_TRANSB: return set(operation->transpose_b);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return set(operation->epilogue);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return set(operation->bias);
    case CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE: return set(operation->bias_type);
    default: return fake::unknown_to_lt("attribute");
  }
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* pref) {
  return fake::lt_create(__func__, pref, "Lt preference", fake::lt_preference{});
}

cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t pref) {
  return fake::lt_destroy(__func__, pref, "Lt preference");
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t pref,
                                                    cublasLtMatmulPreferenceAttributes_t attr,
                                                    const void* buf, size_t sizeInBytes) {
  if (fake::fails(__func__)) return CUBLAS_STATUS_INTERNAL_ERROR;
  auto* const wish = fake::find<fake::lt_preference>(pref, "Lt preference");
  if (wish == nullptr) return fake::unknown_to_lt("preference");
  const auto set = [&](auto& field) { return fake::set_value(field, buf, sizeInBytes); };
  switch (attr) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return set(wish->workspace);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return set(wish->alignment[0]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return set(wish->alignment[1]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return set(wish->alignment[2]);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return set(wish->alignment[3]);
    default: return fake::unknown_to_lt("attribute");
  }
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(
    cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc, cublasLtMatrixLayout_t Adesc,
    cublasLtMatrixLayout_t Bdesc, cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
    cublasLtMatmulPreference_t preference, int requestedAlgoCount,
    cublasLtMatmulHeuristicResult_t* heuristicResultsArray, int* returnAlgoCount) {
  if (fake::fails(__func__) || fake::check_unsafe_call(__func__) != cudaSuccess) {
    return CUBLAS_STATUS_INTERNAL_ERROR;
  }
  const auto problem = fake::lt_problem(lightHandle, operationDesc, {Adesc, Bdesc, Cdesc, Ddesc});
  const auto* const wish = fake::find<fake::lt_preference>(preference, "Lt preference");
  if (!problem || wish == nullptr || requestedAlgoCount < 1) return fake::unknown_to_lt("request");
  if (const auto status = fake::check_shapes_and_types(*problem)) return status;

  const fake::machine& settings = fake::state().settings;
  *returnAlgoCount = settings.lt_has_algorithms ? 1 : 0;
  const bool tf32 = problem->compute == CUBLAS_COMPUTE_32F_FAST_TF32 && !settings.tf32_overridden;
  fake::lt_algorithm algorithm{tf32 ? CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32 : 0, *wish};
  algorithm.needs.workspace = std::min(wish->workspace, fake::lt_workspace_needed);
  *heuristicResultsArray = {};
  heuristicResultsArray->workspaceSize = algorithm.needs.workspace;
  std::memcpy(&heuristicResultsArray->algo, &algorithm, sizeof algorithm);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCapGetAttribute(const cublasLtMatmulAlgo_t* algo,
                                                 cublasLtMatmulAlgoCapAttributes_t attr, void* buf,
                                                 size_t sizeInBytes, size_t* sizeWritten) {
  if (fake::fails(__func__)) return CUBLAS_STATUS_INTERNAL_ERROR;
  if (attr != CUBLASLT_ALGO_CAP_NUMERICAL_IMPL_FLAGS) return fake::unknown_to_lt("attribute");
  return fake::get_value(algo->data[0], buf, sizeInBytes, sizeWritten);
}

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t* /*algo*/,
                                                    cublasLtMatmulAlgoConfigAttributes_t attr,
                                                    void* buf, size_t sizeInBytes,
                                                    size_t* sizeWritten) {
  if (fake::fails(__func__)) return CUBLAS_STATUS_INTERNAL_ERROR;
  const auto get = [&](std::int32_t x) {
    return fake::get_value(x, buf, sizeInBytes, sizeWritten);
  };
  switch (attr) {
    case CUBLASLT_ALGO_CONFIG_ID: return get(21);
    case CUBLASLT_ALGO_CONFIG_TILE_ID: return get(CUBLASLT_MATMUL_TILE_128x128);
    case CUBLASLT_ALGO_CONFIG_SPLITK_NUM: return get(1);
    default: return fake::unknown_to_lt("attribute");
  }
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void* alpha, const void* A, cublasLtMatrixLayout_t Adesc,
                              const void* B, cublasLtMatrixLayout_t Bdesc, const void* beta,
                              const void* C, cublasLtMatrixLayout_t Cdesc, void* D,
                              cublasLtMatrixLayout_t Ddesc, const cublasLtMatmulAlgo_t* algo,
                              void* workspace, size_t workspaceSizeInBytes, cudaStream_t stream) {
  if (fake::fails(__func__)) return CUBLAS_STATUS_EXECUTION_FAILED;
  auto problem = fake::lt_problem(lightHandle, computeDesc, {Adesc, Bdesc, Cdesc, Ddesc});
  if (!problem || alpha == nullptr || beta == nullptr || algo == nullptr) {
    return fake::unknown_to_lt("request");
  }
  problem->a.data = A;
  problem->b.data = B;
  problem->c.data = C;
  problem->d.data = D;
  const cudaDataType scale = fake::scale_type(problem->compute, problem->d.type);
  problem->alpha = fake::load(scale, alpha);
  problem->beta = fake::load(scale, beta);
  if (C == D && Cdesc != Ddesc) return fake::unknown_to_lt("layout of a C that is D");

  fake::lt_algorithm algorithm;
  std::memcpy(static_cast<void*>(&algorithm), algo, sizeof algorithm);
  const auto& alignment = algorithm.needs.alignment;
  const auto keeps = fake::keeps_alignment;
  if (!keeps(problem->a, alignment[0]) || !keeps(problem->b, alignment[1]) ||
      !keeps(problem->c, alignment[2]) || !keeps(problem->d, alignment[3])) {
    return fake::misuse(CUBLAS_STATUS_INVALID_VALUE, "an operand is less aligned than promised");
  }
  if (workspaceSizeInBytes < algorithm.needs.workspace) {
    return fake::misuse(CUBLAS_STATUS_INVALID_VALUE, "the algorithm needs more workspace");
  }
  return fake::submit_gemm(*problem, stream, {workspace, workspaceSizeInBytes});
}
