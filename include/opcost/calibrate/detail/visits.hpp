#pragma once

#include <algorithm>
#include <limits>
#include <opcost/calibrate/detail/quick_timer.hpp>
#include <opcost/calibrate/layers.hpp>
#include <optional>
#include <string>
#include <vector>

// On a shared machine, whatever runs on the core's other hardware thread halves its speed for up to
// seconds at a time, and CPU time does not show it. So a small fixed product is timed after each
// operator, and an operator is visited again if that was slow.

namespace opcost::detail::sweeping {

class load_probe {
 public:
  explicit load_probe(backend& runner) : runner_(runner) {}

  duration time() {
    const timing_options brief{.time_limit = 1_ms,
                               .min_samples = 5,
                               .max_samples = 5,
                               .warm_up_calls = 2,
                               .calls_per_sample = 1};
    try {
      const duration taken = runner_.time(product_, brief).time.median;
      best_ = std::min(best_, taken);
      return taken;
    } catch (const unsupported&) {
      return {};  // Without the product, every moment counts as quiet.
    } catch (const system_failure&) {
      return {};  // If the failure lasts, the next operator reports it.
    }
  }

  /// The best time may come from a burst of turbo, so the margin is wide.
  bool is_quiet(duration taken) const { return taken <= 1.25 * best_; }

 private:
  backend& runner_;
  any_op product_ = gemm<f32>{.m = 192, .n = 192, .k = 192};
  duration best_{std::numeric_limits<double>::infinity()};
};

/// One operator, and the best that its visits have given.
struct visits {
  sweep_case wanted;
  std::optional<timed_case> best{};
  bool closed = false;  ///< It did not run, or an earlier run timed it.
  /// The probe's times after the visits whose own samples agreed.
  std::vector<duration> probe_times{};

  std::string name() const {
    return wanted.validation_layer.empty() ? wanted.op.label().c_str() : wanted.validation_layer;
  }

  bool settled(const load_probe& probe) const {
    const auto quiet = [&probe](duration taken) { return probe.is_quiet(taken); };
    return closed || std::any_of(probe_times.begin(), probe_times.end(), quiet);
  }

  void visit(quick_timer& timer, load_probe& probe) {
    const std::optional<timed_case> timed = timer.time(wanted);
    closed = !timed;
    if (!timed) return;
    if (!best || timed->row.time < best->row.time) best = timed;
    if (timer.is_cpu() && timed->row.time <= 1.15 * timed->fastest)
      probe_times.push_back(probe.time());
  }
};

/// Says so if more than a tenth of the operators never had a quiet visit.
inline void note_disturbance(const std::vector<visits>& plan, const load_probe& probe,
                             std::vector<std::string>& notes) {
  std::size_t disturbed = 0;
  for (const visits& one : plan) disturbed += one.settled(probe) ? 0U : 1U;
  if (10 * disturbed <= plan.size()) return;
  notes.push_back("warning: the machine was busy, and " + std::to_string(disturbed) + " of " +
                  std::to_string(plan.size()) +
                  " operators were disturbed each time that they ran; their times may be long");
}

/// Layers are spread evenly among the sweep's shapes, so that both meet the same machine.
inline std::vector<visits> plan_visits(const std::vector<sweep_case>& cases,
                                       const std::vector<model_layer>& layers) {
  std::vector<visits> plan;
  std::size_t next = 0;
  for (std::size_t i = 0; i <= layers.size(); ++i) {
    for (; next < (i + 1) * cases.size() / (layers.size() + 1); ++next) {
      plan.push_back({cases[next]});
    }
    if (i < layers.size()) plan.push_back({{layers[i].op, cache_state::cold, layers[i].name}});
  }
  return plan;
}

/// Takes an earlier run's timing in place of a visit. One that the plan lacks is added to it.
inline void adopt(std::vector<visits>& plan, const timing_row& row) {
  const auto is_same = [&row](const visits& one) {
    const sweep_case& wanted = one.wanted;
    return !one.closed && wanted.cache == row.cache &&
           wanted.validation_layer == row.validation_layer && wanted.op.cost() == row.op.cost() &&
           wanted.op.description() == row.op.description();
  };
  auto found = std::find_if(plan.begin(), plan.end(), is_same);
  if (found == plan.end())
    found = plan.insert(found, visits{sweep_case{row.op, row.cache, row.validation_layer}});
  found->best = {row, row.time};
  found->closed = true;
}

}  // namespace opcost::detail::sweeping
