#pragma once

#include <fmt/format.h>
#include <algorithm>
#include <cstddef>
#include <opcost/core/config.hpp>
#include <string>
#include <string_view>

namespace opcost {

namespace detail {

/// Bytes in the UTF-8 character that starts `text`, or 0 if it is not a valid one.
inline std::size_t utf8_length(std::string_view text) {
  const auto byte = [&](std::size_t i) {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0U;
  };
  const unsigned lead = byte(0);
  if (lead < 0x80) return 1;
  if (lead < 0xC2 || lead > 0xF4) return 0;
  const std::size_t length = 2 + std::size_t{lead >= 0xE0} + std::size_t{lead >= 0xF0};
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80) return 0;
  }
  const bool overlong = (lead == 0xE0 && byte(1) < 0xA0) || (lead == 0xF0 && byte(1) < 0x90);
  const bool excluded = (lead == 0xED && byte(1) > 0x9F) || (lead == 0xF4 && byte(1) > 0x8F);
  return overlong || excluded ? 0 : length;
}

/// Passes each character that might need escaping through `rewrite`, and writes stray bytes as
/// `stray` does.
template <class Rewrite, class Stray>
std::string rewrite_text(std::string_view text, Rewrite rewrite, Stray stray) {
  std::string result;
  const auto is_plain = [](char byte) {
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
  };
  while (!text.empty()) {
    const auto plain = static_cast<std::size_t>(
        std::find_if_not(text.begin(), text.end(), is_plain) - text.begin());
    result += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;
    const std::size_t length = utf8_length(text);
    result +=
        length == 0 ? stray(static_cast<unsigned char>(text[0])) : rewrite(text.substr(0, length));
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return result;
}

/// C0 and C1 controls and the marks that reverse the direction of text.
inline bool is_control(std::string_view letter) {
  if (letter.size() == 1) return letter[0] < ' ' || letter[0] == '\x7f';
  return letter < "\xc2\xa0" || (letter >= "\xe2\x80\xaa" && letter <= "\xe2\x80\xae") ||
         (letter >= "\xe2\x81\xa6" && letter <= "\xe2\x81\xa9");
}

inline std::string hex_escape(unsigned char byte) { return fmt::format("\\x{:02x}", byte); }

}  // namespace detail

/// Text that cannot move a terminal's cursor or change its colours: controls appear as `\x1b`.
inline std::string terminal_text(std::string_view text) {
  const auto rewrite = [](std::string_view letter) {
    if (!detail::is_control(letter)) return std::string{letter};
    std::string escaped;
    for (const char byte : letter) escaped += detail::hex_escape(static_cast<unsigned char>(byte));
    return escaped;
  };
  return detail::rewrite_text(text, rewrite, detail::hex_escape);
}

/// A JSON string with its quotes. Bytes that are not UTF-8 appear as the text `\xff`.
inline std::string json_string(std::string_view text) {
  const auto rewrite = [](std::string_view letter) {
    if (letter == "\"" || letter == "\\") return "\\" + std::string{letter};
    if (letter.size() == 1 && detail::is_control(letter))
      return fmt::format("\\u{:04x}", int{letter[0]});
    return std::string{letter};
  };
  const auto stray = [](unsigned char byte) { return "\\" + detail::hex_escape(byte); };
  return '"' + detail::rewrite_text(text, rewrite, stray) + '"';
}

/// A CSV field. Text that a spreadsheet would run as a formula gets a leading apostrophe.
inline std::string csv_field(std::string_view text) {
  const auto first = text.find_first_not_of(' ');
  const bool formula = first != std::string_view::npos &&
                       std::string_view{"=+-@"}.find(text[first]) != std::string_view::npos;
  std::string safe = (formula ? "'" : "") + terminal_text(text);
  if (safe.find_first_of(",;\"") == std::string::npos) return safe;
  std::string field = "\"";
  for (const char letter : safe) field.append(letter == '"' ? 2 : 1, letter);
  return field + '"';
}

}  // namespace opcost
