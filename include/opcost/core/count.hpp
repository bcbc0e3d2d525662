#pragma once

#include <cstdint>
#include <opcost/core/config.hpp>
#include <opcost/core/dim.hpp>
#include <opcost/core/error.hpp>
#include <opcost/core/fixed_text.hpp>
#include <type_traits>

namespace opcost::inline OPCOST_ERROR_MODE {

/// An unsigned 128-bit integer that fails instead of wrapping. 64 bits are too few: one training
/// step of a 405B model on 16M tokens exceeds 2^64 FLOPs.
class count {
 public:
  constexpr count() = default;

  template <integer Integer>
  OPCOST_HD constexpr count(Integer value) : low_(static_cast<std::uint64_t>(value)) {
    if constexpr (std::is_signed_v<Integer>) {
      if (value < 0) fail("count: a count must not be negative");
    }
  }
  OPCOST_HD constexpr count(dim size) : count(size.value()) {}

  OPCOST_HD static constexpr count from_halves(std::uint64_t high, std::uint64_t low) {
    count result;
    result.high_ = high;
    result.low_ = low;
    return result;
  }

  OPCOST_HD constexpr std::uint64_t high() const { return high_; }
  OPCOST_HD constexpr std::uint64_t low() const { return low_; }

  OPCOST_HD constexpr double to_double() const {
    return static_cast<double>(high_) * 0x1p64 + static_cast<double>(low_);
  }
  OPCOST_HD constexpr dim to_dim() const {
    if (high_ != 0 || low_ > INT64_MAX) fail("count: a product overflows 2^63, the largest size");
    return low_;
  }

  constexpr bool operator==(const count&) const = default;
  OPCOST_HD friend constexpr bool operator<(count a, count b) {
    return a.high_ != b.high_ ? a.high_ < b.high_ : a.low_ < b.low_;
  }
  OPCOST_HD friend constexpr bool operator>(count a, count b) { return b < a; }
  OPCOST_HD friend constexpr bool operator<=(count a, count b) { return !(b < a); }
  OPCOST_HD friend constexpr bool operator>=(count a, count b) { return !(a < b); }

  OPCOST_HD friend constexpr count operator+(count a, count b) {
    const std::uint64_t low = a.low_ + b.low_;
    const count sum = from_halves(a.high_ + b.high_ + (low < a.low_ ? 1U : 0U), low);
    if (sum < a) fail("count: a sum overflows 2^128");
    return sum;
  }

  OPCOST_HD friend constexpr count operator-(count a, count b) {
    if (a < b) fail("count: a difference must not be negative");
    return wrapping_difference(a, b);
  }

  OPCOST_HD friend constexpr count operator*(count a, count b) {
    if ((a.high_ | b.high_) == 0) return full_product(a.low_, b.low_);
    return wide_product(a, b);
  }

  /// Rounds down.
  OPCOST_HD friend constexpr count operator/(count a, count b) {
    if (b == count{}) fail("count: division by zero");
    if ((a.high_ | b.high_) == 0) return a.low_ / b.low_;
    return wide_quotient(a, b);
  }

  OPCOST_HD friend constexpr count operator%(count a, count b) { return a - a / b * b; }

  OPCOST_HD constexpr count& operator+=(count other) { return *this = *this + other; }
  OPCOST_HD constexpr count& operator-=(count other) { return *this = *this - other; }
  OPCOST_HD constexpr count& operator*=(count other) { return *this = *this * other; }

 private:
  OPCOST_HD static constexpr count wrapping_difference(count a, count b) {
    return from_halves(a.high_ - b.high_ - (a.low_ < b.low_ ? 1U : 0U), a.low_ - b.low_);
  }

  OPCOST_HD static constexpr count full_product(std::uint64_t a, std::uint64_t b) {
#if defined(__SIZEOF_INT128__)
    const __uint128_t product = static_cast<__uint128_t>(a) * b;
    return from_halves(static_cast<std::uint64_t>(product >> 64U), a * b);
#else
    constexpr std::uint64_t half = 0xffffffffU;
    const std::uint64_t middle = (a >> 32U) * (b & half) + (((a & half) * (b & half)) >> 32U);
    const std::uint64_t carry = (a & half) * (b >> 32U) + (middle & half);
    return from_halves((a >> 32U) * (b >> 32U) + (middle >> 32U) + (carry >> 32U), a * b);
#endif
  }

  OPCOST_COLD OPCOST_HD static constexpr count wide_product(count a, count b) {
    const count cross =
        a.high_ != 0 ? full_product(a.high_, b.low_) : full_product(a.low_, b.high_);
    const count base = full_product(a.low_, b.low_);
    const std::uint64_t high = base.high_ + cross.low_;
    const bool wraps = (a.high_ != 0 && b.high_ != 0) || cross.high_ != 0 || high < base.high_;
    if (wraps) fail("count: a product overflows 2^128");
    return from_halves(high, base.low_);
  }

  OPCOST_COLD OPCOST_HD static constexpr count wide_quotient(count a, count b) {
    // Long division: `a` shifts out into `rest` while the quotient's bits shift in behind it.
    count rest;
    for (int bit = 0; bit < 128; ++bit) {
      rest = from_halves(rest.high_ << 1U | rest.low_ >> 63U, rest.low_ << 1U | a.high_ >> 63U);
      a = from_halves(a.high_ << 1U | a.low_ >> 63U, a.low_ << 1U);
      if (rest >= b) {
        rest = wrapping_difference(rest, b);
        a.low_ |= 1U;
      }
    }
    return a;
  }

  std::uint64_t low_ = 0;
  std::uint64_t high_ = 0;
};

template <class A, class B>
  requires detail::dim_operands<A, B>
OPCOST_HD constexpr count operator*(A a, B b) {
  return count{a} * count{b};
}

/// Every decimal digit of `value`.
OPCOST_HD constexpr fixed_text<39> to_text(count value) {
  char reversed[39]{};
  int length = 0;
  do {
    reversed[length++] = static_cast<char>('0' + (value % 10).low());
    value = value / 10;
  } while (value != 0);
  fixed_text<39> text;
  while (length > 0) text.push_back(reversed[--length]);
  return text;
}

template <int Capacity>
OPCOST_HD constexpr fixed_text<Capacity>& operator<<(fixed_text<Capacity>& text, dim size) {
  const auto bits = static_cast<std::uint64_t>(size.value());
  return text << (size < 0 ? "-" : "") << to_text(size < 0 ? ~bits + 1 : bits).c_str();
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
