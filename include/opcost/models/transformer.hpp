#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <opcost/core/count.hpp>
#include <opcost/core/dim.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/core/units.hpp>
#include <opcost/ops/pointwise.hpp>
#include <string>
#include <vector>

namespace opcost {

/// Multi-head latent attention, where keys and values are projected from one small vector a token.
struct latent_attention {
  maybe<dim> q_rank{};  ///< Queries are projected in one step if absent.
  dim kv_rank;

  bool operator==(const latent_attention&) const = default;
};

struct transformer_attention {
  dim heads;
  maybe<dim> kv_heads{};    ///< `heads` if absent.
  maybe<dim> head_dim{};    ///< Of queries and keys; hidden / heads if absent.
  maybe<dim> v_dim{};       ///< `head_dim` if absent.
  maybe<dim> rotary_dim{};  ///< The part of a head that rotates; all of it if absent.
  bool causal = true;
  /// Keys that a query sees up to its own, or 0 for all. The list repeats over the layers, so
  /// `{4096, 0}` alternates. Without `causal`, a window reaches as far ahead as behind.
  std::vector<std::int64_t> windows{};
  maybe<latent_attention> latent{};
  bool qkv_bias = false;
  bool out_bias = false;
  bool fused_qkv = false;  ///< One projection gives queries, keys and values.
  bool qk_norm = false;    ///< Each query head and key head is normalised.
  bool soft_cap = false;   ///< Scores pass through a scaled tanh.

  bool operator==(const transformer_attention&) const = default;
};

struct transformer_mlp {
  dim width;
  pointwise activation = pointwise::silu;
  bool gated = true;
  bool bias = false;
  bool fused_gate = false;  ///< One projection gives the gate and what it multiplies.

  bool operator==(const transformer_mlp&) const = default;
};

/// Experts take the place of the MLP. They share its activation and gating, and have no biases.
struct transformer_experts {
  dim routed = 0;  ///< 0 for a dense model.
  dim top_k = 1;
  dim width = 0;
  dim shared_width = 0;         ///< Of all the experts that every token passes, together.
  bool shared_gate = false;     ///< A learned sigmoid scales the shared experts' output.
  bool sigmoid_router = false;  ///< Otherwise softmax.
  std::vector<std::int64_t> dense_layers{};  ///< Layers that keep the MLP, counted from 0.

  bool operator==(const transformer_experts&) const = default;
};

struct transformer_norms {
  bool rms = true;  ///< Otherwise layer norm, which also has a bias.
  bool affine = true;
  bool before_blocks = true;  ///< Before each attention and each MLP.
  bool after_blocks = false;
  bool after_embedding = false;
  bool before_head = true;

  bool operator==(const transformer_norms&) const = default;
};

struct transformer_embedding {
  maybe<dim> width{};  ///< Projected to and from the hidden size if it differs.
  dim positions = 0;   ///< Rows of a table of learned positions.
  dim token_types = 0;
  bool scaled = false;

  bool operator==(const transformer_embedding&) const = default;
};

struct transformer_head {
  bool vocabulary = true;  ///< Gives a logit for every word.
  bool tied = false;       ///< Those logits use the embedding's weights.
  bool transform = false;  ///< BERT's linear layer, activation and norm before them, and its bias.
  bool soft_cap = false;
  bool pooler = false;  ///< A linear layer and tanh on each sequence's first token.
  dim labels = 0;       ///< Outputs of a classifier, on the pooler or else on every token.
  bool label_bias = true;

  bool operator==(const transformer_head&) const = default;
};

/// The shape of a decoder-only or encoder-only transformer. The defaults are Llama's.
struct transformer {
  std::string name{};
  dim vocab, hidden, layers;
  dim max_positions = 0;  ///< The longest context that it was made for; 0 if unknown.
  transformer_attention attention;
  transformer_mlp mlp;
  transformer_experts experts{};
  transformer_norms norms{};
  transformer_embedding embedding{};
  transformer_head head{};

