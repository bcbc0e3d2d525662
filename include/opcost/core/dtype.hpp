#pragma once

#include <cstdint>
#include <opcost/core/config.hpp>
#include <opcost/core/count.hpp>
#include <opcost/core/format_table.hpp>
#include <opcost/core/shape.hpp>
#include <opcost/core/units.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

namespace detail {

// A custom format is its own `dtype` value, so it needs no registry and works in templates and
// kernels. From the lowest bit up: the row of its element, the parameters, and a mark.
inline constexpr unsigned element_width = 7;
inline constexpr unsigned custom_mark = 63;
static_assert(format_rows < 1U << element_width);

/// Calls `visit(key, width in a dtype, member...)` for each parameter of a custom format.
OPCOST_EITHER_SIDE
template <class Visit, class... Formats>
OPCOST_HD constexpr void format_parameters(Visit visit, Formats&... format) {
  visit("bits", 7U, format.bits...);
  visit("block", 14U, format.block...);
  visit("scale_bytes", 8U, format.scale_bytes...);
  visit("block_rows", 10U, format.block_rows...);
  visit("zero_bits", 6U, format.zero_bits...);
  visit("index_bytes", 4U, format.index_bytes...);
  visit("header_bytes", 6U, format.header_bytes...);
  visit("sparse", 1U, format.sparse...);
}

inline constexpr int longest_block = 8192;  // Anything longer stands for `whole_row`.

OPCOST_COLD OPCOST_HD constexpr dtype_format unpack_format(std::uint64_t code) {
  const auto take = [&code](unsigned width) {
    const std::uint64_t value = code % (1U << width);
    code >>= width;
    return value;
  };
  if (code >> custom_mark != 1) return {};
  const std::uint64_t row = take(element_width);
  if (row >= format_rows) return {};
  dtype_format format = format_table[row];
  format.name = "custom";
  format_parameters([&]<class T>(const char* /*key*/, unsigned width,
                                 T& member) { member = static_cast<T>(take(width)); },
                    format);
  if (format.block > longest_block) format.block = whole_row;
  return format;
}

}  // namespace detail

/// Without a name for a value that is no format.
OPCOST_HD constexpr dtype_format format_of(dtype type) {
  const auto code = static_cast<std::uint64_t>(type);
  return code < detail::format_rows ? detail::format_table[code] : detail::unpack_format(code);
}

/// Every enumeration has a `name_of` that gives null past its last value; parsers rely on that.
/// All custom formats are named "custom", and `to_text` spells them out.
OPCOST_HD constexpr const char* name_of(dtype type) { return format_of(type).name; }

/// Whether it has no row in the table.
OPCOST_HD constexpr bool is_custom(dtype type) {
  return static_cast<std::uint64_t>(type) >> detail::custom_mark == 1;
}

namespace detail {

/// Four bits for each of the first 16 types, so that `cost_of` finds a size in a register.
OPCOST_HD constexpr std::uint64_t packed_plain_sizes() {
  std::uint64_t sizes = 0;
  for (unsigned index = 0; index < 16; ++index) {
    const dtype_format format = format_of(static_cast<dtype>(index));
    if (format.block == 0) sizes |= static_cast<std::uint64_t>(format.bits / 8) << (4 * index);
  }
  return sizes;
}

}  // namespace detail

/// Bytes of one element, or 0 for types that are packed, complex or custom, or carry scales.
OPCOST_HD constexpr int plain_size_of(dtype type) {
  constexpr std::uint64_t sizes = detail::packed_plain_sizes();
  const auto index = static_cast<std::uint64_t>(type);
  return index < 16 ? static_cast<int>(sizes >> (4 * index) & 15U) : 0;
}

/// The type in which two operands are multiplied: the narrower one is widened, as when int4
/// weights meet bf16 activations. It is complex if either is, and never custom.
OPCOST_HD constexpr dtype wider_of(dtype a, dtype b) {
  const dtype_format left = format_of(a);
  const dtype_format right = format_of(b);
  if (left.complex || right.complex) {
    const auto either = [&](dtype part) { return left.element == part || right.element == part; };
    if (either(dtype::f64)) return dtype::c128;
    return either(dtype::f32) || either(dtype::tf32) || either(dtype::bf16) ? dtype::c64
                                                                            : dtype::c32;
  }
  const bool wins_tie = right.element == dtype::tf32 || (right.floating && !left.floating);
  if (left.bits != right.bits ? left.bits < right.bits : wins_tie)
    return is_custom(b) ? right.element : b;
  return is_custom(a) ? left.element : a;
}

/// The type of sums and saved statistics.
OPCOST_HD constexpr dtype accumulator_of(dtype type) {
  const dtype_format format = format_of(type);
  if (format.complex) return wider_of(type, dtype::f32);
  return format.element == dtype::f64 ? dtype::f64 : dtype::f32;
}

namespace detail {

/// What 2:4 sparsity keeps of a row. A last group of fewer than four keeps up to two.
OPCOST_HD constexpr count kept_of(count length) {
  return length / 4 * 2 + (length % 4 < 2 ? length % 4 : 2);
}

OPCOST_COLD OPCOST_HD constexpr count packed_bytes(dtype type, count rows, count length) {
  const dtype_format format = format_of(type);
  if (format.bits == 0) fail("dtype: the value is no element format");
  if (rows == 0 || length == 0) return 0;
  const auto parts = [](count whole, int part) { return (whole + (part - 1)) / part; };
  const count stored = format.sparse ? kept_of(length) : length;
  const count row = parts(stored * format.bits, 8) + (format.sparse ? parts(stored, 4) : 0);
  const count total = rows * row + length * format.index_bytes + format.header_bytes;
  if (format.block == 0) return total;
  const count blocks = parts(rows, format.block_rows) *
                       (format.block == whole_row ? 1 : parts(length, format.block));
  return total + blocks * format.scale_bytes + parts(blocks * format.zero_bits, 8);
}

/// Of several matrices, which share no block.
OPCOST_HD constexpr bytes stack_bytes(dtype type, count matrices, count rows, count row_length) {
  const int size = plain_size_of(type);
  if (size != 0) return {matrices * rows * row_length * size};
  return {matrices * packed_bytes(type, rows, row_length)};
}

}  // namespace detail

/// Each row starts on a byte and on a block, so a partly filled block costs a whole scale.
OPCOST_HD constexpr bytes matrix_bytes(dtype type, count rows, count row_length) {
  return detail::stack_bytes(type, 1, rows, row_length);
}

/// The last two dimensions are a matrix, and blocks run along the last.
OPCOST_HD constexpr bytes tensor_bytes(dtype type, const shape& dims) {
  if (dims.rank() < 2) return matrix_bytes(type, 1, dims.elements());
  return detail::stack_bytes(type, dims.slice(0, dims.rank() - 2).elements(), dims[-2], dims[-1]);
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
