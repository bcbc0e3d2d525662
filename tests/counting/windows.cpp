#include <doctest/doctest.h>

#include <cstdint>
#include <opcost/ops.hpp>

#include "support/errors.hpp"
#include "support/random_ops.hpp"

using namespace opcost;

namespace {

/// Slides the kernel along one axis, or for a transposed convolution scatters each input.
std::int64_t outputs_by_loop(const conv<>& op, int axis) {
  const std::int64_t last_tap = (op.kernel[axis].value() - 1) * op.dilation[axis].value();
  const std::int64_t padding = op.padding[axis];
  std::int64_t found = 0;
  if (op.transposed) {
    for (std::int64_t i = 0; i < op.input[axis]; ++i)
      found = i * op.stride[axis].value() + last_tap + 1;
    return found - 2 * padding + op.output_padding[axis];
  }
  for (std::int64_t start = -padding; start + last_tap < op.input[axis] + padding;
       start += op.stride[axis])
    ++found;
  return found;
}

}  // namespace

TEST_CASE("convolution counts what loops over its windows and channel pairs do") {
  testing::random_ops draw{8};
  for (int i = 0; i < 300; ++i) {
    const conv<> op = draw.any_conv();
    INFO(fields_text(op).c_str());
    shape output{op.batch, op.c_out};
    std::int64_t inputs = 1;
    std::int64_t outputs = 1;
    std::int64_t taps = 1;
    for (int axis = 0; axis < op.input.rank(); ++axis) {
      output.push_back(outputs_by_loop(op, axis));
      inputs *= op.input[axis];
      outputs *= output[-1];
      taps *= op.kernel[axis];
    }
    std::int64_t weights = 0;
    for (std::int64_t from = 0; from < op.c_in; ++from) {
      for (std::int64_t to = 0; to < op.c_out; ++to) {
        if (from / (op.c_in / op.groups) == to / (op.c_out / op.groups)) weights += taps;
      }
    }
    const flops work{2 * op.batch * weights * (op.transposed ? inputs : outputs)};
    const bytes x{4 * op.batch * op.c_in * inputs};
    const bytes y{4 * op.batch * op.c_out * outputs};
    const bytes w{4 * weights};
    const bytes bias{op.bias ? 4 * op.c_out : 0};
    CHECK(output_shape(op) == output);
    CHECK(cost_of(op).flops == work);
    CHECK(cost_of(op).read == x + w + bias);
    CHECK(cost_of(op).written == y);

    CHECK(cost_of(conv_backward<>{op, true, false, false}) == cost{work, y + w, x});
    CHECK(cost_of(conv_backward<>{op, false, true, false}) == cost{work, y + x, w});
    CHECK(cost_of(conv_backward<>{op, false, false, false}) == cost{});
    CHECK(cost_of(backward(op)).flops == 2 * work);
    CHECK(cost_of(backward(op)).traffic() == y + 2 * (x + w) + bias);
  }
}

TEST_CASE("ResNet's first layers have their published sizes") {
  constexpr conv<f32> stem{.batch = 1,
                           .c_in = 3,
                           .c_out = 64,
                           .input = {224, 224},
                           .kernel = 7,
                           .stride = 2,
                           .padding = 3};
  static_assert(output_shape(stem) == shape{1, 64, 112, 112});
  static_assert(*macs_of(stem) == macs{118013952});
  CHECK(label_of(stem) == "conv_1x3x224x224_64x3x7x7_s2");
  CHECK(outputs_of(conv_backward<f32>{stem, false}) ==
        output_list{maybe<shape>{}, shape{64, 3, 7, 7}, maybe<shape>{}});

  pool<f32> shrink{
      .batch = 1, .channels = 64, .input = {112, 112}, .kernel = 3, .stride = 2, .padding = 1};
  CHECK(output_shape(shrink) == shape{1, 64, 56, 56});
  CHECK(cost_of(shrink) ==
        cost{flops{64 * 56 * 56 * 9}, bytes{64 * 112 * 112 * 4}, bytes{64 * 56 * 56 * 4}});
  shrink.ceil_mode = true;
  CHECK(output_shape(shrink) == shape{1, 64, 57, 57});
}

TEST_CASE("ceil_mode adds no window that starts past the input") {
  const pool<f32> op{
      .batch = 1, .channels = 1, .input = 5, .kernel = 2, .padding = 1, .ceil_mode = true};
  CHECK(output_shape(op) == shape{1, 1, 3});  // At -1, 1 and 3; one at 5 would hold only padding.
}

TEST_CASE("a convolution that breaks a rule names it") {
  const auto with = [](auto change) {
    conv<f32> op{.batch = 1, .c_in = 4, .c_out = 6, .input = {5, 5}, .kernel = 3};
    change(op);
    return cost_of(op);
  };
  OPCOST_CHECK_ERROR("groups must divide c_in", with([](auto& op) { op.groups = 3; }));
  OPCOST_CHECK_ERROR("groups must divide c_out", with([](auto& op) { op.groups = 4; }));
  OPCOST_CHECK_ERROR("stride must be at least 1", with([](auto& op) { op.stride = {1, 0}; }));
  OPCOST_CHECK_ERROR("must fit in the padded input", with([](auto& op) { op.dilation = 3; }));
  OPCOST_CHECK_ERROR("kernel needs 1 size", with([](auto& op) { op.kernel = {3, 3, 3}; }));
  OPCOST_CHECK_ERROR("output_padding needs transposed",
                     with([](auto& op) { op.output_padding = 1; }));
  OPCOST_CHECK_ERROR("padding=9223372036854775807", with([](auto& op) { op.padding = INT64_MAX; }));
}
