#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <opcost/measure/output_check.hpp>

#include "support/errors.hpp"
#include "support/random_ops.hpp"

using namespace opcost;

namespace {

using values = std::vector<double>;

values computed(const any_op& operation, const std::vector<values>& given) {
  std::vector<host_tensor> inputs = random_inputs(operation);
  for (std::size_t i = 0; i < given.size(); ++i) {
    for (std::size_t j = 0; j < given[i].size(); ++j)
      inputs[i].set(static_cast<std::int64_t>(j), given[i][j]);
  }
  const host_tensor output = reference_outputs(operation, inputs).front();
  values result;
  for (std::int64_t i = 0; i < output.size(); ++i) result.push_back(output.get(i));
  return result;
}

/// Checks the first gradient against finite differences of the forward loops.
void check_first_gradient(const any_op& forward) {
  INFO(forward.description());
  const std::vector<host_tensor> all = random_inputs(forward.backward());
  const host_tensor gradient = reference_outputs(forward.backward(), all).front();
  const auto loss = [&](std::int64_t index, double nudge) {
    std::vector<host_tensor> inputs{all.begin() + 1, all.end()};
    inputs[0].set(index, inputs[0].get(index) + nudge);
    const host_tensor output = reference_outputs(forward, inputs).front();
    double sum = 0;
    for (std::int64_t i = 0; i < output.size(); ++i) sum += output.get(i) * all[0].get(i);
    return sum;
  };
  for (std::int64_t i = 0; i < gradient.size(); ++i) {
    CHECK(gradient.get(i) ==
          doctest::Approx((loss(i, 1e-6) - loss(i, -1e-6)) / 2e-6).epsilon(1e-5));
  }
}

unsigned bits_of(dtype type, double value) {
  host_tensor one{{1, type}};
  one.set(0, value);
  unsigned bits = 0;
  std::memcpy(&bits, one.data.data(), one.data.size());
  return bits;
}

}  // namespace

TEST_CASE("narrow floats have the bit patterns of their specifications") {
  CHECK(bits_of(dtype::f16, 1) == 0x3C00);
  CHECK(bits_of(dtype::f16, 65504) == 0x7BFF);
  CHECK(bits_of(dtype::f16, 65520) == 0x7C00);
  CHECK(bits_of(dtype::f16, 0x1p-24) == 1);
  CHECK(bits_of(dtype::f16, 1 + 0x1p-11) == 0x3C00);  // A tie goes to the even neighbour.
  CHECK(bits_of(dtype::bf16, -2) == 0xC000);
  CHECK(bits_of(dtype::f8e4m3, 1e9) == 0x7E);
  CHECK(bits_of(dtype::f8e5m2, 57344) == 0x7B);
  CHECK(bits_of(dtype::i8, -300) == 0x80);
  for (unsigned bits = 0; bits < 0x7F; ++bits) {
    const std::byte stored{static_cast<unsigned char>(bits)};
    CHECK(bits_of(dtype::f8e4m3, detail::decode(dtype::f8e4m3, &stored, 0)) == bits);
  }
}

TEST_CASE("random inputs are finite and never zero, in every type") {
  for (const dtype type : {dtype::f32, dtype::bf16, dtype::f8e5m2, dtype::i8}) {
    const host_tensor input = random_inputs(copy<>{.dims = 70000, .type = type}).front();
    int usable = 0;
    for (std::int64_t i = 0; i < input.size(); ++i) usable += int{std::isnormal(input.get(i))};
    CHECK(usable == 70000);
  }
}

