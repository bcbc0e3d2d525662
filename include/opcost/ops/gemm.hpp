#pragma once

#include <cstdint>
#include <opcost/core/config.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/ops/product.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// C[m, n] = A[m, k] * B[k, n]. One multiply-add counts as two FLOPs.
/// Traffic is a lower bound: every operand crosses the memory bus once.
template <element A = dynamic, element B = A, element C = A>
struct gemm {
  dim m, n, k;
  bool trans_a = false;  ///< A is stored as [k, m]. That changes the time, not the count.
  bool trans_b = false;  ///< B is stored as [n, k].
  dtype_field<A> a{};
  dtype_field<B> b{};  ///< Follows `a` when dynamic and unset; so does `c`.
  dtype_field<C> c{};
  maybe<dtype> compute{};  ///< The type of the arithmetic, if not the wider of `a` and `b`.

  static constexpr const char* name = "gemm";
  static constexpr opcost::family family = opcost::family::matmul;
  using dynamic_form = gemm<>;

  static constexpr gemm blank() { return {detail::unset, detail::unset, detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("m", op.m...);
    visit("n", op.n...);
    visit("k", op.k...);
    visit("trans_a", op.trans_a...);
    visit("trans_b", op.trans_b...);
    visit("a", op.a...);
    visit("b", op.b...);
    visit("c", op.c...);
    visit("compute", op.compute...);
  }

  OPCOST_HOT OPCOST_HD constexpr status check() const {
    if (m < 0 || n < 0 || k < 0) return invalid("gemm: m, n and k must not be negative");
    if (!a.is_set()) return invalid("gemm: set the element type a");
    return detail::multiplication_of(*this).check();
  }

  /// Autotuners call this in inner loops, so usual sizes and types take a short cut on which
  /// nothing can overflow.
  OPCOST_HOT OPCOST_HD constexpr opcost::cost cost() const {
    const auto rows = static_cast<std::uint64_t>(m);
    const auto columns = static_cast<std::uint64_t>(n);
    const auto depth = static_cast<std::uint64_t>(k);
    const auto a_size = static_cast<std::uint64_t>(plain_size_of(a));
    const auto b_size = static_cast<std::uint64_t>(plain_size_of(b.value_or(a)));
    const auto c_size = static_cast<std::uint64_t>(plain_size_of(c.value_or(a)));
    if ((rows | columns | depth) >> 21U != 0 || a_size * b_size * c_size == 0) {
      const opcost::cost general = any_cost();
      return {general.flops, general.read, general.written};
    }
    return {.flops = {2 * rows * columns * depth},
            .read = {(rows * a_size + columns * b_size) * depth},
            .written = {rows * columns * c_size}};
  }

  OPCOST_HD constexpr product as_product() const {
    return {.m = m,
            .n = n,
            .k = k,
            .trans_a = trans_a,
            .trans_b = trans_b,
            .a = a,
            .b = b.value_or(a),
            .c = c.value_or(a),
            .compute = compute};
  }
  OPCOST_HD constexpr opcost::label label() const { return detail::make_label(name, {m, n, k}); }

 private:
  OPCOST_COLD OPCOST_HD constexpr opcost::cost any_cost() const { return as_product().cost(); }
};

/// y[m] = A[m, k] * x[k].
template <element A = dynamic, element B = A, element C = A>
struct gemv {
  dim m, k;
  bool trans_a = false;
  dtype_field<A> a{};
  dtype_field<B> b{};  ///< Follows `a` when dynamic and unset; so does `c`.
  dtype_field<C> c{};
  maybe<dtype> compute{};  ///< The type of the arithmetic, if not the wider of `a` and `b`.

  static constexpr const char* name = "gemv";
  static constexpr opcost::family family = opcost::family::matmul;
  using dynamic_form = gemv<>;

  static constexpr gemv blank() { return {detail::unset, detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("m", op.m...);
    visit("k", op.k...);
    visit("trans_a", op.trans_a...);
    visit("a", op.a...);
    visit("b", op.b...);
    visit("c", op.c...);
    visit("compute", op.compute...);
  }

  OPCOST_HD constexpr status check() const {
    if (m < 0 || k < 0) return invalid("gemv: m and k must not be negative");
    if (!a.is_set()) return invalid("gemv: set the element type a");
    return detail::multiplication_of(*this).check();
  }

  OPCOST_HD constexpr product as_product() const {
    return {.m = m,
            .n = 1,
            .k = k,
            .trans_a = trans_a,
            .c_dims = m,
            .a = a,
            .b = b.value_or(a),
            .c = c.value_or(a),
            .compute = compute};
  }
  OPCOST_HD constexpr opcost::cost cost() const { return as_product().cost(); }
  OPCOST_HD constexpr opcost::label label() const { return detail::make_label(name, {m, k}); }

  OPCOST_HD constexpr product_backward backward() const {
    product x_gradient = as_product().b_gradient();
    x_gradient.c_dims = k;
    return detail::gradients_of(as_product().a_gradient(), x_gradient, {});
  }
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
