#pragma once

#include <cstddef>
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

inline dnnl::eltwise_forward::primitive_desc describe_unary(const plan& steps,
                                                            const unary_function& f,
                                                            const layout& data) {
  const auto kind = dnnl::prop_kind::forward_training;
#if DNNL_VERSION_MAJOR >= 3
  return describe<dnnl::eltwise_forward>(steps.engine, {}, kind, f.algorithm, data, data, f.alpha,
                                         f.beta);
#else
  return describe<dnnl::eltwise_forward>(steps.engine, {}, kind, f.algorithm, data, f.alpha,
                                         f.beta);
#endif
}

inline void add_unary(plan& steps, const unary_function& f, const placed& x, const placed& y) {
  steps.add(describe_unary(steps, f, x.format), {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
}

inline void add_binary(plan& steps, dnnl::algorithm algorithm, const placed& x, const placed& y,
                       const placed& result) {
  steps.add(describe<dnnl::binary>(steps.engine, {}, algorithm, x.format, y.format, result.format),
            {{DNNL_ARG_SRC_0, x}, {DNNL_ARG_SRC_1, y}, {DNNL_ARG_DST, result}});
}

inline bool build(plan& steps, const elementwise<>& op) {
  const tensor_spec result = op.result();
  const auto format = [&](const tensor_spec& spec) {
    return row_major(with_rank(spec.dims, result.dims.rank()), spec.type);
  };
  const auto input = [&](int i) {
    return steps.input(static_cast<std::size_t>(i), format(op.operand(i)));
  };
  const auto output = [&] { return steps.output(0, format(result)); };
  // oneDNN's unary kernels keep the shape and the type.
  const bool x_is_like_result =
      op.x.elements() == result.dims.elements() && op.operand(0).type == result.type;

  if (const auto unary = unary_of(op.function); unary && !op.y && x_is_like_result) {
    add_unary(steps, *unary, input(0), output());
  } else if (const auto binary = binary_of(op.function); binary && op.y) {
    add_binary(steps, *binary, input(0), input(1), output());
  } else if (op.function == pointwise::swiglu && x_is_like_result) {
    steps.set_label("unfused");
    add_unary(steps, *unary_of(pointwise::silu), input(0), output());
    add_binary(steps, dnnl::algorithm::binary_mul, output(), input(1), output());
  } else if (op.function == pointwise::fma && x_is_like_result) {
    steps.set_label("unfused");
    add_binary(steps, dnnl::algorithm::binary_mul, input(0), input(1), output());
    add_binary(steps, dnnl::algorithm::binary_add, output(), input(2), output());
  } else {
    return false;
  }
  return true;
}

inline bool build_backward(plan& steps, const elementwise<>& op) {
  const auto f = unary_of(op.function);
  if (!f || op.y || op.result().type != op.type) return false;
  const layout data = row_major(op.x, op.type);
  const auto forward = describe_unary(steps, *f, data);
#if DNNL_VERSION_MAJOR >= 3
  const auto pass = describe_backward<dnnl::eltwise_backward>(steps.engine, forward, f->algorithm,
                                                              data, data, data, f->alpha, f->beta);
#else
  const auto pass = describe_backward<dnnl::eltwise_backward>(steps.engine, forward, f->algorithm,
                                                              data, data, f->alpha, f->beta);
#endif
  steps.add(pass, {{DNNL_ARG_DIFF_DST, steps.input(0, data)},
                   {DNNL_ARG_SRC, steps.input(1, data)},
                   {DNNL_ARG_DIFF_SRC, steps.output(0, data)}});
  return true;
}

}  // namespace opcost::cpu::detail
