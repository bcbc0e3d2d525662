#pragma once

// The controls of a stand-in for NVML. It is a shared library under NVML's own name. The tests are
// linked with it, so it is the one that `dlopen` finds, even beside a real driver.

#include <cstddef>
#include <set>
#include <string>
#include <vector>

namespace fake {

struct clock_reading {
  unsigned long long reasons = 0;
  unsigned sm_mhz = 1980;
};

/// What NVML says of the one GPU that it knows. `boot` resets it.
struct sensors {
  std::string bus_id = "0000:1B:00.0";  ///< That of the fake runtime's GPU 0.
  /// Each query of the reasons moves on to the next, and the last one stays.
  std::vector<clock_reading> readings{clock_reading{}};
  unsigned default_sm_mhz = 1600;
  unsigned max_sm_mhz = 2000;
  unsigned processes = 1;           ///< The caller is one of them.
  std::set<std::string> refused{};  ///< These functions answer that they are not supported.

  std::size_t readings_taken = 0;
};

sensors& nvml();

/// Since the process began.
std::size_t nvml_starts();

}  // namespace fake
