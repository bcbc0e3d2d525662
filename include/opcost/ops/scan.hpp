#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/ops/scan_form.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// The linear attention of Gated DeltaNet, without its convolution, norms and projections.
/// Q and K are [batch, q_len, k_heads, head_dim], V is [batch, q_len, v_heads, v_dim], and g and
/// beta are [batch, q_len, v_heads]. `scan_form` has the rule and both algorithms.
template <element T = dynamic>
struct gated_delta_rule {
  dim batch, q_len;
  dim k_heads;
  maybe<dim> v_heads{};  ///< `k_heads` if absent.
  dim head_dim;
  maybe<dim> v_dim{};          ///< `head_dim` if absent.
  maybe<dim> chunk{};          ///< Tokens to a chunk; absent for the recurrent algorithm.
  bool initial_state = false;  ///< Reads a state, as when decoding.
  bool final_state = false;    ///< Writes the last state, as when decoding or filling a cache.
  dtype_field<T> type{};
  dtype_field<dynamic> state_type{};  ///< The accumulator's type when unset: f32, or f64 for f64.

  static constexpr const char* name = "gated_delta_rule";
  static constexpr const char* gradient_name = "gated_delta_rule_backward";
  static constexpr opcost::family family = opcost::family::scan;
  using dynamic_form = gated_delta_rule<>;

  static constexpr gated_delta_rule blank() {
    return {detail::unset, detail::unset, detail::unset, {}, detail::unset};
  }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("batch", op.batch...);
    visit("q_len", op.q_len...);
    visit("k_heads", op.k_heads...);
    visit("v_heads", op.v_heads...);
    visit("head_dim", op.head_dim...);
    visit("v_dim", op.v_dim...);
    visit("chunk", op.chunk...);
    visit("initial_state", op.initial_state...);
    visit("final_state", op.final_state...);
    visit("type", op.type...);
    visit("state_type", op.state_type...);
  }

  OPCOST_HD constexpr status check() const {
    const bool negative = shape{batch, q_len, head_dim, v_dim.value_or(0)}.any_below(0);
    if (negative) return invalid("gated_delta_rule: sizes must not be negative");
    const dim states = v_heads.value_or(k_heads);
    if (k_heads < 1) return invalid("gated_delta_rule: k_heads must be at least 1");
    if (states < 1) return invalid("gated_delta_rule: v_heads must be at least 1");
    if (states % k_heads != 0) return invalid("gated_delta_rule: k_heads must divide v_heads");
    if (chunk.value_or(1) < 1) return invalid("gated_delta_rule: chunk must be at least 1");
    if (!type.is_set()) return invalid("gated_delta_rule: set the element type");
    if (format_of(type).complex) return invalid("gated_delta_rule: the element type must be real");
    return {};
  }

  OPCOST_HD constexpr scan_form as_scan() const {
    return {.batch = batch,
            .q_len = q_len,
            .key_heads = k_heads,
            .value_heads = v_heads.value_or(k_heads),
            .key_dim = head_dim,
            .value_dim = v_dim.value_or(head_dim),
            .delta = true,
            .chunk = chunk,
            .initial_state = initial_state,
            .final_state = final_state,
            .type = type,
            .state_type = state_type.value_or(accumulator_of(type))};
  }
  OPCOST_HD constexpr opcost::cost cost() const {
    const scan_form form = as_scan();
    return form.cost(2 * matrix_bytes(type, batch * q_len, form.value_heads));
  }
  OPCOST_HD constexpr opcost::cost gradient_cost() const { return as_scan().gradient_cost(cost()); }
  OPCOST_HD constexpr bytes result_bytes() const { return as_scan().value_bytes(); }
  OPCOST_HD constexpr output_list outputs() const { return as_scan().outputs(); }
  /// Of Q, K and V; the list has no room for the rest.
  OPCOST_HD constexpr output_list gradient_outputs() const {
    const scan_form form = as_scan();
    return {form.key_shape(), form.key_shape(), form.value_shape()};
  }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const { return as_scan().label(name); }
};

