#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/core/units.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// The work of one operator. docs/counting.md has the conventions.
struct cost {
  /// For matmul, convolution and attention, the contraction alone.
  opcost::flops flops{};
  /// Compulsory traffic: each distinct input element read once, each output element written once.
  bytes read{};
  bytes written{};
  /// Bias, scaling and softmax beside a contraction.
  opcost::flops vector_flops{};
  /// What unfused steps would move on top of the compulsory traffic.
  bytes intermediate{};
  /// False for an estimate, and for any total that includes one.
  bool exact = true;

  OPCOST_HD constexpr bytes traffic() const { return read + written; }
  OPCOST_HD constexpr bytes algorithmic_traffic() const { return traffic() + intermediate; }

  /// FLOPs per compulsory byte; unknown if nothing moves.
  OPCOST_HD constexpr maybe<double> intensity() const {
    if (traffic() == bytes{}) return {};
    return flops.to_double() / traffic().to_double();
  }

  constexpr bool operator==(const cost&) const = default;

  OPCOST_HD friend constexpr cost operator+(const cost& a, const cost& b) {
    return {a.flops + b.flops,
            a.read + b.read,
            a.written + b.written,
            a.vector_flops + b.vector_flops,
            a.intermediate + b.intermediate,
            a.exact && b.exact};
  }
  OPCOST_HD friend constexpr cost operator*(count times, const cost& a) {
    return {times * a.flops,        times * a.read,         times * a.written,
            times * a.vector_flops, times * a.intermediate, a.exact};
  }
  OPCOST_HD constexpr cost& operator+=(const cost& other) { return *this = *this + other; }
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
