#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <opcost/gpu/detail/cudnn_classic.hpp>
#include <opcost/gpu/detail/cudnn_pointwise.hpp>
#include <opcost/ops/conv.hpp>
#include <opcost/ops/reduction.hpp>
#include <string>
#include <utility>

namespace opcost::gpu::detail {

/// A reduction's input and output, with each run of kept or of reduced axes merged into one.
struct merged_reduction {
  extents from, to;

  explicit merged_reduction(const reduction<>& op) {
    for (const joint_axis& axis : joint_axes(op.dims, {op.kept_dims()})) {
      from.push_back(axis.size);
      to.push_back(axis.strides[0] == 0 ? 1 : axis.size);
    }
    if (from == to) throw unsupported{"cuDNN reduces only axes of more than one element"};
  }

  /// Whether only leading and trailing axes go.
  bool keeps_one_run() const { return to.size() < 3 || (to.size() == 3 && to[0] == 1); }
};

inline cudnnReduceTensorOp_t cudnn_reducer(reducer function) {
  switch (function) {
    case reducer::mean: return CUDNN_REDUCE_TENSOR_AVG;
    case reducer::max: return CUDNN_REDUCE_TENSOR_MAX;
    case reducer::min: return CUDNN_REDUCE_TENSOR_MIN;
    case reducer::prod: return CUDNN_REDUCE_TENSOR_MUL;
    default: return CUDNN_REDUCE_TENSOR_ADD;
  }
}

/// Reduces a matrix's rows, its columns or all of it into floats. The engine wants it as an NHWC
/// tensor, and has no average.
inline kernel float_reduction_kernel(const cudnn_target& target, const reduction<>& op) {
  auto [from, to] = merged_reduction{op};
  if (from.size() == 1) from = {from[0] / folded_width(from[0]), folded_width(from[0])};
  from.resize(4, 1);
  to.resize(4, 1);
  const auto graph = std::make_shared<cudnn_graph>();
  auto* terms = graph->operand(0, cudnn_type(op.type), from, channels_last_strides(from));
  const bool is_mean = op.function == reducer::mean;
  if (is_mean) {
    const double share = op.output().elements().to_double() / op.dims.elements().to_double();
    terms = graph->pointwise(
        CUDNN_POINTWISE_MUL, {terms, graph->constant(static_cast<float>(share), from.size())},
        graph->intermediate(from, channels_last_strides(from), CUDNN_DATA_FLOAT));
  }
  graph->reduce(cudnn_reducer(is_mean ? reducer::sum : op.function), terms,
                graph->operand(1, CUDNN_DATA_FLOAT, to, channels_last_strides(to)));
  kernel chosen = cudnn_kernel(target, graph, name_of(op.function));

  // Tiles fold their results into the output atomically, so it must start out neutral. Repeated,
  // these bytes make the floats -1.7e38 and 3.4e38.
  const int neutral = op.function == reducer::max ? 0xfe : op.function == reducer::min ? 0x7f : 0;
  chosen.launch = [neutral, size = storage_bytes({op.output(), dtype::f32}),
                   fold = std::move(chosen.launch)](cudaStream_t stream, const operands& data,
                                                    buffer workspace) {
    check(cudaMemsetAsync(data.get(1), neutral, size, stream), "cudaMemsetAsync");
    fold(stream, data, workspace);
  };
  return chosen;
}

/// A narrower result is rounded from those floats by a second kernel.
inline kernel matrix_reduction_kernel(const cudnn_target& target, const reduction<>& op) {
  const dtype out = op.out_type.value_or(op.type);
  kernel folding = float_reduction_kernel(target, op);
  if (cudnn_type(out) == CUDNN_DATA_FLOAT) return folding;
  const kernel rounding =
      converting_copy_kernel(target, {.dims = op.output(), .type = dtype::f32, .out_type = out});
  return piped(folding, {op.output(), dtype::f32}, rounding);
}

/// Axes on both sides of the kept ones, as around an NCHW tensor's channels, take two passes.
inline kernel graph_reduction_kernel(const cudnn_target& target, const reduction<>& op) {
  const extents from = merged_reduction{op}.from;
  if (from.size() < 3) return matrix_reduction_kernel(target, op);
  const reduction<> trailing{.dims = {from[0], from[1], from[2]},
                             .axes = 2,
                             .function = op.function,
                             .type = op.type,
                             .out_type = dtype::f32};
  const reduction<> leading{.dims = trailing.output(),
                            .axes = 0,
                            .function = op.function,
                            .type = dtype::f32,
                            .out_type = op.out_type.value_or(op.type)};
  return piped(matrix_reduction_kernel(target, trailing), {leading.dims, dtype::f32},
               matrix_reduction_kernel(target, leading));
}

inline kernel classic_reduction_kernel(const cudnn_target& target, const reduction<>& op) {
  const dtype type = op.type;
  const merged_reduction merged{op};
  const auto x = describe_classic(type, merged.from);
  const auto y = describe_classic(op.out_type.value_or(type), merged.to);
  cudnnReduceTensorDescriptor_t made = nullptr;
  check_cudnn(cudnnCreateReduceTensorDescriptor(&made), "cudnnCreateReduceTensorDescriptor");
  const std::shared_ptr<cudnnReduceTensorStruct> how{
      made, releaser<cudnnDestroyReduceTensorDescriptor>{}};
  check_cudnn(cudnnSetReduceTensorDescriptor(made, cudnn_reducer(op.function),
                                             cudnn_type(accumulator_of(type)), CUDNN_PROPAGATE_NAN,
                                             CUDNN_REDUCE_TENSOR_NO_INDICES, CUDNN_32BIT_INDICES),
              "cudnnSetReduceTensorDescriptor");
  std::size_t workspace_bytes = 0;
  check_cudnn(
      cudnnGetReductionWorkspaceSize(target.handle, made, x.get(), y.get(), &workspace_bytes),
      "cudnnGetReductionWorkspaceSize");
  return {
      .name = std::string{"cuDNN ReduceTensor ("} + name_of(op.function) + ")",
      .launch =
          [=, handle = target.handle](cudaStream_t stream, const operands& data, buffer workspace) {
            use_stream(handle, stream);
            check_cudnn(
                cudnnReduceTensor(handle, how.get(), nullptr, 0, workspace.data, workspace.bytes,
                                  cudnn_scalar(type, true), x.get(), data.get(0),
                                  cudnn_scalar(type, false), y.get(), data.get(1)),
                "cudnnReduceTensor");
          },
      .workspace_bytes = workspace_bytes};
}

inline kernel reduction_kernel(const cudnn_target& target, const reduction<>& op) {
  const dtype type = op.type;
  const dtype out = op.out_type.value_or(type);
  if ((type == dtype::f64) != (out == dtype::f64))
    throw unsupported{"cuDNN does not reduce between f64 and another type"};
  const bool has_bf16 = type == dtype::bf16 || out == dtype::bf16;
  if (type != dtype::f64 && op.function != reducer::prod && merged_reduction{op}.keeps_one_run()) {
    try {
      return graph_reduction_kernel(target, op);
    } catch (const unsupported&) {
      if (has_bf16) throw;
    }
  }
  if (has_bf16)
    throw unsupported{"in bf16, cuDNN has no product, and reduces only leading and trailing axes"};
  return classic_reduction_kernel(target, op);
}

/// Sums the gradient of a convolution's output into one value a channel.
inline kernel bias_gradient_kernel(const cudnn_target& target, const conv<>& op,
                                   bool channels_last) {
  const dtype type = op.out_type.value_or(op.type);
  const dim places = op.output().elements().to_dim();
  if (type == dtype::bf16) {  // The classic call has no kernel for it.
    return reduction_kernel(target, {.dims = channels_last ? shape{op.batch, places, op.c_out}
                                                           : shape{op.batch, op.c_out, places},
                                     .axes = shape{0, channels_last ? 1 : 2},
                                     .type = type});
  }
  const auto gradient = describe_classic(type, {op.batch, op.c_out, places}, channels_last);
  const auto sums = describe_classic(type, {1, op.c_out, 1}, channels_last);
  return {.name = "cuDNN ConvolutionBackwardBias",
          .launch = [=, handle = target.handle](cudaStream_t stream, const operands& data,
                                                buffer /*workspace*/) {
            use_stream(handle, stream);
            check_cudnn(cudnnConvolutionBackwardBias(
                            handle, cudnn_scalar(type, true), gradient.get(), data.get(0),
                            cudnn_scalar(type, false), sums.get(), data.get(1)),
                        "cudnnConvolutionBackwardBias");
          }};
}

}  // namespace opcost::gpu::detail
