#pragma once

#include <cstddef>
#include <opcost/report/table.hpp>
#include <opcost/trace/summary.hpp>
#include <optional>
#include <string>
#include <vector>

namespace opcost::detail {

inline std::optional<std::string> device_id(const traced_rank& rank) {
  return unless_empty(rank.target ? rank.target->id.c_str() : "");
}

inline std::optional<std::string> recorded_name(const traced_rank& rank) {
  return rank.recorded_on ? std::optional{rank.recorded_on->name} : std::nullopt;
}

/// Small utilisations keep two digits, so that they do not read as zero.
inline cell utilisation_cell(const std::optional<double>& fraction, bool lower_bound) {
  if (!fraction) return {fraction, "unknown"};
  const bool small = *fraction > 0 && *fraction < 0.01;
  return {fraction,
          (lower_bound ? "at least " : "") +
              (small ? fmt::format("{:.2g}%", 100 * *fraction) : readable_percent(*fraction))};
}

inline table named_totals_table(const std::vector<named_total>& rows, const char* heading) {
  table result{{{"name", heading, align::left}, {"calls", "calls"}, {"time_us", "time"}}};
  for (const named_total& row : rows) result.add_row({row.name, row.total.calls, row.total.time});
  return result;
}

inline table uncosted_table(const std::vector<uncosted_work>& rows) {
  table result{{{"op", "operator", align::left},
                {"reason", "reason", align::left},
                {"calls", "calls"},
                {"time_us", "time"},
                {"kernel", "kernel", align::left},
                {"cause", "cause", align::left}}};
  for (const uncosted_work& row : rows) {
    result.add_row({unless_empty(row.op), row.gap, row.total.calls, row.total.time,
                    unless_empty(row.kernel), unless_empty(row.cause)});
  }
  return result;
}

inline table ranks_table(const trace_summary& trace) {
  table result{{{"rank", "rank"},
                {"file", ""},
                {"device", ""},
                {"device_name", ""},
                {"truncated", ""},
                {"steps", "steps"},
                {"kernels", ""},
                {"kernel_us", ""},
                {"window_us", "window"},
                {"busy_us", ""},
                {"compute_us", "compute"},
                {"idle_us", "idle"},
                {"communication_us", "communication"},
                {"exposed_communication_us", "not hidden"},
                {"mfu", "MFU"},
                {"hfu", "HFU"},
                {"", "file", align::left}}};
  for (const traced_rank& rank : trace.ranks) {
    const trace_figures& own = rank.figures;
    const trace_timeline& time = own.timeline;
    result.add_row({rank.rank, rank.file, device_id(rank), recorded_name(rank), rank.truncated,
                    own.steps, own.kernels.calls, own.kernels.time, time.window, time.busy,
                    time.compute, time.idle(), time.communication, time.exposed_communication,
                    utilisation_cell(own.mfu(), own.lower_bound),
                    utilisation_cell(own.hfu(), own.lower_bound),
                    rank.file.substr(rank.file.rfind('/') + 1)});
  }
  return result;
}

inline table steps_table(const trace_summary& trace) {
  table result{{{"name", "step", align::left},
                {"rank", trace.ranks.size() > 1 ? "rank" : ""},
                {"time_us", "host time"},
                {"kernels", "kernels"},
                {"kernel_us", "kernel time"},
                {"matrix_flops", "matrix FLOPs"}}};
  for (const traced_rank& rank : trace.ranks) {
    for (const traced_step& step : rank.steps)
      result.add_row({step.name, rank.rank, step.time, step.kernels.calls, step.kernels.time,
                      step.matrix_flops});
  }
  return result;
}

}  // namespace opcost::detail
