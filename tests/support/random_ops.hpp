#pragma once

#include <cstdint>
#include <opcost/ops.hpp>
#include <random>

namespace opcost::testing {

/// Small, valid, seeded descriptors in f32, for tests against loops and kernels.
class random_ops {
 public:
  explicit random_ops(std::uint64_t seed) : random_(seed) {}

  int between(int low, int high) {
    return low + static_cast<int>(random_() % static_cast<unsigned>(high - low + 1));
  }
  bool coin() { return between(0, 1) == 1; }

  shape dims(int rank, int low, int high) {
    shape result;
    for (int axis = 0; axis < rank; ++axis) result.push_back(between(low, high));
    return result;
  }

  /// A shape that broadcasts to `full`.
  shape narrowed(const shape& full) {
    shape result = full.slice(between(0, full.rank()), full.rank());
    for (int axis = 0; axis < result.rank(); ++axis) {
      if (between(0, 2) == 0) result.set(axis, 1);
    }
    return result;
  }

  product any_product() {
    const shape batch = dims(between(0, 2), 2, 3);
    product op{between(1, 9),   between(1, 9),   between(1, 9),
               narrowed(batch), narrowed(batch), coin() ? batch : narrowed(batch),
               coin(),          coin()};
    if (coin()) op.bias = narrowed(op.c_shape());
    return op;
  }

  conv<> any_conv() {
    return until_valid([&] {
      const int rank = between(1, 3);
      const int groups = between(1, 3);
      const bool transposed = coin();
      return conv<>{between(1, 2),
                    groups * between(1, 3),
                    groups * between(1, 3),
                    dims(rank, 1, rank == 3 ? 4 : 8),
                    dims(rank, 1, 3),
                    dims(rank, 1, 3),
                    dims(rank, 0, 2),
                    dims(rank, 1, 2),
                    groups,
                    transposed,
                    dims(rank, 0, transposed ? 1 : 0),
                    coin(),
                    dtype::f32};
    });
  }

  pool<> any_pool() {
    return until_valid([&] {
      const int rank = between(1, 3);
      return pool<>{between(1, 2),
                    between(1, 3),
                    dims(rank, 3, rank == 3 ? 5 : 9),
                    dims(rank, 1, 3),
                    dims(rank, 1, 3),
                    dims(rank, 0, 1),
                    dims(rank, 1, 2),
                    coin() ? pooling::max : pooling::avg,
                    coin(),
                    false,
                    dtype::f32};
    });
  }

  attention<> any_attention() {
    return until_valid([&] {
      const int kv_heads = between(1, 2);
      const auto mask = static_cast<attention_mask>(between(0, 4));
      const int reach = mask == attention_mask::none ? 0 : 12;
      return attention<>{between(1, 2),
                         kv_heads * between(1, 3),
                         kv_heads,
                         between(1, 9),
                         between(1, 9),
                         between(1, 6),
                         between(1, 6),
                         mask,
                         coin() ? 0 : between(0, reach),
                         coin() ? 0 : between(0, reach / 2),
                         false,
                         false,
                         dtype::f32};
    });
  }

  elementwise<> any_elementwise(pointwise function) {
    const shape full = dims(between(1, 3), 2, 5);
    const int tensors = between(traits_of(function).min_tensors, traits_of(function).max_tensors);
    elementwise<> op{
        .function = function, .x = between(0, 3) > 0 ? full : narrowed(full), .type = dtype::f32};
    if (tensors > 1) op.y = narrowed(full);
    if (tensors > 2) op.z = narrowed(full);
    return op;
  }

  reduction<> any_reduction() {
    reduction<> op{
        dims(between(1, 3), 1, 5), {}, static_cast<reducer>(between(0, 4)), coin(), dtype::f32};
    if (coin()) op.axes = between(-op.dims.rank(), op.dims.rank() - 1);
    return op;
  }

 private:
  template <class Draw>
  static auto until_valid(Draw draw) -> decltype(draw()) {
    while (true) {
      if (const auto op = draw(); op.check()) return op;
    }
  }

  std::mt19937_64 random_;
};

}  // namespace opcost::testing
