// The real cuDNN checks our graphs against a description of a GPU. That shows that it accepts
// them and has engines for them. It runs nothing, so it says nothing of their results or speed.

#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <map>

#include "fixture.hpp"

#if defined(OPCOST_WITH_CUDNN) && CUDNN_VERSION >= 91900

namespace {

using namespace opcost;
using gpu::detail::cudnn_descriptor;

/// The keys are not documented. cuDNN 9.19 needs every one of them.
std::vector<char> description_of(const device& gpu) {
  const bool hopper = gpu.compute_capability.c_str()[0] == '9';
  const std::map<std::string, std::uint64_t> numbers{
      {"deviceVer", hopper ? 900 : 800},
      {"driverVer", CUDART_VERSION},
      {"multiProcessorCount", *gpu.sm_count},
      {"totalGlobalMem", gpu.memory->value.low()},
      {"l2CacheSize", gpu.cache->value.low()},
      {"smClockRateKHz", static_cast<std::uint64_t>(1000 * *gpu.boost_clock_mhz)},
      {"memClockRateKHz", hopper ? 2'619'000 : 1'593'000},
      {"maxSharedMemoryPerBlockOptin", (hopper ? 227 : 163) * 1024},
      {"maxSharedMemoryPerBlock", 48 * 1024},
      {"reservedSharedMemoryPerBlock", 1024},
      {"warpSize", 32},
      {"maxThreadsPerBlock", 1024},
      {"maxThreadsPerSM", 2048},
      {"maxCtasPerSM", 32},
      {"maxRegistersPerSM", 65536},
      {"regsPerBlock", 65536},
      {"cudaDeviceId", 0},
      {"pciDeviceId", 0},
      {"isTccDriver", 0},
      {"supportCoopLaunch", 1}};
  std::string json = R"({"maxGridSize":[2147483647,65535,65535],"maxBlockSize":[1024,1024,64],)";
  for (const auto& [key, value] : numbers) json += '"' + key + "\":" + std::to_string(value) + ",";
  const std::string names = gpu.driver_names.c_str();
  json += R"("deviceName":")" + names.substr(0, names.find('|')) + "\"}";
  return {json.begin(), json.end()};
}

/// Engines that are compiled at run time are offered only where a libcuda loads, be it the stub.
testing::requirement needs_libcuda() {
  const char* const stub = std::getenv("OPCOST_LIBCUDA_STUB");
  const bool loads = dlopen("libcuda.so.1", RTLD_NOW) != nullptr ||
                     (stub != nullptr && dlopen(stub, RTLD_NOW) != nullptr);
  return {"a driver, or the toolkit's stub libcuda", loads};
}

template <class Check>
void on_described_gpus(bool builds_plans, Check check) {
  for (const char* id : {"a100-sxm-80gb", "h100-sxm"}) {
    cudnn_descriptor properties{CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR};
    properties.set(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION, description_of(device_named(id)));
    if (properties.try_finalize() != CUDNN_STATUS_SUCCESS) {
      REQUIRE(cudnnGetVersion() / 100 != 919);
      MESSAGE("skipped: cuDNN ", cudnnGetVersion(), " describes devices in another way");
      return;
    }
    const auto attach = [&](cudnn_descriptor& part, cudnnBackendDescriptorType_t type) {
      const bool is_plan = type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
      part.link(is_plan ? CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP : CUDNN_ATTR_ENGINEHEUR_DEVICEPROP,
                properties.get());
    };
    INFO(std::string{id});
    check(gpu::detail::cudnn_target{nullptr, attach, builds_plans});
  }
}

void check_engines(const std::vector<any_op>& operations, bool builds_plans) {
  on_described_gpus(builds_plans, [&](const gpu::detail::cudnn_target& target) {
    for (const any_op& operation : operations) {
      INFO(operation.description());
      gpu::detail::kernel chosen;
      CHECK_NOTHROW(chosen = gpu::detail::choose_cudnn_kernel(target, operation));
      CHECK(testing::contains(chosen.name, " engine "));
      if (*operation.compute_type() != dtype::tf32) CHECK_FALSE(chosen.tf32);
    }
  });
}

}  // namespace

