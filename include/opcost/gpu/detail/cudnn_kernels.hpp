#pragma once

#include <opcost/gpu/detail/cudnn_attention.hpp>
#include <opcost/gpu/detail/cudnn_attention_backward.hpp>
#include <opcost/gpu/detail/cudnn_classic.hpp>
#include <opcost/gpu/detail/cudnn_conv.hpp>
#include <opcost/gpu/detail/cudnn_norm.hpp>
#include <opcost/gpu/detail/cudnn_pointwise.hpp>
#include <opcost/gpu/detail/cudnn_pool.hpp>
#include <opcost/gpu/detail/cudnn_reduction.hpp>
#include <opcost/ops/descriptors.hpp>
#include <opcost/workload/any_op.hpp>
#include <string>

namespace opcost::gpu::detail {

struct cudnn_kernels {
  const cudnn_target& target;

  kernel operator()(const conv<>& op) const { return conv_kernel(target, op); }
  kernel operator()(const conv_backward<>& op) const { return conv_backward_kernel(target, op); }
  kernel operator()(const attention<>& op) const { return attention_kernel(target, op); }
  kernel operator()(const attention_backward<>& op) const {
    return attention_backward_kernel(target, op.forward);
  }
  kernel operator()(const pool<>& op) const { return pool_kernel(target, op); }
  kernel operator()(const pool_backward<>& op) const {
    return pool_backward_kernel(target, op.forward);
  }
  kernel operator()(const reduction<>& op) const { return reduction_kernel(target, op); }
  kernel operator()(const softmax<>& op) const { return softmax_kernel(target, op); }
  kernel operator()(const elementwise<>& op) const { return elementwise_kernel(target, op); }
  kernel operator()(const copy<>& op) const { return converting_copy_kernel(target, op); }
  kernel operator()(const layer_norm<>& op) const {
    return norm_kernel(target, op.as_norm(), CUDNN_LAYER_NORM);
  }
  kernel operator()(const rms_norm<>& op) const {
    return norm_kernel(target, op.as_norm(), CUDNN_RMS_NORM);
  }
  kernel operator()(const batch_norm<>& op) const {
    return norm_kernel(target, op.as_norm(), CUDNN_BATCH_NORM);
  }

  template <class Op>
  kernel operator()(const Op& op) const {
    throw unsupported{std::string{"the CUDA backend has no kernel for "} + opcost::name_of(op)};
  }
};

inline kernel choose_cudnn_kernel(const cudnn_target& target, const any_op& operation) {
  return visit_descriptor(operation, cudnn_kernels{target});
}

}  // namespace opcost::gpu::detail
