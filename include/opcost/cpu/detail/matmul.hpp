#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <opcost/cpu/detail/post_ops.hpp>
#include <opcost/reference/indexing.hpp>
#include <set>

namespace opcost::cpu::detail {

inline void add_matmul(plan& steps, const placed& a, const placed& b, const placed& c,
                       const dnnl::post_ops& then = {}) {
  steps.add(describe<dnnl::matmul>(steps.engine, followed_by(then), a.format, b.format, c.format),
            {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
}

/// With the product's bias, if any, and the plan's followers. oneDNN's own bias is fast only as a
/// row, so any other is a post-op.
inline void add_product(plan& steps, const product& op, const shape& c_dims, const placed& a,
                        const placed& b, const placed& c) {
  arguments tensors{{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}};
  dnnl::post_ops then;
  layout row;
  if (op.bias) {
    const shape all = with_rank(*op.bias, c_dims.rank());
    const shape dims = all.slice(all.rank() - c_dims.rank(), all.rank());
    const placed bias = steps.input(2, row_major(dims, op.c));
    if (dims[-1] == op.n && dims.elements() == op.n) {
      row = bias.format;
      tensors.emplace_back(DNNL_ARG_BIAS, bias);
    } else {
      then.append_binary(dnnl::algorithm::binary_add, bias.format);
      tensors.emplace_back(DNNL_ARG_ATTR_MULTIPLE_POST_OP(0) | DNNL_ARG_SRC_1, bias);
    }
  }
  const bool is_whole = op.batch() * op.m * op.n == c_dims.elements();
  if (is_whole) absorb_followers(steps, then, tensors, {c_dims, op.c});
  steps.add(
      describe<dnnl::matmul>(steps.engine, followed_by(then), a.format, b.format, row, c.format),
      tensors);
}

inline layout matrices(const shape& stored, dtype type, bool transposed) {
  return transposed ? exchanged(stored, type) : row_major(stored, type);
}

/// For an output that sums over, or repeats along, a batch dimension: one call per matrix.
inline bool build_one_by_one(plan& steps, const product& op) {
  const bool bias_per_matrix = op.bias && op.bias->slice(0, op.bias->rank() - 2).elements() != 1;
  if (op.batch() > 1 << 16 || bias_per_matrix) return false;
  const auto last_two = [](const shape& dims) {
    return with_rank(dims, 2).slice(std::max(dims.rank() - 2, 0), std::max(dims.rank(), 2));
  };
  const placed a = steps.input(0, matrices(last_two(op.a_shape()), op.a, op.trans_a));
  const placed b = steps.input(1, matrices(last_two(op.b_shape()), op.b, op.trans_b));
  const placed c = steps.output(0, row_major({op.m, op.n}, op.c));
  std::set<std::size_t> started;
  namespace loops = opcost::detail::reference;
  loops::for_each_position(op.batch_dims(), [&](const loops::position& at,
                                                std::int64_t /*offset*/) {
    const auto nth = [&](const placed& first, const shape& batch) {
      return first.as(first.format,
                      at.in(batch) * static_cast<std::int64_t>(first.format.get_size()));
    };
    const placed target = nth(c, op.c_batch);
    const bool is_first = started.insert(target.offset).second;
    if (is_first && op.bias) {
      return add_product(steps, op, {op.m, op.n}, nth(a, op.a_batch), nth(b, op.b_batch), target);
    }
    dnnl::post_ops then;
    if (!is_first) then.append_sum();
    add_matmul(steps, nth(a, op.a_batch), nth(b, op.b_batch), target, then);
  });
  return true;
}

inline bool build(plan& steps, const product& op) {
  const count batch = op.batch();
  if (op.c_batch.elements() != batch || broadcast(op.a_batch, op.b_batch)->elements() != batch) {
    return build_one_by_one(steps, op);
  }
  const int rank = op.batch_dims().rank() + 2;
  const placed a = steps.input(0, matrices(with_rank(op.a_shape(), rank), op.a, op.trans_a));
  const placed b = steps.input(1, matrices(with_rank(op.b_shape(), rank), op.b, op.trans_b));
  const placed c = steps.output(0, row_major(with_rank(op.c_shape(), rank), op.c));
  add_product(steps, op, with_rank(op.c_shape(), rank), a, b, c);
  return true;
}

/// One expert's part of each operand of a grouped gemm, or of that operand's gradient.
struct expert_slice {
  const grouped_gemm<>& op;
  std::int64_t expert;

  placed rows(std::size_t offset, const tensor_spec& all, bool transposed = false) const {
    const dim first = first_row_of_expert(op, expert);
    const shape dims{first_row_of_expert(op, expert + 1) - first, all.dims[1]};
    return {matrices(dims, all.type, transposed),
            offset + matrix_bytes(all.type, first, dims[1]).value.low()};
  }
  placed weights(std::size_t offset, const tensor_spec& all, bool transposed = false) const {
    return {matrices({op.n, op.k}, all.type, transposed),
            offset + matrix_bytes(all.type, expert * op.n, op.k).value.low()};
  }
};

inline bool build(plan& steps, const grouped_gemm<>& op) {
  const operand_list& all = steps.operands;
  for (expert_slice part{op, 0}; part.expert < experts_in_use(op); ++part.expert) {
    add_matmul(steps, part.rows(steps.raw_input(0), all.inputs[0]),
               part.weights(steps.raw_input(1), all.inputs[1], true),
               part.rows(steps.raw_output(0), all.outputs[0]));
  }
  return true;
}

inline bool build_backward(plan& steps, const grouped_gemm<>& op) {
  const operand_list& all = steps.operands;
  for (expert_slice part{op, 0}; part.expert < experts_in_use(op); ++part.expert) {
    add_matmul(steps, part.rows(steps.raw_input(0), all.inputs[0]),
               part.weights(steps.raw_input(2), all.inputs[2]),
               part.rows(steps.raw_output(0), all.outputs[0]));
    add_matmul(steps, part.rows(steps.raw_input(0), all.inputs[0], true),
               part.rows(steps.raw_input(1), all.inputs[1]),
               part.weights(steps.raw_output(1), all.outputs[1]));
  }
  return true;
}

}  // namespace opcost::cpu::detail
