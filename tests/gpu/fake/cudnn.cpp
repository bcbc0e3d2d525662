// cuDNN's handle and its classic calls.

#include "grid.hpp"

namespace fake {
namespace {

/// Whether alpha is 1 and beta 0, in the type that goes with the data's.
bool is_unscaled(cudnnDataType_t type, const void* alpha, const void* beta) {
  const cudaDataType scale = type == CUDNN_DATA_DOUBLE ? CUDA_R_64F : CUDA_R_32F;
  return load(scale, alpha) == 1 && load(scale, beta) == 0;
}

bool overwrites(const cudnnTensorStruct& from, const cudnnTensorStruct& to, const void* alpha,
                const void* beta) {
  return from.type == to.type && is_unscaled(from.type, alpha, beta);
}

stored at(const cudnnTensorStruct& tensor, const void* data) {
  return {tensor.type, tensor.dims, tensor.strides, data};
}

bool is_row_major(const cudnnTensorStruct& tensor) {
  std::int64_t below = volume(tensor.dims);
  for (std::size_t axis = 0; axis < tensor.dims.size(); ++axis) {
    below /= tensor.dims[axis];
    if (tensor.strides[axis] != below) return false;
  }
  return true;
}

/// The output may have one more window than fits, as long as that starts before the input ends.
bool pools_into(const cudnnPoolingStruct& pooling, const sizes& x, const sizes& y) {
  if (x.size() != pooling.window.size() + 2 || y.size() != x.size()) return false;
  for (std::size_t d = 0; d < pooling.window.size(); ++d) {
    const std::int64_t last_start = (y[d + 2] - 1) * pooling.stride[d] - pooling.padding[d];
    const std::int64_t next_end = last_start + pooling.stride[d] + pooling.window[d];
    if (last_start >= x[d + 2] || next_end <= x[d + 2] + pooling.padding[d]) return false;
  }
  return x[0] == y[0] && x[1] == y[1];
}

cudnnStatus_t check_reduction(const cudnnReduceTensorStruct& reduction, const cudnnTensorStruct& x,
                              const cudnnTensorStruct& y) {
  const auto folds = [](std::int64_t from, std::int64_t to) { return to == from || to == 1; };
  if (x.dims == y.dims ||
      !std::equal(x.dims.begin(), x.dims.end(), y.dims.begin(), y.dims.end(), folds)) {
    return bad_parameter("reduction: shapes");
  }
  for (const cudnnDataType_t type : {x.type, y.type}) {
    if (type == CUDNN_DATA_BFLOAT16) return CUDNN_STATUS_NOT_SUPPORTED;
    if (reduction.precision != (type == CUDNN_DATA_DOUBLE ? type : CUDNN_DATA_FLOAT))
      return bad_parameter("reduction: types");
  }
  return CUDNN_STATUS_SUCCESS;
}

constexpr std::size_t reduction_workspace = 512;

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

cudnnStatus_t cudnnSetTensorNdDescriptor(cudnnTensorDescriptor_t tensorDesc,
                                         cudnnDataType_t dataType, int nbDims, const int dimA[],
                                         const int strideA[]) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  if (nbDims < 4 || nbDims > CUDNN_DIM_MAX || *std::min_element(dimA, dimA + nbDims) < 1 ||
      *std::min_element(strideA, strideA + nbDims) < 1) {
    return fake::bad_parameter("a tensor's shape");
  }
  *tensorDesc = {dataType, {dimA, dimA + nbDims}, {strideA, strideA + nbDims}};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSoftmaxForward(cudnnHandle_t handle, cudnnSoftmaxAlgorithm_t algo,
                                  cudnnSoftmaxMode_t mode, const void* alpha,
                                  cudnnTensorDescriptor_t xDesc, const void* x, const void* beta,
                                  cudnnTensorDescriptor_t yDesc, void* y) {
  if (fake::fails(__func__)) return CUDNN_STATUS_EXECUTION_FAILED;
  if (xDesc->dims != yDesc->dims || !fake::is_row_major(*xDesc) || !fake::is_row_major(*yDesc) ||
      !fake::overwrites(*xDesc, *yDesc, alpha, beta)) {
    return fake::bad_parameter("softmax: shapes, types or scales");
  }
  fake::sizes dims{xDesc->dims[0], xDesc->dims[1], xDesc->dims[2] * xDesc->dims[3]};
  if (mode == CUDNN_SOFTMAX_MODE_INSTANCE) dims = {dims[0], dims[1] * dims[2], 1};
  return fake::launch(handle,
                      fake::softmax_kernel(xDesc->type, dims, x, y, algo == CUDNN_SOFTMAX_LOG));
}

cudnnStatus_t cudnnConvolutionBackwardBias(cudnnHandle_t handle, const void* alpha,
                                           cudnnTensorDescriptor_t dyDesc, const void* dy,
                                           const void* beta, cudnnTensorDescriptor_t dbDesc,
                                           void* db) {
  if (fake::fails(__func__)) return CUDNN_STATUS_EXECUTION_FAILED;
  if (dyDesc->type == CUDNN_DATA_BFLOAT16) return CUDNN_STATUS_NOT_SUPPORTED;
  if (dbDesc->dims != fake::sizes{1, dyDesc->dims[1], 1, 1} ||
      !fake::overwrites(*dyDesc, *dbDesc, alpha, beta)) {
    return fake::bad_parameter("bias gradient: shapes, types or scales");
  }
  return fake::launch(handle, fake::reduction_kernel(CUDNN_REDUCE_TENSOR_ADD, fake::at(*dyDesc, dy),
                                                     fake::at(*dbDesc, db)));
}

cudnnStatus_t cudnnCreatePoolingDescriptor(cudnnPoolingDescriptor_t* poolingDesc) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  *poolingDesc = fake::create<cudnnPoolingStruct>("cuDNN pooling");
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyPoolingDescriptor(cudnnPoolingDescriptor_t poolingDesc) {
  return fake::destroy(__func__, poolingDesc, "cuDNN pooling");
}

cudnnStatus_t cudnnSetPoolingNdDescriptor(cudnnPoolingDescriptor_t poolingDesc,
                                          cudnnPoolingMode_t mode,
                                          cudnnNanPropagation_t /*maxpoolingNanOpt*/, int nbDims,
                                          const int windowDimA[], const int paddingA[],
                                          const int strideA[]) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  if (nbDims != 2 && nbDims != 3) return fake::bad_parameter("pooling takes 2 or 3 dimensions");
  if (mode != CUDNN_POOLING_MAX && mode != CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING) {
    return fake::bad_parameter("the fake lacks this pooling mode");
  }
  *poolingDesc = {mode,
                  {windowDimA, windowDimA + nbDims},
                  {paddingA, paddingA + nbDims},
                  {strideA, strideA + nbDims}};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnPoolingForward(cudnnHandle_t handle, cudnnPoolingDescriptor_t poolingDesc,
                                  const void* alpha, cudnnTensorDescriptor_t xDesc, const void* x,
                                  const void* beta, cudnnTensorDescriptor_t yDesc, void* y) {
  if (fake::fails(__func__)) return CUDNN_STATUS_EXECUTION_FAILED;
  if (!fake::pools_into(*poolingDesc, xDesc->dims, yDesc->dims) ||
      !fake::overwrites(*xDesc, *yDesc, alpha, beta)) {
    return fake::bad_parameter("pooling: shapes, types or scales");
  }
  return fake::launch(handle,
                      fake::pooling_kernel(*poolingDesc, fake::at(*xDesc, x), fake::at(*yDesc, y)));
}

cudnnStatus_t cudnnPoolingBackward(cudnnHandle_t handle, cudnnPoolingDescriptor_t poolingDesc,
                                   const void* alpha, cudnnTensorDescriptor_t yDesc, const void* y,
                                   cudnnTensorDescriptor_t dyDesc, const void* dy,
                                   cudnnTensorDescriptor_t xDesc, const void* x, const void* beta,
                                   cudnnTensorDescriptor_t dxDesc, void* dx) {
  if (fake::fails(__func__)) return CUDNN_STATUS_EXECUTION_FAILED;
  if (!fake::pools_into(*poolingDesc, dxDesc->dims, dyDesc->dims) ||
      xDesc->strides != dxDesc->strides || yDesc->strides != dyDesc->strides ||
      !fake::overwrites(*dyDesc, *dxDesc, alpha, beta)) {
    return fake::bad_parameter("pooling gradient: shapes, types or scales");
  }
  return fake::launch(
      handle, fake::pooling_gradient_kernel(*poolingDesc, fake::at(*xDesc, x), fake::at(*yDesc, y),
                                            fake::at(*dyDesc, dy), fake::at(*dxDesc, dx)));
}

cudnnStatus_t cudnnCreateReduceTensorDescriptor(cudnnReduceTensorDescriptor_t* reduceTensorDesc) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  *reduceTensorDesc = fake::create<cudnnReduceTensorStruct>("cuDNN reduction");
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnDestroyReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduceTensorDesc) {
  return fake::destroy(__func__, reduceTensorDesc, "cuDNN reduction");
}

cudnnStatus_t cudnnSetReduceTensorDescriptor(cudnnReduceTensorDescriptor_t reduceTensorDesc,
                                             cudnnReduceTensorOp_t reduceTensorOp,
                                             cudnnDataType_t reduceTensorCompType,
                                             cudnnNanPropagation_t /*reduceTensorNanOpt*/,
                                             cudnnReduceTensorIndices_t reduceTensorIndices,
                                             cudnnIndicesType_t reduceTensorIndicesType) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  if (reduceTensorIndices != CUDNN_REDUCE_TENSOR_NO_INDICES ||
      reduceTensorIndicesType != CUDNN_32BIT_INDICES) {
    return fake::bad_parameter("the fake's reductions give no indices");
  }
  *reduceTensorDesc = {reduceTensorOp, reduceTensorCompType};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnGetReductionWorkspaceSize(cudnnHandle_t handle,
                                             cudnnReduceTensorDescriptor_t reduceTensorDesc,
                                             cudnnTensorDescriptor_t aDesc,
                                             cudnnTensorDescriptor_t cDesc, size_t* sizeInBytes) {
  if (fake::fails(__func__)) return CUDNN_STATUS_INTERNAL_ERROR;
  if (fake::find<cudnnContext>(handle, "cuDNN handle") == nullptr)
    return fake::bad_parameter("a dead handle");
  *sizeInBytes = fake::reduction_workspace;
  return fake::check_reduction(*reduceTensorDesc, *aDesc, *cDesc);
}

cudnnStatus_t cudnnReduceTensor(cudnnHandle_t handle,
                                cudnnReduceTensorDescriptor_t reduceTensorDesc, void* /*indices*/,
                                size_t /*indicesSizeInBytes*/, void* workspace,
                                size_t workspaceSizeInBytes, const void* alpha,
                                cudnnTensorDescriptor_t aDesc, const void* A, const void* beta,
                                cudnnTensorDescriptor_t cDesc, void* C) {
  if (fake::fails(__func__)) return CUDNN_STATUS_EXECUTION_FAILED;
  const cudnnStatus_t status = fake::check_reduction(*reduceTensorDesc, *aDesc, *cDesc);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  if (workspaceSizeInBytes < fake::reduction_workspace ||
      !fake::is_device_memory({workspace, workspaceSizeInBytes}) ||
      !fake::is_unscaled(aDesc->type, alpha, beta)) {
    return fake::bad_parameter("reduction: workspace or scales");
  }
  return fake::launch(handle, fake::reduction_kernel(reduceTensorDesc->how, fake::at(*aDesc, A),
                                                     fake::at(*cDesc, C)));
}
