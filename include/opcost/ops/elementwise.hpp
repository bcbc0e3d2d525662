#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/tensor_spec.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/ops/pointwise.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// function(x, y, z) on tensors that broadcast together. Each is read once at its own size.
/// Leave `y` out of `add`, `mul` and the like for a scalar operand.
template <element T = dynamic, element Out = T>
struct elementwise {
  pointwise function = pointwise::add;
  shape x;
  maybe<shape> y{};
  maybe<shape> z{};
  maybe<dim> flops_per_element{};  ///< Replaces the function's own count.
  dtype_field<T> type{};           ///< Of every operand that has no type of its own.
  dtype_field<dynamic> y_type{};
  dtype_field<dynamic> z_type{};
  dtype_field<Out> out_type{};
  maybe<shape> x_strides{};  ///< In elements; row-major if absent. They do not change the count.
  maybe<shape> y_strides{};
  maybe<shape> z_strides{};

  static constexpr const char* name = "elementwise";
  static constexpr const char* gradient_name = "elementwise_backward";
  static constexpr opcost::family family = opcost::family::elementwise;
  static constexpr bool counts_complex = true;
  using dynamic_form = elementwise<>;

  static constexpr elementwise blank() { return {.x = detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("function", op.function...);
    visit("x", op.x...);
    visit("y", op.y...);
    visit("z", op.z...);
    visit("flops_per_element", op.flops_per_element...);
    visit("type", op.type...);
    visit("y_type", op.y_type...);
    visit("z_type", op.z_type...);
    visit("out_type", op.out_type...);
    visit("x_strides", op.x_strides...);
    visit("y_strides", op.y_strides...);
    visit("z_strides", op.z_strides...);
  }

  OPCOST_HD constexpr int tensors() const { return 1 + int{y.has_value()} + int{z.has_value()}; }

  OPCOST_HD constexpr status check() const {
    const pointwise_traits traits = traits_of(function);
    if (z && !y) return invalid("elementwise: z needs y");
    if (tensors() < traits.min_tensors) return invalid("elementwise: the function needs y or z");
    if (tensors() > traits.max_tensors) return invalid("elementwise: too many operands (y or z)");
    const maybe<shape> all = broadcast_operands();
    if (!all) return invalid("elementwise: x, y and z must broadcast together");
    if (all->any_below(0)) return invalid("elementwise: sizes must not be negative");
    const bool uncounted = function == pointwise::custom && !flops_per_element;
    if (uncounted) return invalid("elementwise: a custom function needs flops_per_element");
    const bool negative = flops_per_element.value_or(0) < 0;
    if (negative) return invalid("elementwise: flops_per_element must not be negative");
    if (!type.is_set()) return invalid("elementwise: set the element type");
    const bool laid_out = detail::strides_fit(x_strides, x) &&
                          detail::strides_fit(y_strides, y.value_or({})) &&
                          detail::strides_fit(z_strides, z.value_or({}));
    if (!laid_out) return invalid("elementwise: strides need a step of 0 or more for each size");
    const bool open = complex_operands() > 0 && traits.complex_flops == 0 && !flops_per_element;
    if (open) return invalid("elementwise: on complex types this function needs flops_per_element");
    const bool drops = complex_operands() > 0 && !format_of(result().type).complex &&
                       function != pointwise::abs && !flops_per_element;
    if (drops) return invalid("elementwise: a complex operand needs a complex out_type");
    return {};
  }

  /// Operand 0, 1 or 2: x, y or z.
  OPCOST_HD constexpr tensor_spec operand(int index) const {
    if (index == 1) return {*y, y_type.value_or(type)};
    if (index == 2) return {*z, z_type.value_or(type)};
    return {x, function == pointwise::where ? dtype::boolean : static_cast<dtype>(type)};
  }

  OPCOST_HD constexpr tensor_spec result() const {
    if (function == pointwise::compare) return {*broadcast_operands(), dtype::boolean};
    const bool magnitude = function == pointwise::abs && format_of(type).complex;
    return {*broadcast_operands(),
            out_type.value_or(magnitude ? format_of(type).element : dtype{type})};
  }

  OPCOST_HD constexpr opcost::cost cost() const {
    opcost::cost total{.flops = {per_element() * result().dims.elements()},
                       .written = result().distinct_bytes(),
                       .exact = flops_per_element || !mixes_real_and_complex()};
    for (int i = 0; i < tensors(); ++i) total.read += operand(i).distinct_bytes();
    return total;
  }

  OPCOST_HD constexpr bool has_gradient(int index) const {
    return function != pointwise::compare && (function != pointwise::where || index > 0);
  }

  /// Whether the backward pass needs the operand's values.
  OPCOST_HD constexpr bool gradient_reads(int index) const {
    switch (function) {
      case pointwise::add:
      case pointwise::sub:
      case pointwise::neg:
      case pointwise::compare: return false;
      case pointwise::mul:
      case pointwise::div: return y.has_value();
      case pointwise::where: return index == 0;
      case pointwise::fma: return index < 2;
      default: return true;
    }
  }

  /// False where the operand's gradient is the output's gradient itself, as in a residual add.
  OPCOST_HD constexpr bool gradient_writes(int index) const {
    const bool passes = function == pointwise::add || (function == pointwise::sub && index == 0) ||
                        (function == pointwise::fma && index == 2);
    return has_gradient(index) && !(passes && operand(index) == result());
  }

  /// A custom function's gradient is taken as twice its forward count, and marked inexact. So is
  /// any gradient of complex operands.
  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    const count elements = result().dims.elements();
    const bool estimated = flops_per_element || complex_operands() > 0;
    opcost::cost total{.exact = !estimated};
    bool works = false;
    for (int i = 0; i < tensors(); ++i) {
      if (gradient_reads(i)) total.read += operand(i).distinct_bytes();
      if (!gradient_writes(i)) continue;
      works = true;
      total.written += operand(i).distinct_bytes();
      if (operand(i).dims.elements() != elements) total.flops += {elements};  // Summed back.
    }
    if (!works) return {};
    const count each = estimated ? 2 * per_element() : traits_of(function).gradient_flops;
    return total + opcost::cost{.flops = {each * elements}, .read = result().distinct_bytes()};
  }

