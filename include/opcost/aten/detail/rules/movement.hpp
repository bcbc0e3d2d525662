#pragma once

#include <algorithm>
#include <opcost/aten/detail/rules/views.hpp>
#include <opcost/aten/detail/types.hpp>
#include <opcost/aten/operator_map.hpp>
#include <opcost/ops/movement.hpp>
#include <vector>

namespace opcost::aten::detail {

inline any_op copy_of(const tensor_spec& from, const shape& dims, dtype type,
                      const maybe<shape>& out_strides = {}) {
  copy<> described{.dims = dims, .type = from.type};
  if (from.dims.elements() != dims.elements()) described.source = from.dims;
  if (type != from.type) described.out_type = type;
  if (from.dims == described.source_dims()) described.strides = layout_of(from);
  described.out_strides = out_strides;
  return reading(described, dims.elements() == 0 ? bytes{} : from.distinct_bytes());
}

/// (self, source). `self` gives only its shape and type.
inline any_op map_copy(call_reader& in) {
  const tensor_spec to = in.tensor(0);
  if (in.same_tensor(0, 1)) return view_of(to.dims);
  const tensor_spec from = in.tensor(1);
  if (!broadcasts_to(from.dims, to.dims) && from.dims.elements() != to.dims.elements())
    throw error("the source must broadcast to the destination");
  return copy_of(from, to.dims, to.type, layout_of(to));
}

inline any_op map_clone(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  return copy_of(x, x.dims, x.type);
}

/// (self, dtype, ...).
inline any_op map_to_copy(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  return copy_of(x, x.dims, in.type_or(1, x.type));
}

/// (self, other, non_blocking, copy, format), (self, dtype, ...), (self, device, dtype, ...), or
/// (self, dtype, layout, device, pin_memory, ...). A move to another device does not show.
inline any_op map_to(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  const dtype type =
      in.has_tensor(1) ? in.tensor(1).type : in.type_or(in.size() == 6 ? 2 : 1, x.type);
  const bool forced = in.size() >= 5 && in.flag_or(in.size() - 2, "copy", false);
  return type == x.type && !forced ? view_of(x.dims) : copy_of(x, x.dims, type);
}

/// Whether `wanted` can index the same memory: wherever the old dimensions do not continue each
/// other, the new ones must have a boundary too.
inline bool can_view(const tensor_spec& x, const shape& wanted) {
  if (!x.strides || x.dims.elements() == 0) return true;
  count inner = 1;
  maybe<count> next_stride;
  for (int axis = x.dims.rank() - 1; axis >= 0; --axis) {
    if (x.dims[axis] == 1) continue;
    const dim stride = (*x.strides)[axis];
    if (next_stride && *next_stride != stride) {
      count tail = 1;
      for (int i = wanted.rank() - 1; i >= 0 && tail < inner; --i) tail *= wanted[i];
      if (tail != inner) return false;
    }
    inner *= x.dims[axis];
    next_stride = x.dims[axis] * stride;
  }
  return true;
}

inline any_op reshape_to(call_reader& in, const shape& wanted) {
  const operand& x = in.at(0).tensors.at(0);
  if (!x.strides && x.dims.rank() > 1) in.assume("the strides were not recorded");
  if (can_view({x.dims, dtype::f32, x.strides}, wanted)) return view_of(wanted);
  return copy_of(in.tensor(0), wanted, in.tensor(0).type);
}

inline any_op map_reshape(call_reader& in) {
  const shape dims = in.dims(0);
  if (!in.has_tensor(0)) return nothing(in);
  if (in.has_tensor(1)) return reshape_to(in, reshaped(dims, in.dims(1)));
  if (in.has_value(1)) return reshape_to(in, reshaped(dims, in.sizes(1, "shape")));
  return reshape_to(in, dims.elements().to_dim()).with_outputs({});
}

/// (self, start_dim, end_dim).
inline any_op map_flatten(call_reader& in) {
  const shape dims = in.dims(0);
  if (dims.rank() == 0) return view_of(1);
  const int first = dims.index_of(in.integer_or(1, "start_dim", 0));
  const int end = dims.index_of(in.integer_or(2, "end_dim", -1)) + 1;
  const shape outer = concat(dims.slice(0, first), dims.slice(first, end).elements().to_dim());
  return reshape_to(in, reshaped(dims, concat(outer, dims.slice(end, dims.rank()))));
}

/// (self, memory_format), where 2 and 3 put the channels last.
inline any_op map_contiguous(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  const dim format = in.integer_or(1, "memory_format", 0);
  if (!x.strides && x.dims.rank() > 0) in.assume("the strides were not recorded");
  shape dims = x.dims;
  shape strides = x.strides.value_or(contiguous_strides(dims));
  if (format >= 2) {
    dims = concat(without_axis(dims, 1), dims[1]);
    strides = concat(without_axis(strides, 1), strides[1]);
  }
  const shape dense = contiguous_strides(dims);
  for (int axis = 0; axis < dims.rank() && dims.elements() != 0; ++axis) {
    if (dims[axis] != 1 && strides[axis] != dense[axis]) return map_clone(in);
  }
  return view_of(x.dims);
}

/// A copy of part of the input, which is all that it reads.
inline any_op copy_part(call_reader& in, const shape& part) {
  const tensor_spec x = in.tensor(0);
  const bool strided = x.strides && part.rank() == x.dims.rank();
  return copy_of({part, x.type, strided ? x.strides : maybe<shape>{}}, part, x.type);
}

/// (tensors, dim). `stack` gives each a new axis first.
inline any_op map_cat(call_reader& in) {
  const std::vector<tensor_spec> members = in.tensor_list(0);
  const bool stacks = in.name() == "stack";
  const dim axis = in.integer_or(1, "dim", 0);
  dtype type = members[0].type;
  bytes read;
  count elements;
  std::vector<shape> parts;
  for (const tensor_spec& member : members) {
    type = promote(type, member.type);
    read += member.distinct_bytes();
    elements += member.dims.elements();
    // PyTorch skips a tensor of shape [0], whatever the rank of the others.
    if (stacks || member.dims != shape{0})
      parts.push_back(stacks ? with_axis(member.dims, axis, 1) : member.dims);
  }
  if (parts.empty()) return view_of(0);
  if (in.is_unrecorded(1)) {
    const any_op flat = cat<>{.inputs = shape{elements.to_dim()}, .type = type};
    return reading(flat, read).with_outputs({});
  }
  cat<> described{.inputs = {}, .axis = axis, .type = type};
  for (const shape& part : parts) {
    if (described.inputs.size() == decltype(described.inputs)::capacity)
      described.inputs = {output_shape(described)};
    described.inputs.push_back(part);
  }
  const auto largest = std::max_element(members.begin(), members.end(), [](auto& a, auto& b) {
    return a.dims.elements() < b.dims.elements();
  });
  if (!stacks) described.strides = layout_of(*largest);
  return reading(described, read);
}

inline any_op map_flatten_dense_tensors(call_reader& in) {
  const std::vector<tensor_spec> members = in.tensor_list(0);
  count elements;
  for (const tensor_spec& member : members) elements += member.dims.elements();
  const tensor_spec flat{elements.to_dim(), members[0].type};
  return members.size() == 1 ? view_of(flat.dims) : copy_of(flat, flat.dims, flat.type);
}

/// (self, pad): two sizes a dimension, from the last one back. A negative size crops.
inline any_op map_pad(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  const shape pad = in.sizes(1, "pad");
  tensor_spec kept = x;
  shape padded = x.dims;
  for (int i = 0; i < pad.rank(); ++i) {
    const int axis = -1 - i / 2;
    padded.set(axis, padded[axis] + pad[i]);
    if (pad[i] < 0) kept.dims.set(axis, opcost::detail::max(kept.dims[axis] + pad[i], 0));
  }
  return counted("pad", family::movement, 0, kept.distinct_bytes(), {{padded, x.type}});
}

/// (self, repeats).
inline any_op map_repeat(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  shape result = in.sizes(1, "repeats");
  for (int axis = -x.dims.rank(); axis < 0; ++axis)
    result.set(axis, (result[axis] * x.dims[axis]).to_dim());
  return counted(in.name(), family::movement, 0, x.distinct_bytes(), {{result, x.type}});
}

/// (gradient, input_sizes, ...): zeros, with the gradient in its place.
inline any_op map_view_backward(call_reader& in) {
  const tensor_spec gradient = in.tensor(0);
  return counted(in.name(), family::movement, 0, gradient.distinct_bytes(),
                 {{in.sizes(1, "input_sizes"), gradient.type}});
}

/// (self, source, ...): a copy of `self` with a part replaced, and that part is not read.
inline any_op map_view_scatter(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  return copy_of({x.dims, x.type}, x.dims, x.type);
}

/// All its elements once, into results whose shapes the map does not follow.
inline any_op map_rearrangement(call_reader& in) { return map_clone(in).with_outputs({}); }

inline any_op map_foreach_copy(call_reader& in) {
  bytes read;
  if (in.name() == "_foreach_copy_") {
    for (const tensor_spec& member : in.tensor_list(1)) read += member.distinct_bytes();
  }
  return counted(in.name(), family::movement, 0, read, in.tensor_list(0)).with_outputs({});
}

inline void add_movement(operator_map& map) {
  add_each(map, "copy_ copy", map_copy);
  add_each(map, "clone lift_fresh_copy alias_copy detach_copy flip roll tril tril_ triu triu_",
           map_clone);
  add_each(map, "pixel_shuffle pixel_unshuffle split_with_sizes_copy", map_rearrangement);
  map.add("_to_copy", map_to_copy).add("_pin_memory", map_clone);
  map.add("pin_memory", map_clone, role::wrapper);
  add_each(map, "to type_as", map_to, role::wrapper);
  add_each(map, "reshape reshape_as", map_reshape, role::wrapper);
  add_each(map, "flatten ravel", map_flatten, role::wrapper);
  map.add("contiguous", map_contiguous, role::wrapper);
  map.add("slice_copy", [](call_reader& in) { return copy_part(in, sliced(in, in.dims(0), 1)); });
  map.add("narrow_copy", [](call_reader& in) { return copy_part(in, narrowed_dims(in)); });
  map.add("select_copy", [](call_reader& in) {
    shape part = in.dims(0);
    part.set(in.integer(1, "dim"), 1);
    return copy_part(in, part).with_outputs({without_axis(part, in.integer(1, "dim"))});
  });
  add_each(map, "cat _cat stack", map_cat);
  add_each(map, "concat concatenate", map_cat, role::wrapper);
  map.add("flatten_dense_tensors", map_flatten_dense_tensors, role::wrapper);
  map.add("pad", map_pad, role::wrapper).add("repeat", map_repeat);
  add_each(map,
           "constant_pad_nd reflection_pad1d reflection_pad2d reflection_pad3d "
           "replication_pad1d replication_pad2d replication_pad3d",
           map_pad);
  add_each(map, "select_backward slice_backward diagonal_backward", map_view_backward);
  add_each(map, "select_scatter slice_scatter", map_view_scatter);
  add_each(map, "_foreach_copy_ _foreach_zero_", map_foreach_copy);
}

}  // namespace opcost::aten::detail
