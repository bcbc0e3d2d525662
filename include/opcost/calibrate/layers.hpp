#pragma once

#include <algorithm>
#include <cstdint>
#include <opcost/device/device.hpp>
#include <opcost/ops.hpp>
#include <opcost/workload/any_op.hpp>
#include <opcost/workload/record.hpp>
#include <set>
#include <string>
#include <vector>

namespace opcost {

struct model_layer {
  std::string name;  ///< Such as `llama.prefill.mlp_up`.
  any_op op;
};

namespace detail::sweeping {

/// The type that models run in: f32 on a CPU, and on a GPU its best 16-bit type.
constexpr dtype usual_type(const device& target) {
  if (target.vendor == vendor::cpu) return dtype::f32;
  if (target.peaks.bf16) return dtype::bf16;
  return target.peaks.f16 ? dtype::f16 : dtype::f32;
}

/// About the longest that one timed call should take.
constexpr duration call_budget(const device& target) {
  return target.vendor == vendor::cpu ? 8_ms : 2_ms;
}

/// The largest power of two within the limits for which `each` times it fits the budget.
inline std::int64_t scaled(const device& target, double flops_each, std::int64_t least,
                           std::int64_t most) {
  const double rate = target.peaks.matrix(usual_type(target)).value_or({1e10}).per_second;
  const double affordable = 4 * call_budget(target).seconds * rate / flops_each;
  std::int64_t size = least;
  while (size < most && static_cast<double>(2 * size) <= affordable) size *= 2;
  return size;
}

/// Llama 3 8B on a GPU with the memory for it, otherwise Llama 3.2 1B.
inline std::vector<model_layer> llama_layers(const device& target, dtype type) {
  const bool large = target.vendor != vendor::cpu && target.memory.value_or({}) >= 8_GiB;
  const std::int64_t width = large ? 4096 : 2048;
  const std::int64_t mlp = large ? 14336 : 8192;
  const std::int64_t head = width / 32;
  const std::int64_t tokens = scaled(target, 2 * static_cast<double>(width * mlp), 16, 4096);
  const std::int64_t batch = large ? 16 : 1;
  const auto dense = [type](std::int64_t m, std::int64_t n, std::int64_t k) {
    return linear<>{.m = m, .n = n, .k = k, .a = type};
  };
  const auto attend = [&](std::int64_t sequences, std::int64_t queries, std::int64_t keys) {
    return attention<>{.batch = sequences,
                       .q_heads = 32,
                       .kv_heads = 8,
                       .q_len = queries,
                       .kv_len = keys,
                       .head_dim = head,
                       .mask = attention_mask::causal_bottom_right,
                       .type = type};
  };
  return {
      {"llama.prefill.norm", rms_norm<>{.dims = {tokens, width}, .type = type}},
      {"llama.prefill.qkv", dense(tokens, 48 * head, width)},
      {"llama.prefill.attention", attend(1, tokens, tokens)},
      {"llama.prefill.mlp_up", dense(tokens, mlp, width)},
      {"llama.prefill.silu",
       elementwise<>{.function = pointwise::silu, .x = {tokens, mlp}, .type = type}},
      {"llama.prefill.mlp_down", dense(tokens, width, mlp)},
      {"llama.decode.qkv", dense(batch, 48 * head, width)},
      {"llama.decode.attention", attend(batch, 1, 2048)},
      {"llama.decode.mlp_up", dense(batch, mlp, width)},
  };
}

/// BERT-base.
inline std::vector<model_layer> bert_layers(const device& target, dtype type) {
  const std::int64_t tokens = scaled(target, 4.0 * 768 * 3072, 128, 16384);
  const std::int64_t length = std::min<std::int64_t>(tokens, 512);
  const auto dense = [&](std::int64_t n, std::int64_t k) {
    return linear<>{.m = tokens, .n = n, .k = k, .bias = true, .a = type};
  };
  const shape hidden{tokens, 768};
  return {
      {"bert.qkv", dense(2304, 768)},
      {"bert.attention",
       attention<>{
           .batch = tokens / length, .q_heads = 12, .q_len = length, .head_dim = 64, .type = type}},
      {"bert.softmax", softmax<>{.dims = {12 * tokens, length}, .type = type}},
      {"bert.mlp_up", dense(3072, 768)},
      {"bert.gelu", elementwise<>{.function = pointwise::gelu, .x = {tokens, 3072}, .type = type}},
      {"bert.mlp_down", dense(768, 3072)},
      {"bert.residual", elementwise<>{.x = hidden, .y = hidden, .type = type}},
      {"bert.norm", layer_norm<>{.dims = hidden, .type = type}},
  };
}

inline std::vector<model_layer> resnet_layers(const device& target, dtype type) {
  const std::int64_t batch = scaled(target, 1.5e9, 1, 128);
  const auto filter = [&](std::int64_t c_in, std::int64_t c_out, std::int64_t side,
                          std::int64_t taps, std::int64_t stride) {
    return conv<>{.batch = batch,
                  .c_in = c_in,
                  .c_out = c_out,
                  .input = {side, side},
                  .kernel = taps,
                  .stride = stride,
                  .padding = taps / 2,
                  .type = type};
  };
  return {
      {"resnet50.stem", filter(3, 64, 224, 7, 2)},
      {"resnet50.pool", pool<>{.batch = batch,
                               .channels = 64,
                               .input = {112, 112},
                               .kernel = 3,
                               .stride = 2,
                               .padding = 1,
                               .type = type}},
      {"resnet50.layer1.conv2", filter(64, 64, 56, 3, 1)},
      {"resnet50.layer1.conv3", filter(64, 256, 56, 1, 1)},
      {"resnet50.layer1.relu",
       elementwise<>{.function = pointwise::relu, .x = {batch, 256, 56, 56}, .type = type}},
      {"resnet50.layer2.conv2", filter(128, 128, 56, 3, 2)},
      {"resnet50.layer3.conv1", filter(1024, 256, 14, 1, 1)},
      {"resnet50.layer3.conv2", filter(256, 256, 14, 3, 1)},
      {"resnet50.layer3.conv2_backward", filter(256, 256, 14, 3, 1).backward()},
      {"resnet50.layer4.conv2", filter(512, 512, 7, 3, 1)},
  };
}

}  // namespace detail::sweeping

/// Layers of Llama, BERT and ResNet-50, with tokens and batch scaled to the device's peak rate.
inline std::vector<model_layer> validation_layers(const device& target) {
  namespace sweeping = detail::sweeping;
  std::vector<model_layer> all;
  for (const auto model :
       {sweeping::llama_layers, sweeping::bert_layers, sweeping::resnet_layers}) {
    for (const model_layer& layer : model(target, sweeping::usual_type(target)))
      all.push_back(layer);
  }
  return all;
}

/// The different operators among a model's records, each under the path where it first occurs.
inline std::vector<model_layer> layers_of(const std::vector<record>& records) {
  std::vector<model_layer> layers;
  std::set<std::string> seen;
  for (const record& entry : records) {
    const bool works = entry.op.cost().flops != flops{} || entry.op.cost().written != bytes{};
    if (works && seen.insert(entry.op.description()).second)
      layers.push_back({entry.path, entry.op});
  }
  return layers;
}

}  // namespace opcost
