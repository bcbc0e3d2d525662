// Written by bench/refit/run. Do not edit.
//
// The constants are fitted to public measurements, whose rows are not part of this project:
// - aic-*: aiconfigurator, (c) NVIDIA Corporation & Affiliates, Apache-2.0.
// - neusight: NeuSight, (c) 2025 Georgia Institute of Technology and Microsoft Corporation, MIT.
// - deepbench: DeepBench, Baidu Research, Apache-2.0.
#pragma once

#include <array>
#include <opcost/device/lookup.hpp>
#include <opcost/device/profile.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

// clang-format off
namespace detail::measured {

static_assert(opcost::latency_model_version == 1, "the latency model has changed: fit again");

inline constexpr opcost::profile a100_pcie_40gb{
  .device = opcost::device_named("a100-pcie-40gb"),
  .source = "neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 2600, .median_error = 0.04615, .p90_error = 0.1532,
      .constants = {
        /*fixed_us*/ 28.32, /*batched_fixed*/ 0.8678, /*math_efficiency*/ 1.02,
        /*batched_slowdown*/ 0.9991, /*edge_cost*/ 8.272, /*load_rate*/ 60,
        /*unaligned_loads*/ 0.9233, /*step_latency_ns*/ 32.11, /*tile_us*/ 0.1278,
        /*store_rate*/ 91.48, /*wave_rounding*/ 0.7135, /*split_us*/ 0.4627,
        /*split_bandwidth*/ 0.8839, /*tile_regret*/ 0.9246, /*dram_efficiency*/ 0.8975,
        /*dram_latency_us*/ 1.423, /*reread*/ 0.1501, /*cache_share_read*/ 0.2979,
        /*cache_share_written*/ 0.6665, /*cache_speed*/ 2.982, /*overlap*/ 4.258,
        /*throttle*/ 0.1046, /*throttle_us*/ 1837, /*ragged_long_rows*/ 0.04374,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::memory_bound, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 2334, .median_error = 0.01999, .p90_error = 0.1451,
      .constants = {
        /*fixed_us*/ 30.9, /*scalar_fixed*/ 1.034, /*binary_fixed*/ 0.8773, /*softmax_fixed*/ 1.103,
        /*norm_fixed*/ 1.462, /*launch_overlap*/ 1.192, /*read_efficiency*/ 0.8483,
        /*write_efficiency*/ 0.948, /*cache_share*/ 0.8147, /*cache_speed*/ 10.78,
        /*overlap*/ 6.344, /*power_flops*/ 87.64, /*short_softmax_flops*/ 18.23,
        /*softmax_flops*/ 130.4, /*softmax_row_us*/ 0.2329, /*softmax_rereads*/ 3.022,
        /*softmax_rows_in_flight*/ 4.955, /*norm_flops*/ 109.4, /*norm_row_us*/ 0.2897,
        /*norm_rereads*/ 1.123, /*norm_rows_in_flight*/ 32.64, /*column_latency_ns*/ 0.06636,}},}};

inline constexpr opcost::profile a100_pcie_80gb{
  .device = opcost::device_named("a100-pcie-80gb"),
  .source = "neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 1500, .median_error = 0.1282, .p90_error = 0.3734,
      .constants = {
        /*fixed_us*/ 125.1, /*math_efficiency*/ 0.9952, /*edge_cost*/ 32.29,
        /*step_latency_ns*/ 25.63, /*tile_us*/ 0.08886, /*store_rate*/ 194.4,
        /*wave_rounding*/ 0.5682, /*split_us*/ 12, /*dram_efficiency*/ 0.6758,
        /*channel_padding*/ 1, /*pointwise_slowdown*/ 1, /*data_gradient_slowdown*/ 1.05,
        /*weight_gradient_slowdown*/ 1.3, /*stride_waste*/ 0.3, /*direct_efficiency*/ 0.15,
        /*fused_efficiency*/ 0.6387, /*fused_tile_us*/ 3.223, /*fused_latency_ns*/ 14.92,
        /*fused_filter_passes*/ 5.419, /*fused_us*/ 1.889, /*staged_efficiency*/ 1.025,
        /*staged_data_passes*/ 1.735, /*staged_filter_passes*/ 0.9155, /*staged_us*/ 122.8,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 1300, .median_error = 0.02276, .p90_error = 0.09191,
      .constants = {
        /*fixed_us*/ 43.79, /*batched_fixed*/ 0.5732, /*math_efficiency*/ 0.9799,
        /*batched_slowdown*/ 0.9799, /*edge_cost*/ 3.008, /*load_rate*/ 60,
        /*unaligned_loads*/ 1.052, /*step_latency_ns*/ 3.905, /*tile_us*/ 0.1436,
        /*store_rate*/ 69.62, /*wave_rounding*/ 0.8569, /*split_us*/ 2.003,
        /*split_bandwidth*/ 0.982, /*tile_regret*/ 0.9219, /*dram_efficiency*/ 0.8476,
        /*dram_latency_us*/ 1.645, /*reread*/ 0.1525, /*cache_share_read*/ 0.3125,
        /*cache_share_written*/ 0.7859, /*cache_speed*/ 3.073, /*overlap*/ 2.459,
        /*throttle*/ 0.0312, /*throttle_us*/ 28430, /*ragged_long_rows*/ 0.02717,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::memory_bound, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 538, .median_error = 0.003663, .p90_error = 0.1006,
      .constants = {
        /*fixed_us*/ 26.2, /*scalar_fixed*/ 1.047, /*binary_fixed*/ 0.8975, /*softmax_fixed*/ 1.489,
        /*norm_fixed*/ 1.695, /*launch_overlap*/ 1.138, /*read_efficiency*/ 0.8874,
        /*write_efficiency*/ 0.8567, /*cache_share*/ 1.28, /*cache_speed*/ 3.352, /*overlap*/ 5.456,
        /*power_flops*/ 91.98, /*short_softmax_flops*/ 29.46, /*softmax_flops*/ 73.14,
        /*softmax_row_us*/ 0.2365, /*softmax_rereads*/ 3.028, /*softmax_rows_in_flight*/ 5.16,
        /*norm_flops*/ 23.27, /*norm_row_us*/ 0.3576, /*norm_rereads*/ 1.418,
        /*norm_rows_in_flight*/ 22.6, /*column_latency_ns*/ 0.259,}},}};

