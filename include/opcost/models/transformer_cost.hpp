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
  transformer model;  ///< For a `block_model`, its `front_of`.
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
  maybe<count> all_parameters{};  ///< With the vision and audio towers; unknown if they are.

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

/// `folded` adds all the layers of a kind at once, as the single module `layers`.
inline void add_part(aggregator& sum, const model_parts::kind& part, bool recompute, bool folded) {
  const bool is_layer = !part.layers.empty();
  for (const phase pass : {phase::forward, phase::recompute, phase::backward}) {
    if (pass == phase::recompute && !(recompute && is_layer)) continue;
    for (record& entry : part.records(pass)) {
      if (folded) entry.path = is_layer ? part.prefix : part.prefix + entry.path;
      if (folded) entry.repeats = part.copies();
      sum.add(entry);
    }
  }
}

inline summary folded_summary(const model_parts& built, bool recompute, const estimator& estimate) {
  aggregator sum{estimate};
  for (const model_parts::kind& part : built.kinds) add_part(sum, part, recompute, true);
  return sum.result();
}

/// Puts each layer's own modules under `layers`. `alone` has one summary per kind.
inline void unfold_layers(std::vector<totals>& modules, const model_parts& built,
                          const std::vector<summary>& alone) {
  std::size_t rows = modules.size();
  for (const model_parts::place& at : built.places) rows += 1 + alone[at.kind].by_module.size();
  std::vector<totals> unfolded;
  unfolded.reserve(rows);
  for (const totals& module : modules) {
    unfolded.push_back(module);
    for (const auto& [kind, prefix] : built.places) {
      if (built.kinds[kind].layers.empty() || built.kinds[kind].prefix != module.name) continue;
      unfolded.emplace_back(alone[kind].total).name = prefix.substr(0, prefix.size() - 1);
      for (const totals& inner : alone[kind].by_module)
        unfolded.emplace_back(inner).name.insert(0, prefix);
    }
  }
  modules = std::move(unfolded);
}

inline bytes training_state_of(count parameters, const transformer_types& types) {
  const int f32_copies = format_of(types.of_weights()).bits < 32 ? 3 : 2;
  return matrix_bytes(types.working(), 1, parameters) +
         matrix_bytes(accumulator_of(types.working()), f32_copies, parameters);
}

inline transformer_cost cost_with(const block_model& model, const model_parts& built,
                                  const transformer_step& step, const estimator& estimate) {
  transformer_cost result{.model = front_of(model), .step = step, .size = built.size()};
  if (model.encoder) result.step.encoder_seq = model_parts::encoder_seq(*model.encoder, step);
  if (model.tower_parameters)
    result.all_parameters = result.size.parameters + *model.tower_parameters;
  if (step.train) result.training_state = training_state_of(result.size.parameters, step.types);
  result.work = folded_summary(built, step.recompute, estimate);
  if (!model.exact) result.work.total.work.exact = false;

  std::vector<summary> alone;
  for (const model_parts::kind& part : built.kinds) {
    aggregator sum{estimate};
    add_part(sum, part, step.recompute, false);
    summary& one = alone.emplace_back(sum.result());
    result.sections.push_back({part.name, part.layers, part.size, one.total,
                               one.flops_by_family[family::matmul],
                               one.flops_by_family[family::attention]});
  }
  unfold_layers(result.work.by_module, built, alone);
  return result;
}

inline void add_generation_times(transformer_cost& result, const block_model& model,
                                 const estimator& estimate) {
  const auto time_of = [&](dim seq, dim past) {
    transformer_step call = result.step;
    call.seq = seq;
    call.past = past;
    call.last_token = true;
    return folded_summary({model, call}, false, estimate).total.predicted.whole();
  };
  const dim seq = result.step.seq;
  const dim past = result.step.past;
  const bool decodes = seq == 1 && past > 0;
  result.time_to_first_token = decodes ? time_of(past, 0) : time_of(seq, past);
  result.time_per_token = decodes ? result.work.total.predicted.whole() : time_of(1, past + seq);
}

}  // namespace detail

/// Counts and memory, without times.
inline transformer_cost cost_of_step(const block_model& model, const transformer_step& step) {
  return detail::cost_with(model, {model, step}, step, {});
}

/// With bounds and predictions. Each operator is one kernel, and they run one after the other.
inline transformer_cost cost_of_step(const block_model& model, const transformer_step& step,
                                     const profile& target, predict_options conditions = {}) {
  const estimator estimate = estimator_for(target, conditions);
  const detail::model_parts built{model, step};
  transformer_cost result = detail::cost_with(model, built, step, estimate);
  result.target = target.device;
  if (result.model.generates() && model.main.caches && !step.train)
    detail::add_generation_times(result, model, estimate);
  for (const blocks::part& part : built.kinds) {
    for (const phase pass : {phase::forward, phase::backward}) {
      for (const record& entry : part.records(pass)) {
        const prediction guess = predict(entry.op, target, conditions);
        if (result.why_no_time.empty()) result.why_no_time = guess.reason.c_str();
        if (guess.borrowed && is_contraction(entry.op.family())) result.borrowed = true;
      }
    }
  }
  return result;
}

inline transformer_cost cost_of_step(const transformer& model, const transformer_step& step) {
  transformer_cost result = cost_of_step(blocks_of(model), step);
  result.model = model;
  return result;
}

inline transformer_cost cost_of_step(const transformer& model, const transformer_step& step,
                                     const profile& target, predict_options conditions = {}) {
  transformer_cost result = cost_of_step(blocks_of(model), step, target, conditions);
  result.model = model;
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
