#pragma once

#include <array>
#include <cstddef>
#include <opcost/core/fixed_list.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/ops/rotary_embedding.hpp>
#include <opcost/workload/peak_memory.hpp>
#include <span>
#include <string>
#include <vector>

// From a list of operators to their tensors' lifetimes.

namespace opcost {

/// Where a step's result lies.
enum class result_place : unsigned char {
  fresh,
  input,     ///< It is given from outside, and so is alive from the first step on.
  view,      ///< It shows the memory of the first tensor that the step reads.
  in_place,  ///< It overwrites that tensor.
};

/// One operator of a list, and the tensor that it makes. A tensor lives until the last step that
/// reads it. One that no step reads is a result of the list, and lives to the end.
struct memory_step {
  using sources = fixed_list<int, 16>;

  bytes size{};
  sources reads{};  ///< Earlier steps, by their position in the list.
  result_place place = result_place::fresh;
  bool keep = false;  ///< Lives to the end even if a step reads it, as weights do.

  static constexpr memory_step input(bytes given) { return {given, {}, result_place::input}; }

  /// All that the operator writes is one tensor. One that moves no bytes to give its result, such
  /// as a `view` or a transposing `einsum`, makes none. An operator's own `in_place` is followed.
  template <op Op>
  static constexpr memory_step of(const Op& operation, const sources& from = {}) {
    const cost work = cost_of(operation);
    const output_list results = outputs_of(operation);
    const bool has_result = !results.empty() && results[0] && results[0]->elements() > 0;
    if (family_of(operation) == family::view || (has_result && work.traffic() == bytes{}))
      return {{}, from, result_place::view};
    const auto turns = descriptor_if<rotary_embedding<>>(operation);
    return {work.written, from,
            turns && turns->in_place ? result_place::in_place : result_place::fresh};
  }

  constexpr memory_step in_place() const {
    return {size, reads, place == result_place::view ? place : result_place::in_place, keep};
  }
  constexpr memory_step kept() const { return {size, reads, place, true}; }
};

namespace detail {

/// Refuses a step by its name, or else by its position.
struct step_rules {
  std::span<const std::string> names;

  constexpr void require(bool holds, std::size_t step, const char* rule) const {
    if (holds) return;
    message text{"peak_memory: step "};
    text << (step < names.size() ? names[step].c_str() : to_text(step).c_str());
    fail((text << ": " << rule).c_str());
  }
};

/// Nothing may still need the memory that a step overwrites, under any name. `needed` is the last
/// step for which a tensor's values matter, or one past the list for those that outlive it.
constexpr void check_shared_memory(std::span<const memory_step> steps,
                                   std::vector<std::size_t> needed, step_rules rules) {
  std::vector<std::size_t> owners(steps.size(), 0);
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const bool overwrites = steps[i].place == result_place::in_place;
    const bool shares = overwrites || steps[i].place == result_place::view;
    owners[i] = shares ? owners[static_cast<std::size_t>(steps[i].reads[0])] : i;
    const std::size_t owner = owners[i];
    if (overwrites) {
      rules.require(needed[owner] <= i, i, "it overwrites a tensor that is needed later");
      rules.require(steps[i].size <= steps[owner].size, i, "it writes more than it overwrites");
    }
    needed[owner] = std::max(needed[owner], needed[i]);
  }
}

}  // namespace detail

/// One tensor for each step. `names` are for errors.
constexpr std::vector<tensor_lifetime> lifetimes_of(std::span<const memory_step> steps,
                                                    std::span<const std::string> names = {}) {
  const detail::step_rules rules{names};
  std::vector<tensor_lifetime> tensors(steps.size());
  std::vector<std::size_t> needed(steps.size(), steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const memory_step& step = steps[i];
    for (const int source : step.reads) {
      const auto read = static_cast<std::size_t>(source);
      rules.require(source >= 0 && read < i, i, "it may read only earlier steps");
      if (!steps[read].keep) tensors[read].last = needed[read] = i;
    }
    tensors[i] = {step.size, step.place == result_place::input ? 0 : i, steps.size() - 1};
    if (step.place != result_place::view && step.place != result_place::in_place) continue;
    rules.require(!step.reads.empty(), i, "it must read the tensor that it is stored in");
    tensors[i].stored_in = static_cast<std::size_t>(step.reads[0]);
  }
  detail::check_shared_memory(steps, needed, rules);
  return tensors;
}

constexpr memory_plan<> peak_memory(std::span<const memory_step> steps, dim alignment = 1) {
  return peak_memory(lifetimes_of(steps), alignment);
}

template <std::size_t Length>
constexpr memory_plan<std::array<placed_tensor, Length>> peak_memory(
    const std::array<memory_step, Length>& steps, dim alignment = 1) {
  return detail::plan_memory(lifetimes_of(steps), alignment,
                             memory_plan<std::array<placed_tensor, Length>>{});
}

}  // namespace opcost