  /// Far above any real model, and low enough that a typo cannot fill the memory with records.
  static constexpr int most_layers = 10'000;

  dim kv_heads() const { return attention.kv_heads.value_or(attention.heads); }
  dim head_dim() const {
    return attention.head_dim.value_or(hidden / detail::max(attention.heads, 1));
  }
  dim v_dim() const { return attention.v_dim.value_or(head_dim()); }
  dim rotary_dim() const { return attention.rotary_dim.value_or(head_dim()); }
  dim embedding_width() const { return embedding.width.value_or(hidden); }
  bool generates() const { return attention.causal && head.vocabulary; }

  dim window_of(std::int64_t layer) const {
    const auto& windows = attention.windows;
    return windows.empty() ? 0 : windows[static_cast<std::size_t>(layer) % windows.size()];
  }
  bool has_experts(std::int64_t layer) const {
    const auto& dense = experts.dense_layers;
    return experts.routed > 0 && std::find(dense.begin(), dense.end(), layer) == dense.end();
  }

  bool operator==(const transformer&) const = default;
};

namespace detail {

/// Whether a whole model can run in this type, norms and softmax included.
constexpr bool is_wide_float(dtype type) {
  return format_of(type).floating && plain_size_of(type) >= 2;
}

}  // namespace detail

struct transformer_types {
  dtype base = dtype::bf16;  ///< Of all that has no type of its own; f16, bf16 or wider.
  /// An integer type, or one of under 16 bits, applies only to the inputs of linear layers, which
  /// are quantised on the way in.
  maybe<dtype> activations{};
  maybe<dtype> weights{};     ///< Of matrices.
  maybe<dtype> embeddings{};  ///< Of the tables and the vocabulary head; as weights if absent.
  maybe<dtype> kv_cache{};    ///< `working()` if absent.

  /// Of the residual stream, attention, norms and biases.
  dtype working() const {
    return detail::is_wide_float(of_activations()) ? of_activations() : base;
  }
  dtype of_activations() const { return activations.value_or(base); }
  dtype of_weights() const { return weights.value_or(base); }
  dtype of_embeddings() const { return embeddings.value_or(of_weights()); }
  dtype of_kv_cache() const { return kv_cache.value_or(working()); }
};

/// What latent attention keeps of earlier tokens, and how it uses that.
enum class latent_cache : unsigned char {
  reexpanded,  ///< Latents, projected to keys and values again at every step, as transformers does.
  expanded,    ///< Every head's keys and values.
  absorbed,    ///< Latents, attended to directly by projected queries, as serving engines do.
};

constexpr const char* name_of(latent_cache kind) {
  switch (kind) {
    case latent_cache::reexpanded: return "reexpanded";
    case latent_cache::expanded: return "expanded";
    case latent_cache::absorbed: return "absorbed";
  }
  return nullptr;
}

/// One call of the model: a prefill, a decoding step or a training step.
struct transformer_step {
  dim batch = 1;
  dim seq;                  ///< New tokens in each sequence.
  dim past = 0;             ///< Tokens of each sequence that are already cached.
  bool last_token = false;  ///< The head covers only the last new token.
  bool train = false;       ///< Adds the loss and the backward pass, and keeps no cache.
  bool recompute = false;   ///< Each layer's forward pass runs again before its backward pass.
  transformer_types types{};
  opcost::latent_cache latent_cache = opcost::latent_cache::reexpanded;
};

/// What a model, or a part of it, keeps in memory. Tied weights count once.
struct transformer_size {
  count parameters{};
  count active_parameters{};  ///< All but the experts that a token is not routed to.
  bytes weights{};
  bytes kv_cache{};  ///< After the step.

  void add(const transformer_size& other, count times = 1) {
    parameters += times * other.parameters;
    active_parameters += times * other.active_parameters;
    weights += times * other.weights;
    kv_cache += times * other.kv_cache;
  }
};

}  // namespace opcost
