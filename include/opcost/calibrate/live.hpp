#pragma once

#include <cstddef>
#include <functional>
#include <opcost/calibrate/detail/limits.hpp>
#include <opcost/calibrate/detail/sweep.hpp>
#include <opcost/calibrate/detail/visits.hpp>
#include <opcost/calibrate/layers.hpp>
#include <opcost/calibrate/progress.hpp>
#include <opcost/calibrate/timing_row.hpp>
#include <opcost/measure/backend.hpp>
#include <opcost/measure/host_timer.hpp>
#include <optional>
#include <string>
#include <vector>

namespace opcost {

struct layer_timing {
  std::string name;
  timing_row row;
  bool fewer_flops = false;  ///< It ran as Winograd or FFT.
};

/// What running a backend's kernels has shown.
struct survey {
  /// The limits to fit on: the datasheet's where there is one, otherwise measured.
  device limits{};
  /// The best rates that kernels reached.
  device reached{};
  /// The sweep's rows, ready for `fit_profile` or `write_timings`. Its notes say what was skipped.
  timing_table timings{};
  std::vector<layer_timing> layers{};
};

struct survey_options {
  bool sweep = true;  ///< Time random shapes of every family, to fit on.
  /// Layers to time as well, given the limits: `validation_layers`, or a model of your own.
  std::function<std::vector<model_layer>(const device&)> layers{};
  /// Scale the shapes to these limits, and do not measure them.
  std::optional<device> limits{};
  /// After this much wall-clock time, no operator is visited again.
  duration patience = 50_s;
  progress_callback progress{};
};

/// Finds the backend's limits, then times the sweep and the layers; nothing is learnt from the
/// layers. On a CPU an operator that other work disturbed is timed again, and its lowest
/// median counts. What the backend does not support is skipped with a note.
inline survey run_survey(backend& runner, const survey_options& options = {}) {
  namespace sweeping = detail::sweeping;
  const duration start = wall_clock::now();
  const auto report = [&options](std::size_t done, std::size_t all, const std::string& step) {
    if (options.progress) options.progress(done, all, step);
  };
  sweeping::quick_timer timer{runner};
  report(0, 1, "finding the limits");
  survey result{.reached = options.limits ? *options.limits : sweeping::probe_limits(timer)};
  const device scale =
      sweeping::limits_from(options.limits.value_or(timer.target()), result.reached);
  const auto layers = options.layers ? options.layers(scale) : std::vector<model_layer>{};
  std::vector<sweeping::sweep_case> cases;
  if (options.sweep) cases = sweeping::calibration_sweep(scale, layers);
  std::vector<sweeping::visits> plan = sweeping::plan_visits(cases, layers);

  sweeping::canary guard{runner};
  const auto patient = [&] { return wall_clock::now() - start < options.patience; };
  for (std::size_t i = 0; i < plan.size(); ++i) {
    report(i, plan.size(), plan[i].name);
    plan[i].visit(timer, guard);
  }
  for (int round = 0; round < (timer.is_cpu() ? 6 : 0); ++round) {
    for (std::size_t i = 0; i < plan.size() && patient(); ++i) {
      if (plan[i].settled(guard)) continue;
      report(i, plan.size(), "again: " + plan[i].name);
      for (int waits = 0; waits < 40 && !guard.is_quiet(guard.time());) ++waits;
      plan[i].visit(timer, guard);
    }
  }
  report(plan.size(), plan.size(), "");

  for (const sweeping::visits& one : plan) {
    if (!one.best) continue;
    if (one.is_layer) {
      result.layers.push_back({one.name, one.best->row, one.best->fewer_flops});
    } else {
      sweeping::raise_limits(result.reached, *one.best);
      result.timings.rows.push_back(one.best->row);
    }
  }
  result.limits = options.limits.value_or(sweeping::limits_from(timer.target(), result.reached));
  result.timings.devices = {result.limits};
  result.timings.notes = timer.refusals();
  return result;
}

}  // namespace opcost
