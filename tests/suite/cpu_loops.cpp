#include <opcost/cpu/backend.hpp>
#include <set>

#include "fusion_cases.hpp"

namespace {

using namespace opcost;
using testing::checked_groups;
using testing::step_on;

TEST_CASE("oneDNN gives the reference's output, with post-ops and without") {
  const conv<f32> layer{
      .batch = 2, .c_in = 3, .c_out = 5, .input = {7, 6}, .kernel = 3, .bias = true};
  const shape image{2, 5, 5, 4};
  const shape rows{5, 7};
  struct expected_groups {
    chain linked;
    std::size_t fused, unfused;
  };
  const std::vector<expected_groups> cases{
      {{linear<f32>{.m = 5, .n = 7, .k = 3, .bias = true}, step_on(rows, pointwise::gelu)}, 1, 3},
      {{addmm<f32>{.m = 5, .n = 7, .k = 3, .bias = rows}, step_on(rows, pointwise::sub, shape{7}),
        step_on(rows, pointwise::relu), step_on(rows, pointwise::div, rows)},
       1,
       5},
      {{layer, step_on(image, pointwise::add, image), step_on(image, pointwise::relu)}, 1, 3},
      {{layer, step_on(image, pointwise::mul, shape{5, 1, 1})}, 1, 2},
      {{layer, step_on(image, pointwise::relu), softmax<f32>{.dims = image}}, 2, 3},
      {{step_on(image, pointwise::relu), batch_norm<f32>{.dims = image},
        pool<f32>{.batch = 2, .channels = 5, .input = {5, 4}, .kernel = 2}},
       3,
       3},
      {{step_on(rows, pointwise::mul, shape{7}), step_on(rows, pointwise::add, rows),
        step_on(rows, pointwise::sin), step_on(rows, pointwise::max, shape{5, 1})},
       3,
       4},
      {{gemm<f32>{.m = 5, .n = 7, .k = 3}, step_on(rows, pointwise::add, shape{2, 5, 7})}, 2, 2},
      {{gemm<f32>{.m = 5, .n = 7, .k = 3}, step_on(rows, pointwise::add, rows),
        layer_norm<f32>{.dims = rows}, gemm<f32>{.m = 5, .n = 2, .k = 7}},
       3,
       4}};
  cpu::onednn_backend kernels;
  for (const expected_groups& one : cases) {
    INFO("case ", &one - cases.data());
    CHECK(checked_groups(kernels, one.linked) == one.fused);
    CHECK(checked_groups(kernels, one.linked, false) == one.unfused);
  }
}

TEST_CASE("one wrong element fails the check of a product that is too large to check directly") {
  cpu::onednn_backend kernels;
  constexpr std::size_t m = 200;
  constexpr std::size_t n = 150;
  constexpr std::size_t k = 340;
  const auto passes_with = [&](float fault) {
    const auto multiply = [fault](const kernel_call& call) {
      const auto* a = call.input<float>(0);
      const auto* b = call.input<float>(1);
      auto* c = call.output<float>(0);
      for (std::size_t cell = 0; cell < m * n; ++cell) {
        c[cell] = cell == m * n - 2 ? fault : 0;
        for (std::size_t p = 0; p < k; ++p) c[cell] += a[cell / n * k + p] * b[p * n + cell % n];
      }
    };
    const kernel_pass pass{{gemm<f32>{.m = m, .n = n, .k = k}}, multiply};
    REQUIRE(pass.steps.cost().flops > suite::detail::largest_direct_check);
    return suite::detail::check_pass(kernels, pass).outcome.value().passed();
  };
  CHECK(passes_with(0));
  CHECK_FALSE(passes_with(0.05F));
}

TEST_CASE("shapes run in turn on shared buffers, which rotate only for a cold cache") {
  std::vector<std::int64_t> sizes;
  std::set<const float*> inputs;
  const auto copy_of = [&](dim size) {
    const auto record = [&](const kernel_call& call) {
      sizes.push_back(call.inputs[0].size());
      inputs.insert(call.input<float>(0));
      CHECK(call.inputs[0].get(sizes.back() - 1) != 0);
    };
    return pass_list{{{copy<f32>{{size}}}, record}};
  };
  const std::vector<pass_list> shapes{copy_of(9000), copy_of(7000), copy_of(8000)};

  cpu::onednn_backend kernels;
  const batch_timer run = kernels.prepare_loop({copy_of(10000), shapes}).run;
  run(4);
  run(2);
  CHECK(sizes == std::vector<std::int64_t>{9000, 7000, 8000, 9000, 9000, 7000});
  CHECK(inputs.size() == 1);

  inputs.clear();
  kernels.prepare_loop({.largest = copy_of(10000), .shapes = shapes, .cold_cache = true}).run(5);
  CHECK(inputs.size() == 5);
}

}  // namespace
