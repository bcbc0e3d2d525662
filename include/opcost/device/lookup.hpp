#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/error.hpp>
#include <opcost/core/spelling.hpp>
#include <opcost/device/datasheets.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

namespace detail {

/// Whole names only: "NVIDIA L4" begins "NVIDIA L40S".
constexpr bool has_driver_name(const device& candidate, const char* name) {
  decltype(device::driver_names) entry;
  for (const char* letter = candidate.driver_names.c_str();; ++letter) {
    if (*letter != '|' && *letter != '\0') {
      entry.push_back(*letter);
      continue;
    }
    if (!entry.empty() && same_name(entry.c_str(), name)) return true;
    if (*letter == '\0') return false;
    entry = {};
  }
}

[[noreturn]] inline void unknown_device(const char* name, const char* rule) {
  nearest_names nearest{name};
  for (const device& candidate : datasheets)
    nearest.consider(candidate.id.c_str(), candidate.driver_names.c_str());
  message text{rule};
  text << " '" << fixed_text<200>{name}.c_str() << "'" << nearest.hint().c_str();
  text
      << "; `opcost devices` lists the known ones, and `opcost calibrate -o FILE` writes a profile "
         "of any other";
  fail(text.c_str());
}

}  // namespace detail

/// By id or by the driver's name, ignoring case, spaces, hyphens and underscores. Null if unknown.
constexpr const device* find_device(const char* name) {
  for (const device& candidate : datasheets) {
    if (detail::same_name(candidate.id.c_str(), name)) return &candidate;
  }
  for (const device& candidate : datasheets) {
    if (detail::has_driver_name(candidate, name)) return &candidate;
  }
  return nullptr;
}

/// Also compares the SM count: a partition of a GPU has its name but not its limits.
constexpr const device* find_device(const char* name, int sm_count) {
  const device* found = find_device(name);
  return found != nullptr && found->sm_count.value_or(sm_count) == sm_count ? found : nullptr;
}

/// As `find_device`, but an unknown name is an error that lists the nearest ids.
constexpr const device& device_named(const char* name) {
  const device* found = find_device(name);
  if (found == nullptr) detail::unknown_device(name, "unknown device");
  return *found;
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
