#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <opcost/ops.hpp>
#include <opcost/workload/any_op.hpp>
#include <opcost/workload/failure.hpp>
#include <optional>
#include <string>
#include <vector>

namespace opcost {

// Values that change no cost, fixed so that every kernel computes the same thing.
inline constexpr double scalar_operand = 1.5;  ///< Stands in for an elementwise y or z left out.
inline constexpr double norm_epsilon = 1e-5;
inline constexpr double quantize_scale = 1.0 / 256;
inline constexpr int quantize_offset = 4;

/// The dense row-major tensors that a kernel takes and gives, in order:
///
/// | Operator       | Inputs                                   | Outputs                |
/// | gemm family    | A, B, [bias], as in its `product`        | C                      |
/// | grouped_gemm   | X, W of the active experts               | Y                      |
/// | conv           | X, W, [bias]                             | Y                      |
/// | attention      | Q, K, V                                  | O, [log-sum-exp]       |
/// | norms          | X, [weight], [bias], [mean, variance]    | Y, [[mean], rstd]      |
/// | pool           | X                                        | Y, [offsets into X]    |
/// | embedding      | table, indices                           | Y                      |
/// | the rest       | the descriptor's tensors, in order       | the result             |
/// | any backward   | dY, then the forward inputs              | the wanted gradients   |
struct operand_list {
  std::vector<tensor_spec> inputs;
  std::vector<tensor_spec> outputs;

