// Written by opcost 0.1.0. Pass it to opcost::predict.
#pragma once

#include <opcost/device/profile.hpp>

static_assert(opcost::latency_model_version == 1, "the latency model has changed: fit again");

// clang-format off
inline constexpr opcost::profile stored_gpu_profile{
  .device = {
    .id = "stored-gpu", .vendor = opcost::vendor::nvidia, .arch = "volta",
    .compute_capability = "7.0", .sm_count = 80, .boost_clock_mhz = 1530.0,
    .tensor_clock_mhz = 1530.0,
    .peaks = {
      .f64 = opcost::flop_rate{7.8e+12}, .f32 = opcost::flop_rate{1.57e+13},
      .f16 = opcost::flop_rate{1.25e+14},},
    .bandwidth = opcost::byte_rate{9e+11}, .memory = opcost::bytes{17179869184},
    .cache = opcost::bytes{6291456}, .source = "made up",},
  .source = "made up from constants of several GPUs",
  .created = "2026-12-25T08:50:00Z",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f16,
      .stored_type = opcost::dtype::f16, .launch = opcost::launch_mode::stream, .features = 0,
      .rows = 119, .median_error = 0.0537, .p90_error = 0.2852,
      .constants = {
        /*fixed_us*/ 3.523, /*batched_fixed*/ 1, /*math_efficiency*/ 0.9401, /*batched_slowdown*/ 1,
        /*edge_cost*/ 4.394, /*load_rate*/ 62.62, /*unaligned_loads*/ 1.1,
        /*step_latency_ns*/ 10.15, /*tile_us*/ 0.2109, /*store_rate*/ 9.963,
        /*wave_rounding*/ 0.4393, /*split_us*/ 2.74, /*split_bandwidth*/ 1.224,
        /*tile_regret*/ 0.1073, /*dram_efficiency*/ 0.7634, /*dram_latency_us*/ 4.194,
        /*reread*/ 0.1494, /*cache_share_read*/ 0.2721, /*cache_share_written*/ 0.7009,
        /*cache_speed*/ 3.023, /*overlap*/ 2.489, /*throttle*/ 0.04739, /*throttle_us*/ 432.2,
        /*ragged_long_rows*/ 0.05,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 17,
      .rows = 191, .median_error = 0.1202, .p90_error = 0.4356,
      .constants = {
        /*fixed_us*/ 13.79, /*math_efficiency*/ 0.9881, /*edge_cost*/ 1.682,
        /*step_latency_ns*/ 37.84, /*tile_us*/ 0.18, /*store_rate*/ 103.9, /*wave_rounding*/ 0.4681,
        /*split_us*/ 23.1, /*dram_efficiency*/ 0.8877, /*channel_padding*/ 1,
        /*pointwise_slowdown*/ 1.078, /*data_gradient_slowdown*/ 1.165,
        /*weight_gradient_slowdown*/ 1.326, /*stride_waste*/ 0.1471, /*direct_efficiency*/ 0.15,
        /*fused_efficiency*/ 0.7898, /*fused_tile_us*/ 1.083, /*fused_latency_ns*/ 9.193,
        /*fused_filter_passes*/ 1.896, /*fused_us*/ 0.8161, /*staged_efficiency*/ 0.9609,
        /*staged_data_passes*/ 1.212, /*staged_filter_passes*/ 2.119, /*staged_us*/ 8.964,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::f16,
      .stored_type = opcost::dtype::f16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 911, .median_error = 0.08873, .p90_error = 0.2666,
      .constants = {
        /*fixed_us*/ 1.761, /*math_efficiency*/ 0.9339, /*softmax_flops*/ 60.13,
        /*least_rows*/ 16.82, /*large_head_slowdown*/ 1.168, /*window_slowdown*/ 1.032,
        /*load_rate*/ 171.2, /*key_latency_ns*/ 2.033, /*tile_us*/ 4.301, /*query_rate*/ 349.4,
        /*wave_rounding*/ 0.5522, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.02511, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.6323, /*dram_latency_us*/ 5.076, /*cache_share*/ 0.983,
        /*cache_speed*/ 5.838, /*overlap*/ 4.177, /*throttle*/ 0.2365, /*append_bandwidth*/ 1.68,
        /*append_token_us*/ 0.0259,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::memory_bound, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 2326, .median_error = 0.03044, .p90_error = 0.1826,
      .constants = {
        /*fixed_us*/ 31, /*scalar_fixed*/ 0.9983, /*binary_fixed*/ 0.8728, /*softmax_fixed*/ 1.116,
        /*norm_fixed*/ 1.75, /*launch_overlap*/ 1.243, /*read_efficiency*/ 0.8174,
        /*write_efficiency*/ 0.6923, /*cache_share*/ 1.373, /*cache_speed*/ 9.561,
        /*overlap*/ 1.074, /*power_flops*/ 4.946, /*short_softmax_flops*/ 33.55,
        /*softmax_flops*/ 30.48, /*softmax_row_us*/ 0.182, /*softmax_rereads*/ 2.758,
        /*softmax_rows_in_flight*/ 2.036, /*norm_flops*/ 25.91, /*norm_row_us*/ 0.1572,
        /*norm_rereads*/ 1.053, /*norm_rows_in_flight*/ 17.72, /*column_latency_ns*/ 4.129,}},}};
// clang-format on
