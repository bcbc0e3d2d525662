#pragma once

#include <cstdint>
#include <opcost/core/config.hpp>
#include <opcost/core/count.hpp>
#include <opcost/core/shape.hpp>
#include <opcost/core/units.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

enum class dtype : unsigned char {
  f64,
  f32,
  tf32,  ///< Stored as f32, multiplied with a 10-bit mantissa.
  f16,
  bf16,
  f8e4m3,
  f8e5m2,
  f4e2m1,
  i64,
  i32,
  i16,
  i8,
  u8,
  i4,
  boolean,
  mxfp8,
  mxfp4,
  nvfp4,
  q8_0,
  q4_0,
};

struct dtype_format {
  const char* name = nullptr;
  int bits = 0;  ///< Of one element, without its share of a scale.
  bool floating = false;
  int block = 0;  ///< Elements that share one scale; 0 if there are no scales.
  int scale_bytes = 0;
};

/// Block sizes follow the OCP Microscaling formats, NVIDIA's NVFP4 and ggml. A scale that serves a
/// whole tensor (FP8's, NVFP4's second level) is a kernel argument and is not counted.
OPCOST_HD constexpr dtype_format format_of(dtype type) {
  switch (type) {
    case dtype::f64: return {"f64", 64, true};
    case dtype::f32: return {"f32", 32, true};
    case dtype::tf32: return {"tf32", 32, true};
    case dtype::f16: return {"f16", 16, true};
    case dtype::bf16: return {"bf16", 16, true};
    case dtype::f8e4m3: return {"f8e4m3", 8, true};
    case dtype::f8e5m2: return {"f8e5m2", 8, true};
    case dtype::f4e2m1: return {"f4e2m1", 4, true};
    case dtype::i64: return {"i64", 64};
    case dtype::i32: return {"i32", 32};
    case dtype::i16: return {"i16", 16};
    case dtype::i8: return {"i8", 8};
    case dtype::u8: return {"u8", 8};
    case dtype::i4: return {"i4", 4};
    case dtype::boolean: return {"bool", 8};
    case dtype::mxfp8: return {"mxfp8", 8, true, 32, 1};
    case dtype::mxfp4: return {"mxfp4", 4, true, 32, 1};
    case dtype::nvfp4: return {"nvfp4", 4, true, 16, 1};
    case dtype::q8_0: return {"q8_0", 8, false, 32, 2};
    case dtype::q4_0: return {"q4_0", 4, false, 32, 2};
  }
  return {};
}

/// Every enumeration has a `name_of` that gives null past its last value; parsers rely on that.
OPCOST_HD constexpr const char* name_of(dtype type) { return format_of(type).name; }

namespace detail {

/// Four bits for each of the first 16 types. A kernel cannot index a constant array, and a switch
/// here would be most of the time that `cost_of` takes.
OPCOST_HD constexpr std::uint64_t packed_plain_sizes() {
  std::uint64_t sizes = 0;
  for (unsigned index = 0; index < 16; ++index) {
    const dtype_format format = format_of(static_cast<dtype>(index));
    if (format.block == 0) sizes |= static_cast<std::uint64_t>(format.bits / 8) << (4 * index);
  }
  return sizes;
}

}  // namespace detail

/// Bytes of one element, or 0 for types that are packed or carry scales.
OPCOST_HD constexpr int plain_size_of(dtype type) {
  constexpr std::uint64_t sizes = detail::packed_plain_sizes();
  const auto index = static_cast<unsigned>(type);
  return index < 16 ? static_cast<int>(sizes >> (4 * index) & 15U) : 0;
}

/// The type in which two operands are multiplied: the narrower one is widened, as when int4
/// weights meet bf16 activations.
OPCOST_HD constexpr dtype wider_of(dtype a, dtype b) {
  const dtype_format left = format_of(a);
  const dtype_format right = format_of(b);
  if (left.bits != right.bits) return left.bits > right.bits ? a : b;
  return b == dtype::tf32 || (right.floating && !left.floating) ? b : a;
}

/// The type of sums and saved statistics.
OPCOST_HD constexpr dtype accumulator_of(dtype type) {
  return type == dtype::f64 ? dtype::f64 : dtype::f32;
}

namespace detail {

OPCOST_COLD OPCOST_HD constexpr count packed_row_bytes(dtype type, count length) {
  const dtype_format format = format_of(type);
  const count payload = (length * format.bits + 7) / 8;
  if (format.block == 0) return payload;
  return payload + (length + (format.block - 1)) / format.block * format.scale_bytes;
}

}  // namespace detail

/// Each row starts on a byte and on a block, so a partly filled block costs a whole scale.
OPCOST_HD constexpr bytes matrix_bytes(dtype type, count rows, count row_length) {
  const int size = plain_size_of(type);
  if (size != 0) return {rows * row_length * size};
  return {rows * detail::packed_row_bytes(type, row_length)};
}

/// Blocks run along the last dimension.
OPCOST_HD constexpr bytes tensor_bytes(dtype type, const shape& dims) {
  if (dims.rank() == 0) return matrix_bytes(type, 1, 1);
  return matrix_bytes(type, dims.slice(0, dims.rank() - 1).elements(), dims[-1]);
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
