#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <opcost/calibrate/detail/sweep.hpp>
#include <opcost/calibrate/timing_row.hpp>
#include <opcost/measure/measure.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace opcost::detail::sweeping {

struct timed_case {
  timing_row row;
  duration fastest;
};

inline settings details_of(const kernel_timing& result) {
  settings all{{"spread", std::to_string(result.time.relative_spread)},
               {"kernel_name", result.kernel}};
  const auto add = [&all](const char* key, auto number) {
    if (number != 0) all.push_back({key, std::to_string(std::llround(number))});
  };
  const device_state state = result.time.state.value_or(device_state{});
  add("sm_clock_mhz", state.sm_clock_mhz.value_or(0));
  add("memory_clock_mhz", state.memory_clock_mhz.value_or(0));
  add("power_w", state.power_w.value_or(0));
  add("temperature_c", state.temperature_c.value_or(0));
  if (!state.throttled_by.empty()) all.push_back({"throttled_by", state.throttled_by});
  add("discarded_samples", state.discarded_samples);
  add("other_processes", state.other_processes);
  return all;
}

/// Times many operators briefly, and keeps the reasons for those that the backend refuses or fails
/// on. `on_failure` gets all failures after each; one that loses the device is then thrown.
class quick_timer {
 public:
  using failure_list = std::vector<failed_timing>;

  explicit quick_timer(backend& runner, failure_list earlier = {},
                       std::function<void(const failure_list&)> on_failure = {})
      : runner_(runner),
        target_(runner.target()),
        failures_(std::move(earlier)),
        on_failure_(std::move(on_failure)) {
    source_ = "opcost " OPCOST_VERSION " " + runner.name();
    for (const setting& fact : runner.provenance())
      source_.append(" ").append(fact.key).append("=").append(fact.value);
  }

  const device& target() const { return target_; }
  bool is_cpu() const { return target_.vendor == vendor::cpu; }
  int threads() const { return is_cpu() ? target_.sm_count.value_or(1) : 0; }
  const std::string& source() const { return source_; }
  const std::vector<std::string>& notes() const { return notes_; }

  std::optional<timed_case> time(const sweep_case& wanted) {
    const std::string description = wanted.op.description();
    const auto was_fatal = [&description](const failed_timing& failure) {
      return failure.fatal && failure.operation == description;
    };
    if (std::any_of(failures_.begin(), failures_.end(), was_fatal)) {
      notes_.push_back("skipped " + description + ", which ended an earlier run");
      return std::nullopt;
    }
    try {
      return measure_briefly(wanted);
    } catch (const unsupported& refusal) {
      const std::string type = name_of(wanted.op.compute_type().value_or(dtype::f32));
      note_once("skipped " + (wanted.op.name() + (" in " + type)) + ": ", refusal.what());
    } catch (const system_failure& failure) {
      const bool fatal = !runner_.recover();
      failures_.push_back({description, failure.what(), fatal});
      if (on_failure_) on_failure_(failures_);
      if (fatal) throw system_failure("lost the device on " + description + ": " + failure.what());
      notes_.push_back("failed on " + description + ": " + failure.what());
    }
    return std::nullopt;
  }

 private:
  timed_case measure_briefly(const sweep_case& wanted) {
    // Many shapes with a few samples each fix a model better than few with many.
    const timing_options options{.cold_cache = wanted.cache == cache_state::cold,
                                 .warm_up = is_cpu() ? 1_ms : 10_ms,
                                 .sample_time = is_cpu() ? 400_us : 1_ms,
                                 .time_limit = is_cpu() ? 5_ms : 60_ms,
                                 .min_samples = 7};
    const measurement result = measure(wanted.op, runner_, options);
    const timing& time = result.time;
    if (!(time.min > duration{})) throw unsupported("too short for the clock");
    const device_state state = time.state.value_or(device_state{});
    if (state.other_processes > 0) note_once("another process used the GPU, so times may be long");
    if (state.discarded_samples > 0) note_once("samples were discarded as the GPU was throttled");
    return {{target_.id.c_str(), source_, time.launch, wanted.cache, threads(), wanted.op,
             time.median, wanted.validation_layer, result.fewer_flops, details_of(result)},
            time.min};
  }

  void note_once(const std::string& head, const char* rest = "") {
    const auto same = [&head](const std::string& other) { return other.starts_with(head); };
    if (std::none_of(notes_.begin(), notes_.end(), same)) notes_.push_back(head + rest);
  }

  backend& runner_;
  device target_;
  std::string source_;
  std::vector<std::string> notes_;
  failure_list failures_;
  std::function<void(const failure_list&)> on_failure_;
};

}  // namespace opcost::detail::sweeping
