#pragma once

// What cuDNN's graph API has no engine for, and its classic calls do.

#include <cstddef>
#include <limits>
#include <memory>
#include <opcost/gpu/detail/cublas.hpp>
#include <opcost/gpu/detail/cudnn_plan.hpp>
#include <opcost/ops/conv.hpp>
#include <opcost/ops/softmax.hpp>

namespace opcost::gpu::detail {

using classic_tensor = std::shared_ptr<cudnnTensorStruct>;

/// A tensor of {outer, channels, inner}.
inline classic_tensor describe_classic(dtype type, const shape& dims,
                                       cudnnTensorFormat_t format = CUDNN_TENSOR_NCHW) {
  if (dims.elements() > std::numeric_limits<int>::max()) {
    throw unsupported{"this cuDNN kernel takes fewer than 2^31 elements"};
  }
  cudnnTensorDescriptor_t made = nullptr;
  check_cudnn(cudnnCreateTensorDescriptor(&made), "cudnnCreateTensorDescriptor");
  classic_tensor tensor{made, releaser<cudnnDestroyTensorDescriptor>{}};
  const auto size = [&](int axis) { return static_cast<int>(dims[axis]); };
  check_cudnn(
      cudnnSetTensor4dDescriptor(made, format, cudnn_type(type), size(0), size(1), size(2), 1),
      "cudnnSetTensor4dDescriptor");
  return tensor;
}

/// cuDNN scales doubles by doubles, and every other type by floats.
inline const void* cudnn_scalar(dtype type, bool one) {
  return cublas_scalar(type == dtype::f64 ? CUDA_R_64F : CUDA_R_32F, one);
}

inline kernel softmax_kernel(const cudnn_target& target, const softmax<>& op) {
  const dtype type = op.type;
  if (cudnn_type(op.out_type.value_or(type)) != cudnn_type(type)) {
    throw unsupported{"cuDNN's softmax keeps the element type"};
  }
  const shape all = op.dims.rank() > 0 ? op.dims : shape{1};
  const int axis = all.index_of(op.axis);
  const dim inner = all.slice(axis + 1, all.rank()).elements().to_dim();
  const auto tensor =
      describe_classic(type, {all.slice(0, axis).elements().to_dim(), all[axis], inner});
  const auto algorithm = op.log ? CUDNN_SOFTMAX_LOG : CUDNN_SOFTMAX_ACCURATE;
  const auto mode = inner == 1 ? CUDNN_SOFTMAX_MODE_INSTANCE : CUDNN_SOFTMAX_MODE_CHANNEL;
  return {.name = op.log ? "cuDNN SoftmaxForward (log)" : "cuDNN SoftmaxForward (accurate)",
          .launch = [=, handle = target.handle](cudaStream_t stream, const operands& data,
                                                buffer /*workspace*/) {
            use_stream(handle, stream);
            check_cudnn(cudnnSoftmaxForward(handle, algorithm, mode, cudnn_scalar(type, true),
                                            tensor.get(), data.get(0), cudnn_scalar(type, false),
                                            tensor.get(), data.get(1)),
                        "cudnnSoftmaxForward");
          }};
}

/// Sums the operand `from`, a gradient of the output, into one value a channel.
inline kernel bias_gradient_kernel(const cudnn_target& target, const conv<>& op, bool channels_last,
                                   std::size_t from, std::size_t to) {
  const dtype type = op.out_type.value_or(op.type);
  const auto format = channels_last ? CUDNN_TENSOR_NHWC : CUDNN_TENSOR_NCHW;
  const auto gradient =
      describe_classic(type, {op.batch, op.c_out, op.output().elements().to_dim()}, format);
  const auto sums = describe_classic(type, {1, op.c_out, 1}, format);
  return {.name = "cuDNN ConvolutionBackwardBias",
          .launch = [=, handle = target.handle](cudaStream_t stream, const operands& data,
                                                buffer /*workspace*/) {
            use_stream(handle, stream);
            check_cudnn(cudnnConvolutionBackwardBias(
                            handle, cudnn_scalar(type, true), gradient.get(), data.get(from),
                            cudnn_scalar(type, false), sums.get(), data.get(to)),
                        "cudnnConvolutionBackwardBias");
          }};
}

}  // namespace opcost::gpu::detail
