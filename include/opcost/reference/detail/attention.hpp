#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <opcost/reference/indexing.hpp>
#include <opcost/reference/operands.hpp>

namespace opcost::detail::reference {

/// One query's attention weights over the keys that it sees.
struct attention_row {
  std::int64_t row;        ///< Among the rows of Q and of the output.
  std::int64_t first_key;  ///< Among the rows of K and of V.
  std::int64_t keys;
  sums weights;
  double log_sum_exp;
};

inline double score_scale(const attention<>& op) {
  return 1 / std::sqrt(static_cast<double>(max(op.head_dim, 1)));
}

inline double dot(const tensor_view& a, std::int64_t a_row, const tensor_view& b,
                  std::int64_t b_row) {
  const std::int64_t length = a.spec.dims[-1];
  double sum = 0;
  for (std::int64_t i = 0; i < length; ++i)
    sum += a.get(a_row * length + i) * b.get(b_row * length + i);
  return sum;
}

/// A query that sees no key has no weights, so its output is zero.
template <class Visit>
void for_each_row(const attention<>& op, tensors in, Visit visit) {
  const attention_band band = op.band();
  const std::int64_t all_keys = op.keys();
  for_each_position(op.stats_shape(), [&](const position& at, std::int64_t row) {
    const std::int64_t head =
        at[0] * op.key_heads().value() + at[1] / (op.q_heads / op.key_heads());
    const auto first = std::clamp<std::int64_t>(at[2] + band.first, 0, all_keys);
    const auto keys = std::clamp<std::int64_t>(at[2] + band.last + 1, first, all_keys) - first;
    attention_row result{row, head * all_keys + first, keys, sums{keys}, 0};
    sums& weights = result.weights;
    double largest = -1e300;
    for (std::int64_t j = 0; j < keys; ++j) {
      weights[j] = score_scale(op) * dot(in[0], row, in[1], result.first_key + j);
      largest = std::max(largest, weights[j]);
    }
    double total = 0;
    for (std::int64_t j = 0; j < keys; ++j) total += weights[j] = std::exp(weights[j] - largest);
    for (std::int64_t j = 0; j < keys; ++j) weights[j] /= total;
    result.log_sum_exp = largest + std::log(total);
    visit(result);
  });
}

/// target[target_row] += factor * source[source_row]
inline void add_row(sums& target, std::int64_t target_row, double factor, const tensor_view& source,
                    std::int64_t source_row) {
  const std::int64_t length = source.spec.dims[-1];
  for (std::int64_t i = 0; i < length; ++i)
    target[target_row * length + i] += factor * source.get(source_row * length + i);
}

inline void forward(const attention<>& op, tensors in, tensors out) {
  sums result{op.output_shape()};
  for_each_row(op, in, [&](const attention_row& query) {
    for (std::int64_t j = 0; j < query.keys; ++j)
      add_row(result, query.row, query.weights[j], in[2], query.first_key + j);
    if (op.save_stats) out[1].set(query.row, query.log_sum_exp);
  });
  result.store(out[0]);
}

inline void backward(const attention<>& op, const tensor_view& dy, tensors in, tensors out) {
  sums dq{op.q_shape()};
  sums dk{op.k_shape()};
  sums dv{op.v_shape()};
  for_each_row(op, in, [&](const attention_row& query) {
    sums d_weights{query.keys};
    double weighted = 0;
    for (std::int64_t j = 0; j < query.keys; ++j) {
      d_weights[j] = dot(dy, query.row, in[2], query.first_key + j);
      weighted += query.weights[j] * d_weights[j];
    }
    for (std::int64_t j = 0; j < query.keys; ++j) {
      const double d_score = score_scale(op) * query.weights[j] * (d_weights[j] - weighted);
      add_row(dq, query.row, d_score, in[1], query.first_key + j);
      add_row(dk, query.first_key + j, d_score, in[0], query.row);
      add_row(dv, query.first_key + j, query.weights[j], dy, query.row);
    }
  });
  dq.store(out[0]);
  dk.store(out[1]);
  dv.store(out[2]);
}

}  // namespace opcost::detail::reference
