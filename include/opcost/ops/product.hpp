#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/detail/multiplication.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/ops/reduction.hpp>
#include <opcost/ops/sequence.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// The normal form of the gemm family, which models and backends work on:
///
///   C[c_batch, m, n] = bias + A[a_batch, m, k] * B[b_batch, k, n]
///
/// The three batch shapes broadcast against each other. An input that lacks a batch dimension is
/// reused along it, and an output that lacks one is summed over it. That symmetry makes the
/// gradients of a product two more products.
struct product {
  dim m, n, k;
  shape a_batch{};
  shape b_batch{};
  shape c_batch{};
  bool trans_a = false;   ///< A is stored as [k, m].
  bool trans_b = false;   ///< B is stored as [n, k].
  maybe<shape> bias{};    ///< Broadcasts to C, and has its type.
  maybe<shape> c_dims{};  ///< The shape that the caller sees, if not [c_batch, m, n].
  dtype a = dtype::f32;
  dtype b = dtype::f32;
  dtype c = dtype::f32;
  maybe<dtype> compute{};  ///< The type of the arithmetic, if not the wider of `a` and `b`.

  static constexpr const char* name = "product";
  static constexpr opcost::family family = opcost::family::matmul;

  static constexpr product blank() { return {detail::unset, detail::unset, detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("m", op.m...);
    visit("n", op.n...);
    visit("k", op.k...);
    visit("a_batch", op.a_batch...);
    visit("b_batch", op.b_batch...);
    visit("c_batch", op.c_batch...);
    visit("trans_a", op.trans_a...);
    visit("trans_b", op.trans_b...);
    visit("bias", op.bias...);
    visit("c_dims", op.c_dims...);
    visit("a", op.a...);
    visit("b", op.b...);
    visit("c", op.c...);
    visit("compute", op.compute...);
  }

  OPCOST_HD constexpr status check() const {
    if (m < 0 || n < 0 || k < 0) return invalid("product: m, n and k must not be negative");
    const maybe<shape> inputs = broadcast(a_batch, b_batch);
    const maybe<shape> all = inputs ? broadcast(*inputs, c_batch) : inputs;
    if (!all) return invalid("product: a_batch, b_batch and c_batch must broadcast together");
    if (all->any_below(0)) return invalid("product: batch sizes must not be negative");
    if (all->rank() > 6) return invalid("product: at most 6 batch dimensions");
    const bool bias_fits = !bias || broadcasts_to(*bias, c_shape());
    if (!bias_fits) return invalid("product: bias must broadcast to the output");
    const bool same_size = !c_dims || c_dims->elements() == c_shape().elements();
    if (!same_size) return invalid("product: c_dims must hold as many elements as the output");
    return types().check();
  }

  OPCOST_HD constexpr shape batch_dims() const {
    return *broadcast(*broadcast(a_batch, b_batch), c_batch);
  }
  /// The number of m x n x k multiplications.
  OPCOST_HD constexpr count batch() const { return batch_dims().elements(); }

  // The operands as they are stored, row-major.
  OPCOST_HD constexpr shape a_shape() const {
    return concat(a_batch, trans_a ? shape{k, m} : shape{m, k});
  }
  OPCOST_HD constexpr shape b_shape() const {
    return concat(b_batch, trans_b ? shape{n, k} : shape{k, n});
  }
  OPCOST_HD constexpr shape c_shape() const { return concat(c_batch, {m, n}); }

  OPCOST_HD constexpr opcost::cost cost() const {
    // Block formats keep their scales along k, so both inputs are sized as rows of length k.
    opcost::cost total{.flops = types().dot_flops(batch() * m * n, k),
                       .read = detail::stack_bytes(a, a_batch.elements(), m, k) +
                               detail::stack_bytes(b, b_batch.elements(), n, k),
                       .written = tensor_bytes(c, c_shape())};
    if (bias) {
      total.read += tensor_bytes(c, *bias);
      total.vector_flops = types().add_flops(c_shape().elements());
      total.intermediate = 2 * total.written;
    }
    return total;
  }

  OPCOST_HD constexpr output_list outputs() const { return {c_dims.value_or(c_shape())}; }
  OPCOST_HD constexpr dtype compute_type() const { return types().compute_type(); }
  OPCOST_HD constexpr product as_product() const { return *this; }
  OPCOST_HD constexpr opcost::label label() const {
    if (batch() == 1) return detail::make_label("gemm", {m, n, k});
    return detail::make_label("bmm", {batch().to_dim(), m, n, k});
  }

  /// dA = dC * B^T, laid out as A is.
  OPCOST_HD constexpr product a_gradient() const {
    const dtype out = detail::gradient_type(a, c);
    if (trans_a)
      return {k, m, n, b_batch, c_batch, a_batch, trans_b, true, {}, {}, b, c, out, compute};
    return {m, k, n, c_batch, b_batch, a_batch, false, !trans_b, {}, {}, c, b, out, compute};
  }

  /// dB = A^T * dC, laid out as B is.
  OPCOST_HD constexpr product b_gradient() const {
    const dtype out = detail::gradient_type(b, c);
    if (trans_b)
      return {n, k, m, c_batch, a_batch, b_batch, true, trans_a, {}, {}, c, a, out, compute};
    return {k, n, m, a_batch, c_batch, b_batch, !trans_a, false, {}, {}, a, c, out, compute};
  }

  /// The sum of dC over the axes that the bias was stretched along. A bias as large as the output
  /// takes dC itself, for nothing.
  OPCOST_HD constexpr maybe<reduction<>> bias_gradient() const {
    const shape dims = c_shape();
    if (!bias || bias->elements() == dims.elements()) return {};
    shape axes;
    for (int axis = -dims.rank(); axis < 0; ++axis) {
      if (!bias->has_axis(axis) || (*bias)[axis] != dims[axis]) axes.push_back(axis);
    }
    return reduction<>{
        .dims = dims, .axes = axes, .keep_dims = bias->rank() == dims.rank(), .type = c};
  }

 private:
  OPCOST_HD constexpr detail::multiplication types() const { return {a, b, c, compute}; }
};

/// The gradients of A, of B and, where it takes work, of the bias.
using product_backward = sequence<product, sequence<product, reduction<>>>;

namespace detail {

OPCOST_HD constexpr product_backward gradients_of(const product& a_gradient,
                                                  const product& b_gradient,
                                                  const maybe<reduction<>>& bias_gradient) {
  return {"backward", a_gradient,
          sequence<product, reduction<>>{"backward", b_gradient, bias_gradient}};
}

}  // namespace detail

/// The normal form of any member of the gemm family, type-erased or not; nothing for the rest.
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr maybe<product> product_of(const Op& operation) {
  if constexpr (requires { operation.as_product(); }) {
    detail::require_valid(operation);
    return operation.as_product();
  } else {
    return {};
  }
}

template <op Op>
  requires(
      requires(const Op& operation) { operation.as_product().a_gradient(); } &&
      !requires(const Op& operation) { operation.backward(); })
OPCOST_HD constexpr product_backward backward(const Op& operation) {
  const product forward = *product_of(operation);
  return detail::gradients_of(forward.a_gradient(), forward.b_gradient(), forward.bias_gradient());
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
