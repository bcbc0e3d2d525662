#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <opcost/ops.hpp>
#include <opcost/workload/any_op.hpp>

namespace opcost::detail::sweeping {

/// Draws operators like those of real models. It has its own generator (SplitMix64), because the
/// standard's distributions differ between libraries and a sweep should not.
class random_shapes {
 public:
  /// `reach` stretches the largest token and batch counts: 1 for a CPU core, more for a GPU.
  random_shapes(std::uint64_t seed, std::int64_t reach) : state_(seed), reach_(reach) {}

  std::size_t below(std::size_t limit) { return static_cast<std::size_t>(next() % limit); }

  any_op matmul(dtype type) {
    const std::int64_t m = chance(0.25) ? size(1, 8, 1) : size(8, 1024 * reach_, 8);
    const std::int64_t n = size(64, reach_ > 1 ? 16384 : 8192, 64);
    const std::int64_t k = size(64, reach_ > 1 ? 16384 : 8192, 64);
    if (format_of(type).bits <= 8) return narrow_linear(m, n, k, type);
    if (chance(0.6)) return linear<>{.m = m, .n = n, .k = k, .bias = chance(0.5), .a = type};
    if (chance(0.25))
      return gemm<>{.m = size(4, 128, 1), .n = size(4, 128, 1), .k = size(4, 128, 1), .a = type};
    if (chance(0.6)) return gemm<>{.m = m, .n = n, .k = k, .trans_a = chance(0.25), .a = type};
    return bmm<>{.batch = size(2, 64, 1),
                 .m = size(8, 1024, 8),
                 .n = size(32, 1024, 16),
                 .k = size(32, 512, 16),
                 .trans_b = chance(0.5),
                 .a = type};
  }

  /// As with 3,137 tokens or a vocabulary of 50,257: some rows do not start on 16 bytes.
  any_op unaligned_matmul(dtype type) {
    const bool in_k = chance(0.5);
    const std::int64_t m = size(16, 512 * reach_, 8);
    const std::int64_t n = size(64, 8192, 64) + (in_k ? 0 : remainder());
    const std::int64_t k = size(64, 8192, 64) + (in_k ? remainder() : 0);
    return gemm<>{.m = m, .n = n, .k = k, .trans_b = chance(0.5), .a = type};
  }

  /// As in decoding one sequence. Few of `matmul`'s shapes are both so thin and so large.
  any_op single_row(dtype type) {
    const std::int64_t n = size(512, 8192, 64);
    const std::int64_t k = size(512, 8192, 64);
    if (format_of(type).bits <= 8) return narrow_linear(1, n / 2, k / 2, type);
    if (chance(0.7)) return linear<>{.m = 1, .n = n, .k = k, .a = type};
    return gemm<>{.m = 1, .n = n, .k = k, .a = type};
  }

  any_op convolution(dtype type) {
    const bool stem = chance(0.1);
    const std::int64_t side = stem ? size(32, 256, 8) : size(6, 112, 1);
    const std::int64_t taps = stem ? pick({3, 5, 7}) : pick({1, 1, 1, 3, 3, 3, 3, 5});
    conv<> op{.batch = size(1, 4 * reach_, 1),
              .c_in = stem ? 3 : size(16, 1024, 16),
              .c_out = size(16, stem ? 128 : 1024, 16),
              .input = {side, side},
              .kernel = taps,
              .stride = chance(stem ? 0.7 : 0.2) ? 2 : 1,
              .padding = taps / 2,
              .type = type};
    if (stem || chance(0.65)) {
      if (!stem && taps > 1 && chance(0.2)) op.groups = op.c_out = op.c_in;
      return op;
    }
    const bool data = chance(0.5);
    return conv_backward<>{op, data, !data};
  }

  /// A layer of a ResNet's kind, whose image shrinks as its channels grow, in either layout.
  any_op residual_convolution(dtype type) {
    const std::int64_t shrink = pick({1, 2, 4, 8});
    const std::int64_t side = pick({48, 56, 56, 64, 96}) / shrink;
    const std::int64_t width = pick({64, 64, 96, 128}) * shrink;
    const std::int64_t taps = pick({1, 3});
    const std::int64_t expansion = taps == 1 ? 4 : 1;
    const bool widens = chance(0.5);
    const conv<> op{.batch = size(4, 16 * reach_, 4),
                    .c_in = widens ? width : expansion * width,
                    .c_out = widens ? expansion * width : width,
                    .input = {side, side},
                    .kernel = taps,
                    .stride = chance(0.15) ? 2 : 1,
                    .padding = taps / 2,
                    .type = type,
                    .channels_last = chance(0.6)};
    if (chance(0.5)) return op;
    const bool data = chance(0.5);
    return conv_backward<>{op, data, !data};
  }

  any_op prefill(dtype type) {
    attention<> op = heads(type);
    op.batch = size(1, 2 * reach_, 1);
    op.q_len = size(16, reach_ > 1 ? 8192 : 1024, 16);
    if (reach_ > 1 || chance(0.5)) op.mask = attention_mask::causal;
    return op;
  }

