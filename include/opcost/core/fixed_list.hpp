#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/error.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// Up to `Capacity` values held in place, so that descriptors never allocate.
template <class T, int Capacity>
class fixed_list {
 public:
  using value_type = T;
  static constexpr int capacity = Capacity;

  constexpr fixed_list() = default;

  template <class... Rest>
  OPCOST_HD constexpr fixed_list(const T& first, const Rest&... rest)
      : items_{first, T{rest}...}, size_(1 + sizeof...(Rest)) {}

  OPCOST_HD constexpr int size() const { return size_; }
  OPCOST_HD constexpr bool empty() const { return size_ == 0; }
  OPCOST_HD constexpr const T* begin() const { return items_; }
  OPCOST_HD constexpr const T* end() const { return items_ + size_; }

  OPCOST_HD constexpr const T& operator[](int index) const {
    if (index < 0 || index >= size_) fail("fixed_list: the index is out of range");
    return items_[index];
  }

  OPCOST_HD constexpr void push_back(const T& item) {
    if (size_ == Capacity) fail("fixed_list: the list is full");
    items_[size_++] = item;
  }

  constexpr bool operator==(const fixed_list&) const = default;

 private:
  T items_[static_cast<unsigned>(Capacity)]{};
  int size_ = 0;
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
