#pragma once

#include <ATen/core/ivalue.h>

#include <fmt/format.h>
#include <algorithm>
#include <opcost/aten/call.hpp>
#include <string>
#include <vector>

namespace opcost::libtorch::detail {

/// Calls `visit` on each defined tensor among the values and in their lists.
template <class Visit>
void for_each_tensor(c10::ArrayRef<c10::IValue> values, const Visit& visit) {
  for (const c10::IValue& value : values) {
    if (value.isTensor() && value.toTensor().defined()) visit(value.toTensor());
    if (value.isList()) for_each_tensor(value.toListRef(), visit);
  }
}

/// Reads only the tensor's header, so no operator runs. A failure becomes the call's defect.
inline aten::operand operand_of(const at::Tensor& tensor, aten::call& owner) {
  if (tensor.is_nested() || tensor.dim() > shape::max_rank) {
    owner.defect = "a tensor is nested or has more than 8 dimensions";
    return {};
  }
  aten::operand result;
  result.dims = shape::from(tensor.sizes());
  result.type = opcost::detail::torch_dtype(static_cast<int>(tensor.scalar_type()));
  if (tensor.layout() == c10::kStrided) {
    result.strides = shape::from(tensor.strides());
    const bool has_data = tensor.has_storage() && tensor.storage().data() != nullptr;
    if (has_data) result.address = tensor.unsafeGetTensorImpl()->data();
  } else if (!tensor.is_mkldnn()) {
    owner.caveat = "a sparse tensor is counted as dense";
  }
  return result;
}

/// As Python spells it; empty for what no rule reads.
inline std::string spelling_of(const c10::IValue& value) {
  if (value.isBool()) return value.toBool() ? "True" : "False";
  if (value.isInt()) return std::to_string(value.toInt());
  if (value.isDouble()) return fmt::format("{:#}", value.toDouble());
  if (value.isString()) return value.toStringRef();
  if (!value.isList()) return {};
  std::string items;
  for (const c10::IValue& item : value.toListRef())
    items.append(items.empty() ? "" : ", ").append(spelling_of(item));
  return "[" + items + "]";
}

inline aten::argument argument_of(const c10::IValue& value, aten::call& owner) {
  const auto is_tensor = [](const c10::IValue& item) {
    return item.isTensor() && item.toTensor().defined();
  };
  const c10::ArrayRef<c10::IValue> items =
      value.isList() ? value.toListRef() : c10::ArrayRef<c10::IValue>(&value, 1);
  if (std::any_of(items.begin(), items.end(), is_tensor)) {
    aten::argument found{value.isList() ? aten::argument_kind::tensor_list
                                        : aten::argument_kind::tensor};
    for (const c10::IValue& item : items) {
      // A gap in a list of indices keeps its place.
      found.tensors.push_back(is_tensor(item) ? operand_of(item.toTensor(), owner)
                                              : aten::operand{});
    }
    return found;
  }
  if (value.isComplexDouble() || value.isSymInt()) return aten::argument::unknown();
  std::string text = spelling_of(value);
  return text.empty() ? aten::argument::none() : aten::argument::value(std::move(text));
}

inline void read_inputs(aten::call& call, c10::ArrayRef<c10::IValue> inputs) {
  call.arguments.reserve(inputs.size());
  try {
    for (const c10::IValue& value : inputs) call.arguments.push_back(argument_of(value, call));
  } catch (const c10::Error& problem) {  // A subclass may refuse to give its sizes.
    call.defect = problem.what_without_backtrace();
  }
}

inline void read_outputs(aten::call& call, c10::ArrayRef<c10::IValue> outputs) {
  try {
    for_each_tensor(outputs, [&](const at::Tensor& tensor) {
      call.outputs.push_back(operand_of(tensor, call));
    });
  } catch (const c10::Error& problem) {
    call.defect = problem.what_without_backtrace();
  }
}

}  // namespace opcost::libtorch::detail
