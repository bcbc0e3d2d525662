#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <opcost/measure/profiler_clock.hpp>
#include <opcost/profiler/detail/call_sites.hpp>
#include <opcost/profiler/detail/host_clock.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opcost::detail {

/// What all the threads of one profiler share.
struct session_state {
  std::uint64_t id = 0;
  std::shared_ptr<profiler_clock> clock{};
  bool on_host = false;  ///< `clock` is a `host_clock`, which is read without virtual calls.
  std::size_t max_shapes = 0;
  std::atomic<std::int64_t> timeline_room{};
  std::atomic<std::uint64_t> step{};
};

/// Calls that a recording does not show in full.
struct omissions {
  std::uint64_t interrupted = 0;
  std::uint64_t not_run = 0;
  std::uint64_t untimed = 0;
  std::uint64_t still_open = 0;
  std::uint64_t merged = 0;
  std::uint64_t off_timeline = 0;
  bool paths_overflowed = false;
  bool streams_on_host = false;  ///< The host's clock timed work that was only queued.
  std::string clock_error{};     ///< The first one.
};

/// How an open call ends.
enum class verdict : unsigned char {
  counts,       ///< It is counted, and the calls nested in it are not.
  passes_on,    ///< It only called others, which are counted.
  interrupted,  ///< An exception ended it, so its work was not done.
};

/// One thread's calls: first a queue of those whose time is not read yet, then totals.
class thread_log {
 public:
  using call_id = std::uint64_t;

  explicit thread_log(session_state& shared)
      : shared_(shared),
        watch_(shared.clock->make_stopwatch()),
        host_(shared.on_host ? static_cast<host_clock::watch*>(watch_.get()) : nullptr),
        poll_after_(shared.clock->calls_per_poll()),
        paths_(shared.id, shared.max_shapes),
        sites_(shared.max_shapes) {}

  /// `site_of(sites, path)` runs before the clock starts, and may leave the site for `describe`.
  template <class SiteOf>
  OPCOST_HOT call_id open(module_frame* module, stream_handle stream, SiteOf site_of) {
    const module_paths::place where = paths_.locate(module);
    queue_.emplace_back(site_of(sites_, where.path), where, stream,
                        shared_.step.load(std::memory_order_relaxed));
    ++open_calls_;
    call& entry = queue_.back();
    entry.begin = place(entry);
    return next_id_++;
  }

  template <op Op>
  void describe(call_id id, phase pass, std::string_view name, const Op& operation) {
    call& entry = queue_[id - first_id_];
    entry.site = sites_.find(entry.where.path, pass, name, operation);
  }

  template <op Op>
  void describe_again(call_id id, const Op& operation) {
    call& entry = queue_[id - first_id_];
    entry.site = sites_.find_beside(entry.site, operation);
  }

  void stop_clock(call_id id) noexcept {
    call& entry = queue_[id - first_id_];
    if (!std::exchange(entry.stopped, true) && entry.begin != stopwatch::no_mark)
      entry.end = place(entry);
  }

  OPCOST_HOT void close(call_id id, verdict outcome) noexcept {
    if (host_ == nullptr || outcome != verdict::counts || next_id_ != first_id_ + 1)
      return close_in_queue(id, outcome);
    // The usual case on the host: a call on its own, whose time is known at once.
    const call& entry = queue_.front();
    const stopwatch::mark end = entry.stopped ? entry.end : host_->now();
    note_modules_left(entry);
    add_timed(entry, host_clock::watch::between(entry.begin, end));
    queue_.pop_back();
    ++first_id_;
    --open_calls_;
  }

  /// Waits for the calls that have ended.
  void report_to(recording& run, std::size_t thread, omissions& total) {
    drain(true);
    const std::vector<std::size_t> places = sites_.append_to(run.records, paths_);
    for (timed_call entry : timeline_) {
      entry.record = places[entry.record];
      entry.thread = thread;
      run.timeline.push_back(entry);
    }
    total.interrupted += left_out_.interrupted;
    total.not_run += left_out_.not_run;
    total.untimed += left_out_.untimed;
    total.off_timeline += left_out_.off_timeline;
    total.still_open += open_calls_;
    total.merged += sites_.merged_calls();
    total.paths_overflowed = total.paths_overflowed || paths_.overflowed();
    total.streams_on_host = total.streams_on_host || (host_ != nullptr && met_stream_);
    if (total.clock_error.empty()) total.clock_error = left_out_.clock_error;
  }

 private:
  using stopwatch = profiler_clock::stopwatch;

  enum class stage : unsigned char { open, ended, retired };

