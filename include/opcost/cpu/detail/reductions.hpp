#pragma once

#include <opcost/cpu/detail/plan.hpp>

namespace opcost::cpu::detail {

inline dnnl::algorithm algorithm_of(reducer function) {
  switch (function) {
    case reducer::mean: return dnnl::algorithm::reduction_mean;
    case reducer::max: return dnnl::algorithm::reduction_max;
    case reducer::min: return dnnl::algorithm::reduction_min;
    case reducer::prod: return dnnl::algorithm::reduction_mul;
    default: return dnnl::algorithm::reduction_sum;
  }
}

inline bool build(plan& steps, const reduction<>& op) {
  if (op.kept_dims() == op.dims) return false;  // oneDNN refuses to reduce nothing.
  const placed x = steps.input(0, row_major(op.dims, op.type));
  const placed y = steps.output(0, row_major(op.kept_dims(), op.out_type.value_or(op.type)));
  steps.add(describe<dnnl::reduction>(steps.engine, {}, algorithm_of(op.function), x.format,
                                      y.format, 0.0F, 0.0F),
            {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
  return true;
}

/// Softmax along axis 1, and optionally its gradient.
struct softmax_call {
  dnnl::algorithm algorithm;
  softmax_forward::primitive_desc forward;

  softmax_call(plan& steps, const placed& x, const placed& y, bool log = false)
      : algorithm(log ? dnnl::algorithm::softmax_log : dnnl::algorithm::softmax_accurate),
        forward(describe<softmax_forward>(steps.engine, {}, dnnl::prop_kind::forward_training,
                                          algorithm, x.format, y.format, 1)) {
    steps.add(forward, {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}});
  }

  void add_backward(plan& steps, const placed& y, const placed& dy, const placed& dx) const {
    steps.add(describe_backward<softmax_backward>(steps.engine, forward, algorithm, dx.format,
                                                  dy.format, y.format, 1),
              {{DNNL_ARG_DST, y}, {DNNL_ARG_DIFF_DST, dy}, {DNNL_ARG_DIFF_SRC, dx}});
  }
};

/// [before the axis, along it, after it], without the last if that is 1.
inline shape around_axis(const softmax<>& op) {
  const int axis = op.dims.index_of(op.axis);
  const dim inner = op.dims.slice(axis + 1, op.dims.rank()).elements().to_dim();
  const shape rows{op.dims.slice(0, axis).elements().to_dim(), op.dims[axis]};
  return inner == 1 ? rows : concat(rows, inner);
}

inline bool build(plan& steps, const softmax<>& op) {
  const shape dims = around_axis(op);
  const placed x = steps.input(0, row_major(dims, op.type));
  const softmax_call call{steps, x, steps.output(0, row_major(dims, op.out_type.value_or(op.type))),
                          op.log};
  return true;
}

inline bool build_backward(plan& steps, const softmax<>& op) {
  const layout in = row_major(around_axis(op), op.type);
  const layout out = row_major(around_axis(op), op.out_type.value_or(op.type));
  const placed y = steps.scratch(out);
  const softmax_call call{steps, steps.input(1, in), y, op.log};
  steps.end_preparation();
  call.add_backward(steps, y, steps.input(0, out), steps.output(0, in));
  return true;
}

}  // namespace opcost::cpu::detail
