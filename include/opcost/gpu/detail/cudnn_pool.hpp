#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <opcost/gpu/detail/cudnn_classic.hpp>
#include <opcost/ops/pool.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::gpu::detail {

/// A pooling as cuDNN's classic calls take it, in the layout in which a convolution would leave its
/// input. `ceil_mode` needs no setting: cuDNN fills an output of the size that it is given.
struct classic_pooling {
  bool channels_last;
  std::string name;
  classic_tensor x, y;
  std::shared_ptr<cudnnPoolingStruct> window;

  explicit classic_pooling(const pool<>& op)
      : channels_last(prefers_channels_last(op.type)),
        name(std::string{channels_last ? "cuDNN NHWC " : "cuDNN NCHW "} + name_of(op.function)),
        x(describe_classic(op.type, image_extents(op.input_shape()), channels_last)),
        y(describe_classic(op.type, image_extents(op.output_shape()), channels_last)) {
    if (op.dilation.elements() != 1) throw unsupported{"cuDNN's pooling has no dilation"};
    cudnnPoolingDescriptor_t made = nullptr;
    check_cudnn(cudnnCreatePoolingDescriptor(&made), "cudnnCreatePoolingDescriptor");
    window.reset(made, releaser<cudnnDestroyPoolingDescriptor>{});
    const auto per_axis = [&](const shape& setting, std::int64_t neutral) {
      return as_ints(window_extents(setting, op.input, neutral));
    };
    const std::vector<int> taps = per_axis(op.kernel, 1);
    const auto mode = op.function == pooling::max ? CUDNN_POOLING_MAX
                                                  : CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING;
    check_cudnn(cudnnSetPoolingNdDescriptor(
                    made, mode, CUDNN_PROPAGATE_NAN, static_cast<int>(taps.size()), taps.data(),
                    per_axis(op.padding, 0).data(), per_axis(op.steps(), 1).data()),
                "cudnnSetPoolingNdDescriptor");
  }
};

inline kernel pool_kernel(const cudnn_target& target, const pool<>& op) {
  if (op.save_indices) throw unsupported{"cuDNN's pooling does not give the offsets of the maxima"};
  const classic_pooling call{op};
  const dtype type = op.type;
  kernel chosen{
      .name = call.name + " PoolingForward",
      .launch = [=, handle = target.handle](cudaStream_t stream, const operands& data,
                                            buffer /*workspace*/) {
        use_stream(handle, stream);
        check_cudnn(
            cudnnPoolingForward(handle, call.window.get(), cudnn_scalar(type, true), call.x.get(),
                                data.get(0), cudnn_scalar(type, false), call.y.get(), data.get(1)),
            "cudnnPoolingForward");
      }};
  if (call.channels_last) chosen.channels_last = {0, 1};
  return chosen;
}

/// cuDNN finds each maximum again from the input and the output, where others save its offset.
inline kernel pool_backward_kernel(const cudnn_target& target, pool<> op) {
  enum slot : std::size_t { d_output, input, d_input, output };
  const classic_pooling call{op};
  const dtype type = op.type;
  const bool is_max = op.function == pooling::max;
  const slot result = is_max ? output : d_output;  // An average never reads it.
  kernel chosen{.name = call.name + " PoolingBackward",
                .launch = [=, handle = target.handle](cudaStream_t stream, const operands& data,
                                                      buffer /*workspace*/) {
                  use_stream(handle, stream);
                  check_cudnn(cudnnPoolingBackward(
                                  handle, call.window.get(), cudnn_scalar(type, true), call.y.get(),
                                  data.get(result), call.y.get(), data.get(d_output), call.x.get(),
                                  data.get(input), cudnn_scalar(type, false), call.x.get(),
                                  data.get(d_input)),
                              "cudnnPoolingBackward");
                }};
  if (call.channels_last) chosen.channels_last = {d_output, input, d_input};
  if (!is_max) return chosen;
  op.save_indices = false;
  return after_forward(std::move(chosen), on_operands(pool_kernel(target, op), {input, output}),
                       {{op.output_shape(), type}});
}

}  // namespace opcost::gpu::detail
