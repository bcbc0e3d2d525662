#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <opcost/models/block_writer.hpp>
#include <opcost/models/blocks/multi_token.hpp>
#include <opcost/models/optimizer.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::detail {

/// A model written for one step: each stem and head, and each kind of layer once.
class model_parts {
 public:
  struct kind : blocks::part {
    std::string prefix;                  ///< Of its paths, without a layer's number.
    std::vector<std::int64_t> layers{};  ///< Empty for a stem or a head.

    std::size_t copies() const { return std::max<std::size_t>(layers.size(), 1); }
  };

  /// One stem, layer or head of the model.
  struct place {
    std::size_t kind;
    std::string prefix;  ///< Of its paths, such as `layers.3.`.
  };

  std::vector<kind> kinds;
  std::vector<place> places;  ///< In the order of the forward pass.

  model_parts(const block_model& model, transformer_step step) {
    require_step(step);
    if (step.encoder_seq && !model.encoder)
      throw error("the model has no encoder beside its main stack, so it takes no encoder_seq");
    if (step.past > 0 && !model.main.caches)
      throw error("the model keeps no cache, so past must be 0");
    if (model.encoder && (!step.packed.empty() || step.multi_token > 0))
      throw error("packed and multi_token are for models without an encoder");
    step.types = types_of(model, step);
    stream at{&model, &step};
    if (model.encoder) write_encoder(*model.encoder, at);
    at.caches = model.main.caches;
    write(model.main, "", at);
    write_multi_token(at);
    require_names(model, step);
    if (step.optimizer) add_updates(step);
  }

  /// The step's, with the cache's type that the checkpoint asks for.
  static transformer_types types_of(const block_model& model, const transformer_step& step) {
    transformer_types types = step.types;
    if (!types.kv_cache) types.kv_cache = model.quantization.kv_cache;
    return types;
  }

  transformer_size size() const {
    transformer_size total;
    for (const kind& each : kinds) total.add(each.size, each.copies());
    return total;
  }

  static dim encoder_seq(const blocks::stack& encoder, const transformer_step& step) {
    if (step.encoder_seq) return *step.encoder_seq;
    if (encoder.max_positions > 0) return encoder.max_positions;
    throw error("give encoder_seq, because the encoder has no max_positions");
  }

 private:
  /// What one part hands to the next.
  struct stream {
    const block_model* model;
    const transformer_step* step;
    bool caches = false;
    maybe<blocks::tensor> encoded{};
    blocks::tensor x{0, 0, 0};
    bool follows_trained = false;
  };

  kind& add_kind(const blocks::list& list, const module_choices& choices, stream& at) {
    blocks::writer out{choices, held_, at.caches, at.encoded, at.follows_trained};
    at.x = out.run(list, out.earlier(at.x));
    kind& made = kinds.emplace_back(kind{out.finish(at.x), choices.prefix});
    at.x.id = 0;
    at.follows_trained = at.follows_trained || made.size.trained_parameters != 0;
    return made;
  }

  void add_single(const blocks::list& list, const module_choices& choices, stream& at,
                  const char* name) {
    places.push_back({kinds.size(), choices.prefix});
    add_kind(list, choices, at).name = name;
  }

  void write_encoder(const blocks::stack& encoder, stream& at) {
    transformer_step first = *at.step;
    first.seq = encoder_seq(encoder, first);
    first.past = 0;
    first.last_token = false;
    stream own{at.model, &first};
    write(encoder, "encoder.", own);
    for (kind& each : kinds) {
      each.name.insert(0, "encoder: ");
      if (at.step->past > 0) each.kernels.clear();
    }
    at.encoded = own.x;
    at.follows_trained = own.follows_trained;
  }

  void write(const blocks::stack& stack, const std::string& prefix, stream& at) {
    if (stack.layers.size() > std::size_t{blocks::most_layers})
      throw error("a model has at most " + std::to_string(blocks::most_layers) + " layers");
    at.x = {at.step->batch, at.step->seq, 0};
    add_single(stack.stem, {at.model, at.step, prefix}, at, "embedding");
    require_size("the width that a stem gives", at.x.width, 1);
    write_layers(stack.layers, prefix + "layers", at);
    add_single(stack.head, {at.model, at.step, prefix}, at, "head");
  }

