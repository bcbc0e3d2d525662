#pragma once

#include <opcost/calibrate/timing_row.hpp>
#include <opcost/device/profile.hpp>
#include <string>
#include <vector>

#include "hot_loops.hpp"

// The steps that `calibrate` and `validate` share. Each writes its notes to standard error.

namespace opcost::cli {

timing_table timings_from(const std::vector<std::string>& paths);

/// The limits that the table states for a device, or that its name implies.
maybe<device> limits_known(const timing_table& timings, const std::string& name);

/// The device's name, its limits and its launch cost, for people. `reached` may be null.
std::string machine_text(const profile& fitted, const device* reached);

}  // namespace opcost::cli
