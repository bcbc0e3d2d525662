#pragma once

#include <opcost/device/device.hpp>
#include <opcost/device/kernel_fit.hpp>
#include <opcost/latency/detail/formulas.hpp>
#include <string_view>
#include <vector>

namespace opcost::inline OPCOST_ERROR_MODE {

/// The names of `kernel_fit::constants`, in order. CPUs and GPUs have formulas of their own.
inline std::vector<std::string_view> constant_names(kernel_group group, const device& target) {
  std::vector<std::string_view> names;
  for (const auto& spec : detail::latency::formula_of(group, target).constants) {
    names.emplace_back(spec.name);
  }
  return names;
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
