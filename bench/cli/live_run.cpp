#include "live_run.hpp"

#include <unistd.h>

#include <filesystem>
#include <opcost/cpu/host.hpp>
#include <opcost/import/timings.hpp>
#include <opcost/report/timings.hpp>

namespace opcost::cli {
namespace {

/// Serves a run whose table has no file of its own, so that it too can be resumed.
constexpr const char* unnamed_table = "opcost.timings.csv.partial";

bool has_content(const std::string& path) {
  std::error_code no_file;
  return std::filesystem::file_size(path, no_file) > 0 && !no_file;
}

void warn_if_busy() {
  constexpr double tolerated = 0.25;
  const maybe<double> taken = cpu::detail::share_taken_by_others();
  if (taken.value_or(0) <= tolerated) return;
  note(
      fmt::format("warning: the machine is busy: other work takes {:.0f}% of its processors, and "
                  "shares their caches and memory, so times will be long and uneven",
                  100 * *taken));
}

}  // namespace

std::string live_run::running_table() const {
  if (timings_out.empty() || detail::is_written_in_place(timings_out))
    return ::access(".", W_OK) == 0 ? unnamed_table : "/dev/null";
  // An older table stays whole until the new one is complete.
  const std::string partial = timings_out + ".partial";
  return has_content(partial) || (!resume && has_content(timings_out)) ? partial : timings_out;
}

std::vector<planned_output> live_run::outputs(const planned_output& other) const {
  const std::string running = running_table();
  return {other,
          {timings_out, timings_output},
          {running == timings_out ? "" : running, timings_output}};
}

survey live_run::run(backend& runner, survey_options options) const {
  const std::string running = running_table();
  if (resume && has_content(running)) {
    options.resume = read_timings(running);
    note(fmt::format("resuming from the {} timings in {}", options.resume.rows.size(), running));
  } else if (resume) {
    note("there are no timings in " + running + " to resume from, so the run starts afresh");
  }

  if (runner.target().vendor == vendor::cpu) warn_if_busy();
  timing_table table;
  options.progress = show_progress;
  options.save = [&](const timing_table& so_far) { write_timings(running, table = so_far); };
  survey result;
  try {
    result = run_survey(runner, options);
  } catch (const system_failure&) {
    if (has_content(running))
      note("what was measured is in " + running + "; to go on, run again with --resume");
    throw;
  }
  for (const std::string& text : result.timings.notes) note(text);
  if (!timings_out.empty()) {
    if (running != timings_out) write_timings(timings_out, table);
    note("saved the timings to " + timings_out);
  }
  if (running != timings_out && has_content(running)) std::filesystem::remove(running);
  return result;
}

}  // namespace opcost::cli
