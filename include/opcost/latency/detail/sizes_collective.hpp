#pragma once

#include <array>

namespace opcost::detail::latency {

struct collective_sizes {
  /// Rows that share this are left out of a fit together.
  constexpr std::array<double, 3> layer() const { return {}; }
};

}  // namespace opcost::detail::latency
