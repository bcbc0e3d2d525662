// cuDNN's handle and its classic calls.

#include "cudnn.hpp"

namespace fake {
namespace {

/// Whether a classic call has one type, with alpha 1 and beta 0 in the type that goes with it.
bool overwrites(const cudnnTensorStruct& from, const cudnnTensorStruct& to, const void* alpha,
                const void* beta) {
  const cudaDataType scale = from.type == CUDNN_DATA_DOUBLE ? CUDA_R_64F : CUDA_R_32F;
  return from.type == to.type && load(scale, alpha) == 1 && load(scale, beta) == 0;
}

}  // namespace

cudnnStatus_t bad_parameter(const std::string& rule) {
  return misuse(CUDNN_STATUS_BAD_PARAM, "cuDNN: " + rule);
}

cudnnStatus_t launch(cudnnHandle_t handle, work kernel) {
  if (find<cudnnContext>(handle, "cuDNN handle") == nullptr) return bad_parameter("a dead handle");
  capture* const open = capture_on(handle->stream);
  if (open != nullptr && !state().settings.cudnn_captures) open->invalidated = true;
  return submit(handle->stream, std::move(kernel)) == cudaSuccess
             ? CUDNN_STATUS_SUCCESS
             : CUDNN_STATUS_EXECUTION_FAILED_CUDART;
}

cudnnStatus_t destroy(const char* name, const void* handle, const char* kind) {
  const bool failed = fails(name);
  return release(handle, kind) && !failed ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_INTERNAL_ERROR;
}

}  // namespace fake

size_t cudnnGetVersion() { return fake::state().settings.cudnn_version; }

const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "a cuDNN error"; }

void cudnnGetLastErrorString(char* message, size_t max_size) {
  message[std::string{"first line\nsecond line"}.copy(message, max_size - 1)] = '\0';
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  if (fake::fails(__func__) || fake::check_unsafe_call(__func__) != cudaSuccess) {
    return CUDNN_STATUS_NOT_INITIALIZED;
  }
  *handle = fake::create<cudnnContext>("cuDNN handle");
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroy(cudnnHandle_t handle) {
  if (fake::check_unsafe_call(__func__) != cudaSuccess) return CUDNN_STATUS_INTERNAL_ERROR;
  return fake::destroy(__func__, handle, "cuDNN handle");
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t streamId) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  if (fake::find<cudnnContext>(handle, "cuDNN handle") == nullptr)
    return fake::bad_parameter("a dead handle");
  handle->stream = streamId;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t handle, cudaStream_t* streamId) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  *streamId = handle->stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateTensorDescriptor(cudnnTensorDescriptor_t* tensorDesc) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  *tensorDesc = fake::create<cudnnTensorStruct>("cuDNN tensor");
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyTensorDescriptor(cudnnTensorDescriptor_t tensorDesc) {
  return fake::destroy(__func__, tensorDesc, "cuDNN tensor");
}

cudnnStatus_t cudnnSetTensor4dDescriptor(cudnnTensorDescriptor_t tensorDesc,
                                         cudnnTensorFormat_t format, cudnnDataType_t dataType,
                                         int n, int c, int h, int w) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  if (std::min({n, c, h, w}) < 1) return fake::bad_parameter("a tensor's shape");
  *tensorDesc = {dataType, {n, c, std::int64_t{h} * w}, format == CUDNN_TENSOR_NHWC};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algo,
                                  cudnnSoftmaxMode_t mode, const void* alpha,
                                  cudnnTensorDescriptor_t xDesc, const void* x, const void* beta,
                                  cudnnTensorDescriptor_t yDesc, void* y) {
  if (fake::fails(__func__)) return CUDNN_STATUS_EXECUTION_FAILED;
  if (xDesc->dims != yDesc->dims || xDesc->channels_last ||
      !fake::overwrites(*xDesc, *yDesc, alpha, beta)) {
    return fake::bad_parameter("softmax: shapes, types or scales");
  }
  fake::sizes dims = xDesc->dims;
  if (mode == CUDNN_SOFTMAX_MODE_INSTANCE) dims = {dims[0], dims[1] * dims[2], 1};
  return fake::launch(handle,
                      fake::softmax_kernel(xDesc->type, dims, x, y, algo == CUDNN_SOFTMAX_LOG));
}

cudnnStatus_t cudnnConvolutionBackwardBias(cudnnHandle_t handle, const void* alpha,
                                           cudnnTensorDescriptor_t dyDesc, const void* dy,
                                           const void* beta, cudnnTensorDescriptor_t dbDesc,
                                           void* db) {
  if (fake::fails(__func__)) return CUDNN_STATUS_EXECUTION_FAILED;
  if (dbDesc->dims != fake::sizes{1, dyDesc->dims[1], 1} ||
      !fake::overwrites(*dyDesc, *dbDesc, alpha, beta)) {
    return fake::bad_parameter("bias gradient: shapes, types or scales");
  }
  return fake::launch(handle, fake::channel_sum_kernel(*dyDesc, dy, db));
}
