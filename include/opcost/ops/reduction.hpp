#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

enum class reducer : unsigned char { sum, mean, max, min, prod };

OPCOST_HD constexpr const char* name_of(reducer function) {
  switch (function) {
    case reducer::sum: return "sum";
    case reducer::mean: return "mean";
    case reducer::max: return "max";
    case reducer::min: return "min";
    case reducer::prod: return "prod";
  }
  return nullptr;
}

/// Folds the given axes away. One FLOP per input element, and for a mean one more per output.
template <element T = dynamic, element Out = T>
struct reduction {
  shape dims;
  maybe<shape> axes{};  ///< All of them if absent.
  reducer function = reducer::sum;
  bool keep_dims = false;
  dtype_field<T> type{};
  dtype_field<Out> out_type{};  ///< Follows `type` when dynamic and unset.
  maybe<shape> strides{};       ///< Of the input, in elements; row-major if absent.

  static constexpr const char* name = "reduction";
  static constexpr const char* gradient_name = "reduction_backward";
  static constexpr opcost::family family = opcost::family::reduction;
  using dynamic_form = reduction<>;

  static constexpr reduction blank() { return {detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("dims", op.dims...);
    visit("axes", op.axes...);
    visit("function", op.function...);
    visit("keep_dims", op.keep_dims...);
    visit("type", op.type...);
    visit("out_type", op.out_type...);
    visit("strides", op.strides...);
  }

  OPCOST_HD constexpr status check() const {
    if (dims.any_below(0)) return invalid("reduction: dims must not be negative");
    if (!type.is_set()) return invalid("reduction: set the element type");
    const bool laid_out = detail::strides_fit(strides, dims);
    if (!laid_out) return invalid("reduction: strides need a step of 0 or more for each size");
    unsigned seen = 0;
    for (const dim axis : axes.value_or({})) {
      if (!dims.has_axis(axis)) return invalid("reduction: axes must lie within the rank of dims");
      const unsigned bit = 1U << static_cast<unsigned>(dims.index_of(axis));
      if ((seen & bit) != 0) return invalid("reduction: axes must not repeat");
      seen |= bit;
    }
    return {};
  }

  OPCOST_HD constexpr bool reduces(int index) const {
    bool found = !axes;
    for (const dim axis : axes.value_or({})) found = found || dims.index_of(axis) == index;
    return found;
  }

  /// The output's shape with a 1 in place of each reduced axis.
  OPCOST_HD constexpr shape kept_dims() const {
    shape result = dims;
    for (int axis = 0; axis < dims.rank(); ++axis) {
      if (reduces(axis)) result.set(axis, 1);
    }
    return result;
  }

  OPCOST_HD constexpr shape output() const {
    if (keep_dims) return kept_dims();
    shape result;
    for (int axis = 0; axis < dims.rank(); ++axis) {
      if (!reduces(axis)) result.push_back(dims[axis]);
    }
    return result;
  }

  OPCOST_HD constexpr opcost::cost cost() const {
    return {.flops = {dims.elements() + (function == reducer::mean ? output().elements() : 0)},
            .read = tensor_bytes(type, dims),
            .written = tensor_bytes(out_type.value_or(type), output())};
  }

  /// Max, min and prod look at the input and the result again; sum and mean only spread.
  OPCOST_HD constexpr bool gradient_reads_input() const {
    return function != reducer::sum && function != reducer::mean;
  }

  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    const opcost::cost forward = cost();
    if (gradient_reads_input()) {
      return {.flops = {2 * dims.elements()},
              .read = forward.read + 2 * forward.written,
              .written = forward.read};
    }
    return {.flops = {function == reducer::mean ? output().elements() : 0},
            .read = forward.written,
            .written = forward.read};
  }

  OPCOST_HD constexpr output_list outputs() const { return {output()}; }
  OPCOST_HD constexpr output_list gradient_outputs() const { return {dims}; }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const {
    return detail::make_label(name_of(function), dims);
  }
};

template <element T = dynamic, element Out = T>
using reduction_backward = gradient<reduction<T, Out>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
