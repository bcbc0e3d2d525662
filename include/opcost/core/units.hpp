#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/count.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

namespace unit {
struct flop;
struct mac;
struct byte;
}  // namespace unit

/// An exact amount of one unit. Amounts of different units neither add nor compare.
template <class Unit>
struct amount {
  count value{};

  OPCOST_HD constexpr double to_double() const { return value.to_double(); }

  constexpr bool operator==(const amount&) const = default;
  OPCOST_HD friend constexpr bool operator<(amount a, amount b) { return a.value < b.value; }
  OPCOST_HD friend constexpr bool operator>(amount a, amount b) { return a.value > b.value; }
  OPCOST_HD friend constexpr bool operator<=(amount a, amount b) { return a.value <= b.value; }
  OPCOST_HD friend constexpr bool operator>=(amount a, amount b) { return a.value >= b.value; }

  OPCOST_HD friend constexpr amount operator+(amount a, amount b) { return {a.value + b.value}; }
  OPCOST_HD friend constexpr amount operator-(amount a, amount b) { return {a.value - b.value}; }
  OPCOST_HD friend constexpr amount operator*(count times, amount a) { return {times * a.value}; }
  OPCOST_HD friend constexpr amount operator*(amount a, count times) { return {a.value * times}; }
  OPCOST_HD constexpr amount& operator+=(amount other) { return *this = *this + other; }
};

using flops = amount<unit::flop>;
using macs = amount<unit::mac>;  ///< Multiply-adds: one is two FLOPs.
using bytes = amount<unit::byte>;

struct duration {
  double seconds = 0;

  OPCOST_HD static constexpr duration from_us(double microseconds) { return {microseconds / 1e6}; }
  OPCOST_HD static constexpr duration from_ms(double milliseconds) { return {milliseconds / 1e3}; }
  OPCOST_HD constexpr double us() const { return seconds * 1e6; }
  OPCOST_HD constexpr double ms() const { return seconds * 1e3; }

  constexpr bool operator==(const duration&) const = default;
  OPCOST_HD constexpr bool operator<(duration other) const { return seconds < other.seconds; }
  OPCOST_HD constexpr bool operator>(duration other) const { return seconds > other.seconds; }
  OPCOST_HD constexpr bool operator<=(duration other) const { return seconds <= other.seconds; }
  OPCOST_HD constexpr bool operator>=(duration other) const { return seconds >= other.seconds; }

  OPCOST_HD constexpr duration operator+(duration other) const { return {seconds + other.seconds}; }
  OPCOST_HD constexpr duration operator-(duration other) const { return {seconds - other.seconds}; }
  OPCOST_HD constexpr duration operator*(double factor) const { return {seconds * factor}; }
  OPCOST_HD constexpr duration operator/(double divisor) const { return {seconds / divisor}; }
  OPCOST_HD constexpr double operator/(duration other) const { return seconds / other.seconds; }
  OPCOST_HD friend constexpr duration operator*(double factor, duration a) { return a * factor; }
  OPCOST_HD constexpr duration& operator+=(duration other) { return *this = *this + other; }
};

/// Prefixes are decimal, as on datasheets.
template <class Unit>
struct rate {
  double per_second = 0;

  OPCOST_HD constexpr double giga() const { return per_second / 1e9; }
  OPCOST_HD constexpr double tera() const { return per_second / 1e12; }

  constexpr bool operator==(const rate&) const = default;
  OPCOST_HD constexpr bool operator<(rate other) const { return per_second < other.per_second; }
  OPCOST_HD constexpr bool operator>(rate other) const { return per_second > other.per_second; }
  OPCOST_HD constexpr double operator/(rate other) const { return per_second / other.per_second; }
};

using flop_rate = rate<unit::flop>;
using byte_rate = rate<unit::byte>;

template <class Unit>
OPCOST_HD constexpr rate<Unit> operator/(amount<Unit> work, duration time) {
  if (!(time.seconds > 0)) fail("a rate needs a time above zero");
  return {work.to_double() / time.seconds};
}

template <class Unit>
OPCOST_HD constexpr duration operator/(amount<Unit> work, rate<Unit> speed) {
  if (!(speed.per_second > 0)) fail("a time needs a rate above zero");
  return {work.to_double() / speed.per_second};
}

inline namespace literals {

OPCOST_HD constexpr flops operator""_flops(unsigned long long n) { return {n}; }
OPCOST_HD constexpr bytes operator""_B(unsigned long long n) { return {n}; }
OPCOST_HD constexpr bytes operator""_KiB(unsigned long long n) { return {count{n} * 1024}; }
OPCOST_HD constexpr bytes operator""_MiB(unsigned long long n) { return n * 1024_KiB; }
OPCOST_HD constexpr bytes operator""_GiB(unsigned long long n) { return n * 1024_MiB; }
OPCOST_HD constexpr duration operator""_s(unsigned long long n) { return {static_cast<double>(n)}; }
OPCOST_HD constexpr duration operator""_ms(unsigned long long n) { return operator""_s(n) / 1e3; }
OPCOST_HD constexpr duration operator""_us(unsigned long long n) { return operator""_s(n) / 1e6; }

}  // namespace literals

}  // namespace opcost::inline OPCOST_ERROR_MODE
