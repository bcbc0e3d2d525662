// Devices, the choice of kernels and the rating, on machines that the fake imagines.

#include <opcost/measure/output_check.hpp>

#include "fixture.hpp"

namespace {

using namespace opcost;
using testing::contains;
using testing::on_gpu;

constexpr timing_options in_a_hurry{.warm_up = 1_ms, .time_limit = 40_ms};

std::string why_unavailable(const fake::machine& machine, int ordinal = 0) {
  fake::boot(machine);
  std::string reason = testing::error_from<gpu::unavailable>([&] { gpu::cuda_backend{ordinal}; });
  CHECK(fake::leaks().empty());
  CHECK_FALSE(contains(reason, "\n"));
  fake::boot();
  return reason;
}

std::string why_unsupported(const any_op& operation) {
  gpu::cuda_backend cuda;
  std::string reason = testing::error_from<unsupported>([&] { cuda.time(operation, in_a_hurry); });
  CHECK(check_output(gemm<float>{3, 5, 7}, cuda).passed());  // The sweep goes on.
  return reason;
}

kernel_timing timed_on_fake(const any_op& operation) {
  fake::settings().computes = false;
  kernel_timing result = gpu::cuda_backend{}.time(operation, in_a_hurry);
  fake::settings().computes = true;
  return result;
}

bool agrees_with_reference(const any_op& operation) {
  gpu::cuda_backend cuda;
  return check_output(operation, cuda).passed();
}

}  // namespace

TEST_CASE_FIXTURE(on_gpu, "each way of having no GPU has its own message") {
  CHECK(why_unavailable({.driver_version = 0}) == "no NVIDIA driver is installed");
  CHECK(contains(why_unavailable({.driver_version = 11040}), "too old: it serves CUDA 11.4"));
  CHECK(contains(why_unavailable({.devices = 0}), "finds no GPU"));
  CHECK(contains(why_unavailable({.start_up_error = cudaErrorStubLibrary}), "stub"));
  CHECK(contains(why_unavailable({.start_up_error = cudaErrorSystemDriverMismatch}), "not match"));
  CHECK(contains(why_unavailable({.start_up_error = cudaErrorDevicesUnavailable}), "be used"));
  CHECK(contains(why_unavailable({}, 2), "there is no GPU 2: the ordinals go from 0 to 1"));
  CHECK(contains(why_unavailable({}, -1), "there is no GPU -1"));
}

TEST_CASE_FIXTURE(on_gpu, "a GPU is matched to the table by its name and its SM count") {
  fake::boot({.name = "NVIDIA H100 80GB HBM3", .sm_count = 132});
  CHECK(gpu::cuda_backend{}.target() == device_named("h100-sxm"));

  fake::settings().sm_count = 16;
  const device partition = gpu::cuda_backend{}.target();
  CHECK(std::string{partition.id.c_str()} == "NVIDIA H100 80GB HBM3 (16 SMs)");
  CHECK(partition.peaks == peak_rates{});
  CHECK_FALSE(partition.bandwidth.has_value());
  CHECK(*partition.cache == 64_KiB);
}

TEST_CASE_FIXTURE(on_gpu, "a backend runs on its own ordinal, and records what it ran on") {
  gpu::cuda_backend second{1};
  gpu::cuda_backend first{0};
  CHECK(check_output(gemm<float>{3, 5, 7}, second).passed());
  CHECK(check_output(gemm<float>{3, 5, 7}, first).passed());

  fake::settings().computes = false;
  const measurement result = measure(gemm<float>{100, 50, 40}, second, in_a_hurry);
  CHECK(result.time.median.us() == doctest::Approx(400));  // 400,000 FLOPs at 1 GFLOP/s
  CHECK(result.backend == "cuda");
  CHECK(second.time(gemm<float>{100, 50, 40}, {.min_samples = 4, .max_samples = 4}).time.samples ==
        4);
  CHECK(result.kernel == "cuBLASLt algorithm 21 (tile 20, split 1)");
  std::string facts;
  for (const setting& fact : result.provenance) facts += fact.key + "=" + fact.value + " ";
  CHECK(contains(facts, "gpu=Imaginary GPU ordinal=1 compute_capability=9.0 driver=1"));
  CHECK(contains(facts, " cublas=13.1.0 "));
}

