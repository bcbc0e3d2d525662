#pragma once

#include <cuda_runtime_api.h>

#include <opcost/core/error.hpp>
#include <opcost/workload/failure.hpp>
#include <string>
#include <string_view>

namespace opcost::gpu {

/// A call of the CUDA runtime, cuBLAS or cuDNN failed.
class cuda_error : public system_failure {
 public:
  using system_failure::system_failure;
};

/// There is no GPU to run on. The message is one line and names the cause.
class unavailable : public cuda_error {
 public:
  using cuda_error::cuda_error;
};

/// The timed callable put no work on the stream it was given, so there is nothing to time.
class empty_capture : public error {
 public:
  using error::error;
};

/// The timed callable runs on a stream but cannot be recorded into a graph.
class not_capturable : public error {
 public:
  using error::error;
};

namespace detail {

inline std::string describe(cudaError_t status) {
  return std::string{cudaGetErrorString(status)} + " (" + cudaGetErrorName(status) + ")";
}

/// The runtime keeps a failure until it is read, and would blame it on the next kernel launch.
inline void forget_last_error() noexcept { static_cast<void>(cudaGetLastError()); }

}  // namespace detail

/// Throws `cuda_error`, naming `what`, unless a runtime call succeeded.
inline void check(cudaError_t status, std::string_view what) {
  if (status == cudaSuccess) return;
  detail::forget_last_error();
  throw cuda_error{std::string{what} + " failed: " + detail::describe(status)};
}

}  // namespace opcost::gpu
