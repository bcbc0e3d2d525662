#pragma once

#include <cstdint>
#include <opcost/core/config.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/core/error.hpp>
#include <opcost/core/fixed_text.hpp>
#include <type_traits>

namespace opcost::inline OPCOST_ERROR_MODE {

namespace detail {

OPCOST_HD constexpr void require_valid_format(const dtype_format& format) {
  const auto outside = [](int value, int least, int most) { return value < least || value > most; };
  if (format.name == nullptr) fail("format: the base is no element format");
  if (format.complex) fail("format: a custom format cannot be complex");
  const bool too_wide = outside(format.bits, 1, format_of(format.element).bits);
  if (too_wide) fail("format: bits must be from 1 to the width of the element type");
  const bool bad_block = outside(format.block, whole_row, longest_block);
  if (bad_block) fail("format: block must be from 1 to 8192, or a whole row");
  if (outside(format.block_rows, 1, 512)) fail("format: block_rows must be from 1 to 512");
  if (outside(format.scale_bytes, 0, 255)) fail("format: scale_bytes must be from 1 to 255");
  if (outside(format.zero_bits, 0, 32)) fail("format: zero_bits must be from 0 to 32");
  if (outside(format.index_bytes, 0, 8)) fail("format: index_bytes must be from 0 to 8");
  if (outside(format.header_bytes, 0, 63)) fail("format: header_bytes must be from 0 to 63");
  const bool scaled = format.scale_bytes != 0 || format.zero_bits != 0 || format.block_rows != 1;
  if (scaled && format.block == 0) fail("format: scales, zero points and block_rows need a block");
  if (format.block != 0 && format.scale_bytes == 0) fail("format: a block needs scale_bytes");
}

/// A layout has one value, so one that a row describes is that row.
OPCOST_NOINLINE OPCOST_HD constexpr dtype pack_format(dtype base, dtype_format format) {
  if (format.name != nullptr && format == format_of(base)) return base;
  require_valid_format(format);
  for (std::uint64_t row = 0; row < format_rows; ++row) {
    format.name = format_table[row].name;
    if (format == format_table[row]) return static_cast<dtype>(row);
  }
  auto code = static_cast<std::uint64_t>(format.element) | std::uint64_t{1} << custom_mark;
  unsigned position = element_width;
  const auto put = [&](const char* /*key*/, unsigned width, int member) {
    code |= static_cast<std::uint64_t>(member) % (1U << width) << position;
    position += width;
  };
  format_parameters(put, format);
  return static_cast<dtype>(code);
}

}  // namespace detail

/// A format of your own: `base`, with the sizes that `changes` sets to other than their defaults.
/// `dtype_of(dtype::i4, {.block = 32, .scale_bytes = 2})`, `dtype_of(dtype::awq, {.block = 64})`.
/// `name`, `floating` and `element` always follow from the base.
OPCOST_HD constexpr dtype dtype_of(dtype base, const dtype_format& changes) {
  dtype_format format = format_of(base);
  const dtype_format defaults;
  const auto change = [](const char* /*key*/, unsigned /*width*/, auto& member, auto given,
                         auto unset) { member = given != unset ? given : member; };
  detail::format_parameters(change, format, changes, defaults);
  format.complex = format.complex || changes.complex;
  return detail::pack_format(base, format);
}

/// The name, or a custom format as the command line spells it: `i4:block=64:scale_bytes=2`.
template <class Type>
  requires std::is_same_v<Type, dtype>
OPCOST_NOINLINE OPCOST_HD constexpr fixed_text<127> to_text(Type type) {
  const dtype_format format = format_of(type);
  if (format.name == nullptr) return "invalid";
  if (!is_custom(type)) return format.name;
  const dtype_format plain = format_of(format.element);
  fixed_text<127> text{plain.name};
  const auto print = [&text](const char* key, unsigned width, int member, int unchanged) {
    if (member == unchanged) return;
    text << ":" << key;
    if (width > 1) text << "=" << (member == whole_row ? "row" : to_text(count{member}).c_str());
  };
  detail::format_parameters(print, format, plain);
  return text;
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