TEST_CASE_FIXTURE(on_gpu, "f32 is not TF32 unless asked, and the result says which ran") {
  gemm<> op{.m = 100, .n = 50, .k = 40, .a = dtype::f32};
  CHECK_FALSE(timed_on_fake(op).tf32);
  op.a = dtype::tf32;
  CHECK(timed_on_fake(op).tf32);
  fake::settings().tf32_overridden = true;
  CHECK_FALSE(timed_on_fake(op).tf32);
}

TEST_CASE_FIXTURE(on_gpu, "the classic cuBLAS call stands in where cuBLASLt has no algorithm") {
  fake::settings().lt_has_algorithms = false;
  const kernel_timing result = timed_on_fake(gemm<float>{100, 50, 40});
  CHECK(result.kernel == "cuBLAS GemmStridedBatchedEx");
  CHECK(result.time.timer == "CUDA graph");
  CHECK(result.time.launch == launch_mode::graph);
  CHECK(agrees_with_reference(gemm<double>{.m = 3, .n = 5, .k = 7, .trans_a = true}));
  CHECK(agrees_with_reference(gemm<f16>{.m = 3, .n = 5, .k = 7, .trans_b = true}));
  CHECK(agrees_with_reference(backward(matmul<float>{.lhs = {2, 1, 5, 7}, .rhs = {3, 7, 11}})));
}

TEST_CASE_FIXTURE(on_gpu, "a batch takes as few cuBLAS calls as its strides allow") {
  const auto calls_for = [](const any_op& operation) {
    const std::size_t before = fake::calls_to("cublasLtMatmul");
    CHECK(agrees_with_reference(operation));
    return fake::calls_to("cublasLtMatmul") - before;
  };
  CHECK(calls_for(matmul<float>{.lhs = {2, 3, 5, 7}, .rhs = {2, 3, 7, 4}}) == 1);
  CHECK(calls_for(matmul<float>{.lhs = {2, 3, 5, 7}, .rhs = {2, 1, 7, 4}}) == 1);
  CHECK(calls_for(matmul<float>{.lhs = {2, 1, 5, 7}, .rhs = {3, 7, 4}}) == 2);
  CHECK(calls_for(backward(matmul<float>{.lhs = {6, 5, 7}, .rhs = {7, 4}})) == 2);
}

TEST_CASE_FIXTURE(on_gpu, "a fused operator is timed as a chain") {
  const gemm<f32> first{3, 5, 7};
  const std::string alone = timed_on_fake(first).kernel;
  CHECK(timed_on_fake(fuse(first, gemm<f32>{3, 11, 5})).kernel.starts_with(alone + " -> "));
  CHECK(contains(why_unsupported(fuse(first, gemm<f32>{4, 11, 5})), "cannot follow"));
}

TEST_CASE_FIXTURE(on_gpu, "what cannot run is unsupported, with the reason") {
  const linear<> fp8{.m = 16, .n = 16, .k = 16, .a = dtype::f8e4m3, .c = dtype::bf16};
  CHECK(contains(why_unsupported(gemm<>{16, 16, 16, false, false, dtype::f8e4m3}), "trans_b"));
  CHECK(contains(why_unsupported(linear<>{.m = 3, .n = 5, .k = 7, .a = dtype::i8, .c = dtype::i32}),
                 "multiples of 4"));
  CHECK(contains(why_unsupported(gemm<>{.m = 3, .n = 5, .k = 64, .a = dtype::q4_0}), "q4_0"));
  CHECK(contains(why_unsupported(gemm<f16, float>{3, 5, 7}), "f16 x f32"));
  CHECK(contains(why_unsupported(gemm<double, double, float>{3, 5, 7}), "f64 into f32"));
  CHECK(contains(why_unsupported(addmm<float>{.m = 3, .n = 5, .k = 7, .bias = {3, 1}}), "column"));
  CHECK(contains(why_unsupported(addbmm<float>{.batch = 5000, .m = 2, .n = 2, .k = 2}), "4096"));
  CHECK(contains(why_unsupported(gemm<float>{3, 5, 0}), "empty"));
  CHECK(contains(why_unsupported(backward(softmax<float>{.dims = {3, 5}})), "softmax_backward"));
  fake::settings().major = 8;
  CHECK(contains(why_unsupported(fp8), "compute capability 8.9"));

  // The operands fit, but not with the library's workspace.
  fake::settings().memory_bytes = 3 * 4 * 100 * 100 + 100;
  CHECK(contains(why_unsupported(gemm<float>{100, 100, 100}), "does not fit in device memory"));
}

