#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <exception>
#include <functional>
#include <opcost/gpu/detail/owners.hpp>
#include <opcost/gpu/error.hpp>
#include <string>
#include <vector>

namespace opcost::gpu::detail {

/// Ends a capture however its scope is left. Until then the stream is unusable, and the
/// destructors that free memory would fail, so declare it after everything that owns some.
class capture_guard {
 public:
  /// The thread-local mode leaves other threads free to allocate.
  explicit capture_guard(cudaStream_t stream) : stream_(stream) {
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal),
          "cudaStreamBeginCapture");
  }
  capture_guard(const capture_guard&) = delete;
  capture_guard& operator=(const capture_guard&) = delete;

  ~capture_guard() {
    owned_graph discarded;
    if (open_) end(discarded);
  }

  cudaError_t end(owned_graph& graph) noexcept {
    open_ = false;
    cudaGraph_t captured = nullptr;
    const cudaError_t status = cudaStreamEndCapture(stream_, &captured);
    graph.reset(captured);
    forget_last_error();
    return status;
  }

  bool invalidated() const noexcept {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    return cudaStreamIsCapturing(stream_, &status) == cudaSuccess &&
           status == cudaStreamCaptureStatusInvalidated;
  }

 private:
  cudaStream_t stream_;
  bool open_ = true;
};

[[noreturn]] inline void refuse_capture(const std::string& cause) {
  throw not_capturable{"the work cannot be captured in a CUDA graph: " + cause +
                       "; it must not synchronize, allocate or leave another stream unjoined, "
                       "or else needs time_events or fall_back_to_events"};
}

/// Records `work`, which has already run outside a capture. So if a library now refuses it, the
/// capture is the cause. The work's own exceptions pass through.
inline owned_graph capture(cudaStream_t stream, const std::function<void()>& work) {
  capture_guard guard{stream};
  try {
    work();
  } catch (const cuda_error& failure) {
    refuse_capture(failure.what());
  } catch (const unsupported& refusal) {
    refuse_capture(refusal.what());
  } catch (const std::exception& failure) {
    if (guard.invalidated()) refuse_capture(failure.what());
    throw;
  }
  owned_graph graph;
  if (const cudaError_t status = guard.end(graph); status != cudaSuccess)
    refuse_capture(describe(status));
  return graph;
}

/// Whether a graph gives the GPU anything to do. Events, allocations and host calls do not count.
inline bool has_work(cudaGraph_t graph) {
  std::size_t size = 0;
  check(cudaGraphGetNodes(graph, nullptr, &size), "cudaGraphGetNodes");
  if (size == 0) return false;
  std::vector<cudaGraphNode_t> nodes(size);
  check(cudaGraphGetNodes(graph, nodes.data(), &size), "cudaGraphGetNodes");
  return std::any_of(nodes.begin(), nodes.end(), [](cudaGraphNode_t node) {
    cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
    check(cudaGraphNodeGetType(node, &type), "cudaGraphNodeGetType");
    return type != cudaGraphNodeTypeEmpty && type != cudaGraphNodeTypeHost &&
           type != cudaGraphNodeTypeEventRecord && type != cudaGraphNodeTypeWaitEvent &&
           type != cudaGraphNodeTypeMemAlloc && type != cudaGraphNodeTypeMemFree;
  });
}

/// This form of the call is the same in CUDA 11.4, 12 and 13.
inline owned_executable instantiate(cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, graph, 0), "cudaGraphInstantiateWithFlags");
  return owned_executable{executable};
}

}  // namespace opcost::gpu::detail
