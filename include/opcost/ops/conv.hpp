#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/detail/multiplication.hpp>
#include <opcost/ops/detail/window.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

template <element X, element W, element Y>
struct conv_backward;

/// Convolution in 1, 2 or 3 dimensions, with PyTorch's shape rules. Every tap counts, padding
/// included, and operands count whole even where a stride skips part of the input.
/// A single value of `kernel`, `stride` and the like serves every dimension.
template <element X = dynamic, element W = X, element Y = X>
struct conv {
  dim batch, c_in, c_out;
  shape input;  ///< The spatial sizes alone.
  shape kernel;
  shape stride = 1;
  shape padding = 0;  ///< On each side.
  shape dilation = 1;
  dim groups = 1;
  bool transposed = false;
  shape output_padding = 0;
  bool bias = false;
  dtype_field<X> type{};
  dtype_field<W> weight_type{};  ///< Follows `type` when dynamic and unset; so does `out_type`.
  dtype_field<Y> out_type{};
  /// The layout of a timed kernel: NHWC or NCHW, or if absent the one that its library prefers.
  maybe<bool> channels_last{};
  maybe<dtype> compute{};  ///< The type of the arithmetic, if not the wider of the inputs'.

  static constexpr const char* name = "conv";
  static constexpr opcost::family family = opcost::family::convolution;
  static constexpr bool counts_complex = true;
  using dynamic_form = conv<>;

  static constexpr conv blank() {
    return {detail::unset, detail::unset, detail::unset, detail::unset, detail::unset};
  }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("batch", op.batch...);
    visit("c_in", op.c_in...);
    visit("c_out", op.c_out...);
    visit("input", op.input...);
    visit("kernel", op.kernel...);
    visit("stride", op.stride...);
    visit("padding", op.padding...);
    visit("dilation", op.dilation...);
    visit("groups", op.groups...);
    visit("transposed", op.transposed...);
    visit("output_padding", op.output_padding...);
    visit("bias", op.bias...);
    visit("type", op.type...);
    visit("weight_type", op.weight_type...);
    visit("out_type", op.out_type...);
    visit("channels_last", op.channels_last...);
    visit("compute", op.compute...);
  }

  OPCOST_HD constexpr status check() const {
    if (const status sizes = check_sizes(); !sizes) return sizes;
    if (const status settings = check_settings(); !settings) return settings;
    for (int axis = 0; axis < input.rank(); ++axis) {
      if (const status fit = check_fit(axis); !fit) return fit;
    }
    if (!type.is_set()) return invalid("conv: set the element type");
    return types().check();
  }

  OPCOST_HD constexpr shape kernel_dims() const { return detail::per_axis(kernel, input); }

  /// The spatial sizes of the output.
  OPCOST_HD constexpr shape output() const {
    shape result;
    for (int axis = 0; axis < input.rank(); ++axis) result.push_back(output_along(axis));
    return result;
  }

  OPCOST_HD constexpr shape input_shape() const { return concat({batch, c_in}, input); }
  OPCOST_HD constexpr shape output_shape() const { return concat({batch, c_out}, output()); }
  OPCOST_HD constexpr shape weight_shape() const {
    return concat(transposed ? shape{c_in, c_out / groups} : shape{c_out, c_in / groups},
                  kernel_dims());
  }

  // Block formats keep their scales along the channels.
  OPCOST_HD constexpr bytes input_bytes(dtype as) const {
    return matrix_bytes(as, batch * input.elements(), c_in);
  }
  OPCOST_HD constexpr bytes weight_bytes(dtype as) const {
    return matrix_bytes(as, c_out * kernel_dims().elements(), c_in / groups);
  }
  OPCOST_HD constexpr bytes output_bytes() const {
    return matrix_bytes(out_type.value_or(type), batch * output().elements(), c_out);
  }
  OPCOST_HD constexpr bytes bias_bytes() const {
    return matrix_bytes(out_type.value_or(type), 1, c_out);
  }

  /// Each weight meets each output position once; in a transposed convolution, each input position.
  OPCOST_HD constexpr opcost::flops contraction() const { return contraction_in(types()); }

  OPCOST_HD constexpr opcost::cost cost() const {
    opcost::cost total{.flops = contraction(),
                       .read = input_bytes(type) + weight_bytes(weight_type.value_or(type)),
                       .written = output_bytes()};
    if (bias) {
      total.read += bias_bytes();
      total.vector_flops = types().add_flops(output_shape().elements());
      total.intermediate = 2 * total.written;
    }
    return total;
  }

  OPCOST_HD constexpr output_list outputs() const { return {output_shape()}; }
  OPCOST_HD constexpr dtype compute_type() const { return types().compute_type(); }
  OPCOST_HD constexpr conv_backward<X, W, Y> backward() const { return {*this}; }

  /// `conv_1x64x56x56_128x64x3x3_s2`: input, weights, then stride, dilation and groups if not 1.
  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text = detail::make_label(transposed ? "conv_transposed" : name, input_shape());
    text << "_" << weight_shape();
    if (stride.elements() != 1) text << "_s" << stride;
    if (dilation.elements() != 1) text << "_d" << dilation;
    if (groups != 1) text << "_g" << groups;
    return text;
  }

 private:
  friend conv_backward<X, W, Y>;

  OPCOST_HD constexpr detail::multiplication types() const {
    return {type, weight_type.value_or(type), out_type.value_or(type), compute};
  }

  OPCOST_HD constexpr opcost::flops contraction_in(const detail::multiplication& as) const {
    const count positions = batch * (transposed ? input : output()).elements();
    return as.dot_flops(positions * c_out * kernel_dims().elements(), c_in / groups);
  }

  OPCOST_HD constexpr status check_sizes() const {
    const int rank = input.rank();
    if (rank < 1 || rank > 3) return invalid("conv: input needs 1, 2 or 3 spatial sizes");
    if (input.any_below(1)) return invalid("conv: input sizes must be at least 1");
    if (batch < 0) return invalid("conv: batch must not be negative");
    if (c_in < 0 || c_out < 0) return invalid("conv: c_in and c_out must not be negative");
    if (groups < 1) return invalid("conv: groups must be at least 1");
    if (c_in % groups != 0) return invalid("conv: groups must divide c_in");
    if (c_out % groups != 0) return invalid("conv: groups must divide c_out");
    return {};
  }

  OPCOST_HD constexpr status check_settings() const {
    using detail::serves;
    if (!serves(kernel, input)) return invalid("conv: kernel needs 1 size, or as many as input");
    if (!serves(stride, input)) return invalid("conv: stride needs 1 size, or as many as input");
    if (!serves(padding, input)) return invalid("conv: padding needs 1 size, or as many as input");
    if (!serves(dilation, input)) return invalid("conv: dilation needs 1 size or as many as input");
    const shape& extra = output_padding;
    if (!serves(extra, input)) return invalid("conv: output_padding needs 1 size or one per axis");
    if (kernel.any_below(1)) return invalid("conv: kernel must be at least 1");
    if (stride.any_below(1)) return invalid("conv: stride must be at least 1");
    if (dilation.any_below(1)) return invalid("conv: dilation must be at least 1");
    if (padding.any_below(0)) return invalid("conv: padding must not be negative");
    if (extra.any_below(0)) return invalid("conv: output_padding must not be negative");
    return {};
  }

  OPCOST_HD constexpr status check_fit(int axis) const {
    const dim extra = detail::along(output_padding, axis);
    const dim limit = detail::max(detail::along(stride, axis), detail::along(dilation, axis));
    if (extra > 0 && !transposed) return invalid("conv: output_padding needs transposed");
    if (extra >= limit) return invalid("conv: output_padding must be below stride or dilation");
    if (output_along(axis) >= 1) return {};
    if (transposed) return invalid("conv: padding must leave some output");
    return invalid("conv: the dilated kernel must fit in the padded input");
  }

  OPCOST_HD constexpr dim output_along(int axis) const {
    using detail::along;
    const dim reach = detail::reach(along(kernel, axis), along(dilation, axis));
    const dim padded = along(padding, axis) + along(padding, axis);
    if (transposed) {
      const dim spread = ((input[axis] - 1) * along(stride, axis)).to_dim();
      return spread + reach - padded + along(output_padding, axis);
    }
    const dim room = input[axis] + padded - reach;
    return room < 0 ? 0 : room / along(stride, axis) + 1;
  }
};

