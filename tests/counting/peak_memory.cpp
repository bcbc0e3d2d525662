#include <doctest/doctest.h>

#include <opcost/ops.hpp>
#include <opcost/workload/memory_steps.hpp>

#include "support/errors.hpp"
#include "support/random_ops.hpp"

using namespace opcost;

namespace {

constexpr std::size_t lifetime_steps = 12;

std::vector<tensor_lifetime> any_lifetimes(testing::random_ops& draw) {
  const auto below = [&](std::size_t end) {
    return static_cast<std::size_t>(draw.between(0, static_cast<int>(end) - 1));
  };
  std::vector<tensor_lifetime> tensors;
  for (std::size_t left = below(25); left > 0; --left) {
    const std::size_t first = below(lifetime_steps);
    tensor_lifetime tensor{{below(40)}, first, first + below(1 + below(lifetime_steps - first))};
    if (!tensors.empty() && below(4) == 0) {
      tensor.stored_in = below(tensors.size());
      tensor.size = tensors[*tensor.stored_in].size;
    }
    tensors.push_back(tensor);
  }
  return tensors;
}

std::size_t owner_among(const std::vector<tensor_lifetime>& tensors, std::size_t tensor) {
  while (tensors[tensor].stored_in) tensor = *tensors[tensor].stored_in;
  return tensor;
}

bool holds_memory(const std::vector<tensor_lifetime>& tensors, std::size_t owner,
                  std::size_t step) {
  bool begun = false;
  bool needed = false;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    if (owner_among(tensors, i) != owner) continue;
    begun = begun || tensors[i].first <= step;
    needed = needed || tensors[i].last >= step;
  }
  return begun && needed;
}

}  // namespace

TEST_CASE("peak_memory agrees with marking each byte at each step") {
  testing::random_ops draw{1};
  for (int round = 0; round < 200; ++round) {
    const std::vector<tensor_lifetime> tensors = any_lifetimes(draw);
    const auto alignment = static_cast<std::size_t>(draw.between(1, 8));
    const memory_plan<> plan = peak_memory(tensors, alignment);
    std::size_t peak = 0;
    std::size_t peak_step = 0;
    bool apart = true;
    for (std::size_t step = 0; step < lifetime_steps; ++step) {
      std::vector<int> uses(plan.arena.value.low());
      std::size_t alive = 0;
      for (std::size_t i = 0; i < tensors.size(); ++i) {
        if (!holds_memory(tensors, i, step)) continue;
        for (std::size_t at = 0; at < tensors[i].size.value || at % alignment != 0; ++at, ++alive)
          apart = ++uses.at(plan.tensors[i].offset.value.low() + at) == 1 && apart;
      }
      if (alive > peak) peak_step = step;
      peak = std::max(peak, alive);
    }
    CHECK(apart);
    CHECK(plan.peak == bytes{peak});
    CHECK(plan.peak_step == peak_step);
    bytes at_peak;
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      const placed_tensor& placed = plan.tensors[i];
      CHECK(placed.offset.value % alignment == 0);
      CHECK(placed.offset == plan.tensors[owner_among(tensors, i)].offset);
      CHECK(placed.at_peak == holds_memory(tensors, owner_among(tensors, i), peak_step));
      if (placed.at_peak) at_peak += placed.size;
    }
    CHECK(at_peak == plan.peak);
  }
}

TEST_CASE("a list of operators sizes its arena at compile time") {
  constexpr std::array block{
      memory_step::input({8 * 16 * 2}),
      memory_step::of(rms_norm<bf16>{.dims = {8, 16}}, {0}),
      memory_step::of(linear<bf16>{.m = 8, .n = 64, .k = 16}, {1}),
      memory_step::of(elementwise<bf16>{pointwise::gelu, {8, 64}}, {2}).in_place(),
      memory_step::of(view<bf16>{.dims = {2, 4, 64}}, {3}),
      memory_step::of(linear<bf16>{.m = 8, .n = 16, .k = 64}, {4}),
      memory_step::of(elementwise<bf16>{pointwise::add, {8, 16}, shape{8, 16}}, {5, 0})};
  constexpr auto plan = peak_memory(block, 512);
  static_assert(plan.peak == bytes{512 + 512 + 1024} && plan.peak_step == 2);
  static_assert(plan.arena == plan.peak);
  static_assert(plan.tensors[4].offset == plan.tensors[2].offset && plan.tensors[2].last == 5);
  static_assert(plan.tensors[5].offset == plan.tensors[1].offset);
  CHECK(peak_memory(std::vector(block.begin(), block.end())).peak == bytes{256 + 256 + 1024});
}

