#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/detail/multiplication.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// The linear layer of a mixture of experts: each of m rows is multiplied by the [n, k] weights of
/// one of `groups` experts. An expert that gets no row moves no bytes.
///
/// Give `active` where the routing is known. Otherwise the number of experts in use is the one
/// expected under uniform routing, and the cost is marked inexact unless it is certain.
template <element A = dynamic, element B = A, element C = A>
struct grouped_gemm {
  dim groups;
  dim m;  ///< Rows over all experts: tokens x top_k.
  dim n, k;
  maybe<dim> active{};  ///< Experts that get at least one row.
  dim top_k = 1;        ///< Different experts that each token goes to.
  dtype_field<A> a{};
  dtype_field<B> b{};  ///< Follows `a` when dynamic and unset; so does `c`.
  dtype_field<C> c{};
  maybe<dtype> compute{};  ///< The type of the arithmetic, if not the wider of `a` and `b`.

  static constexpr const char* name = "grouped_gemm";
  static constexpr const char* gradient_name = "grouped_gemm_backward";
  static constexpr opcost::family family = opcost::family::matmul;
  static constexpr bool counts_complex = true;
  using dynamic_form = grouped_gemm<>;

  static constexpr grouped_gemm blank() {
    return {detail::unset, detail::unset, detail::unset, detail::unset};
  }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("groups", op.groups...);
    visit("m", op.m...);
    visit("n", op.n...);
    visit("k", op.k...);
    visit("active", op.active...);
    visit("top_k", op.top_k...);
    visit("a", op.a...);
    visit("b", op.b...);
    visit("c", op.c...);
    visit("compute", op.compute...);
  }

  /// From the number of rows that each expert got. Set dynamic element types on the result.
  template <class Range>
  OPCOST_HD static constexpr grouped_gemm routed(const Range& rows_per_group, dim n, dim k) {
    grouped_gemm result{.groups = 0, .m = 0, .n = n, .k = k, .active = 0};
    for (const dim rows : rows_per_group) {
      if (rows < 0) fail("grouped_gemm: an expert's rows must not be negative");
      result.groups = result.groups + 1;
      result.m = result.m + rows;
      if (rows > 0) result.active = *result.active + 1;
    }
    return result;
  }

  OPCOST_HD constexpr status check() const {
    if (m < 0 || n < 0 || k < 0) return invalid("grouped_gemm: m, n and k must not be negative");
    if (groups < 1) return invalid("grouped_gemm: groups must be at least 1");
    if (top_k < 1 || top_k > groups) return invalid("grouped_gemm: top_k must be 1 to groups");
    if (m % top_k != 0) return invalid("grouped_gemm: m must be tokens x top_k");
    const bool possible = !active || (*active >= fewest_active() && *active <= most_active());
    if (!possible) return invalid("grouped_gemm: active must be from top_k to min(groups, m)");
    if (!a.is_set()) return invalid("grouped_gemm: set the element type a");
    return detail::multiplication_of(*this).check();
  }

  OPCOST_HD constexpr bool routing_is_known() const {
    return active || fewest_active() == most_active();
  }

  /// groups x (1 - (1 - top_k / groups)^tokens) unless the routing is known.
  OPCOST_HD constexpr double expected_active() const {
    if (routing_is_known()) return static_cast<double>(active.value_or(most_active()));
    // `reached` is the chance that an expert gets one of the tokens so far. Squaring that chance,
    // and not its complement, keeps its digits when there are very many experts.
    double reached = 0;
    double by_power = static_cast<double>(top_k) / static_cast<double>(groups);
    for (auto tokens = m / top_k; tokens > 0; tokens /= 2) {
      if (tokens % 2 == 1) reached += by_power * (1 - reached);
      by_power *= 2 - by_power;
    }
    return static_cast<double>(groups) * reached;
  }

  OPCOST_HD constexpr opcost::cost cost() const {
    return {.flops = detail::multiplication_of(*this).dot_flops(m * n, k),
            .read = matrix_bytes(a, m, k) + active_weight_bytes(b.value_or(a)),
            .written = matrix_bytes(c.value_or(a), m, n),
            .exact = routing_is_known()};
  }

  /// Gradients of the rows and of the active experts' weights, as one kernel.
  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    const opcost::cost forward = cost();
    const detail::multiplication rows = detail::multiplication_of(*this).a_gradient();
    const detail::multiplication weights = detail::multiplication_of(*this).b_gradient();
    return {.flops = rows.dot_flops(m * n, k) + weights.dot_flops(m * n, k),
            .read = forward.traffic(),
            .written = matrix_bytes(rows.c, m, k) + active_weight_bytes(weights.c),
            .exact = forward.exact};
  }

  OPCOST_HD constexpr output_list outputs() const { return {shape{m, n}}; }
  OPCOST_HD constexpr output_list gradient_outputs() const {
    return {shape{m, k}, shape{groups, n, k}};
  }
  OPCOST_HD constexpr bytes gradient_result_bytes() const {
    return matrix_bytes(detail::multiplication_of(*this).a_gradient().c, m, k);
  }
  OPCOST_HD constexpr dtype compute_type() const {
    return detail::multiplication_of(*this).compute_type();
  }
  OPCOST_HD constexpr opcost::label label() const {
    return detail::make_label(name, {groups, m, n, k});
  }

 private:
  OPCOST_HD constexpr dim fewest_active() const { return detail::min(top_k, m); }
  OPCOST_HD constexpr dim most_active() const { return detail::min(groups, m); }

  OPCOST_HD constexpr bytes active_weight_bytes(dtype type) const {
    const bytes one = matrix_bytes(type, n, k);
    if (routing_is_known()) return active.value_or(most_active()) * one;
    const double experts = expected_active();
    if (experts >= static_cast<double>(most_active())) return most_active() * one;
    const auto whole = static_cast<std::uint64_t>(experts);
    const auto part = static_cast<std::uint64_t>((experts - static_cast<double>(whole)) * 0x1p32);
    return whole * one + bytes{(part * one.value + (1ULL << 31U)) / (1ULL << 32U)};
  }
};

template <element A = dynamic, element B = A, element C = A>
using grouped_gemm_backward = gradient<grouped_gemm<A, B, C>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
