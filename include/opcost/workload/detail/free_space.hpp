#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace opcost::detail {

/// The gaps of an endless arena. They are in sorted vectors because a `std::set` cannot be used in
/// a constant expression; moving their entries shows only from some ten thousand gaps on.
class free_space {
 public:
  constexpr free_space() { add(0, UINT64_MAX); }

  /// The offset of `size` bytes at the start of the smallest gap that holds them.
  constexpr std::uint64_t take(std::uint64_t size) {
    const auto [room, offset] = *position(by_size_, {size, 0});
    remove(offset, room);
    if (room > size) add(offset + size, room - size);
    return offset;
  }

  /// Joins the bytes with the gaps on either side.
  constexpr void give_back(std::uint64_t offset, std::uint64_t size) {
    const auto above = position(by_offset_, {offset, 0});  // The endless gap, if no other.
    const gap next = *above;
    if (above != by_offset_.begin() && above[-1].first + above[-1].second == offset) {
      const gap previous = above[-1];
      remove(previous.first, previous.second);
      offset = previous.first;
      size += previous.second;
    }
    if (offset + size == next.first) {
      remove(next.first, next.second);
      size += next.second;
    }
    add(offset, size);
  }

 private:
  using gap = std::pair<std::uint64_t, std::uint64_t>;

  static constexpr std::vector<gap>::iterator position(std::vector<gap>& sorted, gap sought) {
    return std::lower_bound(sorted.begin(), sorted.end(), sought);
  }
  constexpr void add(std::uint64_t offset, std::uint64_t size) {
    by_offset_.insert(position(by_offset_, {offset, size}), {offset, size});
    by_size_.insert(position(by_size_, {size, offset}), {size, offset});
  }
  constexpr void remove(std::uint64_t offset, std::uint64_t size) {
    by_offset_.erase(position(by_offset_, {offset, size}));
    by_size_.erase(position(by_size_, {size, offset}));
  }

  std::vector<gap> by_offset_;  ///< Offset and size.
  std::vector<gap> by_size_;    ///< Size and offset.
};

}  // namespace opcost::detail
