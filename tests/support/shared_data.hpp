#pragma once

#include <doctest/doctest.h>
#include <unistd.h>

#include <cstdlib>
#include <optional>
#include <string>

namespace opcost::testing {

/// The path of a file of reference data, which is not part of the project. Where it is absent,
/// says so and gives nothing, and the test returns.
inline std::optional<std::string> shared_file(const std::string& name) {
  const char* folder = std::getenv("OPCOST_SHARED_DIR");
  const std::string path = std::string{folder != nullptr ? folder : "../shared"} + "/" + name;
  if (::access(path.c_str(), R_OK) == 0) return path;
  MESSAGE("skipped: no reference data at ", path);
  return std::nullopt;
}

}  // namespace opcost::testing
