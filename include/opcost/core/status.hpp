#pragma once

#include <opcost/core/config.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// What `check()` returns: true if all is well, otherwise it holds the broken rule.
struct [[nodiscard]] status {
  const char* rule = nullptr;

  OPCOST_HD constexpr bool ok() const { return rule == nullptr; }
  OPCOST_HD constexpr explicit operator bool() const { return ok(); }
};

OPCOST_HD constexpr status invalid(const char* rule) { return {rule}; }

namespace detail {

/// In a constant expression, stops the compiler with a message that quotes `rule`; otherwise does
/// nothing. Unrelated pointers have no constant order: GCC prints the comparison with its values,
/// and Clang the arguments of this call.
OPCOST_HD constexpr bool broken_rule(const char* rule) {
  const char* const verdict = "is broken";
  return __builtin_is_constant_evaluated() && rule < verdict;
}

}  // namespace detail

}  // namespace opcost::inline OPCOST_ERROR_MODE
