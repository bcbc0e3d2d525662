#pragma once

// The controls of a strict stand-in for the CUDA runtime, cuBLAS, cuBLASLt and cuDNN. It defines
// the libraries' own symbols against their own headers and is linked in their place, so the code
// under test is the code that ships. Its clock is virtual: no time that it reports is a
// measurement. Where the manuals leave a rule open, it takes the stricter reading.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace fake {

/// The imagined computer. Times are seconds.
struct machine {
  int driver_version = CUDART_VERSION;  ///< 0: no driver is installed.
  int devices = 2;
  cudaError_t start_up_error = cudaSuccess;  ///< Returned by every call that needs the driver.
  std::string name = "Imaginary GPU";
  int major = 9;
  int minor = 0;
  int sm_count = 8;
  std::size_t memory_bytes = std::size_t{1} << 30;
  std::size_t l2_bytes = std::size_t{1} << 16;

  double flops_per_second = 1e9;
  double bytes_per_second = 1e9;  ///< Of memory. Data found in L2 moves four times as fast.
  double kernel_latency = 0;      ///< Device time that every kernel takes on top of its work.
  double launch_cost = 0;         ///< Host time of each launch, be it a kernel or a whole graph.
  double load_time = 0;           ///< Added to the first run of each kernel.
  double ramp_time = 0;           ///< Work takes twice as long until the device was this busy.
  double throttle_after = std::numeric_limits<double>::infinity();  ///< Then it takes half again.
  double event_step = 0.5e-6;
  bool computes = true;  ///< False spares timing tests the arithmetic of the kernels.

  bool lt_has_algorithms = true;
  bool tf32_overridden = false;  ///< As under NVIDIA_TF32_OVERRIDE=0.
  bool cudnn_captures = true;
  bool cudnn_prefers_winograd = false;
  bool cudnn_needs_fallback = false;  ///< Its first heuristic counts engines, then returns none.
  int cudnn_broken_plans = 0;         ///< So many plans fail to build before one succeeds.
  std::size_t cudnn_version = 91900;
};

/// Forgets everything and starts `settings` afresh.
void boot(const machine& settings = {});

/// Handles and allocations that are still alive, and captures that are still open.
std::vector<std::string> leaks();

/// Broken rules since `boot`, in words. Reading them clears them.
std::vector<std::string> take_misuses();

/// The name of each call since `boot` that is able to fail.
const std::vector<std::string>& calls();
std::size_t calls_to(const std::string& name);

/// Makes the call that will stand at `index` in `calls()` fail.
void fail_call(std::size_t index);

/// Changes to the machine take effect at once.
machine& settings();

struct range {
  const void* data = nullptr;
  std::size_t bytes = 0;
};

/// What `kernel<<<...>>>` would do: its errors show only in cudaGetLastError.
void launch_kernel(cudaStream_t stream, const std::string& name, double seconds,
                   const std::vector<range>& touches = {});

}  // namespace fake
