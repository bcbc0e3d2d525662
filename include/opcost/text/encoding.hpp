#pragma once

#include <iconv.h>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <opcost/workload/failure.hpp>
#include <string>
#include <string_view>

namespace opcost::detail {

/// Converts text between two of iconv's encodings.
class converter {
 public:
  converter(const std::string& from, const char* to) : state_(::iconv_open(to, from.c_str())) {
    if (reinterpret_cast<std::intptr_t>(state_) == -1)
      throw system_failure("this system's iconv cannot read " + from);
  }
  converter(const converter&) = delete;
  converter& operator=(const converter&) = delete;
  ~converter() { ::iconv_close(state_); }

  struct progress {
    std::size_t read;
    std::size_t written;
    bool invalid;  ///< What follows is no character, as opposed to half of one or one too many.
  };

  /// Converts as many whole characters as fit in `room` bytes.
  progress convert(std::string_view text, void* out, std::size_t room) {
    char* from = const_cast<char*>(text.data());  // iconv only reads it.
    char* to = static_cast<char*>(out);
    std::size_t unread = text.size();
    std::size_t left = room;
    const bool stopped = ::iconv(state_, &from, &unread, &to, &left) == SIZE_MAX;
    return {text.size() - unread, room - left, stopped && errno == EILSEQ};
  }

 private:
  iconv_t state_;
};

}  // namespace opcost::detail
