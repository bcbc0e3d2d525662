#pragma once

#include <cstddef>
#include <initializer_list>
#include <opcost/models/block_model.hpp>
#include <opcost/models/block_part.hpp>
#include <opcost/models/detail/rules.hpp>
#include <opcost/ops/attention.hpp>
#include <opcost/ops/bmm.hpp>
#include <opcost/ops/conv.hpp>
#include <opcost/ops/elementwise.hpp>
#include <opcost/ops/embedding.hpp>
#include <opcost/ops/grouped_gemm.hpp>
#include <opcost/ops/linear.hpp>
#include <opcost/ops/movement.hpp>
#include <opcost/ops/norm.hpp>
#include <opcost/ops/quantize.hpp>
#include <opcost/ops/reduction.hpp>
#include <opcost/ops/rotary_embedding.hpp>
#include <opcost/ops/routed_experts.hpp>
#include <opcost/ops/softmax.hpp>
#include <opcost/ops/topk.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::blocks {

/// A layer norm has a bias beside its scale, and a `plain_` norm has no weights.
enum class norm_kind : unsigned char { none, rms, layer, plain_rms, plain_layer };

/// A linear layer.
struct projection {
  std::string path;
  dim width;
  blocks::role role = blocks::role::other;
  bool bias = false;
  bool tied = false;  ///< Its matrix is another module's.
};

/// The routed experts of a layer.
struct expert_bank {
  dim count, top_k, width;
  pointwise activation = pointwise::silu;
  bool gated = true;
  bool bias = false;
  bool sigmoid = false;  ///< Turns the router's scores into weights; otherwise a softmax does.

  bool operator==(const expert_bank&) const = default;
};

/// Blocks say what they compute through these calls, and the writer chooses the types and kernels.
/// Each call adds a module's operators, their gradients and its weights together, so that the
/// parameters cannot disagree with the work. Paths start inside the block that is being written.
class writer {
 public:
  using tensors = std::initializer_list<tensor>;

  writer(const transformer_step& call, bool cached, maybe<tensor> encoded)
      : step(call),
        type(call.types.working()),
        caches(cached && !call.train),
        encoded_(encoded),
        learns_(call.train) {}

  const transformer_step step;
  const dtype type;   ///< Of every tensor that blocks pass on.
  const bool caches;  ///< Causal mixers keep what the next step needs.

  part finish() { return std::move(part_); }

  // Structure

  tensor run(const block& inner, tensor x) {
    std::string outer = std::exchange(scope_, full_path(inner.name()));
    x = inner.kind_->write(inner.held_.get(), *this, x);
    scope_ = std::move(outer);
    return x;
  }

  tensor run(const list& inner, tensor x) {
    for (const block& next : inner) x = run(next, x);
    return x;
  }

  /// For modules that the loss does not train.
  template <class Write>
  void without_gradients(Write write) {
    const bool learned = std::exchange(learns_, false);
    write();
    learns_ = learned;
  }

  /// Adds a word to the name of this kind of layer, before those that it has.
  void describe(const std::string& word) {
    part_.name = part_.name.empty() ? word : word + ", " + part_.name;
  }

  /// A tensor of this shape that was made before this stem, layer or head.
  tensor earlier(tensor like) { return stored(like, type); }

  tensor encoder_output() {
    if (!encoded_) throw error("cross-attention needs a model with an encoder");
    return earlier(*encoded_);
  }

  /// The positions that a head covers.
  tensor predicted(tensor x) const { return step.last_token ? x.with_length(1) : x; }

  // Modules with weights

  tensor project(tensor x, const projection& layer) {
    const weight matrix = matrix_of(x, layer);
    keep(x, layer);
    x = quantized(layer.path, x);
    return add(layer.path,
               opcost::linear<>{.m = x.rows(),
                                .n = layer.width,
                                .k = x.width,
                                .bias = layer.bias,
                                .a = step.types.of_activations(),
                                .b = type_of(matrix),
                                .c = type},
               {x}, x.with_width(layer.width));
  }

  /// The weights of a layer that `project` would apply to `x`, without that work.
  void keep(tensor x, const projection& layer) {
    detail::require_size("the width of " + full_path(layer.path), layer.width, 1);
    if (!layer.tied) hold(matrix_of(x, layer));
    if (layer.bias) hold_vector(layer.path, layer.width);
  }

