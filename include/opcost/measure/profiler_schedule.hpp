#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <opcost/core/error.hpp>
#include <optional>
#include <utility>
#include <vector>

namespace opcost {

/// Something that is switched on for the length of a window: NVTX, Nsight, an adapter.
class window_hook {
 public:
  window_hook() = default;
  window_hook(const window_hook&) = delete;
  window_hook& operator=(const window_hook&) = delete;
  virtual ~window_hook() = default;

  /// Each `start` that returns is matched by one `stop`, in reverse order among the hooks.
  virtual void start() {}
  virtual void stop() {}

  /// Called for each step of the window, the first one too.
  virtual void begin_step(std::uint64_t /*step*/) {}

  /// Whether to call `enter` and `leave` for each scope, on the scope's own thread. A scope that
  /// outlasts the window still leaves.
  virtual bool follows_scopes() const { return false; }
  virtual void enter(const char* /*name*/) noexcept {}
  virtual void leave() noexcept {}
};

using window_hooks = std::vector<std::shared_ptr<window_hook>>;

/// Consecutive steps. The first step is number 0, and each `profiler::step()` begins the next.
struct step_window {
  static constexpr std::uint64_t forever = UINT64_MAX;

  std::uint64_t first = 0;
  std::uint64_t steps = forever;
  window_hooks hooks{};
  bool timed = true;  ///< False leaves the window to its hooks, undisturbed by our clock.
};

namespace detail {

class schedule {
 public:
  struct position {
    std::size_t window;
    std::uint64_t cycle;

    bool operator==(const position&) const = default;
  };

  schedule(std::vector<step_window> windows, std::uint64_t period)
      : windows_(std::move(windows)), period_(period) {
    for (const step_window& window : windows_) check(window);
  }

  const step_window& operator[](const position& where) const { return windows_[where.window]; }

  std::optional<position> at(std::uint64_t step) const {
    const std::uint64_t in_cycle = period_ == 0 ? step : step % period_;
    for (std::size_t i = 0; i < windows_.size(); ++i) {
      if (holds(windows_[i], in_cycle)) return position{i, period_ == 0 ? 0 : step / period_};
    }
    return std::nullopt;
  }

 private:
  static bool holds(const step_window& window, std::uint64_t step) {
    return step >= window.first && step - window.first < window.steps;
  }

  void check(const step_window& window) const {
    if (window.steps == 0) throw error("profiler: a window needs at least one step");
    const bool ends = window.steps != step_window::forever;
    if (period_ > 0 && (window.first >= period_ || (ends && window.steps > period_ - window.first)))
      throw error("profiler: every window must end within repeat_every steps");
    for (const step_window& other : windows_) {
      if (&other != &window && holds(other, window.first))
        throw error("profiler: windows must not overlap; one window can have several hooks");
    }
    for (const auto& hook : window.hooks) {
      if (!hook) throw error("profiler: a window's hook is null");
    }
  }

  std::vector<step_window> windows_;
  std::uint64_t period_;
};

}  // namespace detail

}  // namespace opcost
