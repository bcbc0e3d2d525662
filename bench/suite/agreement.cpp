// The suite's harness against a bare loop around the same oneDNN gemm. The counter is the harness's
// time over the time that Google Benchmark itself takes of the loop, and should be within 5% of 1.

#include <benchmark/benchmark.h>

#include <opcost/cpu/backend.hpp>

namespace {

void harness_against_bare_loop(benchmark::State& state) {
  namespace onednn = opcost::cpu::detail;
  const opcost::gemm<float> product{.m = state.range(0), .n = state.range(1), .k = state.range(2)};
  opcost::cpu::onednn_backend harness;
  const opcost::batch_timer by_harness = harness.prepare_loop({{{opcost::chain{product}}}}).run;

  const onednn::thread_limit one_thread{1};
  const dnnl::engine cpu{dnnl::engine::kind::cpu, 0};
  dnnl::stream stream{cpu};
  const auto matrix = [&](opcost::dim rows, opcost::dim columns) {
    dnnl::memory made{onednn::row_major({rows, columns}, opcost::dtype::f32), cpu};
    opcost::fill_random(
        {{{rows, columns}, opcost::dtype::f32}, static_cast<std::byte*>(made.get_data_handle())},
        1);
    return made;
  };
  const dnnl::memory a = matrix(product.m, product.k);
  const dnnl::memory b = matrix(product.k, product.n);
  const dnnl::memory c = matrix(product.m, product.n);
  const dnnl::matmul matmul{
      onednn::describe<dnnl::matmul>(cpu, {}, a.get_desc(), b.get_desc(), c.get_desc())};
  const std::unordered_map<int, dnnl::memory> tensors{
      {DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}};
  matmul.execute(stream, tensors);
  by_harness(1);

  // The two take turns, so that both see the same state of the machine.
  constexpr std::int64_t turn = 32;
  opcost::duration harness_time;
  while (state.KeepRunningBatch(turn)) {
    for (std::int64_t call = 0; call < turn; ++call) {
      matmul.execute(stream, tensors);
      stream.wait();
    }
    state.PauseTiming();
    harness_time += by_harness(turn);
    state.ResumeTiming();
  }
  state.counters["harness/bare"] = {harness_time.seconds, benchmark::Counter::kIsRate};
}

BENCHMARK(harness_against_bare_loop)
    ->ArgNames({"m", "n", "k"})
    ->Args({64, 64, 64})
    ->Args({128, 768, 768})
    ->Unit(benchmark::kMicrosecond);

}  // namespace

BENCHMARK_MAIN();
