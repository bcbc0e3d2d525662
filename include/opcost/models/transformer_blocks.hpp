#pragma once

#include <cstddef>
#include <cstdint>
#include <opcost/models/blocks.hpp>
#include <opcost/models/transformer_rules.hpp>
#include <utility>

// From a `transformer` to its blocks, and back.

namespace opcost {

namespace detail {

inline blocks::norm_kind norm_kind_of(const transformer_norms& norms, bool present = true) {
  using kind = blocks::norm_kind;
  if (!present) return kind::none;
  if (norms.rms) return norms.affine ? kind::rms : kind::plain_rms;
  return norms.affine ? kind::layer : kind::plain_layer;
}

inline blocks::block mixer_of(const transformer& model, dim window) {
  const transformer_attention& spec = model.attention;
  const blocks::mask mask{.causal = spec.causal, .window = window};
  const blocks::biases bias{spec.qkv_bias, spec.qkv_bias, spec.qkv_bias, spec.out_bias};
  if (spec.latent) {
    return blocks::latent_attention{.heads = spec.heads,
                                    .head_dim = model.head_dim(),
                                    .v_dim = model.v_dim(),
                                    .rotary_dim = model.rotary_dim(),
                                    .q_rank = spec.latent->q_rank,
                                    .kv_rank = spec.latent->kv_rank,
                                    .mask = mask,
                                    .bias = bias,
                                    .latent_norm = norm_kind_of(model.norms),
                                    .soft_cap = spec.soft_cap};
  }
  return blocks::attention{
      .heads = spec.heads,
      .kv_heads = spec.kv_heads,
      .head_dim = spec.head_dim,
      .v_dim = spec.v_dim,
      .rotary_dim = spec.rotary_dim,
      .mask = mask,
      .bias = bias,
      .source = spec.fused_qkv ? blocks::kv_source::fused : blocks::kv_source::separate,
      .qk_norm = norm_kind_of(model.norms, spec.qk_norm),
      .soft_cap = spec.soft_cap};
}

inline blocks::block feed_forward_of(const transformer& model, bool has_experts) {
  const auto [width, activation, gated, bias, fused_gate] = model.mlp;
  if (!has_experts) return blocks::mlp{"mlp", width, activation, gated, bias, fused_gate};
  const transformer_experts& spec = model.experts;
  blocks::experts made{.routed = {spec.routed, spec.top_k, spec.width, activation, gated, false,
                                  spec.sigmoid_router},
                       .shared_gate = spec.shared_gate};
  if (spec.shared_width > 0)
    made.shared = blocks::mlp{"mlp", spec.shared_width, activation, gated, false, fused_gate};
  return made;
}

inline blocks::list stem_of(const transformer& model) {
  const transformer_embedding& spec = model.embedding;
  blocks::list stem{blocks::embedding{
      .vocab = model.vocab, .width = model.embedding_width(), .scaled = spec.scaled}};
  if (model.embedding_width() != model.hidden)
    stem.emplace_back(blocks::dense{"project_in", model.hidden});
  if (spec.positions > 0) stem.emplace_back(blocks::added_embedding{.rows = spec.positions});
  if (spec.token_types > 0)
    stem.emplace_back(blocks::added_embedding{"embed_token_types", spec.token_types, false});
  if (model.norms.after_embedding)
    stem.emplace_back(blocks::norm{"embed_norm", norm_kind_of(model.norms)});
  return stem;
}

inline blocks::list head_of(const transformer& model) {
  const transformer_head& spec = model.head;
  blocks::list head;
  if (model.norms.before_head) head.emplace_back(blocks::norm{.kind = norm_kind_of(model.norms)});
  if (model.embedding_width() != model.hidden)
    head.emplace_back(blocks::dense{"project_out", model.embedding_width()});
  if (spec.vocabulary) {
    head.emplace_back(blocks::logits{model.vocab, spec.tied, spec.soft_cap,
                                     spec.transform ? model.mlp.activation : maybe<pointwise>{},
                                     norm_kind_of(model.norms)});
  }
  if (spec.pooler) head.emplace_back(blocks::pooler{});
  if (spec.labels > 0)
    head.emplace_back(blocks::classifier{.labels = spec.labels, .bias = spec.label_bias});
  return head;
}

inline void outline_layer(transformer& front, const blocks::block& part) {
  using blocks::find;
  if (const auto* found = find<blocks::attention>(part))
    front.attention = {found->heads, found->kv_heads, found->head_dim, {}, {}, found->mask.causal};
  if (const auto* found = find<blocks::latent_attention>(part)) {
    front.attention = {.heads = found->heads,
                       .head_dim = found->head_dim,
                       .causal = found->mask.causal,
                       .latent = latent_attention{found->q_rank, found->kv_rank}};
  }
  if (const auto* found = find<blocks::mlp>(part)) front.mlp.width = found->width;
  if (const auto* found = find<blocks::experts>(part))
    front.experts = {found->routed.count, found->routed.top_k, found->routed.width};
}

}  // namespace detail

/// A `transformer` that holds the blocks and is costed as they are. Its other members outline the
/// main stack: its sizes, its head, and its last attention and feed-forward blocks, with 0 for what
/// it lacks.
inline transformer front_of(block_model model) {
  const blocks::stack& main = model.main;
  transformer front{.name = model.name,
                    .vocab = 0,
                    .hidden = 0,
                    .layers = main.layers.size(),
                    .max_positions = main.max_positions,
                    .attention = {.heads = 0},
                    .mlp = {.width = 0},
                    .head = {.vocabulary = false}};
  for (const blocks::block& part : main.stem) {
    if (const auto* found = part.get_if<blocks::patches>()) front.hidden = found->width;
    if (const auto* found = part.get_if<blocks::audio_frames>()) front.hidden = found->width;
    if (const auto* found = part.get_if<blocks::embedding>()) {
      front.vocab = found->vocab;
      front.hidden = found->width;
    }
  }
  for (const blocks::list& layer : main.layers) {
    for (const blocks::block& part : layer) detail::outline_layer(front, part);
  }
  for (const blocks::block& part : main.head) {
    if (const auto* found = part.get_if<blocks::logits>())
      front.head = {.tied = found->tied, .transform = found->transform.has_value()};
    if (part.get_if<blocks::pooler>() != nullptr) front.head.pooler = true;
    if (const auto* found = part.get_if<blocks::classifier>()) front.head.labels = found->labels;
  }
  front.blocks = std::move(model);
  return front;
}

/// Throws `error` for a description that cannot be.
inline block_model blocks_of(const transformer& model) {
  if (model.blocks) {
    block_model held = *model.blocks;
    transformer unchanged = front_of(held);
    held.name = unchanged.name = model.name;
    if (unchanged == model) return held;
    throw error("this transformer only outlines its blocks; change a copy of them, and cost that");
  }
  detail::require_model(model);
  const transformer_norms& norms = model.norms;
  const auto wrapped = [&](blocks::block body) {
    const auto norm_if = [&](bool present) { return detail::norm_kind_of(norms, present); };
    return blocks::residual{std::move(body), norm_if(norms.before_blocks),
                            norm_if(norms.after_blocks && norms.before_blocks),
                            norm_if(norms.after_blocks && !norms.before_blocks)};
  };
  blocks::stack main{detail::stem_of(model), blocks::repeat(model.layers, {blocks::list{}}),
                     detail::head_of(model), model.max_positions};
  std::int64_t index = 0;
  for (blocks::list& layer : main.layers) {
    layer = {wrapped(detail::mixer_of(model, model.window_of(index))),
             wrapped(detail::feed_forward_of(model, model.has_experts(index)))};
    ++index;
  }
  return {model.name, std::move(main)};
}

}  // namespace opcost
