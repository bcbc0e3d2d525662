#pragma once

#include <opcost/models/step.hpp>
#include <opcost/ops/elementwise.hpp>
#include <opcost/workload/any_op.hpp>

namespace opcost {

/// What training keeps beside the weights.
struct optimizer_state {
  bytes gradients{};
  bytes master_weights{};  ///< An f32 copy of weights that are narrower.
  bytes moments{};

  bytes total() const { return gradients + master_weights + moments; }
};

/// Of so many trained parameters. It is AdamW's if the step names no optimizer.
inline optimizer_state optimizer_state_of(count parameters, const transformer_step& step) {
  const dtype working = step.types.working();
  const dtype trained = step.lora.rank > 0 ? working : step.types.of_weights();
  const bytes wide = matrix_bytes(accumulator_of(working), 1, parameters);
  optimizer_state state{matrix_bytes(working, 1, parameters),
                        format_of(trained).bits < 32 ? wide : bytes{}};
  switch (step.optimizer.value_or(optimizer_kind::adamw)) {
    case optimizer_kind::adamw: state.moments = 2 * wide; break;
    case optimizer_kind::adam8bit:  // bitsandbytes has an f32 scale for every 256 values.
      state.moments = 2 * bytes{parameters + (parameters + 255) / 256 * 4};
      break;
    case optimizer_kind::sgd_momentum: state.moments = wide; break;
    case optimizer_kind::sgd: break;
  }
  return state;
}

namespace detail {

constexpr int update_flops(optimizer_kind kind) {
  switch (kind) {
    case optimizer_kind::adamw: return 14;     // The decay 1, the moments 3 and 4, the step 6.
    case optimizer_kind::adam8bit: return 20;  // Also a scale in, a maximum and a scale out, twice.
    case optimizer_kind::sgd_momentum: return 4;
    case optimizer_kind::sgd: break;
  }
  return 2;
}

}  // namespace detail

/// One kernel that reads the gradients, and updates the state and the weights.
inline any_op optimizer_update(count parameters, const transformer_step& step) {
  const optimizer_state state = optimizer_state_of(parameters, step);
  const any_op update = elementwise<>{
      .function = pointwise::custom,
      .x = parameters.to_dim(),
      .y = shape{parameters.to_dim()},
      .flops_per_element = detail::update_flops(step.optimizer.value_or(optimizer_kind::adamw)),
      .type = accumulator_of(step.types.working())};
  const bytes weights = state.gradients;  // They have one type.
  cost work = update.cost();
  work.read = state.total() + (state.master_weights == bytes{} ? weights : bytes{});
  work.written = state.master_weights + state.moments + weights;
  return update.with_cost(work);
}

}  // namespace opcost
