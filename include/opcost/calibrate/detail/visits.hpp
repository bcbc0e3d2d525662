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

class canary {
 public:
  explicit canary(backend& runner) : runner_(runner) {}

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
  std::string name;
  bool is_layer = false;
  std::optional<timed_case> best{};
  bool refused = false;
  /// The canary's times after the visits whose own samples agreed.
  std::vector<duration> canary_times{};

  bool settled(const canary& guard) const {
    const auto quiet = [&guard](duration taken) { return guard.is_quiet(taken); };
    return refused || std::any_of(canary_times.begin(), canary_times.end(), quiet);
  }

  void visit(quick_timer& timer, canary& guard) {
    const std::optional<timed_case> timed = timer.time(wanted);
    refused = !timed;
    if (!timed) return;
    if (!best || timed->row.time < best->row.time) best = timed;
    if (timer.is_cpu() && timed->row.time <= 1.15 * timed->fastest)
      canary_times.push_back(guard.time());
  }
};

/// Layers are spread evenly among the sweep's shapes, so that both meet the same machine.
inline std::vector<visits> plan_visits(const std::vector<sweep_case>& cases,
                                       const std::vector<model_layer>& layers) {
  std::vector<visits> plan;
  std::size_t next = 0;
  for (std::size_t i = 0; i <= layers.size(); ++i) {
    for (; next < (i + 1) * cases.size() / (layers.size() + 1); ++next) {
      plan.push_back({cases[next], cases[next].op.label().c_str()});
    }
    if (i < layers.size()) plan.push_back({{layers[i].op}, layers[i].name, true});
  }
  return plan;
}

}  // namespace opcost::detail::sweeping
