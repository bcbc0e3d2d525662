// Compiled with the opposite of libtorch's NDEBUG, so it is a program of its own.
#undef NDEBUG

#include <opcost/torch/detail/build_check.hpp>

#undef CHECK  // libtorch's logging has one too.
#include <doctest/doctest.h>
#include <unistd.h>

#include <cstdio>
#include <string>

TEST_CASE("a mismatch of NDEBUG is found and explained once") {
  std::FILE* const captured = std::tmpfile();
  REQUIRE(captured != nullptr);
  const int original = dup(STDERR_FILENO);
  dup2(fileno(captured), STDERR_FILENO);
  for (int i = 0; i < 3; ++i) CHECK_FALSE(opcost::libtorch::detail::builds_match());
  dup2(original, STDERR_FILENO);

  std::string text(1000, '\0');
  std::rewind(captured);
  text.resize(std::fread(text.data(), 1, text.size(), captured));
  std::fclose(captured);
  CHECK(text.find("compile with -DNDEBUG") != std::string::npos);
  CHECK(text.find('\n') == text.size() - 1);
}
