#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <opcost/cpu/detail/plan.hpp>
#include <type_traits>

namespace opcost::cpu::detail {

/// Layer norm as [rows, columns], or batch norm as channels-last [batch, channels, rest].
template <class Forward, class Backward>
class normalization {
 public:
  normalization(plan& steps, const norm_form& op, const shape& dims)
      : steps_(steps),
        op_(op),
        plain_(row_major(dims, op.type)),
        data_(per_row ? plain_ : channels_last(dims, op.type)),
        stats_(row_major(op.stats_dims.elements().to_dim(), dtype::f32)),
        params_(row_major(op.param_dims.elements().to_dim(), dtype::f32)) {
    if ((op.params() > 0 || op.given_stats) && op.param_type != dtype::f32) {
      throw unsupported("oneDNN takes a norm's parameters only in f32: set param_type=f32");
    }
    if (op.weight) flags_ |= dnnl::normalization_flags::use_scale;
    if (op.bias) flags_ |= dnnl::normalization_flags::use_shift;
    if (op.given_stats) flags_ |= dnnl::normalization_flags::use_global_stats;
  }

  void add_forward() {
    arguments tensors = forward_inputs(0);
    tensors.emplace_back(DNNL_ARG_DST, steps_.output(0, plain_, data_));
    if (!op_.save_stats)
      return steps_.add(describe_forward(dnnl::prop_kind::forward_inference), tensors);
    const placed spread = steps_.output(2, stats_);
    tensors.insert(tensors.end(),
                   {{DNNL_ARG_MEAN, steps_.output(1, stats_)}, {DNNL_ARG_VARIANCE, spread}});
    steps_.add(describe_forward(dnnl::prop_kind::forward_training), tensors);
    // oneDNN gives the variance, where the descriptor gives its inverse root.
    const auto invert = [offset = spread.offset,
                         size = op_.stats_dims.elements().to_dim()](std::byte* block) {
      const tensor_view values{{size, dtype::f32}, block + offset};
      for (std::int64_t i = 0; i < size; ++i)
        values.set(i, 1 / std::sqrt(values.get(i) + norm_epsilon));
    };
    steps_.add_loop(invert, "rstd");
  }

  void add_backward() {
    const auto forward = describe_forward(dnnl::prop_kind::forward_training);
    arguments tensors = forward_inputs(1);
    if (!op_.given_stats) {
      tensors.insert(tensors.end(), {{DNNL_ARG_MEAN, steps_.scratch(stats_)},
                                     {DNNL_ARG_VARIANCE, steps_.scratch(stats_)}});
      tensors.emplace_back(DNNL_ARG_DST, steps_.scratch(data_));
      steps_.add(forward, tensors);
      steps_.end_preparation();
      tensors.pop_back();
    }
    tensors.emplace_back(DNNL_ARG_DIFF_DST, steps_.input(0, plain_, data_));
    tensors.emplace_back(DNNL_ARG_DIFF_SRC, steps_.output(0, plain_, data_));
    if (op_.weight) tensors.emplace_back(DNNL_ARG_DIFF_SCALE, steps_.output(1, params_));
    if (op_.bias)
      tensors.emplace_back(DNNL_ARG_DIFF_SHIFT, steps_.output(op_.weight ? 2 : 1, params_));
    const auto kind = op_.params() > 0 ? dnnl::prop_kind::backward : dnnl::prop_kind::backward_data;
    if constexpr (onednn_3) {
      steps_.add(describe_backward<Backward>(steps_.engine, forward, kind, data_, data_, data_,
                                             epsilon, flags_),
                 tensors);
    } else {
      steps_.add(
          describe_backward<Backward>(steps_.engine, forward, kind, data_, data_, epsilon, flags_),
          tensors);
    }
  }

 private:
  static constexpr bool per_row = std::is_same_v<Forward, dnnl::layer_normalization_forward>;
  static constexpr auto epsilon = static_cast<float>(norm_epsilon);

  typename Forward::primitive_desc describe_forward(dnnl::prop_kind kind) const {
    if constexpr (onednn_3) {
      return describe<Forward>(steps_.engine, {}, kind, data_, data_, epsilon, flags_);
    } else {
      return describe<Forward>(steps_.engine, {}, kind, data_, epsilon, flags_);
    }
  }

  arguments forward_inputs(std::size_t next) {
    arguments tensors{{DNNL_ARG_SRC, steps_.input(next++, plain_, data_)}};
    if (op_.weight) tensors.emplace_back(DNNL_ARG_SCALE, steps_.input(next++, params_));
    if (op_.bias) tensors.emplace_back(DNNL_ARG_SHIFT, steps_.input(next++, params_));
    if (op_.given_stats) {
      tensors.emplace_back(DNNL_ARG_MEAN, steps_.input(next++, stats_));
      tensors.emplace_back(DNNL_ARG_VARIANCE, steps_.input(next, stats_));
    }
    return tensors;
  }

  plan& steps_;
  const norm_form& op_;
  layout plain_, data_, stats_, params_;
  dnnl::normalization_flags flags_ = dnnl::normalization_flags::none;
};

/// Calls `use` with the normalization that fits. RMS norm came only with late 3.x releases.
template <class Use>
bool with_normalization(plan& steps, const norm_form& op, Use use) {
  if (!op.centered) return false;
  const dim groups = op.stats_dims.elements().to_dim();
  const dim members = (op.dims.elements() / groups).to_dim();
  const bool per_channel = op.dims.rank() >= 2 && op.stats_dims == op.param_dims;
  if (per_channel) {
    use(normalization<dnnl::batch_normalization_forward, dnnl::batch_normalization_backward>{
        steps, op, {op.dims[0], groups, members / op.dims[0], 1}});
  } else {
    use(normalization<dnnl::layer_normalization_forward, dnnl::layer_normalization_backward>{
        steps, op, {groups, members}});
  }
  return true;
}

inline bool build(plan& steps, const norm_form& op) {
  return with_normalization(steps, op, [](auto norm) { norm.add_forward(); });
}

inline bool build_backward(plan& steps, const norm_form& op) {
  return with_normalization(steps, op, [](auto norm) { norm.add_backward(); });
}

}  // namespace opcost::cpu::detail