  void write_layers(const std::vector<blocks::list>& layers, const std::string& prefix,
                    stream& at) {
    struct written {
      const blocks::list* layer;
      stream before, after;
      std::size_t kind;
    };
    const bool may_differ = at.step->freezes() || !at.step->recompute_only.empty() ||
                            !at.model->quantization.matrices.empty();
    std::vector<written> seen;
    std::int64_t index = 0;
    for (const blocks::list& layer : layers) {
      const module_choices choices{at.model, at.step, prefix + "." + std::to_string(index) + ".",
                                   true};
      auto alike = std::find_if(seen.begin(), seen.end(), [&](const written& earlier) {
        return earlier.before.x == at.x && *earlier.layer == layer &&
               (!may_differ || (earlier.before.follows_trained == at.follows_trained &&
                                choices.agree_with(kinds[earlier.kind])));
      });
      if (alike == seen.end()) {
        const stream before = at;
        kind& made = add_kind(layer, choices, at);
        made.prefix = prefix;
        if (made.name.empty()) made.name = "layer";
        alike = seen.insert(alike, {&layer, before, at, kinds.size() - 1});
      }
      at = alike->after;
      places.push_back({alike->kind, choices.prefix});
      kinds[alike->kind].layers.push_back(index++);
    }
  }

  void write_multi_token(stream& at) {
    const blocks::stack& main = at.model->main;
    for (std::int64_t index = 0; index < at.step->multi_token; ++index) {
      add_single({blocks::multi_token::after(main)},
                 {at.model, at.step, "mtp." + std::to_string(index) + ".", true,
                  "layers." + std::to_string(main.layers.size() - 1) + "."},
                 at, "multi-token");
    }
  }

  void add_updates(const transformer_step& step) {
    for (kind& each : kinds) {
      if (each.size.trained_parameters == 0) continue;
      each.updates.push_back({.path = "optimizer",
                              .op = optimizer_update(each.size.trained_parameters, step),
                              .phase = phase::optimizer,
                              .name = name_of(*step.optimizer)});
    }
  }

  /// The last word of each linear layer's path, once.
  std::string linear_names() const {
    using blocks::role;
    std::string all;
    for (const blocks::weight& held : held_) {
      const std::string word = held.path.substr(held.path.rfind('.') + 1);
      const bool is_linear = held.copies == 1 && held.role != role::vector &&
                             held.role != role::table && held.role != role::filter &&
                             held.role != role::adapter;
      if (is_linear && (all + ",").find(" " + word + ",") == std::string::npos)
        all += (all.empty() ? " " : ", ") + word;
    }
    return all;
  }

  /// A name that fits no module is a typo, which would otherwise change nothing without a word.
  void require_names(const block_model& model, const transformer_step& step) const {
    enum class needs : unsigned char { adapter, weights, kernels };
    const auto has = [&](const place& at, const std::string& name, needs what) {
      const module_choices choices{&model, &step, at.prefix};
      for (const blocks::kernel& entry : kinds[at.kind].kernels) {
        if (what == needs::kernels && choices.recomputes(name, entry.forward)) return true;
      }
      for (const blocks::weight& held : kinds[at.kind].weights) {
        const bool counts = what == needs::weights || held.role == blocks::role::adapter;
        if (counts && choices.names(name, held.path)) return true;
      }
      return false;
    };
    const auto require = [&](const char* key, const module_names& names, needs what,
                             const char* which) {
      for (const std::string& name : names) {
        const auto has_it = [&](const place& at) { return has(at, name, what); };
        if (std::any_of(places.begin(), places.end(), has_it)) continue;
        throw error(std::string{key} + ": the model has no module '" + name + "'" + which +
                    "; its linear layers are" + linear_names());
      }
    };
    require("LoRA targets", step.lora.targets, needs::adapter, " that can take an adapter");
    require("trained", step.trained, needs::weights, " with weights of its own");
    require("frozen", step.frozen, needs::weights, " with weights of its own");
    require("recompute_only", step.recompute_only, needs::kernels, "");
    if (step.freezes() && size().trained_parameters == 0)
      throw error("every weight is frozen, so there is nothing to train");
  }

  std::vector<blocks::weight> held_;  ///< Of all kinds, as they are written.
};

}  // namespace opcost::detail
