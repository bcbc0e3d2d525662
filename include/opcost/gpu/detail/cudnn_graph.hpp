#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <opcost/core/dtype.hpp>
#include <opcost/gpu/detail/cudnn_descriptor.hpp>
#include <opcost/gpu/detail/layout.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace opcost::gpu::detail {

inline cudnnDataType_t cudnn_type(dtype type) {
  switch (type) {
    case dtype::f64: return CUDNN_DATA_DOUBLE;
    case dtype::f32:
    case dtype::tf32: return CUDNN_DATA_FLOAT;
    case dtype::f16: return CUDNN_DATA_HALF;
    case dtype::bf16: return CUDNN_DATA_BFLOAT16;
    default:
      throw unsupported{
          std::string{"cuDNN kernels are used in f64, f32, tf32, f16 and bf16, not "} +
          to_text(type).c_str()};
  }
}

/// Builds one cuDNN operation graph and owns its descriptors. Needs no GPU and no handle.
class cudnn_graph {
 public:
  using tensor = cudnnBackendDescriptor_t;

  /// Promised of every tensor, in bytes. It is the most that any engine asks for.
  static constexpr std::int64_t alignment = 16;

  /// Where a tensor's data comes from at launch: one of the operands, or a constant.
  struct binding {
    std::int64_t id = 0;
    std::optional<std::size_t> operand;
    alignas(alignment) std::uint32_t constant = 0;  ///< The bits of a float or an int32.
  };

  cudnn_graph() = default;
  cudnn_graph(const cudnn_graph&) = delete;
  cudnn_graph& operator=(const cudnn_graph&) = delete;

  /// Later descriptors refer to earlier ones, so they go first.
  ~cudnn_graph() {
    while (!parts_.empty()) parts_.pop_back();
  }

  /// A tensor in device memory, at position `index` among the launch's operands.
  tensor operand(std::size_t index, cudnnDataType_t type, const extents& dims,
                 const extents& strides) {
    bindings_.push_back({.id = next_id_, .operand = index});
    return describe_tensor(type, dims, strides).finalize("a tensor");
  }

  tensor operand(std::size_t index, cudnnDataType_t type, const extents& dims) {
    return operand(index, type, dims, row_major_strides(dims));
  }

  /// A value between two operations, which a fused kernel never stores.
  tensor intermediate(const extents& dims, cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    return intermediate(dims, row_major_strides(dims), type);
  }

  tensor intermediate(const extents& dims, const extents& strides, cudnnDataType_t type) {
    return describe_tensor(type, dims, strides)
        .set(CUDNN_ATTR_TENSOR_IS_VIRTUAL, true)
        .finalize("a virtual tensor");
  }

  /// A float or an int32 that is passed from the host by value.
  template <class T>
  tensor constant(T value, std::size_t rank) {
    bindings_.push_back({next_id_, std::nullopt, std::bit_cast<std::uint32_t>(value)});
    const extents ones(rank, 1);
    return describe_tensor(std::is_integral_v<T> ? CUDNN_DATA_INT32 : CUDNN_DATA_FLOAT, ones, ones)
        .set(CUDNN_ATTR_TENSOR_IS_BY_VALUE, true)
        .finalize("a constant");
  }

  /// A descriptor that lives as long as the graph.
  cudnn_descriptor& part(cudnnBackendDescriptorType_t type) { return parts_.emplace_back(type); }

  /// Finalizes `operation`, which came from `part`, and appends it.
  void add(cudnn_descriptor& operation, std::string_view what) {
    operations_.push_back(operation.finalize(what));
  }

  /// y = mode(x), mode(x, b), or for a selection `t ? x : b`. Returns y.
  tensor pointwise(cudnnPointwiseMode_t mode, const std::vector<tensor>& inputs, tensor y,
                   cudnnDataType_t precision = CUDNN_DATA_FLOAT) {
    return apply(pointwise_function(mode, precision), inputs, y);
  }

  /// y = each element's index along `axis`. Only the shape of x is used.
  tensor index_along(std::int64_t axis, tensor x, tensor y) {
    return apply(pointwise_function(CUDNN_POINTWISE_GEN_INDEX, CUDNN_DATA_FLOAT)
                     .set(CUDNN_ATTR_POINTWISE_AXIS, axis),
                 {x}, y);
  }

