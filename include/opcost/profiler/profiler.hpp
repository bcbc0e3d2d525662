#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <opcost/measure/host_timer.hpp>
#include <opcost/measure/profiler_clock.hpp>
#include <opcost/measure/profiler_schedule.hpp>
#include <opcost/profiler/detail/host_clock.hpp>
#include <opcost/profiler/detail/profiler_session.hpp>
#include <opcost/profiler/recording.hpp>
#include <opcost/profiler/scopes.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace opcost {

struct profiler_options {
  /// Whose roofline the operators are held against. Without one they are ranked by time.
  std::optional<device> target{};
  /// The host's wall clock if null. Work on CUDA streams needs `gpu::event_clock`.
  std::shared_ptr<profiler_clock> clock{};
  /// By default, one that is open from start to end.
  std::vector<step_window> windows{step_window{}};
  /// If not 0, the windows come round again after this many steps.
  std::uint64_t repeat_every = 0;
  /// Per thread, the number of different operators at different paths that are kept apart.
  /// Later ones are still counted, by name.
  std::size_t max_shapes = 50'000;
  /// The calls that are also kept one by one, for the Chrome trace.
  std::size_t max_timeline_calls = 100'000;
};

namespace detail {

inline void append_notes(std::vector<std::string>& notes, const omissions& left_out) {
  const auto note = [&](std::uint64_t calls, const std::string& text) {
    if (calls > 0)
      notes.push_back(std::to_string(calls) + (calls == 1 ? " call " : " calls ") + text);
  };
  note(left_out.interrupted, "ended in an exception: not counted");
  note(left_out.not_run, "went into a graph capture and did not run: not counted");
  note(left_out.still_open, "had not returned at the time of the report: not counted");
  note(left_out.untimed, "could not be timed: " + (left_out.clock_error.empty()
                                                       ? "a graph capture began inside the scope"
                                                       : left_out.clock_error));
  note(left_out.merged, "came after max_shapes was reached: counted by name, as other_shapes");
  note(left_out.off_timeline, "came after max_timeline_calls: in the totals, but not in the trace");
  if (left_out.paths_overflowed)
    notes.emplace_back(
        "modules that came after max_shapes was reached count towards their parents");
  if (left_out.streams_on_host && std::count(notes.begin(), notes.end(), launches_only) == 0)
    notes.emplace_back(launches_only);
}

}  // namespace detail

/// Records the scopes of every thread while one of its windows is open. A program has one at a
/// time. Nothing waits for the device until `snapshot` or `finish`.
class profiler {
 public:
  explicit profiler(profiler_options options = {})
      : schedule_(std::move(options.windows), options.repeat_every), target_(options.target) {
    detail::session_state& shared = session_.shared;
    shared.on_host = options.clock == nullptr;
    shared.clock = shared.on_host ? std::make_shared<detail::host_clock>() : options.clock;
    shared.max_shapes = std::min<std::size_t>(options.max_shapes, INT32_MAX / 4);
    shared.timeline_room =
        static_cast<std::int64_t>(std::min<std::size_t>(options.max_timeline_calls, INT64_MAX));
    claim();
    try {
      follow_schedule();
    } catch (...) {
      release();
      throw;
    }
  }

  profiler(const profiler&) = delete;
  profiler& operator=(const profiler&) = delete;
  ~profiler() { release(); }

  /// Ends one step and begins the next, which may close or open a window. If a hook cannot start,
  /// its error is passed on and the window stays closed for this step.
  void step() {
    const std::lock_guard guard{control_};
    if (result_) return;
    if (opened_at_) ++steps_;
    session_.shared.step.fetch_add(1, std::memory_order_relaxed);
    follow_schedule();
  }

  std::uint64_t current_step() const { return session_.shared.step.load(); }

  bool finished() {
    const std::lock_guard guard{control_};
    return result_.has_value();
  }

  /// What has been recorded so far. It waits for the device, and profiling goes on.
  recording snapshot() {
    const std::lock_guard guard{control_};
    return result_ ? *result_ : collect();
  }

