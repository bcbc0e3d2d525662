#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <opcost/device/board.hpp>
#include <opcost/gpu/error.hpp>
#include <string>

namespace opcost::gpu::detail {

/// What a GPU reports of itself.
struct device_info {
  int ordinal = 0;
  std::string name;
  std::string compute_capability;  ///< Such as "9.0".
  int sm_count = 0;
  std::size_t memory_bytes = 0;
  std::size_t l2_bytes = 0;
  std::string driver_version;  ///< The newest CUDA that the driver serves, such as "13.0".
  std::string runtime_version;
};

inline std::string cuda_version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

inline int driver_version() {
  int version = 0;
  check(cudaDriverGetVersion(&version), "cudaDriverGetVersion");
  return version;
}

inline int attribute_of(int ordinal, cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, ordinal), "cudaDeviceGetAttribute");
  return value;
}

inline int current_ordinal() {
  int ordinal = 0;
  check(cudaGetDevice(&ordinal), "cudaGetDevice");
  return ordinal;
}

[[noreturn]] inline void explain_absence(cudaError_t status) {
  forget_last_error();
  switch (status) {
    case cudaErrorInsufficientDriver:
      // The runtime has one code for both. Without a driver, its version reads 0.
      if (driver_version() == 0) throw unavailable{"no NVIDIA driver is installed"};
      throw unavailable{
          "the NVIDIA driver is too old: it serves CUDA " + cuda_version_text(driver_version()) +
          ", and this program was built with CUDA " + cuda_version_text(CUDART_VERSION)};
    case cudaErrorStubLibrary:
      throw unavailable{"the toolkit's stub libcuda was loaded in place of an NVIDIA driver"};
    case cudaErrorNoDevice:
      throw unavailable{"the NVIDIA driver finds no GPU (check CUDA_VISIBLE_DEVICES)"};
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
      throw unavailable{"the NVIDIA kernel module and libcuda do not match: " + describe(status)};
    default: throw unavailable{"the GPU cannot be used: " + describe(status)};
  }
}

/// At least 1. Otherwise throws `unavailable`, which tells no driver, an old driver and no GPU
/// apart.
inline int device_count() {
  int found = 0;
  const cudaError_t status = cudaGetDeviceCount(&found);
  if (status != cudaSuccess) explain_absence(status);
  if (found == 0) explain_absence(cudaErrorNoDevice);
  return found;
}

/// Makes a GPU the calling thread's current one, and describes it.
inline device_info select_device(int ordinal) {
  const int found = device_count();
  if (ordinal < 0 || ordinal >= found) {
    throw unavailable{"there is no GPU " + std::to_string(ordinal) +
                      ": the ordinals go from 0 to " + std::to_string(found - 1)};
  }
  // From CUDA 12 on this also makes the context, so a GPU that is taken shows here.
  if (const cudaError_t status = cudaSetDevice(ordinal); status != cudaSuccess)
    explain_absence(status);

  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "cudaGetDeviceProperties");
  int runtime = 0;
  check(cudaRuntimeGetVersion(&runtime), "cudaRuntimeGetVersion");
  const auto attribute = [ordinal](cudaDeviceAttr which) { return attribute_of(ordinal, which); };
  return {.ordinal = ordinal,
          .name = properties.name,
          .compute_capability = std::to_string(attribute(cudaDevAttrComputeCapabilityMajor)) + "." +
                                std::to_string(attribute(cudaDevAttrComputeCapabilityMinor)),
          .sm_count = attribute(cudaDevAttrMultiProcessorCount),
          .memory_bytes = properties.totalGlobalMem,
          .l2_bytes = static_cast<std::size_t>(attribute(cudaDevAttrL2CacheSize)),
          .driver_version = cuda_version_text(driver_version()),
          .runtime_version = cuda_version_text(runtime)};
}

/// The limits that `match_board` finds; what it assumed is their `source`. Any other GPU, a
/// partition of a known one too, gets what it reports of itself, with no peaks and no bandwidth:
/// those come from calibration.
inline device datasheet_of(const device_info& info) {
  const board_match found = match_board({info.name.c_str(), info.sm_count, bytes{info.memory_bytes},
                                         info.compute_capability.c_str()});
  if (found.limits) {
    device known = *found.limits;
    if (find_device(info.name.c_str()) == nullptr) known.source = found.note.c_str();
    // A few datasheets lack these.
    if (!known.sm_count) known.sm_count = info.sm_count;
    if (!known.cache) known.cache = bytes{info.l2_bytes};
    return known;
  }
  const std::string id = info.name.substr(0, 64) + " (" + std::to_string(info.sm_count) + " SMs)";
  return {.id = id.c_str(),
          .vendor = vendor::nvidia,
          .compute_capability = info.compute_capability.c_str(),
          .sm_count = info.sm_count,
          .memory = bytes{info.memory_bytes},
          .cache = bytes{info.l2_bytes},
          .source = "the CUDA driver"};
}

}  // namespace opcost::gpu::detail
