// Written by opcost 0.1.0. Pass it to opcost::predict.
#pragma once

#include <opcost/device/profile.hpp>

static_assert(opcost::kernel_fit::latest_version >= 2, "a later opcost wrote this profile");

// clang-format off
inline constexpr opcost::profile my_gpu_2_profile{
  .device = {
    .id = "My \042GPU\042 #2", .vendor = opcost::vendor::amd, .sm_count = 60,
    .boost_clock_mhz = 2100.0,
    .peaks = {
      .f32 = opcost::flop_rate{2.5e+13}, .bf16 = opcost::flop_rate{1e+14},},
    .bandwidth = opcost::byte_rate{9e+11}, .cache = opcost::bytes{6291456},
    .driver_names = "One|Two",},
  .source = "made up: \134 \302\265s */",
  .created = "2026-01-31T12:00:00Z",
  .fits = {
    opcost::kernel_fit{
      .group = opcost::kernel_group::gemm, .type = opcost::dtype::bf16,
      .stored_type = opcost::dtype::i4, .launch = opcost::launch_mode::graph, .features = 6,
      .rows = 40, .median_error = 0.05, .p90_error = 0.2, .scale = 1.25,
      .constants = {
        /*fixed_us*/ 4.5, /*batched_fixed*/ 1, /*math_efficiency*/ 0.9, /*batched_slowdown*/ 1,
        /*edge_cost*/ 6, /*load_rate*/ 60, /*unaligned_loads*/ 1.1, /*step_latency_ns*/ 3,
        /*tile_us*/ 0.3, /*store_rate*/ 24, /*wave_rounding*/ 0.5, /*split_us*/ 2,
        /*split_bandwidth*/ 2, /*tile_regret*/ 0.12, /*dram_efficiency*/ 0.85,
        /*dram_latency_us*/ 1.5, /*reread*/ 0.15, /*cache_share_read*/ 0.25,
        /*cache_share_written*/ 0.7, /*cache_speed*/ 3, /*overlap*/ 3.5, /*throttle*/ 0.1,
        /*throttle_us*/ 500, /*ragged_long_rows*/ 0.05,},
      .version = 2, .library = "marlin"},}};
// clang-format on