inline constexpr opcost::profile a100_sxm_80gb{
  .device = opcost::device_named("a100-sxm-80gb"),
  .source = "aic-sglang-0.5.10, aic-vllm-0.14.0",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1069, .median_error = 0.06002, .p90_error = 0.2805,
      .constants = {
        /*fixed_us*/ 4.85, /*math_efficiency*/ 0.8047, /*softmax_flops*/ 42.76,
        /*least_rows*/ 5.091, /*large_head_slowdown*/ 1.15, /*window_slowdown*/ 1.05,
        /*load_rate*/ 331.2, /*key_latency_ns*/ 19.91, /*tile_us*/ 3.674, /*query_rate*/ 27.84,
        /*wave_rounding*/ 0.8067, /*split_us*/ 6.866, /*unpacked_splitting*/ 0.002248,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.2, /*packing_us*/ 6.842,
        /*dram_efficiency*/ 0.8165, /*dram_latency_us*/ 16.18, /*cache_share*/ 0.5113,
        /*cache_speed*/ 2.82, /*overlap*/ 5.968, /*throttle*/ 0.08777, /*append_bandwidth*/ 0.2603,
        /*append_token_us*/ 0.03688,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 931, .median_error = 0.05309, .p90_error = 0.2754,
      .constants = {
        /*fixed_us*/ 5.947, /*math_efficiency*/ 0.9759, /*softmax_flops*/ 20.93, /*least_rows*/ 71,
        /*large_head_slowdown*/ 1.15, /*window_slowdown*/ 1.05, /*load_rate*/ 128.3,
        /*key_latency_ns*/ 4.547, /*tile_us*/ 2.296, /*query_rate*/ 317.6, /*wave_rounding*/ 0.572,
        /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3, /*window_unpacking*/ 0.1,
        /*short_packing*/ 0.01452, /*packing_us*/ 0.5, /*dram_efficiency*/ 0.9278,
        /*dram_latency_us*/ 12.77, /*cache_share*/ 0.6151, /*cache_speed*/ 1.943, /*overlap*/ 1.552,
        /*throttle*/ 0.01693, /*append_bandwidth*/ 0.9022, /*append_token_us*/ 0.2515,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 4500, .median_error = 0.0517, .p90_error = 0.1659,
      .constants = {
        /*fixed_us*/ 2.751, /*batched_fixed*/ 1, /*math_efficiency*/ 1.033, /*batched_slowdown*/ 1,
        /*edge_cost*/ 15.54, /*load_rate*/ 46.18, /*unaligned_loads*/ 1.1,
        /*step_latency_ns*/ 4.038, /*tile_us*/ 0.3751, /*store_rate*/ 10.09,
        /*wave_rounding*/ 0.6433, /*split_us*/ 2.769, /*split_bandwidth*/ 10.08,
        /*tile_regret*/ 0.05881, /*dram_efficiency*/ 0.7495, /*dram_latency_us*/ 2.545,
        /*reread*/ 0.1069, /*cache_share_read*/ 0.09343, /*cache_share_written*/ 1.845,
        /*cache_speed*/ 2.696, /*overlap*/ 3.88, /*throttle*/ 0.08463, /*throttle_us*/ 2932,
        /*ragged_long_rows*/ 0.05,}},}};