TEST_CASE("the reference loops give values worked out by hand") {
  CHECK(computed(linear<f32>{1, 2, 3, true}, {{1, 2, 3}, {1, 0, 1, 0, 2, 0}, {10, 20}}) ==
        values{14, 24});
  CHECK(
      computed(conv<f32>{.batch = 1, .c_in = 1, .c_out = 1, .input = 3, .kernel = 2, .padding = 1},
               {{1, 2, 3}, {10, 1}}) == values{1, 12, 23, 30});
  CHECK(computed(conv<f32>{.batch = 1,
                           .c_in = 1,
                           .c_out = 1,
                           .input = 2,
                           .kernel = 2,
                           .stride = 2,
                           .transposed = true},
                 {{1, 2}, {10, 1}}) == values{10, 1, 20, 2});
  CHECK(
      computed(
          attention<f32>{
              .batch = 1, .q_heads = 1, .q_len = 2, .head_dim = 1, .mask = attention_mask::causal},
          {{1, 1}, {3, 3}, {2, 6}}) == values{2, 4});
  // Equal scores, so each query averages its own value and the one before.
  CHECK(computed(attention<f32>{.batch = 1,
                                .q_heads = 1,
                                .q_len = 4,
                                .head_dim = 1,
                                .mask = attention_mask::sliding_window,
                                .window = 2},
                 {{1, 1, 1, 1}, {3, 3, 3, 3}, {2, 6, 10, 20}}) == values{2, 4, 8, 15});
  // The first query comes before the first key.
  CHECK(computed(attention<f32>{.batch = 1,
                                .q_heads = 1,
                                .q_len = 3,
                                .kv_len = 2,
                                .head_dim = 1,
                                .mask = attention_mask::causal_bottom_right},
                 {{1, 1, 1}, {3, 3}, {2, 6}}) == values{0, 2, 4});
  CHECK(computed(rms_norm<f64>{.dims = 2}, {{3, -3}, {2, 5}})[1] == doctest::Approx(-5));
  CHECK(computed(quantize<f32>{.dims = 3}, {{0.25, 1, -1}}) == values{68, 127, -128});
  CHECK(computed(embedding<f32>{2, 2, 3}, {{1, 2, 3, 4}, {1, 1, 0}}) == values{3, 4, 3, 4, 1, 2});
}

TEST_CASE("reference gradients agree with finite differences") {
  for (int function = 0; function < static_cast<int>(pointwise::custom); ++function) {
    elementwise<> op = testing::random_ops{11}.any_elementwise(static_cast<pointwise>(function));
    op.type = dtype::f64;
    if (op.has_gradient(0)) check_first_gradient(op);
  }
  check_first_gradient(conv<f64>{
      .batch = 1, .c_in = 2, .c_out = 4, .input = 5, .kernel = 3, .stride = 2, .groups = 2});
  check_first_gradient(attention<f64>{1, 2, 1, 3, 4, 2, 3, attention_mask::causal_bottom_right, 2});
  check_first_gradient(softmax<f64>{{2, 3}, 0, true});
  check_first_gradient(layer_norm<f64>{{2, 5}});
  check_first_gradient(rms_norm<f64>{{2, 5}});
  check_first_gradient(batch_norm<f64>{{3, 2, 2}, true});
  check_first_gradient(pool<f64>{1, 2, 5, 2});
  check_first_gradient(reduction<f64>{{2, 3}, 1, reducer::prod});
}

TEST_CASE("the output check fails on a wrong value, a NaN or another type") {
  const any_op operation = gemm<f32>{3, 5, 7};
  const std::vector<host_tensor> expected = reference_outputs(operation, random_inputs(operation));
  std::vector<host_tensor> actual = expected;
  CHECK(compare_outputs(operation, actual, expected).passed());
  actual[0].set(14, expected[0].get(14) + 0.01);
  CHECK_FALSE(compare_outputs(operation, actual, expected).passed());
  actual[0].set(14, std::nan(""));
  CHECK_FALSE(compare_outputs(operation, actual, expected).passed());
  actual[0] = host_tensor{{{3, 5}, dtype::f64}};
  for (std::int64_t i = 0; i < 15; ++i) actual[0].set(i, expected[0].get(i));
  CHECK_FALSE(compare_outputs(operation, actual, expected).passed());
  OPCOST_CHECK_ERROR("not those of operands_of", reference_outputs(operation, expected));
}

TEST_CASE("no kernel stands in for another format or another type of arithmetic") {
  const auto refusal = [](const any_op& op) {
    return testing::error_from<unsupported>([&] { random_inputs(op); });
  };
  for (const dtype type :
       {dtype::q4_k, dtype::c64, dtype_of(dtype::f16, {.block = 4, .scale_bytes = 1})})
    CHECK(testing::contains(refusal(gemm<>{.m = 2, .n = 3, .k = 4, .a = type}),
                            to_text(type).c_str()));
  const auto check_refused = [&](auto op) {
    op.compute = dtype::f32;
    CHECK(refusal(op) == "no error");
    op.compute = dtype::i8;
    CHECK(testing::contains(refusal(op), "f32 by f32 in i8"));
    CHECK(testing::contains(refusal(any_op{op}.backward()), "f32 by f32 in i8"));
  };
  check_refused(grouped_gemm<>{.groups = 1, .m = 2, .n = 3, .k = 4, .a = dtype::f32});
  check_refused(
      conv<>{.batch = 1, .c_in = 2, .c_out = 3, .input = 4, .kernel = 1, .type = dtype::f32});
  CHECK(
      testing::contains(refusal(gemm<f32>{.m = 2, .n = 3, .k = 4, .compute = dtype::i8}), "in i8"));
}
