// What the timers must do on any device. Exact times are tested against the fake's clock.

#include <algorithm>
#include <memory>
#include <opcost/gpu/profiler_clock.hpp>
#include <opcost/profiler/profiler.hpp>
#include <set>
#include <stdexcept>
#include <vector>

#include "fixture.hpp"

using namespace opcost;
using testing::on_gpu;
using testing::scratch;

namespace {

/// An event that the test records itself.
class time_stamp {
 public:
  explicit time_stamp(cudaStream_t stream) {
    gpu::check(cudaEventRecord(event_.get(), stream), "cudaEventRecord");
  }

  double us_since(const time_stamp& earlier) const {
    gpu::check(cudaEventSynchronize(event_.get()), "cudaEventSynchronize");
    float milliseconds = 0;
    gpu::check(cudaEventElapsedTime(&milliseconds, earlier.event_.get(), event_.get()),
               "cudaEventElapsedTime");
    return 1e3 * static_cast<double>(milliseconds);
  }

 private:
  gpu::detail::owned_event event_ = gpu::detail::make_event();
};

/// Events on both sides of each end of a profiled call. A stream keeps its order, so they enclose
/// the profiler's own events however long another process holds the GPU.
struct bracketed_call {
  time_stamp before, begun, done, after;
};

constexpr fill<float> profiled_fill{.dims = 1024};

bracketed_call profile_fill(const scratch& data, cudaStream_t stream) {
  time_stamp before{stream};
  auto scope = std::make_unique<op_scope>("fill", profiled_fill, stream);
  time_stamp begun{stream};
  data.fill(stream);
  time_stamp done{stream};
  scope.reset();
  return {std::move(before), std::move(begun), std::move(done), time_stamp{stream}};
}

void check_timeline(const recording& run, const std::vector<bracketed_call>& calls) {
  constexpr double slack_us = 5;  // Events tick in steps of up to 1 us.
  REQUIRE(run.timeline.size() == calls.size());
  for (std::size_t i = 0; i < calls.size(); ++i) {
    INFO("call ", i);
    const double length = run.timeline[i].length.us();
    CHECK(length >= calls[i].done.us_since(calls[i].begun) - slack_us);
    CHECK(length <= calls[i].after.us_since(calls[i].before) + slack_us);
    if (i == 0) continue;
    const double start = (run.timeline[i].start - run.timeline[0].start).us();
    CHECK(start >= calls[i].before.us_since(calls[0].begun) - slack_us);
    CHECK(start <= calls[i].begun.us_since(calls[0].before) + slack_us);
  }
}

}  // namespace

