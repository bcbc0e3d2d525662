#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

namespace opcost::detail {

using free_gap = std::pair<std::uint64_t, std::uint64_t>;

/// Stands in for `std::set<free_gap>` in a constant expression.
class sorted_gaps {
 public:
  constexpr auto begin() const { return gaps_.begin(); }
  constexpr auto lower_bound(free_gap sought) const {
    return std::lower_bound(gaps_.begin(), gaps_.end(), sought);
  }
  constexpr void insert(free_gap entry) { gaps_.insert(lower_bound(entry), entry); }
  constexpr void erase(free_gap entry) { gaps_.erase(lower_bound(entry)); }

 private:
  std::vector<free_gap> gaps_;
};

/// The gaps of an endless arena.
template <class Set>
class free_space {
 public:
  constexpr free_space() { add(0, UINT64_MAX); }

  /// The offset of `size` bytes at the start of the smallest gap that holds them.
  constexpr std::uint64_t take(std::uint64_t size) {
    const auto [room, offset] = *by_size_.lower_bound({size, 0});
    remove(offset, room);
    if (room > size) add(offset + size, room - size);
    return offset;
  }

  /// Joins the bytes with the gaps on either side.
  constexpr void give_back(std::uint64_t offset, std::uint64_t size) {
    const auto above = by_offset_.lower_bound({offset, 0});  // The endless gap, if no other.
    const free_gap next = *above;
    const free_gap previous = above == by_offset_.begin() ? next : *std::prev(above);
    if (previous.first + previous.second == offset) {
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
  constexpr void add(std::uint64_t offset, std::uint64_t size) {
    by_offset_.insert(free_gap{offset, size});
    by_size_.insert(free_gap{size, offset});
  }
  constexpr void remove(std::uint64_t offset, std::uint64_t size) {
    by_offset_.erase(free_gap{offset, size});
    by_size_.erase(free_gap{size, offset});
  }

  Set by_offset_;  ///< Offset and size.
  Set by_size_;    ///< Size and offset.
};

}  // namespace opcost::detail
