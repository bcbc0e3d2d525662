#pragma once

#include <zlib.h>
#include <algorithm>
#include <cstddef>
#include <new>
#include <opcost/core/error.hpp>
#include <opcost/import/detail/input_file.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opcost::detail::kineto {

/// The bytes of a file or of memory, inflated if they are gzip. The content decides, not the name.
class byte_stream {
 public:
  /// Neither the file nor the memory is owned.
  explicit byte_stream(input_file& file) : name_(file.path()), file_(&file), block_(block_size) {
    fetch();
    start();
  }
  byte_stream(std::string_view content, std::string name)
      : name_(std::move(name)), pending_(content) {
    start();
  }
  byte_stream(const byte_stream&) = delete;
  byte_stream& operator=(const byte_stream&) = delete;
  ~byte_stream() {
    if (compressed_) inflateEnd(&zlib_);
  }

  const std::string& name() const { return name_; }

  /// Whether the gzip data stopped before its end.
  bool was_cut() const { return cut_; }

  /// Gives 0 only at the end.
  std::size_t read(char* out, std::size_t most) {
    if (compressed_) return inflate_into(out, most);
    if (pending_.empty()) return read_file(out, most);
    const std::size_t size = pending_.copy(out, most);
    pending_.remove_prefix(size);
    return size;
  }

 private:
  static constexpr std::size_t block_size = std::size_t{64} << 10U;

  void start() {
    if (!pending_.starts_with("\x1f\x8b")) return;
    constexpr int gzip_wrapper = 16;
    if (inflateInit2(&zlib_, gzip_wrapper + MAX_WBITS) != Z_OK) throw std::bad_alloc{};
    compressed_ = true;
  }

  std::size_t read_file(char* out, std::size_t most) {
    return file_ != nullptr ? file_->read(out, most) : 0;
  }

  bool fetch() {
    if (pending_.empty()) pending_ = {block_.data(), read_file(block_.data(), block_.size())};
    return !pending_.empty();
  }

  /// Another member may follow one that has ended, and so may padding.
  bool start_next_member() {
    while (fetch() && pending_.front() == '\0') pending_.remove_prefix(1);
    if (pending_.empty()) return false;
    inflateReset(&zlib_);
    between_members_ = false;
    return true;
  }

  std::size_t inflate_into(char* out, std::size_t most) {
    const auto room = static_cast<uInt>(std::min(most, std::size_t{1} << 30U));
    zlib_.next_out = reinterpret_cast<Bytef*>(out);
    zlib_.avail_out = room;
    while (zlib_.avail_out > 0 && !cut_ && (!between_members_ || start_next_member())) {
      fetch();
      const auto offered = static_cast<uInt>(std::min(pending_.size(), block_size));
      zlib_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(pending_.data()));
      zlib_.avail_in = offered;
      const int status = inflate(&zlib_, Z_NO_FLUSH);
      pending_.remove_prefix(offered - zlib_.avail_in);
      between_members_ = status == Z_STREAM_END;
      cut_ = status == Z_BUF_ERROR;  // There is room for output, so it is input that is lacking.
      if (status == Z_MEM_ERROR) throw std::bad_alloc{};
      if (status != Z_OK && !between_members_ && !cut_) {
        throw error(name_ + ": the gzip data is damaged: " +
                    (zlib_.msg != nullptr ? zlib_.msg : "unknown cause"));
      }
    }
    return room - zlib_.avail_out;
  }

  std::string name_;
  input_file* file_ = nullptr;
  std::vector<char> block_;
  std::string_view pending_;
  z_stream zlib_{};
  bool compressed_ = false;
  bool between_members_ = false;
  bool cut_ = false;
};

}  // namespace opcost::detail::kineto
