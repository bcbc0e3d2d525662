#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <opcost/import/detail/trace/byte_stream.hpp>
#include <opcost/import/text_file.hpp>
#include <opcost/text/encoding.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace opcost::detail::kineto {

/// A stream as UTF-8. Text that is UTF-8 already passes without a copy.
class text_stream {
 public:
  explicit text_stream(byte_stream& bytes) : bytes_(bytes) {
    for (char byte = 0; raw_.size() < 4 && bytes.read(&byte, 1) == 1;) raw_.push_back(byte);
    if (const char* encoding = utf16_of(raw_, bytes.name())) {
      decoder_.emplace(encoding, "UTF-8");
      decode();
    } else {
      ready_ = raw_;
    }
  }

  bool is_converted() const { return decoder_.has_value(); }
  bool was_cut() const { return bytes_.was_cut(); }

  /// Gives 0 only at the end. Half a character there is dropped: the text was cut.
  std::size_t read(char* out, std::size_t most) {
    while (taken_ == ready_.size()) {
      const std::size_t size = bytes_.read(out, decoder_ ? std::min(most, block_size) : most);
      if (!decoder_ || size == 0) return size;
      raw_.append(out, size);
      decode();
    }
    const std::size_t size = ready_.copy(out, most, taken_);
    taken_ += size;
    return size;
  }

 private:
  static constexpr std::size_t block_size = std::size_t{64} << 10U;

  void decode() {
    ready_.resize(raw_.size() / 2 * 3);
    const auto done = decoder_->convert(raw_, ready_.data(), ready_.size());
    decoded_ += done.read;
    if (done.invalid)
      throw error(bytes_.name() + ": broken UTF-16 at byte " + std::to_string(decoded_));
    raw_.erase(0, done.read);
    ready_.resize(done.written);
    taken_ = 0;
  }

  byte_stream& bytes_;
  std::optional<converter> decoder_;
  std::string raw_;  ///< A block may end inside a character.
  std::string ready_;
  std::size_t taken_ = 0;  ///< Of `ready_`.
  std::uint64_t decoded_ = 0;
};

}  // namespace opcost::detail::kineto
