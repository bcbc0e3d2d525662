// What the timers make of NVML's readings. The fake's normal SM clock is 1600 MHz, or else 2000.

#include "fake/nvml.hpp"
#include "fixture.hpp"

namespace {

using namespace opcost;
using testing::on_gpu;

// From nvml.h.
constexpr unsigned long long gpu_idle = 0x1;
constexpr unsigned long long clocks_set = 0x2;
constexpr unsigned long long power_cap = 0x4;
constexpr unsigned long long hardware_slowdown = 0x8;
constexpr unsigned long long software_thermal = 0x20;
constexpr unsigned long long hardware_thermal = 0x40;
constexpr unsigned long long power_brake = 0x80;

void long_kernel(cudaStream_t stream) { fake::launch_kernel(stream, "timed", 20e-3); }

/// Ten samples, each of which is long enough for a reading of its own.
timing timed_under(std::vector<fake::clock_reading> readings, const timing_options& sampling = {}) {
  fake::nvml().readings = std::move(readings);
  fake::nvml().readings_taken = 0;
  return gpu::time_graph(long_kernel, {.sampling = sampling});
}

std::size_t discarded_under(unsigned long long reasons, unsigned sm_mhz) {
  return timed_under({{reasons, sm_mhz}, {}}).state.value().discarded_samples;
}

}  // namespace

TEST_CASE_FIXTURE(on_gpu, "both timers report the GPU's state, and start NVML once") {
  for (const auto timer : {gpu::time_graph, gpu::time_events}) {
    fake::nvml() = {.readings = {{0, 1300}, {power_cap, 1900}, {0, 1750}}};
    const timing result = timer(long_kernel, {});
    const device_state state = result.state.value();
    CHECK(*state.sm_clock_mhz == 1750);
    CHECK(*state.memory_clock_mhz == 2619);
    CHECK(*state.power_w == 312.5);
    CHECK(*state.temperature_c == 54);
    CHECK(state.throttled_by == "power cap");
    CHECK(state.discarded_samples == 0);
    CHECK(state.other_processes == 0);
    CHECK(result.warnings.empty());
  }
  CHECK(fake::nvml_starts() == 1);
}

TEST_CASE_FIXTURE(on_gpu, "a throttled sample is taken again, and stays out of the statistics") {
  // The kernel is slow until NVML has been asked twice.
  const auto cooling = [](cudaStream_t stream) {
    fake::launch_kernel(stream, "timed", fake::nvml().readings_taken < 2 ? 50e-3 : 20e-3);
  };
  fake::nvml().readings = {{hardware_thermal | hardware_slowdown, 900}, {power_brake, 900}, {}};
  const timing result = gpu::time_events(cooling);
  CHECK(result.samples == 10);
  CHECK(result.max.ms() == doctest::Approx(20));
  CHECK(*result.state.value().sm_clock_mhz == 1980);
  CHECK(result.state.value().discarded_samples == 2);
  CHECK(
      testing::joined(result.warnings) ==
      "throttled (hardware slowdown, thermal slowdown, power brake): discarded 2 of the samples\n");
}

TEST_CASE_FIXTURE(on_gpu, "a fault spoils a sample at any clock, and the power cap below 75%") {
  for (const auto fault : {hardware_slowdown, software_thermal, hardware_thermal, power_brake})
    CHECK(discarded_under(fault, 1980) == 1);
  CHECK(discarded_under(power_cap, 1200) == 0);
  CHECK(discarded_under(power_cap, 1199) == 1);
  CHECK(discarded_under(gpu_idle | clocks_set, 300) == 0);

  fake::nvml().refused = {"nvmlDeviceGetDefaultApplicationsClock",
                          "nvmlDeviceGetCurrentClocksEventReasons"};
  CHECK(discarded_under(power_cap, 1500) == 0);
  CHECK(discarded_under(power_cap, 1499) == 1);
}

