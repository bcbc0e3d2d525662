#pragma once

#include <opcost/ops.hpp>
#include <opcost/text/registry.hpp>
#include <opcost/workload/any_op.hpp>

namespace opcost {

namespace detail {

template <class... Ops>
registry<any_op> registry_of() {
  registry<any_op> all{"operator"};
  (all.add<Ops>(Ops::name), ...);
  return all;
}

template <class = void>
registry<any_op> registry_of_all_descriptors() {
  return registry_of<gemm<>, gemv<>, linear<>, addmm<>, bmm<>, baddbmm<>, addbmm<>, matmul<>,
                     product, grouped_gemm<>, grouped_gemm_backward<>, conv<>, conv_backward<>,
                     attention<>, attention_backward<>, elementwise<>, elementwise_backward<>,
                     reduction<>, reduction_backward<>, softmax<>, softmax_backward<>, layer_norm<>,
                     layer_norm_backward<>, rms_norm<>, rms_norm_backward<>, batch_norm<>,
                     batch_norm_backward<>, pool<>, pool_backward<>, embedding<>,
                     embedding_backward<>, copy<>, copy_backward<>, cat<>, fill<>, quantize<>,
                     view<>>();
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
