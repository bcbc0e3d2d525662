#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <list>
#include <opcost/ops/sequence.hpp>
#include <opcost/report/escape.hpp>
#include <opcost/suite/counters.hpp>
#include <opcost/suite/detail/catalog.hpp>
#include <opcost/suite/detail/check.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opcost::suite::detail {

/// How many configurations ended in each way.
struct outcomes {
  std::size_t timed = 0;
  std::size_t unchecked = 0;  ///< Of those timed.
  std::size_t skipped = 0;    ///< The backend cannot run them.
  std::size_t mismatched = 0;
  std::size_t broken = 0;  ///< They threw.
};

/// The forward pass, and for `both` each backward kernel that does work, from the last step on.
inline pass_list passes_of(kernel_pass forward, const run_options& options) {
  forward.fused = options.fused;
  pass_list passes{forward};
  if (options.mode == run_mode::fwd) return passes;
  if (forward.kernel) throw unsupported("its own kernel has no backward pass");
  const std::vector<any_op>& steps = forward.steps.steps();
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    std::vector<any_op> kernels;
    try {
      kernels = step->backward().steps();
    } catch (const error& problem) {
      throw unsupported(problem.what());
    }
    for (const any_op& kernel : kernels) {
      if (kernel.cost().traffic() != bytes{})
        passes.push_back({.steps = chain{kernel}, .fused = options.fused});
    }
  }
  return passes;
}

inline void note(std::string_view text) {
  std::fprintf(stderr, "opcost: %s\n", terminal_text(text).c_str());
}

/// Shapes share the largest one's buffers, and so the values in them.
inline void require_within(const pass_list& drawn, const pass_list& largest) {
  bool fits = drawn.size() == largest.size();
  for (std::size_t pass = 0; fits && pass < drawn.size(); ++pass) {
    const std::vector<tensor_spec> own = drawn[pass].operands().inputs;
    const std::vector<tensor_spec> room = largest[pass].operands().inputs;
    const auto within = [](const tensor_spec& a, const tensor_spec& b) {
      return a.type == b.type && storage_bytes(a) <= storage_bytes(b);
    };
    const auto table_rows = [](const kernel_pass& one) {
      const any_op& first = one.steps.steps().front();
      const any_op forward = forward_of(first).value_or(first);
      return forward.get_if<embedding<>>() ? forward.get_if<embedding<>>()->rows : dim{0};
    };
    fits = std::equal(own.begin(), own.end(), room.begin(), room.end(), within) &&
           table_rows(drawn[pass]) == table_rows(largest[pass]);
  }
  if (!fits) throw error("vary() must only shrink the operands, and must keep a table's rows");
}

/// Registers benchmarks with Google Benchmark, which then filters, repeats and reports them. Each
/// is checked when it first runs. The runner must outlive those runs.
class runner {
 public:
  /// `target` gives the bounds and predictions. It is called once, when it is first needed.
  runner(backend& kernels, run_options options, std::function<profile()> target)
      : backend_(kernels), options_(std::move(options)), find_target_(std::move(target)) {
    options_.backend = backend_.name();
  }
  runner(const runner&) = delete;
  runner& operator=(const runner&) = delete;

  /// Adds one configuration. False, and nothing is added, if it does not support the options.
  bool add(const catalog& from, const std::string& name, const settings& configuration) {
    any_benchmark chosen = from.make(name, configuration, options_.type);
    const maybe<dtype> type = chosen.forward().steps.steps().front().compute_type();
    const bool other_type = options_.type && type && *type != *options_.type;
    if (!chosen.supports(options_) || (other_type && !from.has_type(name))) return false;

    std::string full = fmt::format(
        "{}/{}/{}/{}", chosen.forward().kernel ? chosen.engine() : backend_.library_name(),
        from.spelling_of(name), name_of(options_.mode), device_name());
    for (const setting& field : chosen.fields_in(configuration)) {
      if (field.key != "dtype") full += fmt::format("/{}:{}", field.key, field.value);
    }
    if (type) full += fmt::format("/{}", name_of(*type));
    if (is_dynamic(chosen)) full += fmt::format("/dynamic:{}", options_.dynamic_range);

    entry& added = entries_.emplace_back(entry{full, std::move(chosen)});
    auto* const registered = benchmark::RegisterBenchmark(
        full.c_str(), [this, &added](benchmark::State& state) { run(added, state); });
    registered->UseManualTime()->Unit(benchmark::kMicrosecond);
    if (options_.iterations) registered->Iterations(*options_.iterations);
    return true;
  }

  /// Adds a benchmark's default configurations, and returns how many of them support the options.
  std::size_t add_defaults(const catalog& from, const std::string& name) {
    std::size_t added = 0;
    for (const settings& configuration : from.configurations(name, options_)) {
      if (add(from, name, configuration)) ++added;
    }
    return added;
  }

  const outcomes& results() const { return outcomes_; }

 private:
  struct entry {
    std::string name;
    any_benchmark chosen;
    bool checked = false;
    bool unchecked = false;
    bool timed = false;
    std::string failure{};
  };

  /// Only one entry holds operands at a time.
  struct loaded {
    const entry* owner;
    prepared_loop calls;
    std::vector<expectation> cycle{};
  };

