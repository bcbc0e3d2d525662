#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <opcost/cpu/detail/matmul.hpp>
#include <opcost/cpu/detail/reductions.hpp>
#include <string>

namespace opcost::cpu::detail {

/// Attention from oneDNN's matmuls and softmax. It computes the whole score matrix whatever the
/// mask. Query heads that share a KV head are stacked as the rows of one matrix.
class unfused_attention {
 public:
  /// `first_input` is where Q, K and V start among the operands.
  unfused_attention(plan& steps, const attention<>& op, std::size_t first_input)
      : steps_(steps),
        op_(op),
        first_input_(first_input),
        heads_((op.batch * op.key_heads()).to_dim()),
        rows_((op.q_heads / op.key_heads() * op.q_len).to_dim()),
        score_rows_(row_major({(heads_ * rows_).to_dim(), op.keys()}, op.type)),
        weights_(steps.scratch(score_rows_)),
        softmax_(add_weights()) {
    steps.set_label("unfused");
  }

  void add_forward() { add_matmul(steps_, scores(weights_), input(2), output(0)); }

  void add_backward() {
    const placed dy = operand(steps_.raw_input(0), steps_.operands.inputs[0], false);
    const placed d_scores = steps_.scratch(score_rows_);
    add_matmul(steps_, scores(weights_, true), dy, output(2));
    add_matmul(steps_, dy, input(2, true), scores(d_scores));
    softmax_.add_backward(steps_, weights_, d_scores, d_scores);
    add_matmul(steps_, scores(d_scores), input(1), output(0), scaled());
    add_matmul(steps_, scores(d_scores, true), input(0), output(1), scaled());
  }

 private:
  placed operand(std::size_t offset, const tensor_spec& spec, bool transposed) const {
    const dim rows = (spec.dims[1] / op_.key_heads() * spec.dims[2]).to_dim();
    return {matrices({heads_, rows, spec.dims[3]}, spec.type, transposed), offset};
  }
  placed input(std::size_t index, bool transposed = false) const {
    return operand(steps_.raw_input(first_input_ + index),
                   steps_.operands.inputs[first_input_ + index], transposed);
  }
  placed output(std::size_t index) const {
    return operand(steps_.raw_output(index), steps_.operands.outputs[index], false);
  }
  placed scores(const placed& buffer, bool transposed = false) const {
    return buffer.as(matrices({heads_, rows_, op_.keys()}, op_.type, transposed));
  }

  dnnl::post_ops scaled() const {
    dnnl::post_ops then;
    append_scale(then, 1 / std::sqrt(static_cast<float>(op_.head_dim)));
    return then;
  }

  softmax_call add_weights() {
    // They are kept in the type of the queries, where integers would round them to 0 or 1.
    if (!format_of(op_.type).floating)
      throw unsupported("no CPU kernel runs attention in " + std::string{name_of(op_.type)});
    add_matmul(steps_, input(0), input(1, true), scores(weights_), scaled());
    const attention_band band = op_.band();
    // Finite, also in f16, so that a row with no key gives no NaN; it is zeroed afterwards.
    if (band.pairs() != op_.q_len * op_.keys()) add_masking(-6e4);
    softmax_call call{steps_, weights_, weights_};
    if (band.last < 0 || band.first + op_.q_len > op_.keys()) add_masking(0);
    return call;
  }

  void add_masking(double value) {
    host_tensor filler{{op_.keys(), op_.type}};
    for (std::int64_t key = 0; key < op_.keys(); ++key) filler.set(key, value);
    const auto mask = [filler, band = op_.band(), offset = weights_.offset,
                       rows = (heads_ * rows_).to_dim().value()](std::byte* block) {
      const std::int64_t keys = band.keys;
      const std::int64_t size = plain_size_of(filler.spec.type);
      for (std::int64_t row = 0; row < rows; ++row) {
        std::byte* start = block + offset + row * keys * size;
        const auto first = std::clamp<std::int64_t>(row % band.queries + band.first, 0, keys);
        const auto end = std::clamp<std::int64_t>(row % band.queries + band.last + 1, first, keys);
        std::copy_n(filler.data.data(), first * size, start);
        std::copy_n(filler.data.data(), (keys - end) * size, start + end * size);
      }
    };
    steps_.add_loop(mask, "mask");
  }

  plan& steps_;
  const attention<>& op_;
  std::size_t first_input_;
  dim heads_, rows_;
  layout score_rows_;
  placed weights_;
  softmax_call softmax_;
};

inline bool build(plan& steps, const attention<>& op) {
  if (op.save_stats) return false;
  unfused_attention{steps, op, 0}.add_forward();
  return true;
}

inline bool build_backward(plan& steps, const attention<>& op) {
  unfused_attention{steps, op, 1}.add_backward();
  return true;
}

}  // namespace opcost::cpu::detail
