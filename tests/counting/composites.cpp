#include <doctest/doctest.h>

#include <opcost/device/lookup.hpp>
#include <opcost/latency/predict.hpp>
#include <opcost/ops.hpp>
#include <opcost/reference/chain.hpp>
#include <opcost/workload/aggregate.hpp>
#include <vector>

#include "support/errors.hpp"
#include "support/random_ops.hpp"

namespace composites {

using namespace opcost;

// The H100 SXM's datasheet, per microsecond.
constexpr double bf16_peak = 989.4e6;
constexpr double f8_peak = 1978.9e6;
constexpr double bandwidth = 3350e3;
constexpr device h100 = device_named("h100-sxm");

constexpr rms_norm<bf16> norm{.dims = {8192, 4096}};
constexpr linear<bf16> layer{.m = 8192, .n = 4096, .k = 4096};
constexpr quantize<bf16, f8e4m3> to_f8{.dims = {8192, 4096}};
constexpr linear<f8e4m3, f8e4m3, bf16> f8_layer{.m = 8192, .n = 4096, .k = 4096};
constexpr double elements = 8192.0 * 4096;
constexpr double layer_flops = 2 * elements * 4096;
constexpr double norm_us = (2 * 2 * elements + 2 * 4096) / bandwidth;

constexpr linear<f32> up{.m = 3, .n = 11, .k = 7};
constexpr elementwise<f32> relu{.function = pointwise::relu, .x = {3, 11}};
constexpr linear<f32> down{.m = 3, .n = 5, .k = 11};

doctest::Approx close_to(double value, double share = 1e-9) {
  return doctest::Approx(value).epsilon(share);
}

/// Checks that the typed and the erased form agree.
template <op Op>
double bound_us(const Op& operation) {
  const duration typed = roofline(operation, h100)->time;
  CHECK(roofline(any_op{operation}, h100)->time == typed);
  return typed.us();
}

double predicted_us(const any_op& operation) { return predict(operation, h100).time->us(); }

TEST_CASE("the bounds of a sequence's steps add") {
  constexpr sequence<rms_norm<bf16>, linear<bf16>> both{
      .name = "b", .first = norm, .second = layer};
  static_assert(family_of(both) == family::matmul && cost_of(both).flops == cost_of(layer).flops);
  static_assert(roofline(both, h100)->limited_by == limit::compute);
  CHECK(bound_us(both) == close_to(norm_us + layer_flops / bf16_peak));
  CHECK(bound_us(both) == close_to(317.9, 2e-4));

  constexpr sequence quantized{"quantized", to_f8, f8_layer};
  static_assert(compute_type_of(quantized) == dtype::f8e4m3);
  CHECK(bound_us(quantized) == close_to((2 + 1) * elements / bandwidth + layer_flops / f8_peak));
  CHECK(bound_us(quantized) == close_to(169.0, 3e-4));
}

TEST_CASE("a sequence takes any number of steps, typed or erased") {
  const double three = 2 * norm_us + layer_flops / bf16_peak;
  CHECK(bound_us(sequence{"one", norm}) == close_to(norm_us));
  CHECK(bound_us(sequence{"three", norm, layer, norm}) == close_to(three));
  CHECK(bound_us(sequence{"nested", sequence{"two", norm, any_op{layer}}, norm}) ==
        close_to(three));
  CHECK(bound_us(sequence{"list", std::vector<any_op>{norm, layer, norm}}) == close_to(three));
  CHECK(bound_us(sequence{"absent", norm, maybe<linear<bf16>>{}}) == close_to(norm_us));
  CHECK(outputs_of(sequence{"all", up, relu, down}) ==
        output_list{shape{3, 11}, shape{3, 11}, shape{3, 5}});
  OPCOST_CHECK_ERROR("no steps", cost_of(sequence{"none", std::vector<any_op>{}}));
  OPCOST_CHECK_ERROR("negative", roofline(sequence{"bad", up, relu, gemm<f32>{1, -2, 3}}, h100));
}

TEST_CASE("a fused kernel is bound by its contractions, each at its own peak") {
  CHECK(bound_us(fuse(norm, layer)) == close_to(layer_flops / bf16_peak));
  CHECK(bound_us(fuse(norm, layer)) == close_to(277.8, 2e-4));
  CHECK(bound_us(chain{norm, layer}.fused(0, 2)) == close_to(277.8, 2e-4));
  CHECK(bound_us(fuse(layer, to_f8, f8_layer)) ==
        close_to(layer_flops / bf16_peak + layer_flops / f8_peak));
  CHECK(bound_us(fuse(norm, norm)) == close_to(norm_us + 2 * 4096 / bandwidth));
  CHECK(bound_us(sequence{"mixed", norm, fuse(norm, layer)}) == close_to(317.9, 2e-4));
}

TEST_CASE("an activation fused with a linear layer adds little to its time") {
  constexpr linear<bf16> wide{.m = 4096, .n = 16384, .k = 4096, .bias = true};
  constexpr elementwise<bf16> gelu{.function = pointwise::gelu, .x = {4096, 16384}};
  for (const any_op& both : {any_op{fuse(wide, gelu)}, any_op{chain{wide, gelu}}}) {
    CHECK(bound_us(both) == close_to(2.0 * 4096 * 16384 * 4096 / bf16_peak));
    CHECK(bound_us(both) == close_to(555.6, 2e-4));
    CHECK(predicted_us(both) == close_to(740, 0.05));
  }
  CHECK(predict(fuse(wide, gelu), h100).time->us() == predicted_us(chain{wide, gelu}));
}

TEST_CASE("a fused MLP moves its input, its weights and the last layer's output") {
  constexpr auto mlp = fuse(up, relu, down);
  static_assert(output_shape(mlp) == shape{3, 5});
  static_assert(label_of(mlp) == "linear_3x11x7+relu_3x11+linear_3x5x11");
  static_assert(cost_of(mlp) == cost{.flops = {2 * 3 * 11 * 7 + 2 * 3 * 5 * 11},
                                     .read = {4 * (3 * 7 + 11 * 7 + 5 * 11)},
                                     .written = {4 * 3 * 5},
                                     .vector_flops = {3 * 11},
                                     .intermediate = {4 * 4 * 3 * 11}});
  static_assert(cost_of(fuse(fuse(up, view<f32>{33}), fuse(relu, down))) == cost_of(mlp));
  CHECK(output_shape(chain{up, relu, down}.fused(0, 3)) == shape{3, 5});
  CHECK(any_op{fuse(any_op{up}, relu, down)}.cost() == cost_of(mlp));
  CHECK(any_op{mlp}.steps().size() == 1);
  CHECK(any_op{mlp}.description() != any_op{sequence{"fused", up, relu, down}}.description());
  OPCOST_CHECK_ERROR("must read the result", cost_of(fuse(up, softmax<f32>{.dims = {3, 5}})));
  OPCOST_CHECK_ERROR("no built-in kernel runs fused", operands_of(any_op{mlp}));
}

TEST_CASE("what a step saves beside its result is still written") {
  constexpr layer_norm<f32> saving{.dims = {3, 7}, .save_stats = true};
  static_assert(cost_of(fuse(saving, up)).written == bytes{4 * (2 * 3 + 3 * 11)});
  constexpr attention<f32> caching{
      .batch = 1, .q_heads = 1, .q_len = 3, .head_dim = 7, .kv_write = true};
  static_assert(cost_of(fuse(caching, up)).written == bytes{4 * (2 * 3 * 7 + 3 * 11)});
  CHECK(cost_of(fuse(any_op{caching}, up)) == cost_of(fuse(caching, up)));
}

TEST_CASE("two fused layers take about as long as both, less a launch") {
  const double apart = predicted_us(sequence{"apart", layer, f8_layer});
  CHECK(apart == close_to(predicted_us(layer) + predicted_us(f8_layer)));
  CHECK(predicted_us(fuse(layer, to_f8, f8_layer)) == close_to(apart, 0.1));
}

TEST_CASE("the visitor gives a listed descriptor in its dynamic form, and the rest as they came") {
  const auto kind_of = [](const auto& operation) {
    return visit_descriptor(operation, []<class Op>(const Op& /*op*/) {
      return std::is_same_v<Op, linear<>> ? 1 : std::is_same_v<Op, rms_norm_backward<>> ? 2 : 0;
    });
  };
  CHECK(kind_of(layer) == 1);
  CHECK(kind_of(any_op{layer}) == 1);
  CHECK(kind_of(any_op{norm}.backward()) == 2);
  CHECK(kind_of(any_op{fuse(layer)}) == 0);
}

TEST_CASE("a composite has no bound or prediction if one step lacks its peak") {
  const device& a100 = device_named("a100-sxm-80gb");
  const auto mixed = fuse(layer, to_f8, f8_layer);
  CHECK_FALSE(roofline(mixed, a100));
  CHECK(testing::contains(why_no_bound(mixed, a100).c_str(), "for f8e4m3"));
  CHECK(testing::contains(predict(mixed, a100).reason.c_str(), "for f8e4m3"));
  CHECK_FALSE(roofline(sequence{"mixed", layer, f8_layer}, a100));
}

TEST_CASE("totals file each contraction of a composite under its own type and family") {
  const attention<bf16> core{.batch = 1, .q_heads = 1, .q_len = 8192, .head_dim = 4096};
  const summary all = aggregate({{.path = "", .op = fuse(core, to_f8, f8_layer), .repeats = 3}});
  const flops scores{count{3} * 4 * 8192 * 8192 * 4096};
  const flops products{count{3} * 2 * 8192 * 4096 * 4096};
  CHECK(all.matrix_flops.at(phase::forward).at(dtype::bf16) == scores);
  CHECK(all.matrix_flops.at(phase::forward).at(dtype::f8e4m3) == products);
  CHECK(all.flops_by_family.at(family::matmul) == products);
  CHECK(all.total.matrix_flops == scores + products);
}

TEST_CASE("bounds and predictions follow a restated cost") {
  const conv<bf16> filter{.batch = 64, .c_in = 512, .c_out = 512, .input = {56, 56}, .kernel = 7};
  const attention<bf16> core{.batch = 8, .q_heads = 32, .q_len = 4096, .head_dim = 128};
  for (const any_op& whole : std::vector<any_op>{layer, filter, backward(filter), core,
                                                 backward(layer), fuse(norm, layer, layer)}) {
    INFO(whole.description());
    const any_op doubled = whole.with_cost(2 * whole.cost());
    CHECK(bound_us(doubled) == close_to(2 * bound_us(whole)));
    CHECK(predicted_us(doubled) == close_to(2 * predicted_us(whole), 0.15));
    CHECK(predicted_us(doubled.with_cost(whole.cost())) == predicted_us(whole));
  }
}

/// Steps of which each takes the [rows, width] result of the one before; some are composites.
std::vector<any_op> random_steps(testing::random_ops& draw, dim rows, dim& width, dtype& type,
                                 int depth) {
  std::vector<any_op> steps;
  for (int left = draw.between(1, 4); left > 0; --left) {
    const shape dims{rows, width};
    const dtype from = type;
    type = draw.coin() ? dtype::bf16 : draw.coin() ? dtype::f32 : dtype::f8e4m3;
    switch (draw.between(0, depth > 0 ? 5 : 3)) {
      case 0:
        width = draw.between(1, 1 << draw.between(1, 14));
        steps.emplace_back(linear<>{rows, width, dims[1], draw.coin(), from, from, type});
        break;
      case 1: steps.emplace_back(softmax<>{.dims = dims, .type = from, .out_type = type}); break;
      case 2: steps.emplace_back(quantize<>{dims, from, type}); break;
      case 3: steps.emplace_back(rms_norm<>{.dims = dims, .type = type = from}); break;
      case 4:
        steps.emplace_back(fuse(random_steps(draw, rows, width, type = from, depth - 1)));
        break;
      default:
        steps.emplace_back(
            sequence{"inner", random_steps(draw, rows, width, type = from, depth - 1)});
    }
  }
  return steps;
}

TEST_CASE("no bound is above its prediction, and fusing never makes the bound larger") {
  testing::random_ops draw{13};
  for (int i = 0; i < 300; ++i) {
    const dim rows = draw.between(1, 1 << draw.between(1, 14));
    dim width = draw.between(1, 8192);
    dtype type = dtype::bf16;
    const std::vector<any_op> steps = random_steps(draw, rows, width, type, 2);
    const any_op apart = sequence{"apart", steps};
    const any_op together = fuse(steps);
    INFO(together.description());
    CHECK(together.cost().algorithmic_traffic() == apart.cost().algorithmic_traffic());
    for (const device& target : {h100, device_named("l4")}) {
      const duration separate = roofline(apart, target)->time;
      const duration fused = roofline(together, target)->time;
      CHECK(fused <= separate * (1 + 1e-12));
      CHECK(separate <= *predict(apart, target).time);
      CHECK(fused <= *predict(together, target).time);
    }
  }
}

}  // namespace composites
