#pragma once

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <opcost/profiler/recording.hpp>
#include <opcost/report/json.hpp>
#include <opcost/text/strings.hpp>
#include <opcost/workload/sort_rows.hpp>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace opcost {

namespace detail {

/// A box in a trace viewer. Times are whole nanoseconds, so that rounding cannot push a box out of
/// the one around it.
struct trace_slice {
  std::size_t lane;
  std::int64_t start;
  std::int64_t end;
  std::size_t depth;  ///< The length of a module's path; SIZE_MAX for an operator.
  const timed_call* call;
};

/// Lays calls out in one lane per thread and stream. A module is not timed itself: in each lane it
/// reaches from its first operator to its last.
class trace_layout {
 public:
  explicit trace_layout(const recording& run) {
    duration origin = run.timeline.empty() ? duration{} : run.timeline.front().start;
    for (const timed_call& call : run.timeline) origin = std::min(origin, call.start);
    const timed_call* previous = nullptr;
    for (const timed_call& call : run.timeline) {
      const std::string& path = run.records.at(call.record).path;
      const bool same_thread = previous != nullptr && previous->thread == call.thread;
      keep_modules(path, same_thread ? run.records[previous->record].path : "", call.continued);
      add(call, origin);
      previous = &call;
    }
    sort_rows(slices, [](const trace_slice& a, const trace_slice& b) {
      return std::tie(a.lane, a.start, b.end, a.depth) < std::tie(b.lane, b.start, a.end, b.depth);
    });
  }

  std::vector<trace_slice> slices;  ///< Each before those inside it.
  std::map<std::pair<std::size_t, std::uintptr_t>, std::size_t> lanes;  ///< By thread and stream.

 private:
  struct open_module {
    std::size_t length;
    std::map<std::size_t, std::size_t> slice_in_lane{};
  };

  void keep_modules(const std::string& path, const std::string& earlier, std::size_t continued) {
    std::erase_if(open_, [&](const open_module& module) {
      const std::size_t length = module.length;
      return length > std::min(continued, path.size()) ||
             path.compare(0, length, earlier, 0, length) != 0 ||
             (length < path.size() && path[length] != '.');
    });
    for (std::size_t end = open_.empty() ? 0 : open_.back().length; end < path.size();) {
      end = std::min(path.find('.', end + 1), path.size());
      open_.push_back({end});
    }
  }

  void add(const timed_call& call, duration origin) {
    const std::size_t lane =
        lanes.try_emplace({call.thread, call.stream}, lanes.size()).first->second;
    // A device's clock is coarse enough for neighbours to overlap, and Perfetto drops those.
    const std::int64_t start = std::max(nanoseconds(call.start - origin), lane_ends_[lane]);
    const std::int64_t end = lane_ends_[lane] = start + nanoseconds(call.length);
    for (open_module& module : open_) {
      const auto [entry, is_new] = module.slice_in_lane.try_emplace(lane, slices.size());
      if (is_new) slices.push_back({lane, start, end, module.length, &call});
      slices[entry->second].end = end;
    }
    slices.push_back({lane, start, end, SIZE_MAX, &call});
  }

  static std::int64_t nanoseconds(duration time) { return std::llround(time.seconds * 1e9); }

  std::vector<open_module> open_;
  std::map<std::size_t, std::int64_t> lane_ends_;
};

/// The members that all the calls of one record share, up to the last of their `args`.
inline std::string operator_members(const record& entry, const std::optional<device>& target) {
  json args = json::object().set("path", entry.path).set("phase", entry.phase);
  if (entry.op.get_if<other_shapes>() == nullptr) {
    const cost work = entry.op.cost();
    args.set("descriptor", entry.op.description());
    args.set("flops", work.flops).set("bytes", work.traffic()).set("exact", work.exact);
    if (const maybe<bound> floor = target ? roofline(entry.op, *target) : maybe<bound>{})
      args.set("bound_us", floor->time);
  }
  std::string members = args.one_line();
  members.pop_back();
  return fmt::format(R"("cat": "operator", "name": {}, "args": {})",
                     json_string(name_with_shape(entry)), members);
}

}  // namespace detail

/// The timeline in Chrome's trace event format, which Perfetto and chrome://tracing open.
inline std::string to_chrome_trace(const recording& run) {
  const detail::trace_layout layout{run};
  std::string out = fmt::format(
      "{{\"displayTimeUnit\": \"ns\", \"otherData\": {}, \"traceEvents\": [\n"
      R"({{"ph": "M", "pid": 1, "tid": 0, "name": "process_name", "args": {{"name": "opcost"}}}})",
      json::object()
          .set("clock", run.clock)
          .set("notes", detail::join(run.notes, "; "))
          .one_line());
  for (const auto& [owner, lane] : layout.lanes) {
    const std::string stream = owner.second == 0 ? "" : fmt::format(", stream {:#x}", owner.second);
    out += fmt::format(
        ",\n"
        R"({{"ph": "M", "pid": 1, "tid": {}, "name": "thread_name", )"
        R"("args": {{"name": "thread {}{}"}}}})",
        lane + 1, owner.first, stream);
  }
  std::vector<std::string> members(run.records.size());
  for (const detail::trace_slice& slice : layout.slices) {
    const record& entry = run.records[slice.call->record];
    const std::int64_t length = slice.end - slice.start;
    out += fmt::format(
        ",\n"
        R"({{"ph": "X", "pid": 1, "tid": {}, "ts": {}.{:03}, "dur": {}.{:03}, )",
        slice.lane + 1, slice.start / 1000, slice.start % 1000, length / 1000, length % 1000);
    if (slice.depth != SIZE_MAX) {
      out += R"("cat": "module", "name": )" + json_string(entry.path.substr(0, slice.depth)) + "}";
      continue;
    }
    std::string& shared = members[slice.call->record];
    if (shared.empty()) shared = detail::operator_members(entry, run.target);
    out += fmt::format(R"({}, "step": {}}}}})", shared, slice.call->step);
  }
  return out + "\n]}\n";
}

}  // namespace opcost
