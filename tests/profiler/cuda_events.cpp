// The CUDA clock and hooks, on the fake runtime. Its times are virtual.

#include <opcost/gpu/profiler_clock.hpp>
#include <opcost/gpu/profiler_hooks.hpp>
#include <opcost/text/strings.hpp>

#include "fixture.hpp"
#include "gpu/fake/fake.hpp"

namespace opcost::testing {
namespace {

struct fake_gpu {
  fake_gpu() { fake::boot(); }
  fake_gpu(const fake_gpu&) = delete;
  fake_gpu& operator=(const fake_gpu&) = delete;
  ~fake_gpu() {
    CHECK(detail::join(fake::take_misuses()) == "");
    CHECK(detail::join(fake::leaks()) == "");
  }

  static profiler_options on_events() { return {.clock = std::make_shared<gpu::event_clock>()}; }
  static gpu::detail::owned_stream new_stream() {
    return gpu::detail::make_stream(cudaStreamNonBlocking);
  }
  static void launch(const char* name, cudaStream_t stream, duration time) {
    const op_scope scope{name, small_gemm, stream};
    fake::launch_kernel(stream, name, time.seconds);
  }
  static std::size_t waits() {
    return fake::calls_to("cudaEventSynchronize") + fake::calls_to("cudaStreamSynchronize") +
           fake::calls_to("cudaDeviceSynchronize");
  }
};

TEST_CASE_FIXTURE(fake_gpu, "events time each stream's work, and nothing waits until the report") {
  const auto first = new_stream();
  const auto second = new_stream();
  profiler running{on_events()};
  for (int step = 0; step < 200; ++step, running.step()) {
    launch("long", first.get(), 30_us);
    launch("short", second.get(), 4_us);
  }
  CHECK(waits() == 0);
  const recording run = running.finish();
  CHECK(row_named(summarize(run).by_op, "long").time.whole()->us() == doctest::Approx(6000));
  CHECK(row_named(summarize(run).by_op, "short").time.whole()->us() == doctest::Approx(800));
  CHECK(run.timeline.at(0).stream != run.timeline.at(1).stream);
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE_FIXTURE(fake_gpu, "events that the device has passed are used again") {
  const auto stream = new_stream();
  profiler running{on_events()};
  for (int step = 0; step < 300; ++step) {
    for (int i = 0; i < 10; ++i) launch("mm", stream.get(), 2_us);
    gpu::detail::synchronize(stream.get());  // As a program does to read its loss.
  }
  CHECK(fake::calls_to("cudaEventCreateWithFlags") < 300);
  CHECK(fake::calls_to("cudaEventSynchronize") == 0);
  CHECK(summarize(running.finish()).total.time.whole()->us() == doctest::Approx(6000));
}

TEST_CASE_FIXTURE(fake_gpu, "starts stay precise an hour into a run") {
  const auto stream = new_stream();
  profiler running{on_events()};
  launch("mm", stream.get(), 3600_s);
  for (int i = 0; i < 3; ++i) launch("mm", stream.get(), 3_us);
  const recording run = running.finish();
  CHECK((run.timeline.at(3).start - run.timeline.at(1).start).us() == doctest::Approx(6));
  CHECK((run.timeline.at(1).start - run.timeline.at(0).start).seconds == doctest::Approx(3600));
}

TEST_CASE_FIXTURE(fake_gpu, "each device has its own events") {
  profiler running{on_events()};
  for (const int ordinal : {0, 1, 0}) {
    gpu::check(cudaSetDevice(ordinal), "cudaSetDevice");
    launch("mm", nullptr, 5_us);
    running.snapshot();
  }
  CHECK(summarize(running.finish()).total.time.whole()->us() == doctest::Approx(15));
}

TEST_CASE_FIXTURE(fake_gpu, "a graph capture is left alone") {
  const auto stream = new_stream();
  profiler running{on_events()};
  launch("mm", stream.get(), 5_us);
  REQUIRE(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal) == cudaSuccess);
  const std::size_t records = fake::calls_to("cudaEventRecord");
  for (int i = 0; i < 200; ++i) launch("mm", stream.get(), 5_us);
  CHECK(fake::calls_to("cudaEventRecord") == records);
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamEndCapture(stream.get(), &graph) == cudaSuccess);
  const gpu::detail::owned_graph owned{graph};
  const recording run = running.finish();
  CHECK(summarize(run).total.calls == 1);
  CHECK(has_note(run, "200 calls went into a graph capture"));
}

TEST_CASE("whichever CUDA call fails, the program goes on and every operator is counted") {
  const auto profile_two = [] {
    profiler running{fake_gpu::on_events()};
    for (int i = 0; i < 2; ++i) const op_scope scope{"mm", small_gemm};
    return running.finish();
  };
  fake::boot();
  profile_two();
  const std::vector<std::string> calls(fake::calls().begin(), fake::calls().end());
  int reported = 0;
  for (std::size_t failing = 0; failing < calls.size(); ++failing) {
    CAPTURE(calls[failing]);
    const fake_gpu machine;
    fake::fail_call(failing);
    const recording run = profile_two();
    const totals total = summarize(run).total;
    CHECK(total.calls == 2);
    CHECK(total.time.all_known != has_note(run, "could not be timed: " + calls[failing]));
    reported += total.time.all_known ? 0 : 1;
  }
  CHECK(reported > 10);
}

TEST_CASE_FIXTURE(fake_gpu, "Nsight captures for the length of its window") {
  const window_hooks nsight{std::make_shared<gpu::nsight_capture>()};
  profiler running{{.windows = {{.first = 1, .steps = 2, .hooks = nsight}}}};
  std::string counts;
  for (int step = 0; step < 4; ++step, running.step()) {
    counts += std::to_string(fake::calls_to("cudaProfilerStart")) +
              std::to_string(fake::calls_to("cudaProfilerStop")) + " ";
  }
  CHECK(counts == "00 10 10 11 ");
}

/// A tool that listens to NVTX through its injection interface, as Nsight does.
struct nvtx_listener {
  static inline std::string heard;

  static int push(const char* name) { return heard.append("(").append(name), 0; }
  static int pop() { return heard += ")", 0; }
  static nvtxRangeId_t start(const char* name) { return heard.append("[").append(name), 1; }
  static void end(nvtxRangeId_t /*range*/) { heard += "]"; }

  static int inject(NvtxGetExportTableFunc_t export_table) {
    const auto* callbacks =
        static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
    NvtxFunctionTable table = nullptr;
    unsigned size = 0;
    callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size);
    const auto set = [&](int id, auto* function) {
      *table[id] = reinterpret_cast<NvtxFunctionPointer>(function);
    };
    set(NVTX_CBID_CORE_RangePushA, push);
    set(NVTX_CBID_CORE_RangePop, pop);
    set(NVTX_CBID_CORE_RangeStartA, start);
    set(NVTX_CBID_CORE_RangeEnd, end);
    return 1;
  }
};

TEST_CASE("NVTX gets a range for each step and scope of its window") {
  InitializeInjectionNvtx2_fnptr = nvtx_listener::inject;
  const window_hooks nvtx{std::make_shared<gpu::nvtx_ranges>()};
  profiler running{{.windows = {{.first = 1, .steps = 2, .hooks = nvtx}}}};
  for (int step = 0; step < 4; ++step, running.step()) {
    const module_scope module{"a"};
    run_op("mm", 1);
  }
  CHECK(nvtx_listener::heard == "[step 1(a(mm))][step 2(a(mm))]");
}

}  // namespace
}  // namespace opcost::testing
