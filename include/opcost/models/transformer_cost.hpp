#pragma once

#include <cstddef>
#include <cstdint>
#include <opcost/models/transformer_builder.hpp>
#include <opcost/workload/aggregate.hpp>
#include <opcost/workload/estimator.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace opcost {

/// The embedding, the head, or one of the layers that are alike.
struct transformer_section {
  std::string name;
  std::vector<std::int64_t> layers;  ///< Empty for the embedding and the head.
  transformer_size size;
  totals work;
  flops matmul;
  flops attention;
};

/// Everything that is known of one step of a model. All times are predictions.
struct transformer_cost {
  transformer model;
  transformer_step step;
  transformer_size size{};
  /// In training: gradients, Adam's two f32 moments, and an f32 copy of narrower weights.
  bytes training_state{};
  summary work{};  ///< As `aggregate(records_of(model, step))` gives it.
  std::vector<transformer_section> sections{};

  std::optional<device> target{};
  /// The prompt's prefill, with logits for its last token only. For a decoding step (one new
  /// token after cached ones), the prompt is those cached tokens.
  std::optional<duration> time_to_first_token{};
  /// A decoding step: this one if it is one, otherwise the one that follows.
  std::optional<duration> time_per_token{};
  std::string why_no_time{};  ///< Empty if every operator has a prediction.
  bool borrowed = false;      ///< Some contraction's constants were not fitted for this very case.

  /// Activations and workspaces come on top.
  bytes memory() const { return size.weights + size.kv_cache + training_state; }

  std::optional<bool> fits() const {
    if (!target || !target->memory) return std::nullopt;
    return memory() <= *target->memory;
  }

  /// The step's new tokens over its time.
  std::optional<double> tokens_per_second() const {
    return per_second(step.batch * step.seq, work.total.predicted.whole());
  }
  std::optional<double> decoded_tokens_per_second() const {
    return per_second(step.batch, time_per_token);
  }

 private:
  static std::optional<double> per_second(count tokens, const std::optional<duration>& time) {
    if (!time || !(time->seconds > 0)) return std::nullopt;
    return tokens.to_double() / time->seconds;
  }
};

/// Fractions of the device's matrix peaks. Both are unknown if a peak that the step needs is.
struct step_utilization {
  duration time;
  std::optional<double> mfu{};  ///< Forward and backward FLOPs.
  std::optional<double> hfu{};  ///< Recomputed ones too.
};

