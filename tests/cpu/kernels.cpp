#include <doctest/doctest.h>

#include <opcost/cpu/backend.hpp>
#include <opcost/measure/measure.hpp>
#include <opcost/measure/output_check.hpp>

#include "support/errors.hpp"
#include "support/needs.hpp"
#include "support/random_ops.hpp"

namespace {

using namespace opcost;
using testing::contains;

constexpr timing_options briefly{
    .warm_up = 0_ms, .sample_time = 0_ms, .min_samples = 3, .max_samples = 3};

void check_kernel(const any_op& operation) {
  static cpu::onednn_backend runner;
  INFO(operation.description());
  output_check result;
  REQUIRE_NOTHROW(result = check_output(operation, runner));
  CHECK(result.error <= result.tolerance);
}

void check_both_passes(const any_op& operation) {
  check_kernel(operation);
  check_kernel(operation.backward());
}

std::string kernel_of(const any_op& operation) {
  cpu::onednn_backend runner;
  return measure(operation, runner, briefly).kernel;
}

}  // namespace

TEST_CASE("the gemm family matches the reference") {
  testing::random_ops draw{1};
  for (int i = 0; i < 60; ++i) check_both_passes(draw.any_product());
  check_both_passes(gemv<f32>{.m = 13, .k = 53});
  check_both_passes(addbmm<f32>{.batch = 3, .m = 13, .n = 17, .k = 5});
  check_both_passes(matmul<f32>{.lhs = {2, 1, 3, 5}, .rhs = {4, 5, 7}});
  check_both_passes(grouped_gemm<f32>{.groups = 8, .m = 11, .n = 5, .k = 7, .active = 3});
  check_kernel(gemm<i8, i8, i32>{.m = 13, .n = 17, .k = 53});
  check_kernel(addmm<f32>{.m = 3, .n = 5, .k = 0});
}

TEST_CASE("convolutions and each choice of gradients match the reference") {
  testing::random_ops draw{2};
  for (int i = 0; i < 60; ++i) {
    const conv<> op = draw.any_conv();
    check_kernel(op);
    check_kernel(conv_backward<>{op, draw.coin(), draw.coin(), draw.coin()});
  }
  check_both_passes(
      conv<f32>{.batch = 1, .c_in = 32, .c_out = 16, .input = {7, 5}, .kernel = 3, .padding = 1});
}

TEST_CASE("attention matches the reference under every mask") {
  testing::random_ops draw{3};
  for (int i = 0; i < 50; ++i) check_both_passes(draw.any_attention());
}

TEST_CASE("every elementwise function matches the reference") {
  testing::random_ops draw{4};
  for (int function = 0; function < static_cast<int>(pointwise::custom); ++function) {
    for (int i = 0; i < 4; ++i)
      check_both_passes(draw.any_elementwise(static_cast<pointwise>(function)));
  }
}

TEST_CASE("reductions, softmax and pooling match the reference") {
  testing::random_ops draw{5};
  for (int i = 0; i < 30; ++i) {
    check_both_passes(draw.any_reduction());
    check_both_passes(softmax<f32>{draw.dims(3, 1, 6), draw.between(-3, 2), draw.coin()});
    check_both_passes(draw.any_pool());
  }
}

TEST_CASE("norms match the reference with and without parameters") {
  testing::random_ops draw{6};
  for (int i = 0; i < 16; ++i) {
    check_both_passes(layer_norm<f32>{draw.dims(3, 3, 6), draw.between(1, 3), draw.coin(),
                                      draw.coin(), draw.coin()});
    check_both_passes(rms_norm<f32>{draw.dims(2, 2, 40), 1, draw.coin(), draw.coin()});
    check_both_passes(
        batch_norm<f32>{draw.dims(draw.between(2, 5), 3, 4), draw.coin(), draw.coin()});
  }
}

TEST_CASE("data movement matches the reference") {
  check_both_passes(embedding<f32>{.rows = 11, .width = 5, .indices = {2, 7}});
  check_both_passes(copy<f32>{.dims = {3, 5}});
  check_both_passes(copy<f32>{.dims = {3, 5}, .source = 5});
  check_kernel(cat<f32>{.inputs = {shape{2, 3}, shape{2, 5}}, .axis = -1});
  check_kernel(fill<f32>{.dims = {3, 5}});
  check_kernel(quantize<f32>{.dims = {30, 50}});
}

