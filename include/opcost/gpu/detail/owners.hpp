#pragma once

#include <cuda_runtime_api.h>

#include <opcost/gpu/error.hpp>
#include <type_traits>
#include <utility>

namespace opcost::gpu::detail {

/// A destructor has no one to report to, so a failed release is dropped.
template <auto Release>
struct releaser {
  template <class Handle>
  void operator()(Handle handle) const noexcept {
    const auto status = Release(handle);
    if constexpr (std::is_same_v<decltype(status), const cudaError_t>) {
      if (status != cudaSuccess) forget_last_error();
    }
  }
};

/// Sole owner of a library handle. Keep owners out of statics: the runtime unloads first.
/// `std::unique_ptr` would add a fifth to the time that the timers' headers take to compile.
template <class Handle, auto Release>
class owner {
 public:
  owner() = default;
  explicit owner(Handle handle) : handle_(handle) {}
  owner(owner&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  owner& operator=(owner&& other) noexcept {
    reset(std::exchange(other.handle_, nullptr));
    return *this;
  }
  ~owner() { reset(); }

  Handle get() const { return handle_; }
  explicit operator bool() const { return handle_ != nullptr; }

  void reset(Handle next = nullptr) noexcept {
    if (Handle old = std::exchange(handle_, next)) releaser<Release>{}(old);
  }

 private:
  Handle handle_ = nullptr;
};

using owned_stream = owner<cudaStream_t, cudaStreamDestroy>;
using owned_event = owner<cudaEvent_t, cudaEventDestroy>;
using owned_graph = owner<cudaGraph_t, cudaGraphDestroy>;
using owned_executable = owner<cudaGraphExec_t, cudaGraphExecDestroy>;

inline owned_stream make_stream(unsigned flags) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, flags), "cudaStreamCreateWithFlags");
  return owned_stream{stream};
}

inline owned_event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDefault), "cudaEventCreateWithFlags");
  return owned_event{event};
}

inline void synchronize(cudaStream_t stream) {
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
}

}  // namespace opcost::gpu::detail
