#include <doctest/doctest.h>

#include <opcost/ops.hpp>
#include <set>
#include <tuple>

#include "support/errors.hpp"
#include "support/random_ops.hpp"

using namespace opcost;

namespace {

constexpr gemm<bf16> small_gemm{.m = 13, .n = 17, .k = 53};
static_assert(cost_of(small_gemm).flops == flops{23426});
static_assert(cost_of(small_gemm).read + cost_of(small_gemm).written == bytes{3622});
static_assert(label_of(small_gemm) == "gemm_13x17x53");
static_assert(output_shape(small_gemm) == shape{13, 17});
static_assert(cost_of(backward(small_gemm)).flops == flops{2 * 23426});

/// Walks every multiply-add of [i, j, m, k] @ [i, j, k, n], where a batch size of 1 is reused.
cost matmul_by_loop(const shape& lhs, const shape& rhs) {
  using index = std::tuple<std::int64_t, std::int64_t, std::int64_t, std::int64_t>;
  std::set<index> left;
  std::set<index> right;
  std::set<index> result;
  cost total;
  for (std::int64_t i = 0; i < std::max(lhs[0], rhs[0]); ++i) {
    for (std::int64_t j = 0; j < std::max(lhs[1], rhs[1]); ++j) {
      for (std::int64_t m = 0; m < lhs[2]; ++m) {
        for (std::int64_t n = 0; n < rhs[3]; ++n) {
          for (std::int64_t k = 0; k < lhs[3]; ++k) {
            total.flops += 2_flops;
            left.insert({i % lhs[0], j % lhs[1], m, k});
            right.insert({i % rhs[0], j % rhs[1], k, n});
            result.insert({i, j, m, n});
          }
        }
      }
    }
  }
  total.read = {2 * left.size() + right.size()};
  total.written = {4 * result.size()};
  return total;
}

}  // namespace

TEST_CASE("matmul counts what a loop over its broadcast operands does") {
  testing::random_ops draw{7};
  for (int i = 0; i < 100; ++i) {
    const shape sizes = draw.dims(5, 1, 4);
    const auto kept = [&](int axis) { return draw.coin() ? sizes[axis] : dim{1}; };
    const shape lhs{kept(0), kept(1), sizes[2], sizes[3]};
    const shape rhs{kept(0), kept(1), sizes[3], sizes[4]};
    const matmul<bf16, i8, f32> op{lhs, rhs};
    CHECK(cost_of(op) == matmul_by_loop(lhs, rhs));
    CHECK(cost_of(backward(op)).flops == 2 * cost_of(op).flops);
    CHECK(outputs_of(backward(op)) == output_list{lhs, rhs});

    const gemm<bf16, i8, f32> single{sizes[2], sizes[4], sizes[3], draw.coin(), draw.coin()};
    CHECK(cost_of(single) ==
          matmul_by_loop({1, 1, sizes[2], sizes[3]}, {1, 1, sizes[3], sizes[4]}));
    CHECK(cost_of(single) == cost_of(single.as_product()));

    const bmm<bf16, i8, f32> batched{
        .batch = sizes[0], .m = sizes[2], .n = sizes[4], .k = sizes[3], .broadcast_b = true};
    CHECK(cost_of(batched) ==
          matmul_by_loop({1, sizes[0], sizes[2], sizes[3]}, {1, 1, sizes[3], sizes[4]}));
  }
}

TEST_CASE("gemm's short cut agrees with the general formula at its edge, in every type") {
  for (int type = 0; name_of(static_cast<dtype>(type)) != nullptr; ++type) {
    for (const int size : {(1 << 21) - 1, (1 << 21) + 2}) {
      gemm<> op{
          .m = size, .n = size - 1, .k = size - 2, .a = dtype::f64, .b = static_cast<dtype>(type)};
      if (format_of(op.b).complex) op.c = op.b;
      CHECK(cost_of(op) == cost_of(op.as_product()));
    }
  }
}

TEST_CASE("matmul drops the dimension of a vector") {
  CHECK(output_shape(matmul<f32>{5, 5}) == shape{});
  CHECK(output_shape(matmul<f32>{5, {2, 5, 7}}) == shape{2, 7});
  CHECK(output_shape(matmul<f32>{{2, 3, 5}, 5}) == shape{2, 3});
  CHECK(cost_of(matmul<f32>{5, 5}) == cost{10_flops, 40_B, 4_B});
  CHECK(cost_of(gemv<f32>{.m = 3, .k = 5}) == cost{30_flops, 80_B, 12_B});
  CHECK(outputs_of(backward(gemv<f32>{.m = 3, .k = 5})) == output_list{shape{3, 5}, shape{5}});
}

