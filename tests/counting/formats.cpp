#include <doctest/doctest.h>

#include <complex>
#include <opcost/device/lookup.hpp>
#include <opcost/device/roofline.hpp>
#include <opcost/ops.hpp>
#include <random>
#include <set>
#include <utility>

#include "support/errors.hpp"

using namespace opcost;

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): CUDA's own names.
struct __half;
struct __half2;
struct __nv_bfloat16;
struct __nv_fp8_e5m2;
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace {

static_assert(element_traits<__half>::type == dtype::f16);
static_assert(element_traits<__nv_bfloat16>::type == dtype::bf16);
static_assert(element_traits<__nv_fp8_e5m2>::type == dtype::f8e5m2);
static_assert(element_traits<std::complex<float>>::type == dtype::c64);
static_assert(element_traits<std::complex<double>>::type == dtype::c128);
static_assert(!element<__half2> && !element<__half*> && !element<std::complex<long double>>);

static_assert(cost_of(linear<f16, awq>{1, 4096, 4096}).read == bytes{8'724'480});
static_assert(cost_of(gemm<f8_1x128, f8_128x128, bf16>{4096, 4096, 4096}).read ==
              bytes{34'082'816});

constexpr dtype three_bits = dtype_of(dtype::i4, {.bits = 3, .block = 64, .scale_bytes = 2});
constexpr dtype sparse_f16 = dtype_of(dtype::f16, {.sparse = true});
static_assert(cost_of(linear<f16, dtype_tag<three_bits>>{1, 5, 128}).read ==
              bytes{128 * 2 + 5 * (48 + 2 * 2)});
static_assert(to_text(three_bits) == "i4:bits=3:block=64:scale_bytes=2");
static_assert(dtype_of(dtype::i4, {.block = 128, .scale_bytes = 2, .zero_bits = 4}) == dtype::awq);
static_assert(dtype_of(dtype::iq4_nl, {}) == dtype::iq4_nl);

/// Walks over every element, and gives each new block its scale.
bytes stored_by_loop(const dtype_format& format, int rows, int columns) {
  std::set<std::pair<int, int>> blocks;
  int total = format.header_bytes + columns * format.index_bytes;
  for (int row = 0; row < rows; ++row) {
    int value_bits = 0;
    int position_bits = 0;
    for (int column = 0; column < columns; ++column) {
      blocks.emplace(row / format.block_rows, format.block > 0 ? column / format.block : 0);
      if (format.sparse && column % 4 >= 2) continue;
      value_bits += format.bits;
      position_bits += format.sparse ? 2 : 0;
    }
    total += (value_bits + 7) / 8 + (position_bits + 7) / 8;
  }
  const auto scales = static_cast<int>(blocks.size());
  return {total + scales * format.scale_bytes + (scales * format.zero_bits + 7) / 8};
}

}  // namespace

TEST_CASE("ggml's types take the bytes of its block structs") {
  using enum dtype;
  const std::pair<dtype, int> bytes_of_256[] = {
      {q4_1, 8 * 20}, {q5_0, 8 * 22},  {q5_1, 8 * 24}, {q8_1, 8 * 36}, {iq4_nl, 8 * 18},
      {q1_0, 2 * 18}, {nvfp4, 4 * 36}, {q2_k, 84},     {q3_k, 110},    {q4_k, 144},
      {q5_k, 176},    {q6_k, 210},     {q8_k, 292},    {iq1_s, 50},    {iq1_m, 56},
      {iq2_xxs, 66},  {iq2_xs, 74},    {iq2_s, 82},    {iq3_xxs, 98},  {iq3_s, 110},
      {iq4_xs, 136},  {tq1_0, 54},     {tq2_0, 66}};
  for (const auto& [type, size] : bytes_of_256)
    CHECK(matrix_bytes(type, 3, 256) == bytes{3 * size});
}

