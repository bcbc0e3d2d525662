#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/ops/product.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// Y[m, n] = X[m, k] * W[n, k]^T + bias[n]: m tokens, k input and n output features.
template <element A = dynamic, element B = A, element C = A>
struct linear {
  dim m, n, k;
  bool bias = false;
  dtype_field<A> a{};  ///< The activations.
  dtype_field<B> b{};  ///< The weights. Follows `a` when dynamic and unset; so does `c`.
  dtype_field<C> c{};
  maybe<dtype> compute{};  ///< The type of the arithmetic, if not the wider of `a` and `b`.

  static constexpr const char* name = "linear";
  static constexpr opcost::family family = opcost::family::matmul;
  using dynamic_form = linear<>;

  static constexpr linear blank() { return {detail::unset, detail::unset, detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("m", op.m...);
    visit("n", op.n...);
    visit("k", op.k...);
    visit("bias", op.bias...);
    visit("a", op.a...);
    visit("b", op.b...);
    visit("c", op.c...);
    visit("compute", op.compute...);
  }

  OPCOST_HD constexpr status check() const {
    if (m < 0 || n < 0 || k < 0) return invalid("linear: m, n and k must not be negative");
    if (!a.is_set()) return invalid("linear: set the element type a");
    return detail::multiplication_of(*this).check();
  }

  OPCOST_HD constexpr product as_product() const {
    return {.m = m,
            .n = n,
            .k = k,
            .trans_b = true,
            .bias = bias ? maybe<shape>{n} : maybe<shape>{},
            .a = a,
            .b = b.value_or(a),
            .c = c.value_or(a),
            .compute = compute};
  }
  OPCOST_HD constexpr opcost::cost cost() const { return as_product().cost(); }
  OPCOST_HD constexpr opcost::label label() const { return detail::make_label(name, {m, n, k}); }
};

/// C[m, n] = bias + A[m, k] * B[k, n].
template <element A = dynamic, element B = A, element C = A>
struct addmm {
  dim m, n, k;
  maybe<shape> bias{};  ///< Any shape that broadcasts to [m, n]; [n] if absent.
  bool trans_a = false;
  bool trans_b = false;
  dtype_field<A> a{};
  dtype_field<B> b{};  ///< Follows `a` when dynamic and unset; so does `c`.
  dtype_field<C> c{};
  maybe<dtype> compute{};  ///< The type of the arithmetic, if not the wider of `a` and `b`.

  static constexpr const char* name = "addmm";
  static constexpr opcost::family family = opcost::family::matmul;
  using dynamic_form = addmm<>;

  static constexpr addmm blank() { return {detail::unset, detail::unset, detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("m", op.m...);
    visit("n", op.n...);
    visit("k", op.k...);
    visit("bias", op.bias...);
    visit("trans_a", op.trans_a...);
    visit("trans_b", op.trans_b...);
    visit("a", op.a...);
    visit("b", op.b...);
    visit("c", op.c...);
    visit("compute", op.compute...);
  }

  OPCOST_HD constexpr status check() const {
    if (m < 0 || n < 0 || k < 0) return invalid("addmm: m, n and k must not be negative");
    const bool bias_fits = !bias || broadcasts_to(*bias, {m, n});
    if (!bias_fits) return invalid("addmm: bias must broadcast to [m, n]");
    if (!a.is_set()) return invalid("addmm: set the element type a");
    return detail::multiplication_of(*this).check();
  }

  OPCOST_HD constexpr product as_product() const {
    return {.m = m,
            .n = n,
            .k = k,
            .trans_a = trans_a,
            .trans_b = trans_b,
            .bias = bias.value_or(n),
            .a = a,
            .b = b.value_or(a),
            .c = c.value_or(a),
            .compute = compute};
  }
  OPCOST_HD constexpr opcost::cost cost() const { return as_product().cost(); }
  OPCOST_HD constexpr opcost::label label() const { return detail::make_label(name, {m, n, k}); }
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
