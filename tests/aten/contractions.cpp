#include <cstdint>
#include <support/errors.hpp>
#include <vector>

#include "calls.hpp"

using namespace opcost;
using namespace opcost::testing;

TEST_CASE("a matmul's strides give its layout and what it reads") {
  const any_op turned = exactly("aten::mm", {dense({13, 53}), strided({53, 17}, {1, 53})});
  REQUIRE(turned.get_if<gemm<>>() != nullptr);
  CHECK_FALSE(turned.get_if<gemm<>>()->trans_a);
  CHECK(turned.get_if<gemm<>>()->trans_b);

  const any_op shared = exactly("bmm", {strided({3, 13, 53}, {0, 53, 1}), dense({3, 53, 17})});
  CHECK(shared.get_if<bmm<>>()->broadcast_a);
  CHECK(flops_in(shared) == 2 * 3 * 13 * 17 * 53);
  CHECK(read_by(shared) == 4 * (13 * 53 + 3 * 53 * 17));
}

TEST_CASE("out_dtype and the older order of _scaled_mm set the type of the result") {
  const auto a = dense({3, 5}, dtype::bf16);
  const auto b = dense({5, 7}, dtype::bf16);
  CHECK(written_by(exactly("mm", {a, b, given("6")})) == 3 * 7 * 4);
  const any_op unbiased = exactly("addmm", {dense(7), a, b, given("6"), given("0"), given("1")});
  CHECK(read_by(unbiased) == 2 * (3 * 5 + 5 * 7));
  CHECK(written_by(unbiased) == 3 * 7 * 4);

  const any_op scaled =
      exactly("_scaled_mm", {dense({3, 5}, dtype::f8e4m3), dense({5, 7}, dtype::f8e4m3),
                             dense(7, dtype::f16), given("5"), dense({}), dense({})});
  CHECK(read_by(scaled) == 3 * 5 + 5 * 7 + 2 * 7 + 4 + 4);
  CHECK(written_by(scaled) == 3 * 7 * 2);
}

TEST_CASE("TF32 applies to f32 contractions alone, and moves the same bytes") {
  aten::call product{.name = "mm", .arguments = {dense({3, 5}), dense({5, 7})}, .tf32 = true};
  const any_op op = aten::operators().map(product).op;
  CHECK(*op.compute_type() == dtype::tf32);
  CHECK(read_by(op) + written_by(op) == 4 * (15 + 35 + 21));
  product.name = "relu";
  product.arguments.pop_back();
  CHECK(*aten::operators().map(product).op.compute_type() == dtype::f32);
}

TEST_CASE("grouped products count every row once, and their routing is an estimate") {
  const auto offsets = dense(4, dtype::i32);
  const aten::mapped_call rows = mapped("_grouped_mm", {dense({9, 5}), dense({4, 5, 7}), offsets});
  CHECK(rows.costed);
  CHECK_FALSE(rows.op.cost().exact);
  CHECK(flops_in(rows.op) == 2 * 9 * 5 * 7);
  const any_op weights = mapped("_grouped_mm", {dense({5, 9}), dense({9, 7}), offsets}).op;
  CHECK(flops_in(weights) == 2 * 9 * 5 * 7);
  CHECK(output_shape(weights) == shape{4, 5, 7});
}

TEST_CASE("every level of a convolution gives the same operator") {
  const auto x = dense({2, 6, 9, 7});
  const auto w = dense({4, 3, 3, 2});
  const auto stride = given("[2, 1]");
  const auto padding = given("[1, 0]");
  const auto dilation = given("[1, 2]");
  const auto groups = given("2");
  const any_op outer = exactly("conv2d", {x, w, omitted(), stride, padding, dilation, groups});
  CHECK(flops_in(outer) == 2 * (2 * 4 * 5 * 5) * (3 * 3 * 2));
  for (const any_op& inner :
       {exactly("convolution", {x, w, omitted(), stride, padding, dilation, given("False"),
                                given("[0, 0]"), groups}),
        exactly("cudnn_convolution", {x, w, padding, stride, dilation, groups}),
        exactly("miopen_convolution", {x, w, omitted(), padding, stride, dilation, groups})}) {
    CHECK(inner.description() == outer.description());
  }
}