TEST_CASE("a custom format takes the bytes that a walk over its elements finds") {
  std::mt19937 random{15};
  const auto up_to = [&](unsigned most) { return 1 + static_cast<int>(random() % most); };
  for (int round = 0; round < 200; ++round) {
    const dtype_format format{.bits = up_to(8),
                              .block = round % 5 == 0 ? whole_row : up_to(20),
                              .scale_bytes = up_to(255),
                              .block_rows = up_to(6),
                              .zero_bits = up_to(33) - 1,
                              .index_bytes = up_to(9) - 1,
                              .header_bytes = up_to(64) - 1,
                              .sparse = round % 2 == 0};
    const int rows = up_to(13);
    const int columns = up_to(50);
    const bytes one = stored_by_loop(format, rows, columns);
    CHECK(matrix_bytes(dtype_of(dtype::i8, format), rows, columns) == one);
    CHECK(tensor_bytes(dtype_of(dtype::i8, format), {3, rows, columns}) == 3 * one);
  }
}

TEST_CASE("the layouts of quantised checkpoints have their sizes") {
  constexpr int n = 1000;
  constexpr int k = 512;
  const auto size = [](dtype type) { return matrix_bytes(type, n, k); };
  CHECK(size(dtype::gptq) == bytes{n * k / 2 + 5 * n * k / 128 / 2 + 4 * k});
  CHECK(size(dtype_of(dtype::awq, {.block = 64})) == bytes{n * k / 2 + 5 * n * k / 64 / 2});
  CHECK(size(dtype::f8_128x128) == bytes{n * k + 4 * 8 * 4});
  CHECK(size(dtype_of(dtype::f8e4m3, {.block = whole_row, .scale_bytes = 2})) ==
        bytes{n * k + 2 * n});
  CHECK(size(dtype_of(dtype::nvfp4, {.header_bytes = 8})) == bytes{n * k / 2 + n * k / 16 + 8});
}

TEST_CASE("matrices of a batch share no block") {
  CHECK(cost_of(bmm<f8_128x128, f8e4m3, bf16>{3, 5, 7, 11}).read ==
        bytes{3 * (5 * 11 + 4 + 7 * 11)});
}

TEST_CASE("a bad format is refused with its rule") {
  OPCOST_CHECK_ERROR("bits must be", dtype_of(dtype::i4, {.bits = 5}));
  OPCOST_CHECK_ERROR("needs scale_bytes", dtype_of(dtype::i4, {.block = 32}));
  OPCOST_CHECK_ERROR("need a block", dtype_of(dtype::i4, {.zero_bits = 4}));
  OPCOST_CHECK_ERROR("block must be", dtype_of(dtype::awq, {.block = 8193}));
  OPCOST_CHECK_ERROR("block must be", dtype_of(dtype::awq, {.block = -2}));
  OPCOST_CHECK_ERROR("complex", dtype_of(dtype::c64, {.sparse = true}));
  OPCOST_CHECK_ERROR("no element format", dtype_of(dtype{200}, {}));
  OPCOST_CHECK_ERROR("element format", cost_of(gemm<>{.m = 1, .n = 1, .k = 1, .a = dtype{200}}));
}

TEST_CASE("2:4 weights halve the FLOPs and the compute bound, and carry their positions") {
  const linear<f16> dense{4096, 8192, 2048};
  const linear<f16, dtype_tag<sparse_f16>> sparse{4096, 8192, 2048};
  CHECK(2 * cost_of(sparse).flops == cost_of(dense).flops);
  CHECK(cost_of(sparse).read == bytes{4096 * 2048 * 2 + 8192 * (1024 * 2 + 256)});
  const device a100 = device_named("a100-sxm-80gb");
  CHECK(peak_for(sparse, a100)->tera() == doctest::Approx(624.0 / 2).epsilon(0.01));
  // The input's gradient meets the sparse weights again, and the weights' is dense.
  CHECK(cost_of(backward(sparse)).flops == 3 * cost_of(sparse).flops);

  const conv<f16, dtype_tag<sparse_f16>> depthwise{
      .batch = 1, .c_in = 8, .c_out = 8, .input = 9, .kernel = 3, .groups = 8};
  CHECK(cost_of(depthwise).flops == flops{2 * 8 * 7 * 3});  // One channel has nothing to drop.
  OPCOST_CHECK_ERROR("one input may be sparse", cost_of(gemm<dtype_tag<sparse_f16>>{4, 4, 4}));
}

