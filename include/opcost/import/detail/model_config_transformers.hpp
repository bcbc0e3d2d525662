#pragma once

#include <cstdint>
#include <opcost/import/detail/model_config_parts.hpp>

// The families that a `transformer` describes. Keys and defaults are those of transformers'
// configs.
namespace opcost::detail::families {

inline transformer gpt2(config_keys& keys) {
  const dim hidden = keys.size(keys.either("n_embd", "hidden_size"), 768);
  transformer model{
      .vocab = keys.size("vocab_size", 50257),
      .hidden = hidden,
      .layers = read_layers(keys, keys.either("n_layer", "num_hidden_layers"), 12),
      .max_positions = keys.size(keys.either("n_positions", "max_position_embeddings"), 1024),
      .attention = {.heads = keys.size(keys.either("n_head", "num_attention_heads"), 12),
                    .fused_qkv = true},
      .mlp = {.width = keys.size_or_null("n_inner").value_or((4 * hidden).to_dim())},
      .head = {.tied = true}};
  require_divisor("'n_head'", model.attention.heads, "'n_embd'", hidden);
  make_classic(model, read_activation(keys, "activation_function", "gelu_new"), true);
  use_learned_positions(model);
  return model;
}

inline transformer gpt_neox(config_keys& keys) {
  transformer model = read_sizes(keys, {50432, 6144, 44, 64, 24576, 2048});
  make_classic(model, read_activation(keys, "hidden_act", "gelu"), true);
  read_attention_bias(keys, model, true);
  read_rotary_share(keys, model, 0.25);
  model.attention.fused_qkv = true;
  return model;
}

inline transformer opt(config_keys& keys) {
  transformer model = read_sizes(keys, {50272, 768, 12, 12, 3072, 2048, "ffn_dim"});
  make_classic(model, read_activation(keys, "activation_function", "relu"),
               keys.flag("enable_bias", true));
  use_learned_positions(model, 2);
  const bool before = keys.flag("do_layer_norm_before", true);
  model.norms = {.rms = false,
                 .affine = keys.flag("layer_norm_elementwise_affine", true),
                 .before_blocks = before,
                 .after_blocks = !before,
                 .before_head = before && !keys.flag("_remove_final_layer_norm", false)};
  model.embedding.width = keys.size_or_null("word_embed_proj_dim");
  model.head.tied = true;
  return model;
}

inline transformer read_bert_like(config_keys& keys, dim vocab) {
  transformer model = read_sizes(keys, {vocab, 768, 12, 12, 3072, 512});
  make_classic(model, read_activation(keys, "hidden_act", "gelu"), true);
  use_learned_positions(model);
  model.attention.causal = keys.flag("is_decoder", false);
  model.norms = {.rms = false,
                 .before_blocks = false,
                 .after_blocks = true,
                 .after_embedding = true,
                 .before_head = false};
  model.embedding.token_types = keys.size("type_vocab_size", 2);
  model.head = {.tied = true, .transform = true};
  if (keys.word("position_embedding_type", "absolute") != "absolute")
    keys.warnings.emplace_back("'position_embedding_type': relative positions are not counted");
  return model;
}

inline transformer bert(config_keys& keys) { return read_bert_like(keys, 30522); }

inline transformer roberta(config_keys& keys) {
  transformer model = read_bert_like(keys, 50265);
  model.max_positions = max(model.max_positions - 2, 1);  // They are counted from 2.
  return model;
}

inline transformer llama(config_keys& keys) {
  transformer model = read_llama_like(keys, {32000, 4096, 32, 32, 11008, 2048}, {});
  read_attention_bias(keys, model);
  model.mlp.bias = keys.flag("mlp_bias", false);
  return model;
}

inline transformer mistral(config_keys& keys) {
  transformer model = read_llama_like(keys, {32000, 4096, 32, 32, 14336, 131072}, 8);
  read_layer_windows(keys, model, keys.size_or_null("sliding_window", 4096),
                     [](std::int64_t /*layer*/) { return true; });
  return model;
}

inline transformer ministral3(config_keys& keys) {
  transformer model = read_llama_like(keys, {131072, 4096, 34, 32, 14336, 262144}, 8, 128);
  read_one_window(keys, model);
  return model;
}

inline transformer mixtral(config_keys& keys) {
  transformer model = read_llama_like(keys, {32000, 4096, 32, 32, 14336, 131072}, 8);
  read_one_window(keys, model);
  const dim routed = keys.size(keys.either("num_local_experts", "num_experts"), 8);
  model.experts = {routed, read_top_k(keys, routed, 2), model.mlp.width};
  return model;
}

inline transformer phi3(config_keys& keys) {
  transformer model = read_llama_like(keys, {32064, 3072, 32, 32, 8192, 4096}, {});
  read_one_window(keys, model);
  read_rotary_share(keys, model, 1);
  model.attention.fused_qkv = model.mlp.fused_gate = true;
  return model;
}

inline transformer qwen2(config_keys& keys) {
  transformer model = read_llama_like(keys, {151936, 4096, 32, 32, 22016, 32768}, 32);
  read_qwen_windows(keys, model, false);
  model.attention.qkv_bias = true;
  return model;
}

inline transformer qwen2_moe(config_keys& keys) {
  transformer model = read_llama_like(keys, {151936, 2048, 24, 16, 5632, 32768}, 16);
  read_qwen_windows(keys, model, true);
  read_qwen_experts(keys, model, keys.size("num_experts", 60, 0), 4, 1408);
  model.experts.shared_width = keys.size("shared_expert_intermediate_size", 5632);
  model.experts.shared_gate = true;
  model.attention.qkv_bias = keys.flag("qkv_bias", true);
  return model;
}

inline transformer qwen3(config_keys& keys) {
  transformer model = read_llama_like(keys, {151936, 4096, 32, 32, 22016, 32768}, 32, 128);
  read_qwen_windows(keys, model, false);
  read_attention_bias(keys, model);
  model.attention.qk_norm = true;
  return model;
}

inline transformer qwen3_moe(config_keys& keys) {
  transformer model = read_llama_like(keys, {151936, 2048, 24, 32, 6144, 32768}, 4);
  model.attention.windows = {read_qwen_window(keys).value_or(0).value()};
  const dim routed = keys.size(keys.either("num_local_experts", "num_experts"), 128, 0);
  read_qwen_experts(keys, model, routed, 8, 768);
  keys.accept({{"use_qk_norm", "true"}, {"shared_expert_intermediate_size", "0"}});
  read_attention_bias(keys, model);
  model.attention.qk_norm = true;
  return model;
}

inline transformer qwen3_vl(config_keys& keys) {
  transformer model = read_llama_like(keys, {151936, 4096, 32, 32, 22016, 128000}, 32, 128);
  read_attention_bias(keys, model);
  model.attention.qk_norm = true;
  return model;
}

inline transformer qwen3_vl_moe(config_keys& keys) {
  transformer model = read_llama_like(keys, {151936, 2048, 24, 16, 5632, 128000}, 16);
  const dim routed = keys.size(keys.either("num_local_experts", "num_experts"), 60, 0);
  read_qwen_experts(keys, model, routed, 4, 1408);
  read_attention_bias(keys, model);
  model.attention.qk_norm = model.head.tied = true;
  return model;
}

inline transformer gemma(config_keys& keys) {
  return read_gemma_like(keys, {256000, 3072, 28, 16, 24576, 8192}, 16);
}

inline transformer gemma2(config_keys& keys) {
  transformer model = read_gemma_like(keys, {256000, 2304, 26, 8, 9216, 8192}, 4);
  read_layer_windows(keys, model, keys.size_or_null("sliding_window", 4096),
                     [](std::int64_t layer) { return layer % 2 == 0; });
  model.attention.soft_cap = keys.is_on("attn_logit_softcapping", true);
  model.head.soft_cap = keys.is_on("final_logit_softcapping", true);
  model.norms.after_blocks = true;
  return model;
}

inline transformer gemma3(config_keys& keys) {
  transformer model = read_gemma_like(keys, {262208, 2304, 26, 8, 9216, 131072}, 4);
  read_gemma3_layers(keys, model, 4096, keys.size_or_null("sliding_window_pattern").value_or(6));
  model.attention.soft_cap = keys.is_on("attn_logit_softcapping");
  return model;
}

inline transformer deepseek_v3(config_keys& keys) {
  return read_deepseek_like(keys, {129280, 7168, 61, 128, 18432, 4096}, 1536, 128, 128);
}

inline transformer glm4_moe(config_keys& keys) {
  transformer model = read_llama_like(keys, {151552, 4096, 46, 96, 10944, 131072}, 8);
  model.attention.head_dim = model.head_dim();  // The heads need not divide the hidden size.
  read_rotary_share(keys, model, 0.5);
  read_deepseek_experts(keys, model, 128, 1408, 1);
  model.attention.qkv_bias = keys.flag("attention_bias", false);
  model.attention.qk_norm = keys.flag("use_qk_norm", false);
  return model;
}

}  // namespace opcost::detail::families
