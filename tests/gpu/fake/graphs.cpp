// Stream capture and graphs.

#include <algorithm>

#include "state.hpp"

struct CUgraphNode_st {
  fake::work item;
};

struct CUgraph_st {
  std::vector<CUgraphNode_st> nodes;
};

struct CUgraphExec_st {
  std::vector<CUgraphNode_st> nodes;
};

namespace fake {

cudaStreamCaptureMode& thread_mode() {
  thread_local cudaStreamCaptureMode mode = cudaStreamCaptureModeGlobal;
  return mode;
}

capture* capture_on(cudaStream_t stream) {
  const auto found = state().captures.find(stream);
  return found == state().captures.end() ? nullptr : found->second.get();
}

cudaError_t check_legacy_use(cudaStream_t stream) {
  if (!is_legacy(stream)) return cudaSuccess;
  for (auto& [capturing, open] : state().captures) {
    if (!is_blocking(capturing)) continue;
    open->invalidated = true;
    return refuse(cudaErrorStreamCaptureImplicit, "used stream 0 while a blocking stream captures");
  }
  return cudaSuccess;
}

cudaError_t check_unsafe_call(const std::string& name) {
  if (thread_mode() == cudaStreamCaptureModeRelaxed) return cudaSuccess;
  for (auto& entry : state().captures) {
    capture& open = *entry.second;
    if (open.mode == cudaStreamCaptureModeRelaxed) continue;
    const bool global = open.mode == cudaStreamCaptureModeGlobal && thread_mode() == open.mode;
    if (global || open.thread == std::this_thread::get_id()) {
      open.invalidated = true;
      return refuse(cudaErrorStreamCaptureUnsupported, name + " during a capture");
    }
  }
  return cudaSuccess;
}

namespace {

/// Takes every stream out of the capture, and says whether the origin had waited for them all.
bool close_capture(const std::shared_ptr<capture>& open) {
  bool joined = true;
  std::erase_if(state().captures, [&](const auto& entry) {
    if (entry.second != open) return false;
    if (entry.first != open->origin && entry.first->joined != entry.first->captured) joined = false;
    return true;
  });
  return joined;
}

}  // namespace
}  // namespace fake

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  if (const auto status = fake::enter(__func__)) return status;
  if (const auto status = fake::check_stream(stream)) return status;
  if (fake::is_legacy(stream)) {
    return fake::refuse(cudaErrorStreamCaptureUnsupported, "captured the legacy stream");
  }
  if (fake::capture_on(stream) != nullptr) {
    return fake::refuse(cudaErrorIllegalState, "the stream is capturing already");
  }
  fake::state().captures[stream] = std::make_shared<fake::capture>(
      fake::capture{.origin = stream, .mode = mode, .thread = std::this_thread::get_id()});
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* pGraph) {
  const auto failure = fake::enter(__func__);  // A failed end still ends the capture.
  *pGraph = nullptr;
  if (fake::capture_on(stream) == nullptr) {
    return fake::refuse(cudaErrorIllegalState, "ended a capture that had not begun");
  }
  const auto open = fake::state().captures[stream];
  if (stream != open->origin) {
    open->invalidated = true;
    return fake::refuse(cudaErrorStreamCaptureUnmatched, "ended a capture on a forked stream");
  }
  if (open->mode != cudaStreamCaptureModeRelaxed && open->thread != std::this_thread::get_id()) {
    return fake::refuse(cudaErrorStreamCaptureWrongThread, "ended a capture in another thread");
  }
  const bool joined = fake::close_capture(open);
  if (failure != cudaSuccess) return failure;
  if (open->invalidated) return fake::raise(cudaErrorStreamCaptureInvalidated);
  if (!joined) return fake::refuse(cudaErrorStreamCaptureUnjoined, "a fork was not joined");
  *pGraph = fake::create<CUgraph_st>("graph");
  for (fake::work& item : open->nodes) (*pGraph)->nodes.push_back({std::move(item)});
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* pCaptureStatus) {
  if (const auto status = fake::enter(__func__)) return status;
  if (const auto status = fake::check_stream(stream)) return status;
  const auto& captures = fake::state().captures;
  const auto blocks = [](const auto& entry) { return fake::is_blocking(entry.first); };
  if (fake::is_legacy(stream) && std::any_of(captures.begin(), captures.end(), blocks)) {
    return fake::raise(cudaErrorStreamCaptureImplicit);
  }
  *pCaptureStatus = cudaStreamCaptureStatusNone;
  if (const auto* const open = fake::capture_on(stream)) {
    *pCaptureStatus =
        open->invalidated ? cudaStreamCaptureStatusInvalidated : cudaStreamCaptureStatusActive;
  }
  return cudaSuccess;
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  if (const auto status = fake::enter(__func__)) return status;
  std::swap(*mode, fake::thread_mode());
  return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* numNodes) {
  if (const auto status = fake::enter(__func__)) return status;
  if (fake::find<CUgraph_st>(graph, "graph") == nullptr) {
    return fake::refuse(cudaErrorInvalidValue, "not a live graph");
  }
  if (nodes != nullptr && *numNodes == 0) {
    return fake::refuse(cudaErrorInvalidValue, "asked for no nodes at all");
  }
  *numNodes = nodes == nullptr ? graph->nodes.size() : std::min(*numNodes, graph->nodes.size());
  for (size_t i = 0; nodes != nullptr && i < *numNodes; ++i) nodes[i] = &graph->nodes[i];
  return cudaSuccess;
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, cudaGraphNodeType* pType) {
  if (const auto status = fake::enter(__func__)) return status;
  *pType = node->item.type;
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  const auto status = fake::enter(__func__);
  return fake::release(graph, "graph") ? status : fake::raise(cudaErrorInvalidValue);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* pGraphExec, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  if (const auto status = fake::enter(__func__)) return status;
  if (const auto status = fake::check_unsafe_call(__func__)) return status;
  if (fake::find<CUgraph_st>(graph, "graph") == nullptr) {
    return fake::refuse(cudaErrorInvalidValue, "not a live graph");
  }
  *pGraphExec = fake::create<CUgraphExec_st>("executable graph", {graph->nodes});
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
  const auto status = fake::enter(__func__);
  if (const auto unsafe = fake::check_unsafe_call(__func__)) return unsafe;
  return fake::release(graphExec, "executable graph") ? status : fake::raise(cudaErrorInvalidValue);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
  if (const auto status = fake::enter(__func__)) return status;
  if (const auto status = fake::check_stream(stream)) return status;
  if (const auto status = fake::check_legacy_use(stream)) return status;
  if (fake::find<CUgraphExec_st>(graphExec, "executable graph") == nullptr) {
    return fake::refuse(cudaErrorInvalidValue, "not a live executable graph");
  }
  if (fake::capture_on(stream) != nullptr) {
    return fake::refuse(cudaErrorStreamCaptureUnsupported, "launched a graph during a capture");
  }
  fake::world& world = fake::state();
  world.host_time += world.settings.launch_cost;
  world.queue.push_back({stream, world.host_time, [graphExec](double time) {
                           for (const auto& node : graphExec->nodes) time += perform(node.item);
                           return time;
                         }});
  return cudaSuccess;
}

cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t fn, void* userData) {
  if (const auto status = fake::enter(__func__)) return status;
  return fake::submit(
      stream,
      {.name = "host function", .type = cudaGraphNodeTypeHost, .compute = [=] { fn(userData); }});
}
