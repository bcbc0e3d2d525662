#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/ops/view.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// round(x / scale) + offset, saturating: five FLOPs per element. A block format takes two more,
/// to find each block's largest magnitude, and writes its scales. Choosing what a sparse format
/// keeps is not counted, so that cost is inexact.
template <element T = dynamic, element Out = dynamic>
struct quantize {
  shape dims;
  dtype_field<T> type{};
  dtype_field<Out> out_type{};  ///< i8 when dynamic and unset.

  static constexpr const char* name = "quantize";
  static constexpr opcost::family family = opcost::family::elementwise;
  using dynamic_form = quantize<>;

  static constexpr quantize blank() { return {detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("dims", op.dims...);
    visit("type", op.type...);
    visit("out_type", op.out_type...);
  }

  OPCOST_HD constexpr status check() const {
    if (dims.any_below(0)) return invalid("quantize: dims must not be negative");
    if (!type.is_set()) return invalid("quantize: set the element type");
    const bool complex = format_of(type).complex || format_of(target()).complex;
    if (complex) return invalid("quantize: the types must be real");
    return {};
  }

  OPCOST_HD constexpr dtype target() const { return out_type.value_or(dtype::i8); }

  OPCOST_HD constexpr opcost::cost cost() const {
    return {.flops = {(format_of(target()).block != 0 ? 7 : 5) * dims.elements()},
            .read = tensor_bytes(type, dims),
            .written = tensor_bytes(target(), dims),
            .exact = !format_of(target()).sparse};
  }

  OPCOST_HD constexpr output_list outputs() const { return {dims}; }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const { return detail::make_label(name, dims); }
  /// The straight-through estimator: the gradient passes unchanged.
  OPCOST_HD constexpr view<T> backward() const { return {dims, type}; }
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