TEST_CASE("a result names its kernel, and says when it is unfused or a plain loop") {
  CHECK_FALSE(contains(kernel_of(gemm<f32>{.m = 64, .n = 64, .k = 64}), "plain loop"));
  CHECK(contains(kernel_of(attention<f32>{.batch = 1, .q_heads = 2, .q_len = 8, .head_dim = 4}),
                 "unfused"));
  CHECK(contains(kernel_of(rms_norm<f32>{.dims = {4, 32}}), "plain loop"));
  CHECK(contains(kernel_of(elementwise<f32>{.function = pointwise::sin, .x = 9}), "plain loop"));
}

TEST_CASE("a type that oneDNN refuses is unsupported, never replaced") {
  for (const dtype type : {dtype::f64, dtype::tf32, dtype::f8e4m3, dtype::q4_0}) {
    const auto run = [&] { kernel_of(gemm<>{.m = 8, .n = 8, .k = 32, .a = type}); };
    CHECK(contains(testing::error_from<unsupported>(run), name_of(type)));
  }
}

TEST_CASE("a convolution that asks for NCHW is unsupported, not run in another layout") {
  const conv<f32> op{
      .batch = 1, .c_in = 2, .c_out = 3, .input = {5, 6}, .kernel = 3, .channels_last = false};
  OPCOST_CHECK_ERROR("channels-last only", kernel_of(op));
  OPCOST_CHECK_ERROR("channels-last only", kernel_of(backward(op)));
}

TEST_CASE("types in which a result would mean nothing are unsupported") {
  OPCOST_CHECK_ERROR("attention in i8",
                     kernel_of(attention<i8>{.batch = 1, .q_heads = 2, .q_len = 8, .head_dim = 8}));
  OPCOST_CHECK_ERROR("indices must be integers",
                     kernel_of(embedding<f32>{
                         .rows = 1000, .width = 4, .indices = 40, .index_type = dtype::bf16}));
}

TEST_CASE("a check goes by the size of the operands, not by the part that is read") {
  cpu::onednn_backend runner;
  OPCOST_CHECK_ERROR(
      "too large for the reference",
      check_output(embedding<f32>{.rows = 1 << 30, .width = 4096, .indices = 4}, runner));
}

TEST_CASE("a problem that does not fit in memory is unsupported before anything is allocated") {
  OPCOST_CHECK_ERROR("does not fit in memory", kernel_of(gemm<f32>{1 << 22, 1 << 22, 8}));
  OPCOST_CHECK_ERROR(
      "does not fit in memory",
      kernel_of(attention<f32>{.batch = 1, .q_heads = 1, .q_len = 1 << 21, .head_dim = 1}));
}

TEST_CASE("a sequence runs step by step, and a fused operator as a chain") {
  const linear<f32> layer{.m = 3, .n = 5, .k = 7};
  const softmax<f32> rows{.dims = {3, 5}};
  cpu::onednn_backend runner;
  check_kernel(sequence{"three", layer, rows, rows});
  CHECK(contains(measure(sequence{"two", layer, rows}, runner, briefly).kernel, " + "));
  CHECK(contains(kernel_of(fuse(layer, rows)), " -> "));
  CHECK(contains(kernel_of(fuse(layer, elementwise<f32>{pointwise::relu, {3, 5}})), "post-ops"));
  CHECK_THROWS_AS(kernel_of(fuse(layer, softmax<f32>{.dims = {4, 5}})), unsupported);
  CHECK_THROWS_AS(check_output(fuse(layer, rows), runner), unsupported);
}

TEST_CASE("one thread is timed by CPU time, and more by the wall clock") {
  const gemm<f32> op{.m = 32, .n = 32, .k = 32};
  cpu::onednn_backend one;
  timing_options cold = briefly;
  cold.cold_cache = true;
  const measurement result = measure(op, one, cold);
  CHECK(result.time.timer == "thread CPU time");
  CHECK(result.time.cold_cache);
  CHECK(result.time.median > duration{});
  OPCOST_CHECK_ERROR("threads must be from 1", cpu::onednn_backend{0});
}

TEST_CASE("several threads are timed by the wall clock" *
          testing::needs("two cores", cpu::available_threads() > 1)) {
  cpu::onednn_backend two{2};
  CHECK(measure(gemm<f32>{.m = 8, .n = 12, .k = 16}, two, briefly).time.timer == "wall clock");
}
