#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <opcost/models/block_writer.hpp>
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

  model_parts(const block_model& model, const transformer_step& step) {
    require_step(step);
    if (step.encoder_seq && !model.encoder)
      throw error("the model has no encoder beside its main stack, so it takes no encoder_seq");
    if (step.past > 0 && !model.main.caches)
      throw error("the model keeps no cache, so past must be 0");
    maybe<blocks::tensor> encoded;
    if (model.encoder) encoded = write_encoder(*model.encoder, step);
    write(model.main, "", step, model.main.caches, encoded);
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
  blocks::tensor write_encoder(const blocks::stack& encoder, const transformer_step& step) {
    transformer_step first = step;
    first.seq = encoder_seq(encoder, step);
    first.past = 0;
    first.last_token = false;
    const blocks::tensor encoded = write(encoder, "encoder.", first, false, {});
    for (kind& each : kinds) {
      each.name.insert(0, "encoder: ");
      if (step.past > 0) each.kernels.clear();
    }
    return encoded;
  }

  blocks::tensor write(const blocks::stack& stack, const std::string& prefix,
                       const transformer_step& step, bool caches, maybe<blocks::tensor> encoded) {
    if (stack.layers.size() > std::size_t{blocks::most_layers})
      throw error("a model has at most " + std::to_string(blocks::most_layers) + " layers");
    blocks::tensor x{step.batch, step.seq, 0};
    const auto add_kind = [&](const blocks::list& list, const std::string& under) -> kind& {
      blocks::writer out{step, caches, encoded};
      x = out.run(list, out.earlier(x));
      x.id = 0;
      return kinds.emplace_back(kind{out.finish(), under});
    };
    const auto add_end = [&](const blocks::list& list, const char* name) {
      places.push_back({kinds.size(), prefix});
      add_kind(list, prefix).name = name;
    };

    struct written {
      const blocks::list* layer;
      blocks::tensor input, output;
      std::size_t kind;
    };
    std::vector<written> seen;
    add_end(stack.stem, "embedding");
    require_size("the width that a stem gives", x.width, 1);
    std::int64_t index = 0;
    for (const blocks::list& layer : stack.layers) {
      auto alike = std::find_if(seen.begin(), seen.end(), [&](const written& earlier) {
        return earlier.input == x && *earlier.layer == layer;
      });
      if (alike == seen.end()) {
        const blocks::tensor input = x;
        kind& made = add_kind(layer, prefix + "layers");
        if (made.name.empty()) made.name = "layer";
        alike = seen.insert(alike, {&layer, input, x, kinds.size() - 1});
      }
      x = alike->output;
      places.push_back({alike->kind, prefix + "layers." + std::to_string(index) + "."});
      kinds[alike->kind].layers.push_back(index++);
    }
    add_end(stack.head, "head");
    return x;
  }
};

}  // namespace opcost::detail