/// The state-space layer of Mamba 2, without its convolution, gate, norm and projections:
///
///   S = exp(dt A) S + B (dt x)^T;   y = S^T C + D x
///
/// x is [batch, q_len, heads, head_dim], dt is [batch, q_len, heads], B and C are [batch, q_len,
/// groups, state_dim], and A and D have one value a head. `scan_form` has both algorithms.
template <element T = dynamic>
struct selective_scan {
  dim batch, q_len;
  dim heads, head_dim;
  dim state_dim;
  dim groups = 1;              ///< The heads of a group share B and C.
  maybe<dim> chunk{};          ///< Tokens to a chunk; absent for the recurrent algorithm.
  bool initial_state = false;  ///< Reads a state, as when decoding.
  bool final_state = false;    ///< Writes the last state, as when decoding or filling a cache.
  dtype_field<T> type{};
  dtype_field<dynamic> state_type{};  ///< The accumulator's type when unset: f32, or f64 for f64.

  static constexpr const char* name = "selective_scan";
  static constexpr const char* gradient_name = "selective_scan_backward";
  static constexpr opcost::family family = opcost::family::scan;
  using dynamic_form = selective_scan<>;

  static constexpr selective_scan blank() {
    return {detail::unset, detail::unset, detail::unset, detail::unset, detail::unset};
  }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("batch", op.batch...);
    visit("q_len", op.q_len...);
    visit("heads", op.heads...);
    visit("head_dim", op.head_dim...);
    visit("state_dim", op.state_dim...);
    visit("groups", op.groups...);
    visit("chunk", op.chunk...);
    visit("initial_state", op.initial_state...);
    visit("final_state", op.final_state...);
    visit("type", op.type...);
    visit("state_type", op.state_type...);
  }

  OPCOST_HD constexpr status check() const {
    const bool negative = shape{batch, q_len, head_dim, state_dim}.any_below(0);
    if (negative) return invalid("selective_scan: sizes must not be negative");
    if (heads < 1) return invalid("selective_scan: heads must be at least 1");
    if (groups < 1) return invalid("selective_scan: groups must be at least 1");
    if (heads % groups != 0) return invalid("selective_scan: groups must divide heads");
    if (chunk.value_or(1) < 1) return invalid("selective_scan: chunk must be at least 1");
    if (!type.is_set()) return invalid("selective_scan: set the element type");
    if (format_of(type).complex) return invalid("selective_scan: the element type must be real");
    return {};
  }

  /// C is the query, B the key and x the value; g is dt A, and beta is dt.
  OPCOST_HD constexpr scan_form as_scan() const {
    return {.batch = batch,
            .q_len = q_len,
            .key_heads = groups,
            .value_heads = heads,
            .key_dim = state_dim,
            .value_dim = head_dim,
            .delta = false,
            .chunk = chunk,
            .initial_state = initial_state,
            .final_state = final_state,
            .type = type,
            .state_type = state_type.value_or(accumulator_of(type))};
  }
  OPCOST_HD constexpr opcost::cost cost() const {
    const count rows_of_dt = batch * q_len;
    opcost::cost total = as_scan().cost(matrix_bytes(type, rows_of_dt + 2, heads));  // With A, D.
    total.vector_flops += {rows_of_dt * heads * (1 + 2 * head_dim)};  // dt A, and adding D x.
    return total;
  }
  OPCOST_HD constexpr opcost::cost gradient_cost() const { return as_scan().gradient_cost(cost()); }
  OPCOST_HD constexpr bytes result_bytes() const { return as_scan().value_bytes(); }
  OPCOST_HD constexpr output_list outputs() const { return as_scan().outputs(); }
  /// Of x, B and C; the list has no room for the rest.
  OPCOST_HD constexpr output_list gradient_outputs() const {
    const scan_form form = as_scan();
    return {form.value_shape(), form.key_shape(), form.key_shape()};
  }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const { return as_scan().label(name); }
};

template <element T = dynamic>
using gated_delta_rule_backward = gradient<gated_delta_rule<T>>;
template <element T = dynamic>
using selective_scan_backward = gradient<selective_scan<T>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
