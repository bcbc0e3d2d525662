#pragma once

#include <opcost/aten/detail/rules/pointwise.hpp>
#include <opcost/aten/operator_map.hpp>
#include <opcost/ops/elementwise.hpp>
#include <opcost/ops/view.hpp>
#include <string>
#include <vector>

namespace opcost::aten::detail {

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
  add_custom(map, "_prelu_kernel", 2, 2);
  // Its weight has one value per channel, and does not broadcast as it is.
  const auto prelu = [](call_reader& in) {
    return counted(in.name(), family::elementwise, 2 * in.dims(0).elements(), in.bytes_of({0, 1}),
                   {in.tensor(0)});
  };
  map.add("prelu", prelu, role::wrapper);
  add_custom(map, "hardsigmoid elu celu", 1, 4);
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

/// (self, n, dim, prepend, append): `n` rounds of differences between neighbours.
inline any_op map_diff(call_reader& in) {
  tensor_spec result = in.tensor(0);
  const dim axis = in.integer_or(2, "dim", -1);
  const dim rounds = in.integer_or(1, "n", 1);
  dim length = result.dims[axis] - rounds;
  for (const int end : {3, 4}) {
    if (in.has_tensor(end) && rounds > 0) length = length + in.dims(end)[axis];
  }
  result.dims.set(axis, opcost::detail::max(length, 0));
  return counted(in.name(), family::elementwise, rounds * result.dims.elements(),
                 in.bytes_of({0, 3, 4}), {result});
}

/// (parameters, gradients, means, squares, largest squares, ...). All but the gradients are
/// updated.
inline any_op map_fused_adam(call_reader& in) {
  constexpr int flops_per_parameter = 15;
  cost work;
  for (int index = 0; index < (in.flag_or(11, "amsgrad", false) ? 5 : 4); ++index) {
    for (const tensor_spec& member : in.tensor_list(index)) {
      work.read += member.distinct_bytes();
      if (index != 1) work.written += member.distinct_bytes();
      if (index == 0) work.flops += {flops_per_parameter * member.dims.elements()};
    }
  }
  return counted_op{"fused_adam", family::elementwise, work, {}, in.tensor_list(0)[0].type};
}

/// (parameters, gradients, momentum buffers, ...). Without momentum the third list is empty.
inline any_op map_fused_sgd(call_reader& in) {
  const bool has_momentum = !in.at(2).tensors.empty();
  cost work;
  for (int index = 0; index < (has_momentum ? 3 : 2); ++index) {
    for (const tensor_spec& member : in.tensor_list(index)) {
      work.read += member.distinct_bytes();
      if (index == 1) continue;
      work.written += member.distinct_bytes();
      work.flops += {2 * member.dims.elements()};
    }
  }
  return counted_op{"fused_sgd", family::elementwise, work, {}, in.tensor_list(0)[0].type};
}

inline void add_elementwise(operator_map& map) {
  add_arithmetic(map);
  add_activations(map);
  add_each(map, "_fused_adam_ _fused_adamw_", map_fused_adam);
  map.add("_fused_sgd_", map_fused_sgd);
  // `GradScaler` tests and scales each gradient.
  map.add("_amp_foreach_non_finite_check_and_unscale_",
          [](call_reader& in) { return map_foreach(in, {.slots = 1, .flops = 2}); });
  map.add("diff", map_diff, role::wrapper).add("native_dropout", map_dropout);
  add_each(map, "dropout dropout_ feature_dropout", map_dropout, role::wrapper);
}

}  // namespace opcost::aten::detail
