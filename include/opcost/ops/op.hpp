#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/cost.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/core/fixed_list.hpp>
#include <opcost/core/status.hpp>
#include <opcost/core/text.hpp>
#include <opcost/ops/family.hpp>
#include <opcost/ops/fields.hpp>
#include <type_traits>

namespace opcost::inline OPCOST_ERROR_MODE {

/// An operator is anything with a `cost()`. Its other members are optional, and the functions
/// below say what stands in for each.
template <class Op>
concept op = requires(const Op& candidate) {
  requires std::is_same_v<std::remove_cvref_t<decltype(candidate.cost())>, cost>;
};

/// Descriptors of one type are equal if their fields are. A field that is left to follow another
/// differs from one that is given the same value.
template <op Op>
  requires requires(const Op& operation) {
    Op::fields(detail::ignore_field{}, operation, operation);
  }
constexpr bool operator==(const Op& a, const Op& b) {
  bool same = true;
  Op::fields(detail::compare_field{same}, a, b);
  return same;
}

using label = fixed_text<160>;

/// One shape per output; absent for a gradient that is switched off.
using output_list = fixed_list<maybe<shape>, 3>;

/// From `name`, a constant or a function; otherwise "custom".
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr const char* name_of(const Op& operation) {
  if constexpr (requires { operation.name(); }) {
    return operation.name();
  } else if constexpr (requires { operation.name; }) {
    return operation.name;
  } else {
    return "custom";
  }
}

/// From `family`, a constant or a function; otherwise `family::other`.
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr family family_of(const Op& operation) {
  if constexpr (requires { operation.family(); }) {
    return operation.family();
  } else if constexpr (requires { operation.family; }) {
    return operation.family;
  } else {
    return family::other;
  }
}

OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr status check(const Op& operation) {
  if constexpr (requires { operation.check(); }) {
    return operation.check();
  } else {
    return {};
  }
}

namespace detail {

/// Strides, in elements, give the layout of a timed kernel's operand, which is row-major without
/// them. They change its prediction and not its count.
OPCOST_HD constexpr bool strides_fit(const maybe<shape>& strides, const shape& dims) {
  return !strides || (strides->rank() == dims.rank() && !strides->any_below(0));
}

template <class Op>
[[noreturn]] OPCOST_COLD OPCOST_HD void refuse(const Op& operation, const char* rule) {
#ifndef __CUDA_ARCH__  // A kernel would pay for the message's buffer in stack on every thread.
  if constexpr (has_fields<Op>) {
    message text{rule};
    fail((text << " (got " << fields_text(operation).c_str() << ")").c_str());
  }
#endif
  static_cast<void>(operation);
  fail(rule);
}

/// Checks the operator, then asks it. A broken rule and an overflow both list its fields.
OPCOST_EITHER_SIDE
template <class Op, class Question>
OPCOST_HOT OPCOST_HD constexpr auto ask(const Op& operation, Question question) {
  status verdict;
#if OPCOST_EXCEPTIONS && !defined(__CUDA_ARCH__)
  try {
    verdict = opcost::check(operation);
    if (verdict) return question(operation);
  } catch (const error& overflow) {
    refuse(operation, overflow.what());
  }
#else
  verdict = opcost::check(operation);
  if (verdict) return question(operation);
#endif
  if (broken_rule(verdict.rule)) fail(verdict.rule);
  refuse(operation, verdict.rule);
}

/// A descriptor whose FLOPs are those of real numbers, whatever its types.
template <class Op>
concept counts_as_real = requires(const Op& operation) {
  typename Op::dynamic_form;
  format_of(operation.compute_type());
} && !requires { requires Op::counts_complex; };

struct for_cost {
  OPCOST_EITHER_SIDE
  template <class Op>
  OPCOST_HOT OPCOST_HD constexpr cost operator()(const Op& operation) const {
    cost work = operation.cost();
    if constexpr (counts_as_real<Op>) {
      if (work.flops != flops{} && format_of(operation.compute_type()).complex) work.exact = false;
    }
    return work;
  }
};

struct for_outputs {
  OPCOST_EITHER_SIDE
  template <class Op>
  OPCOST_HD constexpr output_list operator()(const Op& operation) const {
    if constexpr (requires { operation.outputs(); }) {
      return operation.outputs();
    } else if constexpr (requires { operation.as_product().outputs(); }) {
      return operation.as_product().outputs();
    } else {
      return {};
    }
  }
};

struct for_validity {
  OPCOST_EITHER_SIDE
  template <class Op>
  OPCOST_HD constexpr bool operator()(const Op& /*operation*/) const {
    return true;
  }
};

OPCOST_EITHER_SIDE
template <class Op>
OPCOST_NOINLINE OPCOST_HD constexpr void require_valid(const Op& operation) {
  ask(operation, for_validity{});
}

OPCOST_HD constexpr label make_label(const char* name, const shape& dims) {
  label text{name};
  return text << "_" << dims;
}

}  // namespace detail

/// Exact FLOPs and bytes. A broken rule or an overflow is a compile error in a constant
/// expression, and otherwise goes to `fail`.
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HOT OPCOST_HD constexpr cost cost_of(const Op& operation) {
  return detail::ask(operation, detail::for_cost{});
}

/// Multiply-adds, which only contractions have.
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr maybe<macs> macs_of(const Op& operation) {
  if (!is_contraction(family_of(operation))) return {};
  return macs{cost_of(operation).flops.value / 2};
}

/// From `outputs()`; otherwise an empty list.
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr output_list outputs_of(const Op& operation) {
  return detail::ask(operation, detail::for_outputs{});
}

/// The shape of the first output.
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr shape output_shape(const Op& operation) {
  return *outputs_of(operation)[0];
}

/// Such as `gemm_13x17x53`. From `label()`; otherwise the name.
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr label label_of(const Op& operation) {
  if constexpr (requires { operation.label(); }) {
    detail::require_valid(operation);
    return operation.label();
  } else {
    return name_of(operation);
  }
}

/// The type whose peak rate applies. From `compute_type()`; otherwise unknown.
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr maybe<dtype> compute_type_of(const Op& operation) {
  if constexpr (requires { operation.compute_type(); }) {
    detail::require_valid(operation);
    return operation.compute_type();
  } else if constexpr (requires { operation.as_product().compute_type(); }) {
    detail::require_valid(operation);
    return operation.as_product().compute_type();
  } else {
    return {};
  }
}

/// The operator as the given dynamic descriptor, if that is what it is, whatever its element
/// types and whether or not it is type-erased: `descriptor_if<conv<>>(operation)`.
template <class Descriptor, op Op>
constexpr maybe<Descriptor> descriptor_if(const Op& operation) {
  if constexpr (requires { operation.template get_if<Descriptor>(); }) {
    const Descriptor* held = operation.template get_if<Descriptor>();
    return held != nullptr ? maybe<Descriptor>{*held} : maybe<Descriptor>{};
  } else if constexpr (std::is_same_v<decltype(to_dynamic(operation)), Descriptor>) {
    return to_dynamic(operation);
  } else {
    return {};
  }
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
