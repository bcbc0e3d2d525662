// The speed-of-light call. The fake does 1 GFLOP/s, and moves 1 GB/s from memory.

#include "fixture.hpp"

namespace {

using namespace opcost;
using testing::on_gpu;

gpu::rating_options against_the_fake() {
  fake::settings().computes = false;
  return {.timer = {.cold_cache = true, .budget = 2_ms, .sampling = {.warm_up = 1_ms}},
          .limits =
              device{.id = "fake", .peaks = {.f32 = flop_rate{1e9}}, .bandwidth = byte_rate{1e9}}};
}

auto taking(double seconds) {
  return [seconds](cudaStream_t stream, const gpu::operands& /*data*/) {
    fake::launch_kernel(stream, "mine", seconds);
  };
}

// 400,000 FLOPs, and 4 x (100 x 40 + 40 x 50 + 100 x 50) = 44,000 bytes.
constexpr gemm<float> rated_gemm{.m = 100, .n = 50, .k = 40};

}  // namespace

TEST_CASE_FIXTURE(on_gpu, "a rating gives rates, the share of the roofline and the vendor's time") {
  const gpu::kernel_rating rating =
      gpu::speed_of_light(rated_gemm, taking(1e-3), against_the_fake());
  CHECK(rating.time.median.us() == doctest::Approx(1000));
  CHECK(rating.flops_per_second->giga() == doctest::Approx(0.4));
  CHECK(rating.bytes_per_second->giga() == doctest::Approx(0.044));
  CHECK(*rating.share_of_roofline == doctest::Approx(0.4));
  CHECK(rating.floor->limited_by == limit::compute);
  CHECK(rating.verdict == plausibility::plausible);
  CHECK(*rating.ratio_to_vendor == doctest::Approx(2.5));
  CHECK(testing::contains(rating.vendor.value().kernel, "cuBLASLt"));
}

