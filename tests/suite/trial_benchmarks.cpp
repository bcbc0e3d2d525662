// Benchmarks for test_suite.py, some of them wrong on purpose.

#include <benchmark/benchmark.h>

#include <cstdio>
#include <opcost/suite/benchmark.hpp>
#include <opcost/suite/counters.hpp>

namespace {

using namespace opcost;
using suite::kernel_call;

/// An operator that the library knows nothing of.
struct tripling {
  dim size;
  opcost::cost cost() const { return {{size}, {4 * size}, {4 * size}}; }
};

/// Writes the size of each call to standard error.
struct unreferenced {
  dim size = 1;
  double factor = 3;

  static void fields(auto&& visit, auto&... self) {
    visit("size", self.size...);
    visit("factor", self.factor...);
  }
  static std::vector<std::string> configurations(const suite::run_options& /*options*/) {
    return {};
  }
  chain descriptors() const { return {tripling{size}}; }
  operand_list operands() const { return {{{size, dtype::f32}}, {{size, dtype::f32}}}; }
  void kernel(const kernel_call& call) const {
    std::fprintf(stderr, "call %s\n", std::to_string(size.value()).c_str());
    for (std::int64_t i = 0; i < size; ++i) call.outputs[0].set(i, factor * call.inputs[0].get(i));
  }
};

struct referenced : unreferenced {
  void reference(const kernel_call& call) const {
    for (std::int64_t i = 0; i < size; ++i) call.output<float>(0)[i] = 3 * call.input<float>(0)[i];
  }
};

struct shrinking : referenced {
  void vary(suite::shape_sampler& draw) { size = draw(size); }
};

struct growing : referenced {
  void vary(suite::shape_sampler& /*draw*/) { size = size.value() + 1; }
};

const suite::registration<unreferenced> unreferenced_entry{"unreferenced"};
const suite::registration<referenced> referenced_entry{"referenced"};
const suite::registration<shrinking> shrinking_entry{"shrinking"};
const suite::registration<growing> growing_entry{"growing"};

/// An existing benchmark, which claims that a gemm takes 2 ms.
void plain_benchmark(benchmark::State& state) {
  while (state.KeepRunning()) state.SetIterationTime(2e-3);
  const device machine{
      .id = "made-up", .peaks = {.f32 = flop_rate{4e12}}, .bandwidth = byte_rate{1e12}};
  suite::add_counters(
      state, suite::expect({gemm<f32>{.m = 1000, .n = 1000, .k = 1000}}, profile_of(machine)));
}

BENCHMARK(plain_benchmark)->UseManualTime()->Iterations(7);

}  // namespace
