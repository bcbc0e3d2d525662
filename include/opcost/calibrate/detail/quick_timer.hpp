#pragma once

#include <algorithm>
#include <opcost/calibrate/detail/sweep.hpp>
#include <opcost/calibrate/timing_row.hpp>
#include <opcost/measure/measure.hpp>
#include <optional>
#include <string>
#include <vector>

namespace opcost::detail::sweeping {

struct timed_case {
  timing_row row;
  duration fastest;
  bool fewer_flops;
};

/// Times many operators briefly, and keeps the reasons for those that the backend refuses.
class quick_timer {
 public:
  explicit quick_timer(backend& runner) : runner_(runner), target_(runner.target()) {
    source_ = "opcost " OPCOST_VERSION " " + runner.name();
    for (const setting& fact : runner.provenance())
      source_.append(" ").append(fact.key).append("=").append(fact.value);
  }

  const device& target() const { return target_; }
  bool is_cpu() const { return target_.vendor == vendor::cpu; }
  const std::vector<std::string>& refusals() const { return refusals_; }

  std::optional<timed_case> time(const sweep_case& wanted) {
    // Many shapes with a few samples each fix a model better than few with many.
    const timing_options options{.cold_cache = wanted.cache == cache_state::cold,
                                 .warm_up = is_cpu() ? 1_ms : 10_ms,
                                 .sample_time = is_cpu() ? 400_us : 1_ms,
                                 .time_limit = is_cpu() ? 5_ms : 60_ms,
                                 .min_samples = 7};
    try {
      const measurement result = measure(wanted.op, runner_, options);
      if (!(result.time.min > duration{})) throw unsupported("too short for the clock");
      return timed_case{
          {target_.id.c_str(), source_, result.time.launch, wanted.cache,
           is_cpu() ? target_.sm_count.value_or(1) : 0, wanted.op, result.time.median},
          result.time.min,
          result.fewer_flops};
    } catch (const unsupported& refusal) {
      const std::string type = name_of(wanted.op.compute_type().value_or(dtype::f32));
      const std::string head = "skipped " + (wanted.op.name() + (" in " + type)) + ": ";
      const auto same = [&head](const std::string& other) { return other.starts_with(head); };
      if (std::none_of(refusals_.begin(), refusals_.end(), same))
        refusals_.push_back(head + refusal.what());
      return std::nullopt;
    }
  }

 private:
  backend& runner_;
  device target_;
  std::string source_;
  std::vector<std::string> refusals_;
};

}  // namespace opcost::detail::sweeping
