#pragma once

#include <cstddef>
#include <opcost/import/detail/trace/byte_stream.hpp>
#include <opcost/import/detail/utf16.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace opcost::detail::kineto {

/// A stream as UTF-8. Text that is UTF-8 already passes without a copy.
class text_stream {
 public:
  explicit text_stream(byte_stream& bytes) : bytes_(bytes) {
    std::string head(utf16_decoder::head_size, '\0');
    std::size_t size = 0;
    while (size < head.size() && bytes.read(&head[size], 1) == 1) ++size;
    head.resize(size);
    decoder_ = utf16_decoder::for_text(head, bytes.name());
    if (decoder_) {
      decoder_->decode(head, ready_);
    } else {
      ready_ = head;
    }
  }

  bool is_converted() const { return decoder_.has_value(); }
  bool was_cut() const { return bytes_.was_cut(); }

  /// Gives 0 only at the end. Half a character there is dropped: the text was cut.
  std::size_t read(char* out, std::size_t most) {
    while (taken_ == ready_.size()) {
      const std::size_t size = bytes_.read(out, decoder_ && most > block_size ? block_size : most);
      if (!decoder_ || size == 0) return size;
      ready_.clear();
      taken_ = 0;
      decoder_->decode({out, size}, ready_);
    }
    const std::size_t size = ready_.copy(out, most, taken_);
    taken_ += size;
    return size;
  }

 private:
  static constexpr std::size_t block_size = std::size_t{64} << 10U;

  byte_stream& bytes_;
  std::optional<utf16_decoder> decoder_;
  std::string ready_;
  std::size_t taken_ = 0;  ///< Of `ready_`.
};

}  // namespace opcost::detail::kineto