  /// Reduces x along every axis on which y has size 1. Returns y.
  tensor reduce(cudnnReduceTensorOp_t how, tensor x, tensor y) {
    auto* const function = part(CUDNN_BACKEND_REDUCTION_DESCRIPTOR)
                               .set(CUDNN_ATTR_REDUCTION_OPERATOR, how)
                               .set(CUDNN_ATTR_REDUCTION_COMP_TYPE, CUDNN_DATA_FLOAT)
                               .finalize("a reduction");
    add(part(CUDNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR)
            .link(CUDNN_ATTR_OPERATION_REDUCTION_DESC, function)
            .link(CUDNN_ATTR_OPERATION_REDUCTION_XDESC, x)
            .link(CUDNN_ATTR_OPERATION_REDUCTION_YDESC, y),
        "a reduction");
    return y;
  }

  /// c = a b over the last two axes. Returns c.
  tensor matmul(tensor a, tensor b, tensor c) {
    auto* const function = part(CUDNN_BACKEND_MATMUL_DESCRIPTOR)
                               .set(CUDNN_ATTR_MATMUL_COMP_TYPE, CUDNN_DATA_FLOAT)
                               .finalize("a matmul");
    add(part(CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR)
            .link(CUDNN_ATTR_OPERATION_MATMUL_DESC, function)
            .link(CUDNN_ATTR_OPERATION_MATMUL_ADESC, a)
            .link(CUDNN_ATTR_OPERATION_MATMUL_BDESC, b)
            .link(CUDNN_ATTR_OPERATION_MATMUL_CDESC, c),
        "a matmul");
    return c;
  }

  /// y = x under other sizes and strides; no data moves. Returns y.
  tensor reshape(tensor x, tensor y) {
    add(part(CUDNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR)
            .link(CUDNN_ATTR_OPERATION_RESHAPE_XDESC, x)
            .link(CUDNN_ATTR_OPERATION_RESHAPE_YDESC, y),
        "a reshape");
    return y;
  }

  const std::vector<binding>& bindings() const { return bindings_; }
  const std::vector<tensor>& operations() const { return operations_; }

 private:
  cudnn_descriptor& describe_tensor(cudnnDataType_t type, const extents& dims,
                                    const extents& strides) {
    return part(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
        .set(CUDNN_ATTR_TENSOR_DATA_TYPE, type)
        .set(CUDNN_ATTR_TENSOR_DIMENSIONS, dims)
        .set(CUDNN_ATTR_TENSOR_STRIDES, strides)
        .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, next_id_++)
        .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, alignment);
  }

  cudnn_descriptor& pointwise_function(cudnnPointwiseMode_t mode, cudnnDataType_t precision) {
    return part(CUDNN_BACKEND_POINTWISE_DESCRIPTOR)
        .set(CUDNN_ATTR_POINTWISE_MODE, mode)
        .set(CUDNN_ATTR_POINTWISE_MATH_PREC, precision);
  }

  tensor apply(cudnn_descriptor& function, const std::vector<tensor>& inputs, tensor y) {
    auto* const finalized = function.finalize("a pointwise function");
    auto& operation = part(CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR)
                          .link(CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR, finalized)
                          .link(CUDNN_ATTR_OPERATION_POINTWISE_XDESC, inputs.at(0))
                          .link(CUDNN_ATTR_OPERATION_POINTWISE_YDESC, y);
    if (inputs.size() > 1) operation.link(CUDNN_ATTR_OPERATION_POINTWISE_BDESC, inputs[1]);
    if (inputs.size() > 2) operation.link(CUDNN_ATTR_OPERATION_POINTWISE_TDESC, inputs[2]);
    add(operation, "a pointwise operation");
    return y;
  }

  std::deque<cudnn_descriptor> parts_;
  std::vector<tensor> operations_;
  std::vector<binding> bindings_;
  std::int64_t next_id_ = 1;
};

}  // namespace opcost::gpu::detail
