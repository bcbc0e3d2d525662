#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/dim.hpp>
#include <opcost/core/shape.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

namespace detail {

/// A per-dimension setting of a convolution or pooling; a single value serves every dimension.
OPCOST_HD constexpr dim along(const shape& setting, int axis) {
  return setting[setting.rank() == 1 ? 0 : axis];
}

OPCOST_HD constexpr bool serves(const shape& setting, const shape& input) {
  return setting.rank() == 1 || setting.rank() == input.rank();
}

/// The setting written out for each dimension of `input`.
OPCOST_HD constexpr shape per_axis(const shape& setting, const shape& input) {
  shape result;
  for (int axis = 0; axis < input.rank(); ++axis) result.push_back(along(setting, axis));
  return result;
}

/// The stretch of input under a dilated kernel.
OPCOST_HD constexpr dim reach(dim kernel, dim dilation) {
  return ((kernel - 1) * dilation).to_dim() + 1;
}

}  // namespace detail

}  // namespace opcost::inline OPCOST_ERROR_MODE
