// Events, and the forks and joins that they express in a capture.

#include <algorithm>
#include <cmath>

#include "state.hpp"

struct CUevent_st {
  unsigned flags = 0;
  int device = 0;
  cudaStream_t stream = nullptr;
  unsigned records = 0;   ///< How often it was recorded,
  unsigned complete = 0;  ///< and how many of those records the device has reached.
  double time = 0;
  std::shared_ptr<fake::capture> capture{};  ///< Set if it was last recorded inside one.
  std::size_t position = 0;                  ///< Its stream's `captured` at that point.
};

namespace fake {
namespace {

cudaError_t check_event(cudaEvent_t event) {
  if (find<CUevent_st>(event, "event") != nullptr) return cudaSuccess;
  return refuse(cudaErrorInvalidResourceHandle, "not a live event");
}

cudaError_t check_not_captured(cudaEvent_t event) {
  if (const auto status = check_event(event)) return status;
  if (!event->capture) return cudaSuccess;
  event->capture->invalidated = true;
  return refuse(cudaErrorCapturedEvent, "the host asked about an event recorded in a capture");
}

cudaError_t wait_in_capture(cudaStream_t stream, cudaEvent_t event) {
  capture* const open = capture_on(stream);
  if (open == nullptr) {
    if (is_legacy(stream)) return refuse(cudaErrorStreamCaptureImplicit, "forked to stream 0");
    state().captures[stream] = event->capture;
    stream->captured = stream->joined = 0;
    return cudaSuccess;
  }
  if (open != event->capture.get()) {
    open->invalidated = true;
    return event->capture ? refuse(cudaErrorStreamCaptureMerge, "merged two captures")
                          : refuse(cudaErrorStreamCaptureIsolation, "waited outside the capture");
  }
  if (stream == open->origin && event->stream != stream) event->stream->joined = event->position;
  return cudaSuccess;
}

}  // namespace
}  // namespace fake

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned int flags) {
  if (const auto status = fake::enter(__func__)) return status;
  const bool shared_with_timing =
      (flags & cudaEventInterprocess) != 0 && (flags & cudaEventDisableTiming) == 0;
  if (flags > 7 || shared_with_timing) return fake::refuse(cudaErrorInvalidValue, "event flags");
  *event = fake::create<CUevent_st>("event", {.flags = flags, .device = fake::state().device});
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  const auto status = fake::enter(__func__);
  return fake::release(event, "event") ? status : fake::raise(cudaErrorInvalidResourceHandle);
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  if (const auto status = fake::enter(__func__)) return status;
  if (const auto status = fake::check_event(event)) return status;
  if (const auto status = fake::check_stream(stream)) return status;
  if (const auto status = fake::check_legacy_use(stream)) return status;
  fake::world& world = fake::state();
  if (event->device != world.device) {
    return fake::refuse(cudaErrorInvalidResourceHandle, "the event belongs to another device");
  }
  event->stream = stream;
  event->capture = nullptr;
  if (fake::capture_on(stream) != nullptr) {
    event->capture = world.captures[stream];
    event->position = stream == event->capture->origin ? 0 : stream->captured;
    return cudaSuccess;
  }
  world.queue.push_back({stream, world.host_time, [event, record = ++event->records](double start) {
                           event->complete = record;
                           return event->time = start;
                         }});
  return cudaSuccess;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  if (const auto status = fake::enter(__func__)) return status;
  if (const auto status = fake::check_not_captured(event)) return status;
  if (event->complete != event->records) fake::settle(event->stream);
  return fake::raise(fake::state().ruin);
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  if (const auto status = fake::enter(__func__)) return status;
  if (const auto status = fake::check_not_captured(event)) return status;
  return event->complete == event->records ? cudaSuccess : cudaErrorNotReady;
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  if (const auto status = fake::enter("cudaEventElapsedTime")) return status;
  for (cudaEvent_t event : {start, end}) {
    if (const auto status = fake::check_not_captured(event)) return status;
    if (event->records == 0 || (event->flags & cudaEventDisableTiming) != 0) {
      return fake::refuse(cudaErrorInvalidResourceHandle, "the event holds no time");
    }
    if (event->complete != event->records) {
      return fake::misuse(cudaErrorNotReady, "read the time of an event without waiting for it");
    }
  }
  const double step = fake::state().settings.event_step;
  *ms = static_cast<float>(1e3 * step * std::round((end->time - start->time) / step));
  return cudaSuccess;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int /*flags*/) {
  if (const auto status = fake::enter(__func__)) return status;
  if (const auto status = fake::check_event(event)) return status;
  if (const auto status = fake::check_stream(stream)) return status;
  if (event->capture || fake::capture_on(stream) != nullptr) {
    return fake::wait_in_capture(stream, event);
  }
  fake::settle(event->stream);  // The host's clock then stands behind the event.
  return cudaSuccess;
}
