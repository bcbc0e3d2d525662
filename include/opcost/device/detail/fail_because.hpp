#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/error.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

namespace detail {

/// Not `constexpr`, so that in a constant expression the compiler prints the line with the rule.
[[noreturn]] inline void fail_because(const char* rule, const message& cause) {
  fail((message{rule} << ": " << cause.c_str()).c_str());
}

}  // namespace detail

}  // namespace opcost::inline OPCOST_ERROR_MODE
