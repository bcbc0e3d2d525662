#pragma once

#include <algorithm>
#include <cmath>
#include <opcost/calibrate/detail/fit_constants.hpp>
#include <opcost/calibrate/detail/least_squares.hpp>
#include <opcost/latency/fitting.hpp>
#include <optional>
#include <vector>

// A trace of one model has a handful of shapes of each kind. They cannot fix two dozen constants,
// but they can say how much slower or faster this GPU is than borrowed constants expect.

namespace opcost::detail::fitting {

/// A lender's constants under the key and launch mode that are `wanted`.
inline kernel_fit adapted(const kernel_fit& lent, const kernel_fit& wanted, const device& target) {
  kernel_fit fit = lent;
  // What the lender's timings covered counts only for kernels of the same kind.
  fit.features = wanted.features | (latency::same_key(fit, wanted) ? fit.features : 0);
  fit.group = wanted.group;
  fit.type = wanted.type;
  fit.stored_type = wanted.stored_type;
  fit.library = wanted.library;
  fit.rows = wanted.rows;
  fit.launch = wanted.launch;
  const latency_constant& fixed = constants_of(fit.group, target).front();
  fit.constants[0] = std::clamp(to_four_digits(latency::fixed_us_in(fit.launch, lent, target)),
                                fixed.least, fixed.most);
  return fit;
}

/// The shipped constants nearest to the group. Nothing on a CPU.
inline std::optional<kernel_fit> borrowed_fit(const sample_group& group, const device& target) {
  const kernel_fit* nearest = group.samples.front().op.nearest_fit(target, latency::lenders).fit;
  if (nearest == nullptr) return std::nullopt;
  return adapted(*nearest, group.fit, target);
}

/// More than a factor of four means that the borrowed constants do not describe these kernels.
inline constexpr latency_constant scale_limits{"scale", 1, 0.25, 4};

/// Fits `scale` alone.
inline kernel_fit fit_scale(kernel_fit fit, const std::vector<const sample*>& samples,
                            const device& target) {
  constexpr double prior_weight = 0.03;
  std::vector<double> free{0};
  minimize(free, samples.size() + 1, [&](std::span<const double> x, std::span<double> residuals) {
    fit.scale = to_constant(x[0], scale_limits);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      residuals[i] = robust_residual(predicted_us(*samples[i], fit, target), samples[i]->us);
    }
    residuals.back() = prior_weight * x[0];
  });
  fit.scale = to_four_digits(to_constant(free[0], scale_limits));
  return fit;
}

}  // namespace opcost::detail::fitting
