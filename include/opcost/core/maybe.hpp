#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/error.hpp>
#include <type_traits>

namespace opcost::inline OPCOST_ERROR_MODE {

/// A value that may be unknown or absent: `std::optional` for plain data, usable in kernels.
template <class T>
class maybe {
 public:
  using value_type = T;

  OPCOST_HD constexpr maybe() : nothing_{} {}

  template <class From>
    requires std::is_convertible_v<const From&, T>
  OPCOST_HD constexpr maybe(const From& value) : value_(value), has_value_(true) {}

  /// Lets a `maybe<shape>` be written `{4, 5}`.
  template <class First, class Second, class... Rest>
    requires std::is_constructible_v<T, First, Second, Rest...>
  OPCOST_HD constexpr maybe(First first, Second second, Rest... rest)
      : value_{first, second, rest...}, has_value_(true) {}

  OPCOST_HD constexpr bool has_value() const { return has_value_; }
  OPCOST_HD constexpr explicit operator bool() const { return has_value_; }

  OPCOST_HD constexpr const T& operator*() const {
    if (!has_value_) fail("maybe: the value is unknown");
    return value_;
  }
  OPCOST_HD constexpr const T* operator->() const { return &**this; }
  OPCOST_HD constexpr T value_or(const T& fallback) const { return has_value_ ? value_ : fallback; }

  OPCOST_HD constexpr bool operator==(const maybe& other) const {
    return has_value_ == other.has_value_ && (!has_value_ || value_ == other.value_);
  }

 private:
  union {
    char nothing_;
    T value_;
  };
  bool has_value_ = false;
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