TEST_CASE("a complex multiply-add is 8 FLOPs at the real peak, and 4 with a real input") {
  const gemm<std::complex<double>> both{3, 5, 7};
  CHECK(cost_of(both) == cost{flops{8 * 105}, bytes{16 * (21 + 35)}, bytes{16 * 15}});
  const device h100 = device_named("h100-sxm");
  CHECK(peak_for(both, h100) == h100.peaks.f64_tensor);

  const gemm<c64, f32> mixed{3, 5, 7};
  CHECK(cost_of(mixed).flops == flops{4 * 105});
  CHECK(cost_of(backward(mixed)).flops == flops{2 * 4 * 105});
  CHECK(cost_of(backward(mixed)).written == bytes{8 * 21 + 4 * 35});
  CHECK(cost_of(backward(grouped_gemm<c64>{1, 3, 5, 7})).flops == flops{2 * 8 * 105});
  CHECK(cost_of(backward(conv<c64>{3, 7, 5, 1, 1})).flops == flops{2 * 8 * 105});
  CHECK(cost_of(linear<c64>{3, 5, 7, true}).vector_flops == flops{2 * 15});
  CHECK(wider_of(dtype::c64, dtype::f64) == dtype::c128);
  OPCOST_CHECK_ERROR("complex output", cost_of(gemm<f32, c64>{3, 5, 7}));
}

TEST_CASE("elementwise work on complex numbers is counted, marked inexact or refused") {
  const elementwise<c64> times{pointwise::mul, 10, 10};
  CHECK(cost_of(times) == cost{flops{60}, bytes{160}, bytes{80}});
  CHECK_FALSE(cost_of(backward(times)).exact);
  CHECK_FALSE(cost_of(elementwise<c64>{pointwise::mul, 10}).exact);
  CHECK(cost_of(elementwise<>{.function = pointwise::abs, .x = 10, .type = dtype::c64}).written ==
        bytes{40});
  OPCOST_CHECK_ERROR("needs flops_per_element", cost_of(elementwise<c64>{pointwise::exp, 10}));
  OPCOST_CHECK_ERROR("complex out_type",
                     cost_of(elementwise<f32>{.x = 1, .y = 1, .y_type = dtype::c64}));
  CHECK_FALSE(cost_of(reduction<c64>{.dims = 10}).exact);
  CHECK_FALSE(cost_of(backward(softmax<c64>{10})).exact);
  CHECK(cost_of(copy<c64>{10}).exact);
  CHECK(cost_of(backward(grouped_gemm<c64>{1, 3, 5, 7})).exact);
  OPCOST_CHECK_ERROR("must be real", cost_of(quantize<c64>{10}));
}

TEST_CASE("the type of the arithmetic changes the peak of both passes, and no count") {
  const device h100 = device_named("h100-sxm");
  const auto check_on = [&](auto op) {
    const cost stored = cost_of(op);
    CHECK(peak_for(op, h100) == h100.peaks.f32);
    op.compute = dtype::i8;
    CHECK(cost_of(op) == stored);
    CHECK(peak_for(op, h100) == h100.peaks.i8);
    CHECK(peak_for(backward(op), h100) == h100.peaks.i8);
    op.compute = dtype::c64;
    OPCOST_CHECK_ERROR("compute must be real", cost_of(op));
  };
  check_on(linear<>{.m = 3, .n = 5, .k = 256, .a = dtype::f32, .b = dtype::q4_k});
  check_on(grouped_gemm<>{.groups = 2, .m = 3, .n = 5, .k = 256, .a = dtype::f32});
  check_on(conv<>{.batch = 1, .c_in = 3, .c_out = 5, .input = 9, .kernel = 3, .type = dtype::f32});
}
