#include <doctest/doctest.h>

#include <algorithm>
#include <opcost/ops/routed_experts.hpp>
#include <set>

#include "counting/tally.hpp"
#include "support/errors.hpp"
#include "support/random_ops.hpp"

using namespace opcost;
using testing::grid;

namespace {

/// The columns of a row's k largest values, best first. Each value is placed by binary search among
/// the best so far, in a list that is padded so that every search is as deep.
std::vector<int> best_columns(grid& values, int row, int columns, int k, testing::tally& work) {
  std::size_t places = 1;
  while (places <= static_cast<std::size_t>(k)) places *= 2;
  std::vector<int> best(places - 1, -1);
  for (int column = 0; column < columns; ++column) {
    std::size_t place = 0;
    for (std::size_t step = places / 2; step > 0; step /= 2) {
      const int rival = best[place + step - 1];
      if (work.one((rival < 0 ? -HUGE_VAL : values(row, rival)) - values(row, column)) >= 0)
        place += step;
    }
    best.insert(best.begin() + static_cast<std::ptrdiff_t>(place), column);
    best.pop_back();
  }
  best.resize(static_cast<std::size_t>(k));
  return best;
}

/// The first device's share of a layer.
struct experts_loop {
  int tokens, hidden, width, held, ep, top_k;
  bool gated, bias;

  int up_width = gated ? 2 * width : width;
  grid x{tokens, hidden, 1}, scores{tokens, held* ep, 2};
  grid up{held * up_width, hidden + 1, 3}, down{held * hidden, width + 1, 4};  // Biases last.
  grid out{tokens, hidden};
  testing::tally work{};
  int rows = 0;
  std::set<int> used{};

  double dot(grid& weights, int row, grid& input, int input_row, int length) {
    double sum = 0;
    for (int i = 0; i < length; ++i) work.multiply_add(sum, weights(row, i), input(input_row, i));
    return bias ? work.one(sum + weights(row, length)) : sum;
  }

  void run_expert(int token, int expert, double weight) {
    ++rows;
    used.insert(expert);
    grid inner{1, width};
    for (int i = 0; i < width; ++i) {
      const double z = dot(up, expert * up_width + i, x, token, hidden);
      inner(0, i) = work.one(z / work.one(1 + work.one(std::exp(work.one(-z)))));
      if (!gated) continue;
      inner(0, i) =
          work.one(inner(0, i) * dot(up, expert * up_width + width + i, x, token, hidden));
    }
    for (int i = 0; i < hidden; ++i) {
      const double share = work.one(weight * dot(down, expert * hidden + i, inner, 0, width));
      out(token, i) = work.one(out(token, i) + share);
    }
  }

  void run() {
    for (int token = 0; token < tokens; ++token) {
      const std::vector<int> picked = best_columns(scores, token, held * ep, top_k, work);
      double most = -HUGE_VAL;
      double sum = 0;
      grid weights{1, held * ep};
      for (const int e : picked) most = work.one(std::max(most, scores(token, e)));
      for (const int e : picked) {
        weights(0, e) = work.one(std::exp(work.one(scores(token, e) - most)));
        sum = work.one(sum + weights(0, e));
      }
      for (const int e : picked) {
        const double weight = work.one(weights(0, e) / sum);
        if (e < held) run_expert(token, e, weight);
      }
    }
  }
};

}  // namespace

TEST_CASE("topk counts the comparisons of a loop that finds the largest values") {
  testing::random_ops draw{1};
  for (unsigned i = 0; i < 40; ++i) {
    const int columns = draw.between(1, 20);
    const int k = draw.between(0, columns);
    grid values{1, columns, i};
    testing::tally work;
    std::vector<double> found;
    for (const int column : best_columns(values, 0, columns, k, work))
      found.push_back(values(0, column));
    std::vector<double> sorted = values.values();
    std::sort(sorted.rbegin(), sorted.rend());
    CHECK(std::equal(found.begin(), found.end(), sorted.begin()));

    const topk<float> op{.dims = {2, columns, 3}, .k = k, .axis = 1};
    const bytes kept{6 * k * (4 + 8)};
    CHECK(cost_of(op) == cost{6 * work.vector, 6 * values.in_f32(), kept});
    CHECK(cost_of(backward(op)) == cost{{}, kept, 6 * values.in_f32()});
    CHECK(output_shape(op) == shape{2, k, 3});
  }
  OPCOST_CHECK_ERROR("k must be from 0", cost_of(topk<float>{.dims = {9, 3}, .k = 4}));
}

