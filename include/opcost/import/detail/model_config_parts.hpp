#pragma once

#include <algorithm>
#include <cstdint>
#include <opcost/import/detail/model_config_keys.hpp>
#include <opcost/models/transformer.hpp>
#include <string>
#include <vector>

// What several families read alike.
namespace opcost::detail::families {

struct default_sizes {
  dim vocab, hidden, layers, heads, mlp_width, positions;
};

inline pointwise read_activation(config_keys& keys, const std::string& key, const char* fallback) {
  const std::string name = keys.word(key, fallback);
  if (name == "silu" || name == "swish") return pointwise::silu;
  if (name == "gelu" || name == "gelu_python") return pointwise::gelu;
  for (const char* kind : {"new", "fast", "accurate", "pytorch_tanh", "python_tanh"}) {
    if (name == std::string{"gelu_"} + kind) return pointwise::gelu_tanh;
  }
  for (const pointwise function : {pointwise::relu, pointwise::sigmoid, pointwise::tanh}) {
    if (name == name_of(function)) return function;
  }
  keys.warnings.push_back(in_quotes(key) + ": " + in_quotes(name) +
                          " is not modelled, and is costed as gelu");
  return pointwise::gelu;
}

inline dim read_layers(config_keys& keys, const std::string& key, dim fallback) {
  const dim layers = keys.size(key, fallback, 0);
  if (layers <= transformer::most_layers) return layers;
  throw error(in_quotes(key) + " must be at most " + std::to_string(transformer::most_layers));
}

inline transformer read_sizes(config_keys& keys, const default_sizes& usual,
                              const char* width_key = "intermediate_size") {
  return {.vocab = keys.size("vocab_size", usual.vocab),
          .hidden = keys.size("hidden_size", usual.hidden),
          .layers = read_layers(keys, "num_hidden_layers", usual.layers),
          .max_positions = keys.size("max_position_embeddings", usual.positions),
          .attention = {.heads = keys.size("num_attention_heads", usual.heads)},
          .mlp = {.width = keys.size(width_key, usual.mlp_width)}};
}

/// Layer norms, an MLP without a gate, and biases everywhere or nowhere.
inline void make_classic(transformer& model, pointwise activation, bool bias) {
  model.norms.rms = false;
  model.mlp = {.width = model.mlp.width, .activation = activation, .gated = false, .bias = bias};
  model.attention.qkv_bias = model.attention.out_bias = bias;
}

inline void use_learned_positions(transformer& model, dim spare_rows = 0) {
  model.embedding.positions = model.max_positions + spare_rows;
  model.attention.rotary_dim = 0;
}

inline transformer read_llama_like(config_keys& keys, const default_sizes& usual,
                                   maybe<dim> kv_heads, maybe<dim> head_dim = {}) {
  transformer model = read_sizes(keys, usual);
  model.attention.kv_heads = keys.size_or_null("num_key_value_heads", kv_heads);
  model.attention.head_dim = keys.size_or_null("head_dim", head_dim);
  model.mlp.activation = read_activation(keys, "hidden_act", "silu");
  return model;
}

inline void read_attention_bias(config_keys& keys, transformer& model, bool fallback = false) {
  model.attention.qkv_bias = model.attention.out_bias = keys.flag("attention_bias", fallback);
}

/// Version 5 keeps the share in `rope_parameters`, and earlier ones at the top level.
inline void read_rotary_share(config_keys& keys, transformer& model, double fallback) {
  const std::string key = "partial_rotary_factor";
  double share = keys.real(key, keys.real("rotary_pct", fallback));
  if (const auto rope = keys.value("rope_parameters")) {
    if (const auto given = json_member(*rope, key))
      share = config_keys::parsed(key, *given, parse_real);
  }
  if (share < 0 || share > 1) throw error(in_quotes(key) + " or 'rotary_pct' must be from 0 to 1");
  if (share == 1) return;
  model.attention.rotary_dim =
      static_cast<std::int64_t>(static_cast<double>(model.head_dim()) * share);
}

/// `layer_types` says which layers slide; in configs saved before it existed, `slides` does.
template <class Rule>
void read_layer_windows(config_keys& keys, transformer& model, maybe<dim> window, Rule slides) {
  const std::vector<json_element> types = keys.list("layer_types");
  if (keys.value("layer_types") && dim{types.size()} != model.layers) {
    throw error("'layer_types' has " + std::to_string(types.size()) + " entries for " +
                std::to_string(model.layers.value()) + " layers");
  }
  for (std::int64_t layer = 0; layer < model.layers; ++layer) {
    bool sliding = window && slides(layer);
    if (!types.empty()) {
      const std::string type = word_of(types[static_cast<std::size_t>(layer)]);
      sliding = type == "sliding_attention";
      if (!sliding && type != "full_attention")
        throw error("'layer_types': " + in_quotes(type) + " is not modelled");
      if (sliding && !window)
        throw error("'layer_types' has sliding layers, but no 'sliding_window' is in use");
    }
    model.attention.windows.push_back(sliding ? window->value() : 0);
  }
}

inline void read_one_window(config_keys& keys, transformer& model) {
  if (const maybe<dim> window = keys.size_or_null("sliding_window"))
    model.attention.windows = {window->value()};
}

inline maybe<dim> read_qwen_window(config_keys& keys) {
  if (keys.flag("use_sliding_window", false)) return keys.size_or_null("sliding_window", 4096);
  keys.value("sliding_window");
  return {};
}

inline void read_qwen_windows(config_keys& keys, transformer& model, bool alternating) {
  const maybe<dim> window = read_qwen_window(keys);
  const dim edge = window ? keys.size("max_window_layers", 28, 0) : dim{0};
  read_layer_windows(keys, model, window, [&](std::int64_t layer) {
    return alternating ? layer % 2 == 0 && layer < edge : layer >= edge;
  });
}

inline void read_qwen_experts(config_keys& keys, transformer& model, dim routed, dim top_k,
                              dim width) {
  model.experts = {.routed = routed,
                   .top_k = keys.size("num_experts_per_tok", top_k),
                   .width = keys.size("moe_intermediate_size", width)};
  const dim period = keys.size("decoder_sparse_step", 1);
  std::vector<std::int64_t> listed;
  for (const json_element layer : keys.list("mlp_only_layers"))
    listed.push_back(json_integer(layer, "'mlp_only_layers'"));
  for (std::int64_t layer = 0; layer < model.layers; ++layer) {
    if ((layer + 1) % period != 0 || std::find(listed.begin(), listed.end(), layer) != listed.end())
      model.experts.dense_layers.push_back(layer);
  }
}

inline transformer read_gemma_like(config_keys& keys, const default_sizes& usual, dim kv_heads) {
  transformer model = read_llama_like(keys, usual, kv_heads, 256);
  if (keys.value("hidden_activation") || !keys.value("hidden_act"))
    model.mlp.activation = read_activation(keys, "hidden_activation", "gelu_pytorch_tanh");
  read_attention_bias(keys, model);
  model.attention.causal = !keys.flag("use_bidirectional_attention", false);
  model.embedding.scaled = true;
  model.head.tied = true;
  return model;
}

}  // namespace opcost::detail::families
