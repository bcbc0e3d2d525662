#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/op.hpp>
#include <type_traits>

// What `sequence` and `fuse` share. An operator runs as one or more steps, each a kernel, and a
// step has one or more parts, each a plain operator.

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

/// Calls `visit` on each plain operator, however deep in sequences and fused kernels it lies.
OPCOST_EITHER_SIDE
template <op Op, class Visit>
OPCOST_HD constexpr void for_each_part(const Op& operation, Visit&& visit) {
  if constexpr (requires { operation.for_each_part(visit); }) {
    operation.for_each_part(visit);
  } else if constexpr (requires { operation.for_each_step(visit); }) {
    opcost::for_each_step(operation, [&](const auto& step) { opcost::for_each_part(step, visit); });
  } else {
    visit(operation);
  }
}

/// The parts whose FLOPs make up the operator's `flops`: its contractions, or all if it has none.
template <op Op, class Visit>
constexpr void for_each_counted_part(const Op& operation, Visit&& visit) {
  const bool contracts = is_contraction(family_of(operation));
  opcost::for_each_part(operation, [&](const auto& part) {
    if (!contracts || is_contraction(family_of(part))) visit(part);
  });
}

namespace detail {

struct ignore_part {
  template <class Op>
  constexpr void operator()(const Op& /*part*/) const {}
};

template <class Op>
concept may_have_parts = requires(const Op& operation, ignore_part visit) {
  operation.for_each_step(visit);
} || requires(const Op& operation, ignore_part visit) { operation.for_each_part(visit); };

/// Most operators are plain, and are spared the search among parts.
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr bool is_plain(const Op& operation) {
  if constexpr (requires { operation.is_composite(); }) {
    return !operation.is_composite();
  } else {
    return !may_have_parts<Op>;
  }
}

template <class T>
concept comparable = requires(const T& value) { value == value; };

/// A tuple, which kernels cannot take from the standard library.
template <class... Steps>
struct step_list {
  constexpr bool operator==(const step_list&) const = default;
};

template <class First, class... Rest>
struct step_list<First, Rest...> {
  First first;
  step_list<Rest...> rest;

  OPCOST_EITHER_SIDE
  OPCOST_HD constexpr explicit step_list(const First& head, const Rest&... tail)
      : first(head), rest{tail...} {}

  constexpr bool operator==(const step_list& other) const
    requires(comparable<First> && (comparable<Rest> && ...))
  {
    return first == other.first && rest == other.rest;
  }
};

/// A `maybe` stands for one step or none, and a container for each that it holds.
OPCOST_EITHER_SIDE
template <class Steps, class Visit>
OPCOST_HD constexpr void for_each_in(const Steps& steps, Visit&& visit) {
  if constexpr (op<Steps>) {
    visit(steps);
  } else if constexpr (requires { steps.rest; }) {
    detail::for_each_in(steps.first, visit);
    detail::for_each_in(steps.rest, visit);
  } else if constexpr (requires { steps.has_value(); }) {
    if (steps.has_value()) detail::for_each_in(*steps, visit);
  } else if constexpr (requires { steps.begin(); }) {
    for (const auto& step : steps) detail::for_each_in(step, visit);
  } else {
    static_assert(std::is_same_v<Steps, step_list<>>, "a step must be an operator, with a cost()");
  }
}

/// Contractions come first, then more FLOPs, and among parts with none, more bytes.
struct part_rank {
  bool contracts = false;
  cost work{};

  OPCOST_HD constexpr bool above(const part_rank& other) const {
    if (contracts != other.contracts) return contracts;
    if (work.flops != other.work.flops) return work.flops > other.work.flops;
    return work.flops == flops{} && work.traffic() > other.work.traffic();
  }
};

/// Visits the part that gives a composite its family and type: the earliest of the highest rank.
OPCOST_EITHER_SIDE
template <class Steps, class Visit>
OPCOST_HD constexpr void visit_main_part(const Steps& steps, Visit&& visit) {
  if constexpr (op<Steps>) {
    if (is_plain(steps)) return visit(steps);
  }
  part_rank highest;
  int chosen = 0;
  int index = 0;
  const auto compare = [&](const auto& part) {
    const part_rank own{is_contraction(family_of(part)), cost_of(part)};
    if (own.above(highest)) {
      highest = own;
      chosen = index;
    }
    ++index;
  };
  const auto pick = [&](const auto& part) {
    // nvcc refuses a lambda here that calls a host-only `visit` directly.
    if (chosen-- == 0) detail::for_each_in(part, visit);
  };
  detail::for_each_in(steps, [&](const auto& step) { opcost::for_each_part(step, compare); });
  detail::for_each_in(steps, [&](const auto& step) { opcost::for_each_part(step, pick); });
}

template <class... Steps>
class composite {
 public:
  OPCOST_EITHER_SIDE
  OPCOST_HD constexpr explicit composite(const Steps&... steps) : steps_{steps...} {}

  constexpr bool operator==(const composite& other) const
    requires(comparable<Steps> && ...)
  {
    return steps_ == other.steps_;
  }

  OPCOST_HD constexpr status check() const {
    status verdict;
    bool empty = true;
    for_each_in(steps_, [&](const auto& step) {
      empty = false;
      if (verdict) verdict = opcost::check(step);
    });
    if (empty) return invalid("there are no steps to compose");
    return verdict;
  }

  /// `flops` stays the contractions alone: whatever stands beside one is vector work.
  OPCOST_HD constexpr opcost::cost cost() const {
    opcost::cost matrix;
    opcost::cost rest;
    bool contracts = false;
    for_each_in(steps_, [&](const auto& step) {
      bool is_matrix = false;
      opcost::for_each_part(step, [&](const auto& part) {
        is_matrix = is_matrix || is_contraction(family_of(part));
      });
      contracts = contracts || is_matrix;
      (is_matrix ? matrix : rest) += for_cost{}(step);
    });
    if (contracts) {
      rest.vector_flops += rest.flops;
      rest.flops = {};
    }
    return matrix + rest;
  }

  OPCOST_HD constexpr opcost::family family() const {
    opcost::family kind = opcost::family::other;
    visit_main_part(steps_, [&](const auto& part) { kind = family_of(part); });
    return kind;
  }

  OPCOST_HD constexpr maybe<dtype> compute_type() const {
    maybe<dtype> type;
    visit_main_part(steps_, [&](const auto& part) { type = compute_type_of(part); });
    return type;
  }

 protected:
  step_list<Steps...> steps_;
};

}  // namespace detail

}  // namespace opcost::inline OPCOST_ERROR_MODE
