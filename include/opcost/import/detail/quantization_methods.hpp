#pragma once

#include <opcost/core/custom_format.hpp>
#include <opcost/import/detail/model_config_keys.hpp>
#include <opcost/import/detail/module_patterns.hpp>
#include <opcost/models/quantization.hpp>
#include <string>
#include <vector>

// What each quantisation package writes into a config. Scales of whole tensors are not counted.

namespace opcost::detail::quantization {

/// The matrices that a group has without naming them.
enum class reach : unsigned char { none, experts, layers, layers_and_head };

struct group {
  maybe<quantized_matrix> format;  ///< Absent for modules that stay as they are.
  quantization::reach reach = reach::none;
  bool has_tables = false;
  module_patterns named{};
};

struct scheme {
  std::vector<group> groups{};
  module_patterns ignored{};
  maybe<dtype> kv_cache{};
  std::vector<std::string> left_out{};
};

inline int small_number(config_keys& keys, const std::string& key, int fallback, int most) {
  const dim given = keys.size(key, fallback);
  if (given <= most) return static_cast<int>(given.value());
  throw error(in_quotes(key) + " must be at most " + std::to_string(most));
}

/// -1 stands for a whole row.
inline int group_size(config_keys& keys, const std::string& key, int fallback) {
  const dim given = keys.size_or_null(key, fallback, whole_row).value_or(fallback);
  if (given != 0 && given <= longest_block) return static_cast<int>(given.value());
  throw error(in_quotes(key) + " must be -1, or from 1 to " + std::to_string(longest_block));
}

inline void add_patterns(module_patterns& patterns, config_keys& keys, const std::string& key) {
  naming(in_quotes(key), [&] {
    for (const json_element item : keys.list(key)) patterns.add(json_text(item));
    return 0;
  });
}

inline dtype integers(int bits, dtype_format layout) {
  layout.bits = bits;
  return dtype_of(bits > 4 ? dtype::i8 : dtype::i4, layout);
}

inline dtype scaled_by_row(dtype element, int scale_bytes) {
  return dtype_of(element, {.block = whole_row, .scale_bytes = scale_bytes});
}

/// Of `[128, 128]` or `"128x128"`. Inputs then have a scale for each run of a block's width.
inline quantized_matrix blocks_of(config_keys& keys, const std::string& key, dtype element) {
  const auto given = keys.value(key);
  const std::string text = given ? json_text(*given) : "";
  std::vector<int> sizes;
  for (const std::string_view word : split(text, "[],x ")) {
    if (word.empty()) continue;
    const std::int64_t size = naming(in_quotes(key), [&] { return parse_integer(word); });
    sizes.push_back(size >= 1 && size <= 512 ? static_cast<int>(size) : 0);
  }
  if (sizes.size() != 2 || sizes[0] == 0 || sizes[1] == 0)
    throw error(in_quotes(key) + " must be two sizes from 1 to 512");
  return {dtype_of(element, {.block = sizes[1], .scale_bytes = 4, .block_rows = sizes[0]}),
          dtype_of(element, {.block = sizes[1], .scale_bytes = 4})};
}

inline void awq(config_keys& keys, scheme& found) {
  const int bits = small_number(keys, keys.either("w_bit", "bits"), 4, 8);
  const int block = group_size(keys, keys.either("q_group_size", "group_size"), 128);
  const int zero_bits = keys.flag("zero_point", true) ? bits : 0;
  const dtype type = integers(bits, {.block = block, .scale_bytes = 2, .zero_bits = zero_bits});
  found.groups.push_back({quantized_matrix{type}, reach::layers});
}

/// Zero points are stored even if symmetric, and `g_idx` even if in order; Marlin has neither.
inline void gptq(config_keys& keys, scheme& found) {
  const int bits = small_number(keys, "bits", 4, 8);
  const int block = group_size(keys, "group_size", 128);
  const bool is_marlin =
      keys.word("checkpoint_format", "") == "marlin" || keys.flag("is_marlin_format", false);
  const auto format = [&](int own_bits, int own_block) {
    return quantized_matrix{integers(own_bits, {.block = own_block,
                                                .scale_bytes = 2,
                                                .zero_bits = is_marlin ? 0 : own_bits,
                                                .index_bytes = is_marlin ? 0 : 4})};
  };
  // GPTQModel's overrides: `-:` before a regular expression leaves its modules as they are.
  simdjson::dom::object overrides;
  if (const auto given = keys.value("dynamic"); given && given->get(overrides) == 0) {
    for (const auto [pattern, value] : overrides) {
      group& own = found.groups.emplace_back();
      const bool skips = pattern.starts_with("-:");
      own.named.add("re:" +
                    std::string{pattern.substr(skips || pattern.starts_with("+:") ? 2 : 0)});
      if (skips) continue;
      config_keys changes{value};
      own.format =
          format(small_number(changes, "bits", bits, 8), group_size(changes, "group_size", block));
    }
  }
  group& usual = found.groups.emplace_back(group{
      format(bits, block), keys.flag("lm_head", false) ? reach::layers_and_head : reach::layers});
  for (const json_element together : keys.list("modules_in_block_to_quantize")) {
    usual.reach = reach::none;
    const std::string names = json_text(together);
    for (const std::string_view name : split(names, "[],\" ")) usual.named.add(std::string{name});
  }
}

inline void fp8(config_keys& keys, scheme& found) {
  const dtype element = keys.word("fmt", "").ends_with("e5m2") ? dtype::f8e5m2 : dtype::f8e4m3;
  found.groups.push_back({keys.value("weight_block_size")
                              ? blocks_of(keys, "weight_block_size", element)
                              : quantized_matrix{element, element},
                          reach::layers});
}

inline void fbgemm_fp8(config_keys& /*keys*/, scheme& found) {
  const dtype type = scaled_by_row(dtype::f8e4m3, 4);
  found.groups.push_back({quantized_matrix{type, type}, reach::layers});
}

/// transformers converts the routed experts alone.
inline void mxfp4(config_keys& /*keys*/, scheme& found) {
  found.groups.push_back({quantized_matrix{dtype::mxfp4}, reach::experts});
}

/// compressed-tensors' `QuantizationArgs`. Only a `packed` format keeps integers in under a byte.
inline dtype compressed_type(config_keys args, int scale_bytes, bool packed) {
  const int bits = small_number(args, "num_bits", 8, 8);
  const std::string kind = args.word("type", "int");
  if (kind != "int" && (kind != "float" || (bits != 4 && bits != 8)))
    throw error("'type' must be int, or float with a 'num_bits' of 4 or 8");
  const int block = group_size(args, "group_size", longest_block);
  const bool has_groups = args.value("group_size").has_value();
  const std::string strategy = args.word("strategy", has_groups ? "group" : "tensor");
  const dtype element = kind == "int" ? dtype::i8 : bits == 4 ? dtype::f4e2m1 : dtype::f8e4m3;
  if (strategy == "block") return blocks_of(args, "block_structure", element).weights;

  dtype_format layout;
  if (strategy == "group" || strategy == "tensor_group") {
    if (!has_groups) throw error("the strategy " + in_quotes(strategy) + " needs a 'group_size'");
    layout.block = block;
  } else if (strategy == "channel" || strategy == "token") {
    layout.block = whole_row;
  } else if (strategy != "tensor" && strategy != "attn_head") {
    throw error("the 'strategy' " + in_quotes(strategy) + " is not known");
  }
  if (layout.block != 0) {
    const bool is_microscaled = kind == "float" && (block == 32 || strategy == "tensor_group");
    layout.scale_bytes = is_microscaled || element == dtype::f4e2m1 ? 1 : scale_bytes;
    if (!args.flag("symmetric", true)) layout.zero_bits = packed ? bits : 8;
  }
  const std::string order = args.word("actorder", "");
  if (order == "group" || order == "dynamic" || order == "true") layout.index_bytes = 4;
  return kind == "int" ? integers(packed ? bits : 8, layout) : dtype_of(element, layout);
}

inline void compressed_tensors(config_keys& keys, scheme& found) {
  simdjson::dom::object groups;
  if (const auto given = keys.value("config_groups"); given && given->get(groups) != 0)
    throw error("'config_groups' must be an object");
  if (keys.is_on("config_groups")) {
    for (const auto [name, value] : groups) {
      if (!value.is_object()) {
        found.left_out.push_back("the group " + in_quotes(name));
        continue;
      }
      config_keys own{value};
      const std::string format = own.word("format", keys.word("format", ""));
      const bool packed = format != "int-quantized" && format != "naive-quantized";
      group& made = found.groups.emplace_back();
      if (own.value("weights")) {
        quantized_matrix types{compressed_type(own.nested("weights"), 2, packed)};
        if (own.value("input_activations"))
          types.activations = compressed_type(own.nested("input_activations"), 4, true);
        made.format = types;
      }
      for (const json_element target : own.list("targets")) {
        const std::string text = json_text(target);
        if (text == "Linear") made.reach = reach::layers_and_head;
        if (text == "Embedding") made.has_tables = true;
        made.named.add(text);
      }
    }
  }
  if (keys.is_on("kv_cache_scheme"))
    found.kv_cache = format_of(compressed_type(keys.nested("kv_cache_scheme"), 2, true)).element;
  if (keys.nested("sparsity_config").word("format", "dense") != "dense")
    found.left_out.emplace_back("'sparsity_config'");
}

inline maybe<quantized_matrix> modelopt_format(config_keys& keys, scheme& found) {
  const std::string name = keys.word("quant_algo", "none");
  const auto grouped = [&](dtype base, int usual, int scale_bytes) {
    return dtype_of(base,
                    {.block = group_size(keys, "group_size", usual), .scale_bytes = scale_bytes});
  };
  const dtype f8 = dtype::f8e4m3;
  using types = quantized_matrix;
  if (name == "fp8") return types{f8, f8};
  if (name == "fp8_per_channel_per_token") return types{scaled_by_row(f8, 4), scaled_by_row(f8, 4)};
  if (name == "fp8_pb_wo") return types{dtype::f8_128x128};
  if (name == "fp8_block_scales") return types{dtype::f8_128x128, dtype::f8_1x128};
  if (name == "mxfp8") return types{dtype::mxfp8, dtype::mxfp8};
  if (name == "nvfp4" || name == "nvfp4_awq")
    return types{grouped(dtype::nvfp4, 16, 1), grouped(dtype::nvfp4, 16, 1)};
  if (name == "w4a16_nvfp4") return types{grouped(dtype::nvfp4, 16, 1)};
  if (name == "w4a8_nvfp4_fp8") return types{grouped(dtype::nvfp4, 32, 1), f8};
  if (name == "w4a8_mxfp4_fp8") return types{dtype::mxfp4, f8};
  if (name == "w4a16_awq") return types{grouped(dtype::i4, 128, 4)};
  if (name == "w4a8_awq") return types{grouped(dtype::i4, 128, 4), f8};
  if (name == "w8a16") return types{scaled_by_row(dtype::i8, 4)};
  if (name == "w8a8_sq_per_channel") return types{scaled_by_row(dtype::i8, 4), dtype::i8};
  if (name != "none" && name != "mixed_precision")
    found.left_out.push_back("the 'quant_algo' " + in_quotes(name));
  return {};
}

/// Its keys stand under `quantization` in hf_quant_config.json, and at the top in a config.
inline void modelopt(config_keys& outer, scheme& found) {
  config_keys keys = outer.value("quantization") ? outer.nested("quantization") : outer;
  add_patterns(found.ignored, keys, "exclude_modules");
  simdjson::dom::object layers;
  if (const auto given = keys.value("quantized_layers"); given && given->get(layers) == 0) {
    for (const auto [name, value] : layers) {
      config_keys own{value};
      const maybe<quantized_matrix> format = modelopt_format(own, found);
      auto alike = std::find_if(found.groups.begin(), found.groups.end(),
                                [&](const group& known) { return known.format == format; });
      if (alike == found.groups.end()) alike = found.groups.insert(alike, {format});
      alike->named.add(std::string{name});
    }
  }
  found.groups.push_back({modelopt_format(keys, found), reach::layers});

  const auto given = keys.value("kv_cache_scheme");
  if (given && given->is_object()) {
    const dtype type = format_of(compressed_type(config_keys{*given}, 1, true)).element;
    found.kv_cache = type == dtype::f4e2m1 ? dtype::nvfp4 : type;
    return;
  }
  const std::string cache = keys.word(given ? "kv_cache_scheme" : "kv_cache_quant_algo", "none");
  if (cache == "fp8") found.kv_cache = dtype::f8e4m3;
  if (cache == "int8") found.kv_cache = dtype::i8;
  if (cache == "nvfp4") found.kv_cache = dtype::nvfp4;
  if (cache != "none" && !found.kv_cache)
    found.left_out.push_back("the cache's type " + in_quotes(cache));
}

struct method {
  const char* name;
  void (*read)(config_keys&, scheme&);
};

inline constexpr method methods[] = {{"awq", awq},
                                     {"gptq", gptq},
                                     {"fp8", fp8},
                                     {"fbgemm_fp8", fbgemm_fp8},
                                     {"mxfp4", mxfp4},
                                     {"compressed-tensors", compressed_tensors},
                                     {"compressed_tensors", compressed_tensors},
                                     {"modelopt", modelopt},
                                     {"modelopt_fp4", modelopt}};

}  // namespace opcost::detail::quantization
