#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <opcost/trace/summary.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace opcost::detail::kineto {

using nanoseconds = std::int64_t;  ///< Times since 1970 pass 2^53, so a double would round them.
using index = std::uint32_t;
inline constexpr index no_index = UINT32_MAX;
inline constexpr std::int64_t no_id = -1;

/// Keeps each distinct text once, and numbers them in the order of arrival.
class text_pool {
 public:
  text_pool() = default;
  text_pool(text_pool&&) = default;  // A copy's keys would point into the original.
  text_pool& operator=(text_pool&&) = default;

  index add(std::string_view text) {
    if (const auto found = indices_.find(text); found != indices_.end()) return found->second;
    const index next = size();
    indices_.emplace(texts_.emplace_back(text), next);
    return next;
  }

  const std::string& operator[](index which) const { return texts_[which]; }
  index size() const { return static_cast<index>(indices_.size()); }

 private:
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, index> indices_;
};

struct interval {
  nanoseconds start = 0;
  nanoseconds end = 0;

  nanoseconds length() const { return end - start; }
  bool holds(const interval& other) const { return start <= other.start && other.end <= end; }
};

inline duration to_duration(nanoseconds time) { return {static_cast<double>(time) / 1e9}; }

struct operator_event {
  interval time;
  std::int64_t sequence = no_id;  ///< Autograd's number, shared by an operator and its gradient.
  index thread = 0;
  index call = 0;                     ///< In `trace_events::calls`.
  index order = 0;                    ///< Smaller for the outer of two operators with equal times.
  bool names_forward_thread = false;  ///< As only a backward node does.
};

/// Any call of the runtime or the driver. Whether it launched something shows only later.
struct launch_event {
  interval time;
  std::int64_t correlation = no_id;
  index thread = 0;
  bool replays_graph = false;
};

struct gpu_event {
  interval time;
  std::int64_t correlation = no_id;
  index name = 0;
  int device = 0;
  bool is_kernel = true;  ///< Otherwise a copy or a fill.
  bool names_collective = false;
};

/// A module's call, or a step.
struct frame_event {
  interval time;
  index thread = 0;
  index name = 0;
};

/// An operator's name and arguments. Most repeat, and each distinct one is kept and costed once.
struct call_text {
  index name = 0;
  index arguments = 0;  ///< In `trace_events::arguments`: dims, strides, types and values, each as
                        ///< JSON and a NUL.
};

/// What the analysis needs of a trace: a few dozen bytes for each operator, launch and kernel.
struct trace_events {
  std::string file;
  std::optional<std::int64_t> rank;
  std::vector<traced_device> devices;

  text_pool names;
  text_pool arguments;
  std::vector<call_text> calls;
  std::vector<operator_event> operators;
  std::vector<launch_event> launches;
  std::vector<gpu_event> gpu;
  std::vector<frame_event> modules;
  std::vector<frame_event> steps;

  std::uint64_t events = 0;
  std::uint64_t without_times = 0;  ///< Left out, for a missing or impossible `ts` or `dur`.
  std::uint64_t mended = 0;
  std::uint64_t first_mended_at = 0;
  std::optional<std::uint64_t> cut_at;

  const std::string& name_of(const operator_event& event) const {
    return names[calls[event.call].name];
  }
};

}  // namespace opcost::detail::kineto
