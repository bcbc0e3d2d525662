#pragma once

#include <algorithm>
#include <cstddef>
#include <opcost/measure/output_check.hpp>
#include <opcost/suite/detail/periodic.hpp>
#include <optional>
#include <string>
#include <vector>

namespace opcost::suite::detail {

struct check_result {
  std::optional<output_check> outcome{};
  std::string why_unchecked{};  ///< Where there is no outcome.
};

/// Up to here a contraction is checked on inputs that do not repeat.
inline constexpr flops largest_direct_check{20'000'000};

inline std::vector<host_tensor> own_reference(const kernel_pass& pass,
                                              std::vector<host_tensor> inputs) {
  const operand_list tensors = pass.operands();
  std::vector<host_tensor> outputs{tensors.outputs.begin(), tensors.outputs.end()};
  opcost::detail::bound_kernel{pass.reference, tensors}([&](std::size_t index) {
    return (index < inputs.size() ? inputs[index] : outputs[index - inputs.size()]).data.data();
  });
  return outputs;
}

/// Runs a pass at its full size, and compares every element of its outputs with the reference.
inline check_result check_pass(backend& runner, const kernel_pass& pass) {
  const operand_list tensors = pass.operands();
  if (tensors.total_bytes() > 2_GiB) return {.why_unchecked = "its operands exceed 2 GiB"};
  std::vector<host_tensor> inputs;
  std::vector<host_tensor> actual;
  std::vector<host_tensor> expected;
  if (pass.reference) {
    inputs = pass.inputs();
    actual = runner.evaluate_pass(pass, inputs);
    expected = own_reference(pass, inputs);
  } else {
    if (pass.own_operands) return {.why_unchecked = "it has no reference"};
    const bool is_large = pass.steps.cost().flops > largest_direct_check;
    const chain period = (is_large ? period_of(pass.steps) : std::nullopt).value_or(pass.steps);
    if (period.cost().flops > opcost::detail::largest_checked_work) {
      return {.why_unchecked = "it is too large for the reference loops"};
    }
    inputs = random_inputs(period);
    actual = runner.evaluate_pass(pass, tiled(inputs, tensors.inputs));
    expected = tiled(reference_outputs(period, inputs), tensors.outputs);
  }
  // The coarsest arithmetic among the steps sets the tolerance.
  const std::vector<any_op>& steps = pass.steps.steps();
  const auto finer = [](const any_op& a, const any_op& b) {
    return tolerance_of(a.compute_type().value_or(dtype::i32)) <
           tolerance_of(b.compute_type().value_or(dtype::i32));
  };
  return {compare_outputs(*std::max_element(steps.begin(), steps.end(), finer), actual, expected)};
}

}  // namespace opcost::suite::detail
