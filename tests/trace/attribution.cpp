#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <string>

#include "trace/trace_builder.hpp"

namespace opcost::testing {
namespace {

const std::string engine_prefix = "autograd::engine::evaluate_function: ";

std::string addmm_args(const char* type) {
  return fmt::format(
      R"("Input Dims": [[5], [3, 7], [7, 5], [], []], "Concrete Inputs": ["", "", "", "1", "1"],)"
      R"( "Input type": ["{0}", "{0}", "{0}", "Scalar", "Scalar"])",
      type);
}

const std::string linear_args =
    R"("Input Dims": [[3, 7], [5, 7], [5]], "Input type": ["float", "float", "float"])";
const std::string cat_args =
    R"("Input Dims": [[[2, 3], [4, 3]], []], "Input type": ["TensorList", "Scalar"], "Concrete Inputs": ["", "0"])";

trace_builder on_a_cpu() {
  trace_builder trace;
  trace.device_name.clear();
  return trace;
}

/// Forward 210 FLOPs in Net_0.Linear_0, again on the backward thread, then 2 * 3 * 7 * 5 twice.
trace_builder checkpointed_step() {
  trace_builder trace;
  trace.in_module("Net_0", 0, 50).in_module("Linear_0", 5, 20);
  trace.gpu_op("aten::mm", 10, numbered(mm_args(3, 5, 7), 40), 15, 2);
  trace.thread = 2;
  trace.op(engine_prefix + "MmBackward0", 100, 90, numbered("", 40, 1))
      .op("MmBackward0", 101, 88, numbered("", 40, 1));
  trace.in_module("Linear_0", 105, 20)
      .gpu_op("aten::mm", 110, numbered(mm_args(3, 5, 7), 3), 115, 3);
  trace.gpu_op("aten::mm", 150, mm_args(3, 7, 5), 155, 4)
      .gpu_op("aten::mm", 170, mm_args(7, 5, 3), 175, 5);
  return trace;
}

TEST_CASE("a kernel belongs to the operator around its launch, whenever it runs") {
  trace_builder builder;
  builder.gpu_op("aten::mm", 0, mm_args(3, 5, 7), 500, 30).op("aten::relu", 490, 100);
  builder.thread = 2;  // This launch is inside aten::relu in time, but on another thread.
  builder.launch(495).kernel("loose", 600, 7);
  const trace_summary trace = builder.read();
  CHECK(trace.figures.kernels.time.us() == close_to(37));
  CHECK(trace.figures.attributed.time.us() == close_to(30));
  CHECK(traced_row(trace.work.by_op, "aten::mm").time.known.us() == close_to(30));
  CHECK(trace.uncosted.at(0).kernel == "loose");
  CHECK(trace.uncosted.at(0).gap == coverage_gap::no_operator);
}

TEST_CASE("the innermost holder is found as a search of all events finds it") {
  std::mt19937 random{3};
  std::vector<detail::kineto::frame_event> events;
  const auto add = [&](const auto& self, std::int64_t start, std::int64_t end) -> void {
    if (end - start < 2) return;
    events.push_back({{start, end}});
    const std::int64_t middle = start + 1 + static_cast<std::int64_t>(random() % 9);
    self(self, start + 1, std::min(middle, end - 1));
    self(self, middle + 1, end - 1);
  };
  add(add, 0, 900);
  std::shuffle(events.begin(), events.end(), random);
  const detail::kineto::nesting tree{events};
  for (std::int64_t start = -2; start < 903; ++start) {
    const detail::kineto::interval time{start, start + 1 + start % 3 * (start % 3)};
    auto best = detail::kineto::no_index;
    for (detail::kineto::index i = 0; i < events.size(); ++i) {
      if (events[i].time.holds(time) &&
          (best >= events.size() || events[i].time.length() < events[best].time.length()))
        best = i;
    }
    CHECK(tree.around(0, time) == best);
  }
}

TEST_CASE("nested operators count once, at the level that did the work") {
  trace_builder builder;
  builder.op("aten::linear", 0, 50, linear_args).op("aten::addmm", 5, 40, addmm_args("float"));
  builder.gpu_op("aten::copy_", 6,
                 R"("Input Dims": [[3, 5], [3, 5]], "Input type": ["float", "float"])", 60, 2);
  builder.launch(20, "cudaMemsetAsync").kernel("Memset (Device)", 62, 1, "gpu_memset");
  builder.launch(30).kernel("sgemm", 63, 8);
  const trace_summary trace = builder.read();
  REQUIRE(trace.work.by_op.size() == 1);
  CHECK(trace.work.by_op[0].name == "aten::addmm");
  CHECK(trace.work.by_op[0].work.flops == flops{210});
  CHECK(trace.work.by_op[0].time.known.us() == close_to(10));
  CHECK(trace.figures.transfers.time.us() == close_to(1));
}

TEST_CASE("a wrapper counts if nothing inside it does") {
  const trace_summary trace = trace_builder{}.gpu_op("aten::linear", 0, linear_args, 5, 3).read();
  CHECK(traced_row(trace.work.by_op, "aten::linear").work.flops == flops{210});
}

TEST_CASE("under autocast the inner operator ran, even if the two have equal times") {
  for (const bool inner_first : {false, true}) {
    trace_builder builder = on_a_cpu();
    builder.op("aten::addmm", 0, 9, addmm_args("float") + R"(, "External id": 1)");
    builder.op("aten::addmm", 0, 9, addmm_args("c10::BFloat16") + R"(, "External id": 2)");
    if (inner_first) std::swap(builder.events[0], builder.events[1]);
    const trace_summary trace = builder.read();
    CHECK(matrix_flops_of(trace, phase::forward, dtype::bf16) == 210);
    CHECK(matrix_flops_of(trace, phase::forward, dtype::f32) == 0);
  }
}

TEST_CASE("a sharded tensor counts its shard, and not the fake run that finds a shape") {
  for (const bool has_kernels : {false, true}) {
    trace_builder builder = has_kernels ? trace_builder{} : on_a_cpu();
    const std::string whole = mm_args(3, 20, 7);
    builder.op("aten::matmul", 0, 100, whole).op("aten::mm", 1, 98, whole);
    builder.op("PythonSubclass", 2, 96)
        .op("aten::mm", 3, 20, whole)
        .op("PythonDispatchMode", 4, 18);
    builder.op("aten::mm", 5, 16, whole).op("aten::new_empty", 6, 1);
    builder.op("aten::mm", 50, 10, mm_args(3, 5, 7));
    if (has_kernels) builder.launch(52).kernel("gemm", 55, 4);
    CHECK(matrix_flops_of(builder.read(), phase::forward) == 210);
  }
}

TEST_CASE("an operator whose handler returns a saved result did no work") {
  trace_builder builder = checkpointed_step();
  builder.op("aten::matmul", 130, 9, numbered(mm_args(3, 5, 7), 4));
  builder.op("aten::mm", 131, 7, numbered(mm_args(3, 5, 7), 4)).op("PythonDispatchMode", 132, 5);
  CHECK(matrix_flops_of(builder.read(), phase::recompute) == 210);
}

TEST_CASE("an operator stands in for a handler that launches an unknown kernel") {
  trace_builder builder;
  builder.op("aten::mm", 0, 50, mm_args(3, 5, 7)).op("PythonSubclass", 1, 40);
  CHECK(matrix_flops_of(builder.gpu_op("my::gemm", 5, "", 9, 3).read(), phase::forward) == 210);
}

TEST_CASE("a quantised product counts in its own type") {
  trace_builder builder;
  builder.op("aten::mm", 0, 50, mm_args(3, 5, 7));
  builder.gpu_op("aten::_scaled_mm", 5, mm_args(3, 5, 7, "c10::Float8_e4m3fn"), 9, 3);
  CHECK(matrix_flops_of(builder.read(), phase::forward, dtype::f8e4m3) == 210);
}

TEST_CASE("under vmap the whole batch counts") {
  trace_builder builder = on_a_cpu();
  builder.op("aten::mm", 0, 50, mm_args(3, 5, 7)).op("aten::mm", 1, 48, mm_args(3, 5, 7));
  builder.op("aten::matmul", 2, 46, mm_args(18, 5, 7)).op("aten::mm", 3, 44, mm_args(18, 5, 7));
  CHECK(matrix_flops_of(builder.read(), phase::forward) == 6 * 210);
}

TEST_CASE("backward and recomputed work is told apart, and reaches its module, in any file order") {
  trace_builder builder = checkpointed_step();
  std::mt19937 random{5};
  for (int round = 0; round < 5; ++round) {
    const trace_summary trace = builder.read();
    CHECK(matrix_flops_of(trace, phase::forward) == 210);
    CHECK(matrix_flops_of(trace, phase::recompute) == 210);
    CHECK(matrix_flops_of(trace, phase::backward) == 420);
    REQUIRE(trace.work.by_module.size() == 2);
    CHECK(traced_row(trace.work.by_module, "Net_0.Linear_0").work.flops == flops{840});
    CHECK(traced_row(trace.work.by_module, "Net_0").time.known.us() == close_to(14));
    std::shuffle(builder.events.begin(), builder.events.end(), random);
  }
}

TEST_CASE("an operator that checkpointing stopped early is not counted") {
  trace_builder gpu = checkpointed_step();
  gpu.op("aten::mm", 130, 5, numbered(mm_args(3, 5, 7), 4));
  CHECK(matrix_flops_of(gpu.read(), phase::recompute) == 210);

  trace_builder cpu = on_a_cpu();
  cpu.op("aten::mm", 0, 9, numbered(mm_args(3, 5, 7), 1)).op("aten::resolve_conj", 1, 1);
  cpu.op("MmBackward0", 100, 90, numbered("", 1, 1));
  cpu.op("aten::mm", 110, 9, numbered(mm_args(3, 5, 7), 2)).op("aten::resolve_conj", 111, 1);
  cpu.op("aten::mm", 130, 9, numbered(mm_args(3, 5, 7), 3)).op("aten::detach", 131, 1);
  cpu.op("aten::mm", 150, 9, mm_args(3, 7, 5));
  CHECK(matrix_flops_of(cpu.read(), phase::recompute) == 210);
}

TEST_CASE("reentrant checkpointing has a backward pass inside the backward pass") {
  trace_builder builder;
  builder.in_module("Other_0", 0, 20).gpu_op("aten::mm", 5, numbered(mm_args(1, 1, 1), 0), 10, 1);
  builder.thread = 2;  // It counts from 0 as well.
  builder.op(engine_prefix + "CheckpointFunctionBackward", 100, 200, numbered("", 7, 1));
  builder.in_module("Linear_0", 105, 20)
      .gpu_op("aten::mm", 110, numbered(mm_args(3, 5, 7), 0), 115, 3);
  builder.op(engine_prefix + "MmBackward0", 150, 50, numbered("", 0, 2));
  builder.gpu_op("aten::mm", 160, mm_args(3, 7, 5), 165, 4);
  const trace_summary trace = builder.read();
  CHECK(matrix_flops_of(trace, phase::recompute) == 210);
  CHECK(matrix_flops_of(trace, phase::backward) == 210);
  CHECK(traced_row(trace.work.by_module, "Linear_0").work.flops == flops{420});
}

TEST_CASE("a backward pass that builds a graph is not recomputation") {
  trace_builder builder;
  builder.gpu_op("aten::mm", 0, numbered(mm_args(3, 5, 7), 1), 5, 1);
  builder.op("MmBackward0", 100, 50, numbered("", 1, 1));
  builder.gpu_op("aten::mm", 110, numbered(mm_args(3, 7, 5), 2), 115, 1);
  CHECK(matrix_flops_of(builder.read(), phase::backward) == 210);
  CHECK(matrix_flops_of(builder.read(), phase::recompute) == 0);
}

TEST_CASE("a tensor list takes its type from a child or a kernel, and is costed but inexact") {
  trace_builder by_kernel;
  by_kernel.gpu_op("aten::cat", 0, cat_args, 5, 3,
                   "CatArrayBatchedCopy<OpaqueType<2u>, unsigned int>");
  trace_builder by_child;
  by_child.gpu_op("aten::cat", 0, cat_args, 5, 3);
  by_child.op("aten::narrow", 1, 0.5, R"("Input Dims": [[6, 3]], "Input type": ["double"])");
  CHECK(by_kernel.read().work.total.work.traffic() == bytes{2 * 18 * 2});
  CHECK(by_child.read().work.total.work.traffic() == bytes{2 * 18 * 8});
  CHECK(by_kernel.read().figures.costed.time.us() == close_to(3));
  CHECK(!by_kernel.read().exact);
  CHECK(!by_kernel.read().figures.lower_bound);
  CHECK(by_kernel.read().work.by_op.at(0).lost.whole());
}

TEST_CASE("float is TF32 where a kernel's name or an option says so") {
  trace_builder builder;
  builder.gpu_op("aten::mm", 0, mm_args(3, 5, 7, "float"), 5, 3,
                 "cutlass_80_tensorop_s1688gemm_64x64");
  builder.gpu_op("aten::mm", 20, mm_args(3, 5, 7, "float"), 25, 3, "ampere_sgemm_128x64_nn");
  builder.gpu_op("aten::mm", 40, mm_args(3, 5, 7), 45, 3, "cutlass_80_tensorop_s1688gemm_bf16");
  const auto tf32_flops = [&](tf32_reading reading) {
    return matrix_flops_of(builder.read({.tf32 = reading}), phase::forward, dtype::tf32);
  };
  CHECK(tf32_flops(tf32_reading::from_kernel_names) == 210);
  CHECK(tf32_flops(tf32_reading::always) == 420);
  CHECK(tf32_flops(tf32_reading::never) == 0);
  CHECK(any_has(builder.read().hints, "TF32"));
}

TEST_CASE("kernels replayed from a graph are listed, and totals become lower bounds") {
  trace_builder builder;
  builder.gpu_op("aten::mm", 0, mm_args(64, 64, 64), 5, 10).launch(20, "cudaGraphLaunch");
  builder.kernel("first", 25, 30).kernel("second", 55, 30).kernel("third", 85, 30);
  const trace_summary trace = builder.read();
  CHECK(trace.figures.kernels.time.us() == close_to(100));
  CHECK(trace.figures.costed.time.us() == close_to(10));
  CHECK(matrix_flops_of(trace, phase::forward) == 524'288);
  CHECK(trace.figures.lower_bound);
  CHECK(!trace.exact);
  REQUIRE(trace.uncosted.size() == 3);
  CHECK(trace.uncosted[2].kernel == "third");
  CHECK(trace.uncosted[2].gap == coverage_gap::graph_replay);
  CHECK(any_has(trace.hints, "without CUDA graphs"));
}

TEST_CASE("custom operators and missing shapes keep their time, and say what to do") {
  trace_builder builder;
  builder.gpu_op("my::fused", 0, mm_args(3, 5, 7), 5, 9).gpu_op("aten::mm", 20, "", 25, 4);
  const trace_summary trace = builder.read();
  CHECK(trace.uncosted.at(0).gap == coverage_gap::unknown_operator);
  CHECK(trace.uncosted.at(1).gap == coverage_gap::no_shapes);
  CHECK(traced_row(trace.work.by_op, "my::fused").time.known.us() == close_to(9));
  CHECK(!traced_row(trace.work.by_op, "my::fused").bound.any_known);
  CHECK(!trace.figures.mfu());
  CHECK(any_has(trace.hints, "record_shapes=True"));

  aten::operator_map with_rule = aten::builtin_operators();
  with_rule.add("my::fused", [](aten::call_reader& in) -> any_op {
    return gemm<bf16>{.m = in.dims(0)[0], .n = in.dims(1)[1], .k = in.dims(0)[1]};
  });
  CHECK(matrix_flops_of(builder.read({.operators = &with_rule}), phase::forward) == 210);
}

TEST_CASE("on a CPU an operator has its own duration, and an unknown one what its children leave") {
  trace_builder builder = on_a_cpu();
  builder.op("my::fused", 0, 100).op("aten::mm", 10, 30, mm_args(3, 5, 7));
  builder.op("aten::new_composite", 200, 25).op("aten::mm", 202, 20, mm_args(3, 5, 7));
  const trace_summary trace = builder.read();
  CHECK(trace.ranks[0].clock == trace_clock::host);
  CHECK(traced_row(trace.work.by_op, "aten::mm").time.known.us() == close_to(50));
  REQUIRE(trace.uncosted.size() == 1);
  CHECK(trace.uncosted[0].total.time.us() == close_to(70));
}

}  // namespace
}  // namespace opcost::testing
