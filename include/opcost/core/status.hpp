#pragma once

#include <opcost/core/config.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// What `check()` returns: true if all is well, otherwise it holds the broken rule.
struct [[nodiscard]] status {
  const char* rule = nullptr;

  OPCOST_HD constexpr bool ok() const { return rule == nullptr; }
  OPCOST_HD constexpr explicit operator bool() const { return ok(); }
};

/// Not `constexpr` on purpose: in a constant expression the compiler stops and prints the calling
/// line. Keep the rule on that line.
OPCOST_HD inline status invalid(const char* rule) { return {rule}; }

}  // namespace opcost::inline OPCOST_ERROR_MODE
