#pragma once

#include <opcost/core/spelling.hpp>
#include <opcost/device/device.hpp>
#include <opcost/device/kernel_fit.hpp>
#include <opcost/latency/detail/formulas.hpp>
#include <span>
#include <string_view>
#include <vector>

namespace opcost::inline OPCOST_ERROR_MODE {

/// What each of `kernel_fit::constants` is, in order. CPUs and GPUs have formulas of their own.
constexpr std::span<const latency_constant> constants_of(kernel_group group, const device& target) {
  return detail::latency::formula_of(group, target).constants;
}

inline std::vector<std::string_view> constant_names(kernel_group group, const device& target) {
  std::vector<std::string_view> names;
  for (const auto& constant : constants_of(group, target)) names.emplace_back(constant.name);
  return names;
}

namespace detail::latency {

/// `kernel_fit::features` by name, as a stored profile holds them.
inline std::vector<std::string_view> feature_names(unsigned bits) {
  std::vector<std::string_view> names;
  for (const kernel_feature feature : all_features) {
    if ((bits & bit_of(feature)) != 0) names.emplace_back(name_of(feature));
  }
  return names;
}

/// 0 for a name that a later release added: a feature only ever narrows a prediction's range.
constexpr unsigned feature_bit(const char* name) {
  for (const kernel_feature feature : all_features) {
    if (same_name(name, name_of(feature))) return bit_of(feature);
  }
  return 0;
}

}  // namespace detail::latency

}  // namespace opcost::inline OPCOST_ERROR_MODE
