#pragma once

#include <doctest/doctest.h>

#include <exception>
#include <string>

namespace opcost::testing {

/// The message of the `Exception` that `action` throws, or "no error".
template <class Exception = std::exception, class Action>
std::string error_from(Action action) {
  try {
    action();
  } catch (const Exception& problem) {
    return problem.what();
  }
  return "no error";
}

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace opcost::testing

/// Checks that the expression after `part` throws, with `part` in its message.
#define OPCOST_CHECK_ERROR(part, ...)                                         \
  do {                                                                        \
    const std::string thrown =                                                \
        opcost::testing::error_from([&] { static_cast<void>(__VA_ARGS__); }); \
    CHECK_MESSAGE(opcost::testing::contains(thrown, part), thrown);           \
  } while (false)
