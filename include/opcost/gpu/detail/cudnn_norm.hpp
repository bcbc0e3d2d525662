#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <opcost/gpu/detail/cudnn_plan.hpp>
#include <opcost/gpu/detail/cudnn_pointwise.hpp>
#include <opcost/ops/norm_form.hpp>
#include <opcost/reference/operands.hpp>
#include <utility>
#include <vector>

namespace opcost::gpu::detail {

inline constexpr auto cudnn_epsilon = static_cast<float>(norm_epsilon);

/// With its statistics given, a norm is a chain of pointwise steps.
inline kernel given_stats_kernel(const cudnn_target& target, const norm_form& op) {
  std::vector<pointwise_builder::operand> inputs{{0, op.dims, op.type}};
  for (int i = 0; i < op.params() + op.stats(); ++i)
    inputs.push_back({inputs.size(), op.param_dims, op.param_type});
  pointwise_builder chain{inputs, {inputs.size(), op.dims, op.type}};
  const std::size_t variance = inputs.size() - 1;
  auto* const centered =
      chain.step(CUDNN_POINTWISE_SUB, {chain.input(0), chain.input(variance - 1)});
  auto* const padded = chain.step(CUDNN_POINTWISE_ADD,
                                  {chain.input(variance), chain.constant(cudnn_epsilon)}, variance);
  auto* const inverse = chain.step(CUDNN_POINTWISE_RSQRT, {padded}, variance);
  if (op.params() == 0)
    return chain.finish(target, "batch norm", CUDNN_POINTWISE_MUL, {centered, inverse});
  auto* const normal = chain.step(CUDNN_POINTWISE_MUL, {centered, inverse});
  auto* const scaled = chain.step(CUDNN_POINTWISE_MUL, {normal, chain.input(1)});
  return chain.finish(target, "batch norm", CUDNN_POINTWISE_ADD, {scaled, chain.input(2)});
}

inline kernel norm_kernel(const cudnn_target& target, const norm_form& op,
                          cudnnBackendNormMode_t mode) {
  if (op.given_stats) return given_stats_kernel(target, op);
  if (op.bias && !op.weight) throw unsupported{"cuDNN's norms take a bias only with a weight"};
  const bool per_channel = mode == CUDNN_BATCH_NORM;
  const std::int64_t width = op.param_dims.elements().to_dim();
  const std::int64_t rest = (op.dims.elements() / width).to_dim();
  const std::int64_t rows = per_channel ? op.dims[0].value() : rest;
  const extents data{rows, width, rest / rows, 1};
  const extents params{1, width, 1, 1};
  const extents stats = per_channel ? params : extents{rows, 1, 1, 1};

  const auto graph = std::make_shared<cudnn_graph>();
  std::vector<std::pair<cudnnBackendAttributeName_t, cudnn_graph::tensor>> tensors{
      {CUDNN_ATTR_OPERATION_NORM_FWD_EPSILON_DESC, graph->constant(cudnn_epsilon, data.size())}};
  std::size_t next = 0;
  const auto bind = [&](cudnnBackendAttributeName_t name, dtype type, const extents& dims) {
    tensors.emplace_back(
        name, graph->operand(next++, cudnn_type(type), dims, channels_last_strides(dims)));
  };
  bind(CUDNN_ATTR_OPERATION_NORM_FWD_XDESC, op.type, data);
  if (op.weight) bind(CUDNN_ATTR_OPERATION_NORM_FWD_SCALE_DESC, op.param_type, params);
  if (op.bias) bind(CUDNN_ATTR_OPERATION_NORM_FWD_BIAS_DESC, op.param_type, params);
  const std::size_t result = next;
  bind(CUDNN_ATTR_OPERATION_NORM_FWD_YDESC, op.type, data);
  if (op.save_stats && op.centered)
    bind(CUDNN_ATTR_OPERATION_NORM_FWD_MEAN_DESC, op.stats_type(), stats);
  if (op.save_stats) bind(CUDNN_ATTR_OPERATION_NORM_FWD_INV_VARIANCE_DESC, op.stats_type(), stats);

  const auto phase = op.save_stats ? CUDNN_NORM_FWD_TRAINING : CUDNN_NORM_FWD_INFERENCE;
  auto& operation = graph->part(CUDNN_BACKEND_OPERATION_NORM_FORWARD_DESCRIPTOR)
                        .set(CUDNN_ATTR_OPERATION_NORM_FWD_MODE, mode)
                        .set(CUDNN_ATTR_OPERATION_NORM_FWD_PHASE, phase);
  for (const auto& [name, tensor] : tensors) operation.link(name, tensor);
  graph->add(operation, "a norm");

  kernel chosen = cudnn_kernel(target, graph,
                               per_channel   ? "NHWC batch norm"
                               : op.centered ? "layer norm"
                                             : "RMS norm");
  if (per_channel) chosen.channels_last = {0, result};
  return chosen;
}

}  // namespace opcost::gpu::detail
