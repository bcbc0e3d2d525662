#pragma once

#include <opcost/calibrate/timing_row.hpp>
#include <opcost/import/detail/nccl_reader.hpp>
#include <opcost/import/detail/timing_reader.hpp>
#include <opcost/import/text_file.hpp>
#include <string>
#include <string_view>

namespace opcost {

/// A timing table from CSV text, whose columns are in docs/calibration.md, or from the output of
/// nccl-tests. Errors give `name`, the line and the column.
inline timing_table parse_timings(std::string_view text, const std::string& name = "timings") {
  if (detail::nccl_text::is_nccl_output(text))
    return detail::nccl_text::output_reader{name}.read(text);
  return detail::timing_csv::table_reader{text, name}.read();
}

/// From a file, or from standard input for `-`.
inline timing_table read_timings(const std::string& path) {
  return parse_timings(read_text_file(path), path);
}

}  // namespace opcost
