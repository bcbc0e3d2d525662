// Each vendor kernel's output against the plain reference. Sizes differ from one another, so that
// swapped axes show.

#include <cstdio>
#include <opcost/measure/output_check.hpp>

#include "fixture.hpp"

namespace {

using namespace opcost;
using testing::on_gpu;

/// Compute capabilities from which a GPU must run an operator. Older ones may refuse it.
constexpr double ampere = 8.0;
constexpr double ada = 8.9;

void check_outputs(const std::vector<any_op>& operations, double required_from = ampere) {
  gpu::cuda_backend cuda;
  const bool may_refuse = !testing::device_is_fake &&
                          std::stod(cuda.target().compute_capability.c_str()) < required_from;
  for (const any_op& operation : operations) {
    INFO(operation.description());
    try {
      const output_check result = check_output(operation, cuda);
      CHECK(result.error <= result.tolerance);
    } catch (const unsupported& reason) {
      std::printf("not run: %s: %s\n", operation.description().c_str(), reason.what());
      CHECK_MESSAGE(may_refuse, std::string{reason.what()});
    } catch (const gpu::cuda_error& failure) {  // The other operators still get their turn.
      FAIL_CHECK(std::string{failure.what()});
    }
  }
}

#ifdef OPCOST_WITH_CUDNN

/// Grouped heads, small enough for the fake to compute.
attention<> heads(dim queries, dim keys, attention_mask mask, dim window = 0, dim lookahead = 0) {
  return {.batch = 2,
          .q_heads = 4,
          .kv_heads = 2,
          .q_len = queries,
          .kv_len = keys,
          .head_dim = 16,
          .mask = mask,
          .window = window,
          .lookahead = lookahead,
          .type = dtype::f16};
}

/// On a real GPU it spans several tiles, some of which the mask hides wholly and some in part.
attention<> long_heads(attention_mask mask, dim window = 0) {
  const dim length = testing::device_is_fake ? 9 : 300;
  return {.batch = 1,
          .q_heads = 2,
          .q_len = length,
          .head_dim = 64,
          .mask = mask,
          .window = window,
          .type = dtype::bf16};
}

/// One, two and three dimensions in each type, with windows that overlap, pad, skip and overhang.
std::vector<pool<>> poolings(pooling function) {
  std::vector<pool<>> all{
      {.batch = 2,
       .channels = 3,
       .input = {7, 6},
       .kernel = {3, 2},
       .stride = shape{2, 1},
       .padding = {1, 0},
       .type = dtype::f32},
      {.batch = 2,
       .channels = 8,
       .input = {7, 6},
       .kernel = 3,
       .stride = 2,
       .padding = 1,
       .type = dtype::f16},
      {.batch = 1, .channels = 3, .input = {4, 7}, .kernel = 2, .type = dtype::bf16},
      {.batch = 2, .channels = 3, .input = 11, .kernel = 2, .stride = 3, .type = dtype::f64},
      {.batch = 1, .channels = 2, .input = {4, 5, 6}, .kernel = {2, 3, 2}, .type = dtype::f32},
      {.batch = 1, .channels = 3, .input = {4, 5, 6}, .kernel = 2, .type = dtype::f16},
      {.batch = 2,
       .channels = 3,
       .input = {6, 8},
       .kernel = 3,
       .stride = 2,
       .ceil_mode = true,
       .type = dtype::f32}};
  for (pool<>& op : all) op.function = function;
  return all;
}

#endif

}  // namespace

