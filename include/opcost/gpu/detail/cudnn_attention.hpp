#pragma once

#include <memory>
#include <opcost/gpu/detail/cudnn_attention_steps.hpp>

namespace opcost::gpu::detail {

/// Builds attention on the operands Q, K, V, the output and, if they are saved, the statistics.
class attention_builder : attention_steps {
 public:
  explicit attention_builder(const attention<>& op) : attention_steps(op) {}

#if CUDNN_VERSION >= 91301
  /// One operation, which takes no mask.
  std::shared_ptr<cudnn_graph> whole() {
    auto* const q = operand(0, op_.q_shape());
    auto* const k = operand(1, op_.k_shape());
    auto* const v = operand(2, op_.v_shape());
    auto* const out = operand(3, op_.output_shape());
    auto* const factor = scale();
    graph_->add(graph_->part(CUDNN_BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR)
                    .link(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC, q)
                    .link(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC, k)
                    .link(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC, v)
                    .link(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC, out)
                    .link(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC, factor),
                "attention");
    return graph_;
  }
#endif

  /// The textbook steps, in the one pattern that cuDNN recognises and fuses.
  std::shared_ptr<cudnn_graph> in_steps() {
    auto* const q = operand(0, op_.q_shape());
    auto* const k_transposed = transposed_operand(1, op_.k_shape());

    auto* scores = graph_->matmul(q, k_transposed, graph_->intermediate(scores_));
    scores = mask(step(CUDNN_POINTWISE_MUL, {scores, scale()}));
    auto* const highest =
        graph_->reduce(CUDNN_REDUCE_TENSOR_MAX, scores, graph_->intermediate(rows_));
    auto* const powers = step(CUDNN_POINTWISE_EXP, {step(CUDNN_POINTWISE_SUB, {scores, highest})});
    auto* const sums = graph_->reduce(CUDNN_REDUCE_TENSOR_ADD, powers, graph_->intermediate(rows_));
    auto* const weights = step(CUDNN_POINTWISE_DIV, {powers, sums}, type_);
    auto* const v = operand(2, op_.v_shape());
    graph_->matmul(weights, v, operand(3, op_.output_shape()));

    // Without the log-sum-exp no engine is offered, even if it is not stored.
    auto* const logarithms =
        graph_->pointwise(CUDNN_POINTWISE_LOG, {sums}, graph_->intermediate(rows_));
    graph_->pointwise(
        CUDNN_POINTWISE_ADD, {highest, logarithms},
        op_.save_stats ? graph_->operand(4, CUDNN_DATA_FLOAT, rows_) : graph_->intermediate(rows_));
    return graph_;
  }
};

inline kernel attention_kernel(const cudnn_target& target, const attention<>& op) {
  check_fusable(op);
#if CUDNN_VERSION >= 91301
  if (!is_masked(op) && !op.save_stats && cudnnGetVersion() >= 91301) {
    try {
      return cudnn_kernel(target, attention_builder{op}.whole(), kind_of(op));
    } catch (const unsupported&) {  // The steps go to other engines.
    }
  }
#endif
  return cudnn_kernel(target, attention_builder{op}.in_steps(), kind_of(op));
}

}  // namespace opcost::gpu::detail
