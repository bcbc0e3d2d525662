#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <opcost/ops/descriptors.hpp>
#include <opcost/reference/chain.hpp>
#include <optional>
#include <utility>
#include <vector>

// The reference loops are too slow for a contraction of real size. But if its inputs repeat along
// an axis that is not summed over, so does its output. The reference therefore runs on one period,
// and the kernel at full size on inputs tiled from it, where every element can still be compared.
// Periods are primes, so that they never fall in step with a kernel's tiles.

namespace opcost::suite::detail {

inline dim at_most(dim size, dim period) { return std::min(size.value(), period.value()); }

/// `dims` cut to `limits`, the two aligned at their last axes as in broadcasting.
inline shape cut_to(shape dims, const shape& limits) {
  for (int axis = -std::min(dims.rank(), limits.rank()); axis < 0; ++axis) {
    dims.set(axis, at_most(dims[axis], limits[axis]));
  }
  return dims;
}

inline product period_of(product op) {
  op.m = at_most(op.m, 31);
  op.n = at_most(op.n, 29);
  op.c_dims = {};
  for (int axis = -op.c_batch.rank(); axis < 0; ++axis) {
    if (op.c_batch[axis] <= 3) continue;
    for (shape* batch : {&op.a_batch, &op.b_batch, &op.c_batch}) {
      if (batch->has_axis(axis)) batch->set(axis, at_most((*batch)[axis], 3));
    }
  }
  if (op.bias) op.bias = cut_to(*op.bias, op.c_shape());
  return op;
}

inline conv<> period_of(conv<> op) {
  op.batch = at_most(op.batch, 3);
  if (op.groups == 1) op.c_out = at_most(op.c_out, 7);
  return op;
}

/// The input's gradient sums over output channels, and the others over the batch.
inline conv_backward<> period_of(conv_backward<> op) {
  conv<>& forward = op.forward;
  if (!op.grad_weight && !op.wants_bias()) forward.batch = at_most(forward.batch, 3);
  if (forward.groups > 1) return op;
  forward.c_in = at_most(forward.c_in, op.grad_input && op.grad_weight ? 3 : 7);
  if (!op.grad_input) forward.c_out = at_most(forward.c_out, 11);
  return op;
}

/// Query heads that share a KV head are neighbours, so those repeat only with a single KV head.
inline attention<> period_of(attention<> op) {
  const dim group = op.q_heads / op.key_heads();
  op.kv_heads = group == 1 ? at_most(op.q_heads, 3) : dim{1};
  op.q_heads = (*op.kv_heads * group).to_dim();
  op.batch = at_most(op.batch, op.q_len > 256 ? 1 : 2);
  return op;
}

inline attention_backward<> period_of(attention_backward<> op) { return {period_of(op.forward)}; }

/// Nothing unless the chain is a contraction followed by elementwise steps of its shape.
inline std::optional<chain> period_of(const chain& linked) {
  const any_op& head = linked.steps().front();
  std::vector<any_op> steps;
  const auto add = [&](const auto& op) {
    if constexpr (requires { period_of(op); }) steps.emplace_back(period_of(op));
  };
  const maybe<product> form = head.as_product();
  form ? add(*form) : visit_descriptor(head, add);
  if (steps.empty()) return {};

  const shape whole = operands_of(head).outputs.front().dims;
  const shape part = operands_of(steps.front()).outputs.front().dims;
  for (std::size_t i = 1; i < linked.steps().size(); ++i) {
    const auto* op = linked.steps()[i].get_if<elementwise<>>();
    if (op == nullptr || op->x != whole || op->result().dims != whole) return {};
    elementwise<> cut = *op;
    cut.x = part;
    if (cut.y) cut.y = cut_to(*cut.y, part);
    if (cut.z) cut.z = cut_to(*cut.z, part);
    steps.emplace_back(cut);
  }
  return chain{steps};
}

/// Fills the axes from `axis` on, and returns the end of what it wrote.
inline std::byte* tile_from(int axis, const std::byte* from, const tensor_spec& part, std::byte* to,
                            const shape& whole) {
  const std::size_t slice = storage_bytes({part.dims.slice(axis + 1, whole.rank()), part.type});
  const auto period = static_cast<std::size_t>(part.dims[axis].value());
  std::byte* const start = to;
  if (axis + 1 == whole.rank()) {
    to = std::copy_n(from, period * slice, to);
  } else {
    for (std::size_t i = 0; i < period; ++i)
      to = tile_from(axis + 1, from + i * slice, part, to, whole);
  }
  const auto filled = static_cast<std::size_t>(to - start);
  const std::size_t total = filled / period * static_cast<std::size_t>(whole[axis].value());
  for (std::size_t done = filled; done < total; done += filled) {
    std::memcpy(start + done, start, std::min(filled, total - done));
  }
  return start + total;
}

inline std::vector<host_tensor> tiled(const std::vector<host_tensor>& parts,
                                      const std::vector<tensor_spec>& wholes) {
  std::vector<host_tensor> all;
  for (const host_tensor& part : parts) {
    host_tensor& whole = all.emplace_back(wholes.at(all.size()));
    if (whole.size() == part.size()) {
      whole.data = part.data;
    } else {
      tile_from(0, part.data.data(), part.spec, whole.data.data(), whole.spec.dims);
    }
  }
  return all;
}

}  // namespace opcost::suite::detail