  /// Each head of `x` by its own slice of a matrix that is kept, to `width` values.
  tensor project_heads(const std::string& path, tensor x, dim heads, dim width) {
    const dim inputs = x.width / heads;
    return add(path,
               bmm<>{.batch = heads,
                     .m = x.rows(),
                     .n = width,
                     .k = inputs,
                     .a = type,
                     .b = type_of({path, role::mixer_in, width, inputs})},
               {x}, x.with_width(detail::size_product(heads, width)));
  }

  /// A row of a table for each position of `result`.
  tensor look_up(const std::string& path, dim rows, tensor result, bool tied = false) {
    const weight table{path, role::table, rows, result.width};
    if (!tied) hold(table);
    return add(path, opcost::embedding<>{rows, result.width, result.rows(), type_of(table), type},
               {}, result);
  }

  /// The result has a position for each output pixel. The model's own input needs no gradient.
  tensor convolve(const std::string& path, tensor x, conv<> filter) {
    filter.type = type;
    const count pixels = output_shape(filter).elements() / (filter.batch * filter.c_out);
    const dim taps = (filter.kernel.elements() * (filter.c_in / filter.groups)).to_dim();
    hold({path, role::filter, filter.c_out, taps});
    if (filter.bias) hold_vector(path, filter.c_out);
    const bool is_input = part_.kernels.empty() && part_.tensors.at(x.id) == bytes{};
    return add_with(path, filter, conv_backward<>{.forward = filter, .grad_input = !is_input}, {x},
                    {x.batch, pixels.to_dim(), filter.c_out});
  }

  /// Over each run of `width` values, or else over all of a position's.
  tensor normalize(const std::string& path, tensor x, norm_kind kind, maybe<dim> width = {}) {
    if (kind == norm_kind::none) return x;
    const dim size = width.value_or(x.width);
    const shape dims{detail::size_product(x.rows(), x.width / size), size};
    const bool scales = kind == norm_kind::rms || kind == norm_kind::layer;
    if (scales) hold_vector(path, size);
    if (kind == norm_kind::layer) hold_vector(path, size);
    if (kind == norm_kind::rms || kind == norm_kind::plain_rms) {
      return add(path,
                 rms_norm<>{.dims = dims, .weight = scales, .save_stats = learns_, .type = type},
                 {x}, x);
    }
    return add(
        path,
        layer_norm<>{
            .dims = dims, .weight = scales, .bias = scales, .save_stats = learns_, .type = type},
        {x}, x);
  }

  /// Sends each position to the experts with its best `scores`, and adds up what they give.
  tensor route(tensor x, tensor scores, const expert_bank& bank) {
    const dim up_width = bank.gated ? bank.width + bank.width : bank.width;
    const weight up{bank.gated ? "experts.gate_up_proj" : "experts.up_proj",
                    role::expert_in,
                    up_width,
                    x.width,
                    bank.count,
                    bank.top_k};
    const weight down{"experts.down_proj", role::expert_out, x.width,
                      bank.width,          bank.count,       bank.top_k};
    for (const weight& matrix : {up, down}) {
      hold(matrix);
      if (bank.bias) hold({matrix.path, role::vector, 1, matrix.outputs, bank.count, bank.top_k});
    }
    if (step.fused_experts) return route_at_once(x, scores, bank, type_of(up));

    const shape all{x.rows(), bank.count};
    scores = bank.sigmoid ? apply("router", pointwise::sigmoid, scores)
                          : add("router", softmax<>{.dims = all, .type = type}, {scores}, scores);
    const tensor shares{x.batch, detail::size_product(x.length, bank.top_k), 1};
    const tensor chosen = add("router", topk<>{.dims = all, .k = bank.top_k, .type = type},
                              {scores}, shares, "top_k");
    const shape routed{x.rows(), bank.top_k, x.width};
    tensor y = add("experts.dispatch",
                   copy<>{.dims = routed, .source = shape{x.rows(), 1, x.width}, .type = type},
                   {x, chosen}, shares.with_width(x.width));
    y = project_routed(y, up, bank.bias).with_width(bank.width);
    y = bank.gated ? gate("experts.act", bank.activation, y, y)
                   : apply("experts.act", bank.activation, y);
    y = apply("experts.combine", pointwise::mul, project_routed(y, down, bank.bias), chosen);
    return add("experts.combine", reduction<>{.dims = routed, .axes = 1, .type = type}, {y}, x);
  }

