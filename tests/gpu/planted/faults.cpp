// Faults between the shipped code and the fake. The linker's --wrap sends each call below here, and
// the fault that OPCOST_PLANTED_FAULT names drops it, changes it or answers it wrongly. The effect
// is that of the same mistake in the shipped code. hunt.py names the test that must notice.

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <string_view>
#include <utility>

namespace {

bool is_planted(std::string_view fault) {
  static const char* const chosen = std::getenv("OPCOST_PLANTED_FAULT");
  return chosen != nullptr && fault == chosen;
}

}  // namespace

// Declares both names with the library's own signature, so that a wrapper cannot differ from it.
#define OPCOST_WRAPPED(name) decltype(name) __real_##name, __wrap_##name

extern "C" {

OPCOST_WRAPPED(cudaEventElapsedTime);
cudaError_t __wrap_cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t stop) {
  static int readings = 0;
  const cudaError_t status = __real_cudaEventElapsedTime(ms, start, stop);
  // The first reading is of the call that loads the kernel, and the second begins the warm-up.
  if (is_planted("no warm-up") && ++readings == 2) *ms = 1e6F;
  // As if the time of 154 calls were divided by 155.
  if (is_planted("wrong divisor")) *ms *= 154.0F / 155.0F;
  return status;
}

OPCOST_WRAPPED(cudaEventSynchronize);
cudaError_t __wrap_cudaEventSynchronize(cudaEvent_t event) {
  return is_planted("no synchronise") ? cudaSuccess : __real_cudaEventSynchronize(event);
}

OPCOST_WRAPPED(cudaEventDestroy);
cudaError_t __wrap_cudaEventDestroy(cudaEvent_t event) {
  return is_planted("leaked handles") ? cudaSuccess : __real_cudaEventDestroy(event);
}

OPCOST_WRAPPED(cudaStreamEndCapture);
cudaError_t __wrap_cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  if (is_planted("unclosed capture") && std::uncaught_exceptions() > 0) return cudaSuccess;
  return __real_cudaStreamEndCapture(stream, graph);
}

OPCOST_WRAPPED(cudaGraphNodeGetType);
cudaError_t __wrap_cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* type) {
  const cudaError_t status = __real_cudaGraphNodeGetType(node, type);
  if (is_planted("empty capture timed")) *type = cudaGraphNodeTypeKernel;
  return status;
}

OPCOST_WRAPPED(cudaGraphInstantiateWithFlags);
cudaError_t __wrap_cudaGraphInstantiateWithFlags(cudaGraphExec_t* made, cudaGraph_t graph,
                                                 unsigned long long flags) {
  // With a reset, every second graph holds the resets alone, so that their time can be taken off.
  static int graphs = 0;
  if (is_planted("reset timed") && ++graphs % 2 == 0) return cudaSuccess;
  return __real_cudaGraphInstantiateWithFlags(made, graph, flags);
}

OPCOST_WRAPPED(cudaMemsetAsync);
cudaError_t __wrap_cudaMemsetAsync(void* data, int value, std::size_t size, cudaStream_t stream) {
  if (is_planted("L2 not flushed")) size = 1;
  return __real_cudaMemsetAsync(data, value, size, stream);
}

OPCOST_WRAPPED(cudaDeviceGetAttribute);
cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  const cudaError_t status = __real_cudaDeviceGetAttribute(value, attribute, device);
  // One set of buffers then seems to exceed the cache.
  if (is_planted("buffers not rotated") && attribute == cudaDevAttrL2CacheSize) *value = 1;
  return status;
}

OPCOST_WRAPPED(cublasLtMatmulDescCreate);
cublasStatus_t __wrap_cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* made,
                                               cublasComputeType_t compute, cudaDataType_t scale) {
  if (is_planted("TF32 for f32") && compute == CUBLAS_COMPUTE_32F)
    compute = CUBLAS_COMPUTE_32F_FAST_TF32;
  return __real_cublasLtMatmulDescCreate(made, compute, scale);
}

OPCOST_WRAPPED(cublasLtMatmulDescSetAttribute);
cublasStatus_t __wrap_cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation,
                                                     cublasLtMatmulDescAttributes_t attribute,
                                                     const void* value, std::size_t size) {
  const cublasOperation_t transposed = CUBLAS_OP_T;
  if (is_planted("wrong transpose") && attribute == CUBLASLT_MATMUL_DESC_TRANSA)
    value = &transposed;
  return __real_cublasLtMatmulDescSetAttribute(operation, attribute, value, size);
}

OPCOST_WRAPPED(cublasLtMatrixLayoutCreate);
cublasStatus_t __wrap_cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* made, cudaDataType type,
                                                 std::uint64_t rows, std::uint64_t columns,
                                                 std::int64_t leading) {
  if (is_planted("wrong leading dimension")) leading = static_cast<std::int64_t>(columns);
  return __real_cublasLtMatrixLayoutCreate(made, type, rows, columns, leading);
}

OPCOST_WRAPPED(cublasLtMatmul);
cublasStatus_t __wrap_cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                     const void* alpha, const void* a,
                                     cublasLtMatrixLayout_t a_layout, const void* b,
                                     cublasLtMatrixLayout_t b_layout, const void* beta,
                                     const void* c, cublasLtMatrixLayout_t c_layout, void* d,
                                     cublasLtMatrixLayout_t d_layout,
                                     const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                                     std::size_t workspace_bytes, cudaStream_t stream) {
  if (is_planted("swapped operands")) std::swap(a, b);
  return __real_cublasLtMatmul(handle, operation, alpha, a, a_layout, b, b_layout, beta, c,
                               c_layout, d, d_layout, algorithm, workspace, workspace_bytes,
                               stream);
}

/// NVML's functions are looked up at run time.
OPCOST_WRAPPED(dlsym);
void* __wrap_dlsym(void* library, const char* name) noexcept {
  if (is_planted("throttled sample kept") && std::string_view{name}.ends_with("Reasons"))
    return nullptr;
  return __real_dlsym(library, name);
}

}  // extern "C"
