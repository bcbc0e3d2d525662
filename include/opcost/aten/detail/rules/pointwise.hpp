#pragma once

#include <opcost/aten/detail/types.hpp>
#include <opcost/aten/operator_map.hpp>
#include <opcost/ops/elementwise.hpp>
#include <string>
#include <vector>

// How a pointwise call is read. elementwise.hpp has the table of functions.

namespace opcost::aten::detail {

enum class result_rule : unsigned char {
  promoted,
  floating,  ///< Promoted, and f32 for integers.
  boolean,
  first,  ///< The first operand's type.
};

struct pointwise_schema {
  /// The leading arguments that may be tensors. A tensor after them is `out`.
  int slots = 1;
  pointwise function = pointwise::custom;
  result_rule result = result_rule::promoted;
  int flops = 0;  ///< Per element of a custom function.
};

/// The tensors that a pointwise call reads, and what it returns.
struct pointwise_operands {
  std::vector<tensor_spec> inputs;
  tensor_spec result{{}, dtype::f32};
  dtype working_type = dtype::f32;
  bytes read;

  pointwise_operands(call_reader& in, const pointwise_schema& schema) {
    for (int index = 0; index < schema.slots; ++index) {
      if (in.has_tensor(index)) inputs.push_back(in.tensor(index));
    }
    if (inputs.empty()) inputs.push_back(in.tensor(0));
    for (const tensor_spec& input : inputs) {
      const maybe<shape> joint = broadcast(result.dims, input.dims);
      if (!joint) throw error("the operands must broadcast together");
      result.dims = *joint;
    }
    read = in.bytes_of_first(schema.slots);
    working_type = schema.result == result_rule::first ? inputs[0].type : promoted(in, schema);
    result.type = schema.result == result_rule::boolean ? dtype::boolean : working_type;
    result.type = in.in_place() ? inputs[0].type : in.out_type_or(schema.slots, result.type);
  }

 private:
  dtype promoted(const call_reader& in, const pointwise_schema& schema) const {
    const dtype type = result_type(inputs);
    if (is_floating(type)) return type;
    if (schema.result == result_rule::floating) return dtype::f32;
    // A Python number raises the category, to its default type.
    dtype widest = type;
    for (int index = 0; index < schema.slots; ++index) {
      const std::string& number = in.at(index).text;
      if (number.empty() || number == "True" || number == "False") continue;
      if (number.find_first_not_of("-0123456789") != std::string::npos) return dtype::f32;
      if (type == dtype::boolean) widest = dtype::i64;
    }
    return widest;
  }
};

inline any_op map_pointwise(call_reader& in, const pointwise_schema& schema) {
  const pointwise_operands operands{in, schema};
  const std::vector<tensor_spec>& inputs = operands.inputs;
  const tensor_spec& result = operands.result;
  const bytes read = operands.read;
  const pointwise_traits traits = traits_of(schema.function);
  const bool custom = schema.function == pointwise::custom;
  if (custom || static_cast<int>(inputs.size()) < traits.min_tensors) {
    const count each = custom ? schema.flops : traits.flops;
    return counted(in.name(), family::elementwise, each * result.dims.elements(), read, {result});
  }
  // A tensor without dimensions, often a wrapped Python number, does not widen the arithmetic.
  const auto type_of = [&](std::size_t index) {
    return inputs[index].dims.rank() == 0 ? operands.working_type : inputs[index].type;
  };
  elementwise<> described{.function = schema.function, .x = inputs[0].dims};
  described.type = schema.function == pointwise::where ? operands.working_type : type_of(0);
  described.x_strides = layout_of(inputs[0]);
  if (inputs.size() > 1) {
    described.y = inputs[1].dims;
    described.y_strides = layout_of(inputs[1]);
    if (type_of(1) != described.type) described.y_type = type_of(1);
  }
  if (inputs.size() > 2) {
    described.z = inputs[2].dims;
    described.z_strides = layout_of(inputs[2]);
    if (type_of(2) != described.type) described.z_type = type_of(2);
  }
  if (result.type != described.type) described.out_type = result.type;
  return moving(described, read, tensor_bytes(result.type, result.dims));
}

/// (gradient, input or output, ...), for a function that has a descriptor.
inline any_op map_pointwise_backward(call_reader& in, pointwise function) {
  const pointwise_operands operands{in, {.slots = 2}};
  const tensor_spec& result = operands.result;
  const elementwise<> forward{.function = function, .x = result.dims, .type = result.type};
  return reading(backward(forward), operands.read);
}

/// The `_foreach_` form: the function on each member of its lists. Its types are those of the
/// first.
inline any_op map_foreach(call_reader& in, const pointwise_schema& schema) {
  const int each =
      schema.function == pointwise::custom ? schema.flops : traits_of(schema.function).flops;
  const std::vector<tensor_spec> results = in.tensor_list(0);
  count elements;
  for (const tensor_spec& result : results) elements += result.dims.elements();
  bytes read;
  for (int index = 0; index < schema.slots; ++index) {
    read += in.bytes_of({index});
    if (in.at(index).kind != argument_kind::tensor_list) continue;
    for (const tensor_spec& input : in.tensor_list(index)) read += input.distinct_bytes();
  }
  return counted(in.name(), family::elementwise, each * elements, read, results).with_outputs({});
}

/// Each name with its in-place and `_foreach_` forms.
inline void add_pointwise(operator_map& map, std::string_view names,
                          const pointwise_schema& schema) {
  const rule single = [schema](call_reader& in) { return map_pointwise(in, schema); };
  const rule on_lists = [schema](call_reader& in) { return map_foreach(in, schema); };
  for (const std::string_view part : opcost::detail::split(names, " ")) {
    const std::string name{part};
    map.add(name, single);
    if (name.starts_with("_") || name.ends_with("_backward")) continue;
    map.add(name + "_", single);
    map.add("_foreach_" + name, on_lists).add("_foreach_" + name + "_", on_lists);
  }
}

/// A function without a descriptor, at `flops` an element.
inline void add_custom(operator_map& map, std::string_view names, int slots, int flops,
                       result_rule result = result_rule::promoted) {
  add_pointwise(map, names, {slots, pointwise::custom, result, flops});
}

}  // namespace opcost::aten::detail
