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

inline void require_step(const transformer_step& step) {
  require_size("batch", step.batch, 1);
  require_size("seq", step.seq, 1);
  require_size("past", step.past, 0);
  require_size("encoder_seq", step.encoder_seq.value_or(1), 1);
  if (!is_wide_float(step.types.base))
    throw error("the base type must be a floating type of 16 bits or more");
  if (step.recompute && !step.train) throw error("recompute needs train");
  if (step.past > 0 && step.train) throw error("training keeps no cache, so past must be 0");
}

}  // namespace opcost::detail
