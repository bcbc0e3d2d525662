#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/tensor_spec.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/ops/product.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// `lhs @ rhs` under NumPy's rules: a vector on the left is a row and on the right a column, that
/// dimension is dropped from the result, and leading dimensions broadcast.
template <element A = dynamic, element B = A, element C = A>
struct matmul {
  shape lhs, rhs;
  dtype_field<A> a{};
  dtype_field<B> b{};  ///< Follows `a` when dynamic and unset; so does `c`.
  dtype_field<C> c{};
  maybe<dtype> compute{};  ///< The type of the arithmetic, if not the wider of `a` and `b`.

  static constexpr const char* name = "matmul";
  static constexpr opcost::family family = opcost::family::matmul;
  using dynamic_form = matmul<>;

  static constexpr matmul blank() { return {detail::unset, detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("lhs", op.lhs...);
    visit("rhs", op.rhs...);
    visit("a", op.a...);
    visit("b", op.b...);
    visit("c", op.c...);
    visit("compute", op.compute...);
  }

  OPCOST_HD constexpr status check() const {
    if (lhs.rank() == 0 || rhs.rank() == 0) return invalid("matmul: lhs and rhs cannot be scalars");
    if (lhs.any_below(0) || rhs.any_below(0)) return invalid("matmul: sizes must not be negative");
    const dim rhs_rows = rhs[rhs.rank() == 1 ? -1 : -2];
    if (lhs[-1] != rhs_rows) return invalid("matmul: the columns of lhs must equal rhs's rows");
    const maybe<shape> batch = broadcast(batch_of(lhs), batch_of(rhs));
    if (!batch) return invalid("matmul: the batch dimensions of lhs and rhs must broadcast");
    if (!a.is_set()) return invalid("matmul: set the element type a");
    return detail::multiplication_of(*this).check();
  }

  OPCOST_HD constexpr product as_product() const {
    const shape batch = *broadcast(batch_of(lhs), batch_of(rhs));
    shape result = batch;
    if (lhs.rank() > 1) result.push_back(lhs[-2]);
    if (rhs.rank() > 1) result.push_back(rhs[-1]);
    return {.m = lhs.rank() > 1 ? lhs[-2] : dim{1},
            .n = rhs.rank() > 1 ? rhs[-1] : dim{1},
            .k = lhs[-1],
            .a_batch = batch_of(lhs),
            .b_batch = batch_of(rhs),
            .c_batch = batch,
            .c_dims = result,
            .a = a,
            .b = b.value_or(a),
            .c = c.value_or(a),
            .compute = compute};
  }
  OPCOST_HD constexpr opcost::cost cost() const { return as_product().cost(); }
  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text = detail::make_label(name, lhs);
    return text << "_" << rhs;
  }

  OPCOST_HD constexpr product_backward backward() const {
    product lhs_gradient = as_product().a_gradient();
    product rhs_gradient = as_product().b_gradient();
    lhs_gradient.c_dims = lhs;
    rhs_gradient.c_dims = rhs;
    return detail::gradients_of(lhs_gradient, rhs_gradient, {});
  }

 private:
  OPCOST_HD static constexpr shape batch_of(const shape& operand) {
    return operand.slice(0, operand.rank() - 2);
  }
};

/// The matmul of two tensors of any kind that `spec_of` accepts. Only shapes and types are used.
template <class Lhs, class Rhs>
constexpr matmul<> matmul_of(const Lhs& lhs, const Rhs& rhs) {
  const tensor_spec left = spec_of(lhs);
  const tensor_spec right = spec_of(rhs);
  return {.lhs = left.dims, .rhs = right.dims, .a = left.type, .b = right.type};
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
