#pragma once

#include <opcost/core/count.hpp>
#include <opcost/core/dim.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/core/units.hpp>

namespace opcost {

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
  /// Positions that an encoder gives for each sequence; its `max_positions` if absent. The encoder
  /// runs only while `past` is 0.
  maybe<dim> encoder_seq{};
  /// A layer's routed experts are one `routed_experts`, as in serving engines, and not a
  /// `grouped_gemm` for each matrix with kernels between them.
  bool fused_experts = false;
};

/// What a model, or a part of it, keeps in memory. Tied weights count once.
struct transformer_size {
  count parameters{};
  count active_parameters{};  ///< All but the experts that a token is not routed to.
  bytes weights{};
  bytes kv_cache{};  ///< After the step, with the states of recurrent layers.

  void add(const transformer_size& other, count times = 1) {
    parameters += times * other.parameters;
    active_parameters += times * other.active_parameters;
    weights += times * other.weights;
    kv_cache += times * other.kv_cache;
  }
};

}  // namespace opcost
