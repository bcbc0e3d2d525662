#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// Turns pairs of values in each head of [batch, q_len, heads, head_dim] by an angle that follows
/// the position. The cosines and sines come from a table with a row for each of `q_len` positions.
template <element T = dynamic, element Table = T>
struct rotary_embedding {
  dim batch, q_len;
  dim heads;  ///< Those of the queries and the keys together, where one kernel turns both.
  dim head_dim;
  maybe<dim> rotary_dim{};  ///< The values of a head that are turned; all of them if absent.
  bool in_place = false;    ///< The other values are then neither read nor written.
  dtype_field<T> type{};
  dtype_field<Table> table_type{};  ///< Follows `type` when dynamic and unset.

  static constexpr const char* name = "rotary_embedding";
  static constexpr opcost::family family = opcost::family::elementwise;
  using dynamic_form = rotary_embedding<>;

  static constexpr rotary_embedding blank() {
    return {detail::unset, detail::unset, detail::unset, detail::unset};
  }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("batch", op.batch...);
    visit("q_len", op.q_len...);
    visit("heads", op.heads...);
    visit("head_dim", op.head_dim...);
    visit("rotary_dim", op.rotary_dim...);
    visit("in_place", op.in_place...);
    visit("type", op.type...);
    visit("table_type", op.table_type...);
  }

  OPCOST_HD constexpr shape dims() const { return {batch, q_len, heads, head_dim}; }
  OPCOST_HD constexpr dim turned() const { return rotary_dim.value_or(head_dim); }

  OPCOST_HD constexpr status check() const {
    if (dims().any_below(0)) return invalid("rotary_embedding: sizes must not be negative");
    const bool fits = turned() >= 0 && turned() <= head_dim;
    if (!fits) return invalid("rotary_embedding: rotary_dim must be from 0 to head_dim");
    if (turned() % 2 != 0) return invalid("rotary_embedding: the turned values must form pairs");
    if (!type.is_set()) return invalid("rotary_embedding: set the element type");
    return {};
  }

  /// A pair takes four multiplications and two additions.
  OPCOST_HD constexpr opcost::cost cost() const {
    const count rows = batch * q_len * heads;
    const bytes data = matrix_bytes(type, rows, in_place ? turned() : head_dim);
    const bytes table = matrix_bytes(table_type.value_or(type), q_len, turned());
    return {.flops = {3 * rows * turned()}, .read = data + table, .written = data};
  }

  OPCOST_HD constexpr output_list outputs() const { return {dims()}; }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const { return detail::make_label(name, dims()); }
  /// The gradient is turned back by the same angles.
  OPCOST_HD constexpr rotary_embedding backward() const { return *this; }
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
