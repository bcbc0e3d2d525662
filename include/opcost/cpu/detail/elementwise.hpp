#pragma once

#include <cstddef>
#include <opcost/cpu/detail/post_ops.hpp>

namespace opcost::cpu::detail {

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
  // After a convolution the data stays in the order in which that left it.
  const bool follows_images = op.x == result.dims && steps.is_handed_channels_last();
  const auto stored = follows_images ? channels_last : row_major;
  const auto input = [&](int i) {
    const auto index = static_cast<std::size_t>(i);
    const dtype type = op.operand(i).type;
    const shape dims = with_rank(op.operand(i).dims, result.dims.rank());
    return follows_images ? steps.input(index, row_major(dims, type), stored(dims, type))
                          : steps.input(index, row_major(dims, type));
  };
  const auto output = [&] {
    const layout seen = row_major(result.dims, result.type);
    return follows_images ? steps.output(0, seen, stored(result.dims, result.type))
                          : steps.output(0, seen);
  };
  // oneDNN's unary kernels keep the shape and the type.
  const bool x_is_like_result =
      op.x.elements() == result.dims.elements() && op.operand(0).type == result.type;

  if (const auto unary = unary_of(op.function); unary && !op.y && x_is_like_result) {
    add_unary(steps, *unary, input(0), output());
  } else if (const auto binary = binary_of(op.function); binary && op.y) {
    const placed x = input(0);
    const placed y = input(1);
    const placed z = output();
    arguments tensors{{DNNL_ARG_SRC_0, x}, {DNNL_ARG_SRC_1, y}, {DNNL_ARG_DST, z}};
    dnnl::post_ops then;
    absorb_followers(steps, then, tensors, result, stored);
    steps.add(describe<dnnl::binary>(steps.engine, followed_by(then), *binary, x.format, y.format,
                                     z.format),
              tensors);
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