  struct call {
    call(call_sites::handle what, module_paths::place inside, stream_handle on, std::uint64_t when)
        : site(std::move(what)), where(inside), stream(on), step(when) {}

    call_sites::handle site;
    module_paths::place where;
    stream_handle stream;
    std::uint64_t step;
    stopwatch::mark begin = stopwatch::no_mark;
    stopwatch::mark end = stopwatch::no_mark;
    stage state = stage::open;
    bool stopped = false;
    bool clock_failed = false;
  };

  [[gnu::noinline]] void close_in_queue(call_id id, verdict outcome) noexcept {
    const std::size_t at = id - first_id_;
    if (outcome == verdict::counts) {
      stop_clock(id);
      queue_[at].state = stage::ended;
      for (std::size_t i = at + 1; i < queue_.size(); ++i) {
        if (queue_[i].state == stage::ended) retire(queue_[i]);
      }
    } else {
      retire(queue_[at]);
      if (outcome == verdict::interrupted) ++left_out_.interrupted;
    }
    if (--open_calls_ == 0 && ++since_poll_ >= poll_after_) drain(false);
  }

  OPCOST_HOT stopwatch::mark place(call& entry) noexcept {
    if (host_ != nullptr) return host_->now();
    try {
      return watch_->place(entry.stream);
    } catch (const std::exception& problem) {
      note_failure(entry, problem);
      return stopwatch::no_mark;
    }
  }

  OPCOST_COLD void note_failure(call& entry, const std::exception& problem) {
    entry.clock_failed = true;
    if (left_out_.clock_error.empty()) left_out_.clock_error = problem.what();
  }

  void retire(call& entry) noexcept {
    if (entry.begin != stopwatch::no_mark) watch_->release(entry.begin);
    if (entry.end != stopwatch::no_mark) watch_->release(entry.end);
    entry.state = stage::retired;
  }

  /// Moves calls to the totals. Without `wait` it stops at the first that is still running. Those
  /// inside an open call stay, since it may yet count in their place.
  void drain(bool wait) noexcept {
    since_poll_ = 0;
    std::size_t retired = 0;
    for (; retired < queue_.size() && queue_[retired].state != stage::open; ++retired) {
      call& entry = queue_[retired];
      note_modules_left(entry);
      if (entry.state == stage::ended && !add_to_totals(entry, wait)) break;
    }
    queue_.erase(queue_.begin(), queue_.begin() + static_cast<std::ptrdiff_t>(retired));
    first_id_ += retired;
  }

  bool add_to_totals(call& entry, bool wait) {
    std::optional<stopwatch::interval> time;
    if (entry.end != stopwatch::no_mark) {
      try {
        time = watch_->read(entry.begin, entry.end, wait);
        if (!time) return false;
      } catch (const std::exception& problem) {
        note_failure(entry, problem);
      }
    }
    if (time) {
      add_timed(entry, *time);
    } else if (entry.begin != stopwatch::no_mark || entry.clock_failed) {
      sites_.add(entry.site, std::nullopt);
      ++left_out_.untimed;
    } else {
      ++left_out_.not_run;
    }
    retire(entry);
    return true;
  }

  OPCOST_HOT void note_modules_left(const call& entry) {
    continued_ = std::min(continued_, paths_.text(entry.where.known).size());
  }

  OPCOST_HOT void add_timed(const call& entry, const stopwatch::interval& time) {
    sites_.add(entry.site, time.length);
    if (entry.stream != nullptr) met_stream_ = true;
    std::atomic<std::int64_t>& room = shared_.timeline_room;
    // Reading first keeps threads from fighting over the counter once it has run out.
    if (room.load(std::memory_order_relaxed) <= 0 ||
        room.fetch_sub(1, std::memory_order_relaxed) <= 0) {
      ++left_out_.off_timeline;
      return;
    }
    timeline_.push_back({entry.site.site, 0, reinterpret_cast<std::uintptr_t>(entry.stream),
                         entry.step, time.start, time.length, std::exchange(continued_, SIZE_MAX)});
  }

  session_state& shared_;
  std::unique_ptr<stopwatch> watch_;
  const host_clock::watch* host_;
  std::size_t poll_after_;
  std::size_t since_poll_ = 0;
  module_paths paths_;
  call_sites sites_;
  std::vector<call> queue_;  ///< In the order in which they began.
  call_id first_id_ = 0;
  call_id next_id_ = 0;
  std::size_t open_calls_ = 0;
  std::vector<timed_call> timeline_;  ///< Here `record` holds the site's number.
  std::size_t continued_ = 0;
  bool met_stream_ = false;
  omissions left_out_;
};

}  // namespace opcost::detail
