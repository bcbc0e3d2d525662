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

inline constexpr opcost::profile a100_pcie_40gb{
  .device = opcost::device_named("a100-pcie-40gb"),
  .source = "neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 2600, .median_error = 0.04702, .p90_error = 0.1525,
      .constants = {
        /*fixed_us*/ 30.21, /*batched_fixed*/ 0.8, /*math_efficiency*/ 1.027,
        /*batched_slowdown*/ 0.9909, /*edge_cost*/ 9.774, /*load_rate*/ 60,
        /*unaligned_loads*/ 0.9215, /*step_latency_ns*/ 41.42, /*tile_us*/ 0.1712,
        /*store_rate*/ 114.5, /*wave_rounding*/ 0.7239, /*split_us*/ 0.533,
        /*split_bandwidth*/ 1.163, /*tile_regret*/ 0.9242, /*dram_efficiency*/ 0.9121,
        /*dram_latency_us*/ 1.336, /*reread*/ 0.1501, /*cache_share_read*/ 0.3002,
        /*cache_share_written*/ 0.7594, /*cache_speed*/ 2.901, /*overlap*/ 3.308,
        /*throttle*/ 0.1005, /*throttle_us*/ 4047, /*ragged_long_rows*/ 0.04031,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::memory_bound, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 2334, .median_error = 0.01999, .p90_error = 0.1451,
      .constants = {
        /*fixed_us*/ 30.9, /*scalar_fixed*/ 1.034, /*binary_fixed*/ 0.8773, /*softmax_fixed*/ 1.103,
        /*norm_fixed*/ 1.462, /*launch_overlap*/ 1.192, /*read_efficiency*/ 0.8483,
        /*write_efficiency*/ 0.948, /*cache_share*/ 0.8147, /*cache_speed*/ 10.78,
        /*overlap*/ 6.344, /*power_flops*/ 87.65, /*short_softmax_flops*/ 18.23,
        /*softmax_flops*/ 130.4, /*softmax_row_us*/ 0.233, /*softmax_rereads*/ 3.022,
        /*softmax_rows_in_flight*/ 4.954, /*norm_flops*/ 109.4, /*norm_row_us*/ 0.2897,
        /*norm_rereads*/ 1.123, /*norm_rows_in_flight*/ 32.64, /*column_latency_ns*/ 0.06637,}},}};

inline constexpr opcost::profile a100_pcie_80gb{
  .device = opcost::device_named("a100-pcie-80gb"),
  .source = "neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 1500, .median_error = 0.1282, .p90_error = 0.3731,
      .constants = {
        /*fixed_us*/ 125.1, /*math_efficiency*/ 0.9952, /*edge_cost*/ 32.29,
        /*step_latency_ns*/ 25.65, /*tile_us*/ 0.08882, /*store_rate*/ 194.3,
        /*wave_rounding*/ 0.5683, /*split_us*/ 12, /*dram_efficiency*/ 0.6756,
        /*channel_padding*/ 1, /*pointwise_slowdown*/ 1, /*data_gradient_slowdown*/ 1.05,
        /*weight_gradient_slowdown*/ 1.3, /*stride_waste*/ 0.3, /*direct_efficiency*/ 0.15,
        /*fused_efficiency*/ 0.6387, /*fused_tile_us*/ 3.224, /*fused_latency_ns*/ 14.91,
        /*fused_filter_passes*/ 5.42, /*fused_us*/ 1.89, /*staged_efficiency*/ 1.025,
        /*staged_data_passes*/ 1.735, /*staged_filter_passes*/ 0.9155, /*staged_us*/ 122.8,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 1300, .median_error = 0.02268, .p90_error = 0.09194,
      .constants = {
        /*fixed_us*/ 43.61, /*batched_fixed*/ 0.575, /*math_efficiency*/ 0.9785,
        /*batched_slowdown*/ 0.9799, /*edge_cost*/ 2.959, /*load_rate*/ 60,
        /*unaligned_loads*/ 1.052, /*step_latency_ns*/ 3.89, /*tile_us*/ 0.1492,
        /*store_rate*/ 70.08, /*wave_rounding*/ 0.8559, /*split_us*/ 1.995,
        /*split_bandwidth*/ 0.9777, /*tile_regret*/ 0.9219, /*dram_efficiency*/ 0.8476,
        /*dram_latency_us*/ 1.637, /*reread*/ 0.152, /*cache_share_read*/ 0.313,
        /*cache_share_written*/ 0.7842, /*cache_speed*/ 3.071, /*overlap*/ 2.471,
        /*throttle*/ 0.02967, /*throttle_us*/ 28360, /*ragged_long_rows*/ 0.02765,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::memory_bound, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 538, .median_error = 0.00371, .p90_error = 0.1006,
      .constants = {
        /*fixed_us*/ 26.2, /*scalar_fixed*/ 1.047, /*binary_fixed*/ 0.8975, /*softmax_fixed*/ 1.489,
        /*norm_fixed*/ 1.695, /*launch_overlap*/ 1.138, /*read_efficiency*/ 0.8874,
        /*write_efficiency*/ 0.8567, /*cache_share*/ 1.28, /*cache_speed*/ 3.352, /*overlap*/ 5.456,
        /*power_flops*/ 91.98, /*short_softmax_flops*/ 29.46, /*softmax_flops*/ 73.14,
        /*softmax_row_us*/ 0.2365, /*softmax_rereads*/ 3.029, /*softmax_rows_in_flight*/ 5.159,
        /*norm_flops*/ 23.25, /*norm_row_us*/ 0.3577, /*norm_rereads*/ 1.418,
        /*norm_rows_in_flight*/ 22.6, /*column_latency_ns*/ 0.259,}},}};

