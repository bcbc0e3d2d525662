#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// Gathers rows of a [rows, width] table. It reads one row per index, and no row twice.
template <element T = dynamic, element Out = T>
struct embedding {
  dim rows, width;
  shape indices;
  dtype_field<T> type{};
  dtype_field<Out> out_type{};        ///< Follows `type` when dynamic and unset.
  dtype_field<dynamic> index_type{};  ///< i64 when unset.

  static constexpr const char* name = "embedding";
  static constexpr const char* gradient_name = "embedding_backward";
  static constexpr opcost::family family = opcost::family::embedding;
  using dynamic_form = embedding<>;

  static constexpr embedding blank() { return {detail::unset, detail::unset, detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("rows", op.rows...);
    visit("width", op.width...);
    visit("indices", op.indices...);
    visit("type", op.type...);
    visit("out_type", op.out_type...);
    visit("index_type", op.index_type...);
  }

  OPCOST_HD constexpr status check() const {
    if (rows < 0 || width < 0) return invalid("embedding: rows and width must not be negative");
    if (indices.any_below(0)) return invalid("embedding: sizes of indices must not be negative");
    if (indices.rank() > 7) return invalid("embedding: indices has at most 7 dimensions");
    if (rows == 0 && indices.elements() != 0) return invalid("embedding: rows must be at least 1");
    if (!type.is_set()) return invalid("embedding: set the element type");
    return {};
  }

  OPCOST_HD constexpr shape output_shape() const { return concat(indices, width); }

  OPCOST_HD constexpr opcost::cost cost() const {
    const count gathered = indices.elements() < rows ? indices.elements() : rows;
    return {.read = index_bytes() + matrix_bytes(type, gathered, width),
            .written = tensor_bytes(out_type.value_or(type), output_shape())};
  }

  /// A dense gradient: the whole table is written, with one addition per gathered element.
  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    const dtype out = out_type.value_or(type);
    return {.flops = {output_shape().elements()},
            .read = index_bytes() + tensor_bytes(out, output_shape()),
            .written = matrix_bytes(detail::gradient_type(type, out), rows, width)};
  }

  OPCOST_HD constexpr output_list outputs() const { return {output_shape()}; }
  OPCOST_HD constexpr output_list gradient_outputs() const { return {shape{rows, width}}; }
  OPCOST_HD constexpr dtype compute_type() const { return out_type.value_or(type); }
  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text = detail::make_label(name, {rows, width});
    return text << "_" << indices;
  }

 private:
  OPCOST_HD constexpr bytes index_bytes() const {
    return tensor_bytes(index_type.value_or(dtype::i64), indices);
  }
};

template <element T = dynamic, element Out = T>
using embedding_backward = gradient<embedding<T, Out>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
