#pragma once

#include <array>

namespace opcost::detail::latency {

/// One device's share of a layer of routed experts.
struct experts_sizes {
  double tokens = 0;
  double hidden = 0;
  double width = 0;
  double up_matrices = 1;  ///< 2 for a gated expert.
  double experts = 0;      ///< On all devices together; so are the `pairs` of token and expert.
  double pairs = 0;
  double rows = 0;    ///< The pairs on this device.
  double active = 0;  ///< Experts on this device that get a row.
  double activation_bytes = 0;
  double passes = 1;  ///< The kernel's FLOPs over those of the forward pass.

  /// Rows that share this are left out of a fit together. Parallelism divides the width, so all
  /// shares of one model's layer have the same key.
  constexpr std::array<double, 3> layer() const { return {hidden, experts, up_matrices}; }
};

/// A recurrence over independent states, each of which is updated `steps` times in a row. The
/// kernel's `gemm` is all steps as a batch of products, with a row for each token.
struct scan_sizes {
  double key_heads = 0;
  double value_heads = 0;
  double states = 0;
  double state_elements = 0;
  double state_bytes = 0;  ///< Of all states.
  double steps = 0;
  double chunk = 0;   ///< Tokens that a step pays for; 0 for the recurrent form.
  double passes = 1;  ///< The kernel's work over that of the forward pass.

  /// Rows that share this are left out of a fit together.
  constexpr std::array<double, 3> layer() const { return {key_heads, value_heads, state_elements}; }
};

}  // namespace opcost::detail::latency
