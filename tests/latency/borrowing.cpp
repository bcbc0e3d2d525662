#include <doctest/doctest.h>

#include <opcost/latency/constants.hpp>
#include <opcost/latency/predict.hpp>
#include <opcost/ops.hpp>
#include <string>

#include "support/errors.hpp"

namespace {

using namespace opcost;

constexpr gemm<bf16> large_product{8192, 8192, 8192};

template <op Op>
std::string lender_for(const Op& operation, const char* id) {
  return predict(operation, device_named(id)).fitted_on.c_str();
}

double width_of(const prediction& p) { return p.high / *p.time; }

static_assert(!profile_of(device_named("h100-sxm")).fits.empty());
static_assert(profile_of(device_named("h200-sxm")).fits.empty());

TEST_CASE("a device that lacks a peak is still the measured one, but one with another is not") {
  device target = device_named("l40s");
  target.peaks.tf32 = {};
  CHECK_FALSE(predict(large_product, target).borrowed);
  target.peaks.tf32 = flop_rate{1e15};
  CHECK(predict(large_product, target).borrowed);
}

TEST_CASE("a measured device uses its own constants, through its profile or not") {
  const device& target = device_named("l40s");
  const prediction p = predict(large_product, profile_of(target));
  CHECK_FALSE(p.borrowed);
  CHECK(p.fitted_on == "l40s");
  CHECK(p.caveat == nullptr);
  CHECK(p.time == predict(large_product, target).time);
  CHECK_FALSE(predict(large_product, target).borrowed);
}

TEST_CASE("a device borrows from the nearest measured one, and says so") {
  CHECK(lender_for(large_product, "h200-sxm") == "h100-sxm");
  CHECK(lender_for(large_product, "h100-pcie") == "h100-sxm");
  CHECK(lender_for(large_product, "a30") == "a100-sxm-80gb");
  CHECK(lender_for(large_product, "rtx-4090") == "l40s");
  CHECK(lender_for(large_product, "rtx-5090") == "rtx-pro-6000-server");
  const prediction own = predict(large_product, device_named("h100-sxm"));
  const prediction sibling = predict(large_product, device_named("h200-sxm"));
  const prediction stranger = predict(large_product, device_named("mi250x"));
  CHECK(sibling.borrowed);
  CHECK(width_of(own) < width_of(sibling));
  CHECK(width_of(sibling) < width_of(stranger));
}

TEST_CASE("a library's constants serve those who ask for it, and the usual ones everyone else") {
  profile target{.device = device_named("h100-sxm")};
  for (const char* library : {"first", "", "second"}) {
    kernel_fit fit{.type = dtype::bf16, .stored_type = dtype::bf16, .library = library};
    double* value = fit.constants;
    for (const auto& constant : constants_of(fit.group, target.device)) *value++ = constant.start;
    target.fits.push_back(fit);
  }
  CHECK(predict(large_product, target, {.library = "second"}).library == "second");
  CHECK(predict(large_product, target).library == "");
  CHECK(predict(large_product, target, {.library = "third"}).library == "");
}

TEST_CASE("a power-limited card does not lend to its faster relatives") {
  CHECK(lender_for(gemm<f32>{4096, 4096, 4096}, "l40s").starts_with("a100"));
  CHECK(lender_for(softmax<f32>{{4096, 4096}}, "rtx-4090").starts_with("a100"));
}

TEST_CASE("the same units come before the same device") {
  // The SXM card was timed in bf16 alone, and its PCIe siblings in f32 alone.
  CHECK(lender_for(gemm<f32>{4096, 4096, 4096}, "a100-sxm-80gb") == "a100-pcie-80gb");
  CHECK(lender_for(large_product, "a100-pcie-80gb") == "a100-sxm-80gb");
}

TEST_CASE(
    "the same architecture comes before the same phase, and that before a near architecture") {
  // Attention without a mask was timed on the L40S, and on no A100.
  const attention<f16> encoder{.batch = 4, .q_heads = 8, .q_len = 2048, .head_dim = 64};
  CHECK(lender_for(encoder, "a30") == "a100-sxm-80gb");
  CHECK(lender_for(encoder, "v100-sxm2") == "l40s");
}

TEST_CASE("a device's own prefill does not serve its decoding") {
  profile own{.device = device_named("h200-sxm")};
  for (const kernel_fit& fit : detail::measured::h100_sxm.fits) {
    if (fit.group == kernel_group::attention_prefill) own.fits.push_back(fit);
  }
  attention<bf16> op{.batch = 4, .q_heads = 8, .q_len = 512, .kv_len = 512, .head_dim = 64};
  CHECK(predict(op, own).fitted_on == "h200-sxm");
  op.q_len = 1;
  CHECK(predict(op, own).fitted_on == "h100-sxm");
}

TEST_CASE("among siblings the nearest bandwidth decides") {
  const gemm<f32> op{4096, 2048, 1024};
  CHECK(lender_for(op, "a100-sxm-40gb") == "a100-pcie-40gb");
  CHECK(lender_for(op, "a100-sxm-80gb") == "a100-pcie-80gb");
}

TEST_CASE("borrowed constants scale with the datasheet") {
  const gemm<bf16> streaming{1, 32768, 16384};
  const double ratio = *predict(streaming, device_named("h100-sxm")).time /
                       *predict(streaming, device_named("h200-sxm")).time;
  CHECK(ratio == doctest::Approx(4800.0 / 3350).epsilon(0.03));
}

TEST_CASE("a GeForce card is not charged for the power that its full-rate lender burns") {
  const device& card = device_named("rtx-4090");
  CHECK(*predict(large_product, card).time / roofline(large_product, card)->time < 1.15);
}

TEST_CASE("a measured device with other limits counts as another device") {
  device faster = device_named("h100-sxm");
  faster.bandwidth = byte_rate{6e12};
  CHECK(profile_of(faster).fits.empty());
  CHECK(predict(large_product, faster).borrowed);
}

TEST_CASE("what was never measured says so, and has a wider range") {
  const device& target = device_named("h100-sxm");
  const auto unmeasured = [](const auto& op, const char* words) {
    const prediction p = predict(op, device_named("h100-sxm"));
    return p.caveat != nullptr && testing::contains(p.caveat, words) && width_of(p) >= 2;
  };
  const attention<bf16> attend{.batch = 4, .q_heads = 8, .q_len = 2048, .head_dim = 64};
  CHECK(unmeasured(gemm<f64>{8192, 8192, 8192}, "type"));
  CHECK(unmeasured(gemm<bf16>{1024, 50257, 768}, "aligned"));
  CHECK(unmeasured(backward(attend), "backward"));
  CHECK(unmeasured(
      conv<f16>{.batch = 8, .c_in = 64, .c_out = 64, .input = {56, 56}, .kernel = 3, .groups = 64},
      "grouped"));
  CHECK(width_of(predict(attend, target)) < 1.5);

  const prediction half = predict(gemm<f16>{8192, 8192, 8192}, target);
  CHECK(half.borrowed);
  CHECK(half.fitted_type == dtype::bf16);
  CHECK(half.caveat == nullptr);
}

TEST_CASE("a missing limit gives no prediction, with the reason") {
  const prediction no_peak = predict(large_product, device_named("v100-sxm2"));
  CHECK_FALSE(no_peak.time);
  CHECK(no_peak.reason == "v100-sxm2 has no known peak rate for bf16");
  const prediction no_bandwidth = predict(large_product, device_named("ascend-910b"));
  CHECK_FALSE(no_bandwidth.time);
  CHECK(no_bandwidth.reason == "ascend-910b has no known memory bandwidth");
}

TEST_CASE("a GPU outside the table needs only a peak and a bandwidth") {
  const device novel{
      .id = "novel", .peaks = {.bf16 = flop_rate{0x1p40 * 100}}, .bandwidth = byte_rate{1e12}};
  const prediction p = predict(large_product, novel);  // 2^40 FLOPs: 10 ms at the peak.
  CHECK(p.borrowed);
  CHECK(p.time->ms() > 10);
  CHECK(p.time->ms() < 16);
}

TEST_CASE("a CPU never borrows from a GPU") {
  const device core{.id = "cpu",
                    .vendor = vendor::cpu,
                    .peaks = {.f32 = flop_rate{1e11}},
                    .bandwidth = byte_rate{1e10}};
  const prediction p = predict(gemm<f32>{512, 512, 512}, core);
  CHECK(p.fitted_on.empty());
  CHECK(p.caveat != nullptr);
  CHECK(width_of(p) >= 3);
}

}  // namespace
