// Faults that users of other counters have reported, each with its value worked out by hand.

#include <doctest/doctest.h>

#include <array>
#include <cstdint>
#include <opcost/device/lookup.hpp>
#include <opcost/device/roofline.hpp>
#include <opcost/ops.hpp>

using namespace opcost;

TEST_CASE("each gradient of a grouped convolution costs what the forward pass does") {
  constexpr conv<f32> op{
      .batch = 1, .c_in = 8, .c_out = 8, .input = {6, 6}, .kernel = {3, 3}, .groups = 8};
  static_assert(cost_of(op).flops == 2304_flops);
  CHECK(cost_of(backward(op)).flops == 4608_flops);
}

TEST_CASE("a gemm and the same 1x1 convolution agree, in FLOPs and in MACs") {
  const gemm<f32> matrices{.m = 3, .n = 7, .k = 5};
  const conv<f32> pixels{.batch = 3, .c_in = 5, .c_out = 7, .input = {1, 1}, .kernel = 1};
  CHECK(cost_of(matrices).flops == 210_flops);
  CHECK(*macs_of(matrices) == macs{105});
  CHECK(cost_of(pixels) == cost_of(matrices));
  CHECK_FALSE(macs_of(softmax<f32>{.dims = 3}).has_value());
}

TEST_CASE("a causal mask on unequal lengths depends on its alignment") {
  attention<f16> op{.batch = 1, .q_heads = 1, .q_len = 2, .kv_len = 6, .head_dim = 4};
  CHECK(cost_of(op).flops == 192_flops);
  op.mask = attention_mask::causal_top_left;
  CHECK(cost_of(op).flops == 48_flops);
  op.mask = attention_mask::causal_bottom_right;
  CHECK(cost_of(op).flops == 176_flops);
  op.mask = attention_mask::causal;
  CHECK_THROWS_AS(cost_of(op), error);
}

TEST_CASE("grouped-query attention does the work of its query heads") {
  const attention<f16> op{.batch = 1, .q_heads = 8, .kv_heads = 2, .q_len = 4, .head_dim = 16};
  CHECK(cost_of(op).flops == 8192_flops);
}

TEST_CASE("a sliding window is not priced as full causal attention") {
  attention<f16> op{.batch = 1,
                    .q_heads = 1,
                    .q_len = 8,
                    .head_dim = 4,
                    .mask = attention_mask::causal,
                    .window = 3};
  CHECK(cost_of(op).flops == 336_flops);
  op.q_len = 2048;
  op.window = 512;
  CHECK(op.scores() == 917760);
}

TEST_CASE("32-bit sizes and products past 2^64 do not wrap") {
  const std::int32_t heads = 32;
  const std::uint32_t keys = 4096;
  const attention<f16> op{
      .batch = 1, .q_heads = heads, .q_len = 2048, .kv_len = keys, .head_dim = 128};
  CHECK(cost_of(op).flops == 137438953472_flops);
  CHECK(to_text(cost_of(gemm<f16>{1 << 21, 1 << 21, 1 << 21}).flops.value) ==
        "18446744073709551616");
}

TEST_CASE("idle experts move no bytes") {
  const bytes rows{6 * 32 * 2};
  const auto routed = grouped_gemm<bf16>::routed(std::array{2, 2, 2, 0, 0, 0, 0, 0}, 16, 32);
  CHECK(cost_of(routed).flops == 6144_flops);
  CHECK(cost_of(routed).read == rows + 3072_B);
  CHECK(cost_of(routed).exact);

  const grouped_gemm<bf16> unknown{.groups = 8, .m = 6, .n = 16, .k = 32, .top_k = 2};
  CHECK(unknown.expected_active() == 4.625);
  CHECK(cost_of(unknown).read == rows + 4736_B);
  CHECK_FALSE(cost_of(unknown).exact);
  CHECK(cost_of(grouped_gemm<bf16>{.groups = 8, .m = 2, .n = 16, .k = 32, .top_k = 2}).exact);
}

TEST_CASE("quantised weights are read once, with their scales") {
  const gemm<q4_0, f32, f32> op{.m = 64, .n = 8, .k = 128};
  CHECK(cost_of(op).traffic() == 10752_B);
  CHECK(cost_of(op).flops == 131072_flops);
  CHECK(*compute_type_of(op) == dtype::f32);
}

TEST_CASE("bounds use the dense peak and the memory's bandwidth") {
  constexpr const device& h100 = device_named("h100-sxm");
  constexpr bound large = *roofline(gemm<bf16>{8192, 8192, 8192}, h100);
  static_assert(large.limited_by == limit::compute);
  CHECK(large.time / 2_ms == doctest::Approx(0.556).epsilon(0.001));

  const rms_norm<f16> norm{.dims = {4096, 1024}};
  CHECK(cost_of(norm).traffic() == 16779264_B);
  CHECK(roofline(norm, h100)->time.us() == doctest::Approx(5.01).epsilon(0.001));
  CHECK(roofline(norm, h100)->limited_by == limit::memory);
}
