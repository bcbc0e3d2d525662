#include "live_run.hpp"

#include <unistd.h>

#include <filesystem>
#include <opcost/import/timings.hpp>
#include <opcost/report/timings.hpp>

namespace opcost::cli {
namespace {

namespace fs = std::filesystem;

/// Serves a run whose table has no file of its own, so that it too can be resumed.
constexpr const char* unnamed_table = "opcost.timings.csv";

}  // namespace

survey live_run::run(backend& runner, survey_options options) const {
  const bool named = !timings_out.empty() && !timings_out.starts_with("/dev/") &&
                     (fs::is_regular_file(timings_out) || !fs::exists(timings_out));
  const std::string partial = (named ? timings_out : unnamed_table) + ".partial";
  // An older table stays whole until the new one is complete.
  std::string log =
      named && !fs::exists(partial) && (resume || !fs::exists(timings_out)) ? timings_out : partial;
  if (resume && fs::exists(log)) {
    options.resume = read_timings(log);
    note(fmt::format("resuming from the {} timings in {}", options.resume.rows.size(), log));
  } else if (resume) {
    note("there is no " + log + " to resume from, so the run starts afresh");
  }
  if (!named && ::access(".", W_OK) != 0) log = "/dev/null";
  check_writable(log);

  timing_table table;
  options.progress = show_progress;
  options.save = [&](const timing_table& so_far) { write_timings(log, table = so_far); };
  survey result;
  try {
    result = run_survey(runner, options);
  } catch (const system_failure&) {
    if (fs::is_regular_file(log))
      note("what was measured is in " + log + "; to go on, run again with --resume");
    throw;
  }
  for (const std::string& text : result.timings.notes) note(text);
  if (!timings_out.empty()) {
    write_timings(timings_out, table);
    note("saved the timings to " + timings_out);
  }
  if (log == partial) fs::remove(partial);
  return result;
}

}  // namespace opcost::cli
