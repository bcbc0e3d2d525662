#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <opcost/gpu/detail/owners.hpp>
#include <opcost/gpu/error.hpp>
#include <opcost/measure/host_timer.hpp>
#include <opcost/measure/profiler_clock.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace opcost::gpu {

namespace detail {

/// While any stream captures in the global mode, asking about an unrelated event would ruin the
/// capture, unless the thread is in the relaxed mode.
class relaxed_capture_mode {
 public:
  relaxed_capture_mode() {
    check(cudaThreadExchangeStreamCaptureMode(&mode_), "cudaThreadExchangeStreamCaptureMode");
  }
  relaxed_capture_mode(const relaxed_capture_mode&) = delete;
  relaxed_capture_mode& operator=(const relaxed_capture_mode&) = delete;
  ~relaxed_capture_mode() {
    if (cudaThreadExchangeStreamCaptureMode(&mode_) != cudaSuccess) forget_last_error();
  }

 private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// An event, and where it stands on the clock.
struct time_anchor {
  std::shared_ptr<owned_event> event;
  duration time;
};

/// Each device's first event. The host's clock places the devices against each other.
class device_origins {
 public:
  time_anchor of(int ordinal, cudaStream_t stream) {
    const std::lock_guard guard{mutex_};
    if (const auto found = origins_.find(ordinal); found != origins_.end()) return found->second;
    const time_anchor origin{std::make_shared<owned_event>(make_event()),
                             wall_clock::now() - start_};
    check(cudaEventRecord(origin.event->get(), stream), "cudaEventRecord");
    return origins_[ordinal] = origin;
  }

 private:
  std::mutex mutex_;
  std::map<int, time_anchor> origins_;
  duration start_ = wall_clock::now();
};

/// A mark is an event's place in the pool.
class event_stopwatch final : public profiler_clock::stopwatch {
 public:
  explicit event_stopwatch(device_origins& origins) : origins_(origins) {}

  mark place(stream_handle handle) override {
    auto* const stream = static_cast<cudaStream_t>(handle);
    if (captures(stream)) return no_mark;
    int ordinal = 0;
    check(cudaGetDevice(&ordinal), "cudaGetDevice");
    device_pool& pool = pools_[ordinal];
    if (!pool.anchor.event) pool.anchor = origins_.of(ordinal, stream);
    if (pool.idle.empty()) {
      events_.push_back({make_event(), &pool});
      pool.idle.reserve(events_.capacity());  // So that `release` cannot fail.
      pool.idle.push_back(events_.size() - 1);
    }
    const mark taken = pool.idle.back();
    check(cudaEventRecord(events_[taken].event.get(), stream), "cudaEventRecord");
    pool.idle.pop_back();
    return taken;
  }

  std::optional<interval> read(mark begin, mark end, bool wait) override {
    const relaxed_capture_mode relaxed;
    time_anchor& anchor = events_[begin].pool->anchor;
    cudaEvent_t first = events_[begin].event.get();
    cudaEvent_t last = events_[end].event.get();
    // `first` is ahead of `last` on one stream, but the anchor may be on another.
    if (!reached(last, wait) || !reached(anchor.event->get(), wait)) return std::nullopt;
    const duration since_anchor = between(anchor.event->get(), first);
    const interval time{anchor.time + since_anchor, between(first, last)};
    // Differences are floats: after a minute they would come in steps of 4 us.
    if (since_anchor > 1_s)
      anchor = {std::make_shared<owned_event>(std::exchange(events_[begin].event, make_event())),
                time.start};
    return time;
  }

  void release(mark used) noexcept override { events_[used].pool->idle.push_back(used); }

 private:
  struct device_pool {
    time_anchor anchor;
    std::vector<mark> idle;
  };

  struct pooled_event {
    owned_event event;
    device_pool* pool;
  };

  static bool captures(cudaStream_t stream) {
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    check(cudaStreamIsCapturing(stream, &status), "cudaStreamIsCapturing");
    return status != cudaStreamCaptureStatusNone;
  }

  static bool reached(cudaEvent_t event, bool wait) {
    const cudaError_t status = wait ? cudaEventSynchronize(event) : cudaEventQuery(event);
    if (status == cudaErrorNotReady) {
      // Only our own answer is cleared: another error there is for the program to find.
      if (cudaPeekAtLastError() == cudaErrorNotReady) forget_last_error();
      return false;
    }
    check(status, wait ? "cudaEventSynchronize" : "cudaEventQuery");
    return true;
  }

  static duration between(cudaEvent_t first, cudaEvent_t last) {
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, first, last), "cudaEventElapsedTime");
    return duration::from_ms(static_cast<double>(milliseconds));
  }

  device_origins& origins_;
  std::map<int, device_pool> pools_;
  std::vector<pooled_event> events_;
};

}  // namespace detail

/// Times each operator by two pooled CUDA events on its stream, which must belong to the current
/// device. Events that the device has passed are read and used again without waiting. A time
/// includes any gap in which the stream waited for the host to launch the work.
class event_clock final : public profiler_clock {
 public:
  std::string name() const override { return "CUDA events"; }
  std::size_t calls_per_poll() const override { return 128; }
  std::unique_ptr<stopwatch> make_stopwatch() override {
    return std::make_unique<detail::event_stopwatch>(origins_);
  }

 private:
  detail::device_origins origins_;
};

}  // namespace opcost::gpu
