#pragma once

// What cuDNN's graph API has no engine for, and its classic calls do.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <opcost/gpu/detail/cublas.hpp>
#include <opcost/gpu/detail/cudnn_plan.hpp>
#include <opcost/ops/softmax.hpp>
#include <vector>

namespace opcost::gpu::detail {

using classic_tensor = std::shared_ptr<cudnnTensorStruct>;

inline int as_int(std::int64_t size) {
  if (size <= std::numeric_limits<int>::max()) return static_cast<int>(size);
  throw unsupported{"this cuDNN kernel takes fewer than 2^31 elements"};
}

inline std::vector<int> as_ints(const extents& sizes) {
  std::vector<int> narrow(sizes.size());
  std::transform(sizes.begin(), sizes.end(), narrow.begin(), as_int);
  return narrow;
}

/// A tensor of {outer, channels, inner...}. cuDNN wants at least four axes, so ones are appended.
inline classic_tensor describe_classic(dtype type, extents dims, bool channels_last = false) {
  if (dims.size() < 4) dims.resize(4, 1);
  const extents strides = strides_in_order(dims, channels_last);
  as_int(dims[0] * strides[0]);  // The whole tensor must be within reach too.
  cudnnTensorDescriptor_t made = nullptr;
  check_cudnn(cudnnCreateTensorDescriptor(&made), "cudnnCreateTensorDescriptor");
  classic_tensor tensor{made, releaser<cudnnDestroyTensorDescriptor>{}};
  check_cudnn(cudnnSetTensorNdDescriptor(made, cudnn_type(type), static_cast<int>(dims.size()),
                                         as_ints(dims).data(), as_ints(strides).data()),
              "cudnnSetTensorNdDescriptor");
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

}  // namespace opcost::gpu::detail
