#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/attention_form.hpp>
#include <opcost/ops/attention_mask.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// Fused softmax(Q K^T / sqrt(head_dim)) V over exactly the unmasked (query, key) pairs.
/// Q is [batch, q_heads, q_len, head_dim]; K and V are [batch, kv_heads, kv_len, head_dim or
/// v_dim].
template <element Q = dynamic, element KV = Q, element Out = Q>
struct attention {
  dim batch;
  dim q_heads;
  maybe<dim> kv_heads{};  ///< `q_heads` if absent.
  dim q_len;
  maybe<dim> kv_len{};  ///< Cached and new keys together; `q_len` if absent.
  dim head_dim;
  maybe<dim> v_dim{};  ///< `head_dim` if absent.
  attention_mask mask = attention_mask::none;
  dim window = 0;           ///< Most keys a query sees up to its own position, included; 0 for all.
  dim lookahead = 0;        ///< Keys a query sees past its own position, under a mask.
  bool kv_write = false;    ///< Also appends the q_len new keys and values to the cache.
  bool save_stats = false;  ///< Also writes each row's log-sum-exp, for the backward pass.
  dtype_field<Q> type{};
  dtype_field<KV> kv_type{};  ///< Follows `type` when dynamic and unset; so does `out_type`.
  dtype_field<Out> out_type{};
  bool shared_kv = false;   ///< The values are the keys' first `v_dim` entries: latent attention.
  maybe<dim> chunk{};       ///< A query sees only its own chunk of this many positions.
  maybe<dim> top_k{};       ///< A query keeps at most this many of the keys that it sees.
  maybe<double> density{};  ///< The share of the mask's blocks that a block-sparse kernel keeps.
  maybe<dtype> compute{};   ///< The type of the arithmetic, if not the wider of the inputs'.

  static constexpr const char* name = "attention";
  static constexpr const char* gradient_name = "attention_backward";
  static constexpr opcost::family family = opcost::family::attention;
  using dynamic_form = attention<>;

  static constexpr attention blank() {
    return {.batch = detail::unset,
            .q_heads = detail::unset,
            .q_len = detail::unset,
            .head_dim = detail::unset};
  }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("batch", op.batch...);
    visit("q_heads", op.q_heads...);
    visit("kv_heads", op.kv_heads...);
    visit("q_len", op.q_len...);
    visit("kv_len", op.kv_len...);
    detail::attention_form::fields(visit, op...);
  }

  OPCOST_HD constexpr dim key_heads() const { return kv_heads.value_or(q_heads); }
  OPCOST_HD constexpr dim keys() const { return kv_len.value_or(q_len); }
  OPCOST_HD constexpr dim value_dim() const { return v_dim.value_or(head_dim); }

  OPCOST_HD constexpr status check() const {
    if (batch < 0) return invalid("attention: batch must not be negative");
    if (q_len < 0 || keys() < 0) return invalid("attention: q_len and kv_len must not be negative");
    const detail::attention_form shared = form();
    if (const status verdict = shared.check(); !verdict) return verdict;
    return shared.mask.check_lengths(q_len, keys(), kv_write);
  }

  /// What `mask`, `window` and `lookahead` leave. `chunk`, `top_k` and `density` thin it out.
  OPCOST_HD constexpr attention_band band() const { return form().mask.band(q_len, keys()); }

  OPCOST_HD constexpr attention_totals totals() const {
    attention_totals all;
    all.add(form().mask, q_len, keys(), batch);
    return all;
  }

  /// Unmasked pairs over all sequences and query heads.
  OPCOST_HD constexpr count scores() const { return q_heads * totals().pairs; }

  OPCOST_HD constexpr shape q_shape() const { return {batch, q_heads, q_len, head_dim}; }
  OPCOST_HD constexpr shape k_shape() const { return {batch, key_heads(), keys(), head_dim}; }
  OPCOST_HD constexpr shape v_shape() const { return {batch, key_heads(), keys(), value_dim()}; }
  OPCOST_HD constexpr shape output_shape() const { return {batch, q_heads, q_len, value_dim()}; }
  OPCOST_HD constexpr shape stats_shape() const { return {batch, q_heads, q_len}; }

  /// Keys and values of `tokens` positions in every sequence.
  OPCOST_HD constexpr bytes kv_bytes(dtype as, dim tokens) const {
    return form().kv_bytes(as, batch * tokens);
  }

  OPCOST_HD constexpr opcost::cost cost() const {
    return form().forward_cost(totals(), score_matrix_bytes());
  }
  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    return form().gradient_cost(totals(), score_matrix_bytes());
  }

  OPCOST_HD constexpr bytes result_bytes() const { return form().output_bytes(batch * q_len); }
  OPCOST_HD constexpr output_list outputs() const {
    return save_stats ? output_list{output_shape(), stats_shape()} : output_list{output_shape()};
  }
  OPCOST_HD constexpr output_list gradient_outputs() const {
    return form().gradients(q_shape(), k_shape(), v_shape());
  }
  OPCOST_HD constexpr dtype compute_type() const { return form().compute_type(); }

  /// `attention_1x32x2048x2048x128_kv8_causal`: batch, heads, both lengths and head size first.
  OPCOST_HD constexpr opcost::label label() const {
    return form().with_options(detail::make_label(name, {batch, q_heads, q_len, keys(), head_dim}));
  }

 private:
  OPCOST_HD constexpr detail::attention_form form() const {
    return detail::attention_form::of(*this);
  }
  OPCOST_HD constexpr bytes score_matrix_bytes() const {
    return tensor_bytes(out_type.value_or(type), {batch, q_heads, q_len, keys()});
  }
};

template <element Q = dynamic, element KV = Q, element Out = Q>
using attention_backward = gradient<attention<Q, KV, Out>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
