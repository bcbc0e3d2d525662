#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <opcost/gpu/detail/cudnn_plan.hpp>
#include <opcost/gpu/detail/cudnn_pointwise.hpp>
#include <opcost/gpu/detail/cudnn_reduction.hpp>
#include <opcost/ops/conv.hpp>
#include <optional>
#include <string>

namespace opcost::gpu::detail {

/// Turns one of a convolution's three tensors into a graph that computes it from the other two.
/// A transposed convolution is an ordinary one whose input and output have changed places.
class conv_builder {
 public:
  enum role : std::size_t { input, weight, output };
  using slots = std::array<std::size_t, 3>;  ///< The operand that holds each role.

  explicit conv_builder(const conv<>& op) : op_(op) {
    for (int axis = 0; axis < op.input.rank(); ++axis) {
      if (opcost::detail::along(op.output_padding, axis) >=
          opcost::detail::along(op.stride, axis)) {
        throw unsupported{"cuDNN needs output_padding below the stride"};
      }
    }
  }

  bool channels_last() const {
    return op_.channels_last.value_or(prefers_channels_last(op_.compute_type()));
  }

  /// With `bias`, the output also gets that operand added, in the same kernel.
  kernel build(const cudnn_target& target, role wanted, const slots& where,
               std::optional<std::size_t> bias = {}) const {
    const auto graph = std::make_shared<cudnn_graph>();
    std::array<cudnn_graph::tensor, 3> tensors{};
    for (const role which : {input, weight, output}) {
      const extents dims = dims_of(which);
      tensors.at(which) =
          bias && which == output
              ? graph->intermediate(dims, strides_of(dims), precision())
              : graph->operand(where.at(which), type_of(which), dims, strides_of(dims));
    }
    const role x = op_.transposed ? output : input;
    const role y = op_.transposed ? input : output;
    const pass& kind = wanted == y ? forward : wanted == x ? backward_data : backward_weight;
    auto* const window = describe_window(*graph);
    auto& operation = graph->part(kind.operation)
                          .link(kind.window, window)
                          .link(kind.x, tensors.at(x))
                          .link(kind.w, tensors[weight])
                          .link(kind.y, tensors.at(y));
    if (precision() == CUDNN_DATA_DOUBLE) {
      operation.set(kind.alpha, 1.0).set(kind.beta, 0.0);
    } else {
      operation.set(kind.alpha, 1.0F).set(kind.beta, 0.0F);
    }
    graph->add(operation, "a convolution");
    if (bias) add_bias(*graph, tensors[output], *bias, where[output]);

    const std::string layout = channels_last() ? "NHWC " : "NCHW ";
    return cudnn_kernel(target, graph, layout + kind.name + (bias ? " with bias" : ""), rule());
  }

  /// Adds the bias to the output in place.
  kernel bias_alone(const cudnn_target& target, std::size_t bias, std::size_t result) const {
    const dim places = op_.output().elements().to_dim();
    const shape dims =
        channels_last() ? shape{op_.batch, places, op_.c_out} : shape{op_.batch, op_.c_out, places};
    const dtype type = op_.out_type.value_or(op_.type);
    pointwise_builder sum{{{result, dims, type},
                           {bias, channels_last() ? shape{op_.c_out} : shape{op_.c_out, 1}, type}},
                          {result, dims, type}};
    return sum.finish(target, "bias", CUDNN_POINTWISE_ADD, {sum.input(0), sum.input(1)});
  }

 private:
  struct pass {
    const char* name;
    cudnnBackendDescriptorType_t operation;
    cudnnBackendAttributeName_t alpha, beta, window, x, w, y;
  };

  static constexpr pass forward{"convolution",
                                CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                                CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y};
  static constexpr pass backward_data{"backward-data convolution",
                                      CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                                      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY};
  static constexpr pass backward_weight{
      "backward-weight convolution",
      CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY};

  cudnnDataType_t precision() const { return cudnn_type(accumulator_of(op_.compute_type())); }

  engine_rule rule() const {
    if (op_.compute_type() == dtype::f32) return engine_rule::full_f32;
    return op_.compute_type() == dtype::tf32 ? engine_rule::tf32_allowed : engine_rule::any;
  }

