#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <opcost/core/custom_format.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/workload/failure.hpp>
#include <string>

namespace opcost::detail {

/// A binary floating-point format narrower than f32.
struct minifloat {
  int exponent_bits;
  int mantissa_bits;
  bool has_infinity;  ///< E4M3 gives it up for one more binade, and keeps a single NaN.

  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  unsigned sign_bit() const { return 1U << (exponent_bits + mantissa_bits); }
  unsigned implicit_one() const { return 1U << mantissa_bits; }
  unsigned largest() const { return sign_bit() - 1 - (has_infinity ? implicit_one() : 1); }

  double decode(unsigned bits) const {
    const unsigned magnitude = bits & (sign_bit() - 1);
    const double sign = (bits & sign_bit()) != 0 ? -1 : 1;
    if (magnitude > largest()) {
      const bool infinite = has_infinity && magnitude == largest() + 1;
      return infinite ? sign * HUGE_VAL : std::numeric_limits<double>::quiet_NaN();
    }
    const auto exponent = static_cast<int>(magnitude >> mantissa_bits);
    const unsigned mantissa = magnitude % implicit_one() + (exponent > 0 ? implicit_one() : 0);
    return sign * std::ldexp(mantissa, std::max(exponent, 1) - bias() - mantissa_bits);
  }

  /// Rounds to nearest, ties to even. Past the largest value comes infinity, or else saturation.
  unsigned encode(double value) const {
    if (std::isnan(value)) return sign_bit() - 1;
    const double magnitude = std::min(std::abs(value), 2 * decode(largest()));
    const int exponent = magnitude == 0 ? 1 : std::max(std::ilogb(magnitude) + bias(), 1);
    const double steps = std::nearbyint(std::ldexp(magnitude, mantissa_bits + bias() - exponent));
    // A mantissa that rounds up to 2 carries into the exponent by plain addition.
    const unsigned bits =
        static_cast<unsigned>(exponent - 1) * implicit_one() + static_cast<unsigned>(steps);
    return std::min(bits, largest() + (has_infinity ? 1 : 0)) |
           (std::signbit(value) ? sign_bit() : 0);
  }
};

inline minifloat minifloat_of(dtype type) {
  switch (type) {
    case dtype::f16: return {5, 10, true};
    case dtype::bf16: return {8, 7, true};
    case dtype::f8e4m3: return {4, 3, false};
    case dtype::f8e5m2: return {5, 2, true};
    default: throw unsupported(std::string{"no kernel holds data in "} + to_text(type).c_str());
  }
}

template <class T>
T load_at(const std::byte* data, std::int64_t index) {
  T value;
  std::memcpy(&value, data + index * std::int64_t{sizeof(T)}, sizeof(T));
  return value;
}

template <class T, class Value>
void store_at(std::byte* data, std::int64_t index, Value value) {
  const auto converted = static_cast<T>(value);
  std::memcpy(data + index * std::int64_t{sizeof(T)}, &converted, sizeof(T));
}

template <class T>
void store_saturated(std::byte* data, std::int64_t index, double value) {
  using limits = std::numeric_limits<T>;
  const double whole = std::isnan(value) ? 0 : std::nearbyint(value);
  if (whole >= static_cast<double>(limits::max())) return store_at<T>(data, index, limits::max());
  store_at<T>(data, index, std::max(whole, static_cast<double>(limits::min())));
}

/// Element `index` of an array of `type`. Packed and block formats are `unsupported`.
OPCOST_NOINLINE inline double decode(dtype type, const std::byte* data, std::int64_t index) {
  switch (type) {
    case dtype::f64: return load_at<double>(data, index);
    case dtype::f32:
    case dtype::tf32: return load_at<float>(data, index);
    case dtype::i64: return static_cast<double>(load_at<std::int64_t>(data, index));
    case dtype::i32: return load_at<std::int32_t>(data, index);
    case dtype::i16: return load_at<std::int16_t>(data, index);
    case dtype::i8: return load_at<std::int8_t>(data, index);
    case dtype::u8:
    case dtype::boolean: return load_at<std::uint8_t>(data, index);
    case dtype::f16:
    case dtype::bf16: return minifloat_of(type).decode(load_at<std::uint16_t>(data, index));
    default: return minifloat_of(type).decode(load_at<std::uint8_t>(data, index));
  }
}

/// Stores the nearest value of `type`, ties to even. Integers saturate.
OPCOST_NOINLINE inline void encode(dtype type, std::byte* data, std::int64_t index, double value) {
  switch (type) {
    case dtype::f64: return store_at<double>(data, index, value);
    case dtype::f32:
    case dtype::tf32: return store_at<float>(data, index, value);
    case dtype::i64: return store_saturated<std::int64_t>(data, index, value);
    case dtype::i32: return store_saturated<std::int32_t>(data, index, value);
    case dtype::i16: return store_saturated<std::int16_t>(data, index, value);
    case dtype::i8: return store_saturated<std::int8_t>(data, index, value);
    case dtype::u8: return store_saturated<std::uint8_t>(data, index, value);
    case dtype::boolean: return store_at<std::uint8_t>(data, index, value != 0);
    case dtype::f16:
    case dtype::bf16: return store_at<std::uint16_t>(data, index, minifloat_of(type).encode(value));
    default: return store_at<std::uint8_t>(data, index, minifloat_of(type).encode(value));
  }
}

}  // namespace opcost::detail
