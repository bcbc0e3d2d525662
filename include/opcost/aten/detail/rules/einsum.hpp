#pragma once

#include <cstddef>
#include <opcost/aten/detail/rules/indexing.hpp>
#include <opcost/aten/detail/rules/views.hpp>
#include <opcost/aten/detail/types.hpp>
#include <opcost/aten/operator_map.hpp>
#include <opcost/ops/einsum.hpp>
#include <string>
#include <vector>

namespace opcost::aten::detail {

/// (equation, tensors, path). One that contracts nothing is no matrix work.
inline any_op map_einsum(call_reader& in) {
  const std::vector<tensor_spec> operands = in.tensor_list(1);
  if (operands.empty() || operands.size() > einsum<>::most_inputs)
    throw error("there must be 1 to 16 operands");
  if (operands.size() > 2 && in.has_value(2)) in.assume("the order of contraction is not followed");
  std::string equation{in.text(0, "the equation")};
  std::erase(equation, ' ');
  const dtype stored = result_type(operands);
  einsum<> described{
      equation.c_str(), {}, in.tf32() && stored == dtype::f32 ? dtype::tf32 : stored};
  for (const tensor_spec& operand : operands) described.inputs.push_back(operand.dims);

  const cost work = cost_of(described);
  if (operands.size() == 1 && work == cost{}) return view_of(output_shape(described));
  bytes read;
  for (std::size_t i = 0; i < operands.size(); ++i)
    read += picked_bytes(operands[i], described.elements_read(static_cast<int>(i)));
  if (work.flops != flops{}) return reading(described, read);
  return counted("einsum", operands.size() == 1 ? family::reduction : family::elementwise,
                 work.vector_flops.value, read, {{output_shape(described), stored}});
}

}  // namespace opcost::aten::detail
