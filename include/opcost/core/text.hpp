#pragma once

#include <iosfwd>
#include <opcost/core/config.hpp>
#include <opcost/core/cost.hpp>
#include <opcost/core/count.hpp>
#include <opcost/core/custom_format.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/core/fixed_text.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/core/shape.hpp>
#include <opcost/core/units.hpp>
#include <type_traits>

namespace opcost::inline OPCOST_ERROR_MODE {

/// Every decimal digit, without the unit.
template <class Unit>
OPCOST_HD constexpr auto to_text(amount<Unit> work) {
  return to_text(work.value);
}

/// `2x3x5`, or `scalar`. A template, because a lone integer converts to a shape too.
template <class Shape>
  requires std::is_same_v<Shape, shape>
OPCOST_HD constexpr auto to_text(const Shape& dims) {
  constexpr int longest_size = 20;  // With a sign.
  fixed_text<shape::max_rank*(longest_size + 1)> text;
  return text << dims;
}

namespace detail {

template <class T>
inline constexpr bool has_text = std::is_same_v<T, count> || std::is_same_v<T, shape>;
template <class Unit>
inline constexpr bool has_text<amount<Unit>> = true;

}  // namespace detail

// Output to any `std::ostream`, without including it. The return types leave these out where the
// stream is only declared, as it is in test frameworks that print what they can.

template <class Stream, class Value>
  requires detail::has_text<Value>
auto operator<<(Stream& out, const Value& value) -> decltype(out.put('0')) {
  return out << to_text(value).c_str();
}

template <class Stream, int Capacity>
auto operator<<(Stream& out, const fixed_text<Capacity>& text) -> decltype(out.put('0')) {
  return out << text.c_str();
}

template <class Stream, class Type>
  requires std::is_same_v<Type, dtype>
auto operator<<(Stream& out, const Type& type) -> decltype(out.put('0')) {
  return out << to_text(type).c_str();
}

// Taking the stream by its base class lets a user's own `<<` for these types win on every stream.

/// In microseconds, with the stream's precision: `12.5 us`.
template <class Traits>
auto& operator<<(std::basic_ostream<char, Traits>& out, const duration& time) {
  return out << time.us() << " us";
}

/// `flops=23426 read=3180 written=442`, and the other members unless they have their defaults.
template <class Traits>
auto& operator<<(std::basic_ostream<char, Traits>& out, const cost& work) {
  out << "flops=" << work.flops << " read=" << work.read << " written=" << work.written;
  if (work.vector_flops != flops{}) out << " vector_flops=" << work.vector_flops;
  if (work.intermediate != bytes{}) out << " intermediate=" << work.intermediate;
  return out << (work.exact ? "" : " exact=false");
}

template <class Stream, class T>
auto operator<<(Stream& out, const maybe<T>& value) -> decltype(out << *value, out.put('0')) {
  return value ? out << *value : out << "unknown";
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
