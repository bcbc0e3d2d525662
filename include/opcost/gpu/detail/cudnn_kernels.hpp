#pragma once

#include <opcost/gpu/detail/cudnn_attention.hpp>
#include <opcost/gpu/detail/cudnn_attention_backward.hpp>
#include <opcost/gpu/detail/cudnn_classic.hpp>
#include <opcost/gpu/detail/cudnn_conv.hpp>
#include <opcost/gpu/detail/cudnn_norm.hpp>
#include <opcost/gpu/detail/cudnn_pointwise.hpp>
#include <opcost/gpu/detail/cudnn_pool.hpp>
#include <opcost/gpu/detail/cudnn_reduction.hpp>
#include <opcost/workload/any_op.hpp>
#include <string>

namespace opcost::gpu::detail {

inline kernel choose_cudnn_kernel(const cudnn_target& target, const any_op& operation) {
  if (const auto* op = operation.get_if<conv<>>()) return conv_kernel(target, *op);
  if (const auto* op = operation.get_if<conv_backward<>>())
    return conv_backward_kernel(target, *op);
  if (const auto* op = operation.get_if<attention<>>()) return attention_kernel(target, *op);
  if (const auto* op = operation.get_if<attention_backward<>>())
    return attention_backward_kernel(target, op->forward);
  if (const auto* op = operation.get_if<pool<>>()) return pool_kernel(target, *op);
  if (const auto* op = operation.get_if<pool_backward<>>())
    return pool_backward_kernel(target, op->forward);
  if (const auto* op = operation.get_if<reduction<>>()) return reduction_kernel(target, *op);
  if (const auto* op = operation.get_if<softmax<>>()) return softmax_kernel(target, *op);
  if (const auto* op = operation.get_if<elementwise<>>()) return elementwise_kernel(target, *op);
  if (const auto* op = operation.get_if<copy<>>()) return converting_copy_kernel(target, *op);
  if (const auto* op = operation.get_if<layer_norm<>>())
    return norm_kernel(target, op->as_norm(), CUDNN_LAYER_NORM);
  if (const auto* op = operation.get_if<rms_norm<>>())
    return norm_kernel(target, op->as_norm(), CUDNN_RMS_NORM);
  if (const auto* op = operation.get_if<batch_norm<>>())
    return norm_kernel(target, op->as_norm(), CUDNN_BATCH_NORM);
  throw unsupported{std::string{"the CUDA backend has no kernel for "} + operation.name()};
}

}  // namespace opcost::gpu::detail