#ifdef OPCOST_WITH_CUDNN

TEST_CASE_FIXTURE(on_gpu, "a convolution's engine keeps to its type, and is named") {
  conv<> op{.batch = 2, .c_in = 8, .c_out = 8, .input = {9, 9}, .kernel = 3, .type = dtype::f32};
  // The fake's first engine is TF32 and its second rounds the inputs.
  const kernel_timing full = timed_on_fake(op);
  CHECK(full.kernel == "cuDNN NCHW convolution engine 3");
  CHECK_FALSE(full.tf32);
  CHECK_FALSE(full.fewer_flops);
  op.type = dtype::tf32;
  CHECK(timed_on_fake(op).tf32);
  op.type = dtype::f16;
  CHECK_FALSE(timed_on_fake(op).tf32);
  CHECK(timed_on_fake(op).kernel == "cuDNN NHWC convolution engine 1");
  op.channels_last = false;
  CHECK(timed_on_fake(op).kernel == "cuDNN NCHW convolution engine 1");
  CHECK_FALSE(timed_on_fake(elementwise<float>{.function = pointwise::relu, .x = 40'000}).tf32);

  fake::settings().cudnn_prefers_winograd = true;
  const kernel_timing winograd = timed_on_fake(op);
  CHECK(contains(winograd.kernel, "(Winograd)"));
  const auto floor = roofline(cost_of(op), flop_rate{1e9}, byte_rate{1e9});
  CHECK(plausibility_of(winograd.time.median, floor, winograd.fewer_flops) ==
        plausibility::fewer_flops);
}

TEST_CASE_FIXTURE(on_gpu, "cuDNN's second choices are taken where its first fail") {
  const conv<f16> op{.batch = 2, .c_in = 3, .c_out = 4, .input = {5, 6}, .kernel = 3, .bias = true};
  fake::settings().kernel_latency = 1e-3;
  SUBCASE("no engine from the first heuristic") {
    fake::settings().cudnn_needs_fallback = true;
    CHECK(agrees_with_reference(op));
  }
  SUBCASE("no plan that fuses the bias") {
    fake::settings().cudnn_broken_plans = 4;
    CHECK(contains(timed_on_fake(op).kernel, " + cuDNN bias"));
    fake::settings().cudnn_broken_plans = 4;
    CHECK(agrees_with_reference(op));
  }
  SUBCASE("no plan that fuses the bias on tensor cores") {
    fake::settings().cudnn_broken_plans = 1;
    CHECK(contains(timed_on_fake(op).kernel, "convolution engine 1 + cuDNN bias"));
  }
  SUBCASE("no plan at all") {
    fake::settings().cudnn_broken_plans = 1000;
    CHECK(contains(why_unsupported(op), "builds no plan"));
  }
  SUBCASE("no room for the first engine's workspace") {
    fake::settings().cudnn_prefers_winograd = true;
    fake::settings().memory_bytes = 1 << 19;
    CHECK_FALSE(timed_on_fake(op).fewer_flops);
  }
  SUBCASE("no capture") {
    fake::settings().cudnn_captures = false;
    const timing result = timed_on_fake(op).time;
    CHECK(result.timer == "CUDA events");
    CHECK(contains(testing::joined(result.warnings), "timed by events"));
  }
  SUBCASE("no plan for attention as one operation") {
    fake::settings().cudnn_broken_plans = 4;
    CHECK(
        agrees_with_reference(attention<f16>{.batch = 1, .q_heads = 2, .q_len = 3, .head_dim = 8}));
  }
  SUBCASE("no attention operation before 9.13.1") {
    fake::settings().cudnn_version = 90800;
    CHECK(
        agrees_with_reference(attention<f16>{.batch = 1, .q_heads = 2, .q_len = 3, .head_dim = 8}));
  }
}

TEST_CASE_FIXTURE(on_gpu, "attention that cuDNN does not fuse is unsupported, with the reason") {
  const auto reason = [](auto change) {
    attention<> op{.batch = 1, .q_heads = 2, .q_len = 5, .head_dim = 8, .type = dtype::f16};
    change(op);
    return why_unsupported(op);
  };
  CHECK(contains(reason([](attention<>& op) { op.type = dtype::f32; }), "f16 or bf16"));
  CHECK(contains(reason([](attention<>& op) { op.head_dim = 12; }), "multiples of 8"));
  CHECK(contains(why_unsupported(attention<f16>{.batch = 1,
                                                .q_heads = 2,
                                                .q_len = 5,
                                                .kv_len = 3,
                                                .head_dim = 8,
                                                .mask = attention_mask::causal_top_left,
                                                .window = 4}),
                 "q_len <= kv_len"));
  CHECK(contains(reason([](attention<>& op) {
                   op.mask = attention_mask::causal_bottom_right;
                   op.kv_len = 3;
                 }),
                 "every query sees a key"));
  attention<f16> op{.batch = 1, .q_heads = 2, .q_len = 1, .head_dim = 8};
  CHECK(contains(why_unsupported(backward(op)), "one query and one key"));
  op.q_len = 5;
  fake::settings().cudnn_version = 90800;
  CHECK(contains(why_unsupported(backward(op)), "9.15.1"));
  op.mask = attention_mask::sliding_window;
  op.window = 2;
  CHECK(contains(why_unsupported(op), "9.10.2"));
  fake::settings().cudnn_version = 91001;
  CHECK(contains(reason([](attention<>& /*op*/) {}), "9.10.1"));
}

TEST_CASE_FIXTURE(on_gpu, "a backward kernel's forward pass runs once, outside the timed calls") {
  const pool<float> op{.batch = 2, .channels = 30, .input = {40, 40}, .kernel = 2};
  CHECK(timed_on_fake(backward(op)).kernel == "cuDNN NCHW max PoolingBackward");
  CHECK(fake::calls_to("cudnnPoolingForward") == 1);
  CHECK(fake::calls_to("cudnnPoolingBackward") > 1);
}

TEST_CASE_FIXTURE(on_gpu, "a reduction takes the classic call where no engine builds") {
  const reduction<f16> op{.dims = {5, 7}, .axes = 1};
  fake::settings().kernel_latency = 1e-3;
  CHECK(timed_on_fake(op).kernel == "cuDNN sum engine 1 + cuDNN copy engine 1");
  fake::settings().cudnn_broken_plans = 1000;
  CHECK(timed_on_fake(op).kernel == "cuDNN ReduceTensor (sum)");
  CHECK(agrees_with_reference(op));
  CHECK(contains(why_unsupported(reduction<bf16>{.dims = {5, 7}}), "builds no plan"));
}

TEST_CASE_FIXTURE(on_gpu,
                  "pooling and reductions that cuDNN lacks are unsupported, with the reason") {
  pool<float> op{.batch = 1, .channels = 2, .input = {7, 6}, .kernel = 2, .save_indices = true};
  CHECK(contains(why_unsupported(op), "offsets of the maxima"));
  CHECK(agrees_with_reference(backward(op)));
  op.dilation = {1, 2};
  CHECK(contains(why_unsupported(backward(op)), "dilation"));
  CHECK(contains(why_unsupported(reduction<bf16>{.dims = {3, 5, 7}, .axes = 1}), "in bf16"));
  CHECK(contains(why_unsupported(reduction<float>{.dims = {3, 1}, .axes = 1}), "more than one"));
  CHECK(contains(why_unsupported(reduction<double, float>{.dims = 5}), "f64"));
  CHECK(contains(why_unsupported(reduction<>{.dims = 5, .type = dtype::i32}), "not i32"));
}

#endif
