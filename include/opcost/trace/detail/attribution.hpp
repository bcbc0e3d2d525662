#pragma once

#include <algorithm>
#include <opcost/trace/detail/call_costs.hpp>
#include <opcost/trace/detail/names.hpp>
#include <opcost/trace/detail/nesting.hpp>
#include <opcost/trace/events.hpp>
#include <string>
#include <unordered_map>
#include <vector>

namespace opcost::detail::kineto {

/// Where a kernel, a copy or a fill came from.
struct origin {
  const launch_event* launch = nullptr;
  index op = no_index;  ///< The innermost operator around the launch.
  bool is_collective = false;
};

/// Links kernels to operators, and picks the one level of each nest of operators that counts.
class attribution {
 public:
  attribution(trace_events& trace, const nesting<operator_event>& tree, call_costs& costs)
      : trace_(trace), tree_(tree), costs_(costs), marks_(trace.operators.size()) {
    std::stable_sort(
        trace.launches.begin(), trace.launches.end(),
        [](const launch_event& a, const launch_event& b) { return a.correlation < b.correlation; });
    find_origins();
    find_handlers();
    for (auto op = static_cast<index>(marks_.size()); op-- > 0;) judge(op);
    owners_.reserve(marks_.size());
    for (index op = 0; op < marks_.size(); ++op) {
      const index outer = tree.parent(op) == no_index ? no_index : owners_[tree.parent(op)];
      owners_.push_back(outer == no_index && marks_[op].works ? op : outer);
    }
  }

  /// One for each of `trace_events::gpu`.
  const std::vector<origin>& origins() const { return origins_; }

  /// The counted operator that `op` is, or is a part of; `no_index` if there is none.
  index owner_of(index op) const { return owners_[op]; }

  bool holds_counted_work(index op) const { return marks_[op].holds_work; }

  /// Whether anything inside shows that it got past autograd's bookkeeping.
  bool shows_activity(index op) const { return marks_[op].active; }

 private:
  struct marks {
    bool launches : 1;  ///< A kernel, itself.
    bool holds_kernels : 1;
    bool holds_work : 1;
    bool holds_costed_work : 1;
    bool holds_matrix_work : 1;
    bool holds_twin : 1;
    bool is_twin : 1;
    bool calls_handler : 1;  ///< Directly, and so does not run as it was recorded.
    bool holds_handler : 1;
    bool in_handler : 1;
    bool holds_new_empty : 1;
    bool active : 1;
    bool works : 1;
  };

  /// Only `correlation` leads to the launch in every version; `External id` does not.
  const launch_event* launch_of(const gpu_event& event) const {
    const auto found = std::partition_point(
        trace_.launches.begin(), trace_.launches.end(),
        [&](const launch_event& launch) { return launch.correlation < event.correlation; });
    const bool matches = found != trace_.launches.end() && found->correlation == event.correlation;
    return matches && event.correlation != no_id ? &*found : nullptr;
  }

  void find_origins() {
    std::vector<bool> collective_kernels, collective_operators;
    for (index name = 0; name < trace_.names.size(); ++name) {
      collective_kernels.push_back(is_collective_kernel(trace_.names[name]));
      collective_operators.push_back(is_collective_operator(trace_.names[name]));
    }
    origins_.reserve(trace_.gpu.size());
    for (const gpu_event& event : trace_.gpu) {
      origin& from = origins_.emplace_back(origin{launch_of(event)});
      if (from.launch != nullptr) from.op = tree_.around(from.launch->thread, from.launch->time);
      if (!event.is_kernel) continue;
      from.is_collective =
          event.names_collective || collective_kernels[event.name] ||
          (from.op != no_index &&
           collective_operators[trace_.calls[trace_.operators[from.op].call].name]);
      if (from.op != no_index && !from.is_collective) marks_[from.op].launches = true;
    }
  }

