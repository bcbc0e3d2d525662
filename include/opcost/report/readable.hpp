#pragma once

#include <fmt/format.h>
#include <cmath>
#include <initializer_list>
#include <opcost/core/shape.hpp>
#include <opcost/core/text.hpp>
#include <opcost/core/units.hpp>
#include <string>

namespace opcost {

namespace detail {

inline std::string three_digits(double value) {
  const double size = std::abs(value);
  return fmt::format("{:.{}f}", value, int{size < 99.95} + int{size < 9.995});
}

/// Moves up through `prefixes`, each 1000 times the last, until three digits are enough.
inline std::string with_prefix(double value, std::initializer_list<const char*> prefixes,
                               const char* unit) {
  const char* const* prefix = prefixes.begin();
  for (; std::abs(value) >= 999.5 && prefix + 1 != prefixes.end(); ++prefix) value /= 1000;
  const bool whole = prefix == prefixes.begin() && value == std::floor(value);
  const std::string digits = whole ? fmt::format("{:.0f}", value) : three_digits(value);
  return fmt::format("{} {}{}", std::abs(value) < 1e6 ? digits : fmt::format("{:.2e}", value),
                     *prefix, unit);
}

inline std::string decimal(double value, const char* unit) {
  return with_prefix(value, {"", "k", "M", "G", "T", "P", "E", "Z", "Y"}, unit);
}

}  // namespace detail

// Three significant digits and a decimal prefix: `1.10 TFLOP`, `938 us`.

inline std::string readable(flops work) { return detail::decimal(work.to_double(), "FLOP"); }
inline std::string readable(macs work) { return detail::decimal(work.to_double(), "MAC"); }
inline std::string readable(bytes size) { return detail::decimal(size.to_double(), "B"); }
inline std::string readable(flop_rate speed) { return detail::decimal(speed.per_second, "FLOP/s"); }
inline std::string readable(byte_rate speed) { return detail::decimal(speed.per_second, "B/s"); }
inline std::string readable(duration time) {
  return time == duration{} ? "0"
                            : detail::with_prefix(time.seconds * 1e9, {"n", "u", "m", ""}, "s");
}

inline std::string readable(const shape& dims) { return to_text(dims).c_str(); }

/// For the sizes of memories and caches, which are quoted in powers of two: `80.0 GiB`.
inline std::string readable_capacity(bytes size) {
  if (size < 1_KiB) return readable(size);
  if (size >= 1_GiB) return detail::three_digits(size.to_double() / 0x1p30) + " GiB";
  if (size >= 1_MiB) return detail::three_digits(size.to_double() / 0x1p20) + " MiB";
  return detail::three_digits(size.to_double() / 0x1p10) + " KiB";
}

inline std::string readable_percent(double fraction) {
  return fmt::format("{:.1f}%", 100 * fraction);
}

}  // namespace opcost
