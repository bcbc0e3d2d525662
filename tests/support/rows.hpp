#pragma once

#include <opcost/workload/aggregate.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace opcost::testing {

inline totals row_named(const std::vector<totals>& rows, const std::string& name) {
  for (const totals& row : rows) {
    if (row.name == name) return row;
  }
  throw std::runtime_error("no row is named " + name);
}

}  // namespace opcost::testing
