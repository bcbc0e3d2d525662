#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/detail/einsum_equation.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/ops/product.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// NumPy's einsum: `{"bhqd,bhkd->bhqk", {q_shape, k_shape}}`. The inputs are contracted in pairs
/// from left to right, as PyTorch does without a path, so list them in the order that you want. An
/// index that only one of a pair has, and nothing later needs, is summed first. Those sums, and
/// products that sum nothing, are vector work. Traffic is that of one fused kernel.
template <element T = dynamic>
struct einsum {
  static constexpr int most_inputs = 16;

  fixed_text<160> equation;
  fixed_list<shape, most_inputs> inputs;
  dtype_field<T> type{};

  static constexpr const char* name = "einsum";
  static constexpr const char* gradient_name = "einsum_backward";
  static constexpr opcost::family family = opcost::family::matmul;
  using dynamic_form = einsum<>;

  static constexpr einsum blank() { return {{}, {shape{detail::unset}}}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("equation", op.equation...);
    visit("inputs", op.inputs...);
    visit("type", op.type...);
  }

  OPCOST_HD constexpr status check() const {
    if (equation.empty()) return invalid("einsum: give the equation, such as ij,jk->ik");
    if (equation.truncated()) return invalid("einsum: the equation has at most 160 characters");
    if (inputs.empty()) return invalid("einsum: there must be at least one input");
    if (!type.is_set()) return invalid("einsum: set the element type");
    if (format_of(type).sparse) return invalid("einsum: the element type must be dense");
    return indices{}.read(equation.c_str(), inputs);
  }

  /// The elements of an input that are used: a repeated letter takes only a diagonal.
  OPCOST_HD constexpr count elements_read(int input) const {
    const indices all = parsed();
    return all.elements(all.term(input));
  }

  /// Nothing unless one product is all the work.
  OPCOST_HD constexpr maybe<product> as_product() const {
    const walk steps = walk_through(parsed());
    return inputs.size() == 2 && steps.all.vector_flops == flops{} ? steps.last_product
                                                                   : maybe<product>{};
  }

  /// One input of which nothing is summed gives a view, for nothing.
  OPCOST_HD constexpr opcost::cost cost() const {
    const indices all = parsed();
    opcost::cost total = walk_through(all).all;
    if (inputs.size() == 1 && total.vector_flops == flops{}) return {};
    for (int i = 0; i < inputs.size(); ++i)
      total.read += matrix_bytes(type, 1, all.elements(all.term(i)));
    total.written = tensor_bytes(type, all.output());
    return total;
  }

  /// Each step has two gradients, and what the last step took is computed again. The gradient of
  /// a lone input only spreads that of the output.
  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    const opcost::cost forward = cost();
    if (forward == opcost::cost{}) return {};
    opcost::cost total{.read = forward.written};
    for (const shape& input : inputs) total.written += tensor_bytes(type, input);
    if (inputs.size() == 1) return total;
    const walk steps = walk_through(parsed());
    total.read += forward.read;
    return total + 2 * steps.all + steps.before_last;
  }

  OPCOST_HD constexpr output_list outputs() const { return {parsed().output()}; }
  /// Of the first inputs, as far as the list has room.
  OPCOST_HD constexpr output_list gradient_outputs() const {
    output_list all;
    for (int i = 0; i < inputs.size() && i < output_list::capacity; ++i) all.push_back(inputs[i]);
    return all;
  }
  OPCOST_HD constexpr dtype compute_type() const { return type; }

  /// `einsum_ij,jk->ik_3x5_5x7`.
  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text{"einsum_"};
    for (const char* letter = equation.c_str(); *letter != '\0'; ++letter) {
      if (*letter != ' ') text.push_back(*letter);
    }
    for (const shape& input : inputs) text << "_" << input;
    return text;
  }

 private:
  using indices = detail::einsum_equation<most_inputs>;

  /// The steps' FLOPs, with what they pass on as `intermediate`.
  struct walk {
    opcost::cost all{};
    opcost::cost before_last{};
    maybe<product> last_product{};
  };

  OPCOST_HD constexpr indices parsed() const {
    indices all;
    if (const status verdict = all.read(equation.c_str(), inputs); !verdict) fail(verdict.rule);
    return all;
  }

  OPCOST_HD constexpr walk walk_through(const indices& all) const {
    using detail::index_set;
    walk steps;
    const auto summed_to = [&](index_set term, index_set needed) {
      if ((term & ~needed) != 0) steps.all.vector_flops += {all.elements(term)};
      return term & needed;
    };
    index_set left = summed_to(all.term(0), all.needed_after(0));
    for (int i = 1; i < inputs.size(); ++i) {
      if (i > 1) steps.all.intermediate += 2 * matrix_bytes(type, 1, all.elements(left));
      const index_set later = all.needed_after(i);
      const index_set right = summed_to(all.term(i), later | left);
      steps.before_last = steps.all;
      if ((left & right & ~later) == 0) {
        steps.all.vector_flops += {all.elements(left | right)};
      } else {
        const product step = product_between(all, left, right, later);
        steps.all.flops += step.cost().flops;
        steps.last_product = step;
      }
      left = (left | right) & later;
    }
    return steps;
  }

  OPCOST_HD constexpr product product_between(const indices& all, detail::index_set left,
                                              detail::index_set right,
                                              detail::index_set later) const {
    const detail::index_set kept = left & right & later;
    const shape batch = kept != 0 ? shape{all.elements(kept).to_dim()} : shape{};
    return {.m = all.elements(left & ~right).to_dim(),
            .n = all.elements(right & ~left).to_dim(),
            .k = all.elements(left & right & ~later).to_dim(),
            .a_batch = batch,
            .b_batch = batch,
            .c_batch = batch,
            .a = type,
            .b = type,
            .c = type};
  }
};

template <element T = dynamic>
using einsum_backward = gradient<einsum<T>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
