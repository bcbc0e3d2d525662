#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <opcost/cpu/detail/conv.hpp>
#include <opcost/cpu/detail/plan.hpp>

namespace opcost::cpu::detail {

struct pooling_call {
  plan& steps;
  const pool<>& op;
  layout x = channels_last(op.input_shape(), op.type);
  layout y = channels_last(op.output_shape(), op.type);
  layout plain_x = row_major(op.input_shape(), op.type);
  layout plain_y = row_major(op.output_shape(), op.type);
  sizes kernel = sizes_of(op.kernel_dims());
  dnnl::algorithm algorithm = op.function == pooling::max
                                  ? dnnl::algorithm::pooling_max
                                  : dnnl::algorithm::pooling_avg_include_padding;

  /// oneDNN always rounds down, so `ceil_mode` becomes more padding at the far end.
  window geometry() const {
    window result = window_of(op, op.steps());
    for (std::size_t axis = 0; axis < kernel.size(); ++axis) {
      const std::int64_t last_start =
          (op.output()[axis].value() - 1) * result.strides[axis] - result.before[axis];
      const dim reach = opcost::detail::reach(kernel[axis], result.dilation[axis] + 1);
      result.after[axis] =
          std::max<std::int64_t>(result.after[axis], last_start + reach - op.input[axis]);
    }
    return result;
  }

  pooling_forward::primitive_desc forward(dnnl::prop_kind kind) const {
    const window at = geometry();
    return describe<pooling_forward>(steps.engine, {}, kind, algorithm, x, y, at.strides, kernel,
                                     at.dilation, at.before, at.after);
  }
};

inline bool build(plan& steps, const pool<>& op) {
  if (op.save_indices) return false;  // oneDNN keeps them in a form of its own.
  const pooling_call call{steps, op};
  steps.add(call.forward(dnnl::prop_kind::forward_inference),
            {{DNNL_ARG_SRC, steps.input(0, call.plain_x, call.x)},
             {DNNL_ARG_DST, steps.output(0, call.plain_y, call.y)}});
  return true;
}

inline bool build_backward(plan& steps, const pool<>& op) {
  const pooling_call call{steps, op};
  const auto forward = call.forward(dnnl::prop_kind::forward_training);
  arguments tensors{{DNNL_ARG_DIFF_DST, steps.input(0, call.plain_y, call.y)},
                    {DNNL_ARG_DIFF_SRC, steps.output(0, call.plain_x, call.x)}};
  if (op.function == pooling::max) {
    const placed indices = steps.scratch(forward.workspace_desc());
    steps.add(forward, {{DNNL_ARG_SRC, steps.input(1, call.plain_x, call.x)},
                        {DNNL_ARG_DST, steps.scratch(call.y)},
                        {DNNL_ARG_WORKSPACE, indices}});
    steps.end_preparation();
    tensors.emplace_back(DNNL_ARG_WORKSPACE, indices);
  }
  const window at = call.geometry();
  steps.add(describe_backward<pooling_backward>(steps.engine, forward, call.algorithm, call.x,
                                                call.y, at.strides, call.kernel, at.dilation,
                                                at.before, at.after),
            tensors);
  return true;
}

}  // namespace opcost::cpu::detail
