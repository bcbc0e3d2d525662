#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/custom_format.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/core/fixed_text.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/core/units.hpp>
#include <opcost/device/interconnect.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// `test` marks a made-up device, whose kernels run on the CPU.
enum class vendor : unsigned char { nvidia, amd, huawei, cpu, test, other };

constexpr const char* name_of(vendor maker) {
  switch (maker) {
    case vendor::nvidia: return "nvidia";
    case vendor::amd: return "amd";
    case vendor::huawei: return "huawei";
    case vendor::cpu: return "cpu";
    case vendor::test: return "test";
    case vendor::other: return "other";
  }
  return nullptr;
}

/// Dense rates, a multiply-add counting as two. Absent means no such unit, or no trusted figure.
struct peak_rates {
  maybe<flop_rate> f64{};  ///< Vector units.
  maybe<flop_rate> f64_tensor{};
  maybe<flop_rate> f32{};   ///< The best rate at full precision, never TF32.
  maybe<flop_rate> tf32{};  ///< From here on: matrix units, accumulating in f32 or i32.
  maybe<flop_rate> f16{};
  maybe<flop_rate> bf16{};
  maybe<flop_rate> f8{};
  maybe<flop_rate> i8{};
  maybe<flop_rate> f4{};
  maybe<flop_rate> f16_acc16{};  ///< GeForce only, where accumulating in f16 doubles the rate.

  OPCOST_EITHER_SIDE
  template <class Visit, class... Peaks>
  OPCOST_HD static constexpr void fields(Visit&& visit, Peaks&... peaks) {
    visit("f64", peaks.f64...);
    visit("f64_tensor", peaks.f64_tensor...);
    visit("f32", peaks.f32...);
    visit("tf32", peaks.tf32...);
    visit("f16", peaks.f16...);
    visit("bf16", peaks.bf16...);
    visit("f8", peaks.f8...);
    visit("i8", peaks.i8...);
    visit("f4", peaks.f4...);
    visit("f16_acc16", peaks.f16_acc16...);
  }

  /// The rate of matmul, convolution and attention in a type.
  OPCOST_HD constexpr maybe<flop_rate> matrix(dtype type) const {
    switch (format_of(type).element) {
      case dtype::f64: return f64_tensor ? f64_tensor : f64;
      case dtype::f32: return f32;
      case dtype::tf32: return tf32;
      case dtype::f16: return f16;
      case dtype::bf16: return bf16;
      case dtype::f8e4m3:
      case dtype::f8e5m2: return f8;
      case dtype::f4e2m1: return f4;
      case dtype::i8:
      case dtype::u8: return i8;
      default: return {};
    }
  }

  /// The rate of every other operator. Kernels widen narrower types to f32.
  OPCOST_HD constexpr maybe<flop_rate> vector(dtype type) const {
    return format_of(type).element == dtype::f64 ? f64 : f32;
  }

  /// The highest rate in any type, which bounds work whose type is not known.
  OPCOST_HD constexpr maybe<flop_rate> highest() const {
    maybe<flop_rate> best;
    fields(
        [&](const char* /*key*/, const maybe<flop_rate>& peak) {
          if (peak && (!best || *peak > *best)) best = peak;
        },
        *this);
    return best;
  }

  constexpr bool operator==(const peak_rates&) const = default;
};

/// The limits of one processor, from its datasheet or from calibration.
struct device {
  fixed_text<96> id{};
  opcost::vendor vendor = opcost::vendor::other;
  fixed_text<24> arch{};
  fixed_text<16> compute_capability{};  ///< "9.0", or AMD's gfx target.
  maybe<int> sm_count{};                ///< Compute units on AMD; threads in use on a CPU.
  maybe<double> boost_clock_mhz{};
  maybe<double> tensor_clock_mhz{};  ///< The clock at which the matrix peaks are quoted.
  peak_rates peaks{};
  maybe<byte_rate> bandwidth{};
  maybe<bytes> memory{};
  maybe<bytes> cache{};            ///< L2 on a GPU, the last level on a CPU.
  fixed_text<128> driver_names{};  ///< What drivers call it, separated by `|`.
  fixed_text<160> source{};
  interconnect links{};

  constexpr bool operator==(const device&) const = default;
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
