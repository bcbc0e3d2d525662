#pragma once

#include <algorithm>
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
#include <opcost/text/strings.hpp>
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
  /// The sweep's rows, ready for `fit_profile` or `write_timings`. Its notes say what was skipped
  /// or failed.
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
  /// Called after each timing and each failure with all so far, the layers' rows included.
  std::function<void(const timing_table&)> save{};
  /// The last table that `save` got in an earlier run. What it holds is not timed again.
  timing_table resume{};
};

namespace detail::sweeping {

/// Refuses timings of another device, and returns the limits that their shapes were scaled to.
inline std::optional<device> limits_to_resume(const timing_table& earlier,
                                              const quick_timer& timer) {
  const device& here = timer.target();
  const device* stated = fitting::stated_device(earlier, here.id.c_str());
  const auto text = [](const std::string& name, int threads) {
    return in_quotes(name) + (threads > 0 ? " with " + std::to_string(threads) + " thread(s)" : "");
  };
  const auto refuse = [](const std::string& theirs, const std::string& ours) {
    throw error("cannot resume: the timings are of " + theirs + ", and this run is on " + ours);
  };
  for (const timing_row& row : earlier.rows) {
    if (row.device != here.id.c_str() || row.threads != timer.threads())
      refuse(text(row.device, row.threads), text(here.id.c_str(), timer.threads()));
  }
  if (stated == nullptr) return std::nullopt;
  if (stated->driver_names != here.driver_names)
    refuse(in_quotes(stated->driver_names.c_str()), in_quotes(here.driver_names.c_str()));
  return *stated;
}

}  // namespace detail::sweeping

/// Finds the backend's limits, then times the sweep and the layers; nothing is learnt from the
/// layers. On a CPU an operator that other work disturbed is timed again, and its lowest
/// median counts. What the backend does not support, or fails on, is skipped with a note. If the
/// device is lost it throws `system_failure`, and a new process can go on with `resume`.
inline survey run_survey(backend& runner, const survey_options& options = {}) {
  namespace sweeping = detail::sweeping;
  const duration start = wall_clock::now();
  const auto report = [&options](std::size_t done, std::size_t all, const std::string& step) {
    if (options.progress) options.progress(done, all, step);
  };
  timing_table saved = options.resume;
  std::erase_if(saved.failures, [](const failed_timing& failure) { return !failure.fatal; });
  const auto save = [&] {
    if (options.save) options.save(saved);
  };
  const auto save_failures = [&](const std::vector<failed_timing>& all) {
    saved.failures = all;
    save();
  };
  sweeping::quick_timer timer{runner, saved.failures, save_failures};
  const std::optional<device> earlier_scale = sweeping::limits_to_resume(saved, timer);

  report(0, 1, "finding the limits");
  std::optional<device> given = options.limits;
  // The table names the processor that ran, which is what resuming checks.
  if (given) given->driver_names = timer.target().driver_names;
  survey result{.reached = given ? *given : sweeping::probe_limits(timer)};
  const device scale =
      earlier_scale.value_or(sweeping::limits_from(given.value_or(timer.target()), result.reached));
  saved.devices = {scale};
  const auto layers = options.layers ? options.layers(scale) : std::vector<model_layer>{};
  std::vector<sweeping::sweep_case> cases;
  if (options.sweep) cases = sweeping::calibration_sweep(scale, layers);
  std::vector<sweeping::visits> plan = sweeping::plan_visits(cases, layers);
  for (const timing_row& row : saved.rows) sweeping::adopt(plan, row);

  sweeping::load_probe probe{runner};
  const auto visit = [&](sweeping::visits& next) {
    next.visit(timer, probe);
    if (next.closed) return;
    saved.rows.clear();
    for (const sweeping::visits& one : plan) {
      if (one.best) saved.rows.push_back(one.best->row);
    }
    save();
  };
  const auto patient = [&] { return wall_clock::now() - start < options.patience; };
  for (std::size_t i = 0; i < plan.size(); ++i) {
    report(i, plan.size(), plan[i].name());
    if (!plan[i].closed) visit(plan[i]);
  }
  for (int round = 0; round < (timer.is_cpu() ? 6 : 0); ++round) {
    for (std::size_t i = 0; i < plan.size() && patient(); ++i) {
      if (plan[i].settled(probe)) continue;
      report(i, plan.size(), "again: " + plan[i].name());
      for (int waits = 0; waits < 40 && !probe.is_quiet(probe.time());) ++waits;
      visit(plan[i]);
    }
  }
  report(plan.size(), plan.size(), "");

  for (const sweeping::visits& one : plan) {
    if (!one.best) continue;
    if (one.wanted.validation_layer.empty()) {
      sweeping::raise_limits(result.reached, *one.best);
      result.timings.rows.push_back(one.best->row);
    } else {
      result.layers.push_back({one.name(), one.best->row, one.best->row.fewer_flops});
    }
  }
  result.limits = given.value_or(sweeping::limits_from(timer.target(), result.reached));
  saved.devices = result.timings.devices = {result.limits};
  result.timings.notes = timer.notes();
  if (timer.is_cpu()) sweeping::note_disturbance(plan, probe, result.timings.notes);
  const auto is_foreign = [&timer](const timing_row& row) { return row.source != timer.source(); };
  if (std::any_of(saved.rows.begin(), saved.rows.end(), is_foreign))
    result.timings.notes.emplace_back(
        "the resumed timings are of other library or driver versions");
  result.timings.failures = saved.failures;
  save();
  return result;
}

}  // namespace opcost
