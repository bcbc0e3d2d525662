#pragma once

#include <cstddef>
#include <opcost/core/error.hpp>
#include <opcost/reference/host_tensor.hpp>
#include <span>
#include <string>

namespace opcost {

/// What a benchmark's own kernel or reference works on: dense row-major tensors. A kernel on the
/// CUDA backend gets device pointers, and must only put work on the stream.
struct kernel_call {
  std::span<const tensor_view> inputs;
  std::span<const tensor_view> outputs;
  void* stream = nullptr;  ///< A `cudaStream_t`; null on the CPU.

  template <class T>
  const T* input(std::size_t index) const {
    return at<T>(inputs, index, "input");
  }
  template <class T>
  T* output(std::size_t index) const {
    return at<T>(outputs, index, "output");
  }

 private:
  template <class T>
  static T* at(std::span<const tensor_view> all, std::size_t index, const char* role) {
    const auto name = [&] { return std::string{role} + " " + std::to_string(index); };
    if (index >= all.size()) throw error("the benchmark has no " + name());
    const dtype type = all[index].spec.type;
    if (sizeof(T) != static_cast<std::size_t>(plain_size_of(type))) {
      throw error(name() + " holds " + name_of(type) + ", but was asked for in elements of " +
                  std::to_string(sizeof(T)) + " bytes");
    }
    return reinterpret_cast<T*>(all[index].data);
  }
};

}  // namespace opcost