  void hold(weight held) {
    held.path = full_path(held.path);
    const count each = held.outputs * held.inputs;
    part_.size.add({held.copies * each, held.used * each,
                    matrix_bytes(type_of(held), held.copies * held.outputs, held.inputs)});
    part_.weights.push_back(std::move(held));
  }

  void hold_vector(const std::string& path, dim width) { hold({path, role::vector, 1, width}); }

  // Work without weights

  tensor apply(const std::string& path, pointwise function, tensor x) {
    return add(path, elementwise<>{.function = function, .x = flat(x), .type = type}, {x}, x,
               name_of(function));
  }

  /// `y` may have a batch or a width of 1.
  tensor apply(const std::string& path, pointwise function, tensor x, tensor y) {
    elementwise<> both{.function = function, .x = flat(x), .y = flat(y), .type = type};
    if (y.batch != x.batch) both.x = {x.batch, x.length, x.width};
    return add(path, both, {x, y}, x, name_of(function));
  }

  /// `activation(gates) * x`.
  tensor gate(const std::string& path, pointwise activation, tensor gates, tensor x) {
    if (activation == pointwise::silu) return apply(path, pointwise::swiglu, gates, x);
    return apply(path, pointwise::mul, x, apply(path, activation, gates));
  }

  /// Where a branch joins the stream, the backward pass has an addition too: where it left.
  tensor join(const std::string& path, tensor stream, tensor branch) {
    if (stream.rows() != branch.rows() || stream.width != branch.width)
      throw error(full_path(path) + " adds tensors of different shapes");
    const any_op sum = elementwise<>{.x = flat(stream), .y = flat(branch), .type = type};
    return add_with(path, sum, sum, {stream, branch}, stream, "add");
  }

  /// Turns `width` values in so many heads of the queries and keys, in place and in one kernel.
  void rotate(const std::string& path, tensor q, tensor k, dim heads, dim width) {
    if (width == 0) return;
    const dim paired = width + width % 2;
    const any_op turn = rotary_embedding<>{
        .batch = q.batch, .q_len = q.length, .heads = heads, .head_dim = paired, .type = type};
    cost work = turn.cost();
    work.read += matrix_bytes(type, q.length, paired);  // Cosines and sines each have a full table.
    add_with(path, turn.with_cost(work), turn.with_cost(work), {q, k}, q.with_width(0), "rotary");
  }

  /// Gives `core` its types. The keys and values come from the cache if `cached`.
  tensor attend(const std::string& path, attention<> core, tensor q, tensors keys, bool cached,
                bool soft_cap = false) {
    core.save_stats = learns_;
    core.type = type;
    core.kv_type = cached ? step.types.of_kv_cache() : type;
    const auto capped = [&](const any_op& operation) {
      cost work = operation.cost();
      if (soft_cap) work.vector_flops += {3 * core.scores()};  // Divide, tanh, multiply.
      return operation.with_cost(work);
    };
    const any_op forward = capped(core);
    const tensor result = add_with(path, forward, learns_ ? capped(forward.backward()) : forward,
                                   {q}, q.with_width((core.q_heads * core.value_dim()).to_dim()));
    for (const tensor& read : keys) part_.kernels.back().reads.push_back(read.id);
    return result;
  }

  void take_loss(tensor logits) {
    if (!learns_) return;
    const std::string outer = std::exchange(scope_, {});
    add("loss", softmax<>{.dims = flat(logits), .log = true, .type = type}, {logits}, logits);
    scope_ = outer;
  }

  // What stays between steps

  /// Appends so many vectors of a `width` for each position of the first of `sources`.
  void append_to_cache(const std::string& path, tensors sources, dim vectors, dim width) {
    const tensor x = *sources.begin();
    add(path,
        copy<>{
            .dims = {x.rows(), vectors, width}, .type = type, .out_type = step.types.of_kv_cache()},
        sources, x.with_width(0), "cache_write");
  }

  /// After the step, each sequence's cache holds so many vectors of a `width`.
  void hold_cache(count vectors, dim width) {
    hold_state(step.types.of_kv_cache(), vectors, width);
  }

  void hold_state(dtype as, count vectors, dim width) {
    part_.size.kv_cache += matrix_bytes(as, step.batch * vectors, width);
  }