inline constexpr opcost::profile a100_sxm_80gb{
  .device = opcost::device_named("a100-sxm-80gb"),
  .source = "aic-sglang-0.5.10, aic-vllm-0.14.0",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1069, .median_error = 0.06014, .p90_error = 0.2804,
      .constants = {
        /*fixed_us*/ 4.848, /*math_efficiency*/ 0.8053, /*softmax_flops*/ 43, /*least_rows*/ 5.104,
        /*large_head_slowdown*/ 1.15, /*window_slowdown*/ 1.05, /*load_rate*/ 343.1,
        /*key_latency_ns*/ 19.91, /*tile_us*/ 3.675, /*query_rate*/ 28.09, /*wave_rounding*/ 0.807,
        /*split_us*/ 6.861, /*unpacked_splitting*/ 0.002243, /*window_unpacking*/ 0.1,
        /*short_packing*/ 0.2, /*packing_us*/ 6.843, /*dram_efficiency*/ 0.8165,
        /*dram_latency_us*/ 16.17, /*cache_share*/ 0.5118, /*cache_speed*/ 2.817, /*overlap*/ 5.964,
        /*throttle*/ 0.08742, /*append_bandwidth*/ 0.2609, /*append_token_us*/ 0.03673,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 931, .median_error = 0.0531, .p90_error = 0.2753,
      .constants = {
        /*fixed_us*/ 5.855, /*math_efficiency*/ 0.9783, /*softmax_flops*/ 21, /*least_rows*/ 69.21,
        /*large_head_slowdown*/ 1.15, /*window_slowdown*/ 1.05, /*load_rate*/ 128.2,
        /*key_latency_ns*/ 4.571, /*tile_us*/ 2.412, /*query_rate*/ 255.4, /*wave_rounding*/ 0.5704,
        /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3, /*window_unpacking*/ 0.1,
        /*short_packing*/ 0.01791, /*packing_us*/ 0.5, /*dram_efficiency*/ 0.9277,
        /*dram_latency_us*/ 13.57, /*cache_share*/ 0.6037, /*cache_speed*/ 2.16, /*overlap*/ 1.621,
        /*throttle*/ 0.01674, /*append_bandwidth*/ 0.8924, /*append_token_us*/ 0.2519,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 4500, .median_error = 0.05156, .p90_error = 0.1661,
      .constants = {
        /*fixed_us*/ 2.758, /*batched_fixed*/ 1, /*math_efficiency*/ 1.032, /*batched_slowdown*/ 1,
        /*edge_cost*/ 15.79, /*load_rate*/ 46.28, /*unaligned_loads*/ 1.1,
        /*step_latency_ns*/ 4.626, /*tile_us*/ 0.4053, /*store_rate*/ 10.24,
        /*wave_rounding*/ 0.625, /*split_us*/ 2.76, /*split_bandwidth*/ 11.17,
        /*tile_regret*/ 0.02146, /*dram_efficiency*/ 0.7485, /*dram_latency_us*/ 2.595,
        /*reread*/ 0.1085, /*cache_share_read*/ 0.09431, /*cache_share_written*/ 1.144,
        /*cache_speed*/ 2.384, /*overlap*/ 3.904, /*throttle*/ 0.08285, /*throttle_us*/ 2898,
        /*ragged_long_rows*/ 0.05,}},}};

