#pragma once

#include <cstddef>
#include <memory>
#include <opcost/gpu/detail/cudnn_attention.hpp>
#include <opcost/reference/operands.hpp>
#include <utility>

namespace opcost::gpu::detail {

/// FlashAttention's backward pass. With the weights P = exp(S - log-sum-exp):
/// dV = P^T dO, dS = scale P (dO V^T - sum(dO O)), dK = dS^T Q and dQ = dS K.
class attention_backward_builder : attention_steps {
 public:
  /// The operator's operands, the two that the forward pass saves, and two of scratch.
  enum slot : std::size_t { d_out, q, k, v, d_q, d_k, d_v, out, stats, row_sums, d_q_sums };

  explicit attention_backward_builder(const attention<>& op) : attention_steps(op) {}

  std::shared_ptr<cudnn_graph> in_steps() {
    auto* const incoming = operand(d_out, op_.output_shape());
    auto* const queries = operand(q, op_.q_shape());
    auto* const keys_transposed = transposed_operand(k, op_.k_shape());
    auto* const factor = scale();
    auto* const sums = sum_rows(incoming);

    auto* scores = graph_->matmul(queries, keys_transposed, graph_->intermediate(scores_));
    scores = step(CUDNN_POINTWISE_MUL, {scores, factor});
    scores = step(CUDNN_POINTWISE_SUB, {scores, graph_->operand(stats, CUDNN_DATA_FLOAT, rows_)});
    auto* const weights = step(CUDNN_POINTWISE_EXP, {mask(scores)});
    sum_over_queries(weights, incoming, d_v, op_.v_shape());

    auto* d_scores = graph_->matmul(incoming, transposed_operand(v, op_.v_shape()),
                                    graph_->intermediate(scores_));
    d_scores = step(CUDNN_POINTWISE_SUB, {d_scores, sums});
    d_scores = step(CUDNN_POINTWISE_MUL, {d_scores, weights});
    d_scores = step(CUDNN_POINTWISE_MUL, {d_scores, factor});
    sum_over_queries(d_scores, queries, d_k, op_.k_shape());

    // Blocks of keys add their shares of dQ in floats, which cuDNN clears first.
    auto* const keys =
        graph_->reshape(keys_transposed, graph_->intermediate(extents_of(op_.k_shape())));
    auto* const shares = graph_->operand(d_q_sums, CUDNN_DATA_FLOAT, extents_of(op_.q_shape()));
    graph_->matmul(d_scores, keys, shares);
    graph_->pointwise(CUDNN_POINTWISE_IDENTITY, {shares}, operand(d_q, op_.q_shape()));
    return graph_;
  }

 private:
  /// sum(dO O) of each query. The factor is where the pattern expects the share that dropout keeps.
  tensor sum_rows(tensor incoming) {
    auto* const products =
        graph_->pointwise(CUDNN_POINTWISE_MUL, {incoming, operand(out, op_.output_shape())},
                          graph_->intermediate(extents_of(op_.output_shape())));
    auto* const sums =
        graph_->reduce(CUDNN_REDUCE_TENSOR_ADD, products, graph_->intermediate(rows_));
    return graph_->pointwise(CUDNN_POINTWISE_MUL, {sums, constant(1.0F)},
                             graph_->operand(row_sums, CUDNN_DATA_FLOAT, rows_));
  }

  /// result = scores^T rows, summed over the query heads that share a KV head.
  void sum_over_queries(tensor scores, tensor rows, slot result, const shape& dims) {
    auto* const by_key = graph_->reshape(
        scores,
        graph_->intermediate(transposed(scores_), transposed(row_major_strides(scores_)), type_));
    if (op_.key_heads() == op_.q_heads) {
      graph_->matmul(by_key, rows, operand(result, dims));
      return;
    }
    const extents every_head{op_.batch, op_.q_heads, dims[2], dims[3]};
    auto* const shares = graph_->matmul(by_key, rows, graph_->intermediate(every_head, type_));
    graph_->reduce(CUDNN_REDUCE_TENSOR_ADD, shares, operand(result, dims));
  }
};

inline kernel attention_backward_kernel(const cudnn_target& target, attention<> op) {
  using at = attention_backward_builder;
  check_fusable(op);
  // Earlier versions need the keys padded to a multiple of 128.
  if (cudnnGetVersion() <= 91500)
    throw unsupported{"attention's backward pass needs cuDNN 9.15.1 or later"};
  if (op.q_len == 1 && op.keys() == 1)
    throw unsupported{"cuDNN has no backward pass for one query and one key"};

  kernel backward = cudnn_kernel(target, at{op}.in_steps(), kind_of(op) + " backward");
  backward = with_scratch(std::move(backward), at::d_q_sums, {op.q_shape(), dtype::f32});
  backward = with_scratch(std::move(backward), at::row_sums, {op.stats_shape(), dtype::f32});
  op.save_stats = true;
  return after_forward(
      std::move(backward),
      on_operands(attention_kernel(target, op), {at::q, at::k, at::v, at::out, at::stats}),
      opcost::detail::operands_for(op).outputs);
}

}  // namespace opcost::gpu::detail
