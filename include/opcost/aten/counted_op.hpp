#pragma once

#include <opcost/core/tensor_spec.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/workload/any_op.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace opcost::aten {

/// An operator that has no descriptor of its own, given by its count.
struct counted_op {
  std::string title;
  opcost::family family = opcost::family::other;
  opcost::cost work{};
  output_list results{};
  maybe<dtype> type{};

  const char* name() const { return title.c_str(); }
  opcost::cost cost() const { return work; }
  output_list outputs() const { return results; }
  maybe<dtype> compute_type() const { return type; }
  opcost::label label() const {
    if (results.empty() || !results[0]) return name();
    return opcost::detail::make_label(name(), *results[0]);
  }
};

namespace detail {

/// An operator that writes each of its `results` in full. The first gives its type.
inline any_op counted(std::string_view name, family kind, count operations, bytes read,
                      const std::vector<tensor_spec>& results) {
  if (name.ends_with('_') && !name.starts_with("__")) name.remove_suffix(1);
  counted_op described{std::string{name}, kind, {.flops = {operations}, .read = read}};
  for (const tensor_spec& result : results) {
    if (!described.type) described.type = result.type;
    described.work.written += tensor_bytes(result.type, result.dims);
    if (described.results.size() < output_list::capacity) described.results.push_back(result.dims);
  }
  return described;
}

/// A tensor's strides as a descriptor holds them: absent if it is row-major.
inline maybe<shape> layout_of(const tensor_spec& tensor) {
  const shape& dims = tensor.dims;
  if (!tensor.strides || dims.any_below(1) || !opcost::detail::strides_fit(tensor.strides, dims))
    return {};
  const shape dense = contiguous_strides(dims);
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (dims[axis] != 1 && (*tensor.strides)[axis] != dense[axis]) return tensor.strides;
  }
  return {};
}

/// Of [batch, channels, ...]. Absent if the strides were not recorded.
inline maybe<bool> has_channels_last(const tensor_spec& tensor) {
  if (!tensor.strides || tensor.strides->rank() < 3) return {};
  return layout_of(tensor) && (*tensor.strides)[1] == 1;
}

/// Descriptors take dense operands; strides and side inputs change what is read.
inline any_op reading(const any_op& described, bytes read) {
  cost work = described.cost();
  work.read = read;
  return described.with_cost(work);
}

inline any_op moving(const any_op& described, bytes read, bytes written) {
  cost work = described.cost();
  work.read = read;
  work.written = written;
  return described.with_cost(work);
}

}  // namespace detail

}  // namespace opcost::aten
