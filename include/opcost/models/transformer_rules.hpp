#pragma once

#include <cstdint>
#include <opcost/models/detail/rules.hpp>
#include <opcost/models/transformer.hpp>
#include <string>

namespace opcost::detail {

/// What the blocks of a transformer cannot check themselves.
inline void require_model(const transformer& model) {
  require_size("the hidden size", model.hidden, 1);
  require_size("the number of heads", model.attention.heads, 1);
  require_size("the MLP's width", model.mlp.width, 1);
  require_size("the number of positions", model.embedding.positions, 0);
  require_size("the number of token types", model.embedding.token_types, 0);
  require_size("the number of labels", model.head.labels, 0);
  require_size("the number of experts", model.experts.routed, 0);
  const transformer_attention& spec = model.attention;
  if (spec.latent && (model.kv_heads() != spec.heads || spec.qk_norm || spec.fused_qkv))
    throw error("latent attention has no grouped heads, head norms or fused projection");
  if (model.experts.routed == 0) return;
  require_size("the shared experts' width", model.experts.shared_width, 0);
  for (const std::int64_t layer : model.experts.dense_layers) {
    if (layer < 0 || layer >= model.layers)
      throw error("the dense layer " + std::to_string(layer) + " does not exist");
  }
}

}  // namespace opcost::detail
