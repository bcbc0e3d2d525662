#include <malloc.h>
#include <thread>

#include "fixture.hpp"

namespace opcost::testing {
namespace {

std::size_t heap_in_use() {
  const auto heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST_CASE("memory stays bounded over a million steps") {
  profiler running{scripted({.max_timeline_calls = 1000})};
  const module_scope module{"layer"};
  std::size_t early = 0;
  for (int step = 0; step < 1'000'000; ++step, running.step()) {
    if (step == 2000) early = heap_in_use();
    const op_scope scope{"mm", small_gemm};
  }
  CHECK(heap_in_use() <= early + 4096);
  const recording run = running.finish();
  CHECK(run.timeline.size() == 1000);
  CHECK(summarize(run).total.work.flops == flops{count{1'000'000} * small_gemm_flops});
  CHECK(has_note(run, "999000 calls came after max_timeline_calls"));
}

TEST_CASE("ever new shapes are merged by name, and the totals stay exact") {
  profiler running{scripted({.target = round_device(), .max_shapes = 4})};
  for (int m = 1; m <= 1000; ++m) run_op("mm", 2, gemm<float>{.m = m, .n = 3, .k = 5});
  const recording run = running.finish();
  const summary all = summarize(run);
  CHECK(run.records.size() == 6);
  CHECK(names_of(all.by_op) == "mm");
  CHECK(all.total.calls == 1000);
  CHECK(all.total.work.flops == flops{2 * 3 * 5 * 500'500});
  CHECK(all.total.compute_bound.whole()->us() == doctest::Approx(2 * 3 * 5 * 500.5));
  CHECK(all.total.time.whole()->us() == doctest::Approx(2000));
  CHECK(row_named(all.by_shape, "mm_other_shapes").calls == 996);
  CHECK(has_note(run, "996 calls came after max_shapes"));
}

TEST_CASE("ever new names, modules and threads are bounded too") {
  profiler running{scripted({.max_shapes = 4})};
  for (int i = 0; i < 100; ++i) {
    std::thread{[i] {
      const module_scope outer{"model"};
      const module_scope inner{"step" + std::to_string(i)};
      run_op("op" + std::to_string(i), 1);
    }}.join();
  }
  const recording run = running.finish();
  CHECK(run.records.size() < 12);
  CHECK(row_named(summarize(run).by_module, "model").work.flops == flops{100 * small_gemm_flops});
  CHECK(run.timeline.back().thread == 0);
  CHECK(has_note(run, "count towards their parents"));
}

}  // namespace
}  // namespace opcost::testing