TEST_SUITE("device" * testing::needs_gpu()) {
  TEST_CASE_FIXTURE(on_gpu, "gemm agrees with the reference in every type and transposition") {
    std::vector<any_op> all;
    for (const dtype type : {dtype::f64, dtype::f32, dtype::tf32, dtype::f16, dtype::bf16}) {
      for (const int form : {0, 1, 2, 3}) {
        all.emplace_back(gemm<>{13, 17, 53, form % 2 == 1, form / 2 == 1, type});
      }
      all.emplace_back(gemv<>{.m = 19, .k = 7, .a = type});
      all.emplace_back(gemv<>{.m = 19, .k = 7, .trans_a = true, .a = type});
      all.emplace_back(linear<>{.m = 5, .n = 24, .k = 16, .bias = true, .a = type});
    }

    all.emplace_back(gemm<>{.m = 13, .n = 17, .k = 53, .a = dtype::bf16, .c = dtype::f32});
    all.emplace_back(linear<>{.m = 20, .n = 48, .k = 32, .a = dtype::i8, .c = dtype::i32});
    check_outputs(all);
  }

  // Square operands fit together whichever way they are passed, so only the values can tell.
  TEST_CASE_FIXTURE(on_gpu, "a square gemm agrees with the reference") {
    check_outputs({gemm<float>{.m = 8, .n = 8, .k = 8}});
  }

  TEST_CASE_FIXTURE(on_gpu, "8-bit gemms agree with the reference") {
    const auto layer = [](dtype a, dtype b, dtype c, bool bias = false) {
      return linear<>{.m = 20, .n = 48, .k = 32, .bias = bias, .a = a, .b = b, .c = c};
    };
    check_outputs({layer(dtype::f8e4m3, dtype::f8e4m3, dtype::bf16),
                   layer(dtype::f8e5m2, dtype::f8e4m3, dtype::f16),
                   layer(dtype::f8e4m3, dtype::f8e4m3, dtype::f8e4m3),
                   layer(dtype::f8e4m3, dtype::f8e4m3, dtype::bf16, true),
                   layer(dtype::f8e4m3, dtype::f8e4m3, dtype::f32, true)},
                  ada);
    check_outputs({layer(dtype::i8, dtype::i8, dtype::i8),
                   layer(dtype::i8, dtype::i8, dtype::i32, true),
                   gemv<>{.m = 12, .k = 16, .a = dtype::i8, .c = dtype::i32}});
  }

  TEST_CASE_FIXTURE(on_gpu, "biases, batches and broadcasts agree with the reference") {
    using batch = bmm<float>;
    const matmul<float> shared_weights{.lhs = {3, 5, 7}, .rhs = {7, 11}};
    const matmul<float> crossed{.lhs = {2, 1, 5, 7}, .rhs = {3, 7, 11}};
    check_outputs({addmm<float>{.m = 5, .n = 11, .k = 7},
                   addmm<float>{.m = 5, .n = 11, .k = 7, .bias = {5, 11}, .trans_a = true},
                   batch{.batch = 3, .m = 5, .n = 11, .k = 7},
                   batch{.batch = 3, .m = 5, .n = 11, .k = 7, .trans_a = true, .trans_b = true},
                   batch{.batch = 3, .m = 5, .n = 11, .k = 7, .broadcast_a = true},
                   batch{.batch = 3, .m = 5, .n = 11, .k = 7, .trans_a = true, .broadcast_b = true},
                   baddbmm<float>{.batch = 3, .m = 5, .n = 11, .k = 7},

                   addbmm<float>{.batch = 3, .m = 5, .n = 11, .k = 7}, shared_weights,
                   backward(shared_weights), crossed, backward(crossed),
                   matmul<float>{.lhs = 7, .rhs = {3, 7, 11}},
                   grouped_gemm<float>{.groups = 8, .m = 12, .n = 11, .k = 7, .active = 3}});
    check_outputs({baddbmm<float>{.batch = 3, .m = 5, .n = 11, .k = 7, .bias = {5, 11}},
                   baddbmm<float>{.batch = 3, .m = 5, .n = 11, .k = 7, .bias = {3, 1, 11}},
                   baddbmm<float>{.batch = 3, .m = 5, .n = 11, .k = 7, .bias = 11}});
  }

  TEST_CASE_FIXTURE(on_gpu, "a fused activation agrees with the reference's two steps") {
    const gpu::detail::vendor_kernels kernels;
    for (const pointwise function : {pointwise::relu, pointwise::gelu_tanh}) {
      for (const bool bias : {false, true}) {
        const any_op layer = linear<f16>{.m = 5, .n = 24, .k = 16, .bias = bias};
        const std::vector<host_tensor> inputs = random_inputs(layer);
        const any_op activation = elementwise<f16>{.function = function, .x = {5, 24}};
        const host_tensor expected =
            reference_outputs(activation, reference_outputs(layer, inputs)).front();

        const auto fused = kernels.choose_with_epilogue(*layer.as_product(), function);
        REQUIRE(static_cast<bool>(fused.launch));
        const gpu::detail::device_operands data{operands_of(layer), nullptr};
        for (std::size_t i = 0; i < inputs.size(); ++i) data.upload(i, inputs[i]);
        const testing::scratch workspace{fused.workspace_bytes};
        fused.launch(nullptr, data.pointers(), workspace.whole());
        host_tensor actual{expected.spec};
        data.download(inputs.size(), actual);
        CHECK(detail::relative_error(actual, expected) <= tolerance_of(dtype::f16));
      }
    }
    CHECK(kernels.choose_with_epilogue({.m = 5, .n = 24, .k = 16}, pointwise::gelu).name.empty());
  }

  TEST_CASE_FIXTURE(on_gpu, "copies and fills agree with the reference") {
    check_outputs({copy<>{.dims = {7, 33}, .type = dtype::f16},
                   copy<>{.dims = 5, .type = dtype::i64},
                   fill<>{.dims = {3, 129}, .type = dtype::f32}});
  }

#ifdef OPCOST_WITH_CUDNN
  TEST_CASE_FIXTURE(on_gpu, "convolutions and their gradients agree with the reference") {
    const std::vector<conv<>> shapes{
        {.batch = 2,
         .c_in = 3,
         .c_out = 4,
         .input = {7, 6},
         .kernel = {3, 2},
         .stride = {2, 1},
         .padding = {1, 0}},
        {.batch = 1,
         .c_in = 4,
         .c_out = 6,
         .input = {7, 8},
         .kernel = 3,
         .dilation = 2,
         .groups = 2},
        {.batch = 2, .c_in = 3, .c_out = 5, .input = 11, .kernel = 4, .stride = 3, .padding = 2},
        {.batch = 1, .c_in = 2, .c_out = 3, .input = {3, 4, 5}, .kernel = 2},
        {.batch = 2,
         .c_in = 4,
         .c_out = 6,
         .input = {3, 4},
         .kernel = 3,
         .stride = 2,
         .padding = 1,
         .groups = 2,
         .transposed = true,
         .output_padding = {1, 0}}};
    std::vector<any_op> all;
    for (conv<> op : shapes) {
      for (const dtype type : {dtype::f32, dtype::f16}) {
        op.type = type;
        op.bias = op.groups == 2;
        all.insert(all.end(), {op, conv_backward<>{op, true, true, false}});
        if (op.bias) all.emplace_back(conv_backward<>{op, false, true, true});
      }
    }
    for (const dtype type : {dtype::f64, dtype::tf32, dtype::bf16}) {
      conv<> op = shapes.front();
      op.type = type;
      all.insert(all.end(), {op, conv_backward<>{op, true, false}});
    }
    check_outputs(all);
  }

  TEST_CASE_FIXTURE(on_gpu, "a convolution agrees with the reference in the layout that it names") {
    conv<> op{.batch = 2, .c_in = 8, .c_out = 16, .input = {5, 6}, .kernel = {3, 2}, .bias = true};
    std::vector<any_op> all;
    for (const dtype type : {dtype::f32, dtype::bf16}) {
      for (const bool channels_last : {false, true}) {
        op.type = type;
        op.channels_last = channels_last;
        all.insert(all.end(), {op, backward(op)});
      }
    }
    check_outputs(all);
  }

  TEST_CASE_FIXTURE(on_gpu, "a depthwise convolution with a bias agrees with the reference") {
    conv<f16> op{
        .batch = 2, .c_in = 8, .c_out = 8, .input = {5, 6}, .kernel = 3, .groups = 8, .bias = true};
    check_outputs({op});
    op.channels_last = false;
    check_outputs({op});
  }

  TEST_CASE_FIXTURE(on_gpu, "fused attention agrees with the reference") {
    using mask = attention_mask;
    attention<> with_stats = heads(3, 5, mask::none);
    with_stats.save_stats = true;
    check_outputs(
        {heads(3, 5, mask::none), heads(5, 5, mask::causal), heads(3, 5, mask::causal_top_left),
         heads(3, 5, mask::causal_bottom_right), heads(1, 7, mask::causal_bottom_right), with_stats,
         attention<bf16>{.batch = 1, .q_heads = 2, .q_len = 3, .head_dim = 16, .v_dim = 8}});
  }

  TEST_CASE_FIXTURE(on_gpu, "attention's gradients agree with the reference") {
    using mask = attention_mask;
    check_outputs({backward(heads(3, 5, mask::none)),
                   backward(heads(3, 5, mask::causal_bottom_right)),
                   backward(long_heads(mask::causal)),
                   backward(attention<f16>{
                       .batch = 1, .q_heads = 2, .q_len = 5, .head_dim = 64, .v_dim = 32})});
  }

  TEST_CASE_FIXTURE(on_gpu, "sliding-window attention agrees with the reference") {
    using mask = attention_mask;
    check_outputs({heads(5, 7, mask::sliding_window, 3), heads(1, 7, mask::sliding_window, 3),
                   heads(5, 7, mask::causal_top_left, 2), heads(5, 7, mask::sliding_window, 3, 1),
                   long_heads(mask::sliding_window, 5)});
  }

  TEST_CASE_FIXTURE(on_gpu, "sliding-window attention's gradients agree with the reference") {
    using mask = attention_mask;
    check_outputs({backward(heads(5, 9, mask::sliding_window, 3)),
                   backward(heads(7, 7, mask::causal, 3, 2)),
                   backward(long_heads(mask::sliding_window, 5))});
  }

  TEST_CASE_FIXTURE(on_gpu, "pooling agrees with the reference") {
    for (const pooling function : {pooling::max, pooling::avg}) {
      const std::vector<pool<>> all = poolings(function);
      check_outputs({all.begin(), all.end()});
    }
  }

  TEST_CASE_FIXTURE(on_gpu, "pooling's gradients agree with the reference") {
    std::vector<any_op> all;
    for (const pooling function : {pooling::max, pooling::avg}) {
      for (const pool<>& op : poolings(function)) all.emplace_back(backward(op));
    }
    check_outputs(all);
  }

  TEST_CASE_FIXTURE(on_gpu, "reductions of leading and trailing axes agree with the reference") {
    check_outputs(
        {reduction<float>{.dims = {3, 50, 200}, .axes = -1},
         reduction<bf16>{.dims = {5, 6, 64}, .axes = shape{1, 2}, .function = reducer::mean},
         reduction<f16>{.dims = {300, 1, 24}, .axes = 0, .keep_dims = true},
         reduction<bf16, float>{.dims = {40, 3}, .axes = 1, .function = reducer::max},
         reduction<float>{.dims = {3, 41}, .axes = 0, .function = reducer::min},
         reduction<float>{.dims = {96, 64}, .function = reducer::mean},
         reduction<bf16>{.dims = {3, 5, 40}, .axes = shape{0, 2}, .function = reducer::mean},
         reduction<bf16>{.dims = 97, .function = reducer::max}});
  }

  TEST_CASE_FIXTURE(on_gpu,
                    "products, doubles and reductions of inner axes agree with the reference") {
    std::vector<any_op> all{reduction<double>{.dims = {4, 9}},
                            reduction<f16, float>{.dims = {2, 3, 4, 5, 6}, .axes = shape{1, 3}}};
    for (const reducer function :
         {reducer::sum, reducer::mean, reducer::max, reducer::min, reducer::prod}) {
      all.emplace_back(reduction<float>{.dims = {3, 5, 7}, .axes = 1, .function = function});
      all.emplace_back(reduction<f16>{.dims = {2, 7, 3}, .axes = 1, .function = function});
    }
    check_outputs(all);
  }

  TEST_CASE_FIXTURE(on_gpu, "softmax and norms agree with the reference") {
    check_outputs({softmax<float>{.dims = {3, 5, 7}}, softmax<f16>{.dims = {3, 5, 7}, .axis = 1},
                   softmax<double>{.dims = {4, 9}, .axis = 0, .log = true},
                   layer_norm<float>{.dims = {3, 5, 32}},
                   layer_norm<bf16>{.dims = {3, 4, 16}, .normalized_rank = 2, .save_stats = true},
                   rms_norm<f16>{.dims = {5, 64}},
                   rms_norm<float>{.dims = {5, 64}, .save_stats = true},
                   batch_norm<float>{.dims = {2, 8, 3, 5}},
                   batch_norm<f16>{.dims = {2, 8, 15}, .affine = false}});
    check_outputs({batch_norm<f16, float>{.dims = {4, 8, 3, 5}, .training = true},
                   layer_norm<float>{.dims = {3, 32}, .weight = false, .bias = false},
                   softmax<bf16>{.dims = {3, 40}}});
  }

  TEST_CASE_FIXTURE(on_gpu, "elementwise functions agree with the reference") {
    using each = elementwise<float>;
    std::vector<any_op> all{
        each{.x = {3, 5, 7}, .y = 7}, each{.function = pointwise::sub, .x = {5, 1}, .y = {3, 5, 8}},
        each{.function = pointwise::mul, .x = 97}, elementwise<bf16>{.x = 4096, .y = 4096},
        copy<float, f16>{.dims = {5, 8}, .source = 8}};
    for (auto function = pointwise::add; function != pointwise::custom;
         function = static_cast<pointwise>(static_cast<int>(function) + 1)) {
      if (function == pointwise::compare || function == pointwise::where) continue;
      each op{.function = function, .x = {5, 8}};
      if (traits_of(function).max_tensors > 1) op.y = op.x;
      if (traits_of(function).max_tensors > 2) op.z = 8;
      all.emplace_back(op);
    }
    check_outputs(all);
  }
#endif
}