TEST_SUITE("device" * testing::needs_gpu()) {
  TEST_CASE_FIXTURE(on_gpu, "both timers run the work and name themselves") {
    const scratch data{1 << 20};
    const timing graph = gpu::time_graph([&](cudaStream_t stream) { data.fill(stream, 7); });
    CHECK(data.last_byte(nullptr) == 7);
    CHECK(graph.median > duration{});
    CHECK(graph.timer == "CUDA graph");
    CHECK(graph.calls_per_sample > 1);

    const timing events = gpu::time_events([&](cudaStream_t stream) { data.fill(stream, 9); });
    CHECK(data.last_byte(nullptr) == 9);
    CHECK(events.median > duration{});
    CHECK(events.timer == "CUDA events");
  }

  TEST_CASE_FIXTURE(on_gpu, "an empty capture is an error, not a time") {
    const scratch data{1 << 20};
    const auto stray = [&](cudaStream_t /*ignored*/) { data.fill(nullptr); };
    const gpu::timer_options brief{.fall_back_to_events = true, .sampling = {.warm_up = 1_ms}};
    CHECK_THROWS_AS(gpu::time_graph(stray, brief), gpu::empty_capture);
    OPCOST_CHECK_ERROR("no work was captured", gpu::time_graph([](cudaStream_t) {}, brief));

    const auto host_only = [](cudaStream_t stream) {
      cudaLaunchHostFunc(
          stream, [](void*) {}, nullptr);
    };
    CHECK_THROWS_AS(gpu::time_graph(host_only, brief), gpu::empty_capture);
  }

  TEST_CASE_FIXTURE(on_gpu, "the graph timer refuses the default stream") {
    const scratch data{1 << 20};
    const auto work = [&](cudaStream_t stream) { data.fill(stream); };
    OPCOST_CHECK_ERROR("default stream", gpu::time_graph(work, {.stream = nullptr}));
    OPCOST_CHECK_ERROR("default stream", gpu::time_graph(work, {.stream = cudaStreamLegacy}));
    CHECK(gpu::time_graph(work, {.stream = cudaStreamPerThread}).median > duration{});
    CHECK(gpu::time_events(work, {.stream = nullptr}).median > duration{});
  }

  TEST_CASE_FIXTURE(on_gpu, "work that cannot be captured is an error, or a labelled fall-back") {
    const scratch data{1 << 20};
    gpu::launcher work;
    SUBCASE("it ignores the failure") {
      work = [&](cudaStream_t stream) {
        data.fill(stream);
        cudaStreamSynchronize(stream);
        cudaGetLastError();
      };
    }
    SUBCASE("it throws an exception of its own") {
      work = [&](cudaStream_t stream) {
        data.fill(stream);
        if (cudaStreamSynchronize(stream) != cudaSuccess) throw std::logic_error{"my check"};
      };
    }
    SUBCASE("it allocates") {
      work = [](cudaStream_t stream) { scratch{1 << 20}.fill(stream); };
    }
    CHECK_THROWS_AS(gpu::time_graph(work), gpu::not_capturable);

    const timing result = gpu::time_graph(work, {.fall_back_to_events = true});
    CHECK(result.timer == "CUDA events");
    CHECK(result.median > duration{});
    CHECK(testing::contains(testing::joined(result.warnings), "cannot be captured"));
    forgive_misuse();
  }

  TEST_CASE_FIXTURE(on_gpu, "an exception ends the capture and leaves the stream working") {
    const scratch data{1 << 20};
    const auto stream = gpu::detail::make_stream(cudaStreamNonBlocking);
    struct surprise {};
    // In the trial capture, in the graph of one call, and halfway through the unrolled graph.
    for (const int fatal_call : {1, 2, 5}) {
      int captured_calls = 0;
      const auto work = [&](cudaStream_t on) {
        data.fill(on);
        cudaStreamCaptureStatus status{};
        cudaStreamIsCapturing(on, &status);
        if (status == cudaStreamCaptureStatusActive && ++captured_calls == fatal_call)
          throw surprise{};
      };
      CHECK_THROWS_AS(gpu::time_graph(work, {.stream = stream.get(), .fall_back_to_events = true}),
                      surprise);
      data.fill(stream.get(), fatal_call + 10);
      CHECK(data.last_byte(stream.get()) == fatal_call + 10);
    }
  }

  TEST_CASE_FIXTURE(on_gpu, "work may fork to another stream if it joins again") {
    const scratch data{1 << 20};
    const auto side = gpu::detail::make_stream(cudaStreamNonBlocking);
    const auto event = gpu::detail::make_event();
    bool joins = true;
    const auto work = [&](cudaStream_t stream) {
      cudaEventRecord(event.get(), stream);
      cudaStreamWaitEvent(side.get(), event.get(), 0);
      data.fill(side.get());
      if (!joins) return;
      cudaEventRecord(event.get(), side.get());
      cudaStreamWaitEvent(stream, event.get(), 0);
    };
    CHECK(gpu::time_graph(work, {.sampling = {.warm_up = 1_ms}}).median > duration{});
    joins = false;
    CHECK_THROWS_AS(gpu::time_graph(work, {.sampling = {.warm_up = 1_ms}}), gpu::not_capturable);
    forgive_misuse();
  }

  TEST_CASE_FIXTURE(on_gpu, "a cold cache rotates through true copies that exceed L2") {
    const std::size_t l2 = gpu::detail::select_device(0).l2_bytes;
    const std::size_t size = l2 / 5 + 3;
    const scratch from{size};
    const scratch to{size};
    from.fill(nullptr, 42);
    std::set<const void*> sources;
    bool all_are_copies = true;
    const auto work = [&](cudaStream_t stream, const gpu::operands& data) {
      cudaStreamCaptureStatus status{};
      cudaStreamIsCapturing(stream, &status);
      if (sources.insert(data.get(0)).second && status == cudaStreamCaptureStatusNone) {
        unsigned char last = 0;
        gpu::detail::transfer(&last, data.get<char>(0) + size - 1, 1, cudaMemcpyDeviceToHost,
                              stream);
        all_are_copies = all_are_copies && last == 42;
      }
      gpu::detail::copy_on_device(data.get(1), data.get(0), size, stream);
    };
    const timing result = gpu::time_graph(
        work, {.cold_cache = true, .buffers = {from.whole(), to.whole()}, .budget = 2_ms});
    CHECK(result.cold_cache);
    CHECK(result.timer == "CUDA graph, rotating buffers");
    CHECK(sources.size() * 2 * size > 2 * l2);
    CHECK(all_are_copies);
    CHECK(to.last_byte(nullptr) == 42);
  }

  TEST_CASE_FIXTURE(on_gpu,
                    "the backend times a gemm, names its kernel, and refuses one too large") {
    gpu::cuda_backend cuda;
    OPCOST_CHECK_ERROR("does not fit in device memory",
                       measure(gemm<float>{1 << 20, 1 << 20, 1 << 20}, cuda));
    const gemm<float> op{.m = 256, .n = 192, .k = 128};
    const measurement result = measure(op, cuda, {.cold_cache = true});
    CHECK(result.time.median > duration{});
    CHECK(result.time.timer == "CUDA graph, rotating buffers");
    CHECK(testing::contains(result.kernel, "cuBLAS"));
    CHECK_FALSE(result.tf32);
    CHECK(plausibility_of(result.time.median, roofline(op, cuda.target())) !=
          plausibility::impossible);
  }

  TEST_CASE_FIXTURE(on_gpu, "NVML gives plausible readings and the driver's release") {
    const scratch data{1 << 20};
    const auto within = [](const maybe<double>& value, double low, double high) {
      return value && *value >= low && *value <= high;
    };
    for (const auto timer : {gpu::time_graph, gpu::time_events}) {
      const timing result = timer([&](cudaStream_t stream) { data.fill(stream); }, {});
      REQUIRE(result.state.has_value());
      const device_state state = result.state.value_or(device_state{});
      INFO("SM ", state.sm_clock_mhz.value_or(-1), " MHz, memory ",
           state.memory_clock_mhz.value_or(-1), " MHz, ", state.power_w.value_or(-1), " W, ",
           state.temperature_c.value_or(-1), " C");
      CHECK(within(state.sm_clock_mhz, 100, 4000));
      CHECK(within(state.memory_clock_mhz, 100, 20'000));
      CHECK(within(state.power_w, 1, 2000));
      CHECK(within(state.temperature_c, 5, 110));
    }

    const settings facts = gpu::cuda_backend{}.provenance();
    const auto release = std::find_if(facts.begin(), facts.end(), [](const setting& fact) {
      return fact.key == "driver_release";
    });
    REQUIRE(release != facts.end());
    CHECK(std::stoi(release->value) >= 525);  // The first that serves CUDA 12.
  }

  TEST_CASE_FIXTURE(on_gpu, "a copy of several pieces reaches its last byte") {
    constexpr std::size_t size = (std::size_t{256} << 20U) + 3;
    const scratch from{size};
    const scratch to{size};
    from.fill(nullptr, 1);
    gpu::check(cudaMemsetAsync(gpu::detail::advance(from.whole().data, size - 1), 2, 1, nullptr),
               "cudaMemsetAsync");
    gpu::detail::copy_on_device(to.whole().data, from.whole().data, size, nullptr);
    CHECK(to.last_byte(nullptr) == 2);
  }

  TEST_CASE_FIXTURE(on_gpu, "the profiler's times lie between independent events") {
    const scratch small{1 << 16};
    const scratch large{(testing::device_is_fake ? 1 : 256) << 20};  // Far longer than the slack.
    const auto stream = gpu::detail::make_stream(cudaStreamNonBlocking);
    profiler running{{.clock = std::make_shared<gpu::event_clock>()}};
    std::vector<bracketed_call> calls;
    // More calls than lie between two polls, so that pooled events are used again.
    for (int call = 0; call < 300; ++call) {
      calls.push_back(profile_fill(call % 3 == 0 ? large : small, stream.get()));
      if (call % 50 == 0) gpu::detail::synchronize(stream.get());
    }
    check_timeline(running.finish(), calls);
  }

  TEST_CASE_FIXTURE(on_gpu, "the profiler's starts stay true when it moves its origin") {
    const scratch data{16 << 20};
    const auto stream = gpu::detail::make_stream(cudaStreamNonBlocking);
    profiler running{{.clock = std::make_shared<gpu::event_clock>()}};
    std::vector<bracketed_call> calls;
    calls.push_back(profile_fill(data, stream.get()));
    // It does so after a second.
    while (time_stamp{stream.get()}.us_since(calls[0].after) < 1.05e6) data.fill(stream.get());
    for (int call = 0; call < 3; ++call) calls.push_back(profile_fill(data, stream.get()));
    check_timeline(running.finish(), calls);
  }
}
