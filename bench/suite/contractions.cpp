#include "shapes.hpp"

namespace opcost::built_in {
namespace {

/// The MLP of GPT-2 on a prompt and on one token; on a GPU, that of Llama 3 8B.
struct gemm_layers : of_descriptor<gemm<>> {
  static texts configurations(const run_options& options) {
    return for_backend(options, {"m=128 n=3072 k=768", "m=128 n=768 k=3072", "m=1 n=3072 k=768"},
                       {"m=2048 n=14336 k=4096", "m=2048 n=4096 k=14336", "m=1 n=14336 k=4096"});
  }
};

/// The two products in the attention of BERT-base.
struct bmm_layers : of_descriptor<bmm<>> {
  static texts configurations(const run_options& options) {
    return for_backend(options,
                       {"batch=12 m=128 n=128 k=64 trans_b=true", "batch=12 m=128 n=64 k=128"},
                       {"batch=96 m=512 n=512 k=64 trans_b=true", "batch=96 m=512 n=64 k=512"});
  }
};

/// The QKV projection of GPT-2.
struct addmm_layers : of_descriptor<addmm<>> {
  static texts configurations(const run_options& options) {
    return for_backend(options, {"m=128 n=2304 k=768"}, {"m=8192 n=2304 k=768"});
  }
};

/// The output projection of BERT-base, on sequences of changing length.
struct dynamic_gemm : of_descriptor<gemm<>> {
  static texts configurations(const run_options& options) {
    return for_backend(options, {"m=128 n=768 k=768"}, {"m=4096 n=768 k=768"});
  }
  void vary(shape_sampler& draw) { descriptor.m = draw(descriptor.m); }
};

/// The first half of GPT-2's MLP: a product, a bias and an activation.
struct linear_gelu : of_descriptor<linear<>> {
  linear_gelu() { descriptor.bias = true; }

  static texts configurations(const run_options& options) {
    return for_backend(options, {"m=128 n=3072 k=768"}, {"m=8192 n=3072 k=768"});
  }
  chain descriptors() const {
    return {descriptor, elementwise<>{.function = pointwise::gelu_tanh,
                                      .x = {descriptor.m, descriptor.n},
                                      .type = descriptor.c.value_or(descriptor.a)}};
  }
};

texts at_batch(const run_options& options, texts layers) {
  for (std::string& layer : layers)
    layer.insert(0, options.backend == "cpu" ? "batch=1 " : "batch=32 ");
  return layers;
}

const char* const resnet_3x3 = "c_in=128 c_out=128 input=28x28 kernel=3 padding=1";
const char* const resnet_1x1 = "c_in=256 c_out=1024 input=14x14 kernel=1";

/// The stem and two layers of ResNet-50, and a depthwise layer of MobileNetV2.
struct conv_layers : of_descriptor<conv<>> {
  static texts configurations(const run_options& options) {
    return at_batch(options,
                    {"c_in=3 c_out=64 input=224x224 kernel=7 stride=2 padding=3", resnet_3x3,
                     resnet_1x1, "c_in=384 c_out=384 input=14x14 kernel=3 padding=1 groups=384"});
  }
};

struct conv_backward_layers : of_descriptor<conv_backward<>> {
  static texts configurations(const run_options& options) {
    if (options.mode == suite::run_mode::both) return {};  // `conv` runs these.
    const std::string layer = resnet_3x3;
    return at_batch(options,
                    {layer + " grad_weight=false", layer + " grad_input=false", resnet_1x1});
  }
};

/// The end of a ResNet-50 block whose batch norm is folded into the weights and the bias.
struct conv_add_relu : of_descriptor<conv<>> {
  conv_add_relu() { descriptor.bias = true; }

  static texts configurations(const run_options& options) {
    return at_batch(options, {"c_in=64 c_out=256 input=56x56 kernel=1"});
  }
  chain descriptors() const {
    const shape dims = output_shape(descriptor);
    const dtype type = descriptor.out_type.value_or(descriptor.type);
    return {descriptor, elementwise<>{.x = dims, .y = dims, .type = type},
            elementwise<>{.function = pointwise::relu, .x = dims, .type = type}};
  }
};

/// BERT-base, GPT-2, and Llama 3 8B decoding one token.
struct attention_layers : of_descriptor<attention<>> {
  static texts configurations(const run_options& options) {
    return for_backend(options,
                       {"batch=1 q_heads=12 q_len=128 head_dim=64",
                        "batch=1 q_heads=12 q_len=256 head_dim=64 mask=causal",
                        "batch=1 q_heads=32 kv_heads=8 q_len=1 kv_len=1024 head_dim=128"},
                       {"batch=32 q_heads=12 q_len=512 head_dim=64",
                        "batch=8 q_heads=12 q_len=1024 head_dim=64 mask=causal",
                        "batch=8 q_heads=32 kv_heads=8 q_len=1 kv_len=4096 head_dim=128"});
  }
};

const registration<gemm_layers> gemm_entry{"gemm"};
const registration<bmm_layers> bmm_entry{"bmm"};
const registration<addmm_layers> addmm_entry{"addmm"};
const registration<dynamic_gemm> dynamic_gemm_entry{"dynamic_gemm"};
const registration<linear_gelu> linear_gelu_entry{"linear_gelu"};
const registration<conv_layers> conv_entry{"conv"};
const registration<conv_backward_layers> conv_backward_entry{"conv_backward"};
const registration<conv_add_relu> conv_add_relu_entry{"conv_add_relu"};
const registration<attention_layers> attention_entry{"attention"};

}  // namespace
}  // namespace opcost::built_in
