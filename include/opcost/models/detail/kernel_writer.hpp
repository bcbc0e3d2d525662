#pragma once

#include <algorithm>
#include <initializer_list>
#include <opcost/models/block_model.hpp>
#include <opcost/models/block_part.hpp>
#include <opcost/ops/elementwise.hpp>
#include <opcost/ops/embedding.hpp>
#include <opcost/ops/movement.hpp>
#include <opcost/ops/quantize.hpp>
#include <opcost/ops/reduction.hpp>
#include <opcost/ops/rotary_embedding.hpp>
#include <opcost/ops/softmax.hpp>
#include <opcost/ops/topk.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::detail {

/// The tensors that autograd keeps for a kernel's backward pass.
inline std::vector<std::size_t> saved_by(const blocks::kernel& entry) {
  const any_op& operation = entry.forward.op;
  if (const auto* map = operation.get_if<elementwise<>>()) {
    for (const pointwise function : {pointwise::relu, pointwise::tanh, pointwise::sigmoid})
      if (map->function == function) return {entry.makes};
    return map->gradient_reads(0) ? entry.reads : std::vector<std::size_t>{};
  }
  if (operation.get_if<softmax<>>() != nullptr) return {entry.makes};
  if (operation.get_if<copy<>>() != nullptr || operation.get_if<reduction<>>() != nullptr ||
      operation.get_if<quantize<>>() != nullptr || operation.get_if<topk<>>() != nullptr ||
      operation.get_if<rotary_embedding<>>() != nullptr)
    return {};
  std::vector<std::size_t> saved = entry.reads;
  if (operation.family() == family::attention) saved.push_back(entry.makes);
  return saved;
}

/// Adds kernels and their tensors to a part, and follows which tensors need a gradient.
struct kernel_writer {
  using tensor = blocks::tensor;
  using tensors = std::initializer_list<tensor>;

  dtype type;
  bool learns;
  bool freezes;               ///< Some weights are not trained, so gradients may stop short.
  bool uses_trained = false;  ///< The next kernel has a weight that is trained.
  std::string scope{};
  blocks::part part{};

  static shape flat(tensor x) { return {x.rows(), x.width}; }

  std::string full_path(const std::string& path) const {
    return scope.empty() || path.empty() ? scope + path : scope + "." + path;
  }

  tensor stored(tensor like, dtype as, bool has_gradient) {
    like.id = part.tensors.size();
    part.tensors.push_back(matrix_bytes(as, like.rows(), like.width));
    part.has_gradient.push_back(has_gradient);
    return like;
  }

  bool has_gradient(tensor x) const { return learns && (!freezes || part.has_gradient.at(x.id)); }

  blocks::kernel& last() { return part.kernels.back(); }

  /// Gives the result of the last kernel another type.
  tensor as(dtype other, tensor result) {
    part.tensors.back() = matrix_bytes(other, result.rows(), result.width);
    return result;
  }

  /// `add_gradient` gives it a backward pass.
  tensor add_forward(const std::string& path, const any_op& operation,
                     const std::vector<tensor>& reads, tensor result,
                     const std::string& name = {}) {
    bool flows = learns && (std::exchange(uses_trained, false) || !freezes);
    for (const tensor& read : reads) {
      if (read.id >= part.tensors.size())
        throw error(full_path(path) + " reads a tensor that this writer did not make");
      flows = flows || has_gradient(read);
    }
    result = stored(result, type, flows);
    part.kernels.push_back(
        {{.path = full_path(path), .op = operation, .name = name}, {}, result.id});
    for (const tensor& read : reads) last().reads.push_back(read.id);
    if (flows) last().saves = saved_by(last());
    return result;
  }

  /// Its kernels run before those of the last kernel's backward pass so far.
  void add_gradient(const any_op& gradient, const std::string& name = {}) {
    const record& forward = last().forward;
    for (const any_op& inner : gradient.steps()) {
      if (inner.cost().traffic() == bytes{}) continue;
      const bool of_bias = is_contraction(forward.op.family()) && !is_contraction(inner.family());
      std::string of = forward.name.empty() ? forward.op.name() : forward.name;
      if (of_bias) of = name.empty() ? "bias" : name;
      last().backward.insert(
          last().backward.begin(),
          {.path = forward.path, .op = inner, .phase = phase::backward, .name = of + "_backward"});
    }
  }

  tensor add(const std::string& path, const any_op& operation, const std::vector<tensor>& reads,
             tensor result, const std::string& name = {}) {
    result = add_forward(path, operation, reads, result, name);
    if (has_gradient(result)) add_gradient(operation.backward());
    return result;
  }

  tensor add_with(const std::string& path, const any_op& operation, const any_op& gradient,
                  const std::vector<tensor>& reads, tensor result, const std::string& name = {}) {
    result = add_forward(path, operation, reads, result, name);
    if (has_gradient(result)) add_gradient(gradient);
    return result;
  }

  /// A function of one tensor, or of two. The second may have a batch or a width of 1.
  tensor map(const std::string& path, pointwise function, tensors operands, dtype in) {
    const tensor x = *operands.begin();
    elementwise<> all{.function = function, .x = flat(x), .type = in};
    if (operands.size() > 1) {
      const tensor y = *(operands.begin() + 1);
      all.y = flat(y);
      if (y.batch != x.batch) all.x = {x.batch, x.length, x.width};
    }
    return as(in, add(path, all, operands, x, name_of(function)));
  }

  tensor cast(const std::string& path, tensor x, dtype from, dtype to) {
    if (from == to) return x;
    return as(to, add(path, copy<>{.dims = flat(x), .type = from, .out_type = to}, {x}, x));
  }
};

}  // namespace opcost::detail
