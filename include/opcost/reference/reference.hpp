#pragma once

#include <cstddef>
#include <opcost/reference/detail/attention.hpp>
#include <opcost/reference/detail/elementwise.hpp>
#include <opcost/reference/detail/matmul.hpp>
#include <opcost/reference/detail/movement.hpp>
#include <opcost/reference/detail/reductions.hpp>
#include <opcost/reference/detail/windows.hpp>
#include <opcost/reference/host_tensor.hpp>
#include <opcost/reference/operands.hpp>
#include <span>
#include <string>
#include <vector>

namespace opcost {

namespace detail {

/// The reference does about 10^8 FLOPs a second, so larger operators are refused.
inline constexpr flops largest_checked_work{2'000'000'000};

inline void run_reference(const any_op& operation, std::span<const tensor_view> inputs,
                          std::span<const tensor_view> outputs) {
  namespace loops = reference;
  if (const auto* op = operation.get_if<conv_backward<>>()) {
    return loops::backward(*op, inputs[0], inputs.subspan(1), outputs);
  }
  visit_forward(operation, [&](const auto& op, bool is_backward) {
    if (!is_backward) return loops::forward(op, inputs, outputs);
    if constexpr (requires { loops::backward(op, inputs[0], inputs, outputs); }) {
      loops::backward(op, inputs[0], inputs.subspan(1), outputs);
    } else {
      throw unsupported(std::string{"there is no reference for "} + operation.name());
    }
  });
}

/// Throws `error` unless the tensors are the ones that `operands_of` lists.
inline void check_inputs(const any_op& operation, const std::vector<host_tensor>& inputs) {
  const std::vector<tensor_spec> wanted = operands_of(operation).inputs;
  bool match = wanted.size() == inputs.size();
  for (std::size_t i = 0; match && i < wanted.size(); ++i) {
    match = inputs[i].spec == wanted[i] && inputs[i].data.size() == storage_bytes(wanted[i]);
  }
  if (!match)
    throw error(std::string{operation.name()} + ": the inputs are not those of operands_of");
}

}  // namespace detail

/// Computes an operator with plain loops in double precision, on tensors laid out as `operands_of`
/// says. It is slow, and meant for checking kernels on small shapes.
inline std::vector<host_tensor> reference_outputs(const any_op& operation,
                                                  std::vector<host_tensor> inputs) {
  detail::check_inputs(operation, inputs);
  std::vector<host_tensor> outputs;
  for (const tensor_spec& spec : operands_of(operation).outputs) outputs.emplace_back(spec);
  const auto views = [](std::vector<host_tensor>& all) {
    std::vector<tensor_view> result;
    result.reserve(all.size());
    for (host_tensor& tensor : all) result.push_back(tensor.view());
    return result;
  };
  detail::run_reference(operation, views(inputs), views(outputs));
  return outputs;
}

}  // namespace opcost
