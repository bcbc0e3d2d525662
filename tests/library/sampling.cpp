#include <doctest/doctest.h>

#include <opcost/measure/host_timer.hpp>
#include <opcost/measure/measure.hpp>
#include <opcost/ops.hpp>
#include <thread>

#include "support/errors.hpp"

using namespace opcost;

namespace {

/// Moves only when the work says so, which makes every figure exact.
struct scripted_clock {
  static constexpr const char* name = "scripted";
  const duration* time;
  duration now() const { return *time; }
};

/// Takes 1 us per FLOP.
struct counting_backend final : backend {
  int kernels = 0;

  std::string name() const override { return "counting"; }
  device target() const override { return {.id = "abacus"}; }
  settings provenance() const override { return {}; }
  kernel_timing time(const any_op& operation, const timing_options& /*options*/) override {
    ++kernels;
    return {summarize({duration::from_us(operation.cost().flops.to_double())}), operation.name()};
  }
  std::vector<host_tensor> evaluate(const any_op& /*operation*/,
                                    const std::vector<host_tensor>& inputs) override {
    return inputs;
  }
};

}  // namespace

TEST_CASE("statistics are those worked out by hand") {
  const timing result = summarize({5_us, 1_us, 100_us, 2_us, 4_us});
  CHECK(result.median == 4_us);
  CHECK(result.mean.us() == doctest::Approx(22.4));
  CHECK(result.min == 1_us);
  CHECK(result.p25 == 2_us);
  CHECK(result.p90.us() == doctest::Approx(62));
  CHECK(result.relative_spread == doctest::Approx(1.4826 * 2 / 4));  // Deviations: 0 1 2 3 96.
  CHECK(testing::contains(result.warnings.at(0), "noisy"));
  OPCOST_CHECK_ERROR("no samples", summarize(std::vector<duration>{}));
}

TEST_CASE("times that grow during a run are reported as drift") {
  const timing result = summarize({100_us, 100_us, 100_us, 100_us, 120_us, 120_us});
  CHECK(result.drift == doctest::Approx(0.2));
  CHECK(testing::contains(result.warnings.at(0), "20% slower"));
}

TEST_CASE("warm-up goes by time, and its calls are not in the result") {
  duration time{};
  const auto slow_at_first = [&] { time += time < 20_ms ? 40_us : 10_us; };
  const timing result = time_host(slow_at_first, {}, scripted_clock{&time});
  CHECK(result.max.us() == doctest::Approx(10));
  CHECK(result.samples == 10);
  CHECK(result.calls_per_sample >= 100);
  CHECK(result.timer == "scripted");
}

TEST_CASE("noisy work is sampled for longer, up to the time limit") {
  std::int64_t turn = 0;
  const auto noisy = [&](std::int64_t /*calls*/) {
    return 10_ms * static_cast<double>(1 + ++turn % 3);
  };
  CHECK(detail::take_samples(noisy, 1, {.time_limit = 1000_s}).samples > 10);
  CHECK(detail::take_samples(noisy, 1, {.time_limit = 0_s}).samples == 3);
}

TEST_CASE("a clock that never moves neither divides by zero nor hangs") {
  const timing result = time_batches([](std::int64_t /*calls*/) { return duration{}; });
  CHECK(result.median == duration{});
  CHECK(result.calls_per_sample == detail::max_calls_per_sample);
  CHECK(testing::contains(result.warnings.at(0), "resolution"));
}

TEST_CASE("counts of calls can be fixed") {
  int calls = 0;
  time_host([&] { ++calls; },
            {.min_samples = 3, .max_samples = 3, .warm_up_calls = 2, .calls_per_sample = 5});
  CHECK(calls == 17);
}

TEST_CASE("thread CPU time warns of what it cannot see") {
  const timing_options once{.min_samples = 1, .max_samples = 1, .warm_up_calls = 0};
  const auto spin = [] {
    for (const duration start = thread_cpu_clock::now(); thread_cpu_clock::now() - start < 20_ms;) {
    }
  };
  const auto delegate = [&] { std::thread{spin}.join(); };
  const auto wait = [] { std::this_thread::sleep_for(std::chrono::milliseconds{80}); };
  CHECK(testing::contains(time_host(delegate, once).warnings.at(0), "other threads"));
  CHECK(testing::contains(time_host(wait, once).warnings.at(0), "wall_clock"));
  CHECK(time_host<wall_clock>(delegate, once).warnings.empty());
}

TEST_CASE("a cold cache needs work that can rotate, over twice the cache") {
  OPCOST_CHECK_ERROR("number of the call", time_host([] {}, {.cold_cache = true}));
  CHECK(copies_to_exceed(50_MiB, 16_MiB) == 7);
  CHECK(copies_to_exceed(50_MiB, 1_GiB) == 1);
}

TEST_CASE("a sequence is timed step by step, and a view does not run") {
  counting_backend runner;
  CHECK(measure(view<f32>{.dims = 3}, runner).time.median == duration{});
  CHECK(runner.kernels == 0);
  // An operator of unknown cost is not known to be free.
  measure(any_op{view<f32>{.dims = 3}}.with_cost({.exact = false}), runner);
  CHECK(runner.kernels == 1);
  const measurement result = measure(backward(linear<f32>{3, 5, 7, true}), runner);
  CHECK(result.time.median.us() == doctest::Approx(210 + 210 + 15));
  CHECK(result.kernel == "product + product + reduction");
}

TEST_CASE("a time that beats the roofline is flagged by what it beats") {
  const bound floor{.time = 5_us, .compute = 2_us, .memory = 5_us};
  CHECK(plausibility_of(5_us, floor) == plausibility::plausible);
  CHECK(plausibility_of(3_us, floor) == plausibility::cache_assisted);
  CHECK(plausibility_of(1_us, floor) == plausibility::impossible);
  CHECK(plausibility_of(1_us, floor, true) == plausibility::fewer_flops);
  CHECK(plausibility_of(1_us, {}) == plausibility::unknown);
}
