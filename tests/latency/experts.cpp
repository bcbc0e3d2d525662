// Routed experts and scans. The claims hold for the starting values and for any sound fit.

#include <doctest/doctest.h>

#include <opcost/device/lookup.hpp>
#include <opcost/latency/predict.hpp>
#include <opcost/ops/routed_experts.hpp>
#include <opcost/ops/scan.hpp>

namespace experts_latency {
namespace {

using namespace opcost;

constexpr const device& h100 = device_named("h100-sxm");
constexpr double h100_bytes_per_us = 3.35e6;
constexpr device cpu{.id = "cpu",
                     .vendor = vendor::cpu,
                     .peaks = {.f32 = flop_rate{1e11}},
                     .bandwidth = byte_rate{1e10}};

template <op Op>
constexpr double us(const Op& operation, const device& target = h100) {
  return predict(operation, target, {.launch = launch_mode::graph}).time->us();
}

template <op Op>
double over_bound(const Op& operation, const device& target) {
  return us(operation, target) / roofline(operation, target)->time.us();
}

constexpr routed_experts<> layer(dim tokens, dtype type = dtype::bf16) {
  return {.tokens = tokens, .hidden = 4096, .width = 2048, .experts = 64, .top_k = 4, .type = type};
}

constexpr gated_delta_rule<> delta(dim batch, dim q_len, dtype type = dtype::bf16) {
  return {.batch = batch,
          .q_len = q_len,
          .k_heads = 16,
          .v_heads = 32,
          .head_dim = 128,
          .chunk = q_len > 1 ? maybe<dim>{64} : maybe<dim>{},
          .initial_state = q_len == 1,
          .final_state = true,
          .type = type};
}

constexpr selective_scan<> mamba(dtype type = dtype::bf16) {
  return {.batch = 8,
          .q_len = 4096,
          .heads = 80,
          .head_dim = 64,
          .state_dim = 128,
          .chunk = 256,
          .type = type};
}

static_assert(us(layer(1)) < us(layer(4096)));
static_assert(us(delta(1, 1)) < us(delta(1, 4096)));

TEST_CASE("a few tokens pay for the weights of the experts that they use") {
  routed_experts<> op = layer(16);
  op.local_experts = 16;
  const double fewer_us = us(op);
  op.local_experts = 48;
  const double weights_us = 32 * 3 * 4096.0 * 2048 * 2 / h100_bytes_per_us;
  CHECK(us(op) - fewer_us > weights_us);
  CHECK(us(op) - fewer_us < 1.5 * weights_us);
  CHECK(predict(op, h100).limited_by == limit::memory);
  CHECK(predict(layer(32768), h100).limited_by == limit::compute);
}

TEST_CASE("without a stated load, experts get the expected one") {
  routed_experts<> expected = layer(16);
  expected.ep = 2;
  routed_experts<> stated = expected;
  stated.local_rows = 32;
  stated.local_experts = 20;  // 32 (1 - (31/32)^32) = 20.4
  CHECK(us(expected) == doctest::Approx(us(stated)).epsilon(0.03));
}

TEST_CASE("more tokens never take the experts less time") {
  for (int tokens = 1; tokens < 20000; tokens += 1 + tokens / 4) {
    CHECK(us(layer(tokens + 1)) >= us(layer(tokens)));
  }
}

TEST_CASE("linear attention decodes at the speed of reading and writing its state") {
  const double state_us = 2 * 512 * 32 * 128.0 * 128 * 4 / h100_bytes_per_us;
  CHECK(us(delta(512, 1)) > state_us);
  CHECK(us(delta(512, 1)) < 1.3 * state_us);
}

TEST_CASE("a scan's chunks follow one another, while its states run side by side") {
  CHECK(us(delta(1, 32768)) / us(delta(1, 8192)) == doctest::Approx(4).epsilon(0.1));
  CHECK(us(delta(2, 16384)) < 0.75 * us(delta(1, 32768)));
}

TEST_CASE("backward passes and the selective scan say that they were not measured") {
  const auto check = [](const auto& op) {
    CHECK(us(backward(op)) / us(op) > 1.8);
    CHECK(us(backward(op)) / us(op) < 3.5);
    CHECK(predict(backward(op), h100).caveat != nullptr);
  };
  check(layer(4096));
  check(delta(8, 4096));
  check(mamba());
  CHECK(predict(mamba(), h100).caveat != nullptr);
  CHECK(over_bound(mamba(), h100) < 12);
}

TEST_CASE("a CPU predicts experts and scans as products, near their bound and with a caveat") {
  const auto check = [](const auto& op) {
    CHECK(over_bound(op, cpu) >= 1);
    CHECK(over_bound(op, cpu) < 4);
    CHECK(predict(op, cpu).caveat != nullptr);
  };
  check(layer(1, dtype::f32));
  check(layer(2048, dtype::f32));
  check(backward(layer(2048, dtype::f32)));
  check(delta(4, 1, dtype::f32));
  check(delta(1, 2048, dtype::f32));
  check(backward(mamba(dtype::f32)));
}

}  // namespace
}  // namespace experts_latency
