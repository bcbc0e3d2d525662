#pragma once

#include <cstdint>
#include <opcost/core/config.hpp>
#include <opcost/core/error.hpp>
#include <type_traits>

namespace opcost::inline OPCOST_ERROR_MODE {

template <class T>
concept integer = std::is_integral_v<T> && !std::is_same_v<T, bool> && sizeof(T) <= 8;

namespace detail {

/// An enumeration whose values have a `name_of`, such as `dtype`, lists choices and not sizes.
template <class T>
concept size_enum = std::is_enum_v<T> && integer<std::underlying_type_t<T>> &&
                    !requires(T choice) { name_of(choice); };

/// `std::integral_constant`, CuTe's `Int<128>` and the like.
template <class T>
concept size_constant = std::is_empty_v<T> && integer<std::remove_cv_t<decltype(T::value)>>;

}  // namespace detail

/// A size. It has no default, so a forgotten field does not compile. Sums and differences are
/// checked, and a product is a `count`.
class dim {
 public:
  template <integer Integer>
  OPCOST_HD constexpr dim(Integer value) : value_(static_cast<std::int64_t>(value)) {
    if constexpr (std::is_unsigned_v<Integer>) {
      if (value_ < 0) fail("dim: a size must be below 2^63");
    }
  }

  template <detail::size_enum Enum>
  OPCOST_HD constexpr dim(Enum value) : dim(static_cast<std::underlying_type_t<Enum>>(value)) {}

  template <detail::size_constant Constant>
  OPCOST_HD constexpr dim(Constant /*value*/) : dim(Constant::value) {}

  OPCOST_HD constexpr std::int64_t value() const { return value_; }
  OPCOST_HD constexpr operator std::int64_t() const { return value_; }

 private:
  std::int64_t value_;
};

namespace detail {

template <class T>
concept size_like = integer<T> || std::is_same_v<T, dim>;

template <class T>
concept size_source = size_like<T> || size_enum<T> || size_constant<T>;

/// Operands that would otherwise reach the built-in, wrapping operators.
template <class A, class B>
concept dim_operands = size_like<A> && size_like<B> && !(integer<A> && integer<B>);

/// Stands for a required field that a parser has yet to fill.
inline constexpr std::int64_t unset = INT64_MIN;

OPCOST_HD constexpr dim min(dim a, dim b) { return a < b ? a : b; }
OPCOST_HD constexpr dim max(dim a, dim b) { return a < b ? b : a; }

}  // namespace detail

template <class A, class B>
  requires detail::dim_operands<A, B>
OPCOST_HD constexpr dim operator+(A left, B right) {
  const std::int64_t a = dim{left};
  const std::int64_t b = dim{right};
  if (b > 0 ? a > INT64_MAX - b : a < INT64_MIN - b) fail("dim: a sum of sizes overflows 2^63");
  return a + b;
}

template <class A, class B>
  requires detail::dim_operands<A, B>
OPCOST_HD constexpr dim operator-(A left, B right) {
  const std::int64_t a = dim{left};
  const std::int64_t b = dim{right};
  if (b < 0 ? a > INT64_MAX + b : a < INT64_MIN + b) fail("dim: a difference overflows 2^63");
  return a - b;
}

/// Rounds up. `size` must not be negative.
OPCOST_HD constexpr dim ceil_div(dim size, dim step) {
  if (size < 0 || step <= 0) fail("ceil_div: needs a size of 0 or more and a step of 1 or more");
  return size / step + (size % step != 0 ? 1 : 0);
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
