#pragma once

#include <algorithm>
#include <cstdint>
#include <initializer_list>
#include <opcost/models/transformer.hpp>
#include <opcost/ops/elementwise.hpp>
#include <opcost/ops/embedding.hpp>
#include <opcost/ops/grouped_gemm.hpp>
#include <opcost/ops/linear.hpp>
#include <opcost/ops/movement.hpp>
#include <opcost/ops/norm.hpp>
#include <opcost/ops/quantize.hpp>
#include <opcost/text/strings.hpp>
#include <opcost/workload/record.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::detail {

/// The embedding, the head, or one layer, which stands for all the layers that are like it.
struct transformer_part {
  std::string name;
  std::vector<std::int64_t> layers{};  ///< Empty for the embedding and the head.
  std::vector<record> forward{};       ///< A layer's paths start inside the layer.
  std::vector<record> backward{};
  transformer_size size{};
};

inline dim size_product(dim a, dim b) { return (a * b).to_dim(); }

/// Each call adds a module's operators, their gradients and its weights together, so that the
/// parameters cannot disagree with the work.
class part_writer {
 public:
  struct projection {
    std::string path;
    dim width;
    bool bias = false;
  };

  part_writer(const transformer& described, const transformer_step& call, std::string name)
      : model(described),
        step(call),
        type(call.types.working()),
        tokens(size_product(call.batch, call.seq)),
        part_{std::move(name)} {}

  const transformer& model;
  const transformer_step& step;
  const dtype type;
  const dim tokens;

  transformer_part finish() {
    std::reverse(part_.backward.begin(), part_.backward.end());
    return std::move(part_);
  }

  void add(const std::string& path, const any_op& operation, const std::string& name = {}) {
    add(path, operation, step.train ? operation.backward() : operation, name);
  }

  void add(const std::string& path, const any_op& operation, const any_op& gradient,
           const std::string& name) {
    part_.forward.push_back({.path = path, .op = operation, .name = name});
    if (!step.train) return;
    const std::string forward_name = name.empty() ? operation.name() : name;
    for (const any_op& kernel : gradient.steps()) {
      if (kernel.cost().traffic() == bytes{}) continue;
      const bool of_bias = is_contraction(operation.family()) && !is_contraction(kernel.family());
      part_.backward.push_back({.path = path,
                                .op = kernel,
                                .phase = phase::backward,
                                .name = (of_bias ? "bias" : forward_name) + "_backward"});
    }
  }

  void apply(const std::string& path, pointwise function, const shape& x, maybe<shape> y = {}) {
    add(path, elementwise<>{.function = function, .x = x, .y = y, .type = type}, name_of(function));
  }

  /// Where a branch joins the stream, the backward pass has an addition too: where it left.
  void join(const std::string& path) {
    const shape stream{tokens, model.hidden};
    const any_op sum = elementwise<>{.x = stream, .y = stream, .type = type};
    add(path, sum, sum, "add");
  }

  void normalize(const std::string& path, dim rows, dim width) {
    const bool affine = model.norms.affine;
    const shape dims{rows, width};
    if (model.norms.rms) {
      add(path, rms_norm<>{.dims = dims, .weight = affine, .save_stats = step.train, .type = type});
    } else {
      add(path, layer_norm<>{.dims = dims,
                             .weight = affine,
                             .bias = affine,
                             .save_stats = step.train,
                             .type = type});
    }
    if (affine) hold(type, model.norms.rms ? 1 : 2, width);
  }

  /// Linear layers that share their input.
  void project(dim rows, dim inputs, std::initializer_list<projection> outputs) {
    quantize_input(outputs.begin()->path, rows, inputs);
    for (const projection& output : outputs) {
      multiply(rows, inputs, output, step.types.of_weights());
      hold(step.types.of_weights(), output.width, inputs);
    }
  }

  void project_to_vocabulary(const std::string& path, dim rows) {
    const dim width = model.embedding_width();
    quantize_input(path, rows, width);
    multiply(rows, width, {path, model.vocab, model.head.transform}, step.types.of_embeddings());
    if (!model.head.tied) hold(step.types.of_embeddings(), model.vocab, width);
  }

  /// One linear layer of every routed expert.
  void project_routed(const std::string& path, dim inputs, dim width) {
    const transformer_experts& experts = model.experts;
    const dim rows = size_product(tokens, experts.top_k);
    quantize_input(path, rows, inputs);
    add(path, grouped_gemm<>{.groups = experts.routed,
                             .m = rows,
                             .n = width,
                             .k = inputs,
                             .top_k = experts.top_k,
                             .a = step.types.of_activations(),
                             .b = step.types.of_weights(),
                             .c = type});
    hold(step.types.of_weights(), experts.routed * width, inputs);
    part_.size.active_parameters -= (experts.routed - experts.top_k) * width * inputs;
  }

  void look_up(const std::string& path, dim rows, dim width, dim indices) {
    const dtype stored = step.types.of_embeddings();
    add(path, embedding<>{rows, width, indices, stored, type});
    hold(stored, rows, width);
  }

  /// Appends `vectors` of a `width` to the cache for each new token.
  void cache(const std::string& path, dim vectors, dim width, dim window) {
    const dtype stored = step.types.of_kv_cache();
    add(path, copy<>{.dims = {tokens, vectors, width}, .type = type, .out_type = stored},
        "cache_write");
    const dim context = step.past + step.seq;
    const dim kept = window > 0 ? min(window, context) : context;
    part_.size.kv_cache += matrix_bytes(stored, step.batch * kept * vectors, width);
  }

  void hold(dtype stored, count rows, dim width) {
    part_.size.add({rows * width, rows * width, matrix_bytes(stored, rows, width)});
  }

 private:
  void quantize_input(const std::string& path, dim rows, dim width) {
    if (step.types.of_activations() == type) return;
    add(path,
        quantize<>{.dims = {rows, width}, .type = type, .out_type = step.types.of_activations()});
  }

  void multiply(dim rows, dim inputs, const projection& output, dtype stored) {
    add(output.path, linear<>{.m = rows,
                              .n = output.width,
                              .k = inputs,
                              .bias = output.bias,
                              .a = step.types.of_activations(),
                              .b = stored,
                              .c = type});
    if (output.bias) hold(type, 1, output.width);
  }

  transformer_part part_;
};

}  // namespace opcost::detail
