#pragma once

#include <algorithm>
#include <cmath>
#include <opcost/calibrate/detail/least_squares.hpp>
#include <opcost/calibrate/detail/numbers.hpp>
#include <opcost/calibrate/detail/samples.hpp>
#include <vector>

namespace opcost::detail::fitting {

// The optimiser's unknowns are free. Each maps onto its constant's limits, on a logarithmic scale.

inline double to_constant(double free, const latency_constant& spec) {
  return spec.least * std::pow(spec.most / spec.least, 1 / (1 + std::exp(-free)));
}

inline double to_free(double value, const latency_constant& spec) {
  const double share = std::log(value / spec.least) / std::log(spec.most / spec.least);
  return std::log(share / (1 - share));
}

/// Its square grows as the square of the log ratio up to 5%, and linearly beyond, so that a few
/// shapes on which the library picked a poor kernel do not bend the rest.
inline double robust_residual(double predicted, double measured) {
  constexpr double knee = 0.05;
  const double off = std::log(predicted / measured);
  return off * std::sqrt(2 / (1 + std::sqrt(1 + off * off / (knee * knee))));
}

/// More rows than this change the constants by less than their noise.
inline constexpr std::size_t most_fitted_rows = 2000;

inline std::vector<const sample*> thinned(const std::vector<const sample*>& samples) {
  if (samples.size() <= most_fitted_rows) return samples;
  std::vector<const sample*> kept;
  for (std::size_t i = 0; i < most_fitted_rows; ++i) {
    kept.push_back(samples[i * samples.size() / most_fitted_rows]);
  }
  return kept;
}

/// Fits from the formula's starting values, never from shipped constants: those have seen the
/// shapes that cross-validation leaves out.
inline kernel_fit fit_constants(kernel_fit fit, const std::vector<const sample*>& all,
                                const device& target) {
  // Holds a constant near its starting value until the timings outweigh it. A CPU's are noisier.
  const double prior_weight = target.vendor == vendor::cpu ? 0.2 : 0.08;
  const std::vector<const sample*> samples = thinned(all);
  const auto specs = constants_of(fit.group, target);
  std::vector<double> prior;
  for (const latency_constant& spec : specs) prior.push_back(to_free(spec.start, spec));

  // Every formula's first constant is its fixed cost, which ranges too widely for one start.
  const auto faster = [](const sample* a, const sample* b) { return a->us < b->us; };
  const double fastest = (*std::min_element(samples.begin(), samples.end(), faster))->us;
  prior[0] = to_free(std::clamp(0.8 * fastest, 2 * specs[0].least, specs[0].most / 2), specs[0]);

  std::vector<double> free = prior;
  minimize(free, samples.size() + specs.size(),
           [&](std::span<const double> x, std::span<double> residuals) {
             for (std::size_t i = 0; i < specs.size(); ++i) {
               fit.constants[i] = to_constant(x[i], specs[i]);
               residuals[samples.size() + i] = prior_weight * (x[i] - prior[i]);
             }
             for (std::size_t i = 0; i < samples.size(); ++i) {
               residuals[i] =
                   robust_residual(predicted_us(*samples[i], fit, target), samples[i]->us);
             }
           });
  for (std::size_t i = 0; i < specs.size(); ++i) {
    fit.constants[i] = to_four_digits(to_constant(free[i], specs[i]));
  }
  return fit;
}

}  // namespace opcost::detail::fitting
