#include <atomic>
#include <chrono>
#include <map>
#include <opcost/ops/bmm.hpp>
#include <opcost/ops/conv.hpp>
#include <opcost/ops/softmax.hpp>
#include <random>
#include <thread>

#include "fixture.hpp"

namespace opcost::testing {
namespace {

using doctest::Approx;

TEST_CASE("a module's totals include its children's") {
  profiler running{scripted()};
  {
    const module_scope outer{"a"};
    run_op("mm", 5);
    scripted_clock::spend(1000);
    for (int layer = 0; layer < 2; ++layer) {
      const module_scope inner{"b", layer};
      run_op("mm", 7);
    }
  }
  run_op("mm", 100);
  const summary all = summarize(running.finish());
  CHECK(names_of(all.by_module) == "a a.b a.b.0 a.b.1");
  CHECK(row_named(all.by_module, "a").time.known.us() == Approx(19));
  CHECK(row_named(all.by_module, "a").work.flops == flops{3 * small_gemm_flops});
  CHECK(row_named(all.by_module, "a.b.1").work.traffic() == bytes{small_gemm_bytes});
  CHECK(all.total.time.known.us() == Approx(119));
}

TEST_CASE("operators are kept apart by shape, each with its most common path") {
  profiler running{scripted()};
  const module_scope outer{"a"};
  for (int i = 0; i < 15; ++i) {
    const module_scope inner{i < 3 ? "a" : "b"};
    run_op("aten::mm", 10);
  }
  run_op("aten::mm", 4, gemm<float>{.m = 17, .n = 13, .k = 53});
  run_op("aten::bmm", 3, bmm<float>{.batch = 3, .m = 13, .n = 17, .k = 53});
  run_op("aten::mv", 2, gemv<float>{.m = 13, .k = 53});
  run_op("", 1, softmax<float>{.dims = {4, 5}});
  run_op("", 0, backward(softmax<float>{.dims = {4, 5}}));
  const summary all = summarize(running.finish());
  CHECK(names_of(all.by_shape) ==
        "mm_13x17x53 mm_17x13x53 bmm_39x17x53 mv_13x1x53 softmax_4x5 softmax_backward_4x5");
  CHECK(detail::common_path_text(all.by_shape[0]) == "a.b (x12)");
  CHECK(row_named(all.by_op, "aten::mm").calls == 16);
}

TEST_CASE("the ranking goes by time lost, not by time") {
  profiler running{scripted({.target = round_device()})};
  run_op("busy", 2010, gemm<float>{.m = 100, .n = 100, .k = 100});  // 2e6 FLOPs: 2000 us.
  run_op("idle", 500, gemm<float>{.m = 10, .n = 10, .k = 10});      // 2000 FLOPs: 2 us.
  const summary all = summarize(running.finish());
  CHECK(names_of(all.by_op) == "idle busy");
  CHECK(all.by_op[0].lost.known.us() == Approx(498));
  CHECK(all.by_op[1].lost.known.us() == Approx(10));
}

TEST_CASE("the peak follows the type that really ran") {
  profiler running{scripted({.target = round_device()})};
  for (const bool fast : {false, true}) {
    op_scope scope{fast ? "fast" : "plain", gemm<float>{.m = 100, .n = 100, .k = 100}};
    if (fast) scope.ran_as(gemm<tf32>{.m = 100, .n = 100, .k = 100});
  }
  const recording run = running.finish();
  CHECK(run.records.size() == 2);
  CHECK(row_named(summarize(run).by_op, "plain").bound.known.us() == Approx(2000));
  CHECK(row_named(summarize(run).by_op, "fast").bound.known.us() == Approx(250));
}

TEST_CASE("an operator inside another is counted once") {
  profiler running{scripted()};
  {
    const op_scope outer{"fused", small_gemm};
    run_op("part", 3);
    run_op("part", 4);
  }
  run_op("after", 1);
  const summary all = summarize(running.finish());
  CHECK(names_of(all.by_op) == "fused after");
  CHECK(all.total.time.known.us() == Approx(8));
}

TEST_CASE("an exception unwinds the path, and its operator is not counted") {
  struct cleanup {
    ~cleanup() { run_op("cleanup", 1); }
  };
  profiler running{scripted()};
  const auto fail_inside = [] {
    const cleanup guard;
    const module_scope module{"broken"};
    const phase_scope pass{phase::backward};
    const op_scope scope{"mm", small_gemm};
    throw std::runtime_error("kernel failed");
  };
  OPCOST_CHECK_ERROR("kernel failed", fail_inside());
  OPCOST_CHECK_ERROR("must not be negative", run_op("mm", 1, gemm<float>{.m = -1, .n = 2, .k = 3}));
  run_op("next", 2);
  const recording run = running.finish();
  CHECK(names_of(summarize(run).by_op) == "next cleanup");
  CHECK(summarize(run).by_module.empty());
  CHECK(run.records.back().phase == phase::forward);
  CHECK(has_note(run, "1 call ended in an exception"));
}

TEST_CASE("phases are kept apart") {
  profiler running{scripted()};
  run_op("mm", 1);
  {
    const phase_scope pass{phase::backward};
    run_op("mm", 1, backward(small_gemm));
  }
  summary all = summarize(running.finish());
  CHECK(all.matrix_flops[phase::forward][dtype::f32] == flops{small_gemm_flops});
  CHECK(all.matrix_flops[phase::backward][dtype::f32] == flops{2 * small_gemm_flops});
}

TEST_CASE("names may be temporaries of any length") {
  profiler running{scripted()};
  const module_scope brief{std::string{"layer"} + "7"};
  const module_scope lengthy{std::string(2000, 'x')};
  // These differ only past the end of the key's buffer.
  run_op(std::string(2000, 'y') + "1", 2);
  run_op(std::string(2000, 'y') + "2", 1);
  const recording run = running.finish();
  REQUIRE(run.records.size() == 2);
  CHECK(run.records[0].path == "layer7." + std::string(2000, 'x'));
  CHECK(current_module_path() == run.records[0].path);
}

TEST_CASE("typed, erased and users' own descriptors are all told apart") {
  struct own_op {
    int size;
    opcost::cost cost() const { return {.flops = {size}}; }
  };
  profiler running{scripted()};
  const any_op kept = small_gemm;
  for (int i = 0; i < 3; ++i) {
    run_op("kept", 1, kept);
    run_op("kept", 1, kept.with_cost({.flops = {1}}));
    run_op("fresh", 1, any_op{gemm<float>{.m = 1 + i % 2, .n = 1, .k = 1}});
    run_op("own", 1, own_op{10 + i % 2});
  }
  const recording run = running.finish();
  const summary all = summarize(run);
  CHECK(run.records.size() == 6);
  CHECK(row_named(all.by_op, "kept").work.flops == flops{3 * small_gemm_flops + 3});
  CHECK(row_named(all.by_op, "fresh").work.flops == flops{2 + 4 + 2});
  CHECK(row_named(all.by_op, "own").work.flops == flops{10 + 11 + 10});
}

TEST_CASE("calls in any order reach the totals of their own descriptor and name") {
  const conv<> plain{
      .batch = 2, .c_in = 4, .c_out = 6, .input = {9, 9}, .kernel = 3, .type = dtype::f32};
  std::vector<conv<>> variants(6, plain);
  variants[1].input = {9, 9, 9};
  variants[2].input = {9, 8};
  variants[3].type = dtype::f16;
  variants[4].weight_type = dtype::f64;
  variants[5].bias = true;
  std::map<std::string, std::uint64_t> expected;
  std::minstd_rand random{7};
  profiler running;
  for (int i = 0; i < 600; ++i) {
    const conv<>& chosen = variants[random() % variants.size()];
    const std::string name = random() % 2 == 0 ? "a" : "b";
    const std::string path = random() % 2 == 0 ? "p" : "q";
    const module_scope module{path};
    run_op(name, 0, chosen);
    ++expected[path + name + fields_text(chosen).c_str()];
  }
  std::map<std::string, std::uint64_t> found;
  for (const record& entry : running.finish().records)
    found[entry.path + entry.name + fields_text(*entry.op.get_if<conv<>>()).c_str()] =
        entry.repeats;
  CHECK(found == expected);
}

TEST_CASE("a descriptor is built only inside a window") {
  int built = 0;
  const auto describe = [&] { return ++built, small_gemm; };
  { const op_scope scope{"mm", describe}; }
  CHECK(built == 0);
  profiler running;
  { const op_scope scope{"mm", describe}; }
  CHECK(built == 1);
  CHECK(summarize(running.finish()).total.calls == 1);
}

TEST_CASE("each thread has its own path, and snapshots lose no call") {
  profiler running{scripted()};
  const module_scope outer{"pool"};
  std::vector<std::thread> workers;
  workers.reserve(4);
  for (int id = 0; id < 4; ++id) {
    workers.emplace_back([id, path = current_module_path()] {
      const module_scope inherited{path, id};
      for (int i = 0; i < 2000; ++i) run_op("mm", static_cast<std::uint64_t>(id) + 1);
    });
  }
  for (int i = 0; i < 20; ++i) CHECK(summarize(running.snapshot()).total.calls <= 8000);
  for (std::thread& worker : workers) worker.join();
  const summary all = summarize(running.finish());
  CHECK(row_named(all.by_module, "pool").calls == 8000);
  for (int id = 0; id < 4; ++id) {
    CHECK(row_named(all.by_module, "pool." + std::to_string(id)).time.known.us() ==
          Approx(2000 * (id + 1)));
  }
}

TEST_CASE("profilers may come and go while other threads are inside scopes") {
  std::atomic<bool> stop = false;
  std::thread worker{[&] {
    const module_scope outer{"worker"};
    while (!stop) run_op("mm", 1);
  }};
  for (int round = 0; round < 20; ++round) {
    profiler running{scripted({.max_timeline_calls = 4})};
    while (running.snapshot().records.empty()) std::this_thread::yield();
    const recording run = running.finish();
    CHECK(run.records[0].path == "worker");
    CHECK(run.records[0].time->us() == Approx(static_cast<double>(run.records[0].repeats)));
  }
  stop = true;
  worker.join();
}

TEST_CASE("a scope may outlive its profiler") {
  auto running = std::make_unique<profiler>(scripted());
  {
    const op_scope scope{"mm", small_gemm};
    CHECK(has_note(running->finish(), "1 call had not returned"));
    running.reset();
  }
  profiler next{scripted()};
  run_op("mm", 1);
  CHECK(summarize(next.finish()).total.calls == 1);
}

TEST_CASE("a snapshot does not count the calls inside an operator that is still open") {
  // As an adapter nests them, which learns only at the end whether the outer one counts.
  const auto open = [](detail::open_call& call, const char* name) {
    call.open(nullptr, [&](detail::call_sites& sites, std::uint32_t path) {
      return sites.find(path, phase::forward, name, small_gemm);
    });
  };
  profiler running{scripted()};
  detail::open_call outer;
  detail::open_call inner;
  open(outer, "outer");
  open(inner, "inner");
  inner.close(detail::verdict::counts);
  running.snapshot();
  outer.close(detail::verdict::counts);
  CHECK(names_of(summarize(running.finish()).by_op) == "outer");
}

TEST_CASE("timing a GPU's work by the host's clock is pointed out") {
  const auto warns = [](const profiler_options& options, stream_handle stream) {
    profiler running{options};
    { const op_scope scope{small_gemm, stream}; }
    return has_note(running.finish(), "gpu::event_clock");
  };
  int queue = 0;
  const device card{.id = "card", .vendor = vendor::nvidia};
  CHECK(warns({}, &queue));
  CHECK(warns({.target = card}, nullptr));
  CHECK_FALSE(warns({.target = round_device()}, nullptr));
  CHECK_FALSE(warns(scripted({.target = card}), &queue));
}

TEST_CASE("the default clock is the wall clock") {
  profiler running;
  {
    const op_scope scope{small_gemm};
    std::this_thread::sleep_for(std::chrono::milliseconds{2});
  }
  const recording run = running.finish();
  CHECK(*run.records.at(0).time >= 2_ms);
  CHECK(*run.records.at(0).time <= run.elapsed);
}

}  // namespace
}  // namespace opcost::testing
