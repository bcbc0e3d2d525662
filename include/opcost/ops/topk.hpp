#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

namespace detail {

/// Comparisons with which a binary search finds one of so many places.
OPCOST_HD constexpr int search_depth(count places) {
  int depth = 0;
  for (count reached = 1; reached < places; reached *= 2) ++depth;
  return depth;
}

}  // namespace detail

/// The k largest values along an axis, in order, and their indices. The count is that of keeping
/// the best k sorted, and finding each element's place among them by binary search.
template <element T = dynamic>
struct topk {
  shape dims;
  dim k;
  dim axis = -1;
  dtype_field<T> type{};
  dtype_field<dynamic> index_type{};  ///< i64 when unset.

  static constexpr const char* name = "topk";
  static constexpr const char* gradient_name = "topk_backward";
  static constexpr opcost::family family = opcost::family::reduction;
  using dynamic_form = topk<>;

  static constexpr topk blank() { return {detail::unset, detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("dims", op.dims...);
    visit("k", op.k...);
    visit("axis", op.axis...);
    visit("type", op.type...);
    visit("index_type", op.index_type...);
  }

  OPCOST_HD constexpr status check() const {
    if (dims.any_below(0)) return invalid("topk: dims must not be negative");
    if (!dims.has_axis(axis)) return invalid("topk: axis must lie within the rank of dims");
    if (k < 0 || k > dims[axis]) return invalid("topk: k must be from 0 to the size of the axis");
    if (!type.is_set()) return invalid("topk: set the element type");
    return {};
  }

  OPCOST_HD constexpr shape output() const {
    shape kept = dims;
    kept.set(axis, k);
    return kept;
  }

  OPCOST_HD constexpr opcost::cost cost() const {
    return {.flops = {dims.elements() * detail::search_depth(count{k} + 1)},
            .read = tensor_bytes(type, dims),
            .written = tensor_bytes(type, output()) +
                       tensor_bytes(index_type.value_or(dtype::i64), output())};
  }

  /// The gradients go back to their indices, among zeros.
  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    const opcost::cost forward = cost();
    return {.read = forward.written, .written = forward.read};
  }

  OPCOST_HD constexpr output_list outputs() const { return {output(), output()}; }
  OPCOST_HD constexpr output_list gradient_outputs() const { return {dims}; }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text = detail::make_label(name, dims);
    return text << "_k" << k;
  }
};

template <element T = dynamic>
using topk_backward = gradient<topk<T>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
