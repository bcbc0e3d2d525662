#pragma once

#include <opcost/calibrate/timing_row.hpp>
#include <opcost/device/profile.hpp>
#include <string>
#include <vector>

// The steps that `calibrate` and `validate` share. They keep the optimiser and the timing tables,
// which are slow to compile, in one file. Each writes its notes to standard error.

namespace opcost::cli {

timing_table timings_from(const std::vector<std::string>& paths);

/// `fit` with progress, and with the time of day in the result.
profile profile_fitted_to(const std::vector<timing_row>& rows, const device& target);

/// The device's name, its limits and its launch cost, for people. `reached` may be null.
std::string machine_text(const profile& fitted, const device* reached);

}  // namespace opcost::cli
