// One libFuzzer program for all targets, because they take minutes to compile. See ./run.

#include <cstdint>
#include <cstdlib>

#include "fuzz/targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const target = std::getenv("OPCOST_FUZZ_TARGET");
  opcost::testing::fuzz::feed(target != nullptr ? target : "text",
                              {reinterpret_cast<const char*>(data), size});
  return 0;
}
