#pragma once

#include <array>

namespace opcost::detail::latency {

struct experts_sizes {
  /// Rows that share this are left out of a fit together.
  constexpr std::array<double, 3> layer() const { return {}; }
};

struct scan_sizes {
  /// Rows that share this are left out of a fit together.
  constexpr std::array<double, 3> layer() const { return {}; }
};

}  // namespace opcost::detail::latency
