#pragma once

#include <cmath>
#include <cstdint>
#include <opcost/core/config.hpp>
#include <type_traits>

// The formulas' arithmetic. Before C++26 <cmath> cannot be used in constant expressions, so there
// series stand in for it.

namespace opcost::detail::latency {

inline constexpr double log_of_two = 0.6931471805599453;

/// For x above 0, by the series of artanh.
constexpr double log_by_series(double x) {
  int doublings = 0;
  for (; x > 1.5; x /= 2) ++doublings;
  for (; x < 0.75; x *= 2) --doublings;
  const double ratio = (x - 1) / (x + 1);
  double sum = 0;
  for (int odd = 15; odd > 0; odd -= 2) sum = sum * ratio * ratio + 1.0 / odd;
  return doublings * log_of_two + 2 * ratio * sum;
}

constexpr double exp_by_series(double x) {
  double factor = 1;
  for (; x > log_of_two; x -= log_of_two) factor *= 2;
  for (; x < 0; x += log_of_two) factor /= 2;
  double sum = 1;
  for (int term = 14; term > 0; --term) sum = 1 + sum * x / term;
  return factor * sum;
}

/// For a base of 0 or more. At run time it is in single precision, which is twice as fast.
constexpr double rough_power(double base, double exponent) {
  if (!std::is_constant_evaluated()) {
    return std::pow(static_cast<float>(base), static_cast<float>(exponent));
  }
  if (base <= 0) return exponent == 0 ? 1 : 0;
  return exp_by_series(exponent * log_by_series(base));
}

constexpr double square_root(double x) {
  return std::is_constant_evaluated() ? rough_power(x, 0.5) : std::sqrt(x);
}

/// The least power of two that is x or more, and at least 1.
constexpr double power_of_two_from(double x) {
  double power = 1;
  while (power < x) power *= 2;
  return power;
}

/// For x above 0; `std::ceil` is a library call on baseline x86-64. The slack forgives a rounded
/// quotient.
constexpr double round_up(double x) {
  if (x >= 1e11) return x;
  return static_cast<double>(static_cast<std::int64_t>(x * (1 - 1e-12)) + 1);
}

constexpr double round_up(double x, double step) { return round_up(x / step) * step; }

/// The p-norm: the sum at p = 1, the maximum as p grows.
constexpr double smooth_max(double a, double b, double p) {
  const double larger = a < b ? b : a;
  const double smaller = a < b ? a : b;
  if (50 * smaller <= larger && p >= 3) return larger;  // Within 3 parts in a million.
  if (larger <= 0) return 0;
  return larger * rough_power(1 + rough_power(smaller / larger, p), 1 / p);
}

constexpr double smooth_max(double a, double b) { return square_root(a * a + b * b); }

/// Rises from 0 to 1 as x^Power / (1 + x^Power), for a power of two.
template <int Power>
constexpr double smooth_step(double x) {
  if (x > 1e6) x = 1e6;
  for (int power = 1; power < Power; power *= 2) x *= x;
  return x / (1 + x);
}

}  // namespace opcost::detail::latency
