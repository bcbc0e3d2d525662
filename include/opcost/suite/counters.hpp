#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <opcost/latency/predict.hpp>
#include <opcost/measure/sampling.hpp>
#include <opcost/reference/chain.hpp>
#include <span>
#include <vector>

// Puts opcost's figures on any Google Benchmark.

namespace opcost::suite {

/// What one call should cost. Whatever is absent gets no counter.
struct expectation {
  cost work{};
  maybe<duration> bound{};
  maybe<duration> predicted{};
};

namespace detail {

/// The roofline of the steps as one fused kernel.
inline maybe<duration> bound_of(const chain& linked, const device& target) {
  const maybe<bound> floor = roofline(linked, target);
  return floor ? floor->time : maybe<duration>{};
}

inline void add_readings(benchmark::State& state, const device_state& readings) {
  const auto add = [&](const char* name, const maybe<double>& value) {
    if (value) state.counters[name] = {*value, benchmark::Counter::kAvgThreads};
  };
  add("sm_clock_mhz", readings.sm_clock_mhz);
  add("memory_clock_mhz", readings.memory_clock_mhz);
  add("power_w", readings.power_w);
  add("temperature_c", readings.temperature_c);
}

}  // namespace detail

/// For one kernel that does all the steps.
inline expectation expect(const chain& linked, const profile& target,
                          predict_options conditions = {}) {
  return {linked.cost(), detail::bound_of(linked, target.device),
          predict(linked.fused(0, linked.steps().size()), target, conditions).time};
}

/// Call it after the benchmark's loop. Iteration `i` is taken to have run `cycle[i % size]`, and
/// the costs are summed over the iterations. Rates are over `measured`, the time of them all, or
/// else over the time that the benchmark itself reports.
inline void add_counters(benchmark::State& state, std::span<const expectation> cycle,
                         maybe<duration> measured = {}) {
  const auto calls = static_cast<std::size_t>(state.iterations());
  if (calls == 0 || cycle.empty()) return;
  cost work;
  maybe<duration> bound = duration{};
  maybe<duration> predicted = duration{};
  for (std::size_t i = 0; i < std::min(calls, cycle.size()); ++i) {
    const std::size_t times = calls / cycle.size() + (i < calls % cycle.size() ? 1 : 0);
    const auto add = [times](maybe<duration>& sum, const maybe<duration>& one) {
      sum = sum && one ? *sum + *one * static_cast<double>(times) : maybe<duration>{};
    };
    work += times * cycle[i].work;
    add(bound, cycle[i].bound);
    add(predicted, cycle[i].predicted);
  }

  const auto per_call = [&](const char* name, double total) {
    state.counters[name] = {total, benchmark::Counter::kAvgIterations};
  };
  const auto per_second = [&](const char* name, double total) {
    state.counters[name] = measured ? benchmark::Counter{total / measured->seconds}
                                    : benchmark::Counter{total, benchmark::Counter::kIsRate};
  };
  per_call("flops", work.flops.to_double());
  per_call("bytes", work.traffic().to_double());
  per_call("algorithmic_bytes", work.algorithmic_traffic().to_double());
  if (bound) per_call("bound_us", bound->us());
  if (predicted) per_call("predicted_us", predicted->us());
  if (measured && *measured <= duration{}) return;
  per_second("GFLOP/s", work.flops.to_double() / 1e9);
  per_second("sol_GB/s", work.traffic().to_double() / 1e9);
  per_second("algorithmic_GB/s", work.algorithmic_traffic().to_double() / 1e9);
  if (bound) per_second("roofline_share", bound->seconds);
  if (!predicted) return;
  if (measured) {
    state.counters["predict_error"] = {*predicted / *measured - 1, benchmark::Counter::kAvgThreads};
  } else {
    per_second("predict_ratio", predicted->seconds);  // A counter can divide, but not subtract.
  }
}

/// For a benchmark whose iterations are all alike.
inline void add_counters(benchmark::State& state, const expectation& each,
                         maybe<duration> measured = {}) {
  add_counters(state, {&each, 1}, measured);
}

/// Takes the place of the loop of a benchmark that has `UseManualTime`, and returns the time of all
/// iterations. They run in about ten batches, of whole `cycle`s but for the last, whose relative
/// spread becomes the counter `spread`.
inline duration run_batches(benchmark::State& state, const batch_timer& run,
                            std::int64_t cycle = 1) {
  if (cycle < 1) throw error("run_batches: cycle must be at least 1");
  const std::int64_t all = state.max_iterations;
  const std::int64_t batch = std::max<std::int64_t>(all / 10 / cycle, 1) * cycle;
  std::vector<double> whole_batches;
  duration total;
  while (state.KeepRunningBatch(all)) {
    for (std::int64_t left = all; left > 0; left -= batch) {
      const duration time = run(std::min(left, batch));
      if (left >= batch) whole_batches.push_back(time.seconds);
      total += time;
    }
    state.SetIterationTime(total.seconds);
  }
  if (whole_batches.size() >= 3) {
    state.counters["spread"] = {opcost::detail::relative_spread_of(whole_batches),
                                benchmark::Counter::kAvgThreads};
  }
  return total;
}

}  // namespace opcost::suite
