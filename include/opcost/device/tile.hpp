#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/core/units.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// How a kernel divides its work. A thread block computes `m` x `n` outputs, `k` of the depth at a
/// step. In attention it takes `m` queries, `n` keys at a step, and the head in multiples of `k`.
struct tiling {
  dim m, n, k;
  dim stages = 1;  ///< Steps whose operands are in shared memory at once.
  dim threads = 128;
  dim registers = 0;  ///< Of one thread. 0 stands for just those of its accumulators.
  dim split_k = 1;    ///< Blocks that share the steps of one tile; in attention, its keys.
  bytes extra_shared_memory{};  ///< Padding, barriers, the epilogue's buffer.
  maybe<dtype> accumulator{};   ///< If absent, f32, or f64 for f64 operands.
  bool pack_heads = false;      ///< Query heads that share their keys also share tiles.

  constexpr bool operator==(const tiling&) const = default;
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
