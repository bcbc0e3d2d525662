#pragma once

#include <cstddef>
#include <opcost/cpu/detail/attention.hpp>
#include <opcost/cpu/detail/conv.hpp>
#include <opcost/cpu/detail/elementwise.hpp>
#include <opcost/cpu/detail/matmul.hpp>
#include <opcost/cpu/detail/movement.hpp>
#include <opcost/cpu/detail/norm.hpp>
#include <opcost/cpu/detail/plain_loops.hpp>
#include <opcost/cpu/detail/pool.hpp>
#include <opcost/cpu/detail/reductions.hpp>
#include <opcost/reference/chain.hpp>
#include <string>
#include <vector>

namespace opcost::cpu::detail {

/// Adds oneDNN's primitives if it has them, else a loop written for the operator, else nothing.
inline bool build_tuned(plan& steps, const any_op& operation) {
  if (opcost::detail::has_empty_operand(steps.operands)) return false;
  if (const auto* op = operation.get_if<conv_backward<>>()) return build(steps, *op);
  return opcost::detail::visit_forward(operation,
                                       [&](const auto& op, [[maybe_unused]] bool is_backward) {
                                         if constexpr (requires { build_backward(steps, op); }) {
                                           if (is_backward) return build_backward(steps, op);
                                         }
                                         if constexpr (requires { build(steps, op); }) {
                                           if (!is_backward && build(steps, op)) return true;
                                         }
                                         if constexpr (requires { build_loop(steps, op); }) {
                                           if (!is_backward) return build_loop(steps, op);
                                         }
                                         return false;
                                       });
}

inline void add_operator(plan& steps, const any_op& operation) {
  const dtype type = operation.compute_type().value_or(dtype::f32);
  if (type == dtype::tf32) throw unsupported("a CPU has no tf32 arithmetic");
  try {
    if (!build_tuned(steps, operation)) build_reference_loop(steps, operation);
  } catch (const dnnl::error& problem) {
    if (problem.status == dnnl_out_of_memory) throw unsupported("it does not fit in memory");
    if (problem.status != dnnl_unimplemented && problem.status != dnnl_invalid_arguments) {
      throw system_failure(std::string{"oneDNN failed: "} + problem.what());
    }
    throw unsupported(std::string{"oneDNN has no kernel for this "} + operation.name() + " in " +
                      name_of(type) + " on this processor");
  }
}

/// Builds a chain in a plan that was made for its first step, with elementwise steps as post-ops
/// if `fuse`. Returns one operator for each group of steps that runs together.
inline std::vector<any_op> add_chain(plan& steps, const chain& linked, bool fuse) {
  const std::vector<any_op>& all = linked.steps();
  std::vector<any_op> groups;
  for (std::size_t first = 0; first < all.size();) {
    if (first > 0) steps.continue_with(operands_of(all[first]));
    steps.followers.clear();
    std::size_t end = first + 1;
    for (; fuse && end < all.size() && all[end].get_if<elementwise<>>() != nullptr; ++end) {
      steps.followers.push_back(*all[end].get_if<elementwise<>>());
    }
    add_operator(steps, all[first]);
    end -= steps.followers.size();
    if (end > first + 1) steps.set_label("post-ops");
    groups.push_back(linked.fused(first, end - first));
    first = end;
  }
  return groups;
}

}  // namespace opcost::cpu::detail
