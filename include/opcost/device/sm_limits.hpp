#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/error.hpp>
#include <opcost/core/fixed_list.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/device/device.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// What one multiprocessor of an NVIDIA architecture offers to thread blocks. Memory is in bytes.
struct sm_limits {
  const char* compute_capability = "";
  int warps = 0;
  int blocks = 0;
  int barriers = 0;  ///< 0 where they set no limit.
  int shared_memory_unit = 0;
  int reserved_shared_memory = 0;  ///< What the driver adds to each block's.
  /// The sizes to which shared memory can be set, rising. The rest of the memory is L1.
  fixed_list<int, 10> carveouts_kib{};
  int tensor_memory = 0;  ///< Holds accumulators in place of registers.

  int warp_size = 32;
  int threads_per_block = 1024;
  int registers = 65536;
  int registers_per_thread = 255;
  int register_unit = 256;  ///< A warp's registers come in multiples of this.
  int partitions = 4;       ///< Each has its share of the registers, and holds whole warps.
  int shared_memory_without_opt_in = 48 * 1024;

  constexpr int shared_memory() const { return 1024 * carveouts_kib[carveouts_kib.size() - 1]; }
  constexpr int shared_memory_per_block() const { return shared_memory() - reserved_shared_memory; }
};

/// From CCCL's `arch_traits.h` and CUDA 13.0's `cuda_occupancy.h`; tensor memory from the PTX ISA.
// clang-format off
inline constexpr sm_limits sm_limits_table[] = {
    //     warps blocks barriers unit reserved carveouts                            tensor memory
    {"7.0",  64,  32,  0,  256,     0,  {0, 8, 16, 32, 64, 96}},
    {"7.5",  32,  16,  0,  256,     0,  {32, 64}},
    {"8.0",  64,  32,  0,  128,  1024,  {0, 8, 16, 32, 64, 100, 132, 164}},
    {"8.6",  48,  16,  0,  128,  1024,  {0, 8, 16, 32, 64, 100}},
    {"8.7",  48,  16,  0,  128,  1024,  {0, 8, 16, 32, 64, 100, 132, 164}},
    {"8.9",  48,  24,  0,  128,  1024,  {0, 8, 16, 32, 64, 100}},
    {"9.0",  64,  32, 64,  128,  1024,  {0, 8, 16, 32, 64, 100, 132, 164, 196, 228}},
    {"10.0", 64,  32, 64,  128,  1024,  {0, 8, 16, 32, 64, 100, 132, 164, 196, 228}, 256 * 1024},
    {"10.3", 64,  32, 64,  128,  1024,  {0, 8, 16, 32, 64, 100, 132, 164, 196, 228}, 256 * 1024},
    {"11.0", 48,  24, 24,  128,  1024,  {0, 8, 16, 32, 64, 100, 132, 164, 196, 228}, 256 * 1024},
    {"12.0", 48,  24, 24,  128,  1024,  {0, 8, 16, 32, 64, 100}},
    {"12.1", 48,  24, 24,  128,  1024,  {0, 8, 16, 32, 64, 100}},
};
// clang-format on

/// By the device's compute capability. Nothing if that is not in the table.
constexpr maybe<sm_limits> sm_limits_of(const device& target) {
  for (const sm_limits& row : sm_limits_table) {
    if (target.compute_capability == row.compute_capability) return row;
  }
  return {};
}

/// Why `sm_limits_of` gives nothing; empty if it gives limits.
constexpr message why_no_sm_limits(const device& target) {
  if (sm_limits_of(target)) return {};
  message text{target.id.empty() ? "the device" : target.id.c_str()};
  if (target.compute_capability.empty()) {
    text << " has no compute capability";
  } else {
    text << " has compute capability " << target.compute_capability.c_str();
  }
  text << "; the limits of a multiprocessor are known for NVIDIA's";
  for (const sm_limits& row : sm_limits_table)
    text << (&row == sm_limits_table ? " " : ", ") << row.compute_capability;
  return text;
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
