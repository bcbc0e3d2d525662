#include <doctest/doctest.h>

#include <opcost/latency/predict.hpp>
#include <opcost/ops.hpp>
#include <opcost/workload/estimator.hpp>
#include <string>

namespace {

using namespace opcost;

const device& h100() { return device_named("h100-sxm"); }

template <op Op>
double us_on_h100(const Op& operation, predict_options conditions = {}) {
  return predict(operation, h100(), conditions).time->us();
}

TEST_CASE("the prediction says what limits a product") {
  CHECK(predict(gemm<bf16>{8192, 8192, 8192}, h100()).limited_by == limit::compute);
  CHECK(predict(gemm<bf16>{1, 16384, 8192}, h100()).limited_by == limit::memory);
  CHECK(predict(gemm<bf16>{8, 16, 32}, h100()).limited_by == limit::launch);
}

TEST_CASE("waves are the assumed tiles over the multiprocessors") {
  const prediction p = predict(gemm<bf16>{4096, 6144, 2048}, h100());
  CHECK(p.split == 1);
  CHECK(p.tile_m * p.tile_n >= 128 * 128);
  CHECK(p.waves == doctest::Approx(4096.0 / p.tile_m * 6144 / p.tile_n / 132));
}

TEST_CASE("a long sum with few outputs is split, for a product and for decoding") {
  CHECK(predict(gemm<bf16>{64, 64, 65536}, h100()).split > 4);
  const attention<bf16> decode{
      .batch = 1, .q_heads = 8, .kv_heads = 2, .q_len = 1, .kv_len = 65536, .head_dim = 128};
  CHECK(predict(decode, h100()).split > 4);
}

TEST_CASE("the time lies between the larger of its parts and their sum") {
  const prediction p = predict(gemm<bf16>{300, 8192, 8192}, h100());
  const duration busy = (*p.time - p.launch - p.startup) / p.throttle;
  CHECK(busy > std::max(p.compute, p.memory));
  CHECK(busy < p.compute + p.memory);
}

TEST_CASE("the defaults are a stream and a cold cache") {
  const elementwise<f32> op{.x = {1024, 1536}};  // 12 MiB in all, in 50 MiB of L2.
  CHECK(us_on_h100(op) == us_on_h100(op, {launch_mode::stream, cache_state::cold}));
  CHECK(us_on_h100(op, {.cache = cache_state::hot}) < us_on_h100(op) - 1);
  CHECK(predict(op, h100(), {.launch = launch_mode::none}).launch == duration{});
  CHECK(us_on_h100(op, {.launch = launch_mode::eager}) > 20);
}

TEST_CASE("a hot cache does not help what outgrows it") {
  const elementwise<f32> op{.x = {16384, 16384}};
  CHECK(us_on_h100(op, {.cache = cache_state::hot}) ==
        doctest::Approx(us_on_h100(op)).epsilon(0.01));
}

TEST_CASE("a matrix-vector product runs near the memory's speed in any type") {
  for (const profile* measured : detail::measured::profiles) {
    const gemv<f32> op{.m = 8192, .k = 8192};
    const double ratio = *predict(op, *measured).time / roofline(op, measured->device)->time;
    CHECK_MESSAGE(ratio < 2.6, std::string{measured->device.id.c_str()});
  }
}

TEST_CASE("attention pays for the unmasked blocks") {
  attention<bf16> op{
      .batch = 4, .q_heads = 32, .q_len = 16384, .head_dim = 128, .mask = attention_mask::causal};
  const double causal = us_on_h100(op);
  op.window = 1024;  // An eighth of the pairs.
  CHECK(us_on_h100(op) < causal / 4);
  CHECK(us_on_h100(op) > causal / 9);
}

TEST_CASE("decoding pays for the KV heads, and for the cache write") {
  attention<bf16> op{.batch = 64, .q_heads = 32, .q_len = 1, .kv_len = 4096, .head_dim = 128};
  const double all_heads = us_on_h100(op);
  op.kv_heads = 8;
  const double grouped = us_on_h100(op);
  CHECK(all_heads / grouped == doctest::Approx(4).epsilon(0.1));
  op.kv_write = true;
  CHECK(us_on_h100(op) > grouped + 1);
}

TEST_CASE("Winograd serves a large f32 3x3 convolution, and no strided one") {
  const device& v100 = device_named("v100-sxm2");
  conv<f32> op{
      .batch = 32, .c_in = 512, .c_out = 256, .input = {28, 28}, .kernel = 3, .padding = 1};
  CHECK(predict(op, v100).fewer_flops);
  CHECK(*predict(op, v100).time < roofline(op, v100)->time);
  op.stride = 2;
  CHECK(std::string{predict(op, v100).algorithm} == "implicit gemm");
}

TEST_CASE("a transposed convolution takes what the data gradient of its mirror does") {
  const conv<f16> down{.batch = 8,
                       .c_in = 64,
                       .c_out = 128,
                       .input = {32, 48},
                       .kernel = 4,
                       .stride = 2,
                       .padding = 1};
  const conv<f16> up{.batch = 8,
                     .c_in = 128,
                     .c_out = 64,
                     .input = {16, 24},
                     .kernel = 4,
                     .stride = 2,
                     .padding = 1,
                     .transposed = true};
  CHECK(us_on_h100(up) ==
        doctest::Approx(us_on_h100(conv_backward<f16, f16, f16>{down, true, false})));
}

TEST_CASE("an operator of several kernels takes their sum") {
  const gemm<bf16> op{512, 1024, 2048};
  const product form = op.as_product();
  CHECK(us_on_h100(backward(op)) ==
        doctest::Approx(us_on_h100(form.a_gradient()) + us_on_h100(form.b_gradient())));
  using gradients = conv_backward<f16, f16, f16>;
  const conv<f16> filter{.batch = 8, .c_in = 64, .c_out = 96, .input = {28, 30}, .kernel = 3};
  CHECK(us_on_h100(gradients{filter}) ==
        doctest::Approx(us_on_h100(gradients{filter, true, false}) +
                        us_on_h100(gradients{filter, false, true})));
}

TEST_CASE("a batch that shares its weights is one taller product") {
  CHECK(us_on_h100(bmm<bf16>{.batch = 16, .m = 8, .n = 4096, .k = 2048, .broadcast_b = true}) ==
        us_on_h100(gemm<bf16>{128, 4096, 2048}));
}

TEST_CASE("erasing an operator's type does not change its prediction") {
  const auto same = [](const auto& op) { return us_on_h100(any_op{op}) == us_on_h100(op); };
  const attention<bf16> attend{.batch = 2, .q_heads = 8, .q_len = 512, .head_dim = 64};
  CHECK(same(attend));
  CHECK(same(backward(attend)));
  CHECK(same(backward(linear<bf16>{.m = 64, .n = 128, .k = 256, .bias = true})));
  CHECK(same(conv<f32>{.batch = 2, .c_in = 16, .c_out = 32, .input = {20, 24}, .kernel = 3}));
  CHECK(same(softmax<f32>{{100, 3000}}));
  CHECK(estimator_for(profile_of(h100()))(attend).predicted->us() == us_on_h100(attend));
}

TEST_CASE("an operator that does no work takes no time, even on a device without limits") {
  const prediction p = predict(gemm<f32>{0, 0, 5}, device{});
  CHECK(*p.time == duration{});
  CHECK(p.limited_by == limit::none);
}

struct stencil {
  opcost::cost cost() const { return {.flops = {1'000'000}, .read = {3'350'000'000}}; }
};

struct fused_mlp {
  static constexpr opcost::family family = opcost::family::matmul;
  opcost::cost cost() const { return {.flops = {9'894'000'000'000}, .read = 1_MiB}; }
  dtype compute_type() const { return dtype::bf16; }
};

TEST_CASE("a user's own operator gets a roofline with fitted efficiencies, and a caveat") {
  // At the datasheet's rates they take 1 ms and 10 ms.
  CHECK(us_on_h100(stencil{}) > 1020);
  CHECK(us_on_h100(stencil{}) < 1400);
  CHECK(us_on_h100(fused_mlp{}) > 10500);
  CHECK(us_on_h100(fused_mlp{}) < 17000);
  CHECK(predict(stencil{}, h100()).caveat != nullptr);
  CHECK(predict(fused_mlp{}, h100()).caveat != nullptr);
}

}  // namespace
