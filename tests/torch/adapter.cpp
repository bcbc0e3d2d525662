// On the real libtorch. Its headers are slow to compile, so this is one file with narrow includes.

#include <opcost/torch/profiler.hpp>  // First, for Clang 14.

#include <ATen/autocast_mode.h>
#include <ATen/ops/addbmm.h>
#include <ATen/ops/addmm.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/zeros_like.h>
#include <torch/library.h>

#include <thread>

#undef CHECK  // libtorch's logging has one too.
#include "profiler/fixture.hpp"

namespace opcost::testing {
namespace {

constexpr std::int64_t m = 13;
constexpr std::int64_t n = 17;
constexpr std::int64_t k = 53;

template <class Work>
recording recorded(const Work& work, profiler_options options = {}) {
  libtorch::profiler running{std::move(options)};
  work();
  return running.finish();
}

/// `name:flops` for each contraction, in alphabetical order.
std::string contractions(const recording& run) {
  std::vector<std::string> found;
  for (const totals& row : summarize(run).by_shape) {
    if (row.matrix_flops != flops{})
      found.push_back(row.name + ":" + to_text(row.matrix_flops.value).c_str());
  }
  std::sort(found.begin(), found.end());
  return detail::join(found);
}

at::Tensor parameter(at::IntArrayRef sizes) { return at::randn(sizes).requires_grad_(); }

/// A kernel of its own, which calls an operator only to get its output.
at::Tensor doubled(const at::Tensor& x) {
  at::Tensor y = at::zeros_like(x);
  for (std::int64_t i = 0; i < x.numel(); ++i) y.data_ptr<float>()[i] = 2 * x.data_ptr<float>()[i];
  return y;
}

at::Tensor scoped(const at::Tensor& x) {
  const op_scope scope{"mine", small_gemm};
  return doubled(x);
}

at::Tensor call_own(const char* name, const at::Tensor& x) {
  torch::jit::Stack stack{x};
  c10::Dispatcher::singleton().findSchemaOrThrow(name, "").callBoxed(&stack);
  return stack[0].toTensor();
}

TORCH_LIBRARY(opcost_test, library) {
  library.def("doubled", doubled);
  library.def("scoped", scoped);
}

TEST_CASE("the gemm family has the right sizes") {
  const at::Tensor a = at::randn({m, k});
  const at::Tensor b = at::randn({k, n});
  const at::Tensor x = at::randn({k});
  const at::Tensor weight = at::randn({n, k});
  const at::Tensor bias = at::randn({n});
  const at::Tensor one = at::randn({1, 1});
  const at::Tensor as = at::randn({3, m, k});
  const at::Tensor bs = at::randn({3, k, n});
  const auto of = [](const std::function<void()>& work) { return contractions(recorded(work)); };

  // 2 * 13 * 17 * 53 = 23426
  CHECK(of([&] { a.matmul(b); }) == "mm_13x17x53:23426");
  CHECK(of([&] { a.matmul(x); }) == "mv_13x1x53:1378");
  CHECK(of([&] { at::linear(a, weight); }) == "mm_13x17x53:23426");
  CHECK(of([&] { at::linear(a, weight, bias); }) == "addmm_13x17x53:23426");
  CHECK(of([&] { at::addmm(one, a, b); }) == "addmm_13x17x53:23426");
  CHECK(of([&] { as.bmm(bs); }) == "bmm_39x17x53:70278");
  CHECK(of([&] { a.expand({3, m, k}).bmm(bs); }) == "bmm_39x17x53:70278");
  CHECK(of([&] { as.bmm(b.expand({3, k, n})); }) == "bmm_39x17x53:70278");
  CHECK(of([&] { at::addbmm(one, as, bs); }) == "addbmm_39x17x53:70278");

  const auto traffic = [](const std::function<void()>& work) {
    return summarize(recorded(work)).total.work.traffic();
  };
  CHECK(traffic([&] { at::addmm(one, a, b); }) == bytes{small_gemm_bytes + 4});
  CHECK(traffic([&] { a.expand({3, m, k}).bmm(bs); }) == bytes{4 * (m * k + 3 * (k + m) * n)});
  CHECK(traffic([&] { as.bmm(b.expand({3, k, n})); }) == bytes{4 * (k * n + 3 * m * (k + n))});
}

TEST_CASE("a linear layer's backward is twice its forward, and belongs to its module") {
  const at::Tensor x = parameter({m, k});
  const at::Tensor weight = parameter({n, k});
  const at::Tensor bias = parameter({n});
  const recording run = recorded([&] {
    at::Tensor y;
    {
      const module_scope layer{"net.fc"};
      y = at::linear(x, weight, bias);
    }
    const module_scope caller{"loss"};
    y.sum().backward();
    CHECK(current_module_path() == "loss");
  });
  summary all = summarize(run);
  CHECK(all.matrix_flops[phase::forward][dtype::f32] == flops{small_gemm_flops});
  CHECK(all.matrix_flops[phase::backward][dtype::f32] == flops{2 * small_gemm_flops});
  CHECK(row_named(all.by_module, "net.fc").matrix_flops == flops{3 * small_gemm_flops});
  CHECK(all.inexact == std::set<std::string>{});
  CHECK(all.total.time.known <= run.elapsed);
}

TEST_CASE("the backward pass of what was not counted itself belongs to its module too") {
  const at::Tensor a = parameter({m, k});
  const at::Tensor b = parameter({k, n});
  const recording run = recorded([&] {
    at::Tensor y;
    {
      const module_scope layer{"described"};
      const op_scope scope{"mine", small_gemm};
      y = a.mm(b);
    }
    {
      const module_scope layer{"sliced"};
      y = y.diff();  // Two views and their difference.
    }
    y.sum().backward();
  });
  const summary all = summarize(run);
  CHECK(row_named(all.by_module, "described").matrix_flops == flops{3 * small_gemm_flops});
  CHECK(detail::common_path_text(row_named(all.by_op, "aten::slice_backward")) == "sliced (x2)");
}

TEST_CASE("a convolution is counted once, whatever libtorch lowers it to") {
  const at::Tensor x = parameter({2, 3, 8, 8});
  const at::Tensor weight = parameter({5, 3, 3, 3});
  summary all = summarize(recorded([&] { at::conv2d(x, weight).sum().backward(); }));
  const int forward = 2 * (2 * 5 * 6 * 6) * (3 * 3 * 3);
  CHECK(all.matrix_flops[phase::forward][dtype::f32] == flops{forward});
  CHECK(all.matrix_flops[phase::backward][dtype::f32] == flops{2 * forward});
  CHECK(all.flops_by_family[family::matmul] == flops{});
}

TEST_CASE("the model's results are unchanged") {
  const at::Tensor x = at::randn({m, k});
  const at::Tensor weight = parameter({n, k});
  const auto train = [&] {
    weight.mutable_grad().reset();
    const at::Tensor loss = at::linear(x, weight).relu().softmax(-1).square().mean();
    loss.backward();
    return at::cat({loss.detach().view({1}), weight.grad().flatten()});
  };
  const at::Tensor plain = train();
  at::Tensor profiled;
  CHECK(recorded([&] { profiled = train(); }).records.size() > 10);
  CHECK(profiled.equal(plain));
}

TEST_CASE("libtorch is hooked only inside a window") {
  const at::Tensor a = at::randn({m, m});
  libtorch::profiler running{{.windows = {{.first = 1, .steps = 1}, {.first = 3}}}};
  for (int step = 0; step < 3; ++step, running.step()) {
    CHECK(at::hasCallbacks() == (step == 1));
    a.mm(a);
  }
  CHECK(at::hasCallbacks());
  CHECK(row_named(summarize(running.finish()).by_op, "aten::mm").calls == 1);
  CHECK_FALSE(at::hasCallbacks());
}

TEST_CASE("under autocast the peak is that of the type that ran") {
  const at::Tensor a = at::randn({m, k});
  const at::Tensor b = at::randn({k, n});
  summary all = summarize(recorded([&] {
    at::autocast::set_cpu_enabled(true);
    a.mm(b);
    at::autocast::set_cpu_enabled(false);
  }));
  CHECK(all.matrix_flops[phase::forward][dtype::bf16] == flops{small_gemm_flops});
  CHECK(all.matrix_flops[phase::forward][dtype::f32] == flops{});
  // The two casts read four bytes and write two; the product moves half of what f32 would.
  CHECK(all.total.work.traffic() == bytes{6 * (m * k + k * n) + small_gemm_bytes / 2});
}

TEST_CASE("calls that return their input cost nothing") {
  const at::Tensor a = at::randn({m, k});
  const summary all = summarize(recorded([&] { a.to(at::kFloat).reshape({k, m}).t(); }));
  CHECK(all.total.calls == 3);
  CHECK(all.total.work == cost{});
}

TEST_CASE("an unknown operator is estimated and listed, unless a scope describes it") {
  const at::Tensor x = at::randn({10, 20});
  const summary unknown = summarize(recorded([&] { call_own("opcost_test::doubled", x); }));
  CHECK(names_of(unknown.by_op) == "opcost_test::doubled");
  CHECK(unknown.inexact.contains("opcost_test::doubled"));
  CHECK(unknown.total.work.flops == flops{200});
  CHECK(unknown.total.work.traffic() == bytes{1600});

  const auto inside = [&] { call_own("opcost_test::scoped", x); };
  CHECK(names_of(summarize(recorded(inside)).by_op) == "mine");
  CHECK(names_of(summarize(recorded([&] { scoped(x); })).by_op) == "mine");
}

TEST_CASE("an operator that throws is not counted, and its error reaches the program") {
  const at::Tensor a = at::randn({m, k});
  const recording run = recorded([&] {
    OPCOST_CHECK_ERROR("cannot be multiplied", a.matmul(a));
    a.mm(a.t());
  });
  CHECK(contractions(run) == "mm_13x13x53:17914");
  CHECK(has_note(run, "1 call ended in an exception"));
}

TEST_CASE("tensors that no descriptor holds are counted as inexact") {
  const at::Tensor deep = at::randn({1, 1, 1, 1, 1, 1, 1, 1, 2});
  const at::Tensor complex = at::randn({m, m}, at::kComplexFloat);
  const at::Tensor dense = at::randn({m, m});
  const at::Tensor sparse = dense.to_sparse();
  for (const auto& work : std::vector<std::function<void()>>{
           [&] { deep.neg(); }, [&] { complex.mm(complex); }, [&] { sparse.mm(dense); }}) {
    const summary all = summarize(recorded(work));
    CHECK(all.total.calls == 1);
    CHECK_FALSE(all.total.work.exact);
  }
}

TEST_CASE("other threads are recorded, and the intra-op pool is not counted again") {
  const at::Tensor a = at::randn({m, k});
  const at::Tensor b = at::randn({k, n});
  const auto twice = [&] {
    std::thread other{[&] { a.mm(b); }};
    a.mm(b);
    other.join();
  };
  CHECK(contractions(recorded(twice)) == "mm_13x17x53:46852");

  const auto in_pool = [&] {
    at::parallel_for(0, 2, 1, [&](std::int64_t first, std::int64_t last) {
      for (; first < last; ++first) a.mm(b);
    });
  };
  CHECK(contractions(recorded(in_pool)) == "mm_13x17x53:46852");

  // Without a BLAS for its type, bmm hands one addmm for each matrix to the pool.
  const at::Tensor as = at::randn({4, m, k}, at::kBFloat16);
  const at::Tensor bs = at::randn({4, k, n}, at::kBFloat16);
  CHECK(summarize(recorded([&] { as.bmm(bs); })).total.calls == 1);
}

}  // namespace
}  // namespace opcost::testing
