#pragma once

#include <opcost/ops.hpp>
#include <opcost/text/registry.hpp>
#include <opcost/workload/any_op.hpp>

namespace opcost {

namespace detail {

template <class... Ops>
registry<any_op> registry_of(op_list<Ops...> /*list*/) {
  registry<any_op> all{"operator"};
  (all.add<Ops>(Ops::name), ...);
  return all;
}

template <class = void>
registry<any_op> registry_of_all_descriptors() {
  return registry_of(descriptor_list{});
}

#ifdef OPCOST_PRECOMPILED
extern template registry<any_op> registry_of_all_descriptors();
#endif

}  // namespace detail

/// Every descriptor by name, to which a program may add its own:
///
///   descriptors().make("gemm", parse_settings({"m=13", "n=17", "k=53", "dtype=bf16"}))
inline registry<any_op>& descriptors() {
  static registry<any_op> all = detail::registry_of_all_descriptors();
  return all;
}

}  // namespace opcost
