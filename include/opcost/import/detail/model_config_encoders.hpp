#pragma once

#include <initializer_list>
#include <opcost/import/detail/model_config_parts.hpp>
#include <string>
#include <utility>
#include <vector>

// Families with an encoder and a decoder, and those that read images.
namespace opcost::detail::families {

/// With a layer norm before each block, as in ViT, CLIP and Whisper.
inline blocks::list classic_layer(std::initializer_list<blocks::block> bodies) {
  blocks::list layer;
  for (const blocks::block& body : bodies)
    layer.emplace_back(blocks::residual{body, blocks::norm_kind::layer});
  return layer;
}

inline blocks::norm layer_norm_named(const char* name) { return {name, blocks::norm_kind::layer}; }

inline blocks::mlp read_t5_mlp(config_keys& keys) {
  const std::string kind = keys.word("feed_forward_proj", "relu");
  const bool gated = kind.starts_with("gated-");
  const std::string function = kind == "gated-gelu" ? "gelu_new" : kind.substr(gated ? 6 : 0);
  return {.width = keys.size("d_ff", 2048),
          .activation = read_activation(keys, "dense_act_fn", function.c_str()),
          .gated = keys.flag("is_gated_act", gated)};
}

inline transformer t5(config_keys& keys) {
  using blocks::residual;
  keys.value("is_encoder_decoder");
  const dim vocab = keys.size("vocab_size", 32128);
  const dim hidden = keys.size(keys.either("d_model", "hidden_size"), 512);
  const dim heads = keys.size(keys.either("num_heads", "num_attention_heads"), 8);
  const dim head_dim = keys.size(keys.either("d_kv", "head_dim"), 64);
  const dim layers = read_layers(keys, keys.either("num_layers", "num_hidden_layers"), 6);
  const dim decoder_layers =
      keys.value("num_decoder_layers") ? read_layers(keys, "num_decoder_layers", 0) : layers;
  const dim positions = keys.size_or_null("n_positions").value_or(512);
  const bool tied = keys.flag("tie_word_embeddings", true);
  const blocks::position_bias distances{.buckets = keys.size("relative_attention_num_buckets", 32),
                                        .heads = heads};
  const residual mlp{read_t5_mlp(keys)};
  const auto stack_of = [&](dim count, bool decodes) {
    blocks::list layer{residual{blocks::attention{
        .heads = heads, .head_dim = head_dim, .rotary_dim = 0, .mask = {.causal = decodes}}}};
    if (decodes)
      layer.emplace_back(residual{blocks::cross_attention{.heads = heads, .head_dim = head_dim}});
    layer.emplace_back(mlp);
    return blocks::stack{
        {blocks::embedding{.vocab = vocab, .width = hidden, .tied = decodes}, distances},
        blocks::repeat(count, {layer}),
        {blocks::norm{}},
        positions};
  };

  block_model model{.main = stack_of(decoder_layers, true), .encoder = stack_of(layers, false)};
  if (keys.task_is({"EncoderModel", "ForTokenClassification"})) model = {.main = *model.encoder};
  blocks::list& head = model.main.head;
  if (keys.task_is({"ForSequenceClassification"})) head.emplace_back(blocks::pooler{});
  if (keys.task_is(
          {"ForSequenceClassification", "ForTokenClassification", "ForQuestionAnswering"})) {
    head.emplace_back(blocks::classifier{.labels = read_labels(keys)});
  } else if (!keys.task_is({"Model", "EncoderModel"})) {
    if (!keys.task_is({"ForConditionalGeneration", "WithLMHeadModel"}))
      warn_of_head(keys, "the language model's");
    head.emplace_back(blocks::logits{vocab, tied});
  }
  return front_of(std::move(model));
}

inline transformer whisper(config_keys& keys) {
  for (const char* key : {"is_encoder_decoder", "num_hidden_layers"}) keys.value(key);
  const dim vocab = keys.size("vocab_size", 51865);
  const dim hidden = keys.size("d_model", 384);
  const bool tied = keys.flag("tie_word_embeddings", true);
  const pointwise activation = read_activation(keys, "activation_function", "gelu");
  const auto stack_of = [&](const std::string& side, blocks::block input, dim positions) {
    const dim heads = keys.size(side + "_attention_heads", 6);
    require_divisor(in_quotes(side + "_attention_heads"), heads, "'d_model'", hidden);
    const blocks::biases bias{.q = true, .v = true, .out = true};
    const bool decodes = side == "decoder";
    const blocks::attention self{
        .heads = heads, .rotary_dim = 0, .mask = {.causal = decodes}, .bias = bias};
    const blocks::cross_attention cross{.heads = heads, .head_dim = hidden / heads, .bias = bias};
    const blocks::mlp mlp{"mlp", keys.size(side + "_ffn_dim", 1536), activation, false, true};
    return blocks::stack{
        {std::move(input), blocks::added_embedding{.rows = positions}},
        blocks::repeat(read_layers(keys, side + "_layers", 4),
                       {decodes ? classic_layer({self, cross, mlp}) : classic_layer({self, mlp})}),
        {layer_norm_named("norm")},
        positions};
  };
  keys.value("scale_embedding");  // transformers computes the scale, and does not apply it.
  block_model model{
      .main = stack_of("decoder", blocks::embedding{.vocab = vocab, .width = hidden},
                       keys.size("max_target_positions", 448)),
      .encoder = stack_of("encoder", blocks::audio_frames{keys.size("num_mel_bins", 80), hidden},
                          keys.size("max_source_positions", 1500))};
  if (keys.task_is({"ForAudioClassification"})) {
    model = {.main = *model.encoder};
    model.main.head.insert(
        model.main.head.end(),
        {blocks::dense{"projector", keys.size("classifier_proj_size", 256), true},
         blocks::one_position{}, blocks::classifier{.labels = read_labels(keys)}});
    if (keys.is_on("use_weighted_layer_sum"))
      keys.warnings.emplace_back("'use_weighted_layer_sum': that sum is not counted");
  } else if (!keys.task_is({"Model"})) {
    if (!keys.task_is({"ForConditionalGeneration"})) warn_of_head(keys, "the whole model");
    model.main.head.emplace_back(blocks::logits{vocab, tied});
  }
  return front_of(std::move(model));
}

/// The layers of ViT and of CLIP's two stacks.
inline std::vector<blocks::list> read_classic_layers(config_keys& keys, dim hidden, dim usual_heads,
                                                     dim usual_width, const char* usual_activation,
                                                     bool causal) {
  const bool bias = keys.flag("qkv_bias", true);
  const blocks::attention self{.heads = keys.size("num_attention_heads", usual_heads),
                               .head_dim = keys.size_or_null("head_dim"),
                               .rotary_dim = 0,
                               .mask = {.causal = causal},
                               .bias = {bias, bias, bias, true}};
  if (!self.head_dim) require_divisor("'num_attention_heads'", self.heads, "'hidden_size'", hidden);
  const blocks::mlp mlp{"mlp", keys.size("intermediate_size", usual_width),
                        read_activation(keys, "hidden_act", usual_activation), false, true};
  return blocks::repeat(read_layers(keys, "num_hidden_layers", 12), {classic_layer({self, mlp})});
}

inline blocks::stack read_image_stack(config_keys& keys, dim usual_patch, bool bias,
                                      const char* usual_activation) {
  const dim hidden = keys.size("hidden_size", 768);
  const shape image = keys.pair("image_size", {224, 224});
  const shape patch = keys.pair("patch_size", {usual_patch, usual_patch});
  if (patch[0] > image[0] || patch[1] > image[1])
    throw error("'patch_size' must not exceed 'image_size'");
  const dim across = image[1] / patch[1];
  const dim positions = size_product(image[0] / patch[0], across) + 1;
  return {{blocks::patches{.patch = patch,
                           .channels = keys.size("num_channels", 3),
                           .width = hidden,
                           .across = across,
                           .bias = bias},
           blocks::added_embedding{.rows = positions}},
          read_classic_layers(keys, hidden, 12, 3072, usual_activation, false),
          {},
          positions};
}

inline transformer vit(config_keys& keys) {
  blocks::stack main = read_image_stack(keys, 16, true, "gelu");
  main.head = {layer_norm_named("norm"), blocks::one_position{}};
  if (keys.task_is({"ForImageClassification"})) {
    main.head.emplace_back(blocks::classifier{.labels = read_labels(keys)});
  } else {
    if (!keys.task_is({"Model"})) warn_of_head(keys, "the pooler");
    main.head.emplace_back(blocks::pooler{.width = keys.size_or_null("pooler_output_size")});
  }
  return front_of({.main = std::move(main)});
}

inline blocks::stack read_clip_vision(config_keys& keys) {
  blocks::stack stack = read_image_stack(keys, 32, false, "quick_gelu");
  stack.stem.emplace_back(layer_norm_named("embed_norm"));
  stack.head = {blocks::one_position{}, layer_norm_named("norm")};
  return stack;
}

inline blocks::stack read_clip_text(config_keys& keys) {
  const dim hidden = keys.size("hidden_size", 512);
  const dim positions = keys.size("max_position_embeddings", 77);
  return {.stem = {blocks::embedding{.vocab = keys.size("vocab_size", 49408), .width = hidden},
                   blocks::added_embedding{.rows = positions}},
          .layers = read_classic_layers(keys, hidden, 8, 2048, "quick_gelu", true),
          .head = {layer_norm_named("norm"), blocks::one_position{}},
          .max_positions = positions,
          .caches = false};
}

inline blocks::dense read_clip_projection(config_keys& keys) {
  return {"projection", keys.size("projection_dim", 512)};
}

/// One of CLIP's stacks, saved by itself.
template <blocks::stack (*Read)(config_keys&)>
transformer clip_half(config_keys& keys) {
  blocks::stack main = Read(keys);
  if (keys.task_is({"ModelWithProjection"})) main.head.emplace_back(read_clip_projection(keys));
  return front_of({.main = std::move(main)});
}

/// The image's stack is the encoder, though the text does not attend to it.
inline transformer clip(config_keys& keys) {
  const auto half = [&](const std::string& usual_key, blocks::stack (*read)(config_keys&)) {
    keys.value(usual_key);
    const std::string key = keys.value(usual_key + "_dict") ? usual_key + "_dict" : usual_key;
    config_keys inner = keys.nested(key);
    blocks::stack stack = naming(in_quotes(key), [&] { return read(inner); });
    keys.adopt_remarks(inner, key);
    return stack;
  };
  block_model model{.main = half("text_config", read_clip_text),
                    .encoder = half("vision_config", read_clip_vision)};
  if (keys.task_is({"ForImageClassification"})) {
    model.encoder->head.emplace_back(blocks::classifier{.labels = read_labels(keys)});
    return front_of({.main = *model.encoder});
  }
  if (!keys.task_is({"Model"})) warn_of_head(keys, "CLIPModel");
  const blocks::dense projection = read_clip_projection(keys);
  model.encoder->head.emplace_back(projection);
  model.main.head.insert(model.main.head.end(), {projection, blocks::scale{"logit_scale"}});
  return front_of(std::move(model));
}

}  // namespace opcost::detail::families