  std::string device_name() const {
    std::string id = backend_.target().id.c_str();
    std::erase_if(id, [](char letter) { return letter == '(' || letter == ')'; });
    std::replace_if(
        id.begin(), id.end(), [](char letter) { return letter == ' ' || letter == '/'; }, '-');
    return id;
  }

  bool is_dynamic(const any_benchmark& chosen) const {
    return chosen.is_dynamic() && options_.dynamic;
  }

  void run(entry& current, benchmark::State& state) {
    const auto fail = [&](std::size_t& kind, const char* prefix, const char* reason) {
      ++kind;
      current.failure = std::string{prefix} + reason;
    };
    try {
      if (current.failure.empty()) time(current, state);
    } catch (const mismatch& problem) {
      fail(outcomes_.mismatched, "wrong output: ", problem.what());
    } catch (const unsupported& problem) {
      fail(outcomes_.skipped, "skipped: ", problem.what());
    } catch (const std::exception& problem) {
      fail(outcomes_.broken, "failed: ", problem.what());
    }
    if (current.failure.empty()) return;
    loaded_.reset();
    state.SkipWithError(current.failure.c_str());
  }

  void time(entry& current, benchmark::State& state) {
    if (!loaded_ || loaded_->owner != &current) load(current);
    const auto cycle = static_cast<std::int64_t>(loaded_->cycle.size());
    const duration total = run_batches(state, loaded_->calls.run, cycle);
    const device_state readings = backend_.read_sensors();
    add_counters(state, loaded_->cycle, total);
    add_readings(state, readings);

    std::vector<std::string> label;
    if (options_.print_kernel) label.push_back(loaded_->calls.kernel);
    if (current.unchecked) label.emplace_back("not checked");
    if (!readings.throttled_by.empty()) label.push_back("throttled by " + readings.throttled_by);
    state.SetLabel(opcost::detail::join(label, "; "));
    if (std::exchange(current.timed, true)) return;
    ++outcomes_.timed;
    if (current.unchecked) ++outcomes_.unchecked;
  }

  void load(entry& current) {
    loaded_.reset();
    if (!target_) target_ = find_target_();
    const pass_list largest = passes_of(current.chosen.forward(), options_);
    std::vector<pass_list> shapes;
    shape_sampler sampler{options_.dynamic_range, static_cast<std::uint64_t>(options_.seed)};
    while (is_dynamic(current.chosen) && shapes.size() < dynamic_shapes) {
      shapes.push_back(passes_of(current.chosen.draw(sampler), options_));
      require_within(shapes.back(), largest);
    }
    if (!std::exchange(current.checked, true)) {
      check(current, largest);
      for (std::size_t i = 0; i < std::min(shapes.size(), checked_draws); ++i)
        check(current, shapes[i]);
    }

    const bool cold = options_.cache == cache_state::cold;
    loaded_ = loaded{&current, backend_.prepare_loop({largest, shapes, cold, options_.timer})};
    if (shapes.empty()) shapes.push_back(largest);
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      loaded_->cycle.push_back(expectation_of(shapes[i], loaded_->calls.groups.at(i)));
    }
    const batch_timer& run_calls = loaded_->calls.run;
    if (!options_.warm_up) {
      run_calls(static_cast<std::int64_t>(shapes.size()));
      opcost::detail::warm_up(run_calls, timing_options{}.warm_up);
    } else if (*options_.warm_up > 0) {
      run_calls(*options_.warm_up);
    }
  }

  void check(entry& current, const pass_list& passes) {
    for (const kernel_pass& pass : passes) {
      const check_result result = check_pass(backend_, pass);
      if (!result.outcome && !std::exchange(current.unchecked, true)) {
        note("warning: " + current.name + " is not checked: " + result.why_unchecked);
      }
      if (!result.outcome || result.outcome->passed()) continue;
      throw mismatch{fmt::format("{} is {:.2g} from its reference, and the tolerance is {:.2g}",
                                 pass.steps.steps().front().label().c_str(), result.outcome->error,
                                 result.outcome->tolerance)};
    }
  }

  expectation expectation_of(const pass_list& passes, const std::vector<any_op>& groups) const {
    const predict_options conditions{loaded_->calls.launch, options_.cache};
    expectation total{.bound = duration{},
                      .predicted = predict(sequence{"call", groups}, *target_, conditions).time};
    for (const kernel_pass& pass : passes) {
      total.work += pass.steps.cost();
      const maybe<duration> bound = bound_of(pass.steps, target_->device);
      total.bound = bound && total.bound ? *bound + *total.bound : maybe<duration>{};
    }
    return total;
  }

  struct mismatch : std::runtime_error {
    using std::runtime_error::runtime_error;
  };

  /// How many shapes a dynamic benchmark cycles through.
  static constexpr std::size_t dynamic_shapes = 100;
  /// Beside the configuration itself, so many of a dynamic benchmark's shapes are checked.
  static constexpr std::size_t checked_draws = 3;

  backend& backend_;
  run_options options_;
  std::function<profile()> find_target_;
  std::optional<profile> target_;
  std::list<entry> entries_;
  std::optional<loaded> loaded_;
  outcomes outcomes_;
};

}  // namespace opcost::suite::detail
