#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/detail/multiplication.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/grouped_gemm.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/ops/pointwise.hpp>
#include <opcost/ops/topk.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// One device's share of a layer of routed experts. From x [tokens, hidden] and the router's scores
/// [tokens, experts], it picks each token's `top_k` experts, runs the feed-forward blocks of those
/// that it holds, and adds up their results, weighted by a softmax of the picked scores. The
/// router's own product, shared experts and communication are other operators.
///
/// Give `local_rows` and `local_experts` where the routing is known. Otherwise they are those
/// expected under uniform routing, and the cost is marked inexact unless they are certain.
template <element T = dynamic, element Weight = T>
struct routed_experts {
  dim tokens, hidden;
  dim width;    ///< Of an expert on this device, so already divided by any tensor parallelism.
  dim experts;  ///< On all devices together.
  dim top_k;
  bool gated = true;  ///< down(activation(gate x) * up x), and not down(activation(up x)).
  pointwise activation = pointwise::silu;
  bool bias = false;
  dim ep = 1;                     ///< Devices among which the experts are divided.
  maybe<dim> local_rows{};        ///< Pairs of a token and an expert on this device.
  maybe<dim> local_experts{};     ///< Experts on this device that get at least one row.
  bool save_activations = false;  ///< Also writes the first product, for the backward pass.
  dtype_field<T> type{};
  dtype_field<Weight> weight_type{};  ///< Follows `type` when dynamic and unset.
  maybe<dtype> compute{};  ///< The type of both products' arithmetic, if not the wider type.

  static constexpr const char* name = "routed_experts";
  static constexpr const char* gradient_name = "routed_experts_backward";
  static constexpr opcost::family family = opcost::family::matmul;
  using dynamic_form = routed_experts<>;

