#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// Calls `visit` on each separate kernel of an operator: the steps of a `sequence`, otherwise the
/// operator itself.
OPCOST_EITHER_SIDE
template <op Op, class Visit>
OPCOST_HD constexpr void for_each_step(const Op& operation, Visit&& visit) {
  if constexpr (requires { operation.for_each_step(visit); }) {
    operation.for_each_step(visit);
  } else {
    visit(operation);
  }
}

/// Operators that run one after the other as separate kernels, such as the two products of a
/// gemm's backward pass. It is itself an operator, of the family and type of its first step.
/// Nest it for more steps.
template <op First, op Second>
struct sequence {
  const char* name;
  First first;
  maybe<Second> second;

  OPCOST_EITHER_SIDE
  template <class Visit>
  OPCOST_HD constexpr void for_each_step(Visit& visit) const {
    opcost::for_each_step(first, visit);
    if (second) opcost::for_each_step(*second, visit);
  }

  OPCOST_HD constexpr status check() const {
    const status verdict = opcost::check(first);
    return verdict && second ? opcost::check(*second) : verdict;
  }

  OPCOST_HD constexpr opcost::cost cost() const {
    if (!second) return first.cost();
    opcost::cost rest = second->cost();
    // `flops` stays the contraction alone: a bias gradient beside it is vector work.
    if (is_contraction(family()) && !is_contraction(family_of(*second))) {
      rest.vector_flops += rest.flops;
      rest.flops = {};
    }
    return first.cost() + rest;
  }

  OPCOST_HD constexpr output_list outputs() const {
    output_list all = outputs_of(first);
    if (!second) return all;
    for (const maybe<shape>& output : outputs_of(*second)) {
      // A longer chain keeps its earliest outputs; its steps still give the rest.
      if (all.size() < output_list::capacity) all.push_back(output);
    }
    return all;
  }

  OPCOST_HD constexpr opcost::family family() const { return family_of(first); }
  OPCOST_HD constexpr maybe<dtype> compute_type() const { return compute_type_of(first); }
  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text{name};
    return text << "_" << label_of(first).c_str();
  }
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