namespace detail {

inline void add_part(aggregator& sum, const transformer_part& part, bool recompute,
                     std::uint64_t repeats, bool in_stack) {
  const auto add = [&](const std::vector<record>& records, phase pass) {
    for (record entry : records) {
      if (in_stack) entry.path = "layers";
      entry.phase = pass;
      entry.repeats = repeats;
      sum.add(entry);
    }
  };
  add(part.forward, phase::forward);
  if (recompute && !part.layers.empty()) add(part.forward, phase::recompute);
  add(part.backward, phase::backward);
}

/// Layers that are alike are added once, with repeats, as the single module `layers`.
inline summary folded_summary(const transformer_parts& built, bool recompute,
                              const estimator& estimate) {
  aggregator sum{estimate};
  for (const transformer_part& part : built.parts)
    add_part(sum, part, recompute, transformer_parts::copies_of(part), !part.layers.empty());
  return sum.result();
}

/// Puts each layer's own modules under `layers`. `alone` has one summary per part.
inline void unfold_layers(std::vector<totals>& modules, const transformer_parts& built,
                          const std::vector<summary>& alone) {
  std::size_t rows = modules.size();
  for (const std::size_t part : built.part_of_layer) rows += 1 + alone[part].by_module.size();
  std::vector<totals> unfolded;
  unfolded.reserve(rows);
  for (const totals& module : modules) {
    unfolded.push_back(module);
    if (module.name != "layers") continue;
    for (std::size_t layer = 0; layer < built.part_of_layer.size(); ++layer) {
      const summary& one = alone[built.part_of_layer[layer]];
      const std::string path = "layers." + std::to_string(layer);
      unfolded.emplace_back(one.total).name = path;
      for (const totals& inner : one.by_module)
        unfolded.emplace_back(inner).name.insert(0, path + ".");
    }
  }
  modules = std::move(unfolded);
}

inline bytes training_state_of(count parameters, const transformer_types& types) {
  const int f32_copies = format_of(types.of_weights()).bits < 32 ? 3 : 2;
  return matrix_bytes(types.working(), 1, parameters) +
         matrix_bytes(accumulator_of(types.working()), f32_copies, parameters);
}

inline transformer_cost cost_with(const transformer& model, const transformer_step& step,
                                  const estimator& estimate) {
  const transformer_parts built{model, step};
  transformer_cost result{.model = model, .step = step, .size = built.size()};
  if (step.train) result.training_state = training_state_of(result.size.parameters, step.types);
  result.work = folded_summary(built, step.recompute, estimate);

  std::vector<summary> alone;
  for (const transformer_part& part : built.parts) {
    aggregator sum{estimate};
    add_part(sum, part, step.recompute, 1, false);
    summary& one = alone.emplace_back(sum.result());
    result.sections.push_back({part.name, part.layers, part.size, one.total,
                               one.flops_by_family[family::matmul],
                               one.flops_by_family[family::attention]});
  }
  unfold_layers(result.work.by_module, built, alone);
  return result;
}

inline void add_generation_times(transformer_cost& result, const estimator& estimate) {
  const auto time_of = [&](dim seq, dim past) {
    transformer_step call = result.step;
    call.seq = seq;
    call.past = past;
    call.last_token = true;
    return folded_summary({result.model, call}, false, estimate).total.predicted.whole();
  };
  const dim seq = result.step.seq;
  const dim past = result.step.past;
  const bool decodes = seq == 1 && past > 0;
  result.time_to_first_token = decodes ? time_of(past, 0) : time_of(seq, past);
  result.time_per_token = decodes ? result.work.total.predicted.whole() : time_of(1, past + seq);
}

}  // namespace detail

/// Counts and memory, without times.
inline transformer_cost cost_of_step(const transformer& model, const transformer_step& step) {
  return detail::cost_with(model, step, {});
}

/// With bounds and predictions. Each operator is one kernel, and they run one after the other.
inline transformer_cost cost_of_step(const transformer& model, const transformer_step& step,
                                     const profile& target, predict_options conditions = {}) {
  const estimator estimate = estimator_for(target, conditions);
  transformer_cost result = detail::cost_with(model, step, estimate);
  result.target = target.device;
  if (model.generates() && !step.train) detail::add_generation_times(result, estimate);
  for (const detail::transformer_part& part : detail::transformer_parts{model, step}.parts) {
    for (const auto* records : {&part.forward, &part.backward}) {
      for (const record& entry : *records) {
        const prediction guess = predict(entry.op, target, conditions);
        if (result.why_no_time.empty()) result.why_no_time = guess.reason.c_str();
        if (guess.borrowed && is_contraction(entry.op.family())) result.borrowed = true;
      }
    }
  }
  return result;
}

/// What share of the peaks a step that took `measured` reached. Each type has its own peak.
inline step_utilization utilization_of(const transformer_cost& costed, duration measured) {
  if (!(measured.seconds > 0)) throw error("the time of a step must be above zero");
  if (!costed.target) throw error("MFU and HFU need a device");
  duration model_time;
  duration all_time;
  for (const auto& [pass, by_type] : costed.work.matrix_flops) {
    for (const auto& [type, work] : by_type) {
      const maybe<flop_rate> peak = costed.target->peaks.matrix(type);
      if (!peak) return {measured};
      all_time += work / *peak;
      if (pass != phase::recompute) model_time += work / *peak;
    }
  }
  return {measured, model_time / measured, all_time / measured};
}

}  // namespace opcost
