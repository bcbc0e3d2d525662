#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// What the gated delta rule and the selective scan have in common, for models to work on. Each
/// value head has a state S of [key_dim, value_dim], and for each token
///
///   S = exp(g) S;   u = beta (v - S^T k), or beta v without `delta`;   S += k u^T;   o = S^T q
///
/// That is the recurrent algorithm. The chunked one updates S once for `chunk` tokens, and relates
/// the tokens of a chunk through the lower triangles of Q K^T and, with `delta`, of K K^T, whose
/// triangular system it solves by substitution. Products with a state of zeros count too.
struct scan_form {
  dim batch, q_len;
  dim key_heads;  ///< Each serves `value_heads / key_heads` states with its queries and keys.
  dim value_heads;
  dim key_dim, value_dim;
  bool delta;
  maybe<dim> chunk;  ///< Absent for the recurrent algorithm.
  bool initial_state, final_state;
  dtype type, state_type;

  OPCOST_HD constexpr shape key_shape() const { return {batch, q_len, key_heads, key_dim}; }
  OPCOST_HD constexpr shape value_shape() const { return {batch, q_len, value_heads, value_dim}; }
  OPCOST_HD constexpr shape state_shape() const { return {batch, value_heads, key_dim, value_dim}; }
  OPCOST_HD constexpr bytes value_bytes() const { return tensor_bytes(type, value_shape()); }
  OPCOST_HD constexpr bytes state_bytes() const { return tensor_bytes(state_type, state_shape()); }

  /// How often a state is updated, one time after the other.
  OPCOST_HD constexpr dim steps() const { return ceil_div(q_len, chunk.value_or(1)); }

  /// The products that give the states. The backward pass repeats them, as it keeps no state.
  OPCOST_HD constexpr flops recomputed_flops() const {
    if (!delta) return state_product();
    return 2 * state_product() + pair_products(earlier_pairs());
  }

  /// `gates` is the bytes of whatever g and beta are made from. Unfused, the state of each step is
  /// written and read.
  OPCOST_HD constexpr opcost::cost cost(bytes gates) const {
    const count causal_pairs = chunk ? earlier_pairs() + q_len : count{};
    return {.flops = recomputed_flops() + state_product() + pair_products(causal_pairs),
            .read = 2 * tensor_bytes(type, key_shape()) + value_bytes() + gates +
                    int{initial_state} * state_bytes(),
            .written = value_bytes() + int{final_state} * state_bytes(),
            .vector_flops = {batch * value_heads * vector_steps()},
            .intermediate = 2 * steps() * state_bytes()};
  }

  /// Each step of `forward` has two gradients, and each input one.
  OPCOST_HD constexpr opcost::cost gradient_cost(const opcost::cost& forward) const {
    return {.flops = 2 * forward.flops + recomputed_flops(),
            .read = forward.traffic(),
            .written = forward.read,
            .vector_flops = 2 * forward.vector_flops,
            .intermediate = 2 * forward.intermediate};
  }

  OPCOST_HD constexpr output_list outputs() const {
    return final_state ? output_list{value_shape(), state_shape()} : output_list{value_shape()};
  }

  /// `selective_scan_1x2048x128x128x64_c256`: batch, length, states and their size, then the chunk.
  OPCOST_HD constexpr opcost::label label(const char* name) const {
    opcost::label text = detail::make_label(name, {batch, q_len, value_heads, key_dim, value_dim});
    if (chunk) text << "_c" << *chunk;
    return text;
  }

 private:
  /// Pairs of a token and an earlier one of its chunk, in one sequence.
  OPCOST_HD constexpr count earlier_pairs() const {
    const dim size = chunk.value_or(1);
    const dim rest = q_len % size;
    return (count{q_len / size} * size * (size - 1) + (rest * rest - rest)) / 2;
  }

  /// One product of every token with its state.
  OPCOST_HD constexpr flops state_product() const { return {2 * q_len * state_shape().elements()}; }

  /// A score for each pair and key head, which weights a row of each value head.
  OPCOST_HD constexpr flops pair_products(count pairs) const {
    return {2 * batch * pairs * (key_heads * key_dim + value_heads * value_dim)};
  }

  /// For one state. Recurrent: exp(g), the decay of S, beta and the subtraction. Chunked: a token
  /// also sums g and decays its rows from the chunk's start and to its end, and a pair makes its
  /// own decay (2) and applies it to each score.
  OPCOST_HD constexpr count vector_steps() const {
    const count decays = steps() * key_dim * value_dim;
    if (!chunk) return decays + q_len * (1 + (delta ? 2 : 1) * value_dim);
    return decays + q_len * (4 + (delta ? 5 : 3) * value_dim) + (delta ? 4 : 3) * earlier_pairs();
  }
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