  cudnnDataType_t type_of(role which) const {
    if (which == input) return cudnn_type(op_.type);
    return cudnn_type(which == weight ? op_.weight_type.value_or(op_.type)
                                      : op_.out_type.value_or(op_.type));
  }

  extents dims_of(role which) const {
    if (which == input) return image_extents(op_.input_shape());
    return image_extents(which == weight ? op_.weight_shape() : op_.output_shape());
  }

  extents strides_of(const extents& dims) const { return strides_in_order(dims, channels_last()); }

  /// Groups are implied: the input's channels over the weights'.
  cudnnBackendDescriptor_t describe_window(cudnn_graph& graph) const {
    const extents padding = window_extents(op_.padding, op_.input, 0);
    return graph.part(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
        .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, precision())
        .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
        .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, static_cast<std::int64_t>(padding.size()))
        .set(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, padding)
        .set(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, padding)
        .set(CUDNN_ATTR_CONVOLUTION_DILATIONS, window_extents(op_.dilation, op_.input, 1))
        .set(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, window_extents(op_.stride, op_.input, 1))
        .finalize("a convolution's window");
  }

  void add_bias(cudnn_graph& graph, cudnn_graph::tensor sums, std::size_t bias,
                std::size_t result) const {
    const extents dims = dims_of(output);
    extents channels(dims.size(), 1);
    channels[1] = dims[1];
    auto* const addend = graph.operand(bias, type_of(output), channels, strides_of(channels));
    graph.pointwise(CUDNN_POINTWISE_ADD, {sums, addend},
                    graph.operand(result, type_of(output), dims, strides_of(dims)), precision());
  }

  conv<> op_;
};

/// The bias gets a kernel of its own unless an engine as good as the plain convolution's fuses it.
/// cuDNN's engines for depthwise and for transposed convolutions never do.
inline kernel biased_conv_kernel(const cudnn_target& target, const conv<>& op,
                                 const conv_builder::slots& where) {
  const conv_builder builder{op};
  const std::size_t bias = 2;
  const bool depthwise = op.groups > 1 && op.groups == op.c_in;
  kernel fused;
  try {
    if (!depthwise && !op.transposed)
      fused = builder.build(target, conv_builder::output, where, bias);
  } catch (const unsupported&) {  // The plain convolution has more engines.
  }
  if (fused.tuned == tuning::tensor_cores) return fused;
  const kernel plain = builder.build(target, conv_builder::output, where);
  if (fused.launch && fused.tuned >= plain.tuned) return fused;
  return then(plain, builder.bias_alone(target, bias, where[conv_builder::output]));
}

inline kernel conv_kernel(const cudnn_target& target, const conv<>& op) {
  const conv_builder builder{op};
  const conv_builder::slots where{0, 1, op.bias ? 3U : 2U};
  kernel chosen = op.bias ? biased_conv_kernel(target, op, where)
                          : builder.build(target, conv_builder::output, where);
  if (builder.channels_last()) chosen.channels_last.assign(where.begin(), where.end());
  return chosen;
}

inline kernel conv_backward_kernel(const cudnn_target& target, const conv_backward<>& op) {
  const conv_builder builder{op.forward};
  const std::size_t output_gradient = 0;
  const std::size_t input = 1;
  const std::size_t weight = 2;
  std::size_t next = op.forward.bias ? 4 : 3;
  kernel chosen;
  if (op.grad_input)
    chosen = builder.build(target, conv_builder::input, {next++, weight, output_gradient});
  if (op.grad_weight)
    chosen =
        then(chosen, builder.build(target, conv_builder::weight, {input, next++, output_gradient}));
  if (op.wants_bias()) {
    const kernel sums = bias_gradient_kernel(target, op.forward, builder.channels_last());
    chosen = then(chosen, on_operands(sums, {output_gradient, next}));
  }
  for (std::size_t operand = 0; builder.channels_last() && operand < next; ++operand) {
    chosen.channels_last.push_back(operand);
  }
  return chosen;
}

}  // namespace opcost::gpu::detail