inline constexpr opcost::profile b200_sxm{
  .device = opcost::device_named("b200-sxm"),
  .source = "aic-sglang-0.5.14, aic-vllm-0.24.0",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1127, .median_error = 0.04661, .p90_error = 0.1328,
      .constants = {
        /*fixed_us*/ 6.375, /*math_efficiency*/ 0.1779, /*softmax_flops*/ 5.374,
        /*least_rows*/ 9.257, /*large_head_slowdown*/ 2.109, /*window_slowdown*/ 1.248,
        /*load_rate*/ 221, /*key_latency_ns*/ 0.6359, /*tile_us*/ 0.9902, /*query_rate*/ 8.142,
        /*wave_rounding*/ 0.7774, /*split_us*/ 1.772, /*unpacked_splitting*/ 0.5094,
        /*window_unpacking*/ 0.01041, /*short_packing*/ 0.2, /*packing_us*/ 0.07951,
        /*dram_efficiency*/ 0.9667, /*dram_latency_us*/ 5.376, /*cache_share*/ 0.5467,
        /*cache_speed*/ 3.506, /*overlap*/ 8.341, /*throttle*/ 0.02786,
        /*append_bandwidth*/ 0.04262, /*append_token_us*/ 0.02588,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_encoder, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 965, .median_error = 0.07187, .p90_error = 0.2171,
      .constants = {
        /*fixed_us*/ 3.391, /*math_efficiency*/ 0.9426, /*softmax_flops*/ 6.246,
        /*least_rows*/ 33.53, /*large_head_slowdown*/ 1.15, /*window_slowdown*/ 1.05,
        /*load_rate*/ 76.28, /*key_latency_ns*/ 4.284, /*tile_us*/ 4.939, /*query_rate*/ 244,
        /*wave_rounding*/ 0.6585, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.2, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.8839, /*dram_latency_us*/ 3.699, /*cache_share*/ 0.7396,
        /*cache_speed*/ 3.003, /*overlap*/ 3.891, /*throttle*/ 0.1668, /*append_bandwidth*/ 0.5,
        /*append_token_us*/ 0.08,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 908, .median_error = 0.06933, .p90_error = 0.164,
      .constants = {
        /*fixed_us*/ 6.663, /*math_efficiency*/ 1.014, /*softmax_flops*/ 10.8, /*least_rows*/ 32.32,
        /*large_head_slowdown*/ 0.9424, /*window_slowdown*/ 0.9673, /*load_rate*/ 289.2,
        /*key_latency_ns*/ 6.382, /*tile_us*/ 2.87, /*query_rate*/ 176.2, /*wave_rounding*/ 0.6792,
        /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3, /*window_unpacking*/ 0.1,
        /*short_packing*/ 0.01109, /*packing_us*/ 0.5, /*dram_efficiency*/ 0.8684,
        /*dram_latency_us*/ 15.56, /*cache_share*/ 0.3014, /*cache_speed*/ 2.446, /*overlap*/ 2.756,
        /*throttle*/ 0.01047, /*append_bandwidth*/ 0.3815, /*append_token_us*/ 0.05051,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::f8e4m3,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1056, .median_error = 0.06371, .p90_error = 0.121,
      .constants = {
        /*fixed_us*/ 7.034, /*math_efficiency*/ 0.7998, /*softmax_flops*/ 43.91,
        /*least_rows*/ 6.369, /*large_head_slowdown*/ 1.157, /*window_slowdown*/ 2.096,
        /*load_rate*/ 260, /*key_latency_ns*/ 1.402, /*tile_us*/ 0.9127, /*query_rate*/ 12.07,
        /*wave_rounding*/ 0.5071, /*split_us*/ 1.684, /*unpacked_splitting*/ 0.6555,
        /*window_unpacking*/ 0.008897, /*short_packing*/ 0.2, /*packing_us*/ 0.1119,
        /*dram_efficiency*/ 0.9561, /*dram_latency_us*/ 6.165, /*cache_share*/ 0.6261,
        /*cache_speed*/ 4.626, /*overlap*/ 5.166, /*throttle*/ 0.03424,
        /*append_bandwidth*/ 0.03933, /*append_token_us*/ 0.04138,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::f8e4m3,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 944, .median_error = 0.08076, .p90_error = 0.2573,
      .constants = {
        /*fixed_us*/ 6.864, /*math_efficiency*/ 0.989, /*softmax_flops*/ 13.69,
        /*least_rows*/ 68.55, /*large_head_slowdown*/ 0.7424, /*window_slowdown*/ 1.197,
        /*load_rate*/ 78, /*key_latency_ns*/ 5.665, /*tile_us*/ 2.518, /*query_rate*/ 56.7,
        /*wave_rounding*/ 0.7431, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.01529, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.876, /*dram_latency_us*/ 5.395, /*cache_share*/ 0.6248,
        /*cache_speed*/ 2.922, /*overlap*/ 2.841, /*throttle*/ 0.01024, /*append_bandwidth*/ 0.1043,
        /*append_token_us*/ 0.0393,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 4500, .median_error = 0.06139, .p90_error = 0.1994,
      .constants = {
        /*fixed_us*/ 2.08, /*batched_fixed*/ 1, /*math_efficiency*/ 0.8293, /*batched_slowdown*/ 1,
        /*edge_cost*/ 5.245, /*load_rate*/ 174.5, /*unaligned_loads*/ 1.1,
        /*step_latency_ns*/ 1.053, /*tile_us*/ 0.04122, /*store_rate*/ 30.93,
        /*wave_rounding*/ 0.3383, /*split_us*/ 3.323, /*split_bandwidth*/ 0.3824,
        /*tile_regret*/ 0.05677, /*dram_efficiency*/ 0.8604, /*dram_latency_us*/ 0.9726,
        /*reread*/ 0.1277, /*cache_share_read*/ 0.1228, /*cache_share_written*/ 1.472,
        /*cache_speed*/ 1.054, /*overlap*/ 2.498, /*throttle*/ 0.3456, /*throttle_us*/ 745.2,
        /*ragged_long_rows*/ 0.05,}},}};

inline constexpr opcost::profile h100_sxm{
  .device = opcost::device_named("h100-sxm"),
  .source = "aic-sglang-0.5.14, aic-vllm-0.24.0, neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1124, .median_error = 0.05202, .p90_error = 0.1403,
      .constants = {
        /*fixed_us*/ 7.456, /*math_efficiency*/ 0.965, /*softmax_flops*/ 87.1, /*least_rows*/ 27.11,
        /*large_head_slowdown*/ 0.9403, /*window_slowdown*/ 4.215, /*load_rate*/ 26.89,
        /*key_latency_ns*/ 0.2253, /*tile_us*/ 1.677, /*query_rate*/ 75.02,
        /*wave_rounding*/ 0.1023, /*split_us*/ 1.998, /*unpacked_splitting*/ 0.7532,
        /*window_unpacking*/ 0.006453, /*short_packing*/ 0.2, /*packing_us*/ 0.08805,
        /*dram_efficiency*/ 0.9671, /*dram_latency_us*/ 10.19, /*cache_share*/ 0.7267,
        /*cache_speed*/ 4.26, /*overlap*/ 7.193, /*throttle*/ 0.01522, /*append_bandwidth*/ 0.04217,
        /*append_token_us*/ 0.9829,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_encoder, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 965, .median_error = 0.07205, .p90_error = 0.2653,
      .constants = {
        /*fixed_us*/ 6.298, /*math_efficiency*/ 1.021, /*softmax_flops*/ 12.99,
        /*least_rows*/ 100.5, /*large_head_slowdown*/ 1.15, /*window_slowdown*/ 1.05,
        /*load_rate*/ 274, /*key_latency_ns*/ 3.692, /*tile_us*/ 3.861, /*query_rate*/ 197.1,
        /*wave_rounding*/ 0.1376, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.2, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.877, /*dram_latency_us*/ 5.556, /*cache_share*/ 0.1681,
        /*cache_speed*/ 2.65, /*overlap*/ 2.425, /*throttle*/ 0.02094, /*append_bandwidth*/ 0.5,
        /*append_token_us*/ 0.08,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 911, .median_error = 0.06346, .p90_error = 0.2125,
      .constants = {
        /*fixed_us*/ 9.722, /*math_efficiency*/ 0.9529, /*softmax_flops*/ 11.47,
        /*least_rows*/ 32.89, /*large_head_slowdown*/ 0.879, /*window_slowdown*/ 0.9137,
        /*load_rate*/ 190, /*key_latency_ns*/ 3.117, /*tile_us*/ 1.779, /*query_rate*/ 92.76,
        /*wave_rounding*/ 0.1924, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.5457, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.9315, /*dram_latency_us*/ 13.45, /*cache_share*/ 0.6997,
        /*cache_speed*/ 1.893, /*overlap*/ 1.432, /*throttle*/ 0.1061, /*append_bandwidth*/ 0.5445,
        /*append_token_us*/ 0.08006,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::f8e4m3,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1057, .median_error = 0.06166, .p90_error = 0.1562,
      .constants = {
        /*fixed_us*/ 9.099, /*math_efficiency*/ 0.2824, /*softmax_flops*/ 2.575,
        /*least_rows*/ 101.8, /*large_head_slowdown*/ 1.625, /*window_slowdown*/ 3.085,
        /*load_rate*/ 133, /*key_latency_ns*/ 0.1682, /*tile_us*/ 1.263, /*query_rate*/ 22.95,
        /*wave_rounding*/ 0.1656, /*split_us*/ 2.469, /*unpacked_splitting*/ 0.9422,
        /*window_unpacking*/ 0.003186, /*short_packing*/ 0.2, /*packing_us*/ 0.06275,
        /*dram_efficiency*/ 0.9595, /*dram_latency_us*/ 9.477, /*cache_share*/ 0.5529,
        /*cache_speed*/ 2.995, /*overlap*/ 7.58, /*throttle*/ 0.01526, /*append_bandwidth*/ 0.02376,
        /*append_token_us*/ 1.257,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::f8e4m3,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 943, .median_error = 0.08073, .p90_error = 0.2644,
      .constants = {
        /*fixed_us*/ 10.63, /*math_efficiency*/ 0.4447, /*softmax_flops*/ 6.2, /*least_rows*/ 24.48,
        /*large_head_slowdown*/ 0.959, /*window_slowdown*/ 0.8903, /*load_rate*/ 20.34,
        /*key_latency_ns*/ 2.953, /*tile_us*/ 1.018, /*query_rate*/ 12.27, /*wave_rounding*/ 0.4415,
        /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3, /*window_unpacking*/ 0.1,
        /*short_packing*/ 0.6851, /*packing_us*/ 0.5, /*dram_efficiency*/ 0.901,
        /*dram_latency_us*/ 24.77, /*cache_share*/ 0.5573, /*cache_speed*/ 2.41, /*overlap*/ 1.28,
        /*throttle*/ 0.02428, /*append_bandwidth*/ 0.2801, /*append_token_us*/ 0.113,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 4500, .median_error = 0.04551, .p90_error = 0.1313,
      .constants = {
        /*fixed_us*/ 2.622, /*batched_fixed*/ 1, /*math_efficiency*/ 0.8723, /*batched_slowdown*/ 1,
        /*edge_cost*/ 0.6823, /*load_rate*/ 84.53, /*unaligned_loads*/ 1.1,
        /*step_latency_ns*/ 1.211, /*tile_us*/ 0.113, /*store_rate*/ 17.55,
        /*wave_rounding*/ 0.2447, /*split_us*/ 3.074, /*split_bandwidth*/ 0.8616,
        /*tile_regret*/ 0.02537, /*dram_efficiency*/ 0.8483, /*dram_latency_us*/ 0.9135,
        /*reread*/ 0.05161, /*cache_share_read*/ 0.1333, /*cache_share_written*/ 0.4095,
        /*cache_speed*/ 1.372, /*overlap*/ 3.77, /*throttle*/ 0.2661, /*throttle_us*/ 809.6,
        /*ragged_long_rows*/ 0.05,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 1300, .median_error = 0.0259, .p90_error = 0.09378,
      .constants = {
        /*fixed_us*/ 28.06, /*batched_fixed*/ 0.6958, /*math_efficiency*/ 0.9994,
        /*batched_slowdown*/ 0.938, /*edge_cost*/ 23.03, /*load_rate*/ 60,
        /*unaligned_loads*/ 0.9676, /*step_latency_ns*/ 15.72, /*tile_us*/ 0.06674,
        /*store_rate*/ 10.44, /*wave_rounding*/ 0.9321, /*split_us*/ 2.528,
        /*split_bandwidth*/ 0.08832, /*tile_regret*/ 0.007886, /*dram_efficiency*/ 0.8925,
        /*dram_latency_us*/ 1.468, /*reread*/ 0.1499, /*cache_share_read*/ 0.2515,
        /*cache_share_written*/ 0.6997, /*cache_speed*/ 3, /*overlap*/ 6.957, /*throttle*/ 0.008756,
        /*throttle_us*/ 75.87, /*ragged_long_rows*/ 0.01588,}},}};

inline constexpr opcost::profile l4{
  .device = opcost::device_named("l4"),
  .source = "neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 1300, .median_error = 0.0953, .p90_error = 0.3338,
      .constants = {
        /*fixed_us*/ 95.82, /*batched_fixed*/ 0.3751, /*math_efficiency*/ 0.9961,
        /*batched_slowdown*/ 1.12, /*edge_cost*/ 127.3, /*load_rate*/ 60, /*unaligned_loads*/ 1.055,
        /*step_latency_ns*/ 3.038, /*tile_us*/ 0.1464, /*store_rate*/ 73.67,
        /*wave_rounding*/ 0.2612, /*split_us*/ 1.483, /*split_bandwidth*/ 5.651,
        /*tile_regret*/ 0.7743, /*dram_efficiency*/ 0.9458, /*dram_latency_us*/ 1.065,
        /*reread*/ 0.1137, /*cache_share_read*/ 0.3642, /*cache_share_written*/ 1.858,
        /*cache_speed*/ 4.693, /*overlap*/ 2.079, /*throttle*/ 0.6286, /*throttle_us*/ 3537,
        /*ragged_long_rows*/ 0.01428,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::memory_bound, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 530, .median_error = 0.004714, .p90_error = 0.02261,
      .constants = {
        /*fixed_us*/ 74.96, /*scalar_fixed*/ 1.064, /*binary_fixed*/ 0.9407,
        /*softmax_fixed*/ 1.067, /*norm_fixed*/ 1.249, /*launch_overlap*/ 1.424,
        /*read_efficiency*/ 0.7716, /*write_efficiency*/ 0.8029, /*cache_share*/ 1.004,
        /*cache_speed*/ 3.063, /*overlap*/ 3.172, /*power_flops*/ 60.28,
        /*short_softmax_flops*/ 30.04, /*softmax_flops*/ 49.25, /*softmax_row_us*/ 0.2957,
        /*softmax_rereads*/ 1.749, /*softmax_rows_in_flight*/ 1.492, /*norm_flops*/ 38.35,
        /*norm_row_us*/ 0.2641, /*norm_rereads*/ 2.116, /*norm_rows_in_flight*/ 10.05,
        /*column_latency_ns*/ 0.1999,}},}};

inline constexpr opcost::profile l40s{
  .device = opcost::device_named("l40s"),
  .source = "aic-sglang-0.5.14, aic-vllm-0.24.0",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1124, .median_error = 0.07497, .p90_error = 0.2333,
      .constants = {
        /*fixed_us*/ 1.774, /*math_efficiency*/ 0.9699, /*softmax_flops*/ 43.48,
        /*least_rows*/ 15.48, /*large_head_slowdown*/ 2.304, /*window_slowdown*/ 1.353,
        /*load_rate*/ 229.3, /*key_latency_ns*/ 9.056, /*tile_us*/ 4.171, /*query_rate*/ 13.56,
        /*wave_rounding*/ 0.8017, /*split_us*/ 4.564, /*unpacked_splitting*/ 0.005158,
        /*window_unpacking*/ 0.8956, /*short_packing*/ 0.2, /*packing_us*/ 4.126,
        /*dram_efficiency*/ 0.8271, /*dram_latency_us*/ 21.5, /*cache_share*/ 0.9959,
        /*cache_speed*/ 5.529, /*overlap*/ 1.57, /*throttle*/ 0.01162, /*append_bandwidth*/ 2.828,
        /*append_token_us*/ 0.03135,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_encoder, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 965, .median_error = 0.05609, .p90_error = 0.1713,
      .constants = {
        /*fixed_us*/ 4.161, /*math_efficiency*/ 0.8958, /*softmax_flops*/ 24.03,
        /*least_rows*/ 20.9, /*large_head_slowdown*/ 1.15, /*window_slowdown*/ 1.05,
        /*load_rate*/ 122.9, /*key_latency_ns*/ 0.3557, /*tile_us*/ 2.212, /*query_rate*/ 352.5,
        /*wave_rounding*/ 0.7951, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.2, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.7017, /*dram_latency_us*/ 5.851, /*cache_share*/ 1.029,
        /*cache_speed*/ 8.158, /*overlap*/ 4.614, /*throttle*/ 0.1898, /*append_bandwidth*/ 0.5,
        /*append_token_us*/ 0.08,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 911, .median_error = 0.08874, .p90_error = 0.267,
      .constants = {
        /*fixed_us*/ 1.757, /*math_efficiency*/ 0.934, /*softmax_flops*/ 60.08,
        /*least_rows*/ 16.46, /*large_head_slowdown*/ 1.168, /*window_slowdown*/ 1.032,
        /*load_rate*/ 172, /*key_latency_ns*/ 2.05, /*tile_us*/ 4.306, /*query_rate*/ 342.1,
        /*wave_rounding*/ 0.5516, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.02515, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.6321, /*dram_latency_us*/ 5.08, /*cache_share*/ 0.9827,
        /*cache_speed*/ 5.848, /*overlap*/ 4.188, /*throttle*/ 0.2369, /*append_bandwidth*/ 1.676,
        /*append_token_us*/ 0.02576,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1057, .median_error = 0.07865, .p90_error = 0.2034,
      .constants = {
        /*fixed_us*/ 7.495, /*math_efficiency*/ 0.1986, /*softmax_flops*/ 5.441,
        /*least_rows*/ 9.577, /*large_head_slowdown*/ 1.354, /*window_slowdown*/ 1.338,
        /*load_rate*/ 130.6, /*key_latency_ns*/ 0.4868, /*tile_us*/ 1.345, /*query_rate*/ 7.311,
        /*wave_rounding*/ 0.1436, /*split_us*/ 1.583, /*unpacked_splitting*/ 0.8016,
        /*window_unpacking*/ 0.002315, /*short_packing*/ 0.2, /*packing_us*/ 0.2209,
        /*dram_efficiency*/ 0.7539, /*dram_latency_us*/ 18.08, /*cache_share*/ 0.9895,
        /*cache_speed*/ 14.42, /*overlap*/ 8.892, /*throttle*/ 0.01857, /*append_bandwidth*/ 0.1601,
        /*append_token_us*/ 0.01868,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 943, .median_error = 0.07057, .p90_error = 0.2679,
      .constants = {
        /*fixed_us*/ 4.281, /*math_efficiency*/ 0.6124, /*softmax_flops*/ 2.243,
        /*least_rows*/ 18.41, /*large_head_slowdown*/ 0.9606, /*window_slowdown*/ 0.8255,
        /*load_rate*/ 3.142, /*key_latency_ns*/ 16.07, /*tile_us*/ 0.07623, /*query_rate*/ 35.24,
        /*wave_rounding*/ 0.1354, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.5723, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.78, /*dram_latency_us*/ 10.72, /*cache_share*/ 0.9162,
        /*cache_speed*/ 6.752, /*overlap*/ 7.898, /*throttle*/ 0.05353, /*append_bandwidth*/ 0.6703,
        /*append_token_us*/ 0.007404,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 4500, .median_error = 0.07419, .p90_error = 0.2378,
      .constants = {
        /*fixed_us*/ 1.982, /*batched_fixed*/ 1, /*math_efficiency*/ 1.011, /*batched_slowdown*/ 1,
        /*edge_cost*/ 28.5, /*load_rate*/ 31.93, /*unaligned_loads*/ 1.1, /*step_latency_ns*/ 1.858,
        /*tile_us*/ 0.1458, /*store_rate*/ 7.744, /*wave_rounding*/ 0.7039, /*split_us*/ 2.493,
        /*split_bandwidth*/ 13.7, /*tile_regret*/ 0.0846, /*dram_efficiency*/ 0.789,
        /*dram_latency_us*/ 3.167, /*reread*/ 0.1082, /*cache_share_read*/ 0.1635,
        /*cache_share_written*/ 0.8563, /*cache_speed*/ 3.415, /*overlap*/ 2.919,
        /*throttle*/ 0.7267, /*throttle_us*/ 987.7, /*ragged_long_rows*/ 0.05,}},}};

inline constexpr opcost::profile p100_pcie{
  .device = opcost::device_named("p100-pcie"),
  .source = "neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 1500, .median_error = 0.1332, .p90_error = 0.4131,
      .constants = {
        /*fixed_us*/ 345.3, /*math_efficiency*/ 0.9161, /*edge_cost*/ 0.7171,
        /*step_latency_ns*/ 44.22, /*tile_us*/ 0.83, /*store_rate*/ 12.63, /*wave_rounding*/ 0.4802,
        /*split_us*/ 12, /*dram_efficiency*/ 0.8194, /*channel_padding*/ 1,
        /*pointwise_slowdown*/ 1, /*data_gradient_slowdown*/ 1.05, /*weight_gradient_slowdown*/ 1.3,
        /*stride_waste*/ 0.3, /*direct_efficiency*/ 0.15, /*fused_efficiency*/ 0.8864,
        /*fused_tile_us*/ 5.13, /*fused_latency_ns*/ 68.87, /*fused_filter_passes*/ 2.174,
        /*fused_us*/ 2.869, /*staged_efficiency*/ 0.8929, /*staged_data_passes*/ 2.184,
        /*staged_filter_passes*/ 3.631, /*staged_us*/ 26.21,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 2600, .median_error = 0.07252, .p90_error = 0.3867,
      .constants = {
        /*fixed_us*/ 67.35, /*batched_fixed*/ 0.5839, /*math_efficiency*/ 0.9941,
        /*batched_slowdown*/ 0.786, /*edge_cost*/ 19.29, /*load_rate*/ 60,
        /*unaligned_loads*/ 0.982, /*step_latency_ns*/ 3.551, /*tile_us*/ 0.09154,
        /*store_rate*/ 25.38, /*wave_rounding*/ 0.2645, /*split_us*/ 0.8228,
        /*split_bandwidth*/ 6.511, /*tile_regret*/ 0.7211, /*dram_efficiency*/ 0.8998,
        /*dram_latency_us*/ 0.5122, /*reread*/ 0.1539, /*cache_share_read*/ 0.1699,
        /*cache_share_written*/ 0.5736, /*cache_speed*/ 2.916, /*overlap*/ 2.181,
        /*throttle*/ 0.1696, /*throttle_us*/ 44090, /*ragged_long_rows*/ 1.49,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::memory_bound, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 2326, .median_error = 0.03778, .p90_error = 0.1368,
      .constants = {
        /*fixed_us*/ 46.89, /*scalar_fixed*/ 1.163, /*binary_fixed*/ 0.9859,
        /*softmax_fixed*/ 1.307, /*norm_fixed*/ 1.002, /*launch_overlap*/ 1.626,
        /*read_efficiency*/ 0.8383, /*write_efficiency*/ 0.6405, /*cache_share*/ 1.902,
        /*cache_speed*/ 7.018, /*overlap*/ 2.571, /*power_flops*/ 90.82,
        /*short_softmax_flops*/ 66.38, /*softmax_flops*/ 104.8, /*softmax_row_us*/ 0.8887,
        /*softmax_rereads*/ 1.94, /*softmax_rows_in_flight*/ 9.82, /*norm_flops*/ 171.6,
        /*norm_row_us*/ 0.431, /*norm_rereads*/ 0.4899, /*norm_rows_in_flight*/ 15.04,
        /*column_latency_ns*/ 3.787,}},}};

inline constexpr opcost::profile p4{
  .device = opcost::device_named("p4"),
  .source = "neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 1500, .median_error = 0.1026, .p90_error = 0.3524,
      .constants = {
        /*fixed_us*/ 307, /*math_efficiency*/ 0.9449, /*edge_cost*/ 4.512,
        /*step_latency_ns*/ 61.51, /*tile_us*/ 0.572, /*store_rate*/ 31.57,
        /*wave_rounding*/ 0.3606, /*split_us*/ 12, /*dram_efficiency*/ 0.5451,
        /*channel_padding*/ 1, /*pointwise_slowdown*/ 1, /*data_gradient_slowdown*/ 1.05,
        /*weight_gradient_slowdown*/ 1.3, /*stride_waste*/ 0.3, /*direct_efficiency*/ 0.15,
        /*fused_efficiency*/ 0.8023, /*fused_tile_us*/ 6.103, /*fused_latency_ns*/ 56.54,
        /*fused_filter_passes*/ 3.559, /*fused_us*/ 1.486, /*staged_efficiency*/ 0.9167,
        /*staged_data_passes*/ 1.678, /*staged_filter_passes*/ 4.042, /*staged_us*/ 5.845,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 2007, .median_error = 0.1496, .p90_error = 0.5657,
      .constants = {
        /*fixed_us*/ 31.51, /*batched_fixed*/ 0.7719, /*math_efficiency*/ 1.039,
        /*batched_slowdown*/ 0.5125, /*edge_cost*/ 12.77, /*load_rate*/ 165.9,
        /*unaligned_loads*/ 5.198, /*step_latency_ns*/ 2.695, /*tile_us*/ 0.07138,
        /*store_rate*/ 237.5, /*wave_rounding*/ 0.1247, /*split_us*/ 0.9604,
        /*split_bandwidth*/ 1.29, /*tile_regret*/ 0.7731, /*dram_efficiency*/ 0.7572,
        /*dram_latency_us*/ 0.2551, /*reread*/ 0.07841, /*cache_share_read*/ 0.5518,
        /*cache_share_written*/ 0.6851, /*cache_speed*/ 2.038, /*overlap*/ 1.483,
        /*throttle*/ 0.7092, /*throttle_us*/ 83550, /*ragged_long_rows*/ 3.208,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::memory_bound, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 2314, .median_error = 0.01614, .p90_error = 0.1162,
      .constants = {
        /*fixed_us*/ 30.3, /*scalar_fixed*/ 1.02, /*binary_fixed*/ 0.9035, /*softmax_fixed*/ 1.146,
        /*norm_fixed*/ 1.9, /*launch_overlap*/ 1.278, /*read_efficiency*/ 0.7435,
        /*write_efficiency*/ 0.7744, /*cache_share*/ 1.539, /*cache_speed*/ 8.796,
        /*overlap*/ 1.283, /*power_flops*/ 11.27, /*short_softmax_flops*/ 34.63,
        /*softmax_flops*/ 13.32, /*softmax_row_us*/ 0.537, /*softmax_rereads*/ 3.039,
        /*softmax_rows_in_flight*/ 3.012, /*norm_flops*/ 13.08, /*norm_row_us*/ 0.4787,
        /*norm_rereads*/ 1.206, /*norm_rows_in_flight*/ 15.68, /*column_latency_ns*/ 3.421,}},}};

inline constexpr opcost::profile rtx_pro_6000_server{
  .device = opcost::device_named("rtx-pro-6000-server"),
  .source = "aic-sglang-0.5.14, aic-vllm-0.24.0",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1124, .median_error = 0.06285, .p90_error = 0.2271,
      .constants = {
        /*fixed_us*/ 2.248, /*math_efficiency*/ 0.9049, /*softmax_flops*/ 66.64,
        /*least_rows*/ 24.36, /*large_head_slowdown*/ 1.595, /*window_slowdown*/ 1.258,
        /*load_rate*/ 121.6, /*key_latency_ns*/ 5.161, /*tile_us*/ 3.971, /*query_rate*/ 9.237,
        /*wave_rounding*/ 0.8063, /*split_us*/ 6.729, /*unpacked_splitting*/ 0.005509,
        /*window_unpacking*/ 0.8769, /*short_packing*/ 0.2, /*packing_us*/ 4.441,
        /*dram_efficiency*/ 0.9668, /*dram_latency_us*/ 15.93, /*cache_share*/ 1.349,
        /*cache_speed*/ 2.229, /*overlap*/ 2.155, /*throttle*/ 0.01278, /*append_bandwidth*/ 2.403,
        /*append_token_us*/ 0.02625,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_encoder, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 965, .median_error = 0.02611, .p90_error = 0.07519,
      .constants = {
        /*fixed_us*/ 4.242, /*math_efficiency*/ 0.9038, /*softmax_flops*/ 1.039,
        /*least_rows*/ 16.53, /*large_head_slowdown*/ 1.15, /*window_slowdown*/ 1.05,
        /*load_rate*/ 17.24, /*key_latency_ns*/ 2.135, /*tile_us*/ 1.669, /*query_rate*/ 289.2,
        /*wave_rounding*/ 0.9145, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.2, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.8426, /*dram_latency_us*/ 4.432, /*cache_share*/ 1.007,
        /*cache_speed*/ 4.59, /*overlap*/ 5.025, /*throttle*/ 0.02147, /*append_bandwidth*/ 0.5,
        /*append_token_us*/ 0.08,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 911, .median_error = 0.07531, .p90_error = 0.253,
      .constants = {
        /*fixed_us*/ 2.417, /*math_efficiency*/ 0.9544, /*softmax_flops*/ 54.46,
        /*least_rows*/ 31.2, /*large_head_slowdown*/ 1.118, /*window_slowdown*/ 1.074,
        /*load_rate*/ 129.4, /*key_latency_ns*/ 0.3843, /*tile_us*/ 3.983, /*query_rate*/ 274.1,
        /*wave_rounding*/ 0.5024, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.02071, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.9264, /*dram_latency_us*/ 10.09, /*cache_share*/ 0.8835,
        /*cache_speed*/ 8.316, /*overlap*/ 2.019, /*throttle*/ 0.01361, /*append_bandwidth*/ 1.239,
        /*append_token_us*/ 0.05432,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1057, .median_error = 0.07572, .p90_error = 0.1946,
      .constants = {
        /*fixed_us*/ 7.862, /*math_efficiency*/ 0.2236, /*softmax_flops*/ 4.801,
        /*least_rows*/ 11.2, /*large_head_slowdown*/ 1.267, /*window_slowdown*/ 1.431,
        /*load_rate*/ 108.1, /*key_latency_ns*/ 0.6512, /*tile_us*/ 1.243, /*query_rate*/ 17.89,
        /*wave_rounding*/ 0.2255, /*split_us*/ 1.363, /*unpacked_splitting*/ 0.8698,
        /*window_unpacking*/ 0.003199, /*short_packing*/ 0.2, /*packing_us*/ 0.2741,
        /*dram_efficiency*/ 0.907, /*dram_latency_us*/ 14.73, /*cache_share*/ 1.224,
        /*cache_speed*/ 8.154, /*overlap*/ 5.566, /*throttle*/ 0.02068,
        /*append_bandwidth*/ 0.08487, /*append_token_us*/ 0.02447,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 943, .median_error = 0.06501, .p90_error = 0.2571,
      .constants = {
        /*fixed_us*/ 5.155, /*math_efficiency*/ 0.6111, /*softmax_flops*/ 1.437,
        /*least_rows*/ 47.48, /*large_head_slowdown*/ 1.277, /*window_slowdown*/ 0.9426,
        /*load_rate*/ 89.61, /*key_latency_ns*/ 19.16, /*tile_us*/ 0.1017, /*query_rate*/ 46.31,
        /*wave_rounding*/ 0.4948, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.661, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.9249, /*dram_latency_us*/ 7.83, /*cache_share*/ 0.9645,
        /*cache_speed*/ 1.418, /*overlap*/ 5.275, /*throttle*/ 0.008255,
        /*append_bandwidth*/ 0.7472, /*append_token_us*/ 0.06283,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 4500, .median_error = 0.04237, .p90_error = 0.1406,
      .constants = {
        /*fixed_us*/ 1.273, /*batched_fixed*/ 1, /*math_efficiency*/ 1.036, /*batched_slowdown*/ 1,
        /*edge_cost*/ 13.55, /*load_rate*/ 33.14, /*unaligned_loads*/ 1.1,
        /*step_latency_ns*/ 3.113, /*tile_us*/ 0.6108, /*store_rate*/ 8.718,
        /*wave_rounding*/ 0.4371, /*split_us*/ 1.858, /*split_bandwidth*/ 13.04,
        /*tile_regret*/ 0.08526, /*dram_efficiency*/ 0.9339, /*dram_latency_us*/ 3.562,
        /*reread*/ 0.1053, /*cache_share_read*/ 0.1715, /*cache_share_written*/ 1.029,
        /*cache_speed*/ 2.091, /*overlap*/ 3.994, /*throttle*/ 0.0952, /*throttle_us*/ 7536,
        /*ragged_long_rows*/ 0.05,}},}};

inline constexpr opcost::profile t4{
  .device = opcost::device_named("t4"),
  .source = "deepbench, neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f16,
      .stored_type = opcost::dtype::f16, .launch = opcost::launch_mode::stream, .features = 17,
      .rows = 197, .median_error = 0.1653, .p90_error = 0.5189,
      .constants = {
        /*fixed_us*/ 9.745, /*math_efficiency*/ 1.008, /*edge_cost*/ 41.98,
        /*step_latency_ns*/ 8.081, /*tile_us*/ 2.462, /*store_rate*/ 74.9,
        /*wave_rounding*/ 0.08991, /*split_us*/ 22.16, /*dram_efficiency*/ 0.8238,
        /*channel_padding*/ 1.142, /*pointwise_slowdown*/ 1.015, /*data_gradient_slowdown*/ 1.011,
        /*weight_gradient_slowdown*/ 1.719, /*stride_waste*/ 0.3751, /*direct_efficiency*/ 0.15,
        /*fused_efficiency*/ 0.7, /*fused_tile_us*/ 3, /*fused_latency_ns*/ 40,
        /*fused_filter_passes*/ 3, /*fused_us*/ 3, /*staged_efficiency*/ 0.85,
        /*staged_data_passes*/ 1.7, /*staged_filter_passes*/ 2.5, /*staged_us*/ 15,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 17,
      .rows = 191, .median_error = 0.1249, .p90_error = 0.393,
      .constants = {
        /*fixed_us*/ 3.959, /*math_efficiency*/ 0.9499, /*edge_cost*/ 19.09,
        /*step_latency_ns*/ 5.582, /*tile_us*/ 0.07196, /*store_rate*/ 22.45,
        /*wave_rounding*/ 0.1591, /*split_us*/ 22.11, /*dram_efficiency*/ 0.7531,
        /*channel_padding*/ 1, /*pointwise_slowdown*/ 1.34, /*data_gradient_slowdown*/ 1.015,
        /*weight_gradient_slowdown*/ 1.658, /*stride_waste*/ 0.2775, /*direct_efficiency*/ 0.15,
        /*fused_efficiency*/ 0.4702, /*fused_tile_us*/ 6.207, /*fused_latency_ns*/ 15.41,
        /*fused_filter_passes*/ 1.762, /*fused_us*/ 1.546, /*staged_efficiency*/ 0.9637,
        /*staged_data_passes*/ 1.607, /*staged_filter_passes*/ 4.342, /*staged_us*/ 4.025,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f16,
      .stored_type = opcost::dtype::f16, .launch = opcost::launch_mode::stream, .features = 0,
      .rows = 119, .median_error = 0.06324, .p90_error = 0.1983,
      .constants = {
        /*fixed_us*/ 3.079, /*batched_fixed*/ 1, /*math_efficiency*/ 0.8873, /*batched_slowdown*/ 1,
        /*edge_cost*/ 6.256, /*load_rate*/ 30.92, /*unaligned_loads*/ 1.1,
        /*step_latency_ns*/ 10.47, /*tile_us*/ 0.4455, /*store_rate*/ 6.838,
        /*wave_rounding*/ 0.4656, /*split_us*/ 8.855, /*split_bandwidth*/ 1.002,
        /*tile_regret*/ 0.1533, /*dram_efficiency*/ 0.8278, /*dram_latency_us*/ 1.636,
        /*reread*/ 0.1538, /*cache_share_read*/ 0.2339, /*cache_share_written*/ 0.7152,
        /*cache_speed*/ 2.958, /*overlap*/ 2.563, /*throttle*/ 0.3671, /*throttle_us*/ 419.5,
        /*ragged_long_rows*/ 0.05,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 2600, .median_error = 0.1156, .p90_error = 0.3219,
      .constants = {
        /*fixed_us*/ 30.75, /*batched_fixed*/ 0.8741, /*math_efficiency*/ 0.9931,
        /*batched_slowdown*/ 0.8957, /*edge_cost*/ 18.99, /*load_rate*/ 60,
        /*unaligned_loads*/ 1.568, /*step_latency_ns*/ 165.6, /*tile_us*/ 0.04686,
        /*store_rate*/ 147.1, /*wave_rounding*/ 0.3841, /*split_us*/ 0.7259,
        /*split_bandwidth*/ 6.785, /*tile_regret*/ 0.01791, /*dram_efficiency*/ 0.8142,
        /*dram_latency_us*/ 0.3817, /*reread*/ 0.1201, /*cache_share_read*/ 0.6614,
        /*cache_share_written*/ 0.9661, /*cache_speed*/ 3.891, /*overlap*/ 1.406,
        /*throttle*/ 0.8425, /*throttle_us*/ 505.6, /*ragged_long_rows*/ 0.2776,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::memory_bound, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 2326, .median_error = 0.03044, .p90_error = 0.1825,
      .constants = {
        /*fixed_us*/ 31.01, /*scalar_fixed*/ 0.9983, /*binary_fixed*/ 0.8729,
        /*softmax_fixed*/ 1.116, /*norm_fixed*/ 1.75, /*launch_overlap*/ 1.243,
        /*read_efficiency*/ 0.8174, /*write_efficiency*/ 0.6925, /*cache_share*/ 1.372,
        /*cache_speed*/ 9.714, /*overlap*/ 1.07, /*power_flops*/ 4.99, /*short_softmax_flops*/ 33.4,
        /*softmax_flops*/ 30.45, /*softmax_row_us*/ 0.1776, /*softmax_rereads*/ 2.758,
        /*softmax_rows_in_flight*/ 2.037, /*norm_flops*/ 28.33, /*norm_row_us*/ 0.1505,
        /*norm_rereads*/ 1.036, /*norm_rows_in_flight*/ 17.67, /*column_latency_ns*/ 4.104,}},}};

inline constexpr opcost::profile v100_sxm2{
  .device = opcost::device_named("v100-sxm2"),
  .source = "deepbench",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f16,
      .stored_type = opcost::dtype::f16, .launch = opcost::launch_mode::stream, .features = 17,
      .rows = 197, .median_error = 0.1607, .p90_error = 0.4727,
      .constants = {
        /*fixed_us*/ 7.595, /*math_efficiency*/ 1.01, /*edge_cost*/ 21.01,
        /*step_latency_ns*/ 11.06, /*tile_us*/ 1.093, /*store_rate*/ 100.9,
        /*wave_rounding*/ 0.07836, /*split_us*/ 9.876, /*dram_efficiency*/ 0.8804,
        /*channel_padding*/ 1.553, /*pointwise_slowdown*/ 1.018, /*data_gradient_slowdown*/ 1.148,
        /*weight_gradient_slowdown*/ 1.082, /*stride_waste*/ 0.191, /*direct_efficiency*/ 0.15,
        /*fused_efficiency*/ 0.7, /*fused_tile_us*/ 3, /*fused_latency_ns*/ 40,
        /*fused_filter_passes*/ 3, /*fused_us*/ 3, /*staged_efficiency*/ 0.85,
        /*staged_data_passes*/ 1.7, /*staged_filter_passes*/ 2.5, /*staged_us*/ 15,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 17,
      .rows = 191, .median_error = 0.1155, .p90_error = 0.4338,
      .constants = {
        /*fixed_us*/ 13.89, /*math_efficiency*/ 0.9987, /*edge_cost*/ 1.896,
        /*step_latency_ns*/ 38.59, /*tile_us*/ 0.1885, /*store_rate*/ 107.2,
        /*wave_rounding*/ 0.3805, /*split_us*/ 25.31, /*dram_efficiency*/ 0.8905,
        /*channel_padding*/ 1, /*pointwise_slowdown*/ 1.078, /*data_gradient_slowdown*/ 1.094,
        /*weight_gradient_slowdown*/ 1.327, /*stride_waste*/ 0.2134, /*direct_efficiency*/ 0.15,
        /*fused_efficiency*/ 0.7773, /*fused_tile_us*/ 0.9956, /*fused_latency_ns*/ 9.536,
        /*fused_filter_passes*/ 2.06, /*fused_us*/ 0.8258, /*staged_efficiency*/ 0.9556,
        /*staged_data_passes*/ 1.205, /*staged_filter_passes*/ 1.74, /*staged_us*/ 8.527,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f16,
      .stored_type = opcost::dtype::f16, .launch = opcost::launch_mode::stream, .features = 0,
      .rows = 119, .median_error = 0.05691, .p90_error = 0.2872,
      .constants = {
        /*fixed_us*/ 2.261, /*batched_fixed*/ 1, /*math_efficiency*/ 0.9623, /*batched_slowdown*/ 1,
        /*edge_cost*/ 7.335, /*load_rate*/ 76.72, /*unaligned_loads*/ 1.1,
        /*step_latency_ns*/ 9.767, /*tile_us*/ 1.471, /*store_rate*/ 15.15,
        /*wave_rounding*/ 0.5269, /*split_us*/ 8.614, /*split_bandwidth*/ 2.573,
        /*tile_regret*/ 0.05326, /*dram_efficiency*/ 0.7551, /*dram_latency_us*/ 1.061,
        /*reread*/ 0.1426, /*cache_share_read*/ 0.1624, /*cache_share_written*/ 0.6937,
        /*cache_speed*/ 2.989, /*overlap*/ 2.444, /*throttle*/ 0.03608, /*throttle_us*/ 712.3,
        /*ragged_long_rows*/ 0.05,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 4,
      .rows = 113, .median_error = 0.05269, .p90_error = 0.1609,
      .constants = {
        /*fixed_us*/ 8.185, /*batched_fixed*/ 1, /*math_efficiency*/ 0.9726, /*batched_slowdown*/ 1,
        /*edge_cost*/ 5.408, /*load_rate*/ 60, /*unaligned_loads*/ 1.346, /*step_latency_ns*/ 2.408,
        /*tile_us*/ 0.2611, /*store_rate*/ 30.56, /*wave_rounding*/ 0.3212, /*split_us*/ 1.663,
        /*split_bandwidth*/ 0.989, /*tile_regret*/ 0.07051, /*dram_efficiency*/ 0.826,
        /*dram_latency_us*/ 9.239, /*reread*/ 0.1505, /*cache_share_read*/ 0.4537,
        /*cache_share_written*/ 0.7152, /*cache_speed*/ 3.037, /*overlap*/ 4.454,
        /*throttle*/ 0.05591, /*throttle_us*/ 880.2, /*ragged_long_rows*/ 0.05146,}},}};

}  // namespace detail::measured

/// The GPUs whose constants ship with opcost.
inline constexpr std::array measured_profiles{
    &detail::measured::a100_pcie_40gb, &detail::measured::a100_pcie_80gb,
    &detail::measured::a100_sxm_80gb, &detail::measured::b200_sxm, &detail::measured::h100_sxm,
    &detail::measured::l4, &detail::measured::l40s, &detail::measured::p100_pcie,
    &detail::measured::p4, &detail::measured::rtx_pro_6000_server, &detail::measured::t4,
    &detail::measured::v100_sxm2,
};
// clang-format on

}  // namespace opcost::inline OPCOST_ERROR_MODE