TEST_CASE("a bias is read at its own size, and is vector work") {
  const auto operands = bytes{(3 * 7 + 7 * 5) * 4};
  CHECK(cost_of(linear<f32>{3, 5, 7, true}) ==
        cost{210_flops, operands + 20_B, 60_B, 15_flops, 120_B});
  CHECK(cost_of(addmm<f32>{3, 5, 7}).read == operands + 20_B);
  CHECK(cost_of(addmm<f32>{3, 5, 7, shape{1, 1}}).read == operands + 4_B);
  CHECK(cost_of(baddbmm<f32>{2, 3, 5, 7}) ==
        cost{420_flops, 2 * operands + 120_B, 120_B, 30_flops, 240_B});
  CHECK(cost_of(addbmm<f32>{2, 3, 5, 7}) ==
        cost{420_flops, 2 * operands + 60_B, 60_B, 15_flops, 120_B});
}

TEST_CASE("a linear layer's backward pass is two products and the bias's sum") {
  const auto gradients = backward(linear<f32>{.m = 3, .n = 5, .k = 7, .bias = true});
  CHECK(outputs_of(gradients) == output_list{shape{3, 7}, shape{5, 7}, shape{5}});
  CHECK(cost_of(gradients).flops == 420_flops);
  CHECK(cost_of(gradients).vector_flops == 15_flops);
  CHECK(cost_of(gradients).written == bytes{(21 + 35 + 5) * 4});
  int steps = 0;
  for_each_step(gradients, [&](const auto& /*step*/) { ++steps; });
  CHECK(steps == 3);
}

TEST_CASE("gemm charges a whole scale for a partly filled block") {
  const gemm<bf16, mxfp4> op{.m = 3, .n = 5, .k = 40};
  CHECK(cost_of(op).read == bytes{3 * 40 * 2} + bytes{5 * (20 + 2)});
}

TEST_CASE("dynamic types give the same cost, and follow the first") {
  CHECK(cost_of(gemm<>{.m = 13, .n = 17, .k = 53, .a = dtype::bf16}) == cost_of(small_gemm));
  CHECK(cost_of(to_dynamic(gemm<bf16, q4_0, f32>{2, 3, 32})) ==
        cost{384_flops, bytes{128 + 54}, 24_B});
  OPCOST_CHECK_ERROR("set the element type", cost_of(gemm<>{1, 2, 3}));
}

TEST_CASE("an error states the rule, and the fields with their values") {
  OPCOST_CHECK_ERROR("must not be negative (got m=1 n=2 k=-3", cost_of(gemm<f32>{1, 2, -3}));
  OPCOST_CHECK_ERROR("overflows 2^128 (got m=9223372036854775807",
                     cost_of(gemm<f32>{INT64_MAX, INT64_MAX, 9}));
  OPCOST_CHECK_ERROR("rows (got lhs=3x5 rhs=4x7", cost_of(matmul<f32>{{3, 5}, {4, 7}}));
  OPCOST_CHECK_ERROR("must broadcast", output_shape(matmul<f32>{{2, 3, 5}, {3, 5, 7}}));
  OPCOST_CHECK_ERROR("bias must broadcast", backward(addmm<f32>{3, 5, 7, 3}));
  OPCOST_CHECK_ERROR("active must be",
                     cost_of(grouped_gemm<f32>{.groups = 8, .m = 2, .n = 1, .k = 1, .active = 3}));
  CHECK_FALSE(check(bmm<f32>{-1, 1, 1, 1}).ok());
}

TEST_CASE("a user's struct needs only cost()") {
  struct rotary {
    dim tokens;
    constexpr opcost::cost cost() const { return {.flops = {6 * tokens}, .read = {8 * tokens}}; }
  };
  static_assert(op<rotary> && !op<int>);
  static_assert(cost_of(rotary{4}).flops == 24_flops);
  const sequence<gemm<bf16>, rotary> both{"projection", small_gemm, rotary{4}};
  CHECK(cost_of(both).vector_flops == 24_flops);
  CHECK(label_of(rotary{4}) == "custom");
}
