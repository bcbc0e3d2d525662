#include <doctest/doctest.h>

#include <opcost/ops/norm.hpp>
#include <opcost/ops/rotary_embedding.hpp>

#include "counting/tally.hpp"
#include "support/errors.hpp"

using namespace opcost;
using testing::grid;

TEST_CASE("the rotary embedding counts a loop that turns pairs, and backward turns them back") {
  constexpr int batch = 2, length = 5, heads = 3, head_dim = 7, turned = 4;
  const grid given{batch * length * heads, head_dim, 1};
  grid x = given;
  grid table{length, turned};
  const auto turn = [&](double direction) {
    testing::tally work;
    for (int row = 0; row < batch * length * heads; ++row) {
      for (int i = 0; i < turned; i += 2) {
        const int position = row / heads % length;
        const double cos = table(position, i) = std::cos(position / (i + 1.0));
        const double sin = table(position, i + 1) = direction * std::sin(position / (i + 1.0));
        const double first = x(row, i);
        x(row, i) = work.one(work.one(first * cos) - work.one(x(row, i + 1) * sin));
        x(row, i + 1) = work.one(work.one(first * sin) + work.one(x(row, i + 1) * cos));
      }
    }
    return cost{work.vector, x.in_f32() + table.in_f32(), x.in_f32()};
  };
  constexpr rotary_embedding<float> op{batch, length, heads, head_dim, turned};
  CHECK(cost_of(op) == turn(1));
  CHECK_FALSE(nearly_equal(x, given));
  CHECK(cost_of(backward(op)) == turn(-1));
  CHECK(nearly_equal(x, given));

  constexpr rotary_embedding<bf16, float> partial{batch, length, heads, head_dim, turned, true};
  static_assert(cost_of(partial).traffic() == bytes{2 * (30 * turned * 2) + length * turned * 4});
  OPCOST_CHECK_ERROR("must form pairs", cost_of(rotary_embedding<f16>{1, 1, 1, 7}));
  OPCOST_CHECK_ERROR("rotary_dim must be", cost_of(rotary_embedding<f16>{1, 1, 1, 8, 10}));
}

TEST_CASE("group norm counts a loop over each sample's groups") {
  constexpr int batch = 2, groups = 3, channels = 12, positions = 5 * 7;
  constexpr int size = channels / groups * positions;
  grid x{batch * groups, size, 1};
  grid parameters{2, channels, 2};
  grid stats{2, batch * groups};
  testing::tally work;
  for (int row = 0; row < batch * groups; ++row) {
    double sum = 0;
    double squares = 0;
    for (int i = 0; i < size; ++i) {
      sum = work.one(sum + x(row, i));
      squares = work.one(squares + work.one(x(row, i) * x(row, i)));
    }
    // What is done once a row is not counted, in any norm.
    const double mean = stats(0, row) = sum / size;
    const double rstd = stats(1, row) = 1 / std::sqrt(squares / size - mean * mean);
    for (int i = 0; i < size; ++i) {
      const int channel = (row * size + i) / positions % channels;
      const double normal = work.one(work.one(x(row, i) - mean) * rstd);
      x(row, i) = work.one(work.one(normal * parameters(0, channel)) + parameters(1, channel));
    }
  }
  constexpr group_norm<float> op{{batch, channels, 5, 7}, groups, true, true};
  CHECK(cost_of(op).flops == work.vector);
  CHECK(cost_of(op).read == x.in_f32() + parameters.in_f32());
  CHECK(cost_of(op).written == x.in_f32() + stats.in_f32());
  CHECK(outputs_of(op) == output_list{op.dims, shape{batch, groups}, shape{batch, groups}});

  const cost gradients = cost_of(backward(op));
  CHECK(gradients.flops == cost_of(backward(layer_norm<float>{{batch, groups, size}})).flops);
  CHECK(gradients.read == 2 * x.in_f32() + stats.in_f32() + bytes{4 * channels});
  CHECK(gradients.written == x.in_f32() + parameters.in_f32());
  CHECK(outputs_of(backward(op)) == output_list{op.dims, shape{channels}, shape{channels}});
  OPCOST_CHECK_ERROR("must divide the channels", cost_of(group_norm<f16>{{2, 12}, 5}));
}
