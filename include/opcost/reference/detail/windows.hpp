#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <opcost/reference/indexing.hpp>
#include <opcost/reference/operands.hpp>

namespace opcost::detail::reference {

/// Where a sliding kernel lies: it stands at each position of `coarse` and covers part of `fine`.
struct window_geometry {
  shape coarse, fine, kernel, stride, padding, dilation;

  /// Calls `visit(coarse, tap, fine)` with the offsets of every tap that is not in the padding.
  template <class Visit>
  void for_each_tap(Visit visit) const {
    for_each_position(coarse, [&](const position& at, std::int64_t coarse_offset) {
      for_each_position(kernel, [&](const position& tap, std::int64_t tap_offset) {
        position under{fine.rank()};
        for (int axis = 0; axis < fine.rank(); ++axis) {
          under[axis] = at[axis] * along(stride, axis).value() - along(padding, axis).value() +
                        tap[axis] * along(dilation, axis).value();
          if (under[axis] < 0 || under[axis] >= fine[axis]) return;
        }
        visit(coarse_offset, tap_offset, under.in(fine));
      });
    });
  }
};

/// Calls `visit(x, w, y)` with the three offsets of every multiply-add.
template <class Visit>
void for_each_term(const conv<>& op, Visit visit) {
  const std::int64_t in_size = size_of(op.input);
  const std::int64_t out_size = size_of(op.output());
  const std::int64_t taps = size_of(op.kernel_dims());
  const std::int64_t ins = op.c_in / op.groups;
  const std::int64_t outs = op.c_out / op.groups;
  const window_geometry geometry{op.transposed ? op.input : op.output(),
                                 op.transposed ? op.output() : op.input,
                                 op.kernel_dims(),
                                 op.stride,
                                 op.padding,
                                 op.dilation};
  geometry.for_each_tap([&](std::int64_t coarse, std::int64_t tap, std::int64_t fine) {
    for_each_position(
        {op.batch, op.groups, outs, ins}, [&](const position& at, std::int64_t /*offset*/) {
          const std::int64_t c_out = at[1] * outs + at[2];
          const std::int64_t c_in = at[1] * ins + at[3];
          visit((at[0] * op.c_in.value() + c_in) * in_size + (op.transposed ? coarse : fine),
                (op.transposed ? c_in * outs + at[2] : c_out * ins + at[3]) * taps + tap,
                (at[0] * op.c_out.value() + c_out) * out_size + (op.transposed ? fine : coarse));
        });
  });
}

inline void forward(const conv<>& op, tensors in, tensors out) {
  sums result{op.output_shape()};
  for_each_term(op, [&](auto x, auto w, auto y) { result[y] += in[0].get(x) * in[1].get(w); });
  if (op.bias) {
    for_each_position(op.output_shape(),
                      [&](const position& at, std::int64_t y) { result[y] += in[2].get(at[1]); });
  }
  result.store(out[0]);
}

inline void backward(const conv_backward<>& op, const tensor_view& dy, tensors in, tensors out) {
  sums dx{in[0].spec.dims};
  sums dw{in[1].spec.dims};
  sums db{op.forward.c_out};
  for_each_term(op.forward, [&](auto x, auto w, auto y) {
    dx[x] += dy.get(y) * in[1].get(w);
    dw[w] += dy.get(y) * in[0].get(x);
  });
  for_each_position(dy.spec.dims,
                    [&](const position& at, std::int64_t y) { db[at[1]] += dy.get(y); });
  std::size_t next = 0;
  if (op.grad_input) dx.store(out[next++]);
  if (op.grad_weight) dw.store(out[next++]);
  if (op.wants_bias()) db.store(out[next]);
}

/// Calls `visit(x, y)` with the offsets of every input element in every window.
template <class Visit>
void for_each_term(const pool<>& op, Visit visit) {
  const std::int64_t planes = size_of({op.batch, op.channels});
  const std::int64_t in_size = size_of(op.input);
  const std::int64_t out_size = size_of(op.output());
  const window_geometry geometry{op.output(), op.input,   op.kernel_dims(),
                                 op.steps(),  op.padding, op.dilation};
  geometry.for_each_tap([&](std::int64_t coarse, std::int64_t /*tap*/, std::int64_t fine) {
    for (std::int64_t plane = 0; plane < planes; ++plane)
      visit(plane * in_size + fine, plane * out_size + coarse);
  });
}

/// The offset of the first maximum of each window; -1 for a window that is all padding.
inline sums argmax(const pool<>& op, const tensor_view& input) {
  sums where{op.output_shape(), -1};
  for_each_term(op, [&](auto x, auto y) {
    if (where[y] < 0 || input.get(x) > input.get(std::llround(where[y])))
      where[y] = static_cast<double>(x);
  });
  return where;
}

/// An average divides by the whole kernel, padding included.
inline void forward(const pool<>& op, tensors in, tensors out) {
  const bool is_max = op.function == pooling::max;
  const double taps = op.kernel_dims().elements().to_double();
  sums result{op.output_shape(), is_max ? -HUGE_VAL : 0};
  for_each_term(op, [&](auto x, auto y) {
    result[y] = is_max ? std::max(result[y], in[0].get(x)) : result[y] + in[0].get(x) / taps;
  });
  result.store(out[0]);
  if (op.save_indices) argmax(op, in[0]).store(out[1]);
}

inline void backward(const pool<>& op, const tensor_view& dy, tensors in, tensors out) {
  const sums where = argmax(op, in[0]);
  const double taps = op.kernel_dims().elements().to_double();
  sums dx{op.input_shape()};
  for_each_term(op, [&](auto x, auto y) {
    if (op.function == pooling::avg) {
      dx[x] += dy.get(y) / taps;
    } else if (std::llround(where[y]) == x) {
      dx[x] += dy.get(y);
    }
  });
  dx.store(out[0]);
}

}  // namespace opcost::detail::reference
