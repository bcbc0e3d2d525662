#include <doctest/doctest.h>

#include <opcost/ops.hpp>

#include "support/errors.hpp"

using namespace opcost;

TEST_CASE("elementwise operands are read once at their own size and type") {
  const elementwise<bf16, f32> op{
      .function = pointwise::mul, .x = {3, 1}, .y = 5, .y_type = dtype::f32};
  CHECK(output_shape(op) == shape{3, 5});
  CHECK(cost_of(op) == cost{15_flops, bytes{3 * 2 + 5 * 4}, bytes{15 * 4}});
  CHECK(cost_of(elementwise<f32>{.function = pointwise::where, .x = 7, .y = 7, .z = shape{}}) ==
        cost{7_flops, bytes{7 + 28 + 4}, 28_B});
  CHECK(cost_of(elementwise<f32>{.function = pointwise::compare, .x = 7}).written == 7_B);
  CHECK(cost_of(elementwise<f32>{.function = pointwise::custom, .x = 7, .flops_per_element = 6})
            .flops == 42_flops);
  OPCOST_CHECK_ERROR("must broadcast", cost_of(elementwise<f32>{.x = 3, .y = 4}));
  OPCOST_CHECK_ERROR("too many operands",
                     cost_of(elementwise<f32>{.function = pointwise::relu, .x = 3, .y = 3}));
}

TEST_CASE("a residual add passes its gradient on for nothing, and a bias add sums it") {
  CHECK(cost_of(backward(elementwise<f32>{.x = {3, 5}, .y = {3, 5}})) == cost{});
  CHECK(cost_of(backward(elementwise<f32>{.x = {3, 5}, .y = 5})) == cost{15_flops, 60_B, 20_B});
  CHECK(cost_of(backward(elementwise<f32>{.function = pointwise::relu, .x = 7})) ==
        cost{7_flops, 56_B, 28_B});
  CHECK(cost_of(backward(elementwise<f32>{.function = pointwise::mul, .x = 7, .y = 7})) ==
        cost{14_flops, 84_B, 56_B});
}

TEST_CASE("a reduction drops or keeps its axes") {
  const reduction<bf16, f32> op{.dims = {2, 3, 5}, .axes = {0, -1}, .function = reducer::mean};
  CHECK(output_shape(op) == shape{3});
  CHECK(cost_of(op) == cost{33_flops, 60_B, 12_B});
  CHECK(output_shape(reduction<f32>{.dims = {2, 3, 5}, .axes = 1, .keep_dims = true}) ==
        shape{2, 1, 5});
  CHECK(output_shape(reduction<f32>{.dims = {2, 3}}) == shape{});
  OPCOST_CHECK_ERROR("must not repeat", cost_of(reduction<f32>{.dims = {2, 3}, .axes = {1, -1}}));
  OPCOST_CHECK_ERROR("within the rank", cost_of(reduction<f32>{.dims = {2, 3}, .axes = 2}));
}

TEST_CASE("softmax and the norms move their input, output, parameters and saved statistics") {
  const shape dims{2, 3, 5};
  CHECK(cost_of(softmax<f16>{dims}) == cost{150_flops, 60_B, 60_B, {}, 120_B});
  CHECK(cost_of(backward(softmax<f16>{dims})).traffic() == 180_B);
  CHECK(cost_of(layer_norm<f16>{dims}) == cost{210_flops, 80_B, 60_B, {}, 120_B});
  CHECK(cost_of(rms_norm<f16, f32>{dims}) == cost{120_flops, 80_B, 60_B, {}, 60_B});

  const layer_norm<f16> saving{.dims = dims, .normalized_rank = 2, .save_stats = true};
  CHECK(outputs_of(saving) == output_list{dims, shape{2, 1, 1}, shape{2, 1, 1}});
  CHECK(cost_of(saving).traffic() == bytes{60 + 2 * 30 + 60 + 2 * 8});
  CHECK(outputs_of(backward(saving)) == output_list{dims, shape{3, 5}, shape{3, 5}});

  CHECK(cost_of(batch_norm<f32>{dims}) == cost{120_flops, bytes{120 + 4 * 12}, 120_B});
  CHECK(cost_of(batch_norm<f32>{dims, true}).written == bytes{120 + 2 * 12});
}

TEST_CASE("an embedding reads no row twice") {
  CHECK(cost_of(embedding<f32>{.rows = 100, .width = 5, .indices = {2, 3}}) ==
        cost{{}, bytes{48 + 6 * 20}, 120_B});
  CHECK(cost_of(embedding<f32>{.rows = 4, .width = 5, .indices = {2, 3}}).read ==
        bytes{48 + 4 * 20});
  CHECK(cost_of(backward(embedding<f32>{.rows = 100, .width = 5, .indices = 6})).written == 2000_B);
}

TEST_CASE("copies read and write, fills only write, and views do neither") {
  CHECK(cost_of(copy<f32, bf16>{.dims = {3, 5}, .source = 5}) == cost{{}, 20_B, 30_B});
  CHECK(cost_of(fill<i64>{.dims = {3, 5}}) == cost{{}, {}, 120_B});
  CHECK(cost_of(view<f32>{.dims = {3, 5}}) == cost{});
  CHECK_FALSE(cost_of(view<f32>{.dims = 3}).intensity().has_value());

  const cat<f16> joined{.inputs = {shape{2, 3}, shape{2, 4}}, .axis = -1};
  CHECK(output_shape(joined) == shape{2, 7});
  CHECK(cost_of(joined) == cost{{}, 28_B, 28_B});
  OPCOST_CHECK_ERROR("only along axis (got inputs=2x3,2x4",
                     cost_of(cat<f16>{.inputs = joined.inputs}));
}

TEST_CASE("quantising to a block format writes its scales") {
  CHECK(cost_of(quantize<bf16>{.dims = {3, 64}}) == cost{960_flops, 384_B, 192_B});
  CHECK(cost_of(quantize<bf16, nvfp4>{.dims = {3, 64}}).written == bytes{3 * (32 + 4)});
}
