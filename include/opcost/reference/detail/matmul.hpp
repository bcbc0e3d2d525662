#pragma once

#include <cstdint>
#include <opcost/reference/indexing.hpp>
#include <opcost/reference/operands.hpp>

namespace opcost::detail::reference {

inline void forward(const product& op, tensors in, tensors out) {
  const std::int64_t m = op.m;
  const std::int64_t n = op.n;
  const std::int64_t k = op.k;
  sums c{op.c_shape()};
  for_each_position(op.batch_dims(), [&](const position& batch, std::int64_t /*offset*/) {
    const std::int64_t a_start = batch.in(op.a_batch) * m * k;
    const std::int64_t b_start = batch.in(op.b_batch) * k * n;
    const std::int64_t c_start = batch.in(op.c_batch) * m * n;
    for (std::int64_t cell = 0; cell < m * n; ++cell) {
      const std::int64_t i = cell / n;
      const std::int64_t j = cell % n;
      for (std::int64_t p = 0; p < k; ++p) {
        c[c_start + cell] += in[0].get(a_start + (op.trans_a ? p * m + i : i * k + p)) *
                             in[1].get(b_start + (op.trans_b ? j * k + p : p * n + j));
      }
    }
  });
  if (op.bias) {
    for_each_position(op.c_shape(), [&](const position& at, std::int64_t offset) {
      c[offset] += in[2].get(at.in(*op.bias));
    });
  }
  c.store(out[0]);
}

/// Calls `visit(x, w, y)` with the three offsets of every multiply-add.
template <class Visit>
void for_each_term(const grouped_gemm<>& op, Visit visit) {
  const std::int64_t n = op.n;
  const std::int64_t k = op.k;
  for (std::int64_t expert = 0; expert < experts_in_use(op); ++expert) {
    for (std::int64_t row = first_row_of_expert(op, expert);
         row < first_row_of_expert(op, expert + 1); ++row) {
      for (std::int64_t weight = 0; weight < n * k; ++weight) {
        visit(row * k + weight % k, expert * n * k + weight, row * n + weight / k);
      }
    }
  }
}

inline void forward(const grouped_gemm<>& op, tensors in, tensors out) {
  sums result{out[0].spec.dims};
  for_each_term(op, [&](auto x, auto w, auto y) { result[y] += in[0].get(x) * in[1].get(w); });
  result.store(out[0]);
}

inline void backward(const grouped_gemm<>& op, const tensor_view& dy, tensors in, tensors out) {
  sums dx{in[0].spec.dims};
  sums dw{in[1].spec.dims};
  for_each_term(op, [&](auto x, auto w, auto y) {
    dx[x] += dy.get(y) * in[1].get(w);
    dw[w] += dy.get(y) * in[0].get(x);
  });
  dx.store(out[0]);
  dw.store(out[1]);
}

}  // namespace opcost::detail::reference
