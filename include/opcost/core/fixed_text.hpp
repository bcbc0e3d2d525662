#pragma once

#include <opcost/core/config.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// A string of at most `Capacity` characters that works in constant expressions and in kernels.
/// Text that does not fit ends in "...", and `truncated()` says so.
template <int Capacity>
class fixed_text {
 public:
  static constexpr int capacity = Capacity;

  constexpr fixed_text() = default;
  OPCOST_HD constexpr fixed_text(const char* text) { *this << text; }

  OPCOST_HD constexpr const char* c_str() const { return chars_; }
  OPCOST_HD constexpr int size() const { return size_; }
  OPCOST_HD constexpr bool empty() const { return size_ == 0; }
  OPCOST_HD constexpr bool truncated() const { return truncated_; }

  OPCOST_HD constexpr fixed_text& operator<<(const char* text) {
    for (; *text != '\0'; ++text) push_back(*text);
    return *this;
  }

  OPCOST_HD constexpr void push_back(char letter) {
    if (size_ < Capacity) {
      chars_[size_++] = letter;
      return;
    }
    truncated_ = true;
    for (int i = Capacity - 3; i < Capacity; ++i) chars_[i] = '.';
  }

  OPCOST_HD constexpr bool operator==(const char* text) const {
    int i = 0;
    while (i < size_ && chars_[i] == text[i]) ++i;
    return i == size_ && text[i] == '\0';
  }
  constexpr bool operator==(const fixed_text&) const = default;

 private:
  static_assert(Capacity >= 3, "fixed_text needs room for the mark of truncation");

  char chars_[static_cast<unsigned>(Capacity) + 1]{};
  int size_ = 0;
  bool truncated_ = false;
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
