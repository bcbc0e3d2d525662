// What layouts and PyTorch's choice of kernel do to a prediction.

#include <doctest/doctest.h>

#include <opcost/latency/predict.hpp>
#include <opcost/ops.hpp>
#include <string>

namespace {

using namespace opcost;

template <op Op>
prediction kernel_alone(const Op& operation, const char* id = "h100-sxm") {
  return predict(operation, device_named(id), {.launch = launch_mode::none});
}

template <op Op>
double kernel_us(const Op& operation, const char* id = "h100-sxm") {
  return kernel_alone(operation, id).time->us();
}

TEST_CASE("a copy that swaps outer axes is slower than a plain one, and a transpose slower still") {
  const shape dims{96, 512, 384};
  for (const char* id : {"h100-sxm", "mi300x", "rtx-4090"}) {
    CAPTURE(id);
    const double plain = kernel_us(copy<bf16>{.dims = dims}, id);
    const double swapped =
        kernel_us(copy<bf16>{.dims = dims, .strides = shape{384, 96 * 384, 1}}, id);
    const double transposed =
        kernel_us(copy<bf16>{.dims = dims, .strides = shape{512 * 384, 1, 512}}, id);
    CHECK(plain < swapped);
    CHECK(swapped < transposed);
  }
}

TEST_CASE("operands that are permuted alike run as dense ones") {
  const shape dims{8, 64, 56, 48};
  const shape channels_last{64 * 56 * 48, 1, 64 * 48, 64};
  elementwise<bf16> add{.x = dims, .y = dims};
  const double dense = kernel_us(add);
  add.x_strides = channels_last;
  CHECK(kernel_us(add) > 1.5 * dense);
  add.y_strides = channels_last;
  CHECK(kernel_us(add) == dense);
}

TEST_CASE("broadcasting and widening leave the vectorised kernel, but a number does not") {
  const shape dims{8192, 1536};
  const auto algorithm = [](const auto& op) { return std::string{kernel_alone(op).algorithm}; };
  CHECK(algorithm(elementwise<bf16>{.x = dims, .y = shape{}}) == "streaming");
  CHECK(algorithm(elementwise<bf16>{.x = dims, .y = shape{1, 8192, 1536}}) == "streaming");
  CHECK(algorithm(elementwise<bf16>{.x = dims, .y = shape{1536}}) == "one element at a time");
  CHECK(algorithm(copy<f32, bf16>{.dims = dims}) == "streaming");
  CHECK(algorithm(copy<bf16, f32>{.dims = dims}) == "one element at a time");
}

TEST_CASE("strides change no count, and must fit their tensor") {
  const copy<f32> plain{.dims = {3, 5}};
  CHECK(cost_of(copy<f32>{.dims = {3, 5}, .strides = shape{1, 3}}) == cost_of(plain));
  CHECK_THROWS_WITH(cost_of(copy<f32>{.dims = {3, 5}, .strides = shape{1}}),
                    doctest::Contains("strides need"));
  CHECK_THROWS_WITH(cost_of(elementwise<f32>{.x = {3, 5}, .y_strides = shape{5, 1}}),
                    doctest::Contains("strides need"));
  CHECK_THROWS_WITH(cost_of(reduction<f32>{.dims = {3, 5}, .strides = shape{-5, 1}}),
                    doctest::Contains("strides need"));
}

TEST_CASE("a product slows down with each halving of its rows' alignment") {
  double before = kernel_us(gemm<bf16>{4096, 4096, 2048, false, true});
  for (const int k : {2044, 2046, 2047}) {
    const double narrower = kernel_us(gemm<bf16>{4096, 4096, k, false, true});
    CHECK(narrower > 1.2 * before);
    before = narrower;
  }
  // No row of any operand has length m.
  CHECK(kernel_us(gemm<bf16>{4095, 4096, 2048, false, true}) <=
        kernel_us(gemm<bf16>{4096, 4096, 2048, false, true}));
}

TEST_CASE("a long softmax is slower on rows that do not start on 16 bytes") {
  CHECK(kernel_us(softmax<bf16>{{4096, 2047}}) > 1.1 * kernel_us(softmax<bf16>{{4096, 2048}}));
}

TEST_CASE("batch norm over few channels leaves multiprocessors idle, unless they come last") {
  batch_norm<f32> few{.dims = {32, 8, 128, 128}, .training = true};
  const double many = kernel_us(batch_norm<f32>{.dims = {32, 512, 16, 16}, .training = true});
  CHECK(kernel_us(few) > 5 * many);
  few.channels_last = true;
  CHECK(kernel_us(few) < 2 * many);
}

TEST_CASE("a small reduction takes longer than a small add") {
  CHECK(kernel_us(reduction<bf16>{.dims = {16, 640}, .axes = shape{0}}) >
        1.5 * kernel_us(elementwise<bf16>{.x = {16, 640}}));
}

TEST_CASE("matrix units pay for channels that come first, and vector units do not") {
  conv<> layer{.batch = 32, .c_in = 64, .c_out = 128, .input = {56, 56}, .kernel = 1};
  for (const dtype type : {dtype::f16, dtype::f32}) {
    layer.type = type;
    layer.channels_last = true;
    const double last = kernel_us(layer, "v100-sxm2");
    layer.channels_last = false;
    CHECK((kernel_us(layer, "v100-sxm2") > last) == (type == dtype::f16));
  }
}

TEST_CASE("a kernel beside a collective takes half as long again, and its launch does not") {
  const device& target = device_named("a100-sxm-80gb");
  const gemm<bf16> op{1024, 2048, 512};
  const prediction alone = predict(op, target);
  const prediction beside = predict(op, target, {.beside_collective = true});
  CHECK(beside.launch == alone.launch);
  CHECK((*beside.time - beside.launch) / (*alone.time - alone.launch) == doctest::Approx(1.5));
}

TEST_CASE("GPUs borrow from their own vendor") {
  const conv<bf16> layer{.batch = 8, .c_in = 64, .c_out = 96, .input = {28, 28}, .kernel = 3};
  CHECK(kernel_alone(layer, "b200-sxm").fitted_on == "h100-sxm");
  CHECK(kernel_alone(layer, "mi250x").fitted_on == "mi300x");
}

TEST_CASE("a fit of version 1 takes no notice of layouts") {
  profile released{.device = device_named("t4")};
  kernel_fit fit{.group = kernel_group::memory_bound};
  constexpr std::size_t released_constants = 22;
  for (std::size_t i = 0; i < released_constants; ++i)
    fit.constants[i] = detail::latency::gpu_stream::constants[i].start;
  released.fits.push_back(fit);
  const auto time = [&released](const auto& op) { return predict(op, released).time->us(); };
  CHECK(time(elementwise<f32>{.x = {512, 384}, .x_strides = shape{1, 512}}) ==
        time(elementwise<f32>{.x = {512, 384}}));
  // The fixed cost with a scalar operand, and 48 MB each way at 320 GB/s.
  CHECK(time(elementwise<f32>{.x = {4000, 3000}}) ==
        doctest::Approx(10 * 1.05 + 150 / 0.85 + 150 / 0.82).epsilon(1e-3));
}

}  // namespace
