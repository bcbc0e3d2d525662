#pragma once

#include <functional>
#include <opcost/core/config.hpp>
#include <span>
#include <unsupported/Eigen/LevenbergMarquardt>
#include <vector>

// The only file that includes Eigen.

namespace opcost::detail::fitting {

using residual_function = std::function<void(std::span<const double> x, std::span<double> out)>;

class least_squares_problem : public Eigen::DenseFunctor<double> {
 public:
  least_squares_problem(int unknowns, int residuals, residual_function function)
      : DenseFunctor(unknowns, residuals), function_(std::move(function)) {}

  int operator()(const Eigen::VectorXd& x, Eigen::VectorXd& out) const {
    function_({x.data(), static_cast<std::size_t>(x.size())},
              {out.data(), static_cast<std::size_t>(out.size())});
    return 0;
  }

  /// Forward differences with a wide step, which sees across the kinks where a formula switches
  /// from one tile to the next. Eigen's `NumericalDiff` scales its step by x, which starts near 0.
  int df(const Eigen::VectorXd& x, Eigen::MatrixXd& jacobian) const {
    constexpr double step = 0.01;
    Eigen::VectorXd here(values());
    Eigen::VectorXd there(values());
    (*this)(x, here);
    for (Eigen::Index i = 0; i < x.size(); ++i) {
      Eigen::VectorXd moved = x;
      moved[i] += step;
      (*this)(moved, there);
      jacobian.col(i) = (there - here) / step;
    }
    return 0;
  }

 private:
  residual_function function_;
};

/// Moves `x`, whose entries should be of order 1, to a local minimum of the residuals' norm, and
/// returns that norm.
inline double minimize(std::vector<double>& x, std::size_t residuals, residual_function function) {
  const auto unknowns = static_cast<int>(x.size());
  least_squares_problem problem{unknowns, static_cast<int>(residuals), std::move(function)};
  Eigen::LevenbergMarquardt<least_squares_problem> optimiser{problem};
  // Eigen's own scaling would fling a constant that the timings hardly touch to its limit.
  optimiser.setExternalScaling(true);
  optimiser.diag().setOnes(unknowns);
  optimiser.setFactor(0.3);
  optimiser.setFtol(1e-4);
  optimiser.setMaxfev(50);
  Eigen::VectorXd point = Eigen::Map<const Eigen::VectorXd>(x.data(), unknowns);
  optimiser.minimize(point);
  x.assign(point.begin(), point.end());
  return optimiser.fnorm();
}

}  // namespace opcost::detail::fitting
