#pragma once

namespace opcost::testing {

/// A decorator for doctest, which calls `fill`.
struct requirement {
  const char* what;
  bool is_met;

  void fill(auto& tests) const {
    if (is_met) return;
    tests.m_skip = true;
    tests.m_description = what;
  }
};

/// Skips a case or a suite, and says why, where something is absent. A case that returned early
/// would count as passed.
///
///   TEST_CASE("threads share the work" * needs("two cores", available_threads() > 1)) {
inline requirement needs(const char* what, bool is_there) { return {what, is_there}; }

}  // namespace opcost::testing
