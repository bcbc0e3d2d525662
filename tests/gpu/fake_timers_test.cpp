// The timers against a clock whose every tick is known.

#include "fixture.hpp"

namespace {

using namespace opcost;
using testing::on_gpu;
using testing::scratch;

auto kernel_of(double seconds) {
  return [seconds](cudaStream_t stream) { fake::launch_kernel(stream, "timed", seconds); };
}

doctest::Approx about(double microseconds, double share = 1e-3) {
  return doctest::Approx(microseconds).scale(0).epsilon(share);
}

bool warns(const timing& result, const std::string& part) {
  return testing::contains(testing::joined(result.warnings), part);
}

}  // namespace

TEST_CASE_FIXTURE(on_gpu, "the graph timer fills its budget, replays ten times, and divides") {
  const timing result = gpu::time_graph(kernel_of(130e-6));
  CHECK(result.median.us() == about(130));
  CHECK(result.calls_per_sample == 154);  // 20 ms / 130 us, rounded up
  CHECK(result.samples == 10);
  CHECK(result.warnings.empty());
  CHECK_FALSE(result.cold_cache);

  const timing custom = gpu::time_graph(kernel_of(130e-6), {.budget = 1_ms, .replays = 4});
  CHECK(custom.calls_per_sample == 8);
  CHECK(custom.samples == 4);
  CHECK(gpu::time_graph(kernel_of(30e-3)).calls_per_sample == 1);
}

TEST_CASE_FIXTURE(on_gpu, "counts of calls take the place of times where they are given") {
  const gpu::timer_options counted{.sampling = {.warm_up_calls = 7, .calls_per_sample = 3}};
  const timing events = gpu::time_events(kernel_of(1e-3), counted);
  CHECK(fake::calls_to("cudaLaunchKernel") == 7 + 3 * events.samples);

  fake::boot();
  const timing graph = gpu::time_graph(kernel_of(1e-3), counted);
  CHECK(graph.calls_per_sample == 3);
  CHECK(graph.median.us() == about(1000));
  CHECK(fake::calls_to("cudaLaunchKernel") == 7 + 1 + 3);  // One is the trial capture.
}

TEST_CASE_FIXTURE(on_gpu, "a graph hides the launch cost that events show") {
  fake::settings().launch_cost = 40e-6;
  const timing graph = gpu::time_graph(kernel_of(10e-6), {.budget = 5_ms});
  CHECK(graph.median.us() == about(10, 0.01));
  // The first estimate of 50 us a call would have stopped at 100 calls.
  CHECK(graph.calls_per_sample > 450);
  CHECK(gpu::time_events(kernel_of(10e-6)).median.us() == about(40, 0.02));
}

TEST_CASE_FIXTURE(on_gpu, "warming up outlasts a slow load and rising clocks") {
  const gpu::timer_options patient{.sampling = {.warm_up = 700_ms}};
  fake::boot({.load_time = 2, .ramp_time = 0.6});
  CHECK(gpu::time_graph(kernel_of(1e-3), patient).median.us() == about(1000));
  CHECK(fake::take_misuses().empty());

  fake::boot({.load_time = 2, .ramp_time = 0.6});
  CHECK(gpu::time_events(kernel_of(1e-3), patient).median.us() == about(1000));
}

TEST_CASE_FIXTURE(on_gpu, "throttling during the replays is reported as drift") {
  fake::settings().throttle_after = 0.2;
  const timing result = gpu::time_graph(kernel_of(1e-3));
  CHECK(result.drift == doctest::Approx(0.5));
  CHECK(warns(result, "throttling"));
}

TEST_CASE_FIXTURE(on_gpu, "a time of zero divides nothing") {
  const gpu::timer_options brief{.replays = 1, .sampling = {.warm_up = {}}};
  const timing result = gpu::time_graph(kernel_of(0), brief);
  CHECK(result.median == duration{});
  CHECK(result.calls_per_sample == gpu::detail::most_unrolled_calls);
  CHECK(warns(result, "below the clock's resolution"));
}

TEST_CASE_FIXTURE(on_gpu, "the reset hook precedes every call and is not timed") {
  int unreset_calls = 0;
  bool fresh = false;
  const auto reset = [&](cudaStream_t stream) {
    fake::launch_kernel(stream, "reset", 300e-6);
    fresh = true;
  };
  const auto work = [&](cudaStream_t stream) {
    fake::launch_kernel(stream, "timed", 100e-6);
    if (!std::exchange(fresh, false)) ++unreset_calls;
  };
  CHECK(gpu::time_events(work, {.reset = reset}).median.us() == about(100));
  CHECK(unreset_calls == 0);

  const timing graph = gpu::time_graph(work, {.reset = reset});
  CHECK(graph.median.us() == about(100));
  CHECK(graph.timer == "CUDA graph, reset subtracted");
  CHECK(unreset_calls == 0);

  const auto on_the_host = [&](cudaStream_t /*unused*/) { fresh = true; };
  OPCOST_CHECK_ERROR("reset hook put no work", gpu::time_graph(work, {.reset = on_the_host}));
}

