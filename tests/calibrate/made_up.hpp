#pragma once

#include <algorithm>
#include <opcost/calibrate/timing_row.hpp>
#include <opcost/ops.hpp>
#include <vector>

// A made-up processor whose times follow a rule that the model does not know.

namespace opcost::testing {

inline constexpr device made_up_cpu{.id = "made-up",
                                    .vendor = vendor::cpu,
                                    .sm_count = 1,
                                    .peaks = {.f32 = flop_rate{100e9}},
                                    .bandwidth = byte_rate{10e9},
                                    .cache = 8_MiB};

/// 3 us, then the slower of 80 GFLOP/s and 8 GB/s.
inline duration made_up_time(const any_op& op) {
  return 3_us + std::max(op.cost().flops / flop_rate{80e9}, op.cost().traffic() / byte_rate{8e9});
}

inline timing_row made_up_row(const any_op& op) {
  return {.device = "made-up",
          .source = "a rule",
          .cache = cache_state::cold,
          .threads = 1,
          .op = op,
          .time = made_up_time(op)};
}

/// Copies from 256 bytes up, each twice the one before.
inline std::vector<timing_row> made_up_copies(int how_many) {
  std::vector<timing_row> rows;
  rows.reserve(static_cast<std::size_t>(how_many));
  for (int i = 0; i < how_many; ++i) rows.push_back(made_up_row(copy<f32>{{64 << i}}));
  return rows;
}

}  // namespace opcost::testing