TEST_CASE_FIXTURE(on_gpu, "a GPU that is always throttled gives a timing after a few retries") {
  const timing hot = timed_under({{software_thermal, 900}});
  CHECK(hot.median.ms() == doctest::Approx(20));
  CHECK(hot.state.value().discarded_samples == 3);
  CHECK(testing::contains(testing::joined(hot.warnings), "still throttled in 10 of 10 samples"));

  CHECK(timed_under({{power_cap, 900}}).state.value().discarded_samples == 1);
  // One sample and its pause are more than half of this limit.
  const timing hurried = timed_under({{software_thermal, 900}}, {.time_limit = 50_ms});
  CHECK(hurried.state.value().discarded_samples == 1);
}

TEST_CASE_FIXTURE(on_gpu, "short samples share a reading") {
  const auto brief = [](cudaStream_t stream) { fake::launch_kernel(stream, "timed", 3e-3); };
  CHECK(gpu::time_events(brief).samples == 10);
  CHECK(fake::nvml().readings_taken == 3);  // After the first, the fifth and the ninth.
}

TEST_CASE_FIXTURE(on_gpu, "other processes on the GPU are counted, and warned of") {
  fake::nvml().processes = 3;
  const timing shared = gpu::time_graph(long_kernel);
  CHECK(shared.state.value().other_processes == 2);
  CHECK(testing::contains(testing::joined(shared.warnings), "other processes use the GPU (2)"));

  fake::nvml().processes = 0;  // Some containers hide even the caller.
  CHECK(gpu::time_graph(long_kernel).warnings.empty());
}

TEST_CASE_FIXTURE(on_gpu, "what NVML refuses is absent, and the timing stands") {
  fake::nvml().refused = {"nvmlDeviceGetClockInfo", "nvmlDeviceGetPowerUsage",
                          "nvmlDeviceGetComputeRunningProcesses_v3"};
  const timing partial = timed_under({{power_cap, 900}});
  CHECK(partial.warnings.empty());
  CHECK_FALSE(partial.state.value().sm_clock_mhz.has_value());
  CHECK_FALSE(partial.state.value().power_w.has_value());
  CHECK(*partial.state.value().temperature_c == 54);

  gpu::detail::select_device(1);  // NVML knows no GPU with its bus id.
  const timing unwatched = timed_under({{power_brake, 900}});
  CHECK(unwatched.median.ms() == doctest::Approx(20));
  CHECK(unwatched.warnings.empty());
  CHECK_FALSE(unwatched.state.has_value());
}

TEST_CASE("without the library, a call of NVML does not answer") {
  CHECK_FALSE(gpu::detail::nvml_call<>{nullptr, "nvmlInit_v2"}());
}

TEST_CASE("the steps of a sequence merge their states") {
  kernel_timing total{{.median = 1_ms, .warnings = {"shared"}}, "first"};
  total.time.state = {.sm_clock_mhz = 2000.0,
                      .temperature_c = 50.0,
                      .throttled_by = "power cap",
                      .discarded_samples = 1,
                      .other_processes = 2};
  kernel_timing step{{.median = 3_ms, .warnings = {"shared"}}, "second"};
  step.time.state = {.sm_clock_mhz = 1600.0,
                     .power_w = 300.0,
                     .throttled_by = "power cap, power brake",
                     .discarded_samples = 2,
                     .other_processes = 1};
  detail::append_step(total, step);
  detail::append_step(total, {{.median = 1_ms}, "without a state"});

  const device_state state = total.time.state.value();
  CHECK(*state.sm_clock_mhz == doctest::Approx((1 * 2000 + 3 * 1600) / 4.0));
  CHECK(*state.power_w == 300);
  CHECK(*state.temperature_c == 50);
  CHECK_FALSE(state.memory_clock_mhz.has_value());
  CHECK(state.throttled_by == "power cap, power brake");
  CHECK(state.discarded_samples == 3);
  CHECK(state.other_processes == 2);
  CHECK(total.time.warnings.size() == 1);
}
