#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/ops/view.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// A copy, with a change of type if `out_type` differs.
template <element T = dynamic, element Out = T>
struct copy {
  shape dims;
  maybe<shape> source{};  ///< A smaller shape that is broadcast to `dims`.
  dtype_field<T> type{};
  dtype_field<Out> out_type{};  ///< Follows `type` when dynamic and unset.
  maybe<shape> strides{};  ///< Of the source, in elements; row-major if absent. So is the next.
  maybe<shape> out_strides{};

  static constexpr const char* name = "copy";
  static constexpr const char* gradient_name = "copy_backward";
  static constexpr opcost::family family = opcost::family::movement;
  using dynamic_form = copy<>;

  static constexpr copy blank() { return {detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("dims", op.dims...);
    visit("source", op.source...);
    visit("type", op.type...);
    visit("out_type", op.out_type...);
    visit("strides", op.strides...);
    visit("out_strides", op.out_strides...);
  }

  OPCOST_HD constexpr status check() const {
    if (dims.any_below(0)) return invalid("copy: dims must not be negative");
    if (!broadcasts_to(source_dims(), dims)) return invalid("copy: source must broadcast to dims");
    if (!type.is_set()) return invalid("copy: set the element type");
    const bool laid_out =
        detail::strides_fit(strides, source_dims()) && detail::strides_fit(out_strides, dims);
    if (!laid_out) return invalid("copy: strides need a step of 0 or more for each size");
    return {};
  }

  OPCOST_HD constexpr shape source_dims() const { return source.value_or(dims); }

  OPCOST_HD constexpr opcost::cost cost() const {
    return {.read = tensor_bytes(type, source_dims()),
            .written = tensor_bytes(out_type.value_or(type), dims)};
  }

  /// A copy back, which sums over what was broadcast.
  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    const bool sums = source_dims().elements() != dims.elements();
    return {.flops = {sums ? dims.elements() : 0}, .read = cost().written, .written = cost().read};
  }

  OPCOST_HD constexpr output_list gradient_outputs() const { return {source_dims()}; }
  OPCOST_HD constexpr output_list outputs() const { return {dims}; }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const { return detail::make_label(name, dims); }
};

template <element T = dynamic, element Out = T>
using copy_backward = gradient<copy<T, Out>>;

/// Writes one value everywhere, and reads nothing.
template <element T = dynamic>
struct fill {
  shape dims;
  dtype_field<T> type{};

  static constexpr const char* name = "fill";
  static constexpr opcost::family family = opcost::family::movement;
  using dynamic_form = fill<>;

  static constexpr fill blank() { return {detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("dims", op.dims...);
    visit("type", op.type...);
  }

  OPCOST_HD constexpr status check() const {
    if (dims.any_below(0)) return invalid("fill: dims must not be negative");
    if (!type.is_set()) return invalid("fill: set the element type");
    return {};
  }

  OPCOST_HD constexpr opcost::cost cost() const { return {.written = tensor_bytes(type, dims)}; }
  OPCOST_HD constexpr output_list outputs() const { return {dims}; }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const { return detail::make_label(name, dims); }
  /// No gradient flows to a constant.
  OPCOST_HD constexpr view<T> backward() const { return {dims, type}; }
};

/// Joins up to 16 tensors along one axis. For more, give neighbours as one: the cost is the same.
template <element T = dynamic>
struct cat {
  fixed_list<shape, 16> inputs;
  dim axis = 0;
  dtype_field<T> type{};
  maybe<shape> strides{};  ///< Of the largest input, in elements; row-major if absent.

  static constexpr const char* name = "cat";
  static constexpr opcost::family family = opcost::family::movement;
  using dynamic_form = cat<>;

  static constexpr cat blank() { return {shape{detail::unset}}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("inputs", op.inputs...);
    visit("axis", op.axis...);
    visit("type", op.type...);
    visit("strides", op.strides...);
  }

  OPCOST_HD constexpr status check() const {
    if (inputs.empty()) return invalid("cat: inputs must not be empty");
    if (!inputs[0].has_axis(axis)) return invalid("cat: axis must lie within the rank of inputs");
    for (shape input : inputs) {
      if (input.any_below(0)) return invalid("cat: sizes of inputs must not be negative");
      if (input.rank() != inputs[0].rank()) return invalid("cat: inputs must have the same rank");
      input.set(axis, inputs[0][axis]);
      if (input != inputs[0]) return invalid("cat: inputs may differ only along axis");
    }
    if (!type.is_set()) return invalid("cat: set the element type");
    const bool laid_out = detail::strides_fit(strides, inputs[0]);
    if (!laid_out) return invalid("cat: strides need a step of 0 or more for each size");
    return {};
  }

  OPCOST_HD constexpr shape output() const {
    shape joined = inputs[0];
    for (int i = 1; i < inputs.size(); ++i) joined.set(axis, joined[axis] + inputs[i][axis]);
    return joined;
  }

  OPCOST_HD constexpr opcost::cost cost() const {
    opcost::cost total{.written = tensor_bytes(type, output())};
    for (const shape& input : inputs) total.read += tensor_bytes(type, input);
    return total;
  }

  OPCOST_HD constexpr output_list outputs() const { return {output()}; }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const { return detail::make_label(name, output()); }
  /// The inputs' gradients are slices of the output's.
  OPCOST_HD constexpr view<T> backward() const { return {output(), type}; }
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
