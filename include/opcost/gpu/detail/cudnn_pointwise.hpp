#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <opcost/gpu/detail/cudnn_plan.hpp>
#include <opcost/ops/elementwise.hpp>
#include <opcost/ops/movement.hpp>
#include <opcost/reference/operands.hpp>
#include <optional>
#include <string>
#include <vector>

namespace opcost::gpu::detail {

/// Builds a chain of pointwise steps on row-major operands that broadcast to the result. cuDNN's
/// pointwise engine tiles a batch of matrices, so their axes are merged or split into those three.
class pointwise_builder {
 public:
  struct operand {
    std::size_t index;
    shape dims;
    dtype type;
  };

  pointwise_builder(const std::vector<operand>& inputs, const operand& result) {
    std::vector<shape> shapes{result.dims};
    for (const operand& one : inputs) shapes.push_back(one.dims);
    axes_ = three_axes(result.dims, shapes);
    precision_ = cudnn_type(accumulator_of(result.type));
    result_ = describe(result, 0);
    for (const operand& one : inputs) inputs_.push_back(describe(one, inputs_.size() + 1));
  }

  cudnn_graph::tensor input(std::size_t index) const { return inputs_.at(index); }
  cudnn_graph::tensor constant(float value) { return graph_->constant(value, axes_.size()); }

  /// A step whose result is as large as the last one's, or else as `like`, one of the inputs.
  cudnn_graph::tensor step(cudnnPointwiseMode_t mode, const std::vector<cudnn_graph::tensor>& from,
                           std::optional<std::size_t> like = {}) {
    return graph_->pointwise(
        mode, from, graph_->intermediate(dims_of(like ? *like + 1 : 0), precision_), precision_);
  }

  kernel finish(const cudnn_target& target, const std::string& what, cudnnPointwiseMode_t mode,
                const std::vector<cudnn_graph::tensor>& from) {
    graph_->pointwise(mode, from, result_, precision_);
    return cudnn_kernel(target, graph_, what);
  }

 private:
  static std::vector<joint_axis> three_axes(const shape& dims, const std::vector<shape>& shapes) {
    std::vector<joint_axis> axes = joint_axes(dims, shapes);
    if (axes.size() > 3)
      throw unsupported{"cuDNN broadcasts over at most three runs of dimensions"};
    if (axes.size() == 1) {
      joint_axis rows = axes.front();
      axes.front().size = folded_width(rows.size);
      rows.size /= axes.front().size;
      axes.insert(axes.begin(), rows);
    }
    axes.insert(axes.begin(), 3 - axes.size(), {1, extents(shapes.size(), 0)});
    return axes;
  }

  extents dims_of(std::size_t position) const {
    extents dims;
    for (const joint_axis& axis : axes_)
      dims.push_back(axis.strides[position] == 0 ? 1 : axis.size);
    return dims;
  }

  cudnn_graph::tensor describe(const operand& one, std::size_t position) {
    return graph_->operand(one.index, cudnn_type(one.type), dims_of(position));
  }

  std::shared_ptr<cudnn_graph> graph_ = std::make_shared<cudnn_graph>();
  std::vector<joint_axis> axes_;
  cudnnDataType_t precision_ = CUDNN_DATA_FLOAT;
  cudnn_graph::tensor result_ = nullptr;
  std::vector<cudnn_graph::tensor> inputs_;
};

inline cudnnPointwiseMode_t cudnn_mode(pointwise function) {
  switch (function) {
    case pointwise::add: return CUDNN_POINTWISE_ADD;
    case pointwise::sub: return CUDNN_POINTWISE_SUB;
    case pointwise::mul: return CUDNN_POINTWISE_MUL;
    case pointwise::div: return CUDNN_POINTWISE_DIV;
    case pointwise::pow: return CUDNN_POINTWISE_POW;
    case pointwise::min: return CUDNN_POINTWISE_MIN;
    case pointwise::max: return CUDNN_POINTWISE_MAX;
    case pointwise::neg: return CUDNN_POINTWISE_NEG;
    case pointwise::abs: return CUDNN_POINTWISE_ABS;
    case pointwise::sqrt: return CUDNN_POINTWISE_SQRT;
    case pointwise::rsqrt: return CUDNN_POINTWISE_RSQRT;
    case pointwise::exp: return CUDNN_POINTWISE_EXP;
    case pointwise::log: return CUDNN_POINTWISE_LOG;
    case pointwise::sin: return CUDNN_POINTWISE_SIN;
    case pointwise::cos: return CUDNN_POINTWISE_COS;
    case pointwise::tanh: return CUDNN_POINTWISE_TANH_FWD;
    case pointwise::erf: return CUDNN_POINTWISE_ERF;
    case pointwise::relu: return CUDNN_POINTWISE_RELU_FWD;
    case pointwise::sigmoid: return CUDNN_POINTWISE_SIGMOID_FWD;
    case pointwise::silu: return CUDNN_POINTWISE_SWISH_FWD;
    case pointwise::gelu: return CUDNN_POINTWISE_GELU_FWD;
    case pointwise::gelu_tanh: return CUDNN_POINTWISE_GELU_APPROX_TANH_FWD;
    default: throw unsupported{std::string{"no cuDNN kernel is used for "} + name_of(function)};
  }
}

inline kernel elementwise_kernel(const cudnn_target& target, const elementwise<>& op) {
  std::vector<pointwise_builder::operand> inputs;
  for (const tensor_spec& spec : operands_of(op).inputs) {
    inputs.push_back({inputs.size(), spec.dims, spec.type});
  }
  pointwise_builder chain{inputs, {inputs.size(), op.result().dims, op.result().type}};
  const std::string what = name_of(op.function);
  std::vector<cudnn_graph::tensor> from{chain.input(0)};
  if (op.y) {
    from.push_back(chain.input(1));
  } else if (traits_of(op.function).max_tensors > 1) {
    from.push_back(chain.constant(static_cast<float>(scalar_operand)));
  }
  if (op.function == pointwise::fma) {
    return chain.finish(target, what, CUDNN_POINTWISE_ADD,
                        {chain.step(CUDNN_POINTWISE_MUL, from), chain.input(2)});
  }
  if (op.function == pointwise::swiglu) {
    from[0] = chain.step(CUDNN_POINTWISE_SWISH_FWD, {from[0]});
    return chain.finish(target, what, CUDNN_POINTWISE_MUL, from);
  }
  return chain.finish(target, what, cudnn_mode(op.function), from);
}

/// A copy that converts or broadcasts.
inline kernel converting_copy_kernel(const cudnn_target& target, const copy<>& op) {
  pointwise_builder chain{{{0, op.source_dims(), op.type}},
                          {1, op.dims, op.out_type.value_or(op.type)}};
  return chain.finish(target, "copy", CUDNN_POINTWISE_IDENTITY, {chain.input(0)});
}

}  // namespace opcost::gpu::detail
