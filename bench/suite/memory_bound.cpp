#include "shapes.hpp"

namespace opcost::built_in {
namespace {

/// A base for chains on one matrix of activations.
struct on_activations {
  dim rows = detail::unset;
  dim width = detail::unset;
  dtype type = dtype::f32;

  static void fields(auto&& visit, auto&... self) {
    visit("rows", self.rows...);
    visit("width", self.width...);
    visit("type", self.type...);
  }

  elementwise<> step(pointwise function, const maybe<shape>& other = {}) const {
    return {.function = function, .x = {rows, width}, .y = other, .type = type};
  }
};

/// What follows the first product in the MLP of BERT-base.
struct bias_gelu : on_activations {
  static texts configurations(const run_options& options) {
    return for_backend(options, {"rows=512 width=3072"}, {"rows=4096 width=3072"});
  }
  chain descriptors() const { return {step(pointwise::add, shape{width}), step(pointwise::gelu)}; }
};

/// Not by default on a GPU, where cuDNN would compile two kernels for each shape.
struct dynamic_bias_gelu : bias_gelu {
  static texts configurations(const run_options& options) {
    return for_backend(options, {"rows=128 width=3072"}, {});
  }
  void vary(shape_sampler& draw) { rows = draw(rows); }
};

/// The end of a ConvNeXt-T block: a scale for each channel, and the residual.
struct scale_residual : on_activations {
  static texts configurations(const run_options& options) {
    return for_backend(options, {"rows=3136 width=96"}, {"rows=100352 width=96"});
  }
  chain descriptors() const {
    return {step(pointwise::mul, shape{width}), step(pointwise::add, shape{rows, width})};
  }
};

/// The end of a BERT-base block.
struct residual_layer_norm : on_activations {
  static texts configurations(const run_options& options) {
    return for_backend(options, {"rows=512 width=768"}, {"rows=16384 width=768"});
  }
  chain descriptors() const {
    return {step(pointwise::add, shape{rows, width}),
            layer_norm<>{.dims = {rows, width}, .type = type}};
  }
};

/// A residual and the activation of GPT-2, and the gate of Llama 3 8B.
struct elementwise_layers : of_descriptor<elementwise<>> {
  static texts configurations(const run_options& options) {
    return for_backend(options,
                       {"function=add x=1024x768 y=1024x768", "function=gelu_tanh x=256x3072",
                        "function=swiglu x=64x14336 y=64x14336"},
                       {"function=add x=16384x768 y=16384x768", "function=gelu_tanh x=4096x3072",
                        "function=swiglu x=1024x14336 y=1024x14336"});
  }
};

/// A bias, a scale for each row, and an attention mask that all heads share.
struct broadcast_layers : of_descriptor<elementwise<>> {
  static texts configurations(const run_options& options) {
    return for_backend(options,
                       {"function=add x=1024x768 y=768", "function=mul x=256x4096 y=256x1",
                        "function=add x=12x256x256 y=256x256"},
                       {"function=add x=16384x768 y=768", "function=mul x=4096x4096 y=4096x1",
                        "function=add x=12x1024x1024 y=1024x1024"});
  }
};

/// The mean of each row in a norm, a bias gradient, and the global pooling of ResNet-50.
struct reduction_layers : of_descriptor<reduction<>> {
  static texts configurations(const run_options& /*options*/) {
    return {"function=mean dims=256x4096 axes=1", "function=sum dims=1024x768 axes=0",
            "function=mean dims=8x2048x49 axes=2"};
  }
};

/// The attention scores of BERT-base, and the logits of GPT-2.
struct softmax_layers : of_descriptor<softmax<>> {
  static texts configurations(const run_options& options) {
    return for_backend(options, {"dims=12x256x256", "dims=16x50257 log=true"},
                       {"dims=48x512x512", "dims=256x50257 log=true"});
  }
};

/// GPT-2.
struct layer_norm_layers : of_descriptor<layer_norm<>> {
  static texts configurations(const run_options& options) {
    return for_backend(options, {"dims=1024x768"}, {"dims=16384x768"});
  }
};

/// Llama 3 8B.
struct rms_norm_layers : of_descriptor<rms_norm<>> {
  static texts configurations(const run_options& options) {
    return for_backend(options, {"dims=256x4096"}, {"dims=4096x4096"});
  }
};

/// ResNet-50 in inference and in training.
struct batch_norm_layers : of_descriptor<batch_norm<>> {
  static texts configurations(const run_options& options) {
    return for_backend(options, {"dims=4x64x56x56", "dims=4x64x56x56 training=true"},
                       {"dims=32x64x56x56", "dims=32x64x56x56 training=true"});
  }
};

/// The stem of ResNet-50, and a transition of DenseNet-121.
struct pool_layers : of_descriptor<pool<>> {
  static texts configurations(const run_options& /*options*/) {
    return {"function=max batch=1 channels=64 input=112x112 kernel=3 stride=2 padding=1",
            "function=avg batch=1 channels=128 input=56x56 kernel=2"};
  }
};

const registration<elementwise_layers> elementwise_entry{"elementwise"};
const registration<broadcast_layers> broadcast_entry{"broadcast"};
const registration<bias_gelu> bias_gelu_entry{"bias_gelu"};
const registration<dynamic_bias_gelu> dynamic_bias_gelu_entry{"dynamic_bias_gelu"};
const registration<scale_residual> scale_residual_entry{"scale_residual"};
const registration<residual_layer_norm> residual_layer_norm_entry{"residual_layer_norm"};
const registration<reduction_layers> reduction_entry{"reduction"};
const registration<softmax_layers> softmax_entry{"softmax"};
const registration<layer_norm_layers> layer_norm_entry{"layer_norm"};
const registration<rms_norm_layers> rms_norm_entry{"rms_norm"};
const registration<batch_norm_layers> batch_norm_entry{"batch_norm"};
const registration<pool_layers> pool_entry{"pool"};

}  // namespace
}  // namespace opcost::built_in
