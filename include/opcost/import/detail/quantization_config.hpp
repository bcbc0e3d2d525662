#pragma once

#include <algorithm>
#include <opcost/import/detail/quantization_methods.hpp>
#include <opcost/models/transformer_builder.hpp>
#include <string>
#include <vector>

// From a quantisation config to the format of each of a model's matrices.

namespace opcost::detail::quantization {

/// Checkpoints have routed experts as one tensor or one by one. The first stands for all.
inline std::vector<std::string> names_of(const block_model& model, const blocks::weight& held) {
  const std::string name =
      (held.role == blocks::role::vocabulary ? "" : "model.") + model.checkpoint_path(held.path);
  if (!held.is_routed()) return {name};
  const std::string first = name.substr(0, name.rfind('.')) + ".0.";
  if (held.role == blocks::role::expert_out) return {name, first + "down_proj", first + "w2"};
  return {name, first + "up_proj", first + "w1"};
}

/// Routers are not linear modules, and stay as they are unless a group names them.
inline bool reaches(const group& candidate, const blocks::weight& held) {
  switch (held.role) {
    case blocks::role::table: return candidate.has_tables;
    case blocks::role::router: return false;
    case blocks::role::vocabulary: return candidate.reach == reach::layers_and_head;
    default: return candidate.reach >= (held.is_routed() ? reach::experts : reach::layers);
  }
}

/// A name wins over a pattern, and that over a group's reach. Among equals the first group wins.
inline maybe<quantized_matrix> format_for(const scheme& found, const blocks::weight& held,
                                          const std::vector<std::string>& names) {
  const auto any_name = [&](auto test) { return std::any_of(names.begin(), names.end(), test); };
  if (any_name([&](const std::string& name) { return found.ignored.matches(name); })) return {};
  for (const group& own : found.groups) {
    if (any_name([&](const std::string& name) { return own.named.has_name(name); }))
      return own.format;
  }
  for (const group& own : found.groups) {
    if (held.role == blocks::role::table) break;
    if (any_name([&](const std::string& name) { return own.named.has_pattern_for(name); }))
      return own.format;
  }
  for (const group& own : found.groups) {
    if (reaches(own, held)) return own.format;
  }
  return {};
}

inline void assign_formats(const scheme& found, const block_model& model,
                           checkpoint_quantization& result) {
  for (const blocks::weight& held : weights_of(model)) {
    if (held.role == blocks::role::vector || held.role == blocks::role::filter) continue;
    const maybe<quantized_matrix> format = format_for(found, held, names_of(model, held));
    if (!format) continue;
    dtype& type = (result.matrices[held.path] = *format).weights;
    // An expert's gate and up matrices, which are one here, each have an index of their columns.
    if (held.is_routed() && held.path.ends_with("gate_up_proj"))
      type = dtype_of(type, {.index_bytes = 2 * format_of(type).index_bytes});
  }
}

/// `method` is the one to assume if the keys name none.
inline checkpoint_quantization read(config_keys keys, const block_model& model,
                                    std::string method) {
  if (keys.has("quant_algo") || keys.has("quantization")) method = "modelopt";
  if (keys.is_on("load_in_4bit") || keys.is_on("load_in_8bit")) method = "bitsandbytes";
  checkpoint_quantization result{.method = keys.word("quant_method", method)};
  const auto* known = std::find_if(std::begin(methods), std::end(methods),
                                   [&](const auto& one) { return result.method == one.name; });
  if (known == std::end(methods)) {
    result.left_out = "the method " + in_quotes(result.method);
    return result;
  }
  scheme found;
  for (const char* key : {"modules_to_not_convert", "ignored_layers", "ignore"})
    add_patterns(found.ignored, keys, key);
  known->read(keys, found);
  assign_formats(found, model, result);
  result.kv_cache = found.kv_cache;
  if (result.matrices.empty() && !found.kv_cache && found.left_out.empty())
    found.left_out.push_back("the method " + in_quotes(result.method) + ", which fits no matrix,");
  found.left_out.erase(std::unique(found.left_out.begin(), found.left_out.end()),
                       found.left_out.end());
  result.left_out = join(found.left_out);
  return result;
}

/// `beside` is the text of hf_quant_config.json, which wins; empty if there is none.
inline checkpoint_quantization read_any(config_keys& keys, const block_model& model,
                                        std::string_view beside) {
  std::string key;
  for (const char* each : {"quantization", "compression_config", "quantization_config"}) {
    if (keys.is_on(each)) key = each;
  }
  if (!beside.empty()) {
    const std::string file = "hf_quant_config.json";
    json_input input;
    const json_element root = input.parse(beside, file);
    return naming(file, [&] { return read(config_keys{root}, model, "unnamed"); });
  }
  if (key.empty()) return {};
  if (!keys.value(key)->is_object()) return read(keys.nested(""), model, keys.word(key, ""));
  return naming(in_quotes(key), [&] { return read(keys.nested(key), model, "unnamed"); });
}

}  // namespace opcost::detail::quantization
