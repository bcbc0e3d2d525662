#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <opcost/core/dim.hpp>
#include <opcost/core/error.hpp>
#include <random>

namespace opcost::suite {

/// Draws sizes for dynamic shapes. A seed gives the same ones with any standard library.
class shape_sampler {
 public:
  shape_sampler(double range, std::uint64_t seed) : range_(range), random_(seed) {
    if (!(range >= 1)) throw error("shape_sampler: the range must be at least 1");
  }

  /// Uniform from `size / range`, rounded up, to `size`.
  dim operator()(dim size) {
    if (size <= 1) return size;
    const double lowest = std::ceil(static_cast<double>(size.value()) / range_);
    const auto least = std::max<std::int64_t>(std::llround(lowest), 1);
    if (least >= size) return size;
    const auto choices = static_cast<std::uint64_t>(size.value() - least + 1);
    return least + static_cast<std::int64_t>(random_() % choices);
  }

 private:
  double range_;
  std::mt19937_64 random_;
};

}  // namespace opcost::suite