  OPCOST_HD constexpr output_list outputs() const { return {result().dims}; }
  OPCOST_HD constexpr output_list gradient_outputs() const {
    output_list all;
    for (int i = 0; i < tensors(); ++i) {
      all.push_back(has_gradient(i) ? maybe<shape>{operand(i).dims} : maybe<shape>{});
    }
    return all;
  }
  OPCOST_HD constexpr dtype compute_type() const { return wider_of(type, y_type.value_or(type)); }
  OPCOST_HD constexpr opcost::label label() const {
    return detail::make_label(name_of(function), result().dims);
  }

 private:
  OPCOST_HD constexpr dim per_element() const {
    const pointwise_traits traits = traits_of(function);
    return flops_per_element.value_or(complex_operands() > 0 ? traits.complex_flops : traits.flops);
  }
  OPCOST_HD constexpr int complex_operands() const {
    const bool first = function != pointwise::where && format_of(type).complex;
    return int{first} + int{y && format_of(y_type.value_or(type)).complex} +
           int{z && format_of(z_type.value_or(type)).complex};
  }
  /// A real operand, which a scalar may be, saves some of the FLOPs that are counted.
  OPCOST_HD constexpr bool mixes_real_and_complex() const {
    return complex_operands() > 0 && function != pointwise::where &&
           complex_operands() < traits_of(function).max_tensors;
  }
  OPCOST_HD constexpr maybe<shape> broadcast_operands() const {
    const maybe<shape> first_two = broadcast(x, y.value_or({}));
    return first_two ? broadcast(*first_two, z.value_or({})) : first_two;
  }
};

template <element T = dynamic, element Out = T>
using elementwise_backward = gradient<elementwise<T, Out>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
