// Written by opcost 0.1.0. Pass it to opcost::predict.
#pragma once

#include <opcost/device/profile.hpp>

static_assert(opcost::latency_model_version == 1, "the latency model has changed: fit again");

// clang-format off
inline constexpr opcost::profile cpu_profile{
  .device = {
    .id = "cpu", .vendor = opcost::vendor::cpu, .sm_count = 1,
    .peaks = {
      .f32 = opcost::flop_rate{1.032e+11}, .i8 = opcost::flop_rate{1.809e+11},},
    .bandwidth = opcost::byte_rate{2.83e+10}, .memory = opcost::bytes{25273532416},
    .cache = opcost::bytes{16777216}, .driver_names = "AMD EPYC",
    .source = "measured by opcost calibrate",},
  .source = "opcost 0.1.0 cpu processor=AMD EPYC onednn=2.6.3 threads=1",
  .created = "2026-12-25T09:22:04Z",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::norm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 128,
      .rows = 24, .median_error = 0.06819, .p90_error = 0.1765,
      .constants = {
        /*fixed_us*/ 0.2144, /*cold_start_us*/ 0.5726, /*read_efficiency*/ 0.7818,
        /*write_efficiency*/ 0.739, /*cache_share*/ 0.9265, /*cache_speed*/ 2.422,
        /*inner_kib*/ 776.2, /*inner_speed*/ 5.322, /*overlap*/ 1.43, /*flop_cost*/ 5.785,
        /*transcendental_cost*/ 60, /*hyperbolic_cost*/ 100, /*row_cost*/ 741.2,
        /*other_slowdown*/ 2.686, /*strided_slowdown*/ 0.826, /*maximum_slowdown*/ 2,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 6,
      .rows = 100, .median_error = 0.08729, .p90_error = 0.288,
      .constants = {
        /*fixed_us*/ 0.2795, /*cold_start_us*/ 0.3744, /*read_efficiency*/ 0.3161,
        /*write_efficiency*/ 0.6158, /*cache_share*/ 1.688, /*cache_speed*/ 2.254,
        /*inner_kib*/ 786.3, /*inner_speed*/ 5.161, /*overlap*/ 1.312, /*math_efficiency*/ 0.9405,
        /*pack_a*/ 4.306, /*pack_b*/ 10.02, /*pack_transposed_b*/ 10.64, /*long_rows*/ 10.43,
        /*long_rows_transposed*/ 3.202, /*thin_rows*/ 42.21, /*store_cost*/ 43.19,
        /*spill*/ 0.06921, /*matrix_cost*/ 17550, /*vector_speed*/ 1.757,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::i8,
      .stored_type = opcost::dtype::i8, .launch = opcost::launch_mode::stream, .features = 0,
      .rows = 16, .median_error = 0.05903, .p90_error = 0.2177,
      .constants = {
        /*fixed_us*/ 32.57, /*cold_start_us*/ 0.6861, /*read_efficiency*/ 0.7405,
        /*write_efficiency*/ 0.7758, /*cache_share*/ 1.239, /*cache_speed*/ 2.526,
        /*inner_kib*/ 911.4, /*inner_speed*/ 4.994, /*overlap*/ 1.416, /*math_efficiency*/ 0.954,
        /*pack_a*/ 5.654, /*pack_b*/ 30, /*pack_transposed_b*/ 65.65, /*long_rows*/ 50,
        /*long_rows_transposed*/ 5.715, /*thin_rows*/ 24, /*store_cost*/ 10.62, /*spill*/ 0.1003,
        /*matrix_cost*/ 19880, /*vector_speed*/ 1.2,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::attention, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 0,
      .rows = 36, .median_error = 0.07932, .p90_error = 0.2899,
      .constants = {
        /*fixed_us*/ 2.548, /*cold_start_us*/ 0.5174, /*read_efficiency*/ 0.2675,
        /*write_efficiency*/ 0.7247, /*cache_share*/ 0.7948, /*cache_speed*/ 1.773,
        /*inner_kib*/ 702.2, /*inner_speed*/ 4.628, /*overlap*/ 1.288, /*math_efficiency*/ 0.8388,
        /*masked_share*/ 0.9515, /*score_cost*/ 86.82, /*mask_cost*/ 18.62, /*row_cost*/ 2756,
        /*pack_cost*/ 7.059, /*spill*/ 90.82, /*vector_speed*/ 1.765,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::convolution, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 25,
      .rows = 64, .median_error = 0.1329, .p90_error = 0.4489,
      .constants = {
        /*fixed_us*/ 0.3638, /*cold_start_us*/ 1.109, /*read_efficiency*/ 0.3928,
        /*write_efficiency*/ 0.6593, /*cache_share*/ 0.9412, /*cache_speed*/ 2.628,
        /*inner_kib*/ 1320, /*inner_speed*/ 6.02, /*overlap*/ 1.263, /*math_efficiency*/ 0.8752,
        /*pointwise_spill*/ 0.1125, /*data_gradient_slowdown*/ 1.058,
        /*weight_gradient_slowdown*/ 1.376, /*depthwise_slowdown*/ 1.921,
        /*thin_input_slowdown*/ 0.906, /*stride_slowdown*/ 1.5, /*row_columns*/ 0.6117,
        /*store_cost*/ 6.815, /*weight_cost*/ 27.03,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::movement, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 0,
      .rows = 10, .median_error = 0.08407, .p90_error = 0.4373,
      .constants = {
        /*fixed_us*/ 0.1323, /*cold_start_us*/ 0.1928, /*read_efficiency*/ 0.8389,
        /*write_efficiency*/ 0.4804, /*cache_share*/ 1.912, /*cache_speed*/ 2.426,
        /*inner_kib*/ 791.5, /*inner_speed*/ 2.45, /*overlap*/ 1.403, /*flop_cost*/ 8,
        /*transcendental_cost*/ 60, /*hyperbolic_cost*/ 100, /*row_cost*/ 1433,
        /*other_slowdown*/ 2, /*strided_slowdown*/ 1, /*maximum_slowdown*/ 2,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::memory_bound, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 0,
      .rows = 32, .median_error = 0.05645, .p90_error = 0.2002,
      .constants = {
        /*fixed_us*/ 0.2267, /*cold_start_us*/ 0.4782, /*read_efficiency*/ 0.6384,
        /*write_efficiency*/ 0.754, /*cache_share*/ 0.9497, /*cache_speed*/ 2.422,
        /*inner_kib*/ 801.2, /*inner_speed*/ 5.986, /*overlap*/ 1.434, /*flop_cost*/ 5.931,
        /*transcendental_cost*/ 37.85, /*hyperbolic_cost*/ 328, /*row_cost*/ 1500,
        /*other_slowdown*/ 2, /*strided_slowdown*/ 1, /*maximum_slowdown*/ 2,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::softmax, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 0,
      .rows = 12, .median_error = 0.07733, .p90_error = 0.1408,
      .constants = {
        /*fixed_us*/ 0.2666, /*cold_start_us*/ 0.2872, /*read_efficiency*/ 0.8159,
        /*write_efficiency*/ 0.8159, /*cache_share*/ 1.171, /*cache_speed*/ 2.329,
        /*inner_kib*/ 796.2, /*inner_speed*/ 4.999, /*overlap*/ 1.458, /*flop_cost*/ 13.66,
        /*transcendental_cost*/ 60, /*hyperbolic_cost*/ 100, /*row_cost*/ 1037,
        /*other_slowdown*/ 2, /*strided_slowdown*/ 1, /*maximum_slowdown*/ 2,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::reduction, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 0,
      .rows = 10, .median_error = 0.0578, .p90_error = 0.09174,
      .constants = {
        /*fixed_us*/ 0.3678, /*cold_start_us*/ 0.3186, /*read_efficiency*/ 0.6275,
        /*write_efficiency*/ 0.7501, /*cache_share*/ 1.237, /*cache_speed*/ 2.545,
        /*inner_kib*/ 800.2, /*inner_speed*/ 4.998, /*overlap*/ 1.402, /*flop_cost*/ 11.31,
        /*transcendental_cost*/ 60, /*hyperbolic_cost*/ 100, /*row_cost*/ 11280,
        /*other_slowdown*/ 2, /*strided_slowdown*/ 1, /*maximum_slowdown*/ 2,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::embedding, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 0,
      .rows = 10, .median_error = 0.07077, .p90_error = 0.2401,
      .constants = {
        /*fixed_us*/ 0.1158, /*cold_start_us*/ 1.83, /*read_efficiency*/ 0.6135,
        /*write_efficiency*/ 0.4907, /*cache_share*/ 1.197, /*cache_speed*/ 2.233,
        /*inner_kib*/ 678.7, /*inner_speed*/ 4.292, /*overlap*/ 1.403, /*flop_cost*/ 8,
        /*transcendental_cost*/ 60, /*hyperbolic_cost*/ 100, /*row_cost*/ 1429,
        /*other_slowdown*/ 2, /*strided_slowdown*/ 1, /*maximum_slowdown*/ 2,}},
    opcost::kernel_fit{
      .group = opcost::kernel_group::pooling, .type = opcost::dtype::f32,
      .stored_type = opcost::dtype::f32, .launch = opcost::launch_mode::stream, .features = 0,
      .rows = 16, .median_error = 0.2964, .p90_error = 0.6272,
      .constants = {
        /*fixed_us*/ 0.3792, /*cold_start_us*/ 0.944, /*read_efficiency*/ 0.3931,
        /*write_efficiency*/ 0.6927, /*cache_share*/ 1.235, /*cache_speed*/ 1.934,
        /*inner_kib*/ 650, /*inner_speed*/ 7.455, /*overlap*/ 1.326, /*flop_cost*/ 3.984,
        /*transcendental_cost*/ 60, /*hyperbolic_cost*/ 100, /*row_cost*/ 1434,
        /*other_slowdown*/ 2, /*strided_slowdown*/ 1, /*maximum_slowdown*/ 21.48,}},}};
// clang-format on