TEST_CASE("the real cuDNN plans our convolutions and their gradients for an A100 and an H100" *
          needs_libcuda()) {
  const std::vector<conv<>> shapes{
      {.batch = 32,
       .c_in = 3,
       .c_out = 64,
       .input = {224, 224},
       .kernel = 7,
       .stride = 2,
       .padding = 3},
      {.batch = 8, .c_in = 64, .c_out = 128, .input = {56, 56}, .kernel = 3, .padding = 1},
      {.batch = 1, .c_in = 1024, .c_out = 256, .input = {14, 14}, .kernel = 1},
      {.batch = 4,
       .c_in = 32,
       .c_out = 32,
       .input = {17, 23},
       .kernel = {3, 5},
       .dilation = 2,
       .groups = 32},
      {.batch = 2, .c_in = 6, .c_out = 10, .input = 500, .kernel = 5, .stride = 3, .groups = 2},
      {.batch = 2, .c_in = 16, .c_out = 8, .input = {5, 6, 7}, .kernel = 3},
      {.batch = 2,
       .c_in = 64,
       .c_out = 32,
       .input = {16, 12},
       .kernel = 3,
       .stride = 2,
       .padding = 1,
       .transposed = true,
       .output_padding = 1}};
  std::vector<any_op> plain;
  std::vector<any_op> with_bias;
  for (conv<> op : shapes) {
    for (const dtype type : {dtype::f32, dtype::tf32, dtype::f16, dtype::bf16}) {
      op.type = type;
      op.bias = false;
      plain.insert(plain.end(), {op, backward(op)});
      op.bias = true;
      if (type == dtype::f32 || type == dtype::bf16) with_bias.emplace_back(op);
    }
    op.channels_last = false;
    with_bias.insert(with_bias.end(), {op, backward(op)});
    op.bias = false;
    plain.insert(plain.end(), {op, backward(op)});
  }
  check_engines(plain, true);
  check_engines(with_bias, false);
}

TEST_CASE("a bias does not cost a depthwise or transposed convolution its engine" *
          needs_libcuda()) {
  const std::vector<conv<>> shapes{
      {.batch = 32,
       .c_in = 96,
       .c_out = 96,
       .input = {56, 56},
       .kernel = 7,
       .padding = 3,
       .groups = 96},
      {.batch = 2, .c_in = 5, .c_out = 5, .input = {7, 9}, .kernel = 3, .groups = 5},
      {.batch = 2,
       .c_in = 64,
       .c_out = 32,
       .input = {16, 12},
       .kernel = 3,
       .stride = 2,
       .transposed = true}};
  on_described_gpus(false, [&](const gpu::detail::cudnn_target& target) {
    for (conv<> op : shapes) {
      for (const dtype type : {dtype::f32, dtype::tf32, dtype::f16, dtype::bf16}) {
        op.type = type;
        op.bias = false;
        const std::string plain = gpu::detail::conv_kernel(target, op).name;
        op.bias = true;
        const std::string biased = gpu::detail::conv_kernel(target, op).name;
        CHECK_MESSAGE(biased.starts_with(plain + " + cuDNN bias"), biased);
      }
    }
  });
}

TEST_CASE("a dense convolution's bias is fused" * needs_libcuda()) {
  conv<> op{.batch = 8, .c_in = 64, .c_out = 128, .input = {56, 56}, .kernel = 3, .bias = true};
  on_described_gpus(false, [&](const gpu::detail::cudnn_target& target) {
    for (const dtype type : {dtype::f32, dtype::tf32, dtype::bf16}) {
      op.type = type;
      CHECK(testing::contains(gpu::detail::conv_kernel(target, op).name, "with bias"));
    }
  });
}

// The plans of these cannot be built without a GPU, which has to load the compiled kernel.
TEST_CASE("the real cuDNN has engines for our attention on an A100 and an H100" * needs_libcuda()) {
  using mask = attention_mask;
  std::vector<any_op> all;
  for (attention<> op : std::vector<attention<>>{
           {.batch = 8, .q_heads = 12, .q_len = 197, .head_dim = 64},
           {.batch = 8, .q_heads = 12, .q_len = 512, .head_dim = 64, .save_stats = true},
           {.batch = 1,
           .q_heads = 32,
           .kv_heads = 8,
           .q_len = 2048,
           .head_dim = 128,
           .mask = mask::causal},
           {.batch = 16,
           .q_heads = 32,
           .kv_heads = 8,
           .q_len = 1,
           .kv_len = 4097,
           .head_dim = 128,
           .mask = mask::causal_bottom_right},
           {.batch = 2,
           .q_heads = 8,
           .kv_heads = 1,
           .q_len = 128,
           .kv_len = 1000,
           .head_dim = 80,
           .mask = mask::causal_bottom_right},
           {.batch = 1,
           .q_heads = 16,
           .q_len = 100,
           .kv_len = 300,
           .head_dim = 192,
           .v_dim = 128,
           .mask = mask::causal_top_left}}) {
    for (const dtype type : {dtype::f16, dtype::bf16}) {
      op.type = type;
      all.emplace_back(op);
    }
  }
  check_engines(all, false);
}

