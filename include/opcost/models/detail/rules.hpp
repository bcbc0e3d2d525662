#pragma once

#include <opcost/core/count.hpp>
#include <opcost/core/error.hpp>
#include <opcost/models/step.hpp>
#include <string>

// What makes a block, and a step, possible.

namespace opcost::detail {

inline dim size_product(dim a, dim b) { return (a * b).to_dim(); }

inline void require_size(const std::string& name, dim size, dim least) {
  if (size >= least) return;
  throw error(name + " must be at least " + std::to_string(least.value()) + ", not " +
              std::to_string(size.value()));
}

inline void require_divisor(const std::string& name, dim size, const std::string& whole_name,
                            dim whole) {
  require_size(name, size, 1);
  if (whole % size == 0) return;
  throw error(name + " (" + std::to_string(size.value()) + ") must divide " + whole_name + " (" +
              std::to_string(whole.value()) + ")");
}

inline void require_packing(const transformer_step& step) {
  if (step.packed.empty()) return;
  dim tokens = 0;
  for (const dim length : step.packed) {
    require_size("each packed length", length, 1);
    tokens = tokens + length;
  }
  if (tokens != step.seq) {
    throw error("the packed lengths add up to " + std::to_string(tokens.value()) + ", but seq is " +
                std::to_string(step.seq.value()));
  }
  if (step.past > 0) throw error("packed sequences start afresh, so past must be 0");
}

inline void require_training(const transformer_step& step) {
  const auto needs = [](bool given, bool allowed, const char* rule) {
    if (given && !allowed) throw error(rule);
  };
  require_size("the LoRA rank", step.lora.rank, 0);
  needs(!step.lora.targets.empty(), step.lora.rank > 0, "LoRA targets need a LoRA rank");
  needs(step.recompute, step.train, "recompute needs train");
  needs(!step.recompute_only.empty(), step.recompute, "recompute_only needs recompute");
  needs(step.freezes(), step.train, "lora, trained and frozen need train");
  needs(step.optimizer.has_value(), step.train, "an optimizer needs train");
  needs(step.past > 0, !step.train, "training keeps no cache, so past must be 0");
}

inline void require_step(const transformer_step& step) {
  require_size("batch", step.batch, 1);
  require_size("seq", step.seq, 1);
  require_size("past", step.past, 0);
  require_size("encoder_seq", step.encoder_seq.value_or(1), 1);
  if (!is_wide_float(step.types.base))
    throw error("the base type must be a floating type of 16 bits or more");
  require_size("multi_token", step.multi_token, 0);
  if (step.multi_token > 64) throw error("multi_token must be at most 64");
  if (step.fused_experts && step.kernels == kernel_set::eager)
    throw error("fused_experts needs fused kernels");
  require_packing(step);
  require_training(step);
}

}  // namespace opcost::detail
