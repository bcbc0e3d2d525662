#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <opcost/reference/indexing.hpp>
#include <opcost/reference/operands.hpp>

namespace opcost::detail::reference {

inline std::int64_t table_offset(const embedding<>& op, const tensor_view& indices,
                                 std::int64_t output) {
  const std::int64_t row = std::llround(indices.get(output / op.width));
  if (row < 0 || row >= op.rows) throw error("embedding: an index is outside the table");
  return row * op.width.value() + output % op.width;
}

inline void forward(const embedding<>& op, tensors in, tensors out) {
  const std::int64_t size = out[0].size();
  for (std::int64_t i = 0; i < size; ++i) out[0].set(i, in[0].get(table_offset(op, in[1], i)));
}

inline void backward(const embedding<>& op, const tensor_view& dy, tensors in, tensors out) {
  sums table{in[0].spec.dims};
  const std::int64_t size = dy.size();
  for (std::int64_t i = 0; i < size; ++i) table[table_offset(op, in[1], i)] += dy.get(i);
  table.store(out[0]);
}

inline void forward(const copy<>& op, tensors in, tensors out) {
  for_each_position(op.dims, [&](const position& at, std::int64_t i) {
    out[0].set(i, in[0].get(at.in(in[0].spec.dims)));
  });
}

inline void backward(const copy<>& op, const tensor_view& dy, tensors in, tensors out) {
  sums dx{in[0].spec.dims};
  for_each_position(op.dims, [&](const position& at, std::int64_t i) {
    dx[at.in(in[0].spec.dims)] += dy.get(i);
  });
  dx.store(out[0]);
}

inline void forward(const cat<>& op, tensors in, tensors out) {
  const int axis = out[0].spec.dims.index_of(op.axis);
  std::int64_t start = 0;
  for (const tensor_view& part : in) {
    for_each_position(part.spec.dims, [&](position at, std::int64_t i) {
      at[axis] += start;
      out[0].set(at.in(out[0].spec.dims), part.get(i));
    });
    start += part.spec.dims[axis];
  }
}

/// The value is zero, which is what a memset can write in every type.
inline void forward(const fill<>& /*op*/, tensors /*in*/, tensors out) {
  for (std::int64_t i = out[0].size(); i-- > 0;) out[0].set(i, 0);
}

inline void forward(const view<>& /*op*/, tensors /*in*/, tensors /*out*/) {}

}  // namespace opcost::detail::reference
