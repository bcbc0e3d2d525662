#pragma once

#include <opcost/calibrate/live.hpp>
#include <string>

#include "command.hpp"

namespace opcost::cli {

/// A survey that saves each timing as it arrives, and the options that say where.
struct live_run {
  std::string timings_out;
  bool resume = false;

  void declare(arguments& args) {
    args.option("--timings-out", timings_out, "FILE", "Where a live run saves its raw timings");
    args.flag("--resume", resume, "Go on with a live run that was cut short");
  }

  bool given() const { return !timings_out.empty() || resume; }

  /// `run_survey` with progress. Its notes go to standard error.
  survey run(backend& runner, survey_options options) const;
};

}  // namespace opcost::cli
