#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <opcost/core/custom_format.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/core/error.hpp>
#include <opcost/core/shape.hpp>
#include <opcost/core/spelling.hpp>
#include <opcost/core/units.hpp>
#include <opcost/text/detail/aliases.hpp>
#include <opcost/text/strings.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>
#ifndef __cpp_lib_to_chars
#include <sstream>
#endif

namespace opcost {

namespace detail {

/// Runs `action`, and starts the message of an `error` from it with `subject`.
template <class Action>
auto naming(std::string_view subject, Action action) {
  try {
    return action();
  } catch (const error& problem) {
    throw error(std::string{subject} + ": " + problem.what());
  }
}

inline bool all_digits(std::string_view text) {
  return text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// The number that is all of `text`, with a decimal point in any locale.
inline std::optional<double> finite_real(std::string_view text) {
  double value = 0;
#ifdef __cpp_lib_to_chars
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool whole = problem == std::errc{} && end == text.data() + text.size();
#else  // libc++ has `from_chars` for integers alone until version 20.
  std::istringstream stream{std::string{text}};
  stream.imbue(std::locale::classic());
  const bool whole = text.find_first_not_of("0123456789+-.eE") == std::string_view::npos &&
                     stream >> value && stream.eof();
#endif
  return whole && std::isfinite(value) ? std::optional{value} : std::nullopt;
}

inline constexpr int longest_number = 100;

/// Removes an exponent such as `e+3` from the end of `text`, and returns it; 0 if there is none.
inline int take_exponent(std::string_view& text) {
  const auto mark = text.find_first_of("eE");
  if (mark == std::string_view::npos) return 0;
  std::string_view digits = text.substr(mark + 1);
  if (digits.starts_with('+')) digits.remove_prefix(1);
  int exponent = 0;
  const auto [end, problem] =
      std::from_chars(digits.data(), digits.data() + digits.size(), exponent);
  if (problem != std::errc{} || end != digits.data() + digits.size()) return 0;
  text = text.substr(0, mark);
  return std::clamp(exponent, -2 * longest_number, 2 * longest_number);
}

/// Removes `k`, `M` or `G`, also written `Ki`, `Mi` and `Gi`, from the end of `text`, and returns
/// the factor it stands for.
inline int take_multiplier(std::string_view& text) {
  const std::string_view rest = text.substr(0, text.size() - (text.ends_with('i') ? 1 : 0));
  const auto prefix =
      rest.empty() ? std::string_view::npos : std::string_view{"kKMG"}.find(rest.back());
  if (prefix == std::string_view::npos) return 1;
  text = rest.substr(0, rest.size() - 1);
  return 1 << (10 * std::max<std::size_t>(prefix, 1));
}

/// `1_000_000` and `1'000'000`, as in source code, lose their marks.
inline std::string without_digit_marks(std::string_view text) {
  std::string digits;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool inside = i > 0 && i + 1 < text.size() && all_digits(text.substr(i + 1, 1));
    if (!inside || (text[i] != '_' && text[i] != '\'')) digits += text[i];
  }
  return digits;
}

template <class Enum>
std::vector<const char*> names_of() {
  std::vector<const char*> names;
  while (const char* name = name_of(static_cast<Enum>(names.size()))) names.push_back(name);
  return names;
}

inline std::size_t index_of_name(std::string_view text, const std::vector<const char*>& names) {
  const std::string typed{text};
  nearest_names nearest{typed.c_str()};
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (same_name(typed.c_str(), names[i])) return i;
    nearest.consider(names[i]);
  }
  throw error(in_quotes(text) + " is not known" + nearest.hint().c_str() + "; choose from " +
              join(names));
}

}  // namespace detail

/// A whole number, read exactly: `4096`, `4_096`, `4096.0`, `4e3`, or `4k`, `1M` and `1G`, which
/// are powers of 1024.
inline std::int64_t parse_integer(std::string_view text) {
  const auto refuse = [&](const char* why) { return error(detail::in_quotes(text) + why); };
  std::string_view rest = detail::trim(text);
  if (rest.size() > detail::longest_number) throw refuse(" is too long for a number");
  const bool negative = rest.starts_with('-');
  if (negative || rest.starts_with('+')) rest.remove_prefix(1);
  const int multiplier = detail::take_multiplier(rest);
  int exponent = detail::take_exponent(rest);

  const auto point = rest.find('.');
  std::string digits = detail::without_digit_marks(rest.substr(0, point));
  if (point != std::string_view::npos) {
    std::string_view fraction = rest.substr(point + 1);
    while (fraction.size() > 1 && fraction.ends_with('0')) fraction.remove_suffix(1);
    exponent -= static_cast<int>(fraction.size());
    digits += fraction;
  }
  if (digits.empty() || !detail::all_digits(digits)) throw refuse(" is not a whole number");

  const count roomy = count::from_halves(1U << 20U, 0);  // Far past 2^63, far from 2^128.
  count value;
  for (const char digit : digits) {
    if (value > roomy) throw refuse(" has too many digits");
    value = value * 10 + (digit - '0');
  }
  value *= multiplier;
  for (; exponent > 0 && value < roomy; --exponent) value *= 10;
  for (; exponent < 0; ++exponent, value = value / 10) {
    if (value % 10 != 0) throw refuse(" is not a whole number");
  }
  if (value > INT64_MAX) throw refuse(" is too large: the limit is 2^63 - 1");
  return negative ? -value.to_dim().value() : value.to_dim().value();
}

