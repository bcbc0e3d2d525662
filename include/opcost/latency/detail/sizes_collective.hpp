#pragma once

#include <array>
#include <opcost/ops/collective.hpp>

namespace opcost::detail::latency {

/// A collective on a device's links. Rates are one rank's, in bytes per microsecond.
struct collective_sizes {
  collective_kind kind = collective_kind::all_reduce;
  double bytes = 0;
  double ranks = 1;
  double nodes = 1;
  double local = 1;  ///< Ranks in the fullest node.
  double link = 0;
  double network = 0;
  double adapters = 1;  ///< Of the node with the fewest ranks, each of which brings its own.
  double bound_us = 0;

  /// Rows that share this are left out of a fit together.
  constexpr std::array<double, 3> layer() const { return {bytes}; }
};

}  // namespace opcost::detail::latency
