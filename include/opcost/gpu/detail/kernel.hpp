#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <opcost/gpu/memory.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::gpu::detail {

/// A vendor's kernel, chosen and planned. Launching it allocates no device memory and never waits,
/// so it can be captured. Its operands are the operator's inputs and then its outputs.
struct kernel {
  std::string name;
  std::function<void(cudaStream_t, const operands&, buffer workspace)> launch;
  std::size_t workspace_bytes = 0;
  bool tf32 = false;
  bool fewer_flops = false;                  ///< Winograd or FFT.
  std::vector<std::size_t> channels_last{};  ///< Operands that are not stored row-major.
};

/// Runs two kernels in turn. `first` may be empty.
inline kernel then(kernel first, kernel second) {
  if (!first.launch) return second;
  first.name += " + " + second.name;
  first.launch = [before = std::move(first.launch), after = std::move(second.launch)](
                     cudaStream_t stream, const operands& data, buffer workspace) {
    before(stream, data, workspace);
    after(stream, data, workspace);
  };
  first.workspace_bytes = std::max(first.workspace_bytes, second.workspace_bytes);
  first.tf32 = first.tf32 || second.tf32;
  first.fewer_flops = first.fewer_flops || second.fewer_flops;
  return first;
}

}  // namespace opcost::gpu::detail
