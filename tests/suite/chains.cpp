#include <doctest/doctest.h>

#include <opcost/suite/detail/check.hpp>
#include <opcost/suite/shape_sampler.hpp>
#include <set>
#include <support/errors.hpp>

namespace {

using namespace opcost;

TEST_CASE("a chain's compulsory bytes leave out what its steps pass on") {
  const chain linked{linear<f32>{.m = 3, .n = 5, .k = 7, .bias = true},
                     elementwise<f32>{.function = pointwise::relu, .x = {3, 5}},
                     elementwise<f32>{.function = pointwise::add, .x = {3, 5}, .y = shape{3, 5}}};
  const cost work = linked.cost();
  CHECK(work.read == bytes{4 * (21 + 35 + 5 + 15)});
  CHECK(work.written == bytes{4 * 15});
  // Four kernels: the product, the bias, the relu and the sum.
  const bytes unfused{4 * ((21 + 35 + 15) + (15 + 5 + 15) + (15 + 15) + (15 + 15 + 15))};
  CHECK(work.algorithmic_traffic() == unfused);
  CHECK(work.flops == flops{2 * 3 * 5 * 7});
  CHECK(work.vector_flops == flops{3 * 15});
  CHECK(opcost::detail::with_separate_bias(linked).steps().size() == 4);
  CHECK(opcost::detail::with_separate_bias(linked).cost() == work);
  CHECK(operands_of(linked).total_bytes() == work.traffic());
}

TEST_CASE("a chain refuses steps that do not fit together") {
  const gemm<f32> head{.m = 3, .n = 5, .k = 7};
  OPCOST_CHECK_ERROR("size and type", chain{head, softmax<f32>{.dims = {3, 7}}});
  OPCOST_CHECK_ERROR("size and type", chain{head, softmax<bf16>{.dims = {3, 5}}});
  OPCOST_CHECK_ERROR("come first", chain{head, backward(softmax<f32>{.dims = {3, 5}})});
  OPCOST_CHECK_ERROR("no steps", chain{std::vector<any_op>{}});
}

TEST_CASE("a chain's reference applies its steps in order") {
  const chain linked{elementwise<f32>{.function = pointwise::sub, .x = 6, .y = shape{6}},
                     elementwise<f32>{.function = pointwise::relu, .x = {2, 3}},
                     elementwise<f32>{.function = pointwise::mul, .x = {2, 3}, .y = shape{3}}};
  const std::vector<host_tensor> in = random_inputs(linked);
  const host_tensor out = reference_outputs(linked, in).at(0);
  for (int i = 0; i < 6; ++i) {
    const double expected = std::max(in[0].get(i) - in[1].get(i), 0.0) * in[2].get(i % 3);
    CHECK(out.get(i) == doctest::Approx(expected));
  }
}

TEST_CASE("the reference of one period, tiled, is the reference of the tiled inputs") {
  const conv<f32> layer{
      .batch = 4, .c_in = 8, .c_out = 12, .input = {4, 3}, .kernel = 2, .bias = true};
  const attention<f32> shared{.batch = 3, .q_heads = 4, .kv_heads = 2, .q_len = 3, .head_dim = 2};
  const shape image = output_shape(layer);
  const std::vector<chain> cases{
      {addmm<f32>{.m = 33, .n = 30, .k = 2, .trans_a = true},
       elementwise<f32>{.function = pointwise::mul, .x = {33, 30}, .y = shape{33, 1}}},
      {bmm<f32>{.batch = 4, .m = 2, .n = 31, .k = 3, .trans_b = true, .broadcast_a = true}},
      {addbmm<f32>{.batch = 5, .m = 32, .n = 2, .k = 3}},
      {layer, elementwise<f32>{.x = image, .y = image}},
      {conv_backward<f32>{layer}},
      {conv_backward<f32>{.forward = layer, .grad_input = false}},
      {conv_backward<f32>{.forward = layer, .grad_weight = false, .grad_bias = false}},
      {attention<f32>{.batch = 3, .q_heads = 5, .q_len = 3, .head_dim = 2}},
      {shared},
      {backward(shared)}};
  for (const chain& whole : cases) {
    INFO(whole.steps().front().description());
    const chain period = suite::detail::period_of(whole).value();
    CHECK(period.cost().flops < whole.cost().flops);
    const operand_list tensors = operands_of(whole);
    const std::vector<host_tensor> inputs = random_inputs(period);
    const auto direct = reference_outputs(whole, suite::detail::tiled(inputs, tensors.inputs));
    const auto tiled = suite::detail::tiled(reference_outputs(period, inputs), tensors.outputs);
    CHECK(compare_outputs(whole.steps().front(), tiled, direct).error < 1e-6);
  }
}

TEST_CASE("drawn sizes cover the range, and repeat with the seed") {
  suite::shape_sampler draw{1.2, 7};
  suite::shape_sampler again{1.2, 7};
  suite::shape_sampler other{1.2, 8};
  std::set<std::int64_t> seen;
  int differences = 0;
  for (int i = 0; i < 400; ++i) {
    const dim size = draw(100);
    CHECK(size == again(100));
    differences += size != other(100) ? 1 : 0;
    seen.insert(size);
  }
  CHECK(*seen.begin() == 84);  // 100 / 1.2, rounded up.
  CHECK(*seen.rbegin() == 100);
  CHECK(seen.size() == 17);
  CHECK(differences > 300);
  CHECK(suite::shape_sampler{1, 1}(100) == 100);
  CHECK(suite::shape_sampler{1e9, 1}(1) == 1);
}

}  // namespace
