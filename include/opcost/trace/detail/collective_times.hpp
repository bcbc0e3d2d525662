#pragma once

#include <algorithm>
#include <map>
#include <opcost/trace/detail/origins.hpp>
#include <opcost/trace/events.hpp>
#include <opcost/workload/sort_rows.hpp>
#include <vector>

namespace opcost::detail::kineto {

/// When collectives run on each GPU. A kernel beside one shares its SMs and bandwidth.
class collective_times {
 public:
  collective_times(const trace_events& trace, const std::vector<origin>& origins) {
    std::vector<const gpu_event*> kernels;
    for (index i = 0; i < trace.gpu.size(); ++i) {
      if (origins[i].is_collective) kernels.push_back(&trace.gpu[i]);
    }
    sort_rows(kernels, [](auto* a, auto* b) { return a->time.start < b->time.start; });
    for (const gpu_event* kernel : kernels) {
      std::vector<interval>& spans = spans_[kernel->device];
      if (spans.empty() || spans.back().end < kernel->time.start) spans.push_back(kernel->time);
      spans.back().end = std::max(spans.back().end, kernel->time.end);
    }
  }

  /// Whether one runs at the middle of the event.
  bool beside(const gpu_event& event) const {
    const auto found = spans_.find(event.device);
    if (found == spans_.end()) return false;
    const nanoseconds middle = event.time.start + event.time.length() / 2;
    const auto next =
        std::partition_point(found->second.begin(), found->second.end(),
                             [middle](const interval& one) { return one.end <= middle; });
    return next != found->second.end() && next->start < middle;
  }

 private:
  std::map<int, std::vector<interval>> spans_;  ///< In order, and apart.
};

}  // namespace opcost::detail::kineto
