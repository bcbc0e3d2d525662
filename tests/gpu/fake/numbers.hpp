#pragma once

// Element types of the fake's kernels. They are written apart from the library's own, so that a
// fault in either shows as a disagreement.

#include <library_types.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numbers>

#include "state.hpp"

namespace fake {

/// Kernels that would take more multiply-adds than this advance the clock but compute nothing.
constexpr double most_work_computed = 4e6;

inline std::size_t size_of(cudaDataType type) {
  if (type == CUDA_R_64F) return 8;
  if (type == CUDA_R_32F || type == CUDA_R_32I) return 4;
  return type == CUDA_R_16F || type == CUDA_R_16BF ? 2 : 1;
}

/// A binary floating-point format of at most 16 bits.
struct small_float {
  int exponent_bits;
  int fraction_bits;

  static small_float of(cudaDataType type) {
    if (type == CUDA_R_16F) return {5, 10};
    if (type == CUDA_R_16BF) return {8, 7};
    return type == CUDA_R_8F_E4M3 ? small_float{4, 3} : small_float{5, 2};
  }

  [[nodiscard]] int lowest_exponent() const { return 2 - (1 << (exponent_bits - 1)); }
  [[nodiscard]] int sign() const { return 1 << (exponent_bits + fraction_bits); }

  [[nodiscard]] double decode(int code) const {
    const int magnitude = code % sign();
    if (magnitude == sign() - 1) return std::nan("");
    const int exponent = magnitude >> fraction_bits;
    const int fraction = magnitude % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
    const int scale = std::max(exponent, 1) - 1 + lowest_exponent() - fraction_bits;
    return std::ldexp(code >= sign() ? -fraction : fraction, scale);
  }

  [[nodiscard]] int encode(double value) const {
    if (!std::isfinite(value)) return sign() - 1;
    const int exponent = std::max(value == 0 ? -999 : std::ilogb(value), lowest_exponent());
    const auto steps = std::lrint(std::ldexp(std::abs(value), fraction_bits - exponent));
    const int magnitude =
        ((exponent - lowest_exponent()) << fraction_bits) + static_cast<int>(steps);
    return std::min(magnitude, sign() - 1) + (value < 0 ? sign() : 0);
  }
};

template <class T>
T read_as(const void* data) {
  T value{};
  std::memcpy(&value, data, sizeof value);
  return value;
}

inline double load(cudaDataType type, const void* data) {
  if (type == CUDA_R_64F) return read_as<double>(data);
  if (type == CUDA_R_32F) return read_as<float>(data);
  if (type == CUDA_R_32I) return read_as<std::int32_t>(data);
  if (type == CUDA_R_8I) return read_as<std::int8_t>(data);
  return small_float::of(type).decode(size_of(type) == 2 ? read_as<std::uint16_t>(data)
                                                         : read_as<std::uint8_t>(data));
}

inline void store(cudaDataType type, void* data, double value) {
  const auto write = [&](auto typed) { std::memcpy(data, &typed, sizeof typed); };
  if (type == CUDA_R_64F) return write(value);
  if (type == CUDA_R_32F) return write(static_cast<float>(value));
  if (type == CUDA_R_32I) return write(static_cast<std::int32_t>(value));
  if (type == CUDA_R_8I) return write(static_cast<std::int8_t>(std::clamp(value, -128.0, 127.0)));
  const int code = small_float::of(type).encode(value);
  std::memcpy(data, &code, size_of(type));  // Every CUDA host is little-endian.
}

inline double gelu_by_tanh(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

/// TF32 keeps ten bits of an f32's fraction.
inline double to_tf32(double value) {
  int exponent = 0;
  const double fraction = std::frexp(value, &exponent);
  return std::ldexp(std::nearbyint(std::ldexp(fraction, 11)), exponent - 11);
}

}  // namespace fake
