#pragma once

#include <cstddef>
#include <cstdint>
#include <opcost/core/error.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace opcost::detail {

/// UTF-8's. That of UTF-16 becomes the same when it is decoded.
inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

/// Turns UTF-16 into UTF-8, in pieces that may end anywhere.
class utf16_decoder {
 public:
  /// Bytes that `for_text` needs to see, unless the text is shorter.
  static constexpr std::size_t head_size = 4;

  /// Nothing unless a text that starts with `head` is UTF-16. `name` starts every message.
  static std::optional<utf16_decoder> for_text(std::string_view head, const std::string& name) {
    using namespace std::string_view_literals;
    if (head.starts_with("\xFF\xFE\0\0"sv) || head.starts_with("\0\0\xFE\xFF"sv))
      throw error(name + ": the text is UTF-32; save it as UTF-8");
    if (head.starts_with("\xFF\xFE")) return utf16_decoder{little_endian, name};
    if (head.starts_with("\xFE\xFF")) return utf16_decoder{big_endian, name};
    // Without a mark, UTF-16 shows by the zero half of its first, ASCII, character.
    if (head.size() < 2 || (head[0] == 0) == (head[1] == 0)) return std::nullopt;
    return utf16_decoder{head[0] == 0 ? big_endian : little_endian, name};
  }

  /// Appends to `text` the characters that `piece` completes.
  void decode(std::string_view piece, std::string& text) {
    for (const char letter : piece) {
      const unsigned byte = static_cast<unsigned char>(letter);
      if (bytes_++ % 2 == 0) {
        first_byte_ = byte;
      } else {
        add_unit(order_ == big_endian ? first_byte_ << 8U | byte : byte << 8U | first_byte_, text);
      }
    }
  }

  bool is_inside_character() const { return bytes_ % 2 != 0 || high_surrogate_ != 0; }

 private:
  enum byte_order : unsigned char { little_endian, big_endian };

  utf16_decoder(byte_order order, std::string name) : order_(order), name_(std::move(name)) {}

  void add_unit(unsigned unit, std::string& text) {
    const bool is_low = (unit & 0xFC00U) == 0xDC00;
    if (is_low != (high_surrogate_ != 0))
      throw error(name_ + ": broken UTF-16 at byte " + std::to_string(bytes_ - (is_low ? 2 : 4)));
    if (unit < 0x80) {
      text.push_back(static_cast<char>(unit));
    } else if (is_low) {
      const unsigned high = std::exchange(high_surrogate_, 0U);
      append_multibyte(0x10000 + ((high & 0x3FFU) << 10U) + (unit & 0x3FFU), text);
    } else if ((unit & 0xFC00U) == 0xD800) {
      high_surrogate_ = unit;
    } else {
      append_multibyte(unit, text);
    }
  }

  static void append_multibyte(unsigned code, std::string& text) {
    const auto put = [&](unsigned byte) { text.push_back(static_cast<char>(byte)); };
    const unsigned trailing = 1 + unsigned{code >= 0x800} + unsigned{code >= 0x10000};
    put(((0xFF80U >> trailing) & 0xFFU) | code >> (6 * trailing));
    for (unsigned i = trailing; i-- > 0;) put(0x80U | ((code >> (6 * i)) & 0x3FU));
  }

  byte_order order_;
  std::string name_;
  std::uint64_t bytes_ = 0;
  unsigned first_byte_ = 0;
  unsigned high_surrogate_ = 0;
};

}  // namespace opcost::detail