TEST_CASE_FIXTURE(on_gpu, "a rating times the kernel and the vendor's by one method") {
  gpu::rating_options options = against_the_fake();
  const auto method_of = [&](const gpu::launcher& launch) {
    const gpu::kernel_rating rating = gpu::speed_of_light(rated_gemm, launch, options);
    CHECK(rating.vendor.value().time.timer == rating.time.timer);
    CHECK(*rating.ratio_to_vendor == doctest::Approx(2.5).epsilon(0.01));
    return rating.time.timer;
  };
  const auto without_buffers = [](cudaStream_t stream) { taking(1e-3)(stream, {}); };
  CHECK(method_of(taking(1e-3)) == "CUDA graph, rotating buffers");
  CHECK(method_of(without_buffers) == "CUDA graph, L2 flush subtracted");

  options.timer.reset = taking(1e-4);
  CHECK(method_of(taking(1e-3)) == "CUDA graph, L2 flush subtracted, reset subtracted");

  // Larger than any of the vendor's operands, which the reset would overrun.
  const testing::scratch own{50'000};
  options.timer.buffers = {own.whole()};
  options.timer.reset = [](cudaStream_t stream, const gpu::operands& data) {
    fake::launch_kernel(stream, "reset", 0, {{data.get(0), 50'000}});
  };
  CHECK(method_of(taking(1e-3)) == "CUDA graph, L2 flush subtracted, reset subtracted");
}

TEST_CASE_FIXTURE(on_gpu, "a kernel that beats the roofline is shown as it is, and labelled") {
  gpu::rating_options options = against_the_fake();
  const gpu::kernel_rating too_fast = gpu::speed_of_light(rated_gemm, taking(200e-6), options);
  CHECK(*too_fast.share_of_roofline == doctest::Approx(2));
  CHECK(too_fast.verdict == plausibility::impossible);
  options.fewer_flops = true;
  CHECK(gpu::speed_of_light(rated_gemm, taking(200e-6), options).verdict ==
        plausibility::fewer_flops);

  const copy<float> move{.dims = 5000};
  const auto copying = [](cudaStream_t stream, const gpu::operands& data) {
    fake::launch_kernel(stream, "my copy", 1e-6, {{data.get(0), 20'000}, {data.get(1), 20'000}});
  };
  CHECK(gpu::speed_of_light(move, copying, options).verdict == plausibility::plausible);
  options.timer.cold_cache = false;
  CHECK(gpu::speed_of_light(move, copying, options).verdict == plausibility::cache_assisted);
}

TEST_CASE_FIXTURE(on_gpu, "a rating does without a vendor's kernel, and without a time") {
  gpu::rating_options options = against_the_fake();
  const gpu::kernel_rating alone =
      gpu::speed_of_light(backward(reduction<float>{.dims = 25'000}), taking(1e-3), options);
  CHECK(*alone.share_of_roofline == doctest::Approx(0.100004));
  CHECK_FALSE(alone.ratio_to_vendor.has_value());
  CHECK(testing::contains(alone.why_no_vendor, "reduction"));

  options.timer = {.replays = 1, .sampling = {.warm_up = {}}};
  const gpu::kernel_rating instant = gpu::speed_of_light(rated_gemm, taking(0), options);
  CHECK_FALSE(instant.flops_per_second.has_value());
  CHECK_FALSE(instant.share_of_roofline.has_value());
  CHECK(instant.verdict == plausibility::impossible);
}

TEST_CASE_FIXTURE(on_gpu, "a user's own operator is rated on the user's own buffers") {
  struct own_rated_op {
    opcost::cost cost() const { return {.read = bytes{250'000}, .written = bytes{250'000}}; }
  };
  gpu::rating_options options = against_the_fake();
  OPCOST_CHECK_ERROR("timer.buffers", gpu::speed_of_light(own_rated_op{}, taking(1e-3), options));
  const testing::scratch data{250'000};
  options.timer.buffers = {data.whole()};
  const gpu::kernel_rating rating = gpu::speed_of_light(own_rated_op{}, taking(1e-3), options);
  CHECK(*rating.share_of_roofline == doctest::Approx(0.5));
}

TEST_CASE_FIXTURE(on_gpu, "limits come from the datasheet, or are measured where there is none") {
  gpu::rating_options options = against_the_fake();
  options.limits.reset();
  fake::settings().flops_per_second = 2e11;
  fake::settings().sm_count = 2;
  const gemm<float> large{.m = 1000, .n = 1000, .k = 1000};
  fake::settings().bytes_per_second = 4e9;
  const gpu::kernel_rating unknown = gpu::speed_of_light(large, taking(40e-3), options);
  CHECK(unknown.limits.bandwidth->giga() == doctest::Approx(4).epsilon(0.01));
  CHECK(*unknown.share_of_roofline == doctest::Approx(0.25).epsilon(0.01));  // 2e9 / 2e11 = 10 ms
  CHECK(testing::contains(unknown.limits.source.c_str(), "measured"));

  CHECK(unknown.verdict == plausibility::plausible);
  CHECK(gpu::speed_of_light(large, taking(9e-3), options).verdict == plausibility::unknown);

  fake::settings().name = "NVIDIA H100 80GB HBM3";
  fake::settings().sm_count = 132;
  CHECK(gpu::speed_of_light(large, taking(40e-3), options).limits == device_named("h100-sxm"));
}

TEST_CASE_FIXTURE(on_gpu, "a rated kernel gets inputs that are random and valid to their end") {
  std::vector<float> values(200'000);
  const auto read_input = [&](cudaStream_t stream, const gpu::operands& data) {
    fake::launch_kernel(stream, "mine", 1e-3);
    if (values[0] != 0) return;
    gpu::detail::transfer(values.data(), data.get(0), 4 * values.size(), cudaMemcpyDeviceToHost,
                          stream);
  };
  gpu::speed_of_light(elementwise<float>{.function = pointwise::log, .x = values.size()},
                      read_input, against_the_fake());
  CHECK(std::all_of(values.begin(), values.end(), [](float x) { return x > 0 && x <= 1; }));
  CHECK(std::adjacent_find(values.begin(), values.end()) == values.end());
}
