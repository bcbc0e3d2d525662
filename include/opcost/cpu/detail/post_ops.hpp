#pragma once

#include <limits>
#include <opcost/cpu/detail/plan.hpp>
#include <optional>

namespace opcost::cpu::detail {

struct unary_function {
  dnnl::algorithm algorithm;
  float alpha = 0;
  float beta = 0;
};

/// The function of x alone, any other operand being the scalar.
inline std::optional<unary_function> unary_of(pointwise function) {
  using is = dnnl::algorithm;
  constexpr auto scalar = static_cast<float>(scalar_operand);
  constexpr float huge = std::numeric_limits<float>::max();
  switch (function) {
    case pointwise::add: return {{is::eltwise_linear, 1, scalar}};
    case pointwise::sub: return {{is::eltwise_linear, 1, -scalar}};
    case pointwise::mul: return {{is::eltwise_linear, scalar}};
    case pointwise::div: return {{is::eltwise_linear, 1 / scalar}};
    case pointwise::pow: return {{is::eltwise_pow, 1, scalar}};
    case pointwise::min: return {{is::eltwise_clip, -huge, scalar}};
    case pointwise::max: return {{is::eltwise_clip, scalar, huge}};
    case pointwise::neg: return {{is::eltwise_linear, -1}};
    case pointwise::abs: return {{is::eltwise_abs}};
    case pointwise::sqrt: return {{is::eltwise_sqrt}};
    case pointwise::rsqrt: return {{is::eltwise_pow, 1, -0.5F}};
    case pointwise::exp: return {{is::eltwise_exp}};
    case pointwise::log: return {{is::eltwise_log}};
    case pointwise::tanh: return {{is::eltwise_tanh}};
    case pointwise::relu: return {{is::eltwise_relu}};
    case pointwise::sigmoid: return {{is::eltwise_logistic}};
    case pointwise::silu: return {{is::eltwise_swish, 1}};
    case pointwise::gelu: return {{is::eltwise_gelu_erf}};
    case pointwise::gelu_tanh: return {{is::eltwise_gelu_tanh}};
    default: return {};
  }
}

inline std::optional<dnnl::algorithm> binary_of(pointwise function) {
  switch (function) {
    case pointwise::add: return dnnl::algorithm::binary_add;
    case pointwise::sub: return dnnl::algorithm::binary_sub;
    case pointwise::mul: return dnnl::algorithm::binary_mul;
    case pointwise::div: return dnnl::algorithm::binary_div;
    case pointwise::min: return dnnl::algorithm::binary_min;
    case pointwise::max: return dnnl::algorithm::binary_max;
    default: return {};
  }
}

/// Appends the plan's followers to a primitive's post-ops, for as long as oneDNN can express them.
/// `result` is what the primitive writes, and `stored` gives the layout of a tensor beside it.
inline void absorb_followers(plan& steps, dnnl::post_ops& then, arguments& tensors,
                             const tensor_spec& result,
                             layout (*stored)(const shape&, dtype) = row_major) {
  for (; !steps.followers.empty(); steps.followers.pop_front()) {
    const elementwise<>& op = steps.followers.front();
    const int rank = result.dims.rank();
    if (with_rank(op.x, rank) != result.dims || op.result() != op.operand(0)) return;
    if (const auto unary = unary_of(op.function); unary && !op.y) {
      append_unary(then, unary->algorithm, unary->alpha, unary->beta);
    } else if (const auto binary = binary_of(op.function); binary && op.y) {
      const tensor_spec y = op.operand(1);
      const shape dims = with_rank(y.dims, rank);
      steps.operands.inputs.push_back(y);
      const placed operand = steps.input(steps.operands.inputs.size() - 1, row_major(dims, y.type),
                                         stored(dims, y.type));
      tensors.emplace_back(DNNL_ARG_ATTR_MULTIPLE_POST_OP(then.len()) | DNNL_ARG_SRC_1, operand);
      then.append_binary(*binary, operand.format);
    } else {
      return;
    }
  }
}

}  // namespace opcost::cpu::detail
