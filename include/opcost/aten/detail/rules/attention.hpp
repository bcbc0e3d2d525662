#pragma once

#include <opcost/aten/detail/rules/views.hpp>
#include <opcost/aten/operator_map.hpp>
#include <opcost/ops/attention.hpp>
#include <string_view>

namespace opcost::aten::detail {

/// Where an attention kernel's schema has each argument.
struct attention_schema {
  int query = 0;  ///< Key and value follow it. A backward kernel starts with the gradient.
  int bias = call_reader::absent;  ///< An explicit mask, or what is added to the scores.
  int is_causal = call_reader::absent;
  int mask_type = call_reader::absent;  ///< 0 for none, 1 for top-left, 2 for bottom-right.
  int window = call_reader::absent;     ///< Keys kept, the diagonal included.
  int left = call_reader::absent;       ///< Keys kept before the diagonal; those after it follow.
  int packed = call_reader::absent;     ///< Where each sequence starts, if they are packed.
  int used_keys = call_reader::absent;  ///< How many keys of each sequence count.
  int stats_wanted = call_reader::absent;
  bool stats = true;        ///< Returns the log-sum-exp, unless `stats_wanted` says otherwise.
  bool heads_first = true;  ///< [batch, heads, length, size], not [batch, length, heads, size].
  attention_mask causal = attention_mask::causal_top_left;
  // Backward only.
  int output = call_reader::absent;  ///< The log-sum-exp follows it, unless `saved_stats` is set.
  int saved_stats = call_reader::absent;
  int bias_gradient = call_reader::absent;  ///< A flag, or a mask whose fourth flag it is.
};

inline shape heads_first_dims(call_reader& in, const attention_schema& at, int index) {
  shape dims = in.dims(index);
  if (dims.rank() < 2) throw error("query, key and value need at least 2 dimensions");
  while (dims.rank() < 4) dims = concat(1, dims);
  // Packed sequences are [tokens, heads, size] in every kernel.
  const bool packed = in.has_tensor(at.packed) && in.dims(index).rank() == 3;
  return at.heads_first && !packed ? dims : swapped(dims, -3, -2);
}

inline attention<> attention_of_operands(call_reader& in, const attention_schema& at) {
  const shape q = heads_first_dims(in, at, at.query);
  const shape k = heads_first_dims(in, at, at.query + 1);
  const shape v = heads_first_dims(in, at, at.query + 2);
  if (q[-1] != k[-1]) throw error("query and key must have the same head size");
  if (k[-2] != v[-2]) throw error("key and value must have the same length");
  const auto batch_of = [](const shape& dims) { return dims.slice(0, dims.rank() - 3); };
  const maybe<shape> cached = broadcast(batch_of(k), batch_of(v));
  const maybe<shape> batch = cached ? broadcast(batch_of(q), *cached) : cached;
  if (!batch) throw error("the batch dimensions of query, key and value must broadcast");
  const dim kv_heads = opcost::detail::max(k[-3], v[-3]);
  const dim q_heads = q[-3] == 1 ? kv_heads : q[-3];
  // A 3-D operand's batch stands where the heads do, and may be empty.
  const bool headless = q_heads == 0;
  return {.batch = headless ? dim{0} : batch->elements().to_dim(),
          .q_heads = headless ? dim{1} : q_heads,
          .kv_heads = headless ? dim{1} : kv_heads,
          .q_len = q[-2],
          .kv_len = k[-2],
          .head_dim = q[-1],
          .v_dim = v[-1],
          .type = in.factor(at.query).type,
          .kv_type = in.factor(at.query + 1).type};
}

/// Packed sequences have lengths that only the data holds. They are taken as equally long.
inline void unpack(call_reader& in, const attention_schema& at, attention<>& described) {
  if (in.has_tensor(at.used_keys)) in.assume("the number of keys in use is data");
  if (!in.has_tensor(at.packed)) return;
  const dim sequences = in.dims(at.packed).elements().to_dim() - 1;
  if (sequences <= 1) return;
  in.assume("the packed sequences are taken as equally long");
  described.batch = sequences;
  described.q_len = ceil_div(described.q_len, sequences);
  described.kv_len = ceil_div(described.keys(), sequences);
}

inline void read_mask(call_reader& in, const attention_schema& at, attention<>& described) {
  const dim type = in.integer_or(at.mask_type, "custom_mask_type", 0);
  if (type < 0 || type > 2) throw error("custom_mask_type must be 0, 1 or 2");
  const bool causal = in.flag_or(at.is_causal, "is_causal", false) || type != 0;
  dim window = opcost::detail::max(in.integer_or(at.window, "window_size", 0), 0);
  dim right = -1;
  if (at.left != call_reader::absent) {
    const dim left = in.integer_or(at.left, "window_size_left", -1);
    if (left >= 0 && left < described.keys()) window = left + 1;
    right = in.integer_or(at.left + 1, "window_size_right", -1);
  }
  if (!causal && window == 0 && right < 0) return;
  described.mask = type == 2 ? attention_mask::causal_bottom_right : at.causal;
  if (described.q_len == described.keys()) described.mask = attention_mask::causal;
  described.window = window;
  if (!causal) described.lookahead = right < 0 ? described.q_len + described.keys() : right;
}

inline attention<> attention_of(call_reader& in, const attention_schema& at) {
  attention<> described = attention_of_operands(in, at);
  unpack(in, at, described);
  read_mask(in, at, described);
  return described;
}

/// Query, key, value and bias, less the keys and values that the mask hides from every query.
inline bytes attention_inputs(call_reader& in, const attention_schema& at,
                              const attention<>& described) {
  const bytes all = in.bytes_of({at.query, at.query + 1, at.query + 2, at.bias});
  const dim visible = described.band().visible_keys();
  if (visible == described.keys() || in.same_tensor(at.query, at.query + 1)) return all;
  const count cached = in.bytes_of({at.query + 1, at.query + 2}).value;
  return all - bytes{cached * (described.keys() - visible) / described.keys()};
}

/// The query's shape, broadcast against the value's and with its head size.
inline shape attention_output(call_reader& in, const attention_schema& at) {
  shape query = in.dims(at.query);
  const shape value = in.dims(at.query + 2);
  query.set(-1, value[-1]);
  if (!at.heads_first || in.has_tensor(at.packed)) return query;
  shape stretched = concat(value.slice(0, value.rank() - 2), {1, 1});
  const bool grouped = query.rank() > 2 && value.rank() > 2 && query[-3] != 1;
  if (grouped) stretched.set(-3, 1);
  return broadcast(query, stretched).value_or(query);
}

inline any_op map_attention(call_reader& in, const attention_schema& at) {
  attention<> described = attention_of(in, at);
  described.save_stats = in.flag_or(at.stats_wanted, "compute_log_sumexp", at.stats);
  const any_op result = described;
  output_list outputs{attention_output(in, at)};
  if (described.save_stats) outputs.push_back(described.stats_shape());
  return reading(result, attention_inputs(in, at, described)).with_outputs(outputs);
}

inline any_op map_attention_backward(call_reader& in, const attention_schema& at) {
  const attention<> forward = attention_of(in, at);
  const any_op result = backward(forward);
  const int stats = at.saved_stats == call_reader::absent ? at.output + 1 : at.saved_stats;
  const bytes read = attention_inputs(in, at, forward) + in.bytes_of({0, at.output, stats});
  bytes written = result.cost().written;
  if (in.has_tensor(at.bias) && at.bias_gradient != call_reader::absent) {
    const bool wanted = in.at(at.bias_gradient).text.starts_with('[')
                            ? in.flag_in_or(at.bias_gradient, "grad_input_mask", 3, false)
                            : in.flag_or(at.bias_gradient, "bias_requires_grad", false);
    if (wanted) written += tensor_bytes(in.tensor(at.bias).type, in.dims(at.bias));
  }
  return moving(result, read, written).with_outputs({in.dims(1), in.dims(2), in.dims(3)});
}

inline void add_attention(operator_map& map, std::string_view names, const attention_schema& at,
                          role kind = role::kernel) {
  const auto describe = [at](call_reader& in) {
    return at.query == 0 ? map_attention(in, at) : map_attention_backward(in, at);
  };
  add_each(map, names, describe, kind);
}

/// The overload for FP8 has three scales ahead of the options.
inline any_op map_flash_attention(call_reader& in) {
  return map_attention(in, {.is_causal = in.size() >= 10 ? 7 : 4});
}

/// Likewise, but its scales come after `is_causal`.
inline any_op map_flash_kernel(call_reader& in) {
  const int shift = in.size() >= 18 ? 3 : 0;
  return map_attention(in, {.is_causal = 8,
                            .left = 11 + shift,
                            .packed = 3,
                            .used_keys = 13 + shift,
                            .heads_first = false,
                            .causal = attention_mask::causal_bottom_right});
}

/// Some versions have `causal_diagonal` ahead of `seqlen_k`, and so one more argument.
inline any_op map_efficient_attention(call_reader& in) {
  const int shift = in.size() == 15 ? 1 : 0;
  return map_attention(in, {.bias = 3,
                            .mask_type = 9,
                            .window = 13 + shift,
                            .packed = 4,
                            .used_keys = 12 + shift,
                            .stats_wanted = 10,
                            .stats = false,
                            .heads_first = false});
}

inline void add_attentions(operator_map& map) {
  add_attention(map, "scaled_dot_product_attention _scaled_dot_product_attention_math",
                {.bias = 3, .is_causal = 5, .stats = false}, role::wrapper);
  add_attention(map, "_scaled_dot_product_flash_attention_for_cpu", {.bias = 5, .is_causal = 4});
  add_attention(map, "_scaled_dot_product_flash_attention_for_cpu_backward",
                {.query = 1, .bias = 8, .is_causal = 7, .output = 4});
  map.add("_scaled_dot_product_flash_attention", map_flash_attention);
  add_attention(map, "_scaled_dot_product_flash_attention_backward",
                {.query = 1, .is_causal = 11, .output = 4});
  add_attention(map, "_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention",
                {.bias = 3, .is_causal = 6, .stats_wanted = 4});
  add_attention(map, "_scaled_dot_product_efficient_attention_backward",
                {.query = 1, .bias = 4, .is_causal = 11, .output = 5, .bias_gradient = 10});
  add_attention(map, "_cudnn_attention_forward",
                {.bias = 3, .is_causal = 10, .packed = 4, .stats_wanted = 8});
  add_attention(map, "_scaled_dot_product_cudnn_attention_backward _cudnn_attention_backward",
                {.query = 1, .bias = 8, .is_causal = 14, .packed = 9, .output = 4});
  add_attention(map, "_scaled_dot_product_fused_attention_overrideable",
                {.bias = 3, .is_causal = 5});
  add_attention(map, "_scaled_dot_product_fused_attention_overrideable_backward",
                {.query = 1, .bias = 4, .is_causal = 13, .output = 6, .bias_gradient = 5});

  map.add("_flash_attention_forward", map_flash_kernel);
  add_attention(map, "_flash_attention_backward",
                {.query = 1,
                 .is_causal = 11,
                 .left = 15,
                 .packed = 6,
                 .heads_first = false,
                 .causal = attention_mask::causal_bottom_right,
                 .output = 4});
  map.add("_efficient_attention_forward", map_efficient_attention);
  add_attention(map, "_efficient_attention_backward",
                {.query = 1,
                 .bias = 4,
                 .mask_type = 14,
                 .window = 18,
                 .packed = 6,
                 .heads_first = false,
                 .output = 5,
                 .saved_stats = 10,
                 .bias_gradient = 15});
}

}  // namespace opcost::aten::detail
