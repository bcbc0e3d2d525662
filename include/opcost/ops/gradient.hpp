#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/detail/multiplication.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// The backward pass of `Forward` as one fused kernel. It has the forward operator's fields, and
/// the formulas stand beside the forward ones, in `gradient_cost` and `gradient_outputs`.
template <class Forward>
struct gradient {
  Forward forward;

  static constexpr const char* name = Forward::gradient_name;
  static constexpr opcost::family family = Forward::family;
  static constexpr bool counts_complex = requires { requires Forward::counts_complex; };
  using dynamic_form = gradient<typename Forward::dynamic_form>;

  static constexpr gradient blank() { return {Forward::blank()}; }
  static constexpr void fields(auto&& visit, auto&... op) { Forward::fields(visit, op.forward...); }

  OPCOST_HD constexpr status check() const { return forward.check(); }
  OPCOST_HD constexpr opcost::cost cost() const { return forward.gradient_cost(); }
  OPCOST_HD constexpr output_list outputs() const { return forward.gradient_outputs(); }
  /// The first gradient's, for `fuse`, where it does not have the compute type.
  OPCOST_HD constexpr bytes result_bytes() const
    requires requires(const Forward& pass) { pass.gradient_result_bytes(); }
  {
    return forward.gradient_result_bytes();
  }
  OPCOST_HD constexpr dtype compute_type() const { return forward.compute_type(); }
  OPCOST_HD constexpr opcost::label label() const { return forward.label() << "_backward"; }
};

/// The operator that computes every gradient of `operation` from the gradient of its output.
template <op Op>
  requires requires(const Op& operation) { operation.gradient_cost(); }
OPCOST_HD constexpr gradient<Op> backward(const Op& operation) {
  return {operation};
}

/// For operators whose backward pass is another descriptor, and for users' own.
template <op Op>
  requires requires(const Op& operation) { operation.backward(); }
OPCOST_HD constexpr auto backward(const Op& operation) {
  detail::require_valid(operation);
  return operation.backward();
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
