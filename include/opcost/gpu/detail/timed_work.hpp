#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <opcost/gpu/detail/device_info.hpp>
#include <opcost/gpu/detail/owners.hpp>
#include <opcost/gpu/detail/rotation.hpp>
#include <opcost/gpu/launcher.hpp>
#include <string>

namespace opcost::gpu::detail {

/// Bounds the size of a graph, and so the number of buffer sets that one can rotate through.
inline constexpr std::int64_t most_unrolled_calls = 1 << 14;

/// What both timers need around a launch: a stream, a pair of events, and a way to a cold cache.
class timed_work {
 public:
  timed_work(const launcher& launch, const timer_options& options, unsigned stream_flags)
      : launch_(launch),
        reset_(options.reset),
        cold_(options.cold_cache || options.sampling.cold_cache),
        buffers_(options.buffers) {
    check_request(options);
    // The caller's set-up may still be running on another stream, or have left an error behind.
    check(cudaDeviceSynchronize(), "work that was launched before the timer");
    forget_last_error();
    if (!options.stream) own_stream_ = make_stream(stream_flags);
    stream_ = options.stream.value_or(own_stream_.get());
    start_ = make_event();
    stop_ = make_event();
    if (!cold_) return;

    l2_bytes_ = static_cast<std::size_t>(attribute_of(current_ordinal(), cudaDevAttrL2CacheSize));
    // A reset would bring each set back into the cache just before its call.
    rotates_ = options.rotate_buffers && !buffers_.empty() && !reset_;
    if (rotates_) buffers_.grow_to(std::min(sets_for_cold(), most_unrolled_calls), stream_);
    if (!rotates_ || sets_for_cold() > 1) scratch_ = allocate(flush_bytes());
  }

  timed_work(const timed_work&) = delete;
  timed_work& operator=(const timed_work&) = delete;

  /// After an exception, work may still be running on memory that is about to be freed.
  ~timed_work() {
    static_cast<void>(cudaStreamSynchronize(stream_));
    forget_last_error();
  }

  cudaStream_t stream() const { return stream_; }
  bool cold() const { return cold_; }
  bool rotates() const { return rotates_; }
  bool resets() const { return static_cast<bool>(reset_); }
  std::int64_t sets() const { return buffers_.sets(); }

  /// So many calls in a row, each on its own set, push the first set out of L2.
  std::int64_t sets_for_cold() const { return rotates_ ? buffers_.sets_to_exceed(l2_bytes_) : 1; }

  void launch(std::int64_t call) const { launch_(stream_, buffers_.for_call(call)); }

  void reset() const {
    if (reset_) reset_(stream_, buffers_.for_call(0));
  }

  void flush() const {
    check(cudaMemsetAsync(scratch_.get(), 0, flush_bytes(), stream_), "flushing L2");
  }

  /// Whether `prepare` does anything.
  bool prepares() const { return resets() || (cold_ && !rotates_); }

  /// What must precede each call, and is not part of its time.
  void prepare() const {
    reset();
    if (cold_ && !rotates_) flush();
  }

  /// The device's time for whatever `enqueue` puts on the stream.
  duration time(const std::function<void()>& enqueue) const {
    check(cudaEventRecord(start_.get(), stream_), "cudaEventRecord");
    enqueue();
    check(cudaEventRecord(stop_.get(), stream_), "cudaEventRecord");
    // Only this wait reports a kernel's failure; reading the time may not.
    check(cudaEventSynchronize(stop_.get()), "the timed work");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "cudaEventElapsedTime");
    return duration::from_ms(milliseconds);
  }

  /// Times prepared calls that are launched in a row. Each batch goes on with the next set.
  batch_timer back_to_back() const {
    return [this, next = std::int64_t{0}](std::int64_t calls) mutable {
      return time([&] {
        for (const std::int64_t end = next + calls; next < end; ++next) {
          prepare();
          launch(next);
        }
      });
    };
  }

 private:
  /// Twice the cache, because replacement is not strictly least-recently-used.
  std::size_t flush_bytes() const { return 2 * l2_bytes_; }

  void check_request(const timer_options& options) const {
    opcost::detail::check_options(options.sampling);
    if (!launch_) throw error{"timer: there is no launch to time"};
    if (launch_.takes_operands() == options.buffers.empty()) {
      throw error{"timer: give `buffers` if, and only if, the launch takes (stream, operands)"};
    }
    device_count();
    if (!options.stream) return;
    cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
    check(cudaStreamIsCapturing(*options.stream, &status), "cudaStreamIsCapturing");
    if (status != cudaStreamCaptureStatusNone)
      throw error{"timer: the stream is already being captured"};
  }

  const launcher& launch_;
  const launcher& reset_;
  bool cold_;
  bool rotates_ = false;
  std::size_t l2_bytes_ = 0;
  owned_stream own_stream_;
  cudaStream_t stream_ = nullptr;
  owned_event start_;
  owned_event stop_;
  rotation buffers_;
  device_memory scratch_;
};

}  // namespace opcost::gpu::detail