TEST_CASE("padding 'same' keeps the size, also under an even kernel") {
  const any_op op = exactly(
      "conv2d", {dense({1, 2, 9, 7}), dense({3, 2, 4, 3}), omitted(), given("[1]"), given("same")});
  CHECK(output_shape(op) == shape{1, 3, 9, 7});
  CHECK(flops_in(op) == 2 * (3 * 9 * 7) * (2 * 4 * 3));
  CHECK(read_by(op) == 4 * (2 * 9 * 7 + 3 * 2 * 4 * 3));
}

TEST_CASE("without its stride, only a convolution's backward pass can be counted") {
  for (int size = 7; size < 16; ++size) {
    for (int stride = 1; stride < 5; ++stride) {
      for (const int kernel : {1, 3, 7}) {
        const int out = (size + kernel / 2 * 2 - kernel) / stride + 1;
        std::vector arguments{dense({2, 6, size}), dense({2, 4, out}), dense({4, 3, kernel})};
        arguments.resize(11, aten::argument::unknown());
        const aten::mapped_call result = mapped("cudnn_convolution_backward", arguments);
        CHECK(flops_in(result.op) == 2 * 2 * (2 * 4 * out) * (3 * kernel));
        CHECK_FALSE(result.op.cost().exact);
      }
    }
  }
  std::vector forward{dense({2, 6, 9}), dense({4, 6, 3})};
  forward.resize(9, aten::argument::unknown());
  CHECK_FALSE(mapped("convolution", forward).costed);
  CHECK(mapped("convolution", forward).reason == "stride was not recorded");
}

TEST_CASE("attention kernels count the pairs that a loop over their mask counts") {
  const auto pairs = [](int queries, int keys, int diagonal, int left, int right) {
    std::int64_t seen = 0;
    for (int i = 0; i < queries; ++i) {
      for (int j = 0; j < keys; ++j) {
        const int ahead = j - i - diagonal;
        seen += int{(left < 0 || ahead >= -left) && (right < 0 || ahead <= right)};
      }
    }
    return seen;
  };
  for (const int queries : {3, 5, 8}) {
    const auto q = dense({2, queries, 4, 16});
    const auto kv = dense({2, 5, 2, 16});
    for (int left = -1; left < 7; ++left) {
      for (int right = -1; right < 10; ++right) {
        std::vector flash{q, kv, kv};
        flash.resize(15);
        flash[11] = given(std::to_string(left));
        flash[12] = given(std::to_string(right));
        CHECK(flops_in(exactly("_flash_attention_forward", flash)) ==
              pairs(queries, 5, 5 - queries, left, right) * 2 * 2 * 4 * (16 + 16));
      }
      for (const int type : {1, 2}) {
        std::vector efficient{q, q, kv, kv, omitted(), q};
        efficient.resize(20);
        efficient[14] = given(std::to_string(type));
        if (left >= 0) efficient[18] = given(std::to_string(left + 1));
        CHECK(flops_in(exactly("_efficient_attention_backward", efficient)) ==
              pairs(queries, 5, type == 2 ? 5 - queries : 0, left, 0) * 2 * 2 * 4 * 5 * 16);
      }
    }
  }
}

TEST_CASE("attention is inexact where its mask or its lengths were not recorded") {
  const auto qkv = dense({1, 2, 8, 4});
  const aten::mapped_call unmasked =
      mapped("_scaled_dot_product_flash_attention", {qkv, qkv, qkv, given(""), given("")});
  CHECK(flops_in(unmasked.op) == 2048);
  CHECK(unmasked.reason == "is_causal was not recorded");

  const auto tokens = dense({24, 2, 4});
  const auto starts = dense(4, dtype::i32);
  const aten::mapped_call packed =
      mapped("_flash_attention_forward", {tokens, tokens, tokens, starts, starts});
  CHECK(flops_in(packed.op) == 3 * 2048);
  CHECK(contains(packed.reason, "equally long"));
}