/// As `parse_integer`, or with a unit: `512B`, `64KiB` and `1GiB`, or the decimal `25MB`.
inline bytes parse_bytes(std::string_view text) {
  std::string number{detail::trim(text)};
  std::erase(number, ' ');
  if (number.size() > 1 && number.ends_with('B')) {
    number.pop_back();
    const auto prefix = std::string_view{"kKMG"}.find(number.back());
    if (prefix != std::string_view::npos)
      number.replace(number.size() - 1, 1, std::array{"e3", "e3", "e6", "e9"}[prefix]);
  }
  const std::int64_t value =
      detail::naming("a size is as 4096, 64KiB or 25MB", [&] { return parse_integer(number); });
  if (value < 0) throw error(detail::in_quotes(text) + " must not be negative");
  return {value};
}

inline double parse_real(std::string_view text) {
  std::string_view number = detail::trim(text);
  if (number.starts_with('+') && !number.starts_with("+-")) number.remove_prefix(1);
  const std::optional<double> value = detail::finite_real(number);
  if (!value) throw error(detail::in_quotes(text) + " is not a finite number");
  return *value;
}

inline bool parse_bool(std::string_view text) {
  const std::string word = detail::lower_case(detail::trim(text));
  if (word == "true" || word == "1" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "0" || word == "no" || word == "off") return false;
  throw error(detail::in_quotes(text) + " is neither true nor false");
}

/// `2x3x5`, `2,3,5` or `[2, 3, 5]`; `scalar` or `[]` for no dimensions.
inline shape parse_shape(std::string_view text) {
  std::string_view sizes = detail::trim(text);
  if ((sizes.starts_with('[') && sizes.ends_with(']')) ||
      (sizes.starts_with('(') && sizes.ends_with(')'))) {
    sizes = detail::trim(sizes.substr(1, sizes.size() - 2));
    if (sizes.empty()) return {};
    if (sizes.ends_with(',')) sizes.remove_suffix(1);  // Python's (3,).
  }
  if (sizes == "scalar") return {};
  // In `2x1,536` and in `4,096` the comma can only be a thousands separator.
  const bool has_comma = sizes.find(',') != std::string_view::npos;
  const bool has_times = sizes.find_first_of("xX*") != std::string_view::npos;
  shape result;
  for (const std::string_view size : detail::split(sizes, "xX*,")) {
    if (has_comma && (has_times || (size.size() == 3 && size[0] == '0')))
      throw error(detail::in_quotes(text) + ": write sizes without a thousands separator");
    result.push_back(parse_integer(size));
  }
  return result;
}

namespace detail {

template <class Enum>
Enum enumerator_named(std::string_view text) {
  std::string typed{trim(text)};
  if (typed.starts_with("torch.")) typed.erase(0, typed.find('.') + 1);
  for (const auto& [spelling, name] : aliases<Enum>) {
    if (same_name(typed.c_str(), spelling)) typed = name;
  }
  return static_cast<Enum>(index_of_name(typed, names_of<Enum>()));
}

/// `key=value`, or a switch's key alone. `seen` has the keys of the changes before it.
inline void change_format(dtype_format& format, std::string_view change,
                          std::vector<const char*>& seen) {
  const auto equals = change.find('=');
  const bool has_value = equals != std::string_view::npos;
  const std::string value = has_value ? lower_case(trim(change.substr(equals + 1))) : "";
  std::vector<const char*> keys;
  format_parameters([&](const char* key, unsigned /*width*/) { keys.push_back(key); });
  const char* const chosen = keys[index_of_name(trim(change.substr(0, equals)), keys)];
  const auto is_chosen = [chosen](std::string_view key) { return key == chosen; };
  if (std::any_of(seen.begin(), seen.end(), is_chosen))
    throw error(std::string{chosen} + " is given twice");
  seen.push_back(chosen);
  const auto set = [&]<class T>(const char* key, unsigned /*width*/, T& member) {
    if (!is_chosen(key)) return;
    if constexpr (std::is_same_v<T, bool>) {
      member = !has_value || parse_bool(value);
    } else {
      const std::int64_t number = value == "row" ? whole_row : parse_integer(value);
      if (number < INT32_MIN || number > INT32_MAX) throw error(value + " is out of range");
      member = static_cast<int>(number);
    }
  };
  naming(chosen, [&] { format_parameters(set, format); });
}

/// A name, then any changes to that format: `i4:block=64:scale_bytes=2`, `bf16:sparse`.
OPCOST_NOINLINE inline dtype parse_dtype(std::string_view text) {
  const auto colon = text.find(':');
  const auto base = enumerator_named<dtype>(text.substr(0, colon));
  if (colon == std::string_view::npos) return base;
  return naming(in_quotes(text), [&] {
    dtype_format format = format_of(base);
    std::vector<const char*> seen;
    for (const std::string_view change : split(text.substr(colon + 1), ":"))
      change_format(format, change, seen);
    return pack_format(base, format);
  });
}

}  // namespace detail

/// Any enumeration that has a `name_of`, ignoring case, hyphens and underscores. A `dtype` may also
/// be a custom format, as `to_text` spells it.
template <class Enum>
Enum parse_enum(std::string_view text) {
  if constexpr (std::is_same_v<Enum, dtype>) {
    return detail::parse_dtype(text);
  } else {
    return detail::enumerator_named<Enum>(text);
  }
}

}  // namespace opcost