/// The wanted gradients of a convolution. Those of the input and of the weights each cost what
/// the forward pass does, for any groups, transposed or not.
template <element X = dynamic, element W = X, element Y = X>
struct conv_backward {
  conv<X, W, Y> forward;
  bool grad_input = true;
  bool grad_weight = true;
  maybe<bool> grad_bias{};  ///< Follows `forward.bias` if absent.

  static constexpr const char* name = "conv_backward";
  static constexpr opcost::family family = opcost::family::convolution;
  static constexpr bool counts_complex = true;
  using dynamic_form = conv_backward<>;

  static constexpr conv_backward blank() { return {conv<X, W, Y>::blank()}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    conv<X, W, Y>::fields(visit, op.forward...);
    visit("grad_input", op.grad_input...);
    visit("grad_weight", op.grad_weight...);
    visit("grad_bias", op.grad_bias...);
  }

  OPCOST_HD constexpr status check() const { return forward.check(); }
  OPCOST_HD constexpr bool wants_bias() const { return grad_bias.value_or(forward.bias); }

  OPCOST_HD constexpr opcost::cost cost() const {
    const detail::multiplication types = forward.types();
    opcost::cost total;
    if (grad_input || grad_weight || wants_bias()) total.read = forward.output_bytes();
    if (grad_input) {
      total += {forward.contraction_in(types.a_gradient()), forward.weight_bytes(types.b),
                forward.input_bytes(types.a_gradient().c)};
    }
    if (grad_weight) {
      total += {forward.contraction_in(types.b_gradient()), forward.input_bytes(types.a),
                forward.weight_bytes(types.b_gradient().c)};
    }
    if (wants_bias()) {
      total.written += forward.bias_bytes();
      total.vector_flops = types.add_flops(forward.output_shape().elements());
    }
    // Run apart, each gradient reads the output's gradient for itself.
    const int passes = int{grad_input} + int{grad_weight} + int{wants_bias()};
    if (passes > 1) total.intermediate = (passes - 1) * forward.output_bytes();
    return total;
  }

  OPCOST_HD constexpr output_list outputs() const {
    using output = maybe<shape>;
    return {grad_input ? output{forward.input_shape()} : output{},
            grad_weight ? output{forward.weight_shape()} : output{},
            wants_bias() ? output{forward.c_out} : output{}};
  }
  /// The first gradient's, for `fuse`.
  OPCOST_HD constexpr maybe<bytes> result_bytes() const {
    if (!grad_input) return {};
    return forward.input_bytes(forward.types().a_gradient().c);
  }
  OPCOST_HD constexpr dtype compute_type() const { return forward.compute_type(); }
  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text = forward.label() << "_backward";
    if (grad_input != grad_weight) text << (grad_input ? "_data" : "_weight");
    return text;
  }
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