TEST_CASE("the real cuDNN has engines for our sliding windows and for attention's gradients" *
          needs_libcuda()) {
  using mask = attention_mask;
  const auto heads = [](dim kv_heads, dim queries, dim keys, mask kind, dim window = 0,
                        dim lookahead = 0) {
    return attention<>{.batch = 2,
                       .q_heads = 8,
                       .kv_heads = kv_heads,
                       .q_len = queries,
                       .kv_len = keys,
                       .head_dim = 128,
                       .mask = kind,
                       .window = window,
                       .lookahead = lookahead};
  };
  std::vector<any_op> all;
  for (attention<> op :
       {heads(8, 197, 197, mask::none), heads(2, 2048, 2048, mask::causal),
        heads(1, 128, 1000, mask::causal_bottom_right),
        heads(2, 4096, 4096, mask::sliding_window, 1024),
        heads(2, 1, 4097, mask::sliding_window, 512), heads(8, 100, 300, mask::causal_top_left, 30),
        heads(8, 512, 512, mask::sliding_window, 65, 64)}) {
    for (const dtype type : {dtype::f16, dtype::bf16}) {
      op.type = type;
      all.insert(all.end(), {op, backward(op)});
    }
  }
  check_engines(all, false);
}

TEST_CASE("the real cuDNN has engines for our reductions of leading and trailing axes" *
          needs_libcuda()) {
  std::vector<any_op> all;
  for (const dtype type : {dtype::f32, dtype::f16, dtype::bf16}) {
    for (const reducer function : {reducer::sum, reducer::mean, reducer::max, reducer::min}) {
      for (const shape& axes : {shape{-1}, shape{0, 1}, shape{0, 2}, shape{0, 1, 2}}) {
        all.emplace_back(
            reduction<>{.dims = {8, 197, 768}, .axes = axes, .function = function, .type = type});
      }
    }
  }
  check_engines(all, false);
}

TEST_CASE("the real cuDNN gives our pooling windows the output that the descriptor has") {
  for (const shape& input : {shape{11}, shape{11, 14}, shape{11, 14, 9}}) {
    const pool<bf16> op{
        .batch = 2, .channels = 3, .input = input, .kernel = 3, .stride = 2, .padding = 1};
    const gpu::detail::classic_pooling call{to_dynamic(op)};
    const std::vector<int> expected =
        gpu::detail::as_ints(gpu::detail::image_extents(op.output_shape()));
    std::vector<int> actual(expected.size());
    CHECK(cudnnGetPoolingNdForwardOutputDim(call.window.get(), call.x.get(),
                                            static_cast<int>(actual.size()),
                                            actual.data()) == CUDNN_STATUS_SUCCESS);
    CHECK(actual == expected);
  }
}

TEST_CASE("the real cuDNN has engines for our norms and elementwise operators" * needs_libcuda()) {
  std::vector<any_op> all;
  for (const dtype type : {dtype::f32, dtype::bf16}) {
    const shape tokens{8, 512, 768};
    const shape images{8, 64, 7, 7};
    all.insert(
        all.end(),
        {layer_norm<>{.dims = tokens, .save_stats = true, .type = type},
         rms_norm<>{.dims = {1, 4096}, .type = type}, batch_norm<>{.dims = images, .type = type},
         batch_norm<>{.dims = images, .training = true, .type = type, .param_type = dtype::f32},
         elementwise<>{.x = tokens, .y = 768, .type = type},
         elementwise<>{.function = pointwise::mul, .x = images, .y = {64, 1, 1}, .type = type},
         elementwise<>{.function = pointwise::mul, .x = 997, .type = type},
         elementwise<>{.function = pointwise::gelu, .x = tokens, .type = type},
         elementwise<>{.function = pointwise::swiglu, .x = tokens, .y = tokens, .type = type},
         copy<>{.dims = tokens, .type = type, .out_type = dtype::f16}});
  }
  check_engines(all, false);
}

// cuDNN calls this a bad parameter, which would end a sweep.
TEST_CASE("a norm with a bias and no weight is unsupported") {
  const layer_norm<float> op{.dims = {3, 32}, .weight = false};
  CHECK_THROWS_AS(gpu::detail::choose_cudnn_kernel({}, op), unsupported);
}

TEST_CASE("the real cuDNN takes our variant pack and our softmax tensors") {
  gpu::detail::cudnn_graph graph;
  graph.operand(0, CUDNN_DATA_HALF, {1, 8, 16});
  graph.constant(0.5F, 3);
  alignas(16) std::array<char, 256> memory{};
  // Only the last step needs the handle that a GPU would give.
  OPCOST_CHECK_ERROR(
      "cudnnBackendExecute failed",
      gpu::detail::execute(nullptr, graph, nullptr, gpu::operands{{memory.data()}}, {}));
  for (const dtype type : {dtype::f64, dtype::f32, dtype::f16, dtype::bf16}) {
    CHECK_NOTHROW(gpu::detail::softmax_kernel({}, {.dims = {8, 12, 512, 512}, .type = type}));
  }
}

#endif