  /// Cached vectors in the working type, for a product that cannot read the cache's own.
  tensor read_cache(const std::string& path, tensor cached) {
    const dtype as = step.types.of_kv_cache();
    if (as == type) return cached;
    return add(path, copy<>{.dims = flat(cached), .type = as, .out_type = type}, {cached}, cached);
  }

  // Any other operator

  /// It makes a tensor of the shape of `result`. To be trained it needs a `backward()`.
  tensor add(const std::string& path, const any_op& operation, tensors reads, tensor result,
             const std::string& name = {}) {
    return add_with(path, operation, learns_ ? operation.backward() : operation, reads, result,
                    name);
  }

 private:
  static shape flat(tensor x) { return {x.rows(), x.width}; }

  static weight matrix_of(tensor x, const projection& layer) {
    return {layer.path, layer.role, layer.width, x.width};
  }

  std::string full_path(const std::string& path) const {
    return scope_.empty() || path.empty() ? scope_ + path : scope_ + "." + path;
  }

  dtype type_of(const weight& held) const {
    if (held.role == role::vector || held.role == role::filter) return type;
    const bool embeds = held.role == role::table || held.role == role::vocabulary;
    return embeds ? step.types.of_embeddings() : step.types.of_weights();
  }

  tensor stored(tensor like, dtype as) {
    like.id = part_.tensors.size();
    part_.tensors.push_back(matrix_bytes(as, like.rows(), like.width));
    return like;
  }

  tensor add_with(const std::string& path, const any_op& operation, const any_op& gradient,
                  tensors reads, tensor result, const std::string& name = {}) {
    result = stored(result, type);
    kernel entry{{.path = full_path(path), .op = operation, .name = name}, {}, result.id};
    for (const tensor& read : reads) entry.reads.push_back(read.id);
    for (const any_op& inner : learns_ ? gradient.steps() : std::vector<any_op>{}) {
      if (inner.cost().traffic() == bytes{}) continue;
      const bool of_bias = is_contraction(operation.family()) && !is_contraction(inner.family());
      const std::string of = of_bias ? "bias" : name.empty() ? operation.name() : name;
      entry.backward.insert(entry.backward.begin(), {.path = entry.forward.path,
                                                     .op = inner,
                                                     .phase = phase::backward,
                                                     .name = of + "_backward"});
    }
    part_.kernels.push_back(std::move(entry));
    return result;
  }

  /// Linear layers that share an input share its narrow copy.
  tensor quantized(const std::string& path, tensor x) {
    const dtype narrow = step.types.of_activations();
    if (narrow == type) return x;
    for (const auto& [wide, copied] : narrow_copies_) {
      if (wide == x) return copied;
    }
    const tensor copied =
        add(path, quantize<>{.dims = flat(x), .type = type, .out_type = narrow}, {x}, x);
    part_.tensors.back() = matrix_bytes(narrow, x.rows(), x.width);
    narrow_copies_.emplace_back(x, copied);
    return copied;
  }

  tensor project_routed(tensor x, const weight& matrix, bool bias) {
    x = quantized(matrix.path, x);
    const tensor y = add(matrix.path,
                         grouped_gemm<>{.groups = matrix.copies,
                                        .m = x.rows(),
                                        .n = matrix.outputs,
                                        .k = matrix.inputs,
                                        .top_k = matrix.used,
                                        .a = step.types.of_activations(),
                                        .b = type_of(matrix),
                                        .c = type},
                         {x}, x.with_width(matrix.outputs));
    return bias ? apply(matrix.path, pointwise::add, y) : y;
  }

  tensor route_at_once(tensor x, tensor scores, const expert_bank& bank, dtype weights) {
    const dtype narrow = step.types.of_activations();
    return add(
        "experts",
        routed_experts<>{.tokens = x.rows(),
                         .hidden = x.width,
                         .width = bank.width,
                         .experts = bank.count,
                         .top_k = bank.top_k,
                         .gated = bank.gated,
                         .activation = bank.activation,
                         .bias = bank.bias,
                         .save_activations = learns_,
                         .type = type,
                         .weight_type = weights,
                         .compute = narrow == type ? maybe<dtype>{} : wider_of(narrow, weights)},
        {x, scores}, x);
  }

  maybe<tensor> encoded_;
  bool learns_;
  std::string scope_;
  std::vector<std::pair<tensor, tensor>> narrow_copies_;
  part part_;
};

}  // namespace opcost::blocks
