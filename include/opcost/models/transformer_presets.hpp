#pragma once

#include <opcost/models/transformer.hpp>
#include <opcost/text/parse.hpp>
#include <string_view>
#include <vector>

namespace opcost {

/// Well-known models, at their published sizes.
inline std::vector<transformer> builtin_transformers() {
  const auto llama = [](const char* name, dim vocab, dim hidden, dim layers, dim positions,
                        dim heads, dim kv_heads, dim width) {
    return transformer{.name = name,
                       .vocab = vocab,
                       .hidden = hidden,
                       .layers = layers,
                       .max_positions = positions,
                       .attention = {.heads = heads, .kv_heads = kv_heads},
                       .mlp = {.width = width}};
  };

  const transformer gpt2{
      .name = "gpt2",
      .vocab = 50257,
      .hidden = 768,
      .layers = 12,
      .max_positions = 1024,
      .attention =
          {.heads = 12, .rotary_dim = 0, .qkv_bias = true, .out_bias = true, .fused_qkv = true},
      .mlp = {.width = 3072, .activation = pointwise::gelu_tanh, .gated = false, .bias = true},
      .norms = {.rms = false},
      .embedding = {.positions = 1024},
      .head = {.tied = true}};

  const transformer bert{
      .name = "bert-base",
      .vocab = 30522,
      .hidden = 768,
      .layers = 12,
      .max_positions = 512,
      .attention =
          {.heads = 12, .rotary_dim = 0, .causal = false, .qkv_bias = true, .out_bias = true},
      .mlp = {.width = 3072, .activation = pointwise::gelu, .gated = false, .bias = true},
      .norms = {.rms = false,
                .before_blocks = false,
                .after_blocks = true,
                .after_embedding = true,
                .before_head = false},
      .embedding = {.positions = 512, .token_types = 2},
      .head = {.tied = true, .transform = true}};

  transformer mistral = llama("mistral-7b", 32000, 4096, 32, 32768, 32, 8, 14336);
  mistral.attention.windows = {4096};

  transformer mixtral = llama("mixtral-8x7b", 32000, 4096, 32, 32768, 32, 8, 14336);
  mixtral.experts = {.routed = 8, .top_k = 2, .width = 14336};

  transformer qwen = llama("qwen3-0.6b", 151936, 1024, 28, 40960, 16, 8, 3072);
  qwen.attention.head_dim = 128;
  qwen.attention.qk_norm = true;
  qwen.head.tied = true;

  transformer gemma = llama("gemma-2-9b", 256000, 3584, 42, 8192, 16, 8, 14336);
  gemma.attention.head_dim = 256;
  gemma.attention.windows = {4096, 0};
  gemma.attention.soft_cap = true;
  gemma.mlp.activation = pointwise::gelu_tanh;
  gemma.norms.after_blocks = true;
  gemma.embedding.scaled = true;
  gemma.head = {.tied = true, .soft_cap = true};

  transformer deepseek = llama("deepseek-v3", 129280, 7168, 61, 163840, 128, 128, 18432);
  deepseek.attention = {.heads = 128,
                        .head_dim = 192,
                        .v_dim = 128,
                        .rotary_dim = 64,
                        .latent = latent_attention{.q_rank = 1536, .kv_rank = 512}};
  deepseek.experts = {.routed = 256,
                      .top_k = 8,
                      .width = 2048,
                      .shared_width = 2048,
                      .sigmoid_router = true,
                      .dense_layers = {0, 1, 2}};

  return {gpt2,
          bert,
          llama("llama-2-7b", 32000, 4096, 32, 4096, 32, 32, 11008),
          llama("llama-3-8b", 128256, 4096, 32, 8192, 32, 8, 14336),
          llama("llama-3-70b", 128256, 8192, 80, 8192, 64, 8, 28672),
          llama("llama-3.1-405b", 128256, 16384, 126, 131072, 128, 8, 53248),
          mistral,
          mixtral,
          qwen,
          gemma,
          deepseek};
}

/// Ignores case, hyphens and underscores. The error for an unknown name lists the known ones.
inline transformer transformer_named(std::string_view name) {
  const std::vector<transformer> all = builtin_transformers();
  std::vector<const char*> names;
  names.reserve(all.size());
  for (const transformer& model : all) names.push_back(model.name.c_str());
  return all[detail::index_of_name(name, names)];
}

}  // namespace opcost
