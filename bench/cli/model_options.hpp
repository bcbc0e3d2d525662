#pragma once

#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <opcost/latency/prediction.hpp>
#include <opcost/models/transformer.hpp>
#include <opcost/text/parse.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "command.hpp"

namespace opcost::cli {

enum class model_view : unsigned char { layer, op, shape, module };

constexpr const char* name_of(model_view view) {
  switch (view) {
    case model_view::layer: return "layer";
    case model_view::op: return "op";
    case model_view::shape: return "shape";
    case model_view::module: return "module";
  }
  return nullptr;
}

/// The arguments of `opcost model`, as typed.
struct model_options {
  std::string model, as, html, step_time;
  std::optional<model_view> by;
  std::optional<launch_mode> launch;
  std::optional<latent_cache> latent;
  std::optional<dtype> all_types, weights, embeddings, activations, kv_cache;
  std::vector<std::string> batches, seqs, devices;
  std::optional<std::int64_t> past, encoder_seq;
  bool train = false;
  bool recompute = false;
  bool last_token = false;

  void declare(arguments& args) {
    args.option("model", model, "CONFIG", "A config.json, its folder, or a built-in name");
    args.option("--batch", batches, "LIST", "Sequences, such as 8 or 1,8,64 (default: 1)");
    args.option("--seq", seqs, "LIST",
                "New tokens per sequence (default: 1 with --past, else up to 2048)");
    args.option("--past", past, "N", "Tokens per sequence that are already cached");
    args.option("--encoder-seq", encoder_seq, "N",
                "Positions of an encoder's output (default: the config's)");
    args.option("--as", as, "TYPE", "Read the config as one of this model_type; inexact");
    args.option("--device", devices, "LIST", "Device ids or profile files");
    args.flag("--last-token", last_token, "The head covers only the last new token");
    args.flag("--train", train, "Add the loss and the backward pass");
    args.flag("--recompute", recompute, "Train, and run each layer's forward pass twice");
    args.option("--step-time", step_time, "TIME",
                "Your measured time (0.8s, 800ms), for MFU and HFU");
    args.choice("--dtype", all_types, "Every type below (default: the config's, or bf16)", "TYPE");
    args.choice("--weights", weights, "Type of the weights, such as f8e4m3 or q4_0", "TYPE");
    args.choice("--embeddings", embeddings, "Type of the embeddings and the vocabulary head",
                "TYPE");
    args.choice("--activations", activations, "Type of the activations", "TYPE");
    args.choice("--kv-cache", kv_cache, "Type of the KV cache", "TYPE");
    args.choice("--latent-cache", latent, "For latent attention (default: reexpanded)");
    args.choice("--launch", launch, "How kernels start (default: stream)");
    args.choice("--by", by, "The rows of the breakdown (default: op)");
    args.option("--html", html, "OUT", "Also write the report as one page");
  }

  bool trains() const { return train || recompute; }

  /// A list takes every word after it, and so the model too in `--batch 8 gpt2`.
  void find_model() {
    for (std::vector<std::string>* list : {&batches, &seqs, &devices}) {
      if (!model.empty() || list->size() < 2) continue;
      const auto is_word = [](const std::string& text) {
        return text.find_first_not_of("0123456789,._+eEkKMGi") != std::string::npos;
      };
      const auto found = list == &devices ? list->end() - 1
                                          : std::find_if(list->begin() + 1, list->end(), is_word);
      if (found == list->end()) continue;
      model = *found;
      list->erase(found);
    }
    if (model.empty()) throw error("give a config.json or a built-in model's name; see --help");
  }

  std::vector<transformer_step> steps(const transformer& described, maybe<dtype> saved) const {
    constexpr std::int64_t usual_seq = 2048;
    const dim longest = described.max_positions > 0 ? described.max_positions : dim{usual_seq};
    const bool reads_text = described.vocab > 0;  // An image has all its patches.
    const dim first_seq = reads_text ? detail::min(longest, usual_seq) : longest;
    const dim default_seq = past.value_or(0) > 0 ? dim{1} : first_seq;
    if (latent && !described.attention.latent)
      throw error("--latent-cache: " + described.name + " has no latent attention");
    std::vector<transformer_step> all;
    for (const dim batch : sizes("--batch", batches, 1)) {
      for (const dim seq : sizes("--seq", seqs, default_seq)) {
        all.push_back({.batch = batch,
                       .seq = seq,
                       .past = past.value_or(0),
                       .last_token = last_token,
                       .train = trains(),
                       .recompute = recompute,
                       .types = types(saved.value_or(dtype::bf16)),
                       .latent_cache = latent.value_or(latent_cache::reexpanded),
                       .encoder_seq = encoder_seq ? *encoder_seq : maybe<dim>{}});
      }
    }
    return all;
  }

  std::vector<std::string> device_list() const {
    std::vector<std::string> names;
    for (const std::string& word : devices) {
      const bool is_file = ::access(word.c_str(), F_OK) == 0;  // Its name may hold a comma.
      for (const std::string_view name : detail::split(word, is_file ? "" : ","))
        names.emplace_back(name);
    }
    return names;
  }

  predict_options conditions() const { return {.launch = launch.value_or(launch_mode::stream)}; }

  model_view view() const { return by.value_or(model_view::op); }

  /// Seconds unless a unit follows.
  std::optional<duration> measured_time() const {
    if (step_time.empty()) return std::nullopt;
    std::string_view number = step_time;
    double per_second = 1;
    for (const auto& [unit, factor] : {std::pair{"ms", 1e3}, {"us", 1e6}, {"s", 1.0}}) {
      if (!number.ends_with(unit)) continue;
      number.remove_suffix(std::string_view{unit}.size());
      per_second = factor;
      break;
    }
    return duration{
        detail::naming("--step-time, in s, ms or us", [&] { return parse_real(number); }) /
        per_second};
  }

 private:
  static std::vector<dim> sizes(const char* option, const std::vector<std::string>& words,
                                dim fallback) {
    if (words.empty()) return {fallback};
    std::vector<dim> all;
    for (const std::string& word : words) {
      for (const std::string_view part : detail::split(word, ",")) {
        if (part.size() > 1 && part.starts_with('0'))
          throw error(std::string{option} + ": commas separate values, not thousands, in " + word);
        all.emplace_back(detail::naming(option, [&] { return parse_integer(part); }));
      }
    }
    return all;
  }

  transformer_types types(dtype saved) const {
    const dtype all = all_types.value_or(saved);
    const dtype wide = detail::is_wide_float(saved) ? saved : dtype::bf16;
    const maybe<dtype> narrow = detail::is_wide_float(all) ? maybe<dtype>{} : all;
    const auto own_or = [](std::optional<dtype> own, maybe<dtype> otherwise) {
      return own ? *own : otherwise;
    };
    return {.base = detail::is_wide_float(all) ? all : wide,
            .activations = own_or(activations, narrow),
            .weights = own_or(weights, narrow),
            .embeddings = own_or(embeddings, {}),
            .kv_cache = own_or(kv_cache, narrow)};
  }
};

}  // namespace opcost::cli
