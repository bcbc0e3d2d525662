#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/core/status.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

namespace detail {

/// Gradients of integer, 8-bit, sparse and block-scaled operands are held in the output's type.
OPCOST_HD constexpr dtype gradient_type(dtype operand, dtype output) {
  const dtype_format format = format_of(operand);
  return format.complex || (format.floating && plain_size_of(operand) >= 2) ? operand : output;
}

/// What the types of c = a * b mean for a product or a convolution.
struct multiplication {
  dtype a, b, c;
  maybe<dtype> compute;

  OPCOST_HOT OPCOST_HD constexpr status check() const {
    const bool plain = plain_size_of(a) * plain_size_of(b) * plain_size_of(c) != 0;
    return plain && !compute ? status{} : check_formats(a, b, c, compute.value_or(dtype::f32));
  }

  OPCOST_HD constexpr dtype compute_type() const {
    if (!compute) return wider_of(a, b);
    return is_custom(*compute) ? format_of(*compute).element : *compute;
  }

  /// Of `sums` dot products. A multiply-add is 2 real FLOPs, 8 if all is complex, and 4 if one of
  /// the three is real. The zeros of a sparse input are not multiplied.
  OPCOST_HD constexpr flops dot_flops(count sums, count length) const {
    const dtype_format left = format_of(a);
    const dtype_format right = format_of(b);
    const int parts = left.complex && right.complex && format_of(c).complex ? 4
                      : left.complex || right.complex                       ? 2
                                                                            : 1;
    return {2 * parts * sums * (left.sparse || right.sparse ? kept_of(length) : length)};
  }

  /// Of adding a bias to so many outputs, or of summing them.
  OPCOST_HD constexpr flops add_flops(count outputs) const {
    return {(format_of(c).complex ? 2 : 1) * outputs};
  }

  OPCOST_HD constexpr multiplication a_gradient() const {
    return {c, b, gradient_type(a, c), compute};
  }
  OPCOST_HD constexpr multiplication b_gradient() const {
    return {a, c, gradient_type(b, c), compute};
  }

 private:
  OPCOST_COLD OPCOST_HD static constexpr status check_formats(dtype left, dtype right, dtype result,
                                                              dtype arithmetic) {
    const dtype_format x = format_of(left);
    const dtype_format y = format_of(right);
    const dtype_format out = format_of(result);
    const dtype_format unit = format_of(arithmetic);
    const bool known = x.bits != 0 && y.bits != 0 && out.bits != 0 && unit.bits != 0;
    if (!known) return invalid("types: each must be an element format");
    const bool too_sparse = out.sparse || (x.sparse && y.sparse);
    if (too_sparse) return invalid("types: one input may be sparse; give the others dense types");
    const bool lone = int{x.complex} + int{y.complex} + int{out.complex} == 1;
    if (lone) return invalid("types: a complex input needs a complex output, and the reverse");
    if (unit.complex || unit.sparse) return invalid("types: compute must be real and dense");
    return {};
  }
};

/// Of a descriptor with the fields `a`, `b`, `c` and `compute`.
template <class Op>
OPCOST_HOT OPCOST_HD constexpr multiplication multiplication_of(const Op& op) {
  return {op.a, op.b.value_or(op.a), op.c.value_or(op.a), op.compute};
}

}  // namespace detail

}  // namespace opcost::inline OPCOST_ERROR_MODE
