#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdio>
#include <opcost/core/error.hpp>
#include <opcost/text/parse.hpp>
#include <string>
#include <system_error>
#include <utility>

namespace opcost::detail {

/// A file that is open for reading, or standard input for `-`.
class input_file {
 public:
  explicit input_file(std::string path)
      : path_(std::move(path)), file_(path_ == "-" ? stdin : std::fopen(path_.c_str(), "rb")) {
    if (file_ == nullptr) refuse();
  }
  input_file(const input_file&) = delete;
  input_file& operator=(const input_file&) = delete;
  ~input_file() {
    if (file_ != stdin) std::fclose(file_);
  }

  const std::string& path() const { return path_; }

  /// Gives fewer than `most` bytes only at the end.
  std::size_t read(char* out, std::size_t most) {
    const std::size_t size = std::fread(out, 1, most, file_);
    if (std::ferror(file_) != 0) refuse();
    return size;
  }

 private:
  [[noreturn]] void refuse() const {
    const std::string cause = std::generic_category().message(errno);
    throw error("cannot read " + in_quotes(path_) + ": " + cause);
  }

  std::string path_;
  std::FILE* file_;
};

}  // namespace opcost::detail
