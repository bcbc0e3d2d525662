#pragma once

// Tests in the suite "device" run on the fake where OPCOST_FAKE_CUDA is defined, and otherwise on
// the real GPU 0, if there is one.

#include <doctest/doctest.h>

#include <cstddef>
#include <opcost/gpu.hpp>
#include <string>
#include <support/errors.hpp>
#include <support/needs.hpp>
#include <vector>
#ifdef OPCOST_FAKE_CUDA
#include "fake/fake.hpp"
#endif

namespace opcost::testing {

inline std::string joined(const std::vector<std::string>& lines) {
  std::string all;
  for (const std::string& line : lines) all += line + "\n";
  return all;
}

#ifdef OPCOST_FAKE_CUDA

inline constexpr bool device_is_fake = true;
inline bool lacks_gpu() { return false; }

/// A fresh device, which the test must leave with no rule broken and nothing leaked.
struct on_gpu {
  bool expect_lasting_error = false;

  on_gpu() { fake::boot(); }
  ~on_gpu() {
    CHECK(joined(fake::take_misuses()) == std::string{});
    CHECK(joined(fake::leaks()) == std::string{});
    CHECK((cudaPeekAtLastError() != cudaSuccess) == expect_lasting_error);
  }

  /// For a test whose own callable breaks a rule on purpose.
  static void forgive_misuse() { CHECK_FALSE(fake::take_misuses().empty()); }
};

#else

inline constexpr bool device_is_fake = false;

inline bool lacks_gpu() {
  int found = 0;
  return cudaGetDeviceCount(&found) != cudaSuccess || found == 0;
}

struct on_gpu {
  on_gpu() { gpu::detail::select_device(0); }
  ~on_gpu() { CHECK(cudaGetLastError() == cudaSuccess); }
  static void forgive_misuse() {}
};

#endif

inline requirement needs_gpu() { return {"a GPU", !lacks_gpu()}; }
inline requirement needs_no_gpu() { return {"a machine without a GPU", lacks_gpu()}; }

/// Device memory for a test, and work on it that needs no device code.
class scratch {
 public:
  explicit scratch(std::size_t size) : memory_(gpu::detail::allocate(size)), size_(size) {}

  gpu::buffer whole() const { return {memory_.get(), size_}; }

  void fill(cudaStream_t stream, int value = 1) const {
    gpu::check(cudaMemsetAsync(memory_.get(), value, size_, stream), "cudaMemsetAsync");
  }

  int last_byte(cudaStream_t stream) const {
    unsigned char value = 0;
    gpu::detail::transfer(&value, gpu::detail::advance(memory_.get(), size_ - 1), 1,
                          cudaMemcpyDeviceToHost, stream);
    return value;
  }

 private:
  gpu::detail::device_memory memory_;
  std::size_t size_;
};

}  // namespace opcost::testing
