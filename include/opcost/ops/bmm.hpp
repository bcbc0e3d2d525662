#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/ops/product.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// C[batch, m, n] = A[batch, m, k] * B[batch, k, n].
template <element A = dynamic, element B = A, element C = A>
struct bmm {
  dim batch, m, n, k;
  bool trans_a = false;
  bool trans_b = false;
  bool broadcast_a = false;  ///< One A serves the whole batch (stride 0), and is read once.
  bool broadcast_b = false;
  dtype_field<A> a{};
  dtype_field<B> b{};  ///< Follows `a` when dynamic and unset; so does `c`.
  dtype_field<C> c{};
  maybe<dtype> compute{};  ///< The type of the arithmetic, if not the wider of `a` and `b`.

  static constexpr const char* name = "bmm";
  static constexpr opcost::family family = opcost::family::matmul;
  using dynamic_form = bmm<>;

  static constexpr bmm blank() {
    return {detail::unset, detail::unset, detail::unset, detail::unset};
  }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("batch", op.batch...);
    visit("m", op.m...);
    visit("n", op.n...);
    visit("k", op.k...);
    visit("trans_a", op.trans_a...);
    visit("trans_b", op.trans_b...);
    visit("broadcast_a", op.broadcast_a...);
    visit("broadcast_b", op.broadcast_b...);
    visit("a", op.a...);
    visit("b", op.b...);
    visit("c", op.c...);
    visit("compute", op.compute...);
  }

  OPCOST_HD constexpr status check() const {
    if (shape{batch, m, n, k}.any_below(0)) return invalid("bmm: sizes must not be negative");
    if (!a.is_set()) return invalid("bmm: set the element type a");
    return detail::multiplication_of(*this).check();
  }

  OPCOST_HD constexpr product as_product() const {
    return {.m = m,
            .n = n,
            .k = k,
            .a_batch = broadcast_a ? shape{} : shape{batch},
            .b_batch = broadcast_b ? shape{} : shape{batch},
            .c_batch = batch,
            .trans_a = trans_a,
            .trans_b = trans_b,
            .a = a,
            .b = b.value_or(a),
            .c = c.value_or(a),
            .compute = compute};
  }
  OPCOST_HD constexpr opcost::cost cost() const { return as_product().cost(); }
  OPCOST_HD constexpr opcost::label label() const {
    return detail::make_label(name, {batch, m, n, k});
  }
};

/// C[batch, m, n] = bias + A[batch, m, k] * B[batch, k, n].
template <element A = dynamic, element B = A, element C = A>
struct baddbmm {
  dim batch, m, n, k;
  maybe<shape> bias{};  ///< Any shape that broadcasts to the output; as large as it if absent.
  dtype_field<A> a{};
  dtype_field<B> b{};  ///< Follows `a` when dynamic and unset; so does `c`.
  dtype_field<C> c{};
  maybe<dtype> compute{};  ///< The type of the arithmetic, if not the wider of `a` and `b`.

  static constexpr const char* name = "baddbmm";
  static constexpr opcost::family family = opcost::family::matmul;
  using dynamic_form = baddbmm<>;

  static constexpr baddbmm blank() {
    return {detail::unset, detail::unset, detail::unset, detail::unset};
  }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("batch", op.batch...);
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
    if (shape{batch, m, n, k}.any_below(0)) return invalid("baddbmm: sizes must not be negative");
    const bool bias_fits = !bias || broadcasts_to(*bias, {batch, m, n});
    if (!bias_fits) return invalid("baddbmm: bias must broadcast to [batch, m, n]");
    if (!a.is_set()) return invalid("baddbmm: set the element type a");
    return detail::multiplication_of(*this).check();
  }

  OPCOST_HD constexpr product as_product() const {
    return {.m = m,
            .n = n,
            .k = k,
            .a_batch = batch,
            .b_batch = batch,
            .c_batch = batch,
            .bias = bias.value_or({batch, m, n}),
            .a = a,
            .b = b.value_or(a),
            .c = c.value_or(a),
            .compute = compute};
  }
  OPCOST_HD constexpr opcost::cost cost() const { return as_product().cost(); }
  OPCOST_HD constexpr opcost::label label() const {
    return detail::make_label(name, {batch, m, n, k});
  }
};

/// C[m, n] = bias + the sum over the batch of A[batch, m, k] * B[batch, k, n].
template <element A = dynamic, element B = A, element C = A>
struct addbmm {
  dim batch, m, n, k;
  maybe<shape> bias{};  ///< Any shape that broadcasts to the output; as large as it if absent.
  dtype_field<A> a{};
  dtype_field<B> b{};  ///< Follows `a` when dynamic and unset; so does `c`.
  dtype_field<C> c{};
  maybe<dtype> compute{};  ///< The type of the arithmetic, if not the wider of `a` and `b`.

  static constexpr const char* name = "addbmm";
  static constexpr opcost::family family = opcost::family::matmul;
  using dynamic_form = addbmm<>;

  static constexpr addbmm blank() {
    return {detail::unset, detail::unset, detail::unset, detail::unset};
  }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("batch", op.batch...);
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
    if (shape{batch, m, n, k}.any_below(0)) return invalid("addbmm: sizes must not be negative");
    const bool bias_fits = !bias || broadcasts_to(*bias, {m, n});
    if (!bias_fits) return invalid("addbmm: bias must broadcast to [m, n]");
    if (!a.is_set()) return invalid("addbmm: set the element type a");
    return detail::multiplication_of(*this).check();
  }

  OPCOST_HD constexpr product as_product() const {
    return {.m = m,
            .n = n,
            .k = k,
            .a_batch = batch,
            .b_batch = batch,
            .bias = bias.value_or({m, n}),
            .a = a,
            .b = b.value_or(a),
            .c = c.value_or(a),
            .compute = compute};
  }
  OPCOST_HD constexpr opcost::cost cost() const { return as_product().cost(); }
  OPCOST_HD constexpr opcost::label label() const {
    return detail::make_label(name, {batch, m, n, k});
  }
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