inline constexpr opcost::profile b200_sxm{
  .device = opcost::device_named("b200-sxm"),
  .source = "aic-sglang-0.5.14, aic-vllm-0.24.0",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1127, .median_error = 0.04669, .p90_error = 0.133,
      .constants = {
        /*fixed_us*/ 6.375, /*math_efficiency*/ 0.1779, /*softmax_flops*/ 5.379,
        /*least_rows*/ 9.256, /*large_head_slowdown*/ 2.11, /*window_slowdown*/ 1.248,
        /*load_rate*/ 221.4, /*key_latency_ns*/ 0.6351, /*tile_us*/ 0.9903, /*query_rate*/ 8.142,
        /*wave_rounding*/ 0.7776, /*split_us*/ 1.772, /*unpacked_splitting*/ 0.5095,
        /*window_unpacking*/ 0.01041, /*short_packing*/ 0.2, /*packing_us*/ 0.07953,
        /*dram_efficiency*/ 0.9667, /*dram_latency_us*/ 5.376, /*cache_share*/ 0.5468,
        /*cache_speed*/ 3.505, /*overlap*/ 8.341, /*throttle*/ 0.02787,
        /*append_bandwidth*/ 0.04263, /*append_token_us*/ 0.02587,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_encoder, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 965, .median_error = 0.07179, .p90_error = 0.2171,
      .constants = {
        /*fixed_us*/ 3.389, /*math_efficiency*/ 0.9437, /*softmax_flops*/ 6.252,
        /*least_rows*/ 38.82, /*large_head_slowdown*/ 1.15, /*window_slowdown*/ 1.05,
        /*load_rate*/ 76.62, /*key_latency_ns*/ 4.303, /*tile_us*/ 4.935, /*query_rate*/ 243.6,
        /*wave_rounding*/ 0.6612, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.2, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.8843, /*dram_latency_us*/ 3.68, /*cache_share*/ 0.743,
        /*cache_speed*/ 3.003, /*overlap*/ 3.983, /*throttle*/ 0.1683, /*append_bandwidth*/ 0.5,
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
        /*dram_latency_us*/ 15.56, /*cache_share*/ 0.3013, /*cache_speed*/ 2.446, /*overlap*/ 2.756,
        /*throttle*/ 0.01047, /*append_bandwidth*/ 0.3815, /*append_token_us*/ 0.05051,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::f8e4m3,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1056, .median_error = 0.06373, .p90_error = 0.121,
      .constants = {
        /*fixed_us*/ 7.034, /*math_efficiency*/ 0.7998, /*softmax_flops*/ 43.91,
        /*least_rows*/ 6.369, /*large_head_slowdown*/ 1.157, /*window_slowdown*/ 2.096,
        /*load_rate*/ 259.9, /*key_latency_ns*/ 1.402, /*tile_us*/ 0.9127, /*query_rate*/ 12.07,
        /*wave_rounding*/ 0.507, /*split_us*/ 1.684, /*unpacked_splitting*/ 0.6555,
        /*window_unpacking*/ 0.008897, /*short_packing*/ 0.2, /*packing_us*/ 0.1119,
        /*dram_efficiency*/ 0.9561, /*dram_latency_us*/ 6.165, /*cache_share*/ 0.6261,
        /*cache_speed*/ 4.626, /*overlap*/ 5.166, /*throttle*/ 0.03424,
        /*append_bandwidth*/ 0.03933, /*append_token_us*/ 0.04138,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::f8e4m3,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 944, .median_error = 0.08068, .p90_error = 0.2564,
      .constants = {
        /*fixed_us*/ 6.864, /*math_efficiency*/ 0.989, /*softmax_flops*/ 13.69,
        /*least_rows*/ 68.54, /*large_head_slowdown*/ 0.7424, /*window_slowdown*/ 1.197,
        /*load_rate*/ 78, /*key_latency_ns*/ 5.665, /*tile_us*/ 2.518, /*query_rate*/ 56.69,
        /*wave_rounding*/ 0.7431, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.01529, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.876, /*dram_latency_us*/ 5.399, /*cache_share*/ 0.6249,
        /*cache_speed*/ 2.922, /*overlap*/ 2.841, /*throttle*/ 0.01024, /*append_bandwidth*/ 0.1043,
        /*append_token_us*/ 0.0393,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 4500, .median_error = 0.06086, .p90_error = 0.1987,
      .constants = {
        /*fixed_us*/ 2.089, /*batched_fixed*/ 1, /*math_efficiency*/ 0.837, /*batched_slowdown*/ 1,
        /*edge_cost*/ 6.034, /*load_rate*/ 174.7, /*unaligned_loads*/ 1.1,
        /*step_latency_ns*/ 1.081, /*tile_us*/ 0.0422, /*store_rate*/ 30.94,
        /*wave_rounding*/ 0.3112, /*split_us*/ 3.352, /*split_bandwidth*/ 0.3904,
        /*tile_regret*/ 0.02327, /*dram_efficiency*/ 0.859, /*dram_latency_us*/ 0.9943,
        /*reread*/ 0.1238, /*cache_share_read*/ 0.1232, /*cache_share_written*/ 1.469,
        /*cache_speed*/ 1.047, /*overlap*/ 2.517, /*throttle*/ 0.3472, /*throttle_us*/ 742.9,
        /*ragged_long_rows*/ 0.05,}},}};

inline constexpr opcost::profile h100_sxm{
  .device = opcost::device_named("h100-sxm"),
  .source = "aic-sglang-0.5.14, aic-vllm-0.24.0, neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1124, .median_error = 0.05199, .p90_error = 0.1403,
      .constants = {
        /*fixed_us*/ 7.456, /*math_efficiency*/ 0.965, /*softmax_flops*/ 87.1, /*least_rows*/ 27.11,
        /*large_head_slowdown*/ 0.9404, /*window_slowdown*/ 4.215, /*load_rate*/ 26.9,
        /*key_latency_ns*/ 0.2253, /*tile_us*/ 1.677, /*query_rate*/ 75.05,
        /*wave_rounding*/ 0.1023, /*split_us*/ 1.998, /*unpacked_splitting*/ 0.7532,
        /*window_unpacking*/ 0.006454, /*short_packing*/ 0.2, /*packing_us*/ 0.08805,
        /*dram_efficiency*/ 0.9671, /*dram_latency_us*/ 10.19, /*cache_share*/ 0.7267,
        /*cache_speed*/ 4.26, /*overlap*/ 7.194, /*throttle*/ 0.01522, /*append_bandwidth*/ 0.04217,
        /*append_token_us*/ 0.9829,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_encoder, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 965, .median_error = 0.07249, .p90_error = 0.265,
      .constants = {
        /*fixed_us*/ 6.298, /*math_efficiency*/ 1.021, /*softmax_flops*/ 12.99,
        /*least_rows*/ 100.4, /*large_head_slowdown*/ 1.15, /*window_slowdown*/ 1.05,
        /*load_rate*/ 272.6, /*key_latency_ns*/ 3.693, /*tile_us*/ 3.861, /*query_rate*/ 197.5,
        /*wave_rounding*/ 0.1376, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.2, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.8769, /*dram_latency_us*/ 5.552, /*cache_share*/ 0.1681,
        /*cache_speed*/ 2.65, /*overlap*/ 2.424, /*throttle*/ 0.02094, /*append_bandwidth*/ 0.5,
        /*append_token_us*/ 0.08,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 911, .median_error = 0.06344, .p90_error = 0.2126,
      .constants = {
        /*fixed_us*/ 9.722, /*math_efficiency*/ 0.9519, /*softmax_flops*/ 11.47,
        /*least_rows*/ 33.04, /*large_head_slowdown*/ 0.8827, /*window_slowdown*/ 0.9138,
        /*load_rate*/ 199.8, /*key_latency_ns*/ 3.131, /*tile_us*/ 1.778, /*query_rate*/ 91.97,
        /*wave_rounding*/ 0.1865, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.545, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.9316, /*dram_latency_us*/ 13.44, /*cache_share*/ 0.6996,
        /*cache_speed*/ 1.893, /*overlap*/ 1.432, /*throttle*/ 0.1058, /*append_bandwidth*/ 0.5443,
        /*append_token_us*/ 0.08006,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::f8e4m3,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1057, .median_error = 0.06115, .p90_error = 0.1557,
      .constants = {
        /*fixed_us*/ 9.099, /*math_efficiency*/ 0.2824, /*softmax_flops*/ 2.575,
        /*least_rows*/ 101.8, /*large_head_slowdown*/ 1.625, /*window_slowdown*/ 3.085,
        /*load_rate*/ 133, /*key_latency_ns*/ 0.1682, /*tile_us*/ 1.263, /*query_rate*/ 22.95,
        /*wave_rounding*/ 0.1656, /*split_us*/ 2.469, /*unpacked_splitting*/ 0.9422,
        /*window_unpacking*/ 0.003186, /*short_packing*/ 0.2, /*packing_us*/ 0.06275,
        /*dram_efficiency*/ 0.9595, /*dram_latency_us*/ 9.477, /*cache_share*/ 0.5529,
        /*cache_speed*/ 2.995, /*overlap*/ 7.58, /*throttle*/ 0.01527, /*append_bandwidth*/ 0.02376,
        /*append_token_us*/ 1.257,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::f8e4m3,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 943, .median_error = 0.08076, .p90_error = 0.2644,
      .constants = {
        /*fixed_us*/ 10.47, /*math_efficiency*/ 0.4182, /*softmax_flops*/ 5.898,
        /*least_rows*/ 24.81, /*large_head_slowdown*/ 1.12, /*window_slowdown*/ 0.8859,
        /*load_rate*/ 24.15, /*key_latency_ns*/ 2.954, /*tile_us*/ 1.032, /*query_rate*/ 11.66,
        /*wave_rounding*/ 0.4349, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.8156, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.9076, /*dram_latency_us*/ 24.55, /*cache_share*/ 0.5524,
        /*cache_speed*/ 2.183, /*overlap*/ 1.309, /*throttle*/ 0.02078, /*append_bandwidth*/ 0.2794,
        /*append_token_us*/ 0.1132,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 4500, .median_error = 0.0455, .p90_error = 0.1304,
      .constants = {
        /*fixed_us*/ 2.626, /*batched_fixed*/ 1, /*math_efficiency*/ 0.8734, /*batched_slowdown*/ 1,
        /*edge_cost*/ 0.7087, /*load_rate*/ 85.34, /*unaligned_loads*/ 1.1,
        /*step_latency_ns*/ 1.218, /*tile_us*/ 0.113, /*store_rate*/ 17.53,
        /*wave_rounding*/ 0.2472, /*split_us*/ 3.096, /*split_bandwidth*/ 0.8644,
        /*tile_regret*/ 0.0253, /*dram_efficiency*/ 0.8483, /*dram_latency_us*/ 0.922,
        /*reread*/ 0.06433, /*cache_share_read*/ 0.1336, /*cache_share_written*/ 0.4103,
        /*cache_speed*/ 1.371, /*overlap*/ 3.788, /*throttle*/ 0.2667, /*throttle_us*/ 807.9,
        /*ragged_long_rows*/ 0.05,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 1300, .median_error = 0.02596, .p90_error = 0.09377,
      .constants = {
        /*fixed_us*/ 28.06, /*batched_fixed*/ 0.6958, /*math_efficiency*/ 0.9994,
        /*batched_slowdown*/ 0.938, /*edge_cost*/ 23.03, /*load_rate*/ 60,
        /*unaligned_loads*/ 0.9676, /*step_latency_ns*/ 15.72, /*tile_us*/ 0.06681,
        /*store_rate*/ 10.44, /*wave_rounding*/ 0.9321, /*split_us*/ 2.532,
        /*split_bandwidth*/ 0.08835, /*tile_regret*/ 0.007891, /*dram_efficiency*/ 0.8925,
        /*dram_latency_us*/ 1.468, /*reread*/ 0.15, /*cache_share_read*/ 0.2515,
        /*cache_share_written*/ 0.6997, /*cache_speed*/ 3, /*overlap*/ 6.956, /*throttle*/ 0.00875,
        /*throttle_us*/ 75.89, /*ragged_long_rows*/ 0.01588,}},}};

inline constexpr opcost::profile l4{
  .device = opcost::device_named("l4"),
  .source = "neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 1300, .median_error = 0.09527, .p90_error = 0.3342,
      .constants = {
        /*fixed_us*/ 95.82, /*batched_fixed*/ 0.3751, /*math_efficiency*/ 0.9958,
        /*batched_slowdown*/ 1.12, /*edge_cost*/ 127.3, /*load_rate*/ 60, /*unaligned_loads*/ 1.055,
        /*step_latency_ns*/ 3.034, /*tile_us*/ 0.1459, /*store_rate*/ 73.56,
        /*wave_rounding*/ 0.2612, /*split_us*/ 1.483, /*split_bandwidth*/ 5.651,
        /*tile_regret*/ 0.7743, /*dram_efficiency*/ 0.9458, /*dram_latency_us*/ 1.065,
        /*reread*/ 0.1136, /*cache_share_read*/ 0.3641, /*cache_share_written*/ 1.858,
        /*cache_speed*/ 4.694, /*overlap*/ 2.079, /*throttle*/ 0.6286, /*throttle_us*/ 3537,
        /*ragged_long_rows*/ 0.01428,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::memory_bound, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 530, .median_error = 0.004714, .p90_error = 0.02248,
      .constants = {
        /*fixed_us*/ 74.96, /*scalar_fixed*/ 1.064, /*binary_fixed*/ 0.9407,
        /*softmax_fixed*/ 1.067, /*norm_fixed*/ 1.249, /*launch_overlap*/ 1.424,
        /*read_efficiency*/ 0.7716, /*write_efficiency*/ 0.8029, /*cache_share*/ 1.004,
        /*cache_speed*/ 3.063, /*overlap*/ 3.172, /*power_flops*/ 60.28,
        /*short_softmax_flops*/ 30.04, /*softmax_flops*/ 49.24, /*softmax_row_us*/ 0.2957,
        /*softmax_rereads*/ 1.749, /*softmax_rows_in_flight*/ 1.492, /*norm_flops*/ 38.36,
        /*norm_row_us*/ 0.2641, /*norm_rereads*/ 2.116, /*norm_rows_in_flight*/ 10.05,
        /*column_latency_ns*/ 0.1999,}},}};

inline constexpr opcost::profile l40s{
  .device = opcost::device_named("l40s"),
  .source = "aic-sglang-0.5.14, aic-vllm-0.24.0",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1124, .median_error = 0.07495, .p90_error = 0.2317,
      .constants = {
        /*fixed_us*/ 2.04, /*math_efficiency*/ 0.9831, /*softmax_flops*/ 140.8,
        /*least_rows*/ 26.15, /*large_head_slowdown*/ 1.541, /*window_slowdown*/ 1.11,
        /*load_rate*/ 203.2, /*key_latency_ns*/ 4.852, /*tile_us*/ 3.83, /*query_rate*/ 13.16,
        /*wave_rounding*/ 0.6758, /*split_us*/ 4.505, /*unpacked_splitting*/ 0.004929,
        /*window_unpacking*/ 0.8594, /*short_packing*/ 0.2, /*packing_us*/ 4.076,
        /*dram_efficiency*/ 0.8299, /*dram_latency_us*/ 22.78, /*cache_share*/ 0.9841,
        /*cache_speed*/ 5.978, /*overlap*/ 1.676, /*throttle*/ 0.02895, /*append_bandwidth*/ 2.429,
        /*append_token_us*/ 0.02639,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_encoder, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 965, .median_error = 0.05609, .p90_error = 0.1713,
      .constants = {
        /*fixed_us*/ 4.161, /*math_efficiency*/ 0.8958, /*softmax_flops*/ 24.03,
        /*least_rows*/ 20.9, /*large_head_slowdown*/ 1.15, /*window_slowdown*/ 1.05,
        /*load_rate*/ 122.9, /*key_latency_ns*/ 0.3558, /*tile_us*/ 2.212, /*query_rate*/ 352.8,
        /*wave_rounding*/ 0.7951, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.2, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.7018, /*dram_latency_us*/ 5.852, /*cache_share*/ 1.029,
        /*cache_speed*/ 8.154, /*overlap*/ 4.614, /*throttle*/ 0.1898, /*append_bandwidth*/ 0.5,
        /*append_token_us*/ 0.08,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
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
      .rows = 943, .median_error = 0.0703, .p90_error = 0.2677,
      .constants = {
        /*fixed_us*/ 4.283, /*math_efficiency*/ 0.6109, /*softmax_flops*/ 2.198,
        /*least_rows*/ 18.15, /*large_head_slowdown*/ 0.9668, /*window_slowdown*/ 0.8265,
        /*load_rate*/ 3.154, /*key_latency_ns*/ 16.05, /*tile_us*/ 0.08213, /*query_rate*/ 35.61,
        /*wave_rounding*/ 0.134, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.5701, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.7801, /*dram_latency_us*/ 10.71, /*cache_share*/ 0.916,
        /*cache_speed*/ 6.752, /*overlap*/ 7.897, /*throttle*/ 0.05343, /*append_bandwidth*/ 0.6701,
        /*append_token_us*/ 0.006794,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 4500, .median_error = 0.07433, .p90_error = 0.2397,
      .constants = {
        /*fixed_us*/ 2.073, /*batched_fixed*/ 1, /*math_efficiency*/ 1.013, /*batched_slowdown*/ 1,
        /*edge_cost*/ 28.81, /*load_rate*/ 32.06, /*unaligned_loads*/ 1.1,
        /*step_latency_ns*/ 2.107, /*tile_us*/ 0.1367, /*store_rate*/ 7.953,
        /*wave_rounding*/ 0.7205, /*split_us*/ 2.614, /*split_bandwidth*/ 14.63,
        /*tile_regret*/ 0.01685, /*dram_efficiency*/ 0.789, /*dram_latency_us*/ 3.07,
        /*reread*/ 0.1008, /*cache_share_read*/ 0.1639, /*cache_share_written*/ 0.857,
        /*cache_speed*/ 3.26, /*overlap*/ 2.892, /*throttle*/ 0.733, /*throttle_us*/ 988.5,
        /*ragged_long_rows*/ 0.05,}},}};

inline constexpr opcost::profile p100_pcie{
  .device = opcost::device_named("p100-pcie"),
  .source = "neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 1500, .median_error = 0.1333, .p90_error = 0.414,
      .constants = {
        /*fixed_us*/ 345, /*math_efficiency*/ 0.9167, /*edge_cost*/ 0.7275,
        /*step_latency_ns*/ 44.33, /*tile_us*/ 0.8084, /*store_rate*/ 12.51,
        /*wave_rounding*/ 0.4674, /*split_us*/ 12, /*dram_efficiency*/ 0.8197,
        /*channel_padding*/ 1, /*pointwise_slowdown*/ 1, /*data_gradient_slowdown*/ 1.05,
        /*weight_gradient_slowdown*/ 1.3, /*stride_waste*/ 0.3, /*direct_efficiency*/ 0.15,
        /*fused_efficiency*/ 0.8865, /*fused_tile_us*/ 5.135, /*fused_latency_ns*/ 69.62,
        /*fused_filter_passes*/ 2.167, /*fused_us*/ 2.792, /*staged_efficiency*/ 0.8921,
        /*staged_data_passes*/ 2.176, /*staged_filter_passes*/ 3.614, /*staged_us*/ 27.85,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 2600, .median_error = 0.07536, .p90_error = 0.3881,
      .constants = {
        /*fixed_us*/ 68.88, /*batched_fixed*/ 0.575, /*math_efficiency*/ 1.019,
        /*batched_slowdown*/ 0.7788, /*edge_cost*/ 21.72, /*load_rate*/ 60,
        /*unaligned_loads*/ 0.9897, /*step_latency_ns*/ 17.15, /*tile_us*/ 0.2027,
        /*store_rate*/ 31.98, /*wave_rounding*/ 0.2514, /*split_us*/ 0.8855,
        /*split_bandwidth*/ 7.007, /*tile_regret*/ 0.6825, /*dram_efficiency*/ 0.9057,
        /*dram_latency_us*/ 0.424, /*reread*/ 0.1578, /*cache_share_read*/ 0.1593,
        /*cache_share_written*/ 0.5506, /*cache_speed*/ 2.867, /*overlap*/ 1.925,
        /*throttle*/ 0.1944, /*throttle_us*/ 55660, /*ragged_long_rows*/ 1.493,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::memory_bound, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 2326, .median_error = 0.03779, .p90_error = 0.1368,
      .constants = {
        /*fixed_us*/ 46.89, /*scalar_fixed*/ 1.163, /*binary_fixed*/ 0.9859,
        /*softmax_fixed*/ 1.307, /*norm_fixed*/ 1.002, /*launch_overlap*/ 1.626,
        /*read_efficiency*/ 0.8385, /*write_efficiency*/ 0.6404, /*cache_share*/ 1.903,
        /*cache_speed*/ 6.988, /*overlap*/ 2.547, /*power_flops*/ 90.04,
        /*short_softmax_flops*/ 65.93, /*softmax_flops*/ 103.3, /*softmax_row_us*/ 0.8964,
        /*softmax_rereads*/ 1.941, /*softmax_rows_in_flight*/ 9.802, /*norm_flops*/ 171.8,
        /*norm_row_us*/ 0.4308, /*norm_rereads*/ 0.4561, /*norm_rows_in_flight*/ 13.99,
        /*column_latency_ns*/ 3.787,}},}};

inline constexpr opcost::profile p4{
  .device = opcost::device_named("p4"),
  .source = "neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 1500, .median_error = 0.1028, .p90_error = 0.3535,
      .constants = {
        /*fixed_us*/ 307.1, /*math_efficiency*/ 0.9435, /*edge_cost*/ 4.429,
        /*step_latency_ns*/ 61.67, /*tile_us*/ 0.568, /*store_rate*/ 31.42,
        /*wave_rounding*/ 0.3595, /*split_us*/ 12, /*dram_efficiency*/ 0.5453,
        /*channel_padding*/ 1, /*pointwise_slowdown*/ 1, /*data_gradient_slowdown*/ 1.05,
        /*weight_gradient_slowdown*/ 1.3, /*stride_waste*/ 0.3, /*direct_efficiency*/ 0.15,
        /*fused_efficiency*/ 0.8023, /*fused_tile_us*/ 6.101, /*fused_latency_ns*/ 56.53,
        /*fused_filter_passes*/ 3.557, /*fused_us*/ 1.489, /*staged_efficiency*/ 0.915,
        /*staged_data_passes*/ 1.677, /*staged_filter_passes*/ 4.041, /*staged_us*/ 5.758,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 2007, .median_error = 0.1528, .p90_error = 0.565,
      .constants = {
        /*fixed_us*/ 36.94, /*batched_fixed*/ 0.6664, /*math_efficiency*/ 1.039,
        /*batched_slowdown*/ 0.5342, /*edge_cost*/ 14.12, /*load_rate*/ 76.95,
        /*unaligned_loads*/ 4.893, /*step_latency_ns*/ 3.362, /*tile_us*/ 0.133,
        /*store_rate*/ 274.4, /*wave_rounding*/ 0.1126, /*split_us*/ 2.236,
        /*split_bandwidth*/ 3.22, /*tile_regret*/ 0.5959, /*dram_efficiency*/ 0.7454,
        /*dram_latency_us*/ 0.2207, /*reread*/ 0.1083, /*cache_share_read*/ 0.5497,
        /*cache_share_written*/ 0.5929, /*cache_speed*/ 2.429, /*overlap*/ 1.582,
        /*throttle*/ 0.5524, /*throttle_us*/ 59040, /*ragged_long_rows*/ 3.291,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::memory_bound, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 0,
      .rows = 2314, .median_error = 0.01617, .p90_error = 0.1158,
      .constants = {
        /*fixed_us*/ 30.3, /*scalar_fixed*/ 1.02, /*binary_fixed*/ 0.9035, /*softmax_fixed*/ 1.146,
        /*norm_fixed*/ 1.9, /*launch_overlap*/ 1.278, /*read_efficiency*/ 0.7435,
        /*write_efficiency*/ 0.7744, /*cache_share*/ 1.539, /*cache_speed*/ 8.795,
        /*overlap*/ 1.283, /*power_flops*/ 11.28, /*short_softmax_flops*/ 34.63,
        /*softmax_flops*/ 13.29, /*softmax_row_us*/ 0.5371, /*softmax_rereads*/ 3.038,
        /*softmax_rows_in_flight*/ 3.013, /*norm_flops*/ 13.06, /*norm_row_us*/ 0.4787,
        /*norm_rereads*/ 1.206, /*norm_rows_in_flight*/ 15.68, /*column_latency_ns*/ 3.421,}},}};

inline constexpr opcost::profile rtx_pro_6000_server{
  .device = opcost::device_named("rtx-pro-6000-server"),
  .source = "aic-sglang-0.5.14, aic-vllm-0.24.0",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1124, .median_error = 0.06198, .p90_error = 0.2295,
      .constants = {
        /*fixed_us*/ 2.248, /*math_efficiency*/ 0.9049, /*softmax_flops*/ 66.62,
        /*least_rows*/ 24.36, /*large_head_slowdown*/ 1.595, /*window_slowdown*/ 1.258,
        /*load_rate*/ 121.6, /*key_latency_ns*/ 5.161, /*tile_us*/ 3.971, /*query_rate*/ 9.237,
        /*wave_rounding*/ 0.8063, /*split_us*/ 6.728, /*unpacked_splitting*/ 0.005509,
        /*window_unpacking*/ 0.8769, /*short_packing*/ 0.2, /*packing_us*/ 4.441,
        /*dram_efficiency*/ 0.9667, /*dram_latency_us*/ 15.92, /*cache_share*/ 1.349,
        /*cache_speed*/ 2.229, /*overlap*/ 2.155, /*throttle*/ 0.01277, /*append_bandwidth*/ 2.403,
        /*append_token_us*/ 0.02625,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_encoder, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 965, .median_error = 0.02613, .p90_error = 0.07519,
      .constants = {
        /*fixed_us*/ 4.24, /*math_efficiency*/ 0.9043, /*softmax_flops*/ 1.033,
        /*least_rows*/ 15.92, /*large_head_slowdown*/ 1.15, /*window_slowdown*/ 1.05,
        /*load_rate*/ 17.16, /*key_latency_ns*/ 2.144, /*tile_us*/ 1.67, /*query_rate*/ 291,
        /*wave_rounding*/ 0.9143, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.2, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.8429, /*dram_latency_us*/ 4.436, /*cache_share*/ 1.007,
        /*cache_speed*/ 4.587, /*overlap*/ 5.022, /*throttle*/ 0.02146, /*append_bandwidth*/ 0.5,
        /*append_token_us*/ 0.08,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 911, .median_error = 0.07535, .p90_error = 0.253,
      .constants = {
        /*fixed_us*/ 2.417, /*math_efficiency*/ 0.9544, /*softmax_flops*/ 54.46,
        /*least_rows*/ 31.2, /*large_head_slowdown*/ 1.118, /*window_slowdown*/ 1.074,
        /*load_rate*/ 129.3, /*key_latency_ns*/ 0.3843, /*tile_us*/ 3.983, /*query_rate*/ 273.9,
        /*wave_rounding*/ 0.5024, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.0207, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.9264, /*dram_latency_us*/ 10.08, /*cache_share*/ 0.8834,
        /*cache_speed*/ 8.313, /*overlap*/ 2.019, /*throttle*/ 0.0136, /*append_bandwidth*/ 1.239,
        /*append_token_us*/ 0.05432,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_decode, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 1057, .median_error = 0.07572, .p90_error = 0.1946,
      .constants = {
        /*fixed_us*/ 7.862, /*math_efficiency*/ 0.2236, /*softmax_flops*/ 4.8, /*least_rows*/ 11.2,
        /*large_head_slowdown*/ 1.267, /*window_slowdown*/ 1.431, /*load_rate*/ 108.1,
        /*key_latency_ns*/ 0.6512, /*tile_us*/ 1.243, /*query_rate*/ 17.89,
        /*wave_rounding*/ 0.2255, /*split_us*/ 1.363, /*unpacked_splitting*/ 0.8698,
        /*window_unpacking*/ 0.003199, /*short_packing*/ 0.2, /*packing_us*/ 0.2741,
        /*dram_efficiency*/ 0.907, /*dram_latency_us*/ 14.73, /*cache_share*/ 1.224,
        /*cache_speed*/ 8.153, /*overlap*/ 5.566, /*throttle*/ 0.02068,
        /*append_bandwidth*/ 0.08487, /*append_token_us*/ 0.02447,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention_prefill, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::f8e4m3, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 943, .median_error = 0.06501, .p90_error = 0.2571,
      .constants = {
        /*fixed_us*/ 5.155, /*math_efficiency*/ 0.6111, /*softmax_flops*/ 1.437,
        /*least_rows*/ 47.48, /*large_head_slowdown*/ 1.277, /*window_slowdown*/ 0.9426,
        /*load_rate*/ 89.59, /*key_latency_ns*/ 19.16, /*tile_us*/ 0.1016, /*query_rate*/ 46.3,
        /*wave_rounding*/ 0.4948, /*split_us*/ 2.5, /*unpacked_splitting*/ 0.3,
        /*window_unpacking*/ 0.1, /*short_packing*/ 0.661, /*packing_us*/ 0.5,
        /*dram_efficiency*/ 0.9249, /*dram_latency_us*/ 7.826, /*cache_share*/ 0.9645,
        /*cache_speed*/ 1.418, /*overlap*/ 5.275, /*throttle*/ 0.008256,
        /*append_bandwidth*/ 0.7472, /*append_token_us*/ 0.06283,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::bf16, .launch = opcost::launch_mode::graph, .features = 0,
      .rows = 4500, .median_error = 0.04251, .p90_error = 0.1412,
      .constants = {
        /*fixed_us*/ 1.715, /*batched_fixed*/ 1, /*math_efficiency*/ 1.037, /*batched_slowdown*/ 1,
        /*edge_cost*/ 14.42, /*load_rate*/ 32.47, /*unaligned_loads*/ 1.1,
        /*step_latency_ns*/ 2.921, /*tile_us*/ 0.2531, /*store_rate*/ 8.105,
        /*wave_rounding*/ 0.4085, /*split_us*/ 1.965, /*split_bandwidth*/ 13.92,
        /*tile_regret*/ 0.01381, /*dram_efficiency*/ 0.9351, /*dram_latency_us*/ 3.189,
        /*reread*/ 0.09521, /*cache_share_read*/ 0.1731, /*cache_share_written*/ 1.025,
        /*cache_speed*/ 2.054, /*overlap*/ 3.858, /*throttle*/ 0.09108, /*throttle_us*/ 8425,
        /*ragged_long_rows*/ 0.05,}},}};

inline constexpr opcost::profile t4{
  .device = opcost::device_named("t4"),
  .source = "deepbench, neusight",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f16,
      .stored_type = opcost::dtype::f16, .launch = opcost::launch_mode::stream, .features = 17,
      .rows = 197, .median_error = 0.1659, .p90_error = 0.5189,
      .constants = {
        /*fixed_us*/ 9.705, /*math_efficiency*/ 1.008, /*edge_cost*/ 41.91,
        /*step_latency_ns*/ 8.063, /*tile_us*/ 2.454, /*store_rate*/ 74.87,
        /*wave_rounding*/ 0.08993, /*split_us*/ 22.3, /*dram_efficiency*/ 0.8239,
        /*channel_padding*/ 1.148, /*pointwise_slowdown*/ 1.018, /*data_gradient_slowdown*/ 1.012,
        /*weight_gradient_slowdown*/ 1.718, /*stride_waste*/ 0.3768, /*direct_efficiency*/ 0.15,
        /*fused_efficiency*/ 0.7, /*fused_tile_us*/ 3, /*fused_latency_ns*/ 40,
        /*fused_filter_passes*/ 3, /*fused_us*/ 3, /*staged_efficiency*/ 0.85,
        /*staged_data_passes*/ 1.7, /*staged_filter_passes*/ 2.5, /*staged_us*/ 15,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 17,
      .rows = 191, .median_error = 0.122, .p90_error = 0.393,
      .constants = {
        /*fixed_us*/ 3.955, /*math_efficiency*/ 0.9499, /*edge_cost*/ 19.05,
        /*step_latency_ns*/ 5.577, /*tile_us*/ 0.07196, /*store_rate*/ 22.44,
        /*wave_rounding*/ 0.159, /*split_us*/ 22.1, /*dram_efficiency*/ 0.7532,
        /*channel_padding*/ 1, /*pointwise_slowdown*/ 1.34, /*data_gradient_slowdown*/ 1.016,
        /*weight_gradient_slowdown*/ 1.658, /*stride_waste*/ 0.2764, /*direct_efficiency*/ 0.15,
        /*fused_efficiency*/ 0.4705, /*fused_tile_us*/ 6.202, /*fused_latency_ns*/ 15.42,
        /*fused_filter_passes*/ 1.762, /*fused_us*/ 1.546, /*staged_efficiency*/ 0.9637,
        /*staged_data_passes*/ 1.606, /*staged_filter_passes*/ 4.339, /*staged_us*/ 4.026,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f16,
      .stored_type = opcost::dtype::f16, .launch = opcost::launch_mode::stream, .features = 0,
      .rows = 119, .median_error = 0.06419, .p90_error = 0.1986,
      .constants = {
        /*fixed_us*/ 2.912, /*batched_fixed*/ 1, /*math_efficiency*/ 0.8924, /*batched_slowdown*/ 1,
        /*edge_cost*/ 6.253, /*load_rate*/ 28.48, /*unaligned_loads*/ 1.1,
        /*step_latency_ns*/ 12.41, /*tile_us*/ 0.5231, /*store_rate*/ 6.068,
        /*wave_rounding*/ 0.4598, /*split_us*/ 11.44, /*split_bandwidth*/ 1.037,
        /*tile_regret*/ 0.1091, /*dram_efficiency*/ 0.8228, /*dram_latency_us*/ 1.475,
        /*reread*/ 0.15, /*cache_share_read*/ 0.2148, /*cache_share_written*/ 0.7116,
        /*cache_speed*/ 2.968, /*overlap*/ 2.708, /*throttle*/ 0.3693, /*throttle_us*/ 397.4,
        /*ragged_long_rows*/ 0.05,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::eager, .features = 6,
      .rows = 2600, .median_error = 0.1155, .p90_error = 0.3234,
      .constants = {
        /*fixed_us*/ 30.69, /*batched_fixed*/ 0.8739, /*math_efficiency*/ 0.9935,
        /*batched_slowdown*/ 0.8992, /*edge_cost*/ 19.26, /*load_rate*/ 60,
        /*unaligned_loads*/ 1.561, /*step_latency_ns*/ 166, /*tile_us*/ 0.04706, /*store_rate*/ 143,
        /*wave_rounding*/ 0.3865, /*split_us*/ 0.7094, /*split_bandwidth*/ 6.838,
        /*tile_regret*/ 0.01648, /*dram_efficiency*/ 0.8091, /*dram_latency_us*/ 0.374,
        /*reread*/ 0.124, /*cache_share_read*/ 0.5848, /*cache_share_written*/ 0.978,
        /*cache_speed*/ 3.959, /*overlap*/ 1.424, /*throttle*/ 0.8407, /*throttle_us*/ 505,
        /*ragged_long_rows*/ 0.2775,}},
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

inline constexpr opcost::profile v100_sxm2{
  .device = opcost::device_named("v100-sxm2"),
  .source = "deepbench",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f16,
      .stored_type = opcost::dtype::f16, .launch = opcost::launch_mode::stream, .features = 17,
      .rows = 197, .median_error = 0.1601, .p90_error = 0.4671,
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
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 4,
      .rows = 113, .median_error = 0.04629, .p90_error = 0.1633,
      .constants = {
        /*fixed_us*/ 8.431, /*batched_fixed*/ 1, /*math_efficiency*/ 0.9686, /*batched_slowdown*/ 1,
        /*edge_cost*/ 4.786, /*load_rate*/ 60, /*unaligned_loads*/ 1.202, /*step_latency_ns*/ 2.678,
        /*tile_us*/ 0.2422, /*store_rate*/ 28.63, /*wave_rounding*/ 0.2956, /*split_us*/ 1.779,
        /*split_bandwidth*/ 1.635, /*tile_regret*/ 0.1497, /*dram_efficiency*/ 0.8158,
        /*dram_latency_us*/ 9.217, /*reread*/ 0.1508, /*cache_share_read*/ 0.457,
        /*cache_share_written*/ 0.7123, /*cache_speed*/ 3.052, /*overlap*/ 4.256,
        /*throttle*/ 0.06001, /*throttle_us*/ 726.8, /*ragged_long_rows*/ 0.05309,}},}};

/// The GPUs whose constants ship with opcost.
inline constexpr std::array profiles{
    &a100_pcie_40gb, &a100_pcie_80gb, &a100_sxm_80gb, &b200_sxm, &h100_sxm, &l4, &l40s, &p100_pcie,
    &p4, &rtx_pro_6000_server, &t4, &v100_sxm2,
};

}  // namespace detail::measured
// clang-format on

}  // namespace opcost::inline OPCOST_ERROR_MODE
