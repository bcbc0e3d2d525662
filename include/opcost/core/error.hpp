#pragma once

#include <cstdio>
#include <cstdlib>
#include <exception>
#include <opcost/core/config.hpp>
#include <opcost/core/fixed_text.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

using message = fixed_text<1000>;

/// Bad input: a broken shape rule, an overflow, an unknown name, a malformed file.
class error : public std::exception {
 public:
  explicit error(const char* text) : text_(text) {}

  /// Takes a `std::string`, a `fixed_text` or anything else with `c_str()`.
  template <class Text>
    requires requires(const Text& text) { text.c_str(); }
  explicit error(const Text& text) : text_(text.c_str()) {}

  const char* what() const noexcept override { return text_.c_str(); }

 private:
  message text_;
};

/// Throws `error`; without exceptions prints and aborts; in a kernel prints and traps.
/// It is not `constexpr`, so in a constant expression the compiler prints the calling line.
[[noreturn]] OPCOST_COLD OPCOST_HD inline void fail(const char* text) {
#if defined(__CUDA_ARCH__)
  printf("opcost: %s\n", text);
  __trap();
  __builtin_unreachable();
#elif OPCOST_EXCEPTIONS
  throw error(text);
#else
  std::fprintf(stderr, "opcost: %s\n", text);
  std::abort();
#endif
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