  bytes total_bytes() const {
    bytes total;
    for (const tensor_spec& input : inputs) total += input.distinct_bytes();
    for (const tensor_spec& output : outputs) total += output.distinct_bytes();
    return total;
  }
};

/// Experts that a measured grouped gemm uses. Expert `e` of them takes the rows from
/// `first_row_of_expert(op, e)` up to that of `e + 1`.
inline dim experts_in_use(const grouped_gemm<>& operation) {
  return std::llround(operation.expected_active());
}
inline dim first_row_of_expert(const grouped_gemm<>& operation, dim expert) {
  return (operation.m * expert / experts_in_use(operation)).to_dim();
}

namespace detail {

inline bool has_empty_operand(const operand_list& all) {
  const auto is_empty = [](const tensor_spec& spec) { return spec.dims.elements() == 0; };
  return std::any_of(all.inputs.begin(), all.inputs.end(), is_empty) ||
         std::any_of(all.outputs.begin(), all.outputs.end(), is_empty);
}

/// Every built-in kernel, and the reference, takes its arithmetic from its operands.
inline void require_implied_arithmetic(maybe<dtype> compute, dtype a, dtype b) {
  if (!compute || *compute == wider_of(a, b)) return;
  throw unsupported(std::string{"no built-in kernel multiplies "} + to_text(a).c_str() + " by " +
                    to_text(b).c_str() + " in " + to_text(*compute).c_str());
}

inline operand_list operands_for(const product& op) {
  require_implied_arithmetic(op.compute, op.a, op.b);
  operand_list all{{{op.a_shape(), op.a}, {op.b_shape(), op.b}}, {{op.c_shape(), op.c}}};
  if (op.bias) all.inputs.push_back({*op.bias, op.c});
  return all;
}

inline operand_list operands_for(const grouped_gemm<>& op) {
  require_implied_arithmetic(op.compute, op.a, op.b.value_or(op.a));
  return {{{{op.m, op.k}, op.a}, {{experts_in_use(op), op.n, op.k}, op.b.value_or(op.a)}},
          {{{op.m, op.n}, op.c.value_or(op.a)}}};
}

inline operand_list operands_for(const conv<>& op) {
  require_implied_arithmetic(op.compute, op.type, op.weight_type.value_or(op.type));
  const dtype out = op.out_type.value_or(op.type);
  operand_list all{
      {{op.input_shape(), op.type}, {op.weight_shape(), op.weight_type.value_or(op.type)}},
      {{op.output_shape(), out}}};
  if (op.bias) all.inputs.push_back({op.c_out, out});
  return all;
}

inline operand_list operands_for(const attention<>& op) {
  if (op.kv_write) throw unsupported("no kernel appends to a KV cache (kv_write)");
  if (op.shared_kv) throw unsupported("no kernel takes its values from the keys (shared_kv)");
  if (op.chunk || op.top_k || op.density)
    throw unsupported("no kernel has a sparse mask (chunk, top_k or density)");
  const dtype cache = op.kv_type.value_or(op.type);
  require_implied_arithmetic(op.compute, op.type, cache);
  operand_list all{{{op.q_shape(), op.type}, {op.k_shape(), cache}, {op.v_shape(), cache}},
                   {{op.output_shape(), op.out_type.value_or(op.type)}}};
  if (op.save_stats) all.outputs.push_back({op.stats_shape(), accumulator_of(op.type)});
  return all;
}

inline operand_list operands_for(const elementwise<>& op) {
  if (op.function == pointwise::custom) throw unsupported("a custom function has no kernel");
  operand_list all{{}, {op.result()}};
  for (int i = 0; i < op.tensors(); ++i) all.inputs.push_back(op.operand(i));
  return all;
}

inline operand_list operands_for(const norm_form& op) {
  operand_list all{{{op.dims, op.type}}, {{op.dims, op.type}}};
  for (int i = 0; i < op.params(); ++i) all.inputs.push_back({op.param_dims, op.param_type});
  for (int i = 0; i < op.stats(); ++i) {
    if (op.given_stats) all.inputs.push_back({op.stats_dims, op.stats_type()});
    if (op.save_stats) all.outputs.push_back({op.stats_dims, op.stats_type()});
  }
  return all;
}

inline operand_list operands_for(const pool<>& op) {
  operand_list all{{{op.input_shape(), op.type}}, {{op.output_shape(), op.type}}};
  if (op.save_indices) all.outputs.push_back({op.output_shape(), dtype::i64});
  return all;
}

inline operand_list operands_for(const cat<>& op) {
  operand_list all{{}, {{op.output(), op.type}}};
  for (const shape& input : op.inputs) all.inputs.push_back({input, op.type});
  return all;
}

inline operand_list operands_for(const embedding<>& op) {
  const dtype index = op.index_type.value_or(dtype::i64);
  // Rounding to a narrow float could take an index past the end of the table.
  if (format_of(index).floating) throw unsupported("a kernel's indices must be integers");
  return {{{{op.rows, op.width}, op.type}, {op.indices, index}},
          {{op.output_shape(), op.out_type.value_or(op.type)}}};
}
inline operand_list operands_for(const reduction<>& op) {
  return {{{op.dims, op.type}}, {{op.output(), op.out_type.value_or(op.type)}}};
}
inline operand_list operands_for(const softmax<>& op) {
  return {{{op.dims, op.type}}, {{op.dims, op.out_type.value_or(op.type)}}};
}
inline operand_list operands_for(const copy<>& op) {
  return {{{op.source_dims(), op.type}}, {{op.dims, op.out_type.value_or(op.type)}}};
}
inline operand_list operands_for(const quantize<>& op) {
  return {{{op.dims, op.type}}, {{op.dims, op.target()}}};
}
inline operand_list operands_for(const fill<>& op) { return {{}, {{op.dims, op.type}}}; }
inline operand_list operands_for(const view<>& /*op*/) { return {}; }

/// Calls `visit(forward, is_backward)` with the forward descriptor, the gemm family and the norms
/// in their shared forms. An operator with no `operands_for` is `unsupported`.
template <class Visit>
auto visit_forward(const any_op& operation, Visit visit) {
  if (const maybe<product> form = operation.as_product()) return visit(*form, false);
  using result = decltype(visit(*operation.as_product(), false));
  const auto in_shared_form = [&](const auto& op, [[maybe_unused]] bool is_backward) -> result {
    if constexpr (requires { op.as_norm(); }) {
      return visit(op.as_norm(), is_backward);
    } else if constexpr (requires { operands_for(op); }) {
      return visit(op, is_backward);
    } else {
      throw unsupported(std::string{"no built-in kernel runs "} + operation.name());
    }
  };
  return visit_descriptor(operation, [&](const auto& op) {
    if constexpr (requires { op.forward; }) {
      return in_shared_form(op.forward, true);
    } else {
      return in_shared_form(op, false);
    }
  });
}

}  // namespace detail

/// The forward operator of a backward one; nothing for the rest.
inline std::optional<any_op> forward_of(const any_op& operation) { return operation.forward(); }

/// Throws `unsupported` for an operator that no built-in kernel runs.
inline operand_list operands_of(const any_op& operation) {
  operand_list all;
  const bool is_backward = detail::visit_forward(operation, [&](const auto& op, bool of_gradient) {
    all = detail::operands_for(op);
    return of_gradient;
  });
  if (!is_backward) return all;

  const tensor_spec result = all.outputs.front();
  all.outputs.clear();
  std::size_t input = 0;
  const bool has_gaps = operation.family() == family::norm;  // An absent weight is no input.
  for (const maybe<shape>& wanted : operation.outputs()) {
    if (wanted) {
      // Only a convolution's bias can have a gradient without being an input.
      tensor_spec spec =
          input < all.inputs.size() ? all.inputs[input] : tensor_spec{*wanted, result.type};
      spec.type = detail::gradient_type(spec.type, result.type);
      all.outputs.push_back(spec);
    }
    if (wanted || !has_gaps) ++input;
  }
  all.inputs.insert(all.inputs.begin(), result);
  return all;
}

}  // namespace opcost
