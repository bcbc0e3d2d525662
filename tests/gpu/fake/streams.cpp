// Streams, and the virtual clock that their work advances.

#include <algorithm>

#include "state.hpp"

namespace fake {
namespace {

cudaStream_t canonical(cudaStream_t stream) { return is_legacy(stream) ? nullptr : stream; }

bool are_ordered(cudaStream_t a, cudaStream_t b) {
  return a == b || (is_legacy(a) && is_blocking(b)) || (is_legacy(b) && is_blocking(a));
}

/// A range is still in L2 if no more than L2's size has passed through since its last use.
double memory_seconds(range part) {
  world& world = state();
  const auto bytes = static_cast<double>(part.bytes);
  const auto last = world.last_touch.find(part.data);
  const bool cached =
      last != world.last_touch.end() &&
      world.bytes_through_l2 - last->second + bytes <= static_cast<double>(world.settings.l2_bytes);
  world.bytes_through_l2 += bytes;
  world.last_touch[part.data] = world.bytes_through_l2;
  return bytes / world.settings.bytes_per_second / (cached ? 4 : 1);
}

void run_queue(const std::function<bool(cudaStream_t)>& wanted) {
  world& world = state();
  std::vector<pending> queue;
  queue.swap(world.queue);
  for (pending& item : queue) {
    if (!wanted(item.stream)) {
      world.queue.push_back(std::move(item));
      continue;
    }
    double start = item.issued;
    for (const auto& [other, time] : world.free_at) {
      if (are_ordered(other, canonical(item.stream))) start = std::max(start, time);
    }
    const double end = item.run(start);
    world.free_at[canonical(item.stream)] = end;
    world.host_time = std::max(world.host_time, end);
  }
}

cudaError_t forbid_while_capturing(capture& open, const std::string& what) {
  open.invalidated = true;
  return refuse(cudaErrorStreamCaptureUnsupported, what + " during a capture");
}

}  // namespace

bool is_legacy(cudaStream_t stream) { return stream == nullptr || stream == cudaStreamLegacy; }

bool is_blocking(cudaStream_t stream) {
  const auto* const found = find<CUstream_st>(stream, "stream");
  return found == nullptr ? is_legacy(stream) || stream == cudaStreamPerThread : found->blocking;
}

cudaError_t check_stream(cudaStream_t stream) {
  if (is_legacy(stream) || stream == cudaStreamPerThread) return cudaSuccess;
  const auto* const found = find<CUstream_st>(stream, "stream");
  if (found == nullptr) return refuse(cudaErrorInvalidResourceHandle, "not a live stream");
  if (found->device != state().device) {
    return refuse(cudaErrorInvalidResourceHandle, "the stream belongs to another device");
  }
  return cudaSuccess;
}

double perform(const work& item) {
  world& world = state();
  if (!std::all_of(item.touches.begin(), item.touches.end(), is_device_memory)) {
    world.ruin = misuse(cudaErrorIllegalAddress, item.name + " touches memory that is not its own");
    return 0;
  }
  if (item.compute && (world.settings.computes || item.type != cudaGraphNodeTypeKernel))
    item.compute();

  double moving = 0;
  for (const range part : item.touches) moving += memory_seconds(part);
  const machine& settings = world.settings;
  double seconds = settings.kernel_latency + item.seconds +
                   std::max(moving, item.flops / settings.flops_per_second);
  if (world.busy < settings.ramp_time) seconds *= 2;
  if (world.busy >= settings.throttle_after) seconds *= 1.5;
  world.busy += seconds;
  return seconds;
}

cudaError_t submit(cudaStream_t stream, work item) {
  if (const auto status = check_stream(stream)) return status;
  if (const auto status = check_legacy_use(stream)) return status;
  world& world = state();
  const bool loads =
      item.type == cudaGraphNodeTypeKernel && world.loaded_kernels.insert(item.name).second;

  if (capture* const open = capture_on(stream)) {
    if (open->invalidated) return raise(cudaErrorStreamCaptureInvalidated);
    if (loads) return forbid_while_capturing(*open, "the first launch of " + item.name);
    if (stream != open->origin) ++stream->captured;
    open->nodes.push_back(std::move(item));
    return cudaSuccess;
  }
  world.host_time += world.settings.launch_cost + (loads ? world.settings.load_time : 0);
  world.queue.push_back({stream, world.host_time,
                         [item = std::move(item)](double start) { return start + perform(item); }});
  return cudaSuccess;
}

void settle(cudaStream_t stream) {
  run_queue([stream](cudaStream_t other) {
    return other == stream || (is_blocking(stream) && is_blocking(other));
  });
}

void settle_device() {
  run_queue([](cudaStream_t /*any*/) { return true; });
}

void launch_kernel(cudaStream_t stream, const std::string& name, double seconds,
                   const std::vector<range>& touches) {
  if (enter("cudaLaunchKernel") != cudaSuccess) return;
  submit(stream, {.name = name, .seconds = seconds, .touches = touches});
}

}  // namespace fake

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* pStream, unsigned int flags) {
  if (const auto status = fake::enter(__func__)) return status;
  if (flags > cudaStreamNonBlocking) return fake::refuse(cudaErrorInvalidValue, "stream flags");
  *pStream = fake::create<CUstream_st>(
      "stream", {.blocking = flags == cudaStreamDefault, .device = fake::state().device});
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  const auto status = fake::enter(__func__);
  if (auto* const open = fake::capture_on(stream)) {
    return fake::forbid_while_capturing(*open, "destroying the stream");
  }
  fake::settle(stream);
  return fake::release(stream, "stream") ? status : fake::raise(cudaErrorInvalidResourceHandle);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  const auto failure = fake::enter(__func__);
  if (const auto status = fake::check_stream(stream)) return status;
  if (const auto status = fake::check_legacy_use(stream)) return status;
  if (auto* const open = fake::capture_on(stream)) {
    return fake::forbid_while_capturing(*open, __func__);
  }
  fake::settle(stream);  // A failed wait leaves no work running.
  return failure != cudaSuccess ? failure : fake::raise(fake::state().ruin);
}

cudaError_t cudaDeviceSynchronize() {
  if (const auto status = fake::enter(__func__)) return status;
  auto& captures = fake::state().captures;
  if (!captures.empty()) return fake::forbid_while_capturing(*captures.begin()->second, __func__);
  fake::settle_device();
  return fake::raise(fake::state().ruin);
}
