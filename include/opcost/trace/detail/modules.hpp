#pragma once

#include <algorithm>
#include <cstdint>
#include <opcost/trace/detail/nesting.hpp>
#include <opcost/trace/detail/phases.hpp>
#include <opcost/trace/events.hpp>
#include <string>
#include <unordered_map>
#include <vector>

namespace opcost::detail::kineto {

/// Gives each operator its module, as a path such as `ResNet_0.Sequential_1.Conv2d_7`. Backward
/// work belongs to the module whose forward operator has the same sequence number.
class module_finder {
 public:
  module_finder(trace_events& trace, const nesting<operator_event>& operators,
                const phase_finder& phases)
      : trace_(trace), operators_(operators), phases_(phases), frames_(trace.modules) {
    paths_.add("");
    if (trace.modules.empty()) return;
    name_frames();
    // An operator takes the thread's next number, but only the last to hold it makes the node.
    for (index op = 0; op < trace.operators.size(); ++op) {
      const operator_event& event = trace.operators[op];
      if (event.sequence == no_id || phases.phase_of(op) == phase::backward) continue;
      numbers& known = phases.phase_of(op) == phase::forward ? forward_ : recomputed_;
      const auto [entry, is_new] = known.try_emplace(event.sequence, maker{event.thread, outside});
      const index path = enclosing(event);
      if (path != outside || entry->second.thread == event.thread)
        entry->second = {event.thread, path};
    }
  }

  const std::string& text(index path) const { return paths_[path]; }

  index path_of(index op) const {
    if (trace_.modules.empty()) return outside;
    const index own = enclosing(trace_.operators[op]);
    const index node = phases_.node_of(op);
    if (node == no_index || (own != outside && phases_.phase_of(op) == phase::recompute))
      return own;
    // Reentrant checkpointing runs a backward pass of its own, numbered by the recomputing thread.
    const index above = operators_.parent(node);
    const bool nested = above != no_index && phases_.node_of(above) != no_index;
    const std::int64_t sequence = trace_.operators[node].sequence;
    const numbers& known = nested && recomputed_.contains(sequence) ? recomputed_ : forward_;
    const auto found = known.find(sequence);
    return found != known.end() ? found->second.path : own;
  }

 private:
  static constexpr index outside = 0;
  /// Modules below this length of path count towards their parent.
  static constexpr std::size_t longest_path = 2048;

  struct maker {
    index thread;
    index path;
  };
  using numbers = std::unordered_map<std::int64_t, maker>;

  index enclosing(const operator_event& event) const {
    const index frame = frames_.around(event.thread, event.time);
    return frame == no_index ? outside : frame_paths_[frame];
  }

  index extended(index path, std::string name) {
    if (paths_[path].size() + name.size() > longest_path) return path;
    std::replace(name.begin(), name.end(), '.', '_');
    return paths_.add(path == outside ? name : paths_[path] + '.' + name);
  }

  /// Recomputation enters a module without its ancestors. The second round places such a frame
  /// where the first round saw the same instance deepest.
  void name_frames() {
    std::unordered_map<index, index> homes;
    frame_paths_.resize(trace_.modules.size());
    for (const bool first_round : {true, false}) {
      for (index frame = 0; frame < frame_paths_.size(); ++frame) {
        const index name = trace_.modules[frame].name;
        const index parent = frames_.parent(frame);
        index& path = frame_paths_[frame];
        if (parent == no_index && !first_round) {
          path = homes[name];
        } else if (parent != no_index && trace_.modules[parent].name == name) {
          path = frame_paths_[parent];
        } else {
          path = extended(parent == no_index ? outside : frame_paths_[parent], trace_.names[name]);
        }
        if (first_round && paths_[path].size() > paths_[homes[name]].size()) homes[name] = path;
      }
    }
  }

  const trace_events& trace_;
  const nesting<operator_event>& operators_;
  const phase_finder& phases_;
  nesting<frame_event> frames_;
  text_pool paths_;
  std::vector<index> frame_paths_;
  numbers forward_, recomputed_;
};

}  // namespace opcost::detail::kineto
