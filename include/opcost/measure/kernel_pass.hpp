#pragma once

#include <cstddef>
#include <functional>
#include <opcost/measure/kernel_call.hpp>
#include <opcost/reference/chain.hpp>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace opcost {

using kernel_function = std::function<void(const kernel_call&)>;

/// Work on one set of operands, such as a benchmark's forward pass at one shape.
struct kernel_pass {
  chain steps;
  /// Each of these may be absent; the backend's library and the descriptors then stand in.
  kernel_function kernel{};
  kernel_function reference{};
  std::optional<operand_list> own_operands{};
  /// Whether the library may join steps into one kernel.
  bool fused = true;

  /// What the library is to run. Unfused, even a bias is a kernel of its own.
  chain steps_to_run() const { return fused ? steps : detail::with_separate_bias(steps); }
  any_op as_one_kernel() const { return steps.fused(0, steps.steps().size()); }
  operand_list operands() const { return own_operands ? *own_operands : operands_of(steps); }

  std::vector<host_tensor> inputs() const {
    if (!own_operands) return random_inputs(steps);
    std::vector<host_tensor> all;
    for (const tensor_spec& spec : own_operands->inputs) {
      host_tensor& input = all.emplace_back(spec);
      fill_random(input.view(), all.size());
    }
    return all;
  }
};

/// The passes of one timed call, in order.
using pass_list = std::vector<kernel_pass>;

namespace detail {

/// Calls a user's function on tensors whose addresses change from call to call.
class bound_kernel {
 public:
  bound_kernel(kernel_function function, const operand_list& tensors)
      : function_(std::move(function)), inputs_(tensors.inputs.size()) {
    for (const tensor_spec& spec : tensors.inputs) views_.push_back({spec, nullptr});
    for (const tensor_spec& spec : tensors.outputs) views_.push_back({spec, nullptr});
  }

  /// `address_of` takes the index of a tensor, among the inputs and then the outputs.
  template <class Address>
  void operator()(Address address_of, void* stream = nullptr) {
    for (std::size_t i = 0; i < views_.size(); ++i) {
      views_[i].data = static_cast<std::byte*>(address_of(i));
    }
    function_({std::span{views_}.first(inputs_), std::span{views_}.subspan(inputs_), stream});
  }

 private:
  kernel_function function_;
  std::size_t inputs_;
  std::vector<tensor_view> views_;
};

}  // namespace detail

}  // namespace opcost
