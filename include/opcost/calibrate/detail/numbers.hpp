#pragma once

#include <algorithm>
#include <cmath>
#include <opcost/measure/timing.hpp>
#include <vector>

namespace opcost::detail::fitting {

/// `values` must not be empty.
inline double quantile(std::vector<double> values, double share) {
  std::sort(values.begin(), values.end());
  return quantile_of_sorted(values, share);
}

/// Four digits are far finer than the fit, and make a profile read back exactly as it was written.
inline double to_four_digits(double value) {
  if (!(value > 0)) return value;
  const double digits = 3 - std::floor(std::log10(value));
  const double scale = std::pow(10.0, std::abs(digits));
  return digits > 0 ? std::round(value * scale) / scale : std::round(value / scale) * scale;
}

}  // namespace opcost::detail::fitting