TEST_CASE_FIXTURE(on_gpu, "a cold cache gives the time of memory, and a hot one that of L2") {
  // The fake moves 1 GB/s from memory, and four times that from its 64 KiB of L2.
  constexpr std::size_t size = 20'000;
  const scratch data{size};
  const auto rotating = [&](cudaStream_t stream, const gpu::operands& on) {
    fake::launch_kernel(stream, "read", 0, {{on.get(0), size}});
  };
  const auto fixed = [&](cudaStream_t stream) {
    rotating(stream, gpu::operands{{data.whole().data}});
  };

  for (const auto timer : {gpu::time_graph, gpu::time_events}) {
    gpu::timer_options options{.budget = 2_ms, .sampling = {.warm_up = 1_ms}};
    CHECK(timer(fixed, options).median.us() == about(5));
    options.cold_cache = true;
    const timing flushed = timer(fixed, options);
    CHECK(flushed.median.us() == about(20, 0.01));
    CHECK(testing::contains(flushed.timer, "L2 flush"));

    options.buffers = {data.whole()};
    const timing rotated = timer(rotating, options);
    CHECK(rotated.median.us() == about(20));
    CHECK(testing::contains(rotated.timer, "rotating buffers"));
    // Two calls to a graph cannot push each other out of L2.
    options.budget = 30_us;
    CHECK(timer(rotating, options).median.us() == about(20, 0.02));
    // Nor may the eighth call, on the first of seven sets, warm it for the next replay.
    options.sampling.calls_per_sample = 8;
    CHECK(timer(rotating, options).median.us() == about(20, 0.02));
  }
}

TEST_CASE_FIXTURE(on_gpu, "the event timer counts work that strays to the default stream") {
  const auto stray = [](cudaStream_t /*ignored*/) {
    fake::launch_kernel(nullptr, "stray", 200e-6);
  };
  CHECK(gpu::time_events(stray).median.us() == about(200));
}

TEST_CASE_FIXTURE(on_gpu, "the graph timer finds work on the wrong stream before it warms up") {
  const auto stray = [](cudaStream_t /*ignored*/) { fake::launch_kernel(nullptr, "stray", 1); };
  fake::settings().launch_cost = 5e-6;
  CHECK_THROWS_AS(gpu::time_graph(stray), gpu::empty_capture);
  CHECK(fake::calls_to("cudaLaunchKernel") == 2);  // One loads it, and one is the trial capture.
}

TEST_CASE_FIXTURE(on_gpu, "buffers that overlap are not rotated") {
  const scratch data{20'000};
  const auto work = [](cudaStream_t stream, const gpu::operands& /*data*/) {
    fake::launch_kernel(stream, "timed", 1e-3);
  };
  const auto with_second_at = [&](std::size_t offset) {
    void* const start = data.whole().data;
    return gpu::time_events(
        work, {.cold_cache = true,
               .buffers = {{gpu::detail::advance(start, offset), 10'000}, {start, 10'000}}});
  };
  OPCOST_CHECK_ERROR("overlap", with_second_at(0));
  OPCOST_CHECK_ERROR("overlap", with_second_at(9'999));
  CHECK(with_second_at(10'000).timer == "CUDA events, rotating buffers");
}

TEST_CASE_FIXTURE(on_gpu, "a failed launch and a faulting kernel are errors") {
  const auto bad_launch = [](cudaStream_t stream) { cudaMemsetAsync(nullptr, 0, 1, stream); };
  CHECK_THROWS_AS(gpu::time_graph(bad_launch), gpu::cuda_error);

  const scratch data{100};
  const auto overrun = [&](cudaStream_t stream) {
    fake::launch_kernel(stream, "overrun", 1e-3, {{data.whole().data, 101}});
  };
  OPCOST_CHECK_ERROR("the timed work failed", gpu::time_events(overrun));
  forgive_misuse();
  expect_lasting_error = true;
}

TEST_CASE_FIXTURE(on_gpu, "bad options are refused by name") {
  const auto work = kernel_of(1e-3);
  const auto rotating = [](cudaStream_t /*stream*/, const gpu::operands& data) { data.get(1); };
  const scratch data{100};
  OPCOST_CHECK_ERROR("budget", gpu::time_graph(work, {.budget = {}}));
  OPCOST_CHECK_ERROR("replays", gpu::time_graph(work, {.replays = 0}));
  OPCOST_CHECK_ERROR("warm_up", gpu::time_events(work, {.sampling = {.warm_up = {-1}}}));
  OPCOST_CHECK_ERROR("calls_per_sample",
                     gpu::time_graph(work, {.sampling = {.calls_per_sample = 0}}));
  OPCOST_CHECK_ERROR("no launch", gpu::time_events({}));
  OPCOST_CHECK_ERROR("buffers", gpu::time_graph(rotating));
  OPCOST_CHECK_ERROR("buffers", gpu::time_graph(work, {.buffers = {data.whole()}}));
  OPCOST_CHECK_ERROR("null", gpu::time_graph(rotating, {.buffers = {{nullptr, 8}}}));
  OPCOST_CHECK_ERROR("operand 1, but the call has 1",
                     gpu::time_graph(rotating, {.buffers = {data.whole()}}));

  const auto stream = gpu::detail::make_stream(cudaStreamNonBlocking);
  const gpu::detail::capture_guard outer{stream.get()};
  OPCOST_CHECK_ERROR("already being captured", gpu::time_graph(work, {.stream = stream.get()}));
  CHECK_FALSE(outer.invalidated());
}

TEST_CASE_FIXTURE(on_gpu, "a copy of 512 MiB enters a graph in two pieces") {
  constexpr std::size_t size = std::size_t{512} << 20U;
  const scratch from{size};
  const scratch to{size};
  const auto stream = gpu::detail::make_stream(cudaStreamNonBlocking);
  gpu::detail::capture(stream.get(), [&] {
    gpu::detail::copy_on_device(to.whole().data, from.whole().data, size, stream.get());
  });
  CHECK(fake::calls_to("cudaMemcpyAsync") == 2);
}
