#pragma once

#include <doctest/doctest.h>

#include <opcost/suite/detail/check.hpp>

namespace opcost::testing {

inline elementwise<> step_on(const shape& x, pointwise function, const maybe<shape>& y = {}) {
  return {.function = function, .x = x, .y = y, .type = dtype::f32};
}

/// Checks the chain's output, and returns how many groups of steps it runs as.
inline std::size_t checked_groups(backend& kernels, const chain& linked, bool fused = true) {
  const pass_list passes{{.steps = linked, .fused = fused}};
  const suite::detail::check_result result = suite::detail::check_pass(kernels, passes.front());
  REQUIRE(result.outcome.has_value());
  CHECK(result.outcome->error <= result.outcome->tolerance);
  return kernels.prepare_loop({passes}).groups.at(0).size();
}

}  // namespace opcost::testing
