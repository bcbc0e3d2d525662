#pragma once

#include <opcost/calibrate/timing_row.hpp>
#include <opcost/import/detail/timing_reader.hpp>
#include <opcost/import/text_file.hpp>
#include <string>
#include <string_view>

namespace opcost {

/// A timing table from CSV text; docs/calibration.md has the columns. Errors give `name`, the line
/// and the column.
inline timing_table parse_timings(std::string_view text, const std::string& name = "timings") {
  return detail::timing_csv::table_reader{text, name}.read();
}

/// From a file, or from standard input for `-`.
inline timing_table read_timings(const std::string& path) {
  return parse_timings(read_text_file(path), path);
}

}  // namespace opcost
