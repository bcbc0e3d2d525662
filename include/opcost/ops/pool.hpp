#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/detail/window.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

enum class pooling : unsigned char { max, avg };

OPCOST_HD constexpr const char* name_of(pooling function) {
  switch (function) {
    case pooling::max: return "max";
    case pooling::avg: return "avg";
  }
  return nullptr;
}

/// Pooling in 1, 2 or 3 dimensions, with PyTorch's shape rules. One FLOP per tap, padding included.
template <element T = dynamic>
struct pool {
  dim batch, channels;
  shape input;  ///< The spatial sizes alone.
  shape kernel;
  maybe<shape> stride{};  ///< `kernel` if absent.
  shape padding = 0;
  shape dilation = 1;
  pooling function = pooling::max;
  bool ceil_mode = false;
  bool save_indices = false;  ///< Also writes where each maximum was, as 64-bit integers.
  dtype_field<T> type{};

  static constexpr const char* name = "pool";
  static constexpr const char* gradient_name = "pool_backward";
  static constexpr opcost::family family = opcost::family::pooling;
  using dynamic_form = pool<>;

  static constexpr pool blank() {
    return {detail::unset, detail::unset, detail::unset, detail::unset};
  }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("batch", op.batch...);
    visit("channels", op.channels...);
    visit("input", op.input...);
    visit("kernel", op.kernel...);
    visit("stride", op.stride...);
    visit("padding", op.padding...);
    visit("dilation", op.dilation...);
    visit("function", op.function...);
    visit("ceil_mode", op.ceil_mode...);
    visit("save_indices", op.save_indices...);
    visit("type", op.type...);
  }

  OPCOST_HD constexpr shape steps() const { return stride.value_or(kernel); }

  OPCOST_HD constexpr status check() const {
    const int rank = input.rank();
    if (rank < 1 || rank > 3) return invalid("pool: input needs 1, 2 or 3 spatial sizes");
    if (input.any_below(1)) return invalid("pool: input sizes must be at least 1");
    if (batch < 0 || channels < 0) return invalid("pool: batch and channels must not be negative");
    if (const status settings = check_settings(); !settings) return settings;
    for (int axis = 0; axis < rank; ++axis) {
      const bool overpadded = detail::along(padding, axis) > detail::along(kernel, axis) / 2;
      if (overpadded) return invalid("pool: padding must be at most half the kernel");
      if (output_along(axis) < 1) return invalid("pool: the kernel must fit in the padded input");
    }
    if (save_indices && function != pooling::max) return invalid("pool: save_indices needs max");
    if (!type.is_set()) return invalid("pool: set the element type");
    return {};
  }

  OPCOST_HD constexpr shape kernel_dims() const { return detail::per_axis(kernel, input); }

  /// The spatial sizes of the output.
  OPCOST_HD constexpr shape output() const {
    shape result;
    for (int axis = 0; axis < input.rank(); ++axis) result.push_back(output_along(axis));
    return result;
  }
  OPCOST_HD constexpr shape input_shape() const { return concat({batch, channels}, input); }
  OPCOST_HD constexpr shape output_shape() const { return concat({batch, channels}, output()); }

  OPCOST_HD constexpr opcost::cost cost() const {
    return {
        .flops = {output_shape().elements() * kernel_dims().elements()},
        .read = tensor_bytes(type, input_shape()),
        .written = tensor_bytes(type, output_shape()) + (save_indices ? index_bytes() : bytes{})};
  }

  /// A maximum sends its gradient to one saved index; an average spreads it over every tap.
  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    const bool is_max = function == pooling::max;
    return {.flops = is_max ? opcost::flops{output_shape().elements()} : cost().flops,
            .read = tensor_bytes(type, output_shape()) + (is_max ? index_bytes() : bytes{}),
            .written = tensor_bytes(type, input_shape())};
  }

  OPCOST_HD constexpr output_list outputs() const {
    return save_indices ? output_list{output_shape(), output_shape()} : output_list{output_shape()};
  }
  OPCOST_HD constexpr output_list gradient_outputs() const { return {input_shape()}; }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text =
        detail::make_label(function == pooling::max ? "max_pool" : "avg_pool", input_shape());
    return text << "_" << kernel_dims();
  }

 private:
  OPCOST_HD constexpr status check_settings() const {
    using detail::serves;
    if (!serves(kernel, input)) return invalid("pool: kernel needs 1 size, or as many as input");
    if (!serves(steps(), input)) return invalid("pool: stride needs 1 size, or as many as input");
    if (!serves(padding, input)) return invalid("pool: padding needs 1 size, or as many as input");
    if (!serves(dilation, input)) return invalid("pool: dilation needs 1 size or as many as input");
    if (kernel.any_below(1)) return invalid("pool: kernel must be at least 1");
    if (steps().any_below(1)) return invalid("pool: stride must be at least 1");
    if (dilation.any_below(1)) return invalid("pool: dilation must be at least 1");
    if (padding.any_below(0)) return invalid("pool: padding must not be negative");
    return {};
  }

  OPCOST_HD constexpr bytes index_bytes() const { return tensor_bytes(dtype::i64, output_shape()); }

  OPCOST_HD constexpr dim output_along(int axis) const {
    using detail::along;
    const dim step = along(steps(), axis);
    const dim pad = along(padding, axis);
    const dim reach = detail::reach(along(kernel, axis), along(dilation, axis));
    const dim room = input[axis] + pad + pad - reach + (ceil_mode ? step - 1 : dim{0});
    if (room < 0) return 0;
    // Rounding up never adds a window that starts in the padding after the input.
    return detail::min(room / step + 1, ceil_div(input[axis] + pad, step));
  }
};

template <element T = dynamic>
using pool_backward = gradient<pool<T>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