  void find_handlers() {
    for (index op = 0; op < marks_.size(); ++op) {
      const index parent = tree_.parent(op);
      if (parent == no_index) continue;
      const bool is_handler = is_python_handler(trace_.name_of(trace_.operators[op]));
      if (is_handler) marks_[parent].calls_handler = marks_[parent].holds_handler = true;
      marks_[op].in_handler = is_handler || marks_[parent].in_handler;
    }
  }

  const call_cost& cost_of(index op) { return costs_[costs_.plain(trace_.operators[op].call)]; }

  double matrix_flops_of(index op) {
    const call_cost& own = cost_of(op);
    return own.is_matrix_work() ? own.op->cost().flops.to_double() : 0;
  }

  /// `inside` is the matrix FLOPs that would count if `op` did not.
  bool does_the_work(index op, double inside) {
    const marks& own = marks_[op];
    const aten::role role = costs_.role_of(trace_.operators[op].call);
    // To learn a result's shape, a handler runs the operator on fake tensors, which only allocates.
    if (own.in_handler && own.holds_new_empty && !own.holds_kernels) return false;
    // A wrapper stands in for children that are unknown or were not recorded.
    if (role == aten::role::wrapper) {
      return !own.holds_work &&
             (own.holds_kernels || (cost_of(op).is_matrix_work() && !own.holds_handler));
    }
    if (role != aten::role::kernel) return false;
    if (own.holds_matrix_work && !cost_of(op).is_matrix_work()) return false;
    if (own.launches) return true;
    // Under autocast, and throughout the oldest traces, an operator holds itself: the inner ran.
    if (own.holds_twin) return false;
    // A `DTensor` has the shape of all its shards together, and the operators inside that of one.
    if (own.calls_handler) {
      return own.holds_kernels &&
             !(cost_of(op).is_matrix_work() ? own.holds_matrix_work : own.holds_work);
    }
    // Under `vmap` it has the shapes of one sample, and those inside have the whole batch's.
    const bool is_product = cost_of(op).op && cost_of(op).op->family() == family::matmul;
    if ((own.is_twin || is_product) && inside > matrix_flops_of(op)) return false;
    // Older traces lack the sizes of `zeros`, say, but have those of the `fill_` inside it.
    return !(own.holds_kernels && own.holds_costed_work && !cost_of(op).op);
  }

  /// Children have been judged before their parent.
  void judge(index op) {
    marks& own = marks_[op];
    own.holds_kernels = own.holds_kernels || own.launches;
    own.active = own.active || own.launches;
    const index parent = tree_.parent(op);
    const std::string& name = trace_.name_of(trace_.operators[op]);
    own.is_twin = parent != no_index && name == trace_.name_of(trace_.operators[parent]);
    double inside = 0;
    if (own.holds_matrix_work) inside = flops_inside_.extract(op).mapped();
    own.works = does_the_work(op, inside);

    if (parent == no_index) return;
    marks& outer = marks_[parent];
    if (own.is_twin || is_quantised_product(name)) outer.holds_twin = true;
    if (own.holds_handler) outer.holds_handler = true;
    if (own.holds_new_empty || name == "aten::new_empty") outer.holds_new_empty = true;
    if (own.holds_kernels) outer.holds_kernels = true;
    if (own.holds_work || own.works) outer.holds_work = true;
    if (own.holds_costed_work || (own.works && cost_of(op).op)) outer.holds_costed_work = true;
    if (own.holds_matrix_work || (own.works && cost_of(op).is_matrix_work())) {
      outer.holds_matrix_work = true;
      flops_inside_[parent] += own.works ? matrix_flops_of(op) : inside;
    }
    if (!name.ends_with("detach")) outer.active = true;
  }

  const trace_events& trace_;
  const nesting<operator_event>& tree_;
  call_costs& costs_;
  std::vector<marks> marks_;
  std::vector<origin> origins_;
  std::vector<index> owners_;
  std::unordered_map<index, double> flops_inside_;  ///< Only of operators not yet judged.
};

}  // namespace opcost::detail::kineto
