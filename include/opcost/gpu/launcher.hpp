#pragma once

#include <cuda_runtime_api.h>

#include <concepts>
#include <cstddef>
#include <functional>
#include <opcost/core/units.hpp>
#include <opcost/gpu/memory.hpp>
#include <opcost/measure/sampling.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace opcost::gpu {

/// Puts work on the stream that it is given, and does not wait for it. It is made from a callable
/// on `(cudaStream_t)`, or on `(cudaStream_t, const operands&)` if a timer may choose its buffers.
class launcher {
 public:
  launcher() = default;

  template <std::invocable<cudaStream_t, const operands&> Launch>
    requires(!std::same_as<Launch, launcher>)
  launcher(Launch launch) : launch_(std::move(launch)), takes_operands_(true) {}

  template <std::invocable<cudaStream_t> Launch>
    requires(!std::invocable<Launch, cudaStream_t, const operands&>)
  launcher(Launch launch)
      : launch_([plain = std::move(launch)](
                    cudaStream_t stream, const operands& /*unused*/) mutable { plain(stream); }) {}

  explicit operator bool() const { return static_cast<bool>(launch_); }
  bool takes_operands() const { return takes_operands_; }

  /// A `<<<...>>>` launch returns no status, so the runtime is asked for it.
  void operator()(cudaStream_t stream, const operands& data) const {
    launch_(stream, data);
    check(cudaGetLastError(), "the timed launch");
  }

 private:
  std::function<void(cudaStream_t, const operands&)> launch_;
  bool takes_operands_ = false;
};

struct timer_options {
  /// Keeps the data out of L2: by rotating through copies of `buffers`, or else by a flush.
  bool cold_cache = false;
  /// What the launch reads and writes. It gets these, or copies of them, as its `operands`.
  std::vector<buffer> buffers{};
  /// Restores state before each call, by work on the stream. Its time is not counted.
  launcher reset{};
  /// A stream of the current device. If absent, the timer makes its own.
  std::optional<cudaStream_t> stream{};

  /// The graph timer unrolls calls until one replay takes about this long.
  duration budget = 20_ms;
  std::size_t replays = 10;
  /// Times work that cannot be captured by events, and says so, instead of throwing.
  bool fall_back_to_events = false;

  /// The warm-up and the time limit; for the event timer, also the number and length of samples.
  timing_options sampling{};

  /// If false, a cold cache comes from a flush even where there are `buffers`.
  bool rotate_buffers = true;
};

}  // namespace opcost::gpu
