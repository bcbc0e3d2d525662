#pragma once

#include <cstddef>
#include <opcost/models/step.hpp>
#include <opcost/workload/record.hpp>
#include <string>
#include <vector>

namespace opcost::blocks {

/// What a weight is for. Tensor parallelism divides the outputs of an `_in` matrix, and the inputs
/// of an `_out` one.
enum class role : unsigned char {
  other,  ///< A matrix that is none of those below.
  mixer_in,
  mixer_out,
  mlp_in,
  mlp_out,
  expert_in,
  expert_out,
  router,
  table,
  vocabulary,
  filter,   ///< Of a convolution.
  vector,   ///< A bias, or the scale of a norm.
  adapter,  ///< One of LoRA's two matrices.
};

/// What the step and the checkpoint make of a weight.
struct weight_use {
  dtype type{};
  dtype input_type{};  ///< Of what it multiplies.
  bool trained = false;
  bool adapted = false;

  bool operator==(const weight_use&) const = default;
};

struct weight {
  std::string path;
  blocks::role role;
  dim outputs, inputs;
  dim copies = 1;    ///< One for each routed expert.
  dim used = 1;      ///< The copies that one token passes.
  weight_use use{};  ///< The writer fills it in.

  bool is_routed() const {
    return role == blocks::role::expert_in || role == blocks::role::expert_out;
  }
};

/// One operator of the forward pass, with the ids of the tensors that it reads and makes.
struct kernel {
  record forward;
  std::vector<std::size_t> reads;
  std::size_t makes;
  std::vector<record> backward{};    ///< In the order in which they run.
  std::vector<std::size_t> saves{};  ///< For the backward pass.
  std::vector<std::size_t> holds{};  ///< Not read, but alive until this kernel has run.
  bytes inner{};  ///< What it makes for itself, and keeps for its backward pass if it has one.
  bool recomputed = false;
};

/// What a writer has made of a stem, a layer or a head. A layer's paths start inside the layer.
struct part {
  std::string name{};
  std::vector<kernel> kernels{};
  std::vector<weight> weights{};
  std::vector<bytes> tensors{};  ///< By id. Those that no kernel makes come from earlier parts.
  transformer_size size{};
  std::vector<bool> has_gradient{};  ///< By id.
  std::size_t output = 0;            ///< The tensor that it passes on. Its input is tensor 0.
  std::vector<record> updates{};     ///< The optimizer's.
  flops scores_again{};  ///< What attention's backward kernels compute for a second time.

  std::vector<record> records(phase pass) const {
    if (pass == phase::optimizer) return updates;
    std::vector<record> all;
    if (pass == phase::backward) {
      for (std::size_t i = kernels.size(); i-- > 0;)
        all.insert(all.end(), kernels[i].backward.begin(), kernels[i].backward.end());
      return all;
    }
    if (pass == phase::recompute && records(phase::backward).empty()) return all;
    for (const kernel& entry : kernels) {
      if (pass == phase::forward || entry.recomputed) all.emplace_back(entry.forward).phase = pass;
    }
    return all;
  }
};

}  // namespace opcost::blocks