TEST_CASE("an operator that shows or overwrites its input keeps that memory alive") {
  const auto peak_after = [](const auto& middle) {
    const memory_step last = memory_step::of(elementwise<f32>{pointwise::relu, {8, 16}}, {1});
    const auto plan =
        peak_memory(std::array{memory_step::input({512}), memory_step::of(middle, {0}), last});
    CHECK(plan.tensors[1].offset == plan.tensors[0].offset);
    return plan.peak;
  };
  CHECK(peak_after(einsum<f32>{"ij->ji", {shape{16, 8}}}) == bytes{1024});
  CHECK(peak_after(backward(elementwise<f32>{pointwise::add, {8, 16}, shape{8, 16}})) ==
        bytes{1024});
  CHECK(peak_after(rotary_embedding<f32>{1, 8, 1, 16, 4, true}) == bytes{1024});
}

TEST_CASE("inputs live from the start, and results and kept tensors to the end") {
  const std::vector<memory_step> steps{memory_step{{1}}.kept(),
                                       {{10}, {0}},
                                       {{100}, {0}},
                                       memory_step::input({1000}),
                                       {{10000}, {2, 3}}};
  const std::vector<tensor_lifetime> tensors = lifetimes_of(steps);
  CHECK(tensors[3].first == 0);
  CHECK(peak_memory(steps).peak == bytes{11111});
}

TEST_CASE("freed neighbours join, and a long chain reuses its memory") {
  constexpr std::array<tensor_lifetime, 4> joined{
      {{{3}, 0, 0}, {{5}, 0, 1}, {{7}, 0, 0}, {{15}, 2, 2}}};
  static_assert(peak_memory(joined).arena == bytes{15});
  CHECK(peak_memory(joined).arena == bytes{15});
  std::vector<memory_step> chain{memory_step::input({64})};
  for (int i = 0; i < 5000; ++i) chain.push_back({{64}, {i}});
  CHECK(peak_memory(chain).arena == bytes{128});
}

TEST_CASE("lifetimes that cannot be are refused") {
  using tensors = std::vector<tensor_lifetime>;
  OPCOST_CHECK_ERROR("before its first", peak_memory(tensors{{{1}, 2, 1}}));
  OPCOST_CHECK_ERROR("an earlier tensor", peak_memory(tensors{{{1}, 0, 1, 0U}}));
  OPCOST_CHECK_ERROR("is larger", peak_memory(tensors{{{1}, 0, 1}, {{2}, 1, 1, 0U}}));
  OPCOST_CHECK_ERROR("less than 2^63", peak_memory(tensors{{{INT64_MAX}}, {{1}}}));
  OPCOST_CHECK_ERROR("alignment", peak_memory(tensors{}, 0));

  using steps = std::vector<memory_step>;
  const memory_step x = memory_step::input({8});
  const memory_step shown{{}, {0}, result_place::view};
  const memory_step over = memory_step{{8}, {0}}.in_place();
  OPCOST_CHECK_ERROR("step 1: it may read only earlier", peak_memory(steps{x, {{8}, {1}}}));
  OPCOST_CHECK_ERROR("step 0: it must read", peak_memory(steps{x.in_place()}));
  OPCOST_CHECK_ERROR("step 1: it overwrites", peak_memory(steps{x.kept(), over}));
  OPCOST_CHECK_ERROR("step 2: it overwrites", peak_memory(steps{x, shown, over, {{8}, {1}}}));
  const std::vector<std::string> names{"x", "act"};
  OPCOST_CHECK_ERROR("step act: it overwrites", lifetimes_of(steps{x.kept(), over}, names));
  OPCOST_CHECK_ERROR("writes more", peak_memory(steps{memory_step::input({4}), over}));
}
