#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/attention.hpp>
#include <opcost/ops/sequence_lengths.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// Attention over sequences of different lengths in one kernel, without padding. The batch is
/// packed, Q as [queries, q_heads, head_dim], or its cache is paged, which moves the same keys.
/// The other fields are those of `attention`, and a mask applies to each sequence by itself.
template <element Q = dynamic, element KV = Q, element Out = Q>
struct varlen_attention {
  sequence_lengths q_lens;
  sequence_lengths kv_lens{};  ///< Cached and new keys together; `q_lens` if not given.
  dim q_heads;
  maybe<dim> kv_heads{};
  dim head_dim;
  maybe<dim> v_dim{};
  attention_mask mask = attention_mask::none;
  dim window = 0;
  dim lookahead = 0;
  bool kv_write = false;
  bool save_stats = false;
  dtype_field<Q> type{};
  dtype_field<KV> kv_type{};
  dtype_field<Out> out_type{};
  bool shared_kv = false;
  maybe<dim> chunk{};
  maybe<dim> top_k{};
  maybe<double> density{};
  maybe<dtype> compute{};

  static constexpr const char* name = "varlen_attention";
  static constexpr const char* gradient_name = "varlen_attention_backward";
  static constexpr opcost::family family = opcost::family::attention;
  using dynamic_form = varlen_attention<>;

  static constexpr varlen_attention blank() {
    return {.q_lens = {}, .q_heads = detail::unset, .head_dim = detail::unset};
  }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("q_lens", op.q_lens...);
    visit("kv_lens", op.kv_lens...);
    visit("q_heads", op.q_heads...);
    visit("kv_heads", op.kv_heads...);
    detail::attention_form::fields(visit, op...);
  }

  OPCOST_HD constexpr dim key_heads() const { return kv_heads.value_or(q_heads); }
  OPCOST_HD constexpr dim value_dim() const { return v_dim.value_or(head_dim); }
  OPCOST_HD constexpr const sequence_lengths& key_lengths() const {
    return kv_lens.is_given() ? kv_lens : q_lens;
  }

  /// Calls `visit(q_len, kv_len, times)` on each group of equal, neighbouring sequences.
  OPCOST_EITHER_SIDE
  template <class Visit>
  OPCOST_HD constexpr void for_each_group(Visit&& visit) const {
    q_lens.zip(key_lengths(), visit);
  }

  /// The same heads, mask and types on a batch of equal sequences.
  constexpr attention<Q, KV, Out> with_lengths(dim batch, dim q_len, dim kv_len) const {
    attention<Q, KV, Out> equal{batch, q_heads, kv_heads, q_len, kv_len, head_dim};
    detail::attention_form::fields(detail::copy_field{}, equal, *this);
    return equal;
  }

  OPCOST_HD constexpr status check() const {
    if (!q_lens.is_given()) return invalid("varlen_attention: give q_lens");
    const bool paired = q_lens.size() == key_lengths().size();
    if (!paired) return invalid("varlen_attention: q_lens and kv_lens must list as many sequences");
    const detail::attention_form shared = form();
    status verdict = shared.check();
    for_each_group([&](dim q_len, dim kv_len, dim /*times*/) {
      if (verdict) verdict = check_sequence(shared.mask, q_len, kv_len);
    });
    return verdict;
  }

  /// One pass over the lengths.
  OPCOST_HD constexpr attention_totals totals() const {
    const detail::mask_form masking = form().mask;
    attention_totals all;
    for_each_group(
        [&](dim q_len, dim kv_len, dim times) { all.add(masking, q_len, kv_len, times); });
    return all;
  }

  /// Unmasked pairs over all sequences and query heads.
  OPCOST_HD constexpr count scores() const { return q_heads * totals().pairs; }

  OPCOST_HD constexpr shape q_shape() const { return {sum_of(q_lens), q_heads, head_dim}; }
  OPCOST_HD constexpr shape k_shape() const {
    return {sum_of(key_lengths()), key_heads(), head_dim};
  }
  OPCOST_HD constexpr shape v_shape() const {
    return {sum_of(key_lengths()), key_heads(), value_dim()};
  }
  OPCOST_HD constexpr shape output_shape() const { return {sum_of(q_lens), q_heads, value_dim()}; }
  OPCOST_HD constexpr shape stats_shape() const { return {q_heads, sum_of(q_lens)}; }

  OPCOST_HD constexpr opcost::cost cost() const {
    const attention_totals all = totals();
    return form().forward_cost(all, score_matrix_bytes(all));
  }
  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    const attention_totals all = totals();
    return form().gradient_cost(all, score_matrix_bytes(all));
  }

  OPCOST_HD constexpr bytes result_bytes() const { return form().output_bytes(sum_of(q_lens)); }
  OPCOST_HD constexpr output_list outputs() const {
    return save_stats ? output_list{output_shape(), stats_shape()} : output_list{output_shape()};
  }
  OPCOST_HD constexpr output_list gradient_outputs() const {
    return form().gradients(q_shape(), k_shape(), v_shape());
  }
  OPCOST_HD constexpr dtype compute_type() const { return form().compute_type(); }

  /// `varlen_attention_3x32x9x33031x128`: sequences, heads, all queries, all keys and head size.
  OPCOST_HD constexpr opcost::label label() const {
    return form().with_options(detail::make_label(
        name, {q_lens.size(), q_heads, sum_of(q_lens), sum_of(key_lengths()), head_dim}));
  }

 private:
  OPCOST_HD constexpr detail::attention_form form() const {
    return detail::attention_form::of(*this);
  }

  OPCOST_HD constexpr status check_sequence(const detail::mask_form& masking, dim q_len,
                                            dim kv_len) const {
    if (q_len >= 0 && kv_len >= 0) return masking.check_lengths(q_len, kv_len, kv_write);
    return invalid("varlen_attention: lengths must not be negative, nor offsets decrease");
  }

  OPCOST_HD static constexpr dim sum_of(const sequence_lengths& lengths) {
    count sum;
    lengths.zip(lengths,
                [&sum](dim length, dim /*the same*/, dim times) { sum += times * length; });
    return sum.to_dim();
  }

  OPCOST_HD constexpr bytes score_matrix_bytes(const attention_totals& all) const {
    return matrix_bytes(out_type.value_or(type), q_heads, all.all_pairs);
  }
};

template <element Q = dynamic, element KV = Q, element Out = Q>
using varlen_attention_backward = gradient<varlen_attention<Q, KV, Out>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
