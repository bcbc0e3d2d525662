#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// Five FLOPs per element: maximum, subtraction, exp, sum and division.
template <element T = dynamic, element Out = T>
struct softmax {
  shape dims;
  dim axis = -1;
  bool log = false;
  dtype_field<T> type{};
  dtype_field<Out> out_type{};  ///< Follows `type` when dynamic and unset.

  static constexpr const char* name = "softmax";
  static constexpr const char* gradient_name = "softmax_backward";
  static constexpr opcost::family family = opcost::family::softmax;
  using dynamic_form = softmax<>;

  static constexpr softmax blank() { return {detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("dims", op.dims...);
    visit("axis", op.axis...);
    visit("log", op.log...);
    visit("type", op.type...);
    visit("out_type", op.out_type...);
  }

  OPCOST_HD constexpr status check() const {
    if (dims.any_below(0)) return invalid("softmax: dims must not be negative");
    if (!dims.has_axis(axis)) return invalid("softmax: axis must lie within the rank of dims");
    if (!type.is_set()) return invalid("softmax: set the element type");
    return {};
  }

  /// Unfused, the maximum, the sum and the division are three passes over the input.
  OPCOST_HD constexpr opcost::cost cost() const {
    const bytes input = tensor_bytes(type, dims);
    return {.flops = {5 * dims.elements()},
            .read = input,
            .written = tensor_bytes(out_type.value_or(type), dims),
            .intermediate = 2 * input};
  }

  /// y (dy - sum(y dy)), from the output and its gradient.
  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    const opcost::cost forward = cost();
    return {.flops = {4 * dims.elements()},
            .read = 2 * forward.written,
            .written = forward.read,
            .intermediate = 2 * forward.written};
  }

  OPCOST_HD constexpr output_list outputs() const { return {dims}; }
  OPCOST_HD constexpr output_list gradient_outputs() const { return {dims}; }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const {
    return detail::make_label(log ? "log_softmax" : name, dims);
  }
};

template <element T = dynamic, element Out = T>
using softmax_backward = gradient<softmax<T, Out>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
