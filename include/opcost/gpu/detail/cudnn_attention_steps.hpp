#pragma once

// What fused attention's forward and backward graphs share. cuDNN matches each against one pattern,
// so a step that is reordered or simplified loses the engine.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <opcost/gpu/detail/cudnn_plan.hpp>
#include <opcost/ops/attention.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::gpu::detail {

/// Whether a key is hidden for being too far back.
inline bool is_windowed(const attention<>& op) { return op.band().first > 1 - op.q_len; }

inline bool is_masked(const attention<>& op) {
  return is_windowed(op) || !op.band().sees(0, op.keys() - 1);
}

inline std::string kind_of(const attention<>& op) {
  if (is_windowed(op)) return "sliding-window attention";
  return is_masked(op) ? "causal attention" : "attention";
}

/// Throws for attention that cuDNN does not fuse.
inline void check_fusable(const attention<>& op) {
  const dtype type = op.type;
  if ((type != dtype::f16 && type != dtype::bf16) || op.kv_type.value_or(type) != type ||
      op.out_type.value_or(type) != type || op.compute.value_or(type) != type) {
    throw unsupported{"cuDNN's fused attention needs f16 or bf16 throughout"};
  }
  if (op.head_dim % 8 != 0 || op.value_dim() % 8 != 0) {
    throw unsupported{"cuDNN's fused attention needs head sizes in multiples of 8"};
  }
  if (std::max(op.q_len.value(), op.keys().value()) > std::numeric_limits<std::int32_t>::max()) {
    throw unsupported{"cuDNN's fused attention needs lengths below 2^31"};
  }
  if (op.kv_write) throw unsupported{"cuDNN's fused attention does not append to a KV cache"};
  if (op.shared_kv || op.chunk || op.top_k || op.density) {
    throw unsupported{"cuDNN's fused attention has no shared_kv, chunk, top_k or density"};
  }
  if (cudnnGetVersion() == 91000 || cudnnGetVersion() == 91001) {
    throw unsupported{"fused attention is faulty in cuDNN 9.10.0 and 9.10.1; upgrade it"};
  }
  if (op.band().last < 0) {
    throw unsupported{"cuDNN's fused attention needs a mask under which every query sees a key"};
  }
  if (!is_windowed(op)) return;
  if (cudnnGetVersion() < 91002) throw unsupported{"a sliding window needs cuDNN 9.10.2 or later"};
  // The window's edge is computed in floats.
  if (op.q_len > op.keys() || op.keys() > 1 << 24) {
    throw unsupported{"cuDNN's sliding window needs q_len <= kv_len <= 2^24"};
  }
}

class attention_steps {
 protected:
  using tensor = cudnn_graph::tensor;

  explicit attention_steps(const attention<>& op)
      : op_(op),
        type_(cudnn_type(op.type)),
        scores_{op.batch, op.q_heads, op.q_len, op.keys()},
        rows_{op.batch, op.q_heads, op.q_len, 1} {}

  /// Sizes or strides, with those of each head's rows and columns exchanged.
  static extents transposed(extents values) {
    std::swap(values[2], values[3]);
    return values;
  }

  tensor operand(std::size_t index, const shape& dims) {
    return graph_->operand(index, type_, extents_of(dims));
  }

  tensor transposed_operand(std::size_t index, const shape& dims) {
    const extents stored = extents_of(dims);
    return graph_->operand(index, type_, transposed(stored), transposed(row_major_strides(stored)));
  }

  template <class T>
  tensor constant(T value) {
    return graph_->constant(value, scores_.size());
  }

  tensor scale() { return constant(1 / std::sqrt(static_cast<float>(op_.head_dim))); }

  /// A pointwise step whose result has the shape of the scores.
  tensor step(cudnnPointwiseMode_t mode, const std::vector<tensor>& from,
              cudnnDataType_t type = CUDNN_DATA_FLOAT) {
    const bool exact = type == CUDNN_DATA_INT32 || type == CUDNN_DATA_BOOLEAN;
    return graph_->pointwise(mode, from, graph_->intermediate(scores_, type),
                             exact ? type : CUDNN_DATA_FLOAT);
  }

  /// A window always gets both edges, even a decoder's, whose later edge hides nothing.
  tensor mask(tensor scores) {
    if (is_masked(op_)) scores = hide_later_keys(scores);
    return is_windowed(op_) ? hide_earlier_keys(scores) : scores;
  }

  std::shared_ptr<cudnn_graph> graph_ = std::make_shared<cudnn_graph>();
  attention<> op_;
  cudnnDataType_t type_;
  extents scores_;
  extents rows_;

 private:
  tensor index(std::int64_t axis, tensor scores) {
    return graph_->index_along(axis, scores, graph_->intermediate(scores_, CUDNN_DATA_INT32));
  }

  tensor keep_where(tensor scores, cudnnPointwiseMode_t comparison, tensor left, tensor right) {
    auto* const visible = step(comparison, {left, right}, CUDNN_DATA_BOOLEAN);
    auto* const hidden = constant(-std::numeric_limits<float>::infinity());
    return step(CUDNN_POINTWISE_BINARY_SELECT, {scores, hidden, visible});
  }

  /// Keeps column <= row + last.
  tensor hide_later_keys(tensor scores) {
    tensor row = index(2, scores);
    auto* const column = index(3, scores);
    const auto shift = [&](cudnnPointwiseMode_t mode, dim by) {
      row = step(mode, {row, constant(static_cast<std::int32_t>(by))}, CUDNN_DATA_INT32);
    };
    dim lookahead = op_.band().last;
    // cuDNN knows the bottom-right alignment by these two steps, not by their sum.
    if (op_.mask != attention_mask::causal_top_left && op_.keys() > op_.q_len) {
      shift(CUDNN_POINTWISE_ADD, op_.keys());
      shift(CUDNN_POINTWISE_SUB, op_.q_len);
      lookahead = lookahead - (op_.keys() - op_.q_len);
    }
    if (lookahead > 0) shift(CUDNN_POINTWISE_ADD, lookahead);
    return keep_where(scores, CUDNN_POINTWISE_CMP_GE, row, column);
  }

  /// Keeps column >= row + first.
  tensor hide_earlier_keys(tensor scores) {
    auto* const row = index(2, scores);
    auto* const column = index(3, scores);
    auto* const width = constant(static_cast<float>(1 - op_.band().first.value()));
    return keep_where(scores, CUDNN_POINTWISE_CMP_GT, step(CUDNN_POINTWISE_ADD, {column, width}),
                      row);
  }
};

}  // namespace opcost::gpu::detail
