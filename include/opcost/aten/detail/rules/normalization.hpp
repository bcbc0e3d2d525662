#pragma once

#include <opcost/aten/detail/types.hpp>
#include <opcost/aten/operator_map.hpp>
#include <opcost/ops/norm.hpp>
#include <opcost/ops/softmax.hpp>
#include <vector>

namespace opcost::aten::detail {

/// The axis changes no count, so one that was not recorded is taken as the last.
inline softmax<> softmax_of(call_reader& in, int axis) {
  const tensor_spec x = in.tensor(0);
  return {.dims = x.dims.rank() > 0 ? x.dims : shape{1},
          .axis = in.has_value(axis) ? in.integer(axis, "dim") : dim{-1},
          .log = in.name().find("log") != std::string_view::npos,
          .type = x.type};
}

/// (self, dim, dtype), or (self, dim, half_to_float) for the kernels.
inline any_op map_softmax(call_reader& in) {
  softmax<> described = softmax_of(in, 1);
  const dtype input = described.type;
  dtype out = input;
  if (in.name() != "_softmax" && in.name() != "_log_softmax") {
    out = in.type_or(2, input);
  } else if (input == dtype::f16 || in.has_value(2)) {
    out = in.flag_or(2, "half_to_float", false) ? dtype::f32 : input;
  }
  if (out != input) described.out_type = out;
  return reading(described, in.bytes_of({0})).with_outputs({in.dims(0)});
}

/// (gradient, output, dim, input_dtype).
inline any_op map_softmax_backward(call_reader& in) {
  softmax<> forward = softmax_of(in, 2);
  const dtype out = forward.type;
  if (in.has_value(3)) forward.type = in.type_or(3, out);
  if (out != forward.type) forward.out_type = out;
  return reading(backward(forward), in.bytes_of({0, 1})).with_outputs({in.dims(0)});
}

/// How many of the last dimensions form a row. The parameters show it if the trace does not.
inline dim normalized_rank(call_reader& in, const shape& dims, int normalized_shape, int weight) {
  const bool from_weight = !in.has_value(normalized_shape) && in.has_tensor(weight);
  const shape row =
      from_weight ? in.dims(weight) : in.sizes_or(normalized_shape, "normalized_shape", dims[-1]);
  if (row.rank() > dims.rank() || row != dims.slice(dims.rank() - row.rank(), dims.rank()))
    throw error("normalized_shape must be the last dimensions of the input");
  return row.rank();
}

inline dtype parameter_type(call_reader& in, int weight, int bias, dtype fallback) {
  if (in.has_tensor(weight)) return in.tensor(weight).type;
  return in.has_tensor(bias) ? in.tensor(bias).type : fallback;
}

inline layer_norm<> layer_norm_of(call_reader& in, int input, int weight) {
  const tensor_spec x = in.tensor(input);
  return {.dims = x.dims,
          .normalized_rank =
              normalized_rank(in, x.dims, input + 1, in.has_tensor(weight) ? weight : weight + 1),
          .weight = in.has_tensor(weight),
          .bias = in.has_tensor(weight + 1),
          .type = x.type,
          .param_type = parameter_type(in, weight, weight + 1, x.type)};
}

/// (input, normalized_shape, weight, bias, eps).
inline any_op map_layer_norm(call_reader& in) {
  layer_norm<> described = layer_norm_of(in, 0, 2);
  described.save_stats = in.name() == "native_layer_norm";
  return reading(described, in.bytes_of({0, 2, 3}));
}

/// A norm's backward pass with the gradients that `output_mask` turns off taken out.
inline any_op masked_gradients(call_reader& in, const any_op& described, int output_mask,
                               dtype input, dtype parameters, bytes read) {
  const output_list all = described.outputs();
  output_list wanted;
  bytes written;
  for (int i = 0; i < all.size(); ++i) {
    const bool computed = all[i] && in.flag_in_or(output_mask, "output_mask", i, true);
    wanted.push_back(computed ? all[i] : maybe<shape>{});
    if (computed) written += tensor_bytes(i == 0 ? input : parameters, *all[i]);
  }
  return moving(described, read, written).with_outputs(wanted);
}

/// (gradient, input, normalized_shape, mean, rstd, weight, bias, output_mask).
inline any_op map_layer_norm_backward(call_reader& in) {
  const layer_norm<> forward = layer_norm_of(in, 1, 5);
  return masked_gradients(in, backward(forward), 7, forward.type, forward.param_type,
                          in.bytes_of({0, 1, 3, 4, 5}));
}

inline rms_norm<> rms_norm_of(call_reader& in, int input, int normalized_shape, int weight) {
  const tensor_spec x = in.tensor(input);
  return {.dims = x.dims,
          .normalized_rank = normalized_rank(in, x.dims, normalized_shape, weight),
          .weight = in.has_tensor(weight),
          .type = x.type,
          .param_type = parameter_type(in, weight, weight, x.type)};
}

/// (input, normalized_shape, weight, eps).
inline any_op map_rms_norm(call_reader& in) {
  rms_norm<> described = rms_norm_of(in, 0, 1, 2);
  described.save_stats = in.name() == "_fused_rms_norm";
  return reading(described, in.bytes_of({0, 2}));
}

/// (gradient, input, normalized_shape, rstd, weight, output_mask).
inline any_op map_rms_norm_backward(call_reader& in) {
  const rms_norm<> forward = rms_norm_of(in, 1, 2, 4);
  return masked_gradients(in, backward(forward), 5, forward.type, forward.param_type,
                          in.bytes_of({0, 1, 3, 4}));
}

inline batch_norm<> batch_norm_of(call_reader& in, int input, int weight, bool training) {
  const tensor_spec x = in.tensor(input);
  return {
      .dims = x.dims,
      .training = training,
      .affine = in.has_tensor(weight),
      .type = x.type,
      .param_type = parameter_type(in, weight, weight + 1, x.type),
      .channels_last = has_channels_last(x).value_or(false) ? maybe<bool>{true} : maybe<bool>{}};
}

/// (input, weight, bias, running_mean, running_var, ...).
inline any_op map_batch_norm(call_reader& in, bool training) {
  const bytes statistics = training ? bytes{} : in.bytes_of({3, 4});
  const batch_norm<> described = batch_norm_of(in, 0, 1, training);
  any_op result = reading(described, in.bytes_of({0, 1, 2}) + statistics);
  if (in.name() != "batch_norm") return result;
  // The wrapper returns no statistics.
  return moving(result, result.cost().read, tensor_bytes(described.type, described.dims))
      .with_outputs({described.dims});
}

/// (gradient, input, weight, running_mean, running_var, mean, rstd, train, eps, output_mask).
/// cuDNN and MIOpen swap the first two and end at eps: they only train, and give every gradient.
inline any_op map_batch_norm_backward(call_reader& in, bool native) {
  const bool training = !native || in.flag_or(7, "train", true);
  const batch_norm<> forward = batch_norm_of(in, native ? 1 : 0, 2, training);
  const bytes read = in.bytes_of({0, 1, 2, training ? 5 : 3, training ? 6 : 4});
  return masked_gradients(in, backward(forward), native ? 9 : call_reader::absent, forward.type,
                          forward.param_type, read);
}

inline group_norm<> group_norm_of(call_reader& in, int input, int weight, dim groups) {
  const tensor_spec x = in.tensor(input);
  return {.dims = x.dims,
          .groups = groups,
          .affine = in.has_tensor(weight),
          .save_stats = in.name() == "native_group_norm",
          .type = x.type,
          .param_type = parameter_type(in, weight, weight, x.type)};
}

/// (input, weight, bias, N, C, HxW, groups), or (input, groups, weight, bias) for `group_norm`.
inline any_op map_group_norm(call_reader& in) {
  const bool native = in.name() == "native_group_norm";
  const int weight = native ? 1 : 2;
  return reading(group_norm_of(in, 0, weight, in.integer_or(native ? 6 : 1, "groups", 1)),
                 in.bytes_of({0, weight, weight + 1}));
}

/// (gradient, input, mean, rstd, weight, N, C, HxW, groups, output_mask).
inline any_op map_group_norm_backward(call_reader& in) {
  const group_norm<> forward = group_norm_of(in, 1, 4, in.dims(2)[-1]);
  return masked_gradients(in, backward(forward), 9, forward.type, forward.param_type,
                          in.bytes_of({0, 1, 2, 3, 4}));
}

inline void add_normalizations(operator_map& map) {
  add_each(map, "softmax log_softmax", map_softmax, role::wrapper);
  add_each(map, "_softmax _log_softmax _safe_softmax", map_softmax);
  add_each(map, "_softmax_backward_data _log_softmax_backward_data", map_softmax_backward);
  map.add("layer_norm", map_layer_norm, role::wrapper).add("native_layer_norm", map_layer_norm);
  map.add("native_layer_norm_backward", map_layer_norm_backward);
  map.add("rms_norm", map_rms_norm, role::wrapper).add("_fused_rms_norm", map_rms_norm);
  map.add("_fused_rms_norm_backward", map_rms_norm_backward);
  map.add("group_norm", map_group_norm, role::wrapper).add("native_group_norm", map_group_norm);
  map.add("native_group_norm_backward", map_group_norm_backward);

  const auto by_flag = [](call_reader& in) {
    // One overload of `_native_batch_norm_legit` has no running statistics.
    const bool untracked = in.name() == "_native_batch_norm_legit" && !in.has_tensor(3);
    return map_batch_norm(in, untracked || in.flag_or(5, "training", true));
  };
  add_each(map, "batch_norm _batch_norm_impl_index", by_flag, role::wrapper);
  add_each(map,
           "native_batch_norm cudnn_batch_norm miopen_batch_norm _native_batch_norm_legit "
           "_native_batch_norm_legit_functional",
           by_flag);
  map.add("_batch_norm_with_update", [](call_reader& in) { return map_batch_norm(in, true); });
  add_each(map, "_batch_norm_no_update _native_batch_norm_legit_no_training",
           [](call_reader& in) { return map_batch_norm(in, false); });
  add_each(map, "native_batch_norm_backward batch_norm_backward",
           [](call_reader& in) { return map_batch_norm_backward(in, true); });
  add_each(map, "cudnn_batch_norm_backward miopen_batch_norm_backward",
           [](call_reader& in) { return map_batch_norm_backward(in, false); });
}

}  // namespace opcost::aten::detail
