#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <opcost/core/cost.hpp>
#include <opcost/cpu/host.hpp>
#include <opcost/measure/sampling.hpp>
#include <opcost/workload/failure.hpp>
#include <string>
#include <vector>

namespace opcost::cpu::detail {

/// Memory that is kept between operators, because faulting in fresh pages takes longer than most
/// measurements.
class arena {
 public:
  void require_room(bytes needed) const {
    const bytes room = available_memory() + bytes{memory_.size()};
    if (needed <= room) return;
    throw unsupported("it does not fit in memory: it needs " +
                      std::string{to_text(needed.value / (1 << 20)).c_str()} + " MiB, and " +
                      to_text(room.value / (1 << 20)).c_str() + " MiB are free");
  }

  /// What an earlier call gave is no longer valid.
  std::byte* reserve(std::size_t size) {
    constexpr std::size_t page = 4096;
    if (memory_.size() < size + page) {
      memory_ = std::vector<std::byte>{};
      memory_.resize(size + page);
    }
    void* start = memory_.data();
    std::size_t space = memory_.size();
    return static_cast<std::byte*>(std::align(page, size, start, space));
  }

 private:
  std::vector<std::byte> memory_;
};

/// How many copies of a block it takes for each to have left the cache when its turn returns.
inline std::int64_t copies_to_leave_cache(const device& host, const cost& work,
                                          std::size_t block_bytes) {
  // A gather touches only part of its table, and it is what is touched that must exceed the cache.
  const bytes touched = std::min(bytes{block_bytes}, work.algorithmic_traffic() + 1_KiB);
  return copies_to_exceed(host.cache.value_or(64_MiB), touched);
}

/// As many of those as fit in 1 GiB.
inline std::int64_t copies_for_cold(const device& host, const cost& work, std::size_t block_bytes) {
  const std::int64_t wanted = copies_to_leave_cache(host, work, block_bytes);
  const std::size_t affordable = (1_GiB).value.low() / std::max<std::size_t>(block_bytes, 1);
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(affordable), 1, wanted);
}

}  // namespace opcost::cpu::detail