  static constexpr routed_experts blank() {
    return {detail::unset, detail::unset, detail::unset, detail::unset, detail::unset};
  }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("tokens", op.tokens...);
    visit("hidden", op.hidden...);
    visit("width", op.width...);
    visit("experts", op.experts...);
    visit("top_k", op.top_k...);
    visit("gated", op.gated...);
    visit("activation", op.activation...);
    visit("bias", op.bias...);
    visit("ep", op.ep...);
    visit("local_rows", op.local_rows...);
    visit("local_experts", op.local_experts...);
    visit("save_activations", op.save_activations...);
    visit("type", op.type...);
    visit("weight_type", op.weight_type...);
    visit("compute", op.compute...);
  }

  OPCOST_HD constexpr status check() const {
    const bool negative = shape{tokens, hidden, width, local_rows.value_or(0)}.any_below(0);
    if (negative) return invalid("routed_experts: sizes must not be negative");
    if (top_k < 1 || top_k > experts) return invalid("routed_experts: top_k must be 1 to experts");
    if (ep < 1 || experts % ep != 0) return invalid("routed_experts: ep must divide experts");
    const bool unary = traits_of(activation).max_tensors == 1;
    if (!unary) return invalid("routed_experts: activation must take one input, as silu does");
    if (!type.is_set()) return invalid("routed_experts: set the element type");
    if (const status verdict = types().check(); !verdict) return verdict;
    const bool routable = count{rows()} >= fewest_rows() && count{rows()} <= most_rows();
    if (!routable) return invalid("routed_experts: no routing of the tokens gives local_rows");
    if (!local_experts) return {};
    const dim used = *local_experts;
    const bool reachable = used >= 0 && used <= detail::min(experts / ep, rows());
    if (!reachable) return invalid("routed_experts: local_experts must be 0 to min(held, rows)");
    const bool enough = used * tokens >= count{rows()};
    if (!enough) return invalid("routed_experts: local_experts are too few for their rows");
    return {};
  }

  /// `local_rows`, or an even share of all rows, rounded up.
  OPCOST_HD constexpr dim rows() const {
    return local_rows ? *local_rows : ceil_div((tokens * top_k).to_dim(), ep);
  }

  /// The two products. A gated expert's first two matrices are multiplied as one.
  OPCOST_HD constexpr grouped_gemm<> up() const { return product_to(up_width(), hidden); }
  OPCOST_HD constexpr grouped_gemm<> down() const { return product_to(hidden, width); }

  /// Vector work: the choice as `topk` counts it, the softmax, the activation and its gate, the
  /// biases and the weighted sum. Unfused, the rows are gathered, and each step writes and reads
  /// them.
  OPCOST_HD constexpr opcost::cost cost() const {
    const opcost::cost products = up().cost() + down().cost();
    const bytes row_operands = row_bytes(hidden) + row_bytes(width);
    const count per_row = width * (traits_of(activation).flops + int{gated}) + 2 * hidden +
                          int{bias} * (up_width() + hidden);
    return {.flops = products.flops,
            .read = routed_bytes() + score_bytes() + (products.read - row_operands) + bias_bytes(),
            .written = result_bytes() + int{save_activations} * row_bytes(up_width()),
            .vector_flops = {tokens * experts * detail::search_depth(count{top_k} + 1) +
                             5 * tokens * top_k + rows() * per_row},
            .intermediate = 2 * (row_operands + products.written),
            .exact = products.exact && (local_rows || fewest_rows() == most_rows())};
  }

  /// Gradients of x, of the scores and of the weights in use. It reads the saved first product, so
  /// no product is computed again.
  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    const opcost::cost forward = cost();
    const opcost::cost products = up().gradient_cost() + down().gradient_cost();
    const bytes weights = products.written - (row_bytes(hidden) + row_bytes(width));
    return {.flops = products.flops,
            .read = forward.read + routed_bytes() + row_bytes(up_width()),
            .written = result_bytes() + score_bytes() + weights + bias_bytes(),
            .vector_flops = 2 * forward.vector_flops,
            .intermediate = 2 * forward.intermediate,
            .exact = forward.exact};
  }

  OPCOST_HD constexpr bytes result_bytes() const { return matrix_bytes(type, tokens, hidden); }
  OPCOST_HD constexpr bytes gradient_result_bytes() const { return result_bytes(); }
  OPCOST_HD constexpr output_list outputs() const {
    output_list all{shape{tokens, hidden}};
    if (save_activations) all.push_back(shape{rows(), up_width()});
    return all;
  }
  OPCOST_HD constexpr output_list gradient_outputs() const {
    return {shape{tokens, hidden}, shape{tokens, experts},
            shape{experts / ep, up_width() + width, hidden}};
  }
  OPCOST_HD constexpr dtype compute_type() const { return types().compute_type(); }

  /// `routed_experts_64x4096x14336x8_top2`: tokens, hidden, width and experts first.
  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text = detail::make_label(name, {tokens, hidden, width, experts});
    text << "_top" << top_k;
    if (ep > 1) text << "_ep" << ep;
    return text;
  }

 private:
  OPCOST_HD constexpr detail::multiplication types() const {
    return {type, weight_type.value_or(type), type, compute};
  }
  OPCOST_HD constexpr dim up_width() const { return gated ? width + width : width; }
  OPCOST_HD constexpr dim most_per_token() const { return detail::min(top_k, experts / ep); }
  OPCOST_HD constexpr count most_rows() const { return tokens * most_per_token(); }
  OPCOST_HD constexpr count fewest_rows() const {
    return tokens * detail::max(top_k - (experts - experts / ep), 0);
  }

  /// Where the experts are divided, a device's rows are taken to pick theirs independently.
  OPCOST_HD constexpr grouped_gemm<> product_to(dim n, dim k) const {
    return {.groups = experts / ep,
            .m = rows(),
            .n = n,
            .k = k,
            .active = local_experts,
            .top_k = ep == 1 ? top_k : dim{1},
            .a = type,
            .b = weight_type.value_or(type),
            .compute = compute};
  }

  OPCOST_HD constexpr bytes row_bytes(dim length) const {
    return matrix_bytes(type, rows(), length);
  }
  OPCOST_HD constexpr bytes score_bytes() const { return matrix_bytes(type, tokens, experts); }

  /// The fewest tokens that can make up the device's rows: all of them, unless `ep` is above 1.
  OPCOST_HD constexpr bytes routed_bytes() const {
    return matrix_bytes(type, ceil_div(rows(), most_per_token()), hidden);
  }

  OPCOST_HD constexpr bytes bias_bytes() const {
    if (!bias) return {};
    const auto expected = static_cast<std::int64_t>(up().expected_active());
    return matrix_bytes(type, local_experts.value_or(expected), up_width() + hidden);
  }
};

template <element T = dynamic, element Weight = T>
using routed_experts_backward = gradient<routed_experts<T, Weight>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
