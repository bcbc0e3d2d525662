#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <opcost/core/cost.hpp>
#include <random>
#include <vector>

namespace opcost::testing {

/// Arithmetic that counts itself, for loops that are the oracle of a formula.
struct tally {
  flops matrix{};
  flops vector{};

  void multiply_add(double& sum, double a, double b) {
    matrix += {2};
    sum += a * b;
  }
  /// One vector operation, which the caller has done.
  double one(double result) {
    vector += {1};
    return result;
  }
};

/// Rows of numbers between -0.5 and 0.5, or of zeros.
class grid {
 public:
  grid(int rows, int columns)
      : columns_(columns), values_(static_cast<std::size_t>(rows * columns)) {}
  grid(int rows, int columns, unsigned seed) : grid(rows, columns) {
    std::minstd_rand random{seed + 1};
    for (double& value : values_) value = static_cast<double>(random() % 1000) / 1000 - 0.5;
  }

  double& operator()(int row, int column) {
    return values_.at(static_cast<std::size_t>(std::int64_t{row} * columns_ + column));
  }
  const std::vector<double>& values() const { return values_; }
  bytes in_f32() const { return {4 * values_.size()}; }

 private:
  int columns_;
  std::vector<double> values_;
};

inline bool nearly_equal(const grid& a, const grid& b) {
  for (std::size_t i = 0; i < a.values().size(); ++i) {
    if (!(std::abs(a.values()[i] - b.values().at(i)) < 1e-9)) return false;
  }
  return true;
}

}  // namespace opcost::testing
