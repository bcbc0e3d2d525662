#pragma once

#include <cstddef>
#include <opcost/cpu/detail/post_ops.hpp>
#include <type_traits>

namespace opcost::cpu::detail {

/// oneDNN's terms for a sliding window. Its dilation counts the gaps, so 0 is dense.
struct window {
  sizes strides, dilation, before, after;
};

template <class Op>
window window_of(const Op& op, const shape& stride) {
  window result;
  for (int axis = 0; axis < op.input.rank(); ++axis) {
    result.strides.push_back(opcost::detail::along(stride, axis));
    result.dilation.push_back(opcost::detail::along(op.dilation, axis) - 1);
    result.before.push_back(opcost::detail::along(op.padding, axis));
  }
  result.after = result.before;
  return result;
}

/// Activations are channels-last, and weights are packed beforehand as the kernel likes them.
template <class Forward, class BackwardData, class BackwardWeights>
class convolution {
 public:
  convolution(plan& steps, const conv<>& op)
      : steps_(steps),
        op_(op),
        out_type_(op.out_type.value_or(op.type)),
        weight_type_(op.weight_type.value_or(op.type)),
        window_(window_of(op, op.stride)),
        x_(channels_last(op.input_shape(), op.type)),
        y_(channels_last(op.output_shape(), out_type_)),
        w_(any_layout(weight_dims(op.c_out, op.c_in), weight_type_)) {
    for (int axis = 0; axis < op.input.rank(); ++axis) {
      window_.after[static_cast<std::size_t>(axis)] -=
          opcost::detail::along(op.output_padding, axis);
    }
  }

  void add_forward() {
    arguments tensors{{DNNL_ARG_SRC, steps_.input(0, plain_x(), x_)},
                      {DNNL_ARG_DST, steps_.output(0, plain_y(), y_)}};
    dnnl::post_ops then;
    absorb_followers(steps_, then, tensors, {op_.output_shape(), out_type_}, channels_last);
    const auto forward = describe_forward(dnnl::prop_kind::forward_inference, op_.bias, then);
    tensors.emplace_back(DNNL_ARG_WEIGHTS, steps_.input(1, plain_w(), forward.weights_desc()));
    if (op_.bias) tensors.emplace_back(DNNL_ARG_BIAS, steps_.input(2, bias_if(true)));
    steps_.add(forward, tensors);
  }

  void add_backward(const conv_backward<>& wanted) {
    const auto forward = describe_forward(dnnl::prop_kind::forward_training, wanted.wants_bias());
    const placed dy = steps_.input(0, plain_y(), y_);
    std::size_t next = 0;
    if (wanted.grad_input) {
      const auto pass = describe_backward<BackwardData>(steps_.engine, forward, algorithm, x_, w_,
                                                        y_, window_.strides, window_.dilation,
                                                        window_.before, window_.after);
      steps_.add(pass, {{DNNL_ARG_DIFF_DST, dy},
                        {DNNL_ARG_WEIGHTS, steps_.input(2, plain_w(), pass.weights_desc())},
                        {DNNL_ARG_DIFF_SRC, steps_.output(next++, plain_x(), x_)}});
    }
    if (!wanted.grad_weight) return;
    const layout bias = bias_if(wanted.wants_bias());
    const auto pass = describe_backward<BackwardWeights>(
        steps_.engine, forward, algorithm, x_, w_, bias, y_, window_.strides, window_.dilation,
        window_.before, window_.after);
    arguments tensors{
        {DNNL_ARG_DIFF_DST, dy},
        {DNNL_ARG_SRC, steps_.input(1, plain_x(), x_)},
        {DNNL_ARG_DIFF_WEIGHTS, steps_.output(next++, plain_w(), pass.diff_weights_desc())}};
    if (wanted.wants_bias()) tensors.emplace_back(DNNL_ARG_DIFF_BIAS, steps_.output(next, bias));
    steps_.add(pass, tensors);
  }

 private:
  static constexpr dnnl::algorithm algorithm = std::is_same_v<Forward, dnnl::convolution_forward>
                                                   ? dnnl::algorithm::convolution_direct
                                                   : dnnl::algorithm::deconvolution_direct;

  typename Forward::primitive_desc describe_forward(dnnl::prop_kind kind, bool bias,
                                                    const dnnl::post_ops& then = {}) const {
    return describe<Forward>(steps_.engine, followed_by(then), kind, algorithm, x_, w_,
                             bias_if(bias), y_, window_.strides, window_.dilation, window_.before,
                             window_.after);
  }

  shape weight_dims(dim outer, dim inner) const {
    const shape dims = concat({outer / op_.groups, inner / op_.groups}, op_.kernel_dims());
    return op_.groups == 1 ? dims : concat(op_.groups, dims);
  }

  /// A transposed convolution stores [in, out], where oneDNN always names [out, in].
  layout plain_w() const {
    if (!op_.transposed) return row_major(weight_dims(op_.c_out, op_.c_in), weight_type_);
    const int first = op_.groups == 1 ? 0 : 1;
    return exchanged(weight_dims(op_.c_in, op_.c_out), weight_type_, first, first + 1);
  }
  layout plain_x() const { return row_major(op_.input_shape(), op_.type); }
  layout plain_y() const { return row_major(op_.output_shape(), out_type_); }
  layout bias_if(bool wanted) const { return wanted ? row_major(op_.c_out, out_type_) : layout{}; }

  plan& steps_;
  const conv<>& op_;
  dtype out_type_, weight_type_;
  window window_;
  layout x_, y_, w_;
};

using direct_convolution = convolution<dnnl::convolution_forward, dnnl::convolution_backward_data,
                                       dnnl::convolution_backward_weights>;
using transposed_convolution =
    convolution<dnnl::deconvolution_forward, dnnl::deconvolution_backward_data,
                dnnl::deconvolution_backward_weights>;

/// Throws for NCHW, which the reference loop would otherwise stand in for.
inline bool can_express(const conv<>& op) {
  using opcost::detail::along;
  if (!op.channels_last.value_or(true))
    throw unsupported("oneDNN's convolutions are run channels-last only");
  for (int axis = 0; axis < op.input.rank(); ++axis) {
    const dim padding = along(op.padding, axis);
    // oneDNN has no output padding. It comes off the padding at the far end, which must stay >= 0.
    if (along(op.output_padding, axis) > padding) return false;
    // oneDNN 3.12 crashes when a stride steps from padding to padding, right over the input.
    const dim covered = (op.transposed ? op.output() : op.input)[axis];
    if (padding >= along(op.kernel, axis) && covered < along(op.stride, axis)) return false;
  }
  return true;
}

inline bool build(plan& steps, const conv<>& op) {
  if (!can_express(op)) return false;
  if (op.transposed) {
    transposed_convolution{steps, op}.add_forward();
  } else {
    direct_convolution{steps, op}.add_forward();
  }
  return true;
}

inline bool build(plan& steps, const conv_backward<>& op) {
  // The bias gradient comes only with that of the weights.
  if (!can_express(op.forward) || (op.wants_bias() && !op.grad_weight)) return false;
  if (op.forward.transposed) {
    transposed_convolution{steps, op.forward}.add_backward(op);
  } else {
    direct_convolution{steps, op.forward}.add_backward(op);
  }
  return true;
}

}  // namespace opcost::cpu::detail