TEST_CASE("routed experts count what a loop over the routed tokens does") {
  testing::random_ops draw{2};
  for (int i = 0; i < 100; ++i) {
    const int held = draw.between(1, 4);
    const int ep = draw.between(1, 3);
    experts_loop loop{draw.between(0, 7),         draw.between(1, 5), draw.between(1, 4), held, ep,
                      draw.between(1, held * ep), draw.coin(),        draw.coin()};
    loop.run();
    const routed_experts<float> op{loop.tokens, loop.hidden, loop.width,      held * ep,
                                   loop.top_k,  loop.gated,  pointwise::silu, loop.bias,
                                   ep,          loop.rows,   loop.used.size()};
    const cost counted = cost_of(op);
    CHECK(counted.exact);
    CHECK(counted.flops == loop.work.matrix);
    CHECK(counted.vector_flops == loop.work.vector);
    CHECK(counted.written == loop.out.in_f32());
    const int per_expert = loop.up_width * (loop.hidden + int{loop.bias}) +
                           loop.hidden * (loop.width + int{loop.bias});
    const bytes weights = loop.used.size() * bytes{4 * per_expert};
    const bytes inputs = loop.x.in_f32() + loop.scores.in_f32() + weights;
    CHECK((ep == 1 ? counted.read == inputs : counted.read <= inputs));

    const cost gradients = cost_of(backward(op));
    CHECK(gradients.flops == 2 * loop.work.matrix);
    CHECK(gradients.written == inputs);
    const bytes saved{4 * loop.rows * loop.up_width};
    if (ep == 1) CHECK(gradients.read == inputs + loop.out.in_f32() + saved);
  }
}

TEST_CASE("routed experts keep the weights' type apart from that of the arithmetic") {
  constexpr routed_experts<bf16, mxfp4> one{
      .tokens = 1, .hidden = 64, .width = 32, .experts = 8, .top_k = 2};
  static_assert(cost_of(one).read == bytes{2 * 64 + 2 * 8 + 2 * (3 * 64 * 32 / 32 * 17)});
  static_assert(cost_of(one).exact && *compute_type_of(one) == dtype::bf16);
  auto quantised = one;
  quantised.compute = dtype::mxfp8;
  CHECK(*compute_type_of(quantised) == dtype::mxfp8);
  CHECK(cost_of(quantised) == cost_of(one));
}

TEST_CASE("routed experts without a known load expect uniform routing, and say so") {
  routed_experts<bf16> op{.tokens = 2, .hidden = 5, .width = 3, .experts = 4, .top_k = 2};
  // An expert is missed by both tokens one time in four, so three are expected to be read.
  CHECK(cost_of(op).read == bytes{2 * (2 * 5 + 2 * 4 + 3 * (3 * 5 * 3))});
  CHECK_FALSE(cost_of(op).exact);
  op.ep = 2;
  op.local_experts = 2;
  CHECK(cost_of(op).flops == flops{2 * 2 * (3 * 5 * 3)});
  CHECK_FALSE(cost_of(op).exact);
}

TEST_CASE("a load that no routing gives is refused") {
  const auto load = [](int ep, int rows, int used) {
    return cost_of(
        routed_experts<f16>{4, 8, 8, 8, 2, true, pointwise::silu, false, ep, rows, used});
  };
  OPCOST_CHECK_ERROR("ep must divide experts", load(3, 2, 1));
  OPCOST_CHECK_ERROR("no routing", load(1, 7, 4));
  OPCOST_CHECK_ERROR("no routing", load(8, 5, 1));
  OPCOST_CHECK_ERROR("local_experts must be", load(2, 8, 5));
  OPCOST_CHECK_ERROR("local_experts must be", load(2, 2, 3));
  OPCOST_CHECK_ERROR("too few", load(2, 5, 1));
}