  /// Unhooks everything, waits for the device, and returns the recording, the same one each time.
  recording finish() {
    const std::lock_guard guard{control_};
    if (!result_) {
      close_window();
      result_ = collect();
      release();
    }
    return *result_;
  }

 private:
  void claim() {
    auto& global = detail::the_profiler;
    const std::lock_guard guard{global.mutex};
    if (global.session != nullptr) throw error("profiler: another one is running; finish it first");
    global.session = &session_;
    session_.shared.id = ++global.sessions_begun;
  }

  void release() noexcept {
    close_window();
    auto& global = detail::the_profiler;
    const std::lock_guard guard{global.mutex};
    if (global.session == &session_) global.session = nullptr;
    for (const auto& slot : session_.slots) {
      const std::lock_guard slot_guard{slot->lock};
      slot->log.reset();
    }
    session_.slots.clear();
    session_.shared.clock.reset();
  }

  void follow_schedule() {
    const std::uint64_t now = current_step();
    const auto wanted = schedule_.at(now);
    if (wanted != open_) {
      close_window();
      if (wanted) open_window(*wanted);
    }
    for (const auto& hook : started_) hook->begin_step(now);
  }

  void open_window(const detail::schedule::position& where) {
    const step_window& window = schedule_[where];
    window_hooks followers;
    started_.reserve(window.hooks.size());
    try {
      for (const auto& hook : window.hooks) {
        hook->start();
        started_.push_back(hook);
        if (hook->follows_scopes()) followers.push_back(hook);
      }
    } catch (...) {
      stop_hooks();
      throw;
    }
    open_ = where;
    if (!followers.empty()) set_followers(std::make_shared<const window_hooks>(followers));
    if (!window.timed) return;
    opened_at_ = wall_clock::now();
    ever_timed_ = true;
    detail::the_profiler.timing = session_.shared.id;
  }

  void close_window() noexcept {
    if (!std::exchange(open_, std::nullopt)) return;
    detail::the_profiler.timing = 0;
    set_followers(nullptr);
    elapsed_ = elapsed();
    opened_at_.reset();
    stop_hooks();
  }

  void stop_hooks() noexcept {
    for (; !started_.empty(); started_.pop_back()) {
      try {
        started_.back()->stop();
      } catch (const std::exception& problem) {
        detail::add_profiler_note(std::string{"a hook did not stop: "} + problem.what());
      }
    }
  }

  static void set_followers(std::shared_ptr<const window_hooks> hooks) {
    auto& global = detail::the_profiler;
    const std::lock_guard guard{global.mutex};
    global.following = hooks != nullptr;
    global.followers = std::move(hooks);
  }

  duration elapsed() const {
    return opened_at_ ? elapsed_ + (wall_clock::now() - *opened_at_) : elapsed_;
  }

  recording collect() {
    recording run{.steps = steps_,
                  .elapsed = elapsed(),
                  .clock = session_.shared.clock->name(),
                  .target = target_};
    const bool aims_at_gpu = target_ && target_->vendor == vendor::nvidia;
    detail::omissions left_out{.streams_on_host = aims_at_gpu && session_.shared.on_host};
    const std::lock_guard guard{detail::the_profiler.mutex};
    for (std::size_t thread = 0; thread < session_.slots.size(); ++thread) {
      detail::log_slot& slot = *session_.slots[thread];
      const std::lock_guard slot_guard{slot.lock};
      slot.log->report_to(run, thread, left_out);
    }
    run.notes = session_.notes;
    detail::append_notes(run.notes, left_out);
    if (!ever_timed_) {
      run.notes.push_back("no timed window opened in steps 0 to " + std::to_string(current_step()) +
                          "; is step() being called?");
    }
    return run;
  }

  detail::schedule schedule_;
  std::optional<device> target_;
  detail::profiler_session session_;
  std::mutex control_;
  std::optional<detail::schedule::position> open_;
  window_hooks started_;
  std::optional<duration> opened_at_;  ///< Set while a timed window is open.
  duration elapsed_{};
  std::uint64_t steps_ = 0;
  bool ever_timed_ = false;
  std::optional<recording> result_;
};

}  // namespace opcost
