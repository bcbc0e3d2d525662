#pragma once

#include <opcost/aten/detail/rules/attention.hpp>
#include <opcost/aten/detail/rules/convolution.hpp>
#include <opcost/aten/detail/rules/einsum.hpp>
#include <opcost/aten/detail/rules/elementwise.hpp>
#include <opcost/aten/detail/rules/factories.hpp>
#include <opcost/aten/detail/rules/indexing.hpp>
#include <opcost/aten/detail/rules/loss.hpp>
#include <opcost/aten/detail/rules/matmul.hpp>
#include <opcost/aten/detail/rules/movement.hpp>
#include <opcost/aten/detail/rules/normalization.hpp>
#include <opcost/aten/detail/rules/pooling.hpp>
#include <opcost/aten/detail/rules/recurrent.hpp>
#include <opcost/aten/detail/rules/reduction.hpp>
#include <opcost/aten/detail/rules/views.hpp>
#include <opcost/aten/operator_map.hpp>
#include <opcost/aten/recorded.hpp>
#include <string_view>
#include <utility>

namespace opcost::aten {

/// A new map with the built-in rules alone.
inline operator_map builtin_operators() {
  operator_map map;
  detail::add_views(map);
  detail::add_matmuls(map);
  detail::add_convolutions(map);
  detail::add_attentions(map);
  detail::add_recurrent(map);
  map.add("einsum", detail::map_einsum, role::wrapper);
  detail::add_elementwise(map);
  detail::add_reductions(map);
  detail::add_normalizations(map);
  detail::add_pooling(map);
  detail::add_movement(map);
  detail::add_factories(map);
  detail::add_indexing(map);
  detail::add_losses(map);
  return map;
}

/// The map that the trace reader and the profiler share: the built-in rules and the program's own.
inline operator_map& operators() {
  static operator_map map = builtin_operators();
  return map;
}

/// Lets a rule register itself from its own file:
///
///   const opcost::aten::rule_registration entry{"my::op", describe_my_op};
struct rule_registration {
  rule_registration(std::string_view name, rule describe, role kind = role::kernel) {
    operators().add(name, std::move(describe), kind);
  }
};

}  // namespace opcost::aten