TEST_CASE("quantised products take their sizes from whatever shows them") {
  const any_op packed = exactly("_weight_int4pack_mm",
                                {dense({3, 128}, dtype::bf16), dense({2, 1, 32, 4}, dtype::i32),
                                 given("32"), dense({4, 16, 2}, dtype::bf16)});
  CHECK(flops_in(packed) == 2 * 3 * 16 * 128);
  CHECK(read_by(packed) == 2 * 3 * 128 + 16 * 128 / 2 + 2 * 128);
  CHECK(written_by(packed) == 2 * 3 * 16);

  const auto recipe = given("[1]");
  const any_op scaled = exactly(
      "_scaled_mm_v2", {dense({3, 7}, dtype::f8e4m3), dense({7, 5}, dtype::f8e4m3), list_of({3}),
                        recipe, recipe, list_of({5}), recipe, recipe, omitted(), given("15")});
  CHECK(scaled.cost() == cost{.flops = {210}, .read = {21 + 35 + 4 * 8}, .written = {2 * 15}});
}

TEST_CASE("a fused LSTM counts each weight matrix once for each token") {
  // 5 steps of 3 sequences, 7 features in, 2 hidden: the four gates make 8 rows.
  const auto x = dense({5, 3, 7});
  const auto state = dense({1, 3, 2});
  const auto weights = list_of({{8, 7}, {8, 2}, 8, 8});
  constexpr int forward = 15 * (2 * 8 * 7 + 2 * 8 * 2);
  const any_op on_gpu = mapped("_cudnn_rnn", {x, weights, given("4"), dense(88), state, state}).op;
  CHECK(flops_in(on_gpu) == forward);
  CHECK(on_gpu.family() == family::matmul);
  CHECK(read_by(on_gpu) == 4 * (105 + 88 + 12));
  CHECK(written_by(on_gpu) == 4 * (30 + 12));
  CHECK(flops_in(mapped("mkldnn_rnn_layer",
                        {x, dense({8, 7}), dense({8, 2}), dense(8), dense(8), state, state})
                     .op) == forward);
  const auto gradients = [&](const char* mask) {
    const auto y = dense({5, 3, 2});
    return mapped("_cudnn_rnn_backward",
                  {x, weights, given("4"), dense(88), state, state, y, y, given(mask)});
  };
  CHECK(flops_in(gradients("[True, False, False, True]").op) == 2 * forward);
  CHECK(flops_in(gradients("[True, False, False, False]").op) == forward);
}

TEST_CASE("einsum counts its contractions from left to right") {
  const auto einsum = [](const char* equation, const std::vector<shape>& operands) {
    return exactly("einsum", {given(equation), list_of(operands)});
  };
  const any_op scores = einsum("bhqd,bhkd->bhqk", {{2, 3, 5, 11}, {2, 3, 7, 11}});
  CHECK(flops_in(scores) == 2 * 6 * 5 * 7 * 11);
  CHECK(read_by(scores) == 4 * 6 * (5 + 7) * 11);
  CHECK(output_shape(scores) == shape{2, 3, 5, 7});
  CHECK(scores.family() == family::matmul);

  CHECK(output_shape(einsum("kj, ji", {{3, 5}, {5, 7}})) == shape{7, 3});
  const any_op stretched = einsum("...ij,...jk->...ik", {{4, 1, 3, 5}, {2, 5, 7}});
  CHECK(output_shape(stretched) == shape{4, 2, 3, 7});
  CHECK(flops_in(stretched) == 2 * 8 * 3 * 5 * 7);
  CHECK(flops_in(einsum("ij,jk,kl->il", {{2, 3}, {3, 5}, {5, 7}})) ==
        2 * (2 * 3 * 5) + 2 * (2 * 5 * 7));
  // `i` is summed away before the product.
  CHECK(flops_in(einsum("ij,jk->k", {{3, 5}, {5, 7}})) == 2 * 5 * 7);

  CHECK(einsum("i,j->ij", {3, 5}).family() == family::elementwise);
  CHECK(einsum("ij->ji", {{3, 5}}).cost() == cost{});
  CHECK(read_by(einsum("ii", {{5, 5}})) == 4 * 5);

  for (const char* wrong : {"ij->i", "ij,jk->il", "ij,ik->jk", "i,jk", "i1,jk", "ij,jk->ii", ""})
    CHECK_FALSE(mapped("einsum", {given(wrong), list_of({{3, 5}, {5, 7}})}).costed);
}
