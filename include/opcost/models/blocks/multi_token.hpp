#pragma once

#include <opcost/models/blocks/heads.hpp>
#include <opcost/models/blocks/stems.hpp>

namespace opcost::blocks {

/// A module of multi-token prediction, as in DeepSeek-V3. It joins the stream with the embeddings
/// of the next tokens, runs one more layer, and uses the model's embedding and head again.
struct multi_token {
  blocks::embedding embedding;
  list layer;
  blocks::logits logits;

  /// With a layer like the stack's last.
  static multi_token after(const stack& main) {
    const auto* table = main.stem.empty() ? nullptr : main.stem.front().get_if<blocks::embedding>();
    const auto* head = main.head.empty() ? nullptr : main.head.back().get_if<blocks::logits>();
    if (table == nullptr || head == nullptr || main.layers.empty())
      throw error("multi_token needs a model with an embedding, layers and a vocabulary head");
    multi_token module{*table, main.layers.back(), *head};
    module.embedding.tied = module.logits.tied = true;
    return module;
  }

  tensor write(writer& out, tensor x) const {
    const tensor next = out.normalize("enorm", out.run(embedding, x), norm_kind::rms);
    const tensor stream = out.normalize("hnorm", x, norm_kind::rms);
    tensor y = x.with_width(next.width + x.width);
    y = out.add("eh_proj", copy<>{.dims = {y.rows(), y.width}, .type = out.type}, {next, stream},
                y);
    y = out.run(layer, out.project(y, {"eh_proj", x.width}));
    logits.write(out, out.normalize("norm", y, norm_kind::rms));
    return y;
  }

  bool operator==(const multi_token&) const = default;
};

}  // namespace opcost::blocks
