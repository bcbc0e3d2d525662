#pragma once

#include <array>
#include <opcost/latency/detail/formula.hpp>

namespace opcost::detail::latency::gpu_experts {

inline constexpr auto constants = std::to_array<latency_constant>({
    {"fixed_us", 10, 0.2, 400, "The smallest call, launch included"},
});
using values = fitted_values<constants>;

constexpr kernel_time time(const kernel& /*work*/, const machine& /*gpu*/, values c) {
  return {.fixed = c["fixed_us"]};
}

}  // namespace opcost::detail::latency::gpu_experts
