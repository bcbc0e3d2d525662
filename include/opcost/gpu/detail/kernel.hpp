#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <opcost/gpu/memory.hpp>
#include <opcost/reference/host_tensor.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::gpu::detail {

using launch_function = std::function<void(cudaStream_t, const operands&, buffer workspace)>;

/// What a cuDNN engine was written for, slowest first.
enum class tuning { generic, specialized, tensor_cores };

/// A vendor's kernel, chosen and planned. Launching it allocates no device memory and never waits,
/// so it can be captured. Its operands are the operator's inputs, its outputs, and then `saved`.
struct kernel {
  std::string name;
  launch_function launch;
  std::size_t workspace_bytes = 0;
  bool tf32 = false;
  bool fewer_flops = false;                  ///< Winograd or FFT.
  std::vector<std::size_t> channels_last{};  ///< Operands that are not stored row-major.
  tuning tuned = tuning::specialized;
  std::vector<tensor_spec>
      saved{};                     ///< What a backward kernel reads of the forward pass's results.
  launch_function forward_pass{};  ///< Fills `saved`, once, and is not timed.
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

/// Gives `inner` the operands at `slots`, in that order.
inline kernel on_operands(kernel inner, const std::vector<std::size_t>& slots) {
  inner.launch = [slots, launch = std::move(inner.launch)](cudaStream_t stream,
                                                           const operands& data, buffer workspace) {
    std::vector<void*> own;
    own.reserve(slots.size());
    for (const std::size_t slot : slots) own.push_back(data.get(slot));
    launch(stream, operands{std::move(own)}, workspace);
  };
  return inner;
}

/// Cuts the operand `slot`, which must be the last that `inner` takes, from the workspace.
inline kernel with_scratch(kernel inner, std::size_t slot, const tensor_spec& scratch) {
  const std::size_t size = aligned_size(storage_bytes(scratch));
  inner.workspace_bytes += size;
  inner.launch = [slot, size, launch = std::move(inner.launch)](
                     cudaStream_t stream, const operands& data, buffer workspace) {
    std::vector<void*> all(slot + 1, workspace.data);
    for (std::size_t index = 0; index < slot; ++index) all[index] = data.get(index);
    launch(stream, operands{std::move(all)},
           {advance(workspace.data, size), workspace.bytes - size});
  };
  return inner;
}

/// Two kernels of one input and one output each, with the tensor `between` them in the workspace.
inline kernel piped(kernel first, const tensor_spec& between, kernel second) {
  const std::size_t handed = 2;
  return with_scratch(
      then(on_operands(std::move(first), {0, handed}), on_operands(std::move(second), {handed, 1})),
      handed, between);
}

/// A backward kernel that reads the tensors `saved`, which `forward` writes.
inline kernel after_forward(kernel backward, kernel forward, std::vector<tensor_spec> saved) {
  backward.workspace_bytes = std::max(backward.workspace_bytes, forward.workspace_bytes);
  backward.saved = std::move(saved);
  backward.forward_pass = std::move(forward.launch);
  return backward;
}

}  // namespace opcost::gpu::detail
