#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <opcost/device/profile.hpp>
#include <opcost/latency/prediction.hpp>
#include <opcost/measure/backend_registry.hpp>
#include <opcost/measure/host_timer.hpp>
#include <opcost/measure/measure.hpp>
#include <opcost/workload/aggregate.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace opcost {

struct empirical_options {
  /// A name in `backends()` or `kernels()`. If empty, `vendor_backends()` decides.
  std::string backend{};
  /// Untimed calls before the first run. If absent, warming up goes by time.
  std::optional<std::int64_t> warm_up_runs{};
  /// Timed calls. If absent, sampling goes on until the spread settles.
  std::optional<std::int64_t> runs{};
  /// Offered to the backend and to each registered kernel, which take the fields that they have.
  opcost::settings settings{};
  timing_options sampling{};
};

namespace detail {

inline std::string known_backends() {
  std::vector<std::string> names = backends().names();
  for (const auto& [name, entries] : kernels_by_backend()) {
    if (!backends().contains(name)) names.push_back(name);
  }
  return names.empty() ? "none is registered" : "registered: " + join(names);
}

inline std::string backend_for(const device& target, const std::string& chosen) {
  if (!chosen.empty()) return chosen;
  const auto found = vendor_backends().find(target.vendor);
  if (found != vendor_backends().end()) return found->second;
  throw unsupported("no backend runs " + in_quotes(target.id.c_str()) + " of vendor " +
                    in_quotes(name_of(target.vendor)) +
                    "; name one in the options or in vendor_backends() (" + known_backends() + ")");
}

inline timing_options with_counts(const empirical_options& options) {
  timing_options result = options.sampling;
  if (options.warm_up_runs) {
    if (*options.warm_up_runs < 0)
      throw error("empirical_model: warm_up_runs must not be negative");
    result.warm_up_calls = options.warm_up_runs;
  }
  if (options.runs) {
    if (*options.runs < 1) throw error("empirical_model: runs must be at least 1");
    result.min_samples = result.max_samples = static_cast<std::size_t>(*options.runs);
    result.calls_per_sample = 1;
    result.time_limit = 3600_s;  // Whoever asks for a count wants all of it.
  }
  check_options(result);
  return result;
}

/// Users' kernels in front of a registered backend, which is opened only when one is missing.
/// It remembers each timing, so the steps that two sequences share run once.
class kernel_dispatch final : public backend {
 public:
  kernel_dispatch(const device& wanted, std::string backend_name, settings given)
      : wanted_(wanted), name_(std::move(backend_name)), given_(std::move(given)) {}

  std::string name() const override { return name_; }
  device target() const override { return opened_ ? opened_->target() : wanted_; }
  settings provenance() const override { return opened_ ? opened_->provenance() : settings{}; }

  kernel_timing time(const any_op& operation, const timing_options& options) override {
    auto key = std::pair{operation.description(), options.cold_cache};
    if (const auto found = cache_.find(key); found != cache_.end()) return found->second;
    return cache_.emplace(std::move(key), run(operation, options)).first->second;
  }

  std::vector<host_tensor> evaluate(const any_op& operation,
                                    const std::vector<host_tensor>& inputs) override {
    return open_for(operation).evaluate(operation, inputs);
  }

  std::size_t cached() const { return cache_.size(); }
  void forget() { cache_.clear(); }

 private:
  kernel_timing run(const any_op& operation, const timing_options& options) {
    const registry<kernel_entry>* own = find_kernels(name_);
    const bool is_own = own != nullptr && own->contains(operation.name());
    backend* const library = is_own ? nullptr : &open_for(operation);
    try {
      if (!is_own) return library->time(operation, options);
      const kernel_entry kernel = own->make(operation.name(), given_, unknown_keys::ignore);
      return {kernel.time(operation, options), std::string{"registered "} + operation.name()};
    } catch (const unsupported& reason) {
      throw unsupported(no_kernel(operation) + ": " + reason.what());
    }
  }

  backend& open_for(const any_op& operation) {
    if (opened_) return *opened_;
    if (!backends().contains(name_)) throw unsupported(no_kernel(operation) + how_to_add());
    opened_ = backends().make(name_, given_, unknown_keys::ignore).open();
    if (!opened_) throw system_failure("backend " + in_quotes(name_) + " did not open");
    return *opened_;
  }

  std::string no_kernel(const any_op& operation) const {
    return "no kernel for operator " + in_quotes(operation.name()) + " on backend " +
           in_quotes(name_);
  }

