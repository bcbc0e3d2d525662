#pragma once

#include <unistd.h>

#include <cstdlib>
#include <string>
#include <support/needs.hpp>

namespace opcost::testing {

/// The path of a file of reference data, which is not part of the project.
inline std::string shared_file(const std::string& name) {
  const char* folder = std::getenv("OPCOST_SHARED_DIR");
  return std::string{folder != nullptr ? folder : "../shared"} + "/" + name;
}

/// For a case that reads that file or folder: `TEST_CASE("..." * needs_shared("devices.csv"))`.
inline requirement needs_shared(const std::string& name) {
  return {"the reference data in ../shared", ::access(shared_file(name).c_str(), R_OK) == 0};
}

}  // namespace opcost::testing
