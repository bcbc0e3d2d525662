#pragma once

#include <opcost/core/config.hpp>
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
    visit("head_dim", op.head_dim...);
    visit("v_dim", op.v_dim...);
    visit("mask", op.mask...);
    visit("window", op.window...);
    visit("lookahead", op.lookahead...);
    visit("kv_write", op.kv_write...);
    visit("save_stats", op.save_stats...);
    visit("type", op.type...);
    visit("kv_type", op.kv_type...);
    visit("out_type", op.out_type...);
  }

  OPCOST_HD constexpr dim key_heads() const { return kv_heads.value_or(q_heads); }
  OPCOST_HD constexpr dim keys() const { return kv_len.value_or(q_len); }
  OPCOST_HD constexpr dim value_dim() const { return v_dim.value_or(head_dim); }

  OPCOST_HD constexpr status check() const {
    if (batch < 0) return invalid("attention: batch must not be negative");
    if (q_len < 0 || keys() < 0) return invalid("attention: q_len and kv_len must not be negative");
    if (head_dim < 0) return invalid("attention: head_dim must not be negative");
    if (value_dim() < 0) return invalid("attention: v_dim must not be negative");
    if (q_heads < 1) return invalid("attention: q_heads must be at least 1");
    if (key_heads() < 1) return invalid("attention: kv_heads must be at least 1");
    if (q_heads % key_heads() != 0) return invalid("attention: kv_heads must divide q_heads");
    if (kv_write && q_len > keys()) return invalid("attention: kv_write needs kv_len >= q_len");
    if (!type.is_set()) return invalid("attention: set the element type");
    return check_mask();
  }

  OPCOST_HD constexpr attention_band band() const {
    attention_band all{q_len, keys(), 0 - q_len, keys()};
    if (mask == attention_mask::none) return all;
    const dim diagonal = mask == attention_mask::causal_top_left ? dim{0} : keys() - q_len;
    if (lookahead < keys() - diagonal) all.last = diagonal + lookahead;
    if (window > 0 && window <= diagonal + q_len) all.first = diagonal - window + 1;
    return all;
  }

  /// Unmasked pairs over all sequences and query heads.
  OPCOST_HD constexpr count scores() const { return batch * q_heads * band().pairs(); }

  OPCOST_HD constexpr shape q_shape() const { return {batch, q_heads, q_len, head_dim}; }
  OPCOST_HD constexpr shape k_shape() const { return {batch, key_heads(), keys(), head_dim}; }
  OPCOST_HD constexpr shape v_shape() const { return {batch, key_heads(), keys(), value_dim()}; }
  OPCOST_HD constexpr shape output_shape() const { return {batch, q_heads, q_len, value_dim()}; }
  OPCOST_HD constexpr shape stats_shape() const { return {batch, q_heads, q_len}; }

  /// Keys and values of `tokens` positions in every sequence.
  OPCOST_HD constexpr bytes kv_bytes(dtype as, dim tokens) const {
    const count rows = batch * key_heads() * tokens;
    return matrix_bytes(as, rows, head_dim) + matrix_bytes(as, rows, value_dim());
  }

  OPCOST_HD constexpr opcost::cost cost() const {
    // Vector work per score: the scale, and softmax's five steps. Unfused, the whole score matrix
    // is written and read twice.
    opcost::cost total{.flops = {2 * scores() * (count{head_dim} + value_dim())},
                       .read = input_bytes(),
                       .written = output_bytes(),
                       .vector_flops = {6 * scores()},
                       .intermediate = 4 * score_matrix_bytes()};
    if (save_stats) total.written += stats_bytes();
    if (kv_write) {
      total.read += kv_bytes(out_type.value_or(type), q_len);
      total.written += kv_bytes(kv_type.value_or(type), q_len);
    }
    return total;
  }

  /// As FlashAttention does it: Q K^T again, then dV, dP, dQ and dK.
  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    const dtype out = out_type.value_or(type);
    return {.flops = {2 * scores() * (3 * head_dim + 2 * value_dim())},
            .read = input_bytes() + 2 * output_bytes() + stats_bytes(),
            .written = tensor_bytes(detail::gradient_type(type, out), q_shape()) +
                       kv_bytes(detail::gradient_type(kv_type.value_or(type), out), keys()),
            .vector_flops = {6 * scores()},
            .intermediate = 10 * score_matrix_bytes()};
  }

  OPCOST_HD constexpr bytes result_bytes() const { return output_bytes(); }
  OPCOST_HD constexpr output_list outputs() const {
    return save_stats ? output_list{output_shape(), stats_shape()} : output_list{output_shape()};
  }
  OPCOST_HD constexpr output_list gradient_outputs() const {
    return {q_shape(), k_shape(), v_shape()};
  }
  OPCOST_HD constexpr dtype compute_type() const { return wider_of(type, kv_type.value_or(type)); }

  /// `attention_1x32x2048x2048x128_kv8_causal`: batch, heads, both lengths and head size first.
  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text = detail::make_label(name, {batch, q_heads, q_len, keys(), head_dim});
    if (key_heads() != q_heads) text << "_kv" << key_heads();
    if (value_dim() != head_dim) text << "_v" << value_dim();
    if (mask != attention_mask::none) text << "_causal";
    if (window > 0) text << "_w" << window;
    return text;
  }

 private:
  OPCOST_HD constexpr status check_mask() const {
    if (window < 0) return invalid("attention: window must not be negative");
    if (lookahead < 0) return invalid("attention: lookahead must not be negative");
    const bool stray = mask == attention_mask::none && (window > 0 || lookahead > 0);
    if (stray) return invalid("attention: window and lookahead need a causal or sliding mask");
    const bool unsized = mask == attention_mask::sliding_window && window == 0;
    if (unsized) return invalid("attention: the mask sliding_window needs a window of 1 or more");
    if (mask != attention_mask::causal || q_len == keys()) return {};
    return invalid("attention: unequal lengths need mask causal_top_left or causal_bottom_right");
  }

  OPCOST_HD constexpr bytes input_bytes() const {
    return tensor_bytes(type, q_shape()) + kv_bytes(kv_type.value_or(type), band().visible_keys());
  }
  OPCOST_HD constexpr bytes output_bytes() const {
    return tensor_bytes(out_type.value_or(type), output_shape());
  }
  OPCOST_HD constexpr bytes stats_bytes() const {
    return tensor_bytes(accumulator_of(type), stats_shape());
  }
  OPCOST_HD constexpr bytes score_matrix_bytes() const {
    return tensor_bytes(out_type.value_or(type), {batch, q_heads, q_len, keys()});
  }
};

template <element Q = dynamic, element KV = Q, element Out = Q>
using attention_backward = gradient<attention<Q, KV, Out>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
