#pragma once

#include <opcost/calibrate/timing_row.hpp>
#include <opcost/core/spelling.hpp>
#include <opcost/device/board.hpp>
#include <string>

namespace opcost::detail::fitting {

/// Whether two names are of one device, as two spellings, or an id and a driver's name, may be.
inline bool same_device_name(const std::string& a, const std::string& b) {
  using id = decltype(device::id);  // Which cuts a long name short.
  if (a == b || same_name(id{a.c_str()}.c_str(), id{b.c_str()}.c_str())) return true;
  const device* listed = find_device(a.c_str());
  return listed != nullptr && listed == find_device(b.c_str());
}

/// The limits that the table states for a device; null if it states none.
inline const device* stated_device(const timing_table& timings, const std::string& name) {
  for (const device& stated : timings.devices) {
    if (same_device_name(name, stated.id.c_str())) return &stated;
  }
  return nullptr;
}

/// What is known of a table's device: the limits that the table states, or else those that
/// `match_board` finds from its name and its stated properties, with the note of what it assumed.
inline board_match known_device(const timing_table& timings, const std::string& name) {
  const device* stated = stated_device(timings, name);
  if (stated == nullptr) return match_board({name.c_str()});
  if (stated->vendor == vendor::cpu || stated->peaks.highest() || stated->bandwidth)
    return {.limits = *stated};
  board_match found =
      match_board({name.c_str(), stated->sm_count, stated->memory, stated->compute_capability});
  if (!found.limits) found.limits = *stated;
  return found;
}

}  // namespace opcost::detail::fitting
