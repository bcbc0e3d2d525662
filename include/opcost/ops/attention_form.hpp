#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/attention_mask.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>

// What `attention` and `varlen_attention` share: all but the lengths of their sequences.

namespace opcost::inline OPCOST_ERROR_MODE {

/// A batch in a few figures. Sums run over its sequences, and are those of one head.
struct attention_totals {
  dim sequences = 0;
  count queries{};
  count keys{};
  count visible_keys{};  ///< Those that some query sees, and so are read.
  count pairs{};         ///< Unmasked (query, key) pairs.
  count all_pairs{};     ///< Masked ones too.
  dim longest_q = 0;
  dim longest_kv = 0;
  dim most_keys = 0;   ///< No query sees more.
  count most_pairs{};  ///< Of one sequence.
  bool exact = true;   ///< False where the data decide which keys are seen.

  /// Adds `times` sequences of the same lengths.
  OPCOST_HD constexpr void add(const detail::mask_form& mask, dim q_len, dim kv_len, dim times) {
    if (times == 0) return;
    const detail::unmasked seen = mask.of(q_len, kv_len);
    sequences = sequences + times;
    queries += times * q_len;
    keys += times * kv_len;
    visible_keys += times * seen.keys;
    pairs += times * seen.pairs;
    all_pairs += times * q_len * kv_len;
    if (q_len > longest_q) longest_q = q_len;
    if (kv_len > longest_kv) longest_kv = kv_len;
    if (seen.most_keys > most_keys) most_keys = seen.most_keys;
    if (seen.pairs > most_pairs) most_pairs = seen.pairs;
    exact = exact && seen.exact;
  }
};

namespace detail {

struct attention_form {
  dim q_heads, kv_heads, head_dim, v_dim;
  mask_form mask;
  bool kv_write, save_stats, shared_kv;
  dtype_field<dynamic> type, kv_type, out_type;
  maybe<dtype> compute;

  template <class Op>
  OPCOST_HD static constexpr attention_form of(const Op& op) {
    return {op.q_heads,
            op.key_heads(),
            op.head_dim,
            op.value_dim(),
            {op.mask, op.window, op.lookahead, op.chunk, op.top_k, op.density},
            op.kv_write,
            op.save_stats,
            op.shared_kv,
            op.type,
            op.kv_type,
            op.out_type,
            op.compute};
  }

  /// The fields that follow the sizes in both descriptors.
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("head_dim", op.head_dim...);
    visit("v_dim", op.v_dim...);
    visit("mask", op.mask...);
    visit("window", op.window...);
    visit("lookahead", op.lookahead...);
    visit("chunk", op.chunk...);
    visit("top_k", op.top_k...);
    visit("density", op.density...);
    visit("kv_write", op.kv_write...);
    visit("save_stats", op.save_stats...);
    visit("shared_kv", op.shared_kv...);
    visit("type", op.type...);
    visit("kv_type", op.kv_type...);
    visit("out_type", op.out_type...);
    visit("compute", op.compute...);
  }

  OPCOST_HD constexpr status check() const {
    if (head_dim < 0) return invalid("attention: head_dim must not be negative");
    if (v_dim < 0) return invalid("attention: v_dim must not be negative");
    if (q_heads < 1) return invalid("attention: q_heads must be at least 1");
    if (kv_heads < 1) return invalid("attention: kv_heads must be at least 1");
    if (q_heads % kv_heads != 0) return invalid("attention: kv_heads must divide q_heads");
    const bool too_wide = shared_kv && v_dim > head_dim;
    if (too_wide) return invalid("attention: shared_kv needs v_dim <= head_dim");
    if (!type.is_set()) return invalid("attention: set the element type");
    const status arithmetic = multiplication{dtype::f32, dtype::f32, dtype::f32, compute}.check();
    return arithmetic ? mask.check() : arithmetic;
  }

  /// Keys and values of `tokens` positions.
  OPCOST_HD constexpr bytes kv_bytes(dtype as, count tokens) const {
    const count rows = tokens * kv_heads;
    const bytes keys = matrix_bytes(as, rows, head_dim);
    return shared_kv ? keys : keys + matrix_bytes(as, rows, v_dim);
  }

  /// `score_matrix` is the size of all scores, masked or not.
  OPCOST_HD constexpr cost forward_cost(const attention_totals& all, bytes score_matrix) const {
    // Vector work per score: the scale, and softmax's five steps. Unfused, the whole score matrix
    // is written and read twice.
    const count scores = q_heads * all.pairs;
    cost total{.flops = {2 * scores * (count{head_dim} + v_dim)},
               .read = input_bytes(all),
               .written = output_bytes(all.queries),
               .vector_flops = {6 * scores},
               .intermediate = 4 * score_matrix,
               .exact = all.exact};
    if (save_stats) total.written += stats_bytes(all.queries);
    if (kv_write) {
      total.read += kv_bytes(output_type(), all.queries);
      total.written += kv_bytes(cache_type(), all.queries);
    }
    return total;
  }

  /// As FlashAttention does it: Q K^T again, then dV, dP, dQ and dK.
  OPCOST_HD constexpr cost gradient_cost(const attention_totals& all, bytes score_matrix) const {
    const count scores = q_heads * all.pairs;
    return {.flops = {2 * scores * (3 * head_dim + 2 * v_dim)},
            .read = input_bytes(all) + 2 * output_bytes(all.queries) + stats_bytes(all.queries),
            .written = query_bytes(gradient_type(type, output_type()), all.queries) +
                       kv_bytes(gradient_type(cache_type(), output_type()), all.keys),
            .vector_flops = {6 * scores},
            .intermediate = 10 * score_matrix,
            .exact = all.exact};
  }

  /// Values that are a part of the keys have their gradient added to the keys'.
  OPCOST_HD constexpr output_list gradients(const shape& q, const shape& k, const shape& v) const {
    return {q, k, shared_kv ? maybe<shape>{} : maybe<shape>{v}};
  }

  OPCOST_HD constexpr dtype cache_type() const { return kv_type.value_or(type); }
  OPCOST_HD constexpr dtype output_type() const { return out_type.value_or(type); }
  OPCOST_HD constexpr dtype compute_type() const {
    return multiplication{type, cache_type(), output_type(), compute}.compute_type();
  }
  OPCOST_HD constexpr bytes output_bytes(count queries) const {
    return matrix_bytes(output_type(), q_heads * queries, v_dim);
  }

  OPCOST_HD constexpr label with_options(label text) const {
    if (kv_heads != q_heads) text << "_kv" << kv_heads;
    if (v_dim != head_dim) text << "_v" << v_dim;
    if (shared_kv) text << "_shared";
    if (mask.mask != attention_mask::none) text << "_causal";
    if (mask.window > 0) text << "_w" << mask.window;
    if (mask.chunk) text << "_chunk" << *mask.chunk;
    if (mask.top_k) text << "_top" << *mask.top_k;
    if (mask.density) text << "_sparse";
    return text;
  }

 private:
  OPCOST_HD constexpr bytes query_bytes(dtype as, count queries) const {
    return matrix_bytes(as, q_heads * queries, head_dim);
  }
  OPCOST_HD constexpr bytes input_bytes(const attention_totals& all) const {
    return query_bytes(type, all.queries) + kv_bytes(cache_type(), all.visible_keys);
  }
  OPCOST_HD constexpr bytes stats_bytes(count queries) const {
    return matrix_bytes(accumulator_of(type), queries, q_heads);
  }
};

}  // namespace detail

}  // namespace opcost::inline OPCOST_ERROR_MODE
