#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <opcost/ops/fuse.hpp>
#include <opcost/reference/random_inputs.hpp>
#include <opcost/reference/reference.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost {

/// A fused operator whose steps are given at run time, and of which each takes the result of the
/// one before as its first input. That is strict enough to give it operands and a reference.
class chain : public fusion<std::vector<any_op>> {
 public:
  /// Throws `error` if a result does not suit the step that takes it.
  explicit chain(const std::vector<any_op>& steps) : fusion(steps) {
    if (steps.empty()) throw error("chain: there are no steps");
    for (std::size_t i = 1; i < steps.size(); ++i) check_link(steps[i - 1], steps[i]);
    detail::require_valid(*this);
  }
  chain(std::initializer_list<any_op> steps) : chain(std::vector<any_op>{steps}) {}

  const std::vector<any_op>& steps() const { return steps_.first; }

  /// Beside a contraction, other steps count as `vector_flops`.
  bool is_vector_work(const any_op& step) const {
    return is_contraction(family()) && !is_contraction(step.family());
  }

  /// `length` steps from `first` on as one kernel.
  any_op fused(std::size_t first, std::size_t length) const {
    const auto start = steps().begin() + static_cast<std::ptrdiff_t>(first);
    if (length == 1) return *start;
    return chain{std::vector<any_op>(start, start + static_cast<std::ptrdiff_t>(length))};
  }

 private:
  /// A user's operator lists no operands, so only its bytes can be checked.
  static void check_link(const any_op& from, const any_op& to) {
    const auto refuse = [&](const char* rule) {
      return error(std::string{"chain: "} + to.label().c_str() + " cannot follow " +
                   from.label().c_str() + ": " + rule);
    };
    if (forward_of(to)) throw refuse("a backward operator can only come first");
    const char* const rule = "its first input must have the size and type of that result";
    try {
      const operand_list given = operands_of(from);
      const operand_list taken = operands_of(to);
      if (given.outputs.size() != 1) throw refuse("only the last step may have several outputs");
      if (taken.inputs.empty() || taken.inputs[0].type != given.outputs[0].type ||
          taken.inputs[0].dims.elements() != given.outputs[0].dims.elements()) {
        throw refuse(rule);
      }
    } catch (const unsupported&) {
      if (to.cost().read < from.cost().written) throw refuse(rule);
    }
  }
};

/// The inputs of the first step, the other inputs of each later one, and the last one's outputs.
inline operand_list operands_of(const chain& linked) {
  operand_list all;
  std::ptrdiff_t passed = 0;
  for (const any_op& step : linked.steps()) {
    const operand_list own = operands_of(step);
    all.inputs.insert(all.inputs.end(), own.inputs.begin() + std::exchange(passed, 1),
                      own.inputs.end());
    all.outputs = own.outputs;
  }
  return all;
}

inline std::vector<host_tensor> random_inputs(const chain& linked, std::uint64_t seed = 1) {
  std::vector<host_tensor> all;
  std::ptrdiff_t passed = 0;
  for (const any_op& step : linked.steps()) {
    std::vector<host_tensor> own = random_inputs(step, seed++);
    std::move(own.begin() + std::exchange(passed, 1), own.end(), std::back_inserter(all));
  }
  return all;
}

namespace detail {

/// What runs as one kernel's operator. Throws `unsupported` for fused steps that make no chain.
inline chain chain_of(const any_op& kernel) {
  if (kernel.steps().size() > 1) return chain{kernel};
  std::vector<any_op> parts;
  for_each_part(kernel, [&](const any_op& part) { parts.push_back(part); });
  try {
    return chain{parts};
  } catch (const error& misfit) {
    throw unsupported(misfit.what());
  }
}

/// `run` gives the outputs of one step for its inputs.
std::vector<host_tensor> run_steps(const std::vector<any_op>& steps,
                                   const std::vector<host_tensor>& inputs, auto run) {
  std::vector<host_tensor> tensors;
  std::size_t next = 0;
  for (const any_op& step : steps) {
    const std::vector<tensor_spec> wanted = operands_of(step).inputs;
    if (!tensors.empty()) tensors.front().spec = wanted.front();
    while (tensors.size() < wanted.size()) tensors.push_back(inputs.at(next++));
    tensors = run(step, std::move(tensors));
  }
  return tensors;
}

/// The same work and operands, with the bias of each matrix product as a step of its own.
inline chain with_separate_bias(const chain& linked) {
  std::vector<any_op> steps;
  for (const any_op& step : linked.steps()) {
    const maybe<product> form = step.as_product();
    if (!form || !form->bias) {
      steps.push_back(step);
      continue;
    }
    product plain = *form;
    plain.bias = {};
    steps.emplace_back(plain);
    steps.emplace_back(elementwise<>{.x = form->c_shape(), .y = form->bias, .type = form->c});
  }
  return chain{steps};
}

}  // namespace detail

/// Each result is rounded to its type before it is passed on, as between separate kernels.
inline std::vector<host_tensor> reference_outputs(const chain& linked,
                                                  const std::vector<host_tensor>& inputs) {
  return detail::run_steps(linked.steps(), inputs, [](const any_op& step, auto tensors) {
    return reference_outputs(step, std::move(tensors));
  });
}

}  // namespace opcost
