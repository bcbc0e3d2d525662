#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/attention.hpp>
#include <opcost/ops/bmm.hpp>
#include <opcost/ops/collective.hpp>
#include <opcost/ops/conv.hpp>
#include <opcost/ops/einsum.hpp>
#include <opcost/ops/elementwise.hpp>
#include <opcost/ops/embedding.hpp>
#include <opcost/ops/gemm.hpp>
#include <opcost/ops/grouped_gemm.hpp>
#include <opcost/ops/linear.hpp>
#include <opcost/ops/matmul.hpp>
#include <opcost/ops/movement.hpp>
#include <opcost/ops/norm.hpp>
#include <opcost/ops/pool.hpp>
#include <opcost/ops/quantize.hpp>
#include <opcost/ops/reduction.hpp>
#include <opcost/ops/rotary_embedding.hpp>
#include <opcost/ops/routed_experts.hpp>
#include <opcost/ops/scan.hpp>
#include <opcost/ops/softmax.hpp>
#include <opcost/ops/topk.hpp>
#include <opcost/ops/varlen_attention.hpp>
#include <opcost/ops/view.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

template <class... Ops>
struct op_list {};

/// Every descriptor in its dynamic form, in the order in which `opcost cost` lists them.
using descriptor_list =
    op_list<gemm<>, gemv<>, linear<>, addmm<>, bmm<>, baddbmm<>, addbmm<>, matmul<>, product,
            einsum<>, einsum_backward<>, grouped_gemm<>, grouped_gemm_backward<>, routed_experts<>,
            routed_experts_backward<>, conv<>, conv_backward<>, attention<>, attention_backward<>,
            varlen_attention<>, varlen_attention_backward<>, gated_delta_rule<>,
            gated_delta_rule_backward<>, selective_scan<>, selective_scan_backward<>, elementwise<>,
            elementwise_backward<>, rotary_embedding<>, reduction<>, reduction_backward<>, topk<>,
            topk_backward<>, softmax<>, softmax_backward<>, layer_norm<>, layer_norm_backward<>,
            rms_norm<>, rms_norm_backward<>, batch_norm<>, batch_norm_backward<>, group_norm<>,
            group_norm_backward<>, pool<>, pool_backward<>, embedding<>, embedding_backward<>,
            copy<>, copy_backward<>, cat<>, fill<>, quantize<>, view<>, collective<>>;

namespace detail {

template <class Descriptor, class Result, class Erased, class Visit>
Result visit_as(const Erased& operation, Visit& visit) {
  return visit(*operation.template get_if<Descriptor>());
}

/// A fold, because recursion over the list would cost the compiler its length squared.
template <class Erased, class Visit, class... Listed>
auto visit_held(const Erased& operation, Visit& visit, op_list<Listed...> /*list*/) {
  using result = decltype(visit(operation));
  result (*call)(const Erased&, Visit&) = nullptr;
  const bool listed = ((call = visit_as<Listed, result, Erased, Visit>,
                        operation.template get_if<Listed>() != nullptr) ||
                       ...);
  return listed ? call(operation, visit) : visit(operation);
}

}  // namespace detail

/// Calls `visit` with the dynamic descriptor that the operator is, typed or inside an `any_op`. A
/// user's operator and a composite are passed as they came. `visit` must take every descriptor, so
/// a missing overload does not compile unless a generic one says what happens instead.
template <op Op, class Visit>
constexpr auto visit_descriptor(const Op& operation, Visit visit) {
  if constexpr (requires { operation.template get_if<product>(); }) {
    return detail::visit_held(operation, visit, descriptor_list{});
  } else if constexpr (requires { typename Op::dynamic_form; }) {
    return visit(to_dynamic(operation));
  } else {
    return visit(operation);
  }
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
