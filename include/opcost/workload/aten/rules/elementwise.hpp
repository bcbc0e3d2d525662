#pragma once

#include <opcost/ops/elementwise.hpp>
#include <opcost/ops/view.hpp>
#include <opcost/workload/aten/operator_map.hpp>
#include <opcost/workload/aten/types.hpp>
#include <string>
#include <vector>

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
    std::vector<int> positions;
    for (int index = 0; index < schema.slots; ++index) positions.push_back(index);
    for (const int index : positions) {
      if (in.has_tensor(index)) inputs.push_back(in.tensor(index));
    }
    if (inputs.empty()) inputs.push_back(in.tensor(0));
    for (const tensor_spec& input : inputs) {
      const maybe<shape> joint = broadcast(result.dims, input.dims);
      if (!joint) throw error("the operands must broadcast together");
      result.dims = *joint;
    }
    read = in.bytes_of(positions);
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
  if (inputs.size() > 1) {
    described.y = inputs[1].dims;
    if (type_of(1) != described.type) described.y_type = type_of(1);
  }
  if (inputs.size() > 2) {
    described.z = inputs[2].dims;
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

/// Traces do not record strings, so there GELU is always the exact form.
inline pointwise gelu_form(const call_reader& in, int approximate) {
  return in.at(approximate).text == "tanh" ? pointwise::gelu_tanh : pointwise::gelu;
}

/// `div` with a rounding mode keeps integers.
inline any_op map_div(call_reader& in) {
  const bool rounds = in.size() > 2 && !in.has_tensor(2);
  return map_pointwise(in,
                       {2, pointwise::div, rounds ? result_rule::promoted : result_rule::floating});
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

inline void add_arithmetic(operator_map& map) {
  constexpr result_rule floating = result_rule::floating;
  add_pointwise(map, "add", {2, pointwise::add});
  add_pointwise(map, "sub subtract rsub", {2, pointwise::sub});
  add_pointwise(map, "mul multiply", {2, pointwise::mul});
  add_pointwise(map, "div divide true_divide", {2, pointwise::div, floating});
  for (const char* name : {"div", "div_", "divide", "divide_"}) map.replace(name, map_div);
  add_pointwise(map, "pow", {2, pointwise::pow});
  add_pointwise(map, "minimum fmin clamp_max", {2, pointwise::min});
  add_pointwise(map, "maximum fmax clamp_min", {2, pointwise::max});
  add_pointwise(map, "eq ne lt le gt ge logical_and logical_or logical_xor",
                {2, pointwise::compare, result_rule::boolean});
  add_pointwise(map, "logical_not isnan isinf isfinite isposinf isneginf signbit",
                {1, pointwise::compare, result_rule::boolean});
  add_pointwise(map, "neg negative", {1, pointwise::neg});
  add_pointwise(map, "abs absolute", {1, pointwise::abs});
  for (const pointwise function :
       {pointwise::sqrt, pointwise::rsqrt, pointwise::exp, pointwise::log, pointwise::sin,
        pointwise::cos, pointwise::tanh, pointwise::erf, pointwise::sigmoid}) {
    add_pointwise(map, name_of(function), {1, function, floating});
  }
  add_custom(map,
             "reciprocal exp2 expm1 log2 log10 log1p tan asin acos atan sinh cosh asinh acosh "
             "atanh erfc erfinv lgamma digamma",
             1, 1, floating);
  add_custom(map, "floor ceil round trunc frac sign sgn square bitwise_not", 1, 1);
  add_custom(map,
             "remainder fmod floor_divide bitwise_and bitwise_or bitwise_xor "
             "bitwise_left_shift bitwise_right_shift __and__ __or__ __xor__ __iand__ __ior__ "
             "__ixor__ __lshift__ __rshift__",
             2, 1);
  add_custom(map, "atan2 copysign", 2, 1, floating);
  add_custom(map, "xlogy", 2, 2, floating);
  add_custom(map, "clamp clip", 3, 2);
  add_custom(map, "addcmul addcdiv lerp", 3, 3);
  add_custom(map, "nan_to_num", 1, 3);
  add_custom(map, "masked_fill", 3, 1, result_rule::first);
  map.add("where", [](call_reader& in) {
    if (in.size() < 3) throw error("the number of indices is data");
    return map_pointwise(in, {3, pointwise::where});
  });
}

inline void add_activations(operator_map& map) {
  add_pointwise(map, "relu threshold", {1, pointwise::relu});
  add_pointwise(map, "silu", {1, pointwise::silu});
  add_each(map, "gelu gelu_", [](call_reader& in) {
    return map_pointwise(in, {1, gelu_form(in, 1)});
  });
  add_custom(map, "hardtanh relu6 leaky_relu", 1, 2);
  add_custom(map, "prelu _prelu_kernel", 2, 2);
  add_custom(map, "hardsigmoid elu", 1, 4);
  add_custom(map, "hardswish softplus", 1, 5);
  add_custom(map, "mish", 1, 4);

  map.add("gelu_backward",
          [](call_reader& in) { return map_pointwise_backward(in, gelu_form(in, 2)); });
  map.add("silu_backward",
          [](call_reader& in) { return map_pointwise_backward(in, pointwise::silu); });
  map.add("threshold_backward",
          [](call_reader& in) { return map_pointwise_backward(in, pointwise::relu); });
  // These two start from the saved output.
  add_custom(map, "sigmoid_backward tanh_backward", 2, 3);
  add_custom(map, "hardtanh_backward leaky_relu_backward native_dropout_backward", 2, 2);
  add_custom(map, "hardsigmoid_backward", 2, 3);
  add_custom(map, "hardswish_backward softplus_backward", 2, 5);
  add_custom(map, "mish_backward", 2, 12);
  // (gradient, alpha, scale, input_scale, is_result, input or output).
  map.add("elu_backward", [](call_reader& in) {
    const tensor_spec result = in.tensor(0);
    return counted(in.name(), family::elementwise, 5 * result.dims.elements(), in.bytes_of({0, 5}),
                   {result});
  });
}

/// (input, p, train): a comparison and a scaling per element. The kernel keeps the mask as well.
inline any_op map_dropout(call_reader& in) {
  const tensor_spec x = in.tensor(0);
  std::vector<tensor_spec> results{x};
  if (in.name() == "native_dropout") {
    results.push_back({x.dims, dtype::boolean});
  } else if (in.is_zero(1) || !in.flag_or(2, "train", true)) {
    return view<>{.dims = x.dims};
  }
  return counted("dropout", family::elementwise, 2 * x.dims.elements(), x.distinct_bytes(),
                 results);
}

inline void add_elementwise(operator_map& map) {
  add_arithmetic(map);
  add_activations(map);
  map.add("native_dropout", map_dropout);
  add_each(map, "dropout dropout_ feature_dropout", map_dropout, role::wrapper);
}

}  // namespace opcost::aten::detail