  std::string how_to_add() const {
    if (name_ == "cpu") return "; include <opcost/cpu/backend.hpp>, or add one to kernels()";
    if (name_ == "cuda") return "; include <opcost/gpu/backend.hpp>, or add one to kernels()";
    return "; add one to kernels(), or the backend to backends() (" + known_backends() + ")";
  }

  device wanted_;
  std::string name_;
  settings given_;
  std::unique_ptr<backend> opened_;
  std::map<std::pair<std::string, bool>, kernel_timing> cache_;
};

}  // namespace detail

/// Stands where a device or a profile does in `predict` and `estimator_for`, and answers by running
/// the operator, once per descriptor. It serves one thread at a time, as the device does.
class empirical_model {
 public:
  /// Throws `unsupported` for a vendor that has no backend. Nothing is opened until it is needed.
  explicit empirical_model(const device& target, const empirical_options& options = {})
      : target_(target),
        sampling_(detail::with_counts(options)),
        runner_(target, detail::backend_for(target, options.backend), options.settings) {}

  explicit empirical_model(const profile& target, const empirical_options& options = {})
      : empirical_model(target.device, options) {}

  const device& target() const { return target_; }
  std::string backend_name() const { return runner_.name(); }

  /// The whole sample, with a cold cache, as every prediction has by default. A kernel that cannot
  /// run so runs hot, unless the options ask for cold. Throws `unsupported`, naming the operator
  /// and the backend, if there is no kernel.
  measurement measure(const any_op& operation) {
    try {
      return measure(operation, cache_state::cold);
    } catch (const detail::cannot_run_cold&) {
      if (sampling_.cold_cache) throw;
    } catch (const unsupported&) {
      if (sampling_.cold_cache) throw;
    }
    return measure(operation, cache_state::hot);
  }

  measurement measure(const any_op& operation, cache_state cache) {
    timing_options options = sampling_;
    options.cold_cache = cache == cache_state::cold;
    measurement result = opcost::measure(operation, runner_, options);
    result.time.cold_cache = options.cold_cache;  // A user's kernel may not say.
    // Only now is the backend open, and able to say what it ran on.
    result.device = runner_.target().id.c_str();
    result.provenance = runner_.provenance();
    return result;
  }

  /// How many different kernels have run.
  std::size_t cached() const { return runner_.cached(); }
  void clear_cache() { runner_.forget(); }

 private:
  device target_;
  timing_options sampling_;
  detail::kernel_dispatch runner_;
};

namespace detail {

inline prediction as_prediction(const measurement& sample, const any_op& operation,
                                const device& target) {
  prediction result{.time = sample.time.median, .low = sample.time.p10, .high = sample.time.p90};
  result.algorithm = "measured";
  result.fitted_on = sample.device.c_str();
  result.fitted_type = operation.compute_type().value_or(dtype::f32);
  result.borrowed = sample.time.samples > 0 && sample.device != target.id.c_str();
  if (result.borrowed) result.caveat = "it ran on another device than the one asked for";
  if (const maybe<bound> floor = roofline(operation, target)) result.limited_by = floor->limited_by;
  return result;
}

}  // namespace detail

/// The median of real runs with a cold cache; `low` and `high` are their 10th and 90th percentiles.
/// The parts of the time, which only a model knows, stay zero.
inline prediction predict(const any_op& operation, empirical_model& model) {
  const measurement sample = model.measure(operation);
  prediction result = detail::as_prediction(sample, operation, model.target());
  if (!sample.time.cold_cache && !result.borrowed)
    result.caveat = "its kernel runs only with a hot cache";
  return result;
}

/// Takes the cache state from `conditions`. How kernels are launched is up to the backend.
inline prediction predict(const any_op& operation, empirical_model& model,
                          predict_options conditions) {
  return detail::as_prediction(model.measure(operation, conditions.cache), operation,
                               model.target());
}

/// For `aggregate`: the target's roofline, and real runs as predictions. `model` must outlive it.
/// It throws `unsupported` for an operator that has no kernel.
inline estimator estimator_for(empirical_model& model,
                               std::optional<predict_options> conditions = {}) {
  return [&model, conditions](const any_op& operation) {
    const prediction answer =
        conditions ? predict(operation, model, *conditions) : predict(operation, model);
    return estimates{roofline(operation, model.target()), *answer.time};
  };
}

}  // namespace opcost
