#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <opcost/gpu/detail/cudnn_plan.hpp>
#include <opcost/ops/attention.hpp>
#include <utility>
#include <vector>

namespace opcost::gpu::detail {

/// Builds attention on the operands Q, K, V, the output and, if they are saved, the statistics.
class attention_builder {
 public:
  explicit attention_builder(const attention<>& op)
      : op_(op),
        type_(cudnn_type(op.type)),
        scores_{op.batch, op.q_heads, op.q_len, op.keys()},
        rows_{op.batch, op.q_heads, op.q_len, 1} {}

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
  std::shared_ptr<cudnn_graph> in_steps(bool masked) {
    extents k_dims = extents_of(op_.k_shape());
    extents k_strides = row_major_strides(k_dims);
    std::swap(k_dims[2], k_dims[3]);
    std::swap(k_strides[2], k_strides[3]);
    auto* const q = operand(0, op_.q_shape());
    auto* const k_transposed = graph_->operand(1, type_, k_dims, k_strides);

    auto* scores = graph_->matmul(q, k_transposed, graph_->intermediate(scores_));
    scores = step(CUDNN_POINTWISE_MUL, {scores, scale()});
    if (masked) scores = mask(scores);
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

 private:
  using tensor = cudnn_graph::tensor;

  tensor operand(std::size_t index, const shape& dims) {
    return graph_->operand(index, type_, extents_of(dims));
  }

  tensor scale() {
    return graph_->constant(1 / std::sqrt(static_cast<float>(op_.head_dim)), scores_.size());
  }

  tensor step(cudnnPointwiseMode_t mode, const std::vector<tensor>& from,
              cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    const bool exact = type == CUDNN_DATA_INT32 || type == CUDNN_DATA_BOOLEAN;
    return graph_->pointwise(mode, from, graph_->intermediate(scores_, type),
                             exact ? type : CUDNN_DATA_FLOAT);
  }

  tensor mask(tensor scores) {
    const auto index = [&](std::int64_t axis) {
      return graph_->index_along(axis, scores, graph_->intermediate(scores_, CUDNN_DATA_INT32));
    };
    const auto length = [&](dim size) {
      return graph_->constant(static_cast<std::int32_t>(size), scores_.size());
    };
    tensor row = index(2);
    auto* const column = index(3);
    // cuDNN knows the bottom-right alignment by these two steps, not by their sum.
    if (op_.band().last != 0) {
      row = step(CUDNN_POINTWISE_ADD, {row, length(op_.keys())}, CUDNN_DATA_INT32);
      row = step(CUDNN_POINTWISE_SUB, {row, length(op_.q_len)}, CUDNN_DATA_INT32);
    }
    auto* const visible = step(CUDNN_POINTWISE_CMP_GE, {row, column}, CUDNN_DATA_BOOLEAN);
    auto* const hidden = graph_->constant(-std::numeric_limits<float>::infinity(), scores_.size());
    return step(CUDNN_POINTWISE_BINARY_SELECT, {scores, hidden, visible});
  }

  std::shared_ptr<cudnn_graph> graph_ = std::make_shared<cudnn_graph>();
  attention<> op_;
  cudnnDataType_t type_;
  extents scores_;
  extents rows_;
};

/// Whether any score is masked. Throws for attention that cuDNN does not fuse.
inline bool check_fusable(const attention<>& op) {
  const dtype type = op.type;
  if ((type != dtype::f16 && type != dtype::bf16) || op.kv_type.value_or(type) != type ||
      op.out_type.value_or(type) != type) {
    throw unsupported{"cuDNN's fused attention needs f16 or bf16 throughout"};
  }
  if (op.head_dim % 8 != 0 || op.value_dim() % 8 != 0) {
    throw unsupported{"cuDNN's fused attention needs head sizes in multiples of 8"};
  }
  if (std::max(op.q_len.value(), op.keys().value()) > std::numeric_limits<std::int32_t>::max()) {
    throw unsupported{"cuDNN's fused attention needs lengths below 2^31"};
  }
  if (op.kv_write) throw unsupported{"cuDNN's fused attention does not append to a KV cache"};
  if (cudnnGetVersion() == 91000 || cudnnGetVersion() == 91001) {
    throw unsupported{"fused attention is faulty in cuDNN 9.10.0 and 9.10.1; upgrade it"};
  }
  const attention_band band = op.band();
  const bool masked = !band.sees(0, op.keys() - 1);
  const bool on_diagonal = band.last == 0 || (band.last > 0 && band.last == op.keys() - op.q_len);
  if (!band.sees(op.q_len - 1, 0) || (masked && !on_diagonal)) {
    throw unsupported{
        "cuDNN's fused attention is used with no mask, or a causal one under which "
        "each query sees the first key; not with a window or lookahead"};
  }
  return masked;
}

inline kernel attention_kernel(const cudnn_target& target, const attention<>& op) {
  const bool masked = check_fusable(op);
  const char* const what = masked ? "causal attention" : "attention";
#if CUDNN_VERSION >= 91301
  if (!masked && !op.save_stats && cudnnGetVersion() >= 91301) {
    try {
      return cudnn_kernel(target, attention_builder{op}.whole(), what);
    } catch (const unsupported&) {  // The steps go to other engines.
      return cudnn_kernel(target, attention_builder{op}.in_steps(masked), what);
    }
  }
#endif
  return cudnn_kernel(target, attention_builder{op}.in_steps(masked), what);
}

}  // namespace opcost::gpu::detail