  any_op decode(dtype type) {
    attention<> op = heads(type);
    op.batch = size(1, 4 * reach_, 1);
    op.kv_len = size(64, 8192, 64);
    return op;
  }

  any_op windowed_prefill(dtype type) {
    attention<> op = heads(type);
    op.batch = size(1, reach_, 1);
    op.window = size(128, 2048, 128);
    op.q_len = op.window.value() * size(2, 8, 1);
    op.mask = attention_mask::causal;
    return op;
  }

  any_op attention_gradient(dtype type) { return prefill(type).backward(); }

  any_op pointwise_op(dtype type) {
    const shape dims = rows();
    if (chance(0.3))
      return elementwise<>{
          .function = pick({pointwise::add, pointwise::mul}), .x = dims, .y = dims, .type = type};
    const pointwise function =
        pick({pointwise::relu, pointwise::relu, pointwise::mul, pointwise::gelu, pointwise::silu,
              pointwise::tanh, pointwise::gelu_tanh});
    return elementwise<>{.function = function, .x = dims, .type = type};
  }

  any_op softmax_op(dtype type) { return softmax<>{.dims = rows(), .type = type}; }

  any_op unaligned_softmax(dtype type) { return softmax<>{.dims = odd_rows(), .type = type}; }

  any_op norm(dtype type) {
    if (chance(0.4)) return layer_norm<>{.dims = rows(), .type = type};
    if (chance(0.6)) return rms_norm<>{.dims = rows(), .type = type};
    const std::int64_t side = size(6, 112, 1);
    return batch_norm<>{.dims = {size(1, 4 * reach_, 1), size(16, 512, 16), side, side},
                        .training = chance(0.5),
                        .type = type,
                        .param_type = dtype::f32};
  }

  any_op pooling_op(dtype type) {
    const std::int64_t side = size(8, 128, 2);
    return pool<>{.batch = size(1, 4 * reach_, 1),
                  .channels = size(16, 512, 16),
                  .input = {side, side},
                  .kernel = pick({2, 3}),
                  .stride = 2,
                  .function = pick({pooling::max, pooling::avg}),
                  .type = type};
  }

  any_op reduction_op(dtype type) {
    return reduction<>{.dims = rows(),
                       .axes = shape{-1},
                       .function = pick({reducer::sum, reducer::mean}),
                       .type = type};
  }

  any_op lookup(dtype type) {
    return embedding<>{
        .rows = 256, .width = size(64, 4096, 64), .indices = size(32, 512, 1), .type = type};
  }

  any_op movement(dtype type) {
    if (chance(0.3)) return fill<>{.dims = {size(16, 8192 * reach_, 1), 1024}, .type = type};
    return copy<>{.dims = rows(), .type = type};
  }

  /// It converts, because a plain copy is one run of bytes and has no rows.
  any_op unaligned_copy(dtype type) {
    return copy<>{.dims = odd_rows(), .type = type, .out_type = dtype::f32};
  }

  /// In the one layout, and with the output types, that libraries offer for 8-bit operands.
  static any_op narrow_linear(std::int64_t m, std::int64_t n, std::int64_t k, dtype type) {
    const dtype out = format_of(type).floating ? dtype::bf16 : dtype::i32;
    return linear<>{.m = m, .n = n, .k = k, .a = type, .c = out};
  }

 private:
  std::uint64_t next() {
    std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94D049BB133111EBU;
    return mixed ^ (mixed >> 31U);
  }

  double uniform() { return static_cast<double>(next() >> 11U) * 0x1p-53; }
  bool chance(double share) { return uniform() < share; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  /// Even on a logarithmic scale. Models favour powers of two, and caches treat them differently.
  std::int64_t size(std::int64_t least, std::int64_t most, std::int64_t step) {
    const double exponent = std::lerp(std::log2(least), std::log2(most), uniform());
    const double drawn = std::exp2(chance(0.4) ? std::round(exponent) : exponent);
    return std::max<std::int64_t>(std::llround(drawn / static_cast<double>(step)), 1) * step;
  }

  shape rows() { return {size(1, 8192 * reach_, 1), size(32, 8192, 32)}; }

  /// Leaves rows of 16-bit elements aligned to 2, 4 or 8 bytes.
  std::int64_t remainder() { return pick({1, 1, 2, 4}); }

  shape odd_rows() { return {size(1, 8192 * reach_, 1), size(32, 8192, 32) + remainder()}; }

  attention<> heads(dtype type) {
    const std::int64_t kv_heads = size(1, 16, 1);
    return {.batch = 1,
            .q_heads = kv_heads * pick({1, 1, 2, 4, 8}),
            .kv_heads = kv_heads,
            .q_len = 1,
            .head_dim = pick({64, 128}),
            .type = type};
  }

  std::uint64_t state_;
  std::int64_t reach_;
};

}  // namespace opcost::detail::sweeping
