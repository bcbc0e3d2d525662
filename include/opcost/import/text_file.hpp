#pragma once

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <cstring>
#include <memory>
#include <opcost/core/error.hpp>
#include <opcost/workload/parse.hpp>
#include <string>
#include <string_view>

namespace opcost {

namespace detail {

inline void append_utf8(std::string& text, unsigned code) {
  const auto put = [&](unsigned byte) { text.push_back(static_cast<char>(byte)); };
  if (code < 0x80) return put(code);
  const unsigned trailing = 1 + unsigned{code >= 0x800} + unsigned{code >= 0x10000};
  put(((0xFF80U >> trailing) & 0xFFU) | code >> (6 * trailing));
  for (unsigned i = trailing; i-- > 0;) put(0x80U | ((code >> (6 * i)) & 0x3FU));
}

inline std::string from_utf16(std::string_view raw, bool big_endian, const std::string& name) {
  if (raw.size() % 2 != 0) throw error(name + ": UTF-16 text ends in the middle of a character");
  const auto unit = [&](std::size_t at) {
    const unsigned first = static_cast<unsigned char>(raw[at]);
    const unsigned second = static_cast<unsigned char>(raw[at + 1]);
    return big_endian ? first << 8U | second : second << 8U | first;
  };
  std::string text;
  for (std::size_t at = 0; at < raw.size(); at += 2) {
    unsigned code = unit(at);
    if ((code & 0xF800U) == 0xD800) {
      if (code >= 0xDC00 || at + 2 == raw.size() || (unit(at + 2) & 0xFC00U) != 0xDC00) {
        throw error(name + ": broken UTF-16 at byte " + std::to_string(at));
      }
      at += 2;
      code = 0x10000 + ((code & 0x3FFU) << 10U) + (unit(at) & 0x3FFU);
    }
    append_utf8(text, code);
  }
  return text;
}

inline std::string with_plain_newlines(std::string_view text) {
  std::string result;
  result.reserve(text.size());
  for (auto mark = text.find('\r'); mark != std::string_view::npos; mark = text.find('\r')) {
    result.append(text.substr(0, mark)).push_back('\n');
    const auto next = std::min(text.find_first_not_of('\r', mark), text.size());
    // Text that went through two conversions ends its lines in CR CR LF.
    text.remove_prefix(next < text.size() && text[next] == '\n' ? next + 1 : mark + 1);
  }
  return result.append(text);
}

}  // namespace detail

/// UTF-8 with `\n` line ends and no byte-order mark, from UTF-8 or UTF-16 with any line ends.
inline std::string decode_text(std::string_view raw, const std::string& name) {
  // Without a mark, UTF-16 shows by the zero half of its first, ASCII, character.
  const bool big = raw.starts_with("\xFE\xFF") || (raw.size() >= 2 && raw[0] == 0 && raw[1] != 0);
  const bool little =
      raw.starts_with("\xFF\xFE") || (raw.size() >= 2 && raw[0] != 0 && raw[1] == 0);
  const std::string wide = big || little ? detail::from_utf16(raw, big, name) : std::string{};
  std::string_view text = big || little ? wide : raw;
  while (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.find('\0') != std::string_view::npos) {
    throw error(name + ": not a text file (it may be compressed, or a spreadsheet)");
  }
  return detail::with_plain_newlines(text);
}

/// Reads a whole text file, or standard input for `-`, and decodes it.
inline std::string read_text_file(const std::string& path,
                                  std::size_t most_bytes = std::size_t{256} << 20U) {
  const auto close = [](std::FILE* file) { return file == stdin ? 0 : std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file{
      path == "-" ? stdin : std::fopen(path.c_str(), "rb"), close};
  const auto unreadable = [&] {
    return error("cannot read " + detail::in_quotes(path) + ": " + std::strerror(errno));
  };
  if (!file) throw unreadable();
  std::string raw;
  std::array<char, 1U << 16U> block{};
  while (const std::size_t got = std::fread(block.data(), 1, block.size(), file.get())) {
    raw.append(block.data(), got);
    if (raw.size() > most_bytes) {
      throw error(path + ": larger than the limit of " + std::to_string(most_bytes >> 20U) +
                  " MiB");
    }
  }
  if (std::ferror(file.get()) != 0) throw unreadable();
  return decode_text(raw, path);
}

}  // namespace opcost
