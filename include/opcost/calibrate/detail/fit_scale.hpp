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

/// The shipped constants nearest to the group, under its key and launch mode. Nothing on a CPU.
inline std::optional<kernel_fit> borrowed_fit(const sample_group& group, const device& target) {
  const kernel_fit* nearest = group.samples.front().op.nearest_shipped_fit(target);
  if (nearest == nullptr) return std::nullopt;
  kernel_fit fit = *nearest;
  // What the lender's timings covered counts only for kernels of the same kind.
  fit.features = group.fit.features | (latency::same_key(fit, group.fit) ? fit.features : 0);
  fit.group = group.fit.group;
  fit.type = group.fit.type;
  fit.stored_type = group.fit.stored_type;
  fit.library = group.fit.library;
  fit.rows = group.fit.rows;
  fit.launch = group.fit.launch;
  const latency_constant& fixed = constants_of(fit.group, target).front();
  fit.constants[0] = std::clamp(to_four_digits(latency::fixed_us_in(fit.launch, *nearest, target)),
                                fixed.least, fixed.most);
  return fit;
}

/// Fits `scale` alone. It stays within a factor of four, since more means that the borrowed
/// constants do not describe these kernels.
inline kernel_fit fit_scale(kernel_fit fit, const std::vector<const sample*>& samples,
                            const device& target) {
  constexpr latency_constant limits{"scale", 1, 0.25, 4};
  constexpr double prior_weight = 0.03;
  std::vector<double> free{0};
  minimize(free, samples.size() + 1, [&](std::span<const double> x, std::span<double> residuals) {
    fit.scale = to_constant(x[0], limits);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      residuals[i] = robust_residual(predicted_us(*samples[i], fit, target), samples[i]->us);
    }
    residuals.back() = prior_weight * x[0];
  });
  fit.scale = to_four_digits(to_constant(free[0], limits));
  return fit;
}

}  // namespace opcost::detail::fitting
