#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/units.hpp>
#include <opcost/device/detail/fail_because.hpp>
#include <opcost/device/sm_limits.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// What one thread block takes. `nvcc --resource-usage` prints most of it.
struct kernel_resources {
  dim threads;
  dim registers = 0;      ///< Of one thread. 0 leaves them out of account.
  bytes shared_memory{};  ///< Static and dynamic together.
  dim barriers = 1;
  /// The preferred share of shared memory against L1, in percent. The most there is, if absent.
  maybe<dim> carveout{};
  bytes tensor_memory{};  ///< A block that finds none free waits, so it counts as not held.
};

enum class sm_resource : unsigned char {
  warps,
  registers,
  shared_memory,
  blocks,
  barriers,
  tensor_memory
};

constexpr const char* name_of(sm_resource resource) {
  switch (resource) {
    case sm_resource::warps: return "warps";
    case sm_resource::registers: return "registers";
    case sm_resource::shared_memory: return "shared_memory";
    case sm_resource::blocks: return "blocks";
    case sm_resource::barriers: return "barriers";
    case sm_resource::tensor_memory: return "tensor_memory";
  }
  return nullptr;
}

/// How many blocks of a kernel a multiprocessor holds at once.
struct occupancy {
  int blocks_per_sm = 0;  ///< 0 if the kernel cannot be launched.
  int warps_per_sm = 0;
  double fraction = 0;                          ///< Of the warps that a multiprocessor can hold.
  sm_resource limited_by = sm_resource::warps;  ///< Of several, the first in the enumeration.
  /// The launch needs `cudaFuncAttributeMaxDynamicSharedMemorySize` raised, which is assumed.
  bool needs_opt_in = false;
  /// The blocks that each `sm_resource` alone allows; absent for one that sets no limit.
  fixed_list<maybe<int>, 6> limits{};

  constexpr maybe<int> blocks_allowed_by(sm_resource resource) const {
    return limits[static_cast<int>(resource)];
  }
  constexpr bool operator==(const occupancy&) const = default;
};

namespace detail {

constexpr int rounded_up(int size, int unit) { return (size + unit - 1) / unit * unit; }

constexpr maybe<int> blocks_by_registers(dim registers, dim warps, const sm_limits& sm) {
  if (registers == 0) return {};
  // As in the toolkit, the limit is on what is allocated, and so 256 passes.
  if (registers > rounded_up(sm.registers_per_thread, sm.register_unit / sm.warp_size)) return 0;
  const int per_warp = rounded_up(static_cast<int>(registers) * sm.warp_size, sm.register_unit);
  const int warps_held = sm.registers / sm.partitions / per_warp * sm.partitions;
  return static_cast<int>(warps_held / warps);
}

constexpr maybe<int> blocks_by_shared_memory(const kernel_resources& uses, const sm_limits& sm) {
  if (uses.shared_memory > bytes{sm.shared_memory_per_block()}) return 0;
  const int asked = static_cast<int>(uses.shared_memory.value.low());
  const int per_block = rounded_up(asked + sm.reserved_shared_memory, sm.shared_memory_unit);
  if (per_block == 0) return {};
  // The driver takes the smallest carveout that meets the preference and holds one block.
  const int preferred = static_cast<int>(uses.carveout.value_or(100)) * sm.shared_memory() / 100;
  const int* kib = sm.carveouts_kib.begin();
  while (*kib * 1024 < preferred || *kib * 1024 < per_block) ++kib;
  return *kib * 1024 / per_block;
}

/// A block takes a power of two of the columns, and at least 32. A column has 512 bytes.
constexpr maybe<int> blocks_by_tensor_memory(bytes asked, const sm_limits& sm) {
  if (asked == bytes{}) return {};
  int taken = 32 * 512;
  while (taken <= sm.tensor_memory && bytes{taken} < asked) taken *= 2;
  return sm.tensor_memory / taken;
}

constexpr sm_limits required_sm_limits(const device& target) {
  const maybe<sm_limits> sm = sm_limits_of(target);
  if (!sm) fail_because("the occupancy on this device is unknown", why_no_sm_limits(target));
  return *sm;
}

}  // namespace detail

/// What `cudaOccupancyMaxActiveBlocksPerMultiprocessor` answers, without a GPU.
constexpr occupancy occupancy_of(const kernel_resources& uses, const sm_limits& sm) {
  const dim carveout = uses.carveout.value_or(100);
  if (uses.threads < 1) fail("occupancy: threads must be at least 1");
  if (uses.registers < 0) fail("occupancy: registers must not be negative");
  if (uses.barriers < 0 || uses.barriers > 16) fail("occupancy: barriers must be 0 to 16");
  if (carveout < 0 || carveout > 100) fail("occupancy: carveout must be 0 to 100 percent");

  const dim warps = ceil_div(uses.threads, sm.warp_size);
  const maybe<int> by_warps =
      uses.threads > sm.threads_per_block ? 0 : static_cast<int>(sm.warps / warps);
  maybe<int> by_barriers;
  if (sm.barriers > 0 && uses.barriers > 0)
    by_barriers = static_cast<int>(sm.barriers / uses.barriers);

  occupancy result{.blocks_per_sm = *by_warps,
                   .needs_opt_in = uses.shared_memory > bytes{sm.shared_memory_without_opt_in},
                   .limits = {by_warps, detail::blocks_by_registers(uses.registers, warps, sm),
                              detail::blocks_by_shared_memory(uses, sm), sm.blocks, by_barriers,
                              detail::blocks_by_tensor_memory(uses.tensor_memory, sm)}};
  for (int index = 0; index < result.limits.size(); ++index) {
    const maybe<int> allowed = result.limits[index];
    if (!allowed || *allowed >= result.blocks_per_sm) continue;
    result.blocks_per_sm = *allowed;
    result.limited_by = static_cast<sm_resource>(index);
  }
  result.warps_per_sm = static_cast<int>((result.blocks_per_sm * warps).low());
  result.fraction = static_cast<double>(result.warps_per_sm) / sm.warps;
  return result;
}

/// A device for which `sm_limits_of` gives nothing is an error that says why.
constexpr occupancy occupancy_of(const kernel_resources& uses, const device& target) {
  return occupancy_of(uses, detail::required_sm_limits(target));
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
