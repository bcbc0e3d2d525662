#pragma once

#include <opcost/core/count.hpp>
#include <opcost/import/detail/model_config_keys.hpp>

// The parameters of a multimodal model's towers, with their projectors into a text model of the
// hidden size `text`. Their work is not costed, so they need no blocks.
namespace opcost::detail::towers {

inline count with_bias(count inputs, count outputs, bool bias = true) {
  return (inputs + int{bias}) * outputs;
}

/// Attention, an MLP without a gate and two layer norms, all with biases.
inline count classic_layer(dim hidden, dim width) {
  return 4 * with_bias(hidden, hidden) + with_bias(hidden, width) + with_bias(width, hidden) +
         4 * hidden;
}

inline count gemma3(config_keys& keys, dim text) {
  config_keys vision = keys.nested("vision_config");
  const dim hidden = vision.size("hidden_size", 768);
  const dim patch = vision.size("patch_size", 16);
  const dim side = vision.size("image_size", 224) / patch;
  const count layer = classic_layer(hidden, vision.size("intermediate_size", 3072));
  const count pooling = vision.flag("vision_use_head", true) ? layer - hidden : 0;
  return with_bias(vision.size("num_channels", 3) * patch * patch, hidden) + side * side * hidden +
         vision.size("num_hidden_layers", 12, 0) * layer + pooling + 3 * hidden + hidden * text;
}

inline count gemma4_vision(config_keys vision, dim text) {
  const dim hidden = vision.size("hidden_size", 768);
  const dim patch = vision.size("patch_size", 16);
  const dim head = vision.size("head_dim", 64);
  const dim heads = vision.size("num_attention_heads", 12) + vision.size("num_key_value_heads", 12);
  const count layer =
      hidden * (2 * heads * head + 3 * vision.size("intermediate_size", 3072) + 4) + 2 * head;
  return hidden * (3 * patch * patch + 2 * vision.size("position_embedding_size", 10240) + text) +
         vision.size("num_hidden_layers", 16, 0) * layer;
}

inline count gemma4_audio(config_keys audio, dim text) {
  const dim hidden = audio.size("hidden_size", 1024);
  const dim outputs = audio.size("output_proj_dims", 1536);
  const shape channels = audio.pair("subsampling_conv_channels", {128, 32});
  const count stem = with_bias(9, channels[0]) + with_bias(9 * channels[0], channels[1]) +
                     channels[0] / 4 * channels[1] * hidden;
  // Square matrices: 16 in the two MLPs, 5 in the attention and 3 around the convolution; 9 norms.
  const count layer = hidden * (24 * hidden + audio.size("conv_kernel_size", 5) + 9) +
                      hidden / audio.size("num_attention_heads", 8);
  return stem + audio.size("num_hidden_layers", 12, 0) * layer + with_bias(hidden, outputs) +
         outputs * text;
}

inline count gemma4(config_keys& keys, dim text) {
  return (keys.value("vision_config") ? gemma4_vision(keys.nested("vision_config"), text) : 0) +
         (keys.value("audio_config") ? gemma4_audio(keys.nested("audio_config"), text) : 0);
}

inline count llama4(config_keys& keys, dim text) {
  config_keys vision = keys.nested("vision_config");
  const dim hidden = vision.size("hidden_size", 768);
  const dim width = vision.size("intermediate_size", 5632);
  const dim patch = vision.size("patch_size", 14);
  const dim side = vision.size("image_size", 448) / patch;
  const dim adapted = vision.size("projector_output_dim", 4096);
  // Beside the patches' positions: the class token and its own, and two layer norms.
  return hidden * (vision.size("num_channels", 3) * patch * patch + side * side + 6) +
         vision.size("num_hidden_layers", 34, 0) * classic_layer(hidden, width) +
         width * vision.size("projector_input_dim", 4096) + adapted * adapted +
         vision.size("vision_output_dim", 7680) * text;
}

inline count mistral3(config_keys& keys, dim text) {
  if (!keys.value("text_config")) throw error("there is no 'text_config'");
  config_keys vision = keys.nested("vision_config");
  const dim hidden = vision.size("hidden_size", 1024);
  const dim patch = vision.size("patch_size", keys.value("vision_config") ? 16 : 14);
  const dim merge = keys.size("spatial_merge_size", 2);
  const auto features = keys.value("vision_feature_layer");
  const dim taken = features && features->is_array() ? keys.list("vision_feature_layer").size() : 1;
  const bool bias = keys.flag("multimodal_projector_bias", false);
  const count layer = hidden * (4 * hidden + 3 * vision.size("intermediate_size", 4096) + 2);
  return hidden * (vision.size("num_channels", 3) * patch * patch + 2 + hidden * merge * merge) +
         vision.size("num_hidden_layers", 24, 0) * layer + with_bias(hidden * taken, text, bias) +
         with_bias(text, text, bias);
}

inline count qwen_vision(config_keys vision, dim inner_mergers) {
  const dim hidden = vision.size("hidden_size", 1152);
  const dim patch = vision.size("patch_size", 16);
  const dim merge = vision.size("spatial_merge_size", 2);
  const count merged = hidden * merge * merge;
  const count merger =
      with_bias(merged, merged) + with_bias(merged, vision.size("out_hidden_size", 3584));
  const count voxels =
      vision.size("in_channels", 3) * vision.size("temporal_patch_size", 2) * patch * patch;
  return with_bias(voxels, hidden) + vision.size("num_position_embeddings", 2304) * hidden +
         vision.size(vision.either("depth", "num_hidden_layers"), 27, 0) *
             classic_layer(hidden, vision.size("intermediate_size", 4304)) +
         2 * hidden + merger + inner_mergers * (2 * merged + merger);
}

inline count qwen3_vl(config_keys& keys, dim /*text*/) {
  config_keys vision = keys.nested("vision_config");
  const char* key = "deepstack_visual_indexes";
  return qwen_vision(vision, vision.has(key) ? vision.list(key).size() : 3);
}

inline count qwen3_5(config_keys& keys, dim /*text*/) {
  return qwen_vision(keys.nested("vision_config"), 0);
}

/// The checkpoint's names of the keys come first, and then those of transformers.
inline count kimi_k25(config_keys& keys, dim text) {
  config_keys vision = keys.nested("vision_config");
  const auto size = [&](const char* prefix, const std::string& key, dim fallback) {
    return vision.size(vision.either(prefix + key, key), fallback);
  };
  const dim hidden = size("vt_", "hidden_size", 1152);
  const count merged = hidden * vision.pair("merge_kernel_size", {2, 2}).elements();
  return with_bias(3 * vision.pair("patch_size", {14, 14}).elements(), hidden) +
         hidden * (size("init_", "pos_emb_height", 64) * size("init_", "pos_emb_width", 64) + 2) +
         size("vt_", "num_hidden_layers", 27) *
             classic_layer(hidden, size("vt_", "intermediate_size", 4304)) +
         2 * keys.size("projection_hidden_size", 1152) + with_bias(merged, merged) +
         with_bias(merged, text);
}

}  // namespace opcost::detail::towers
