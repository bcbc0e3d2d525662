#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <opcost/gpu/detail/owners.hpp>
#include <opcost/gpu/error.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::gpu {

/// A stretch of device memory that someone else owns.
struct buffer {
  void* data = nullptr;
  std::size_t bytes = 0;
};

/// The device pointers on which one call must work.
class operands {
 public:
  operands() = default;
  explicit operands(std::vector<void*> pointers) : pointers_(std::move(pointers)) {}

  std::size_t size() const { return pointers_.size(); }

  template <class T = void>
  T* get(std::size_t index) const {
    if (index >= size()) {
      throw error{"asked for operand " + std::to_string(index) + ", but the call has " +
                  std::to_string(size())};
    }
    return static_cast<T*>(pointers_[index]);
  }

 private:
  std::vector<void*> pointers_;
};

namespace detail {

/// What cudaMalloc promises, and what cuBLASLt assumes of every operand.
inline constexpr std::size_t allocation_alignment = 256;

/// The room that an operand takes where the next one follows it in the same allocation.
constexpr std::size_t aligned_size(std::size_t bytes) {
  return (bytes + allocation_alignment - 1) / allocation_alignment * allocation_alignment;
}

inline std::byte* advance(void* data, std::size_t bytes) {
  return static_cast<std::byte*>(data) + bytes;
}

inline std::size_t free_device_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
  return free;
}

[[noreturn]] inline void does_not_fit(double bytes) {
  const auto mebibytes = [](double size) {
    const std::string digits = std::to_string(size / (1 << 20));
    return digits.substr(0, digits.find('.') + 2) + " MiB";
  };
  throw unsupported{"it does not fit in device memory: it needs " + mebibytes(bytes) + ", and " +
                    mebibytes(static_cast<double>(free_device_bytes())) + " are free"};
}

using device_memory = owner<void*, cudaFree>;

/// Null for no bytes. Throws `unsupported` where memory runs out, so that a sweep can go on.
inline device_memory allocate(std::size_t bytes) {
  if (bytes == 0) return {};
  void* data = nullptr;
  const cudaError_t status = cudaMalloc(&data, bytes);
  if (status == cudaErrorMemoryAllocation) {
    forget_last_error();
    does_not_fit(static_cast<double>(bytes));
  }
  check(status, "cudaMalloc");
  return device_memory{data};
}

/// In pieces, because a graph's copies of exactly 512 MiB, 1 GiB or 2 GiB are reported to run at
/// half speed.
inline void copy_on_device(void* to, const void* from, std::size_t bytes, cudaStream_t stream) {
  constexpr std::size_t piece = std::size_t{256} << 20U;
  for (std::size_t done = 0; done < bytes; done += piece) {
    check(cudaMemcpyAsync(advance(to, done), static_cast<const std::byte*>(from) + done,
                          std::min(piece, bytes - done), cudaMemcpyDeviceToDevice, stream),
          "cudaMemcpyAsync");
  }
}

/// Copies between host and device on `stream`, and waits. A plain cudaMemcpy would run on the
/// legacy stream, which is not ordered with ours.
inline void transfer(void* to, const void* from, std::size_t bytes, cudaMemcpyKind direction,
                     cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from, bytes, direction, stream), "cudaMemcpyAsync");
  synchronize(stream);
}

/// Repeats the first `filled` bytes until `target` is full, doubling the filled part each time.
inline void repeat_on_device(buffer target, std::size_t filled, cudaStream_t stream) {
  while (filled > 0 && filled < target.bytes) {
    const std::size_t step = std::min(filled, target.bytes - filled);
    copy_on_device(advance(target.data, filled), target.data, step, stream);
    filled += step;
  }
}

}  // namespace detail
}  // namespace opcost::gpu
