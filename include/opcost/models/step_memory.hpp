#pragma once

#include <algorithm>
#include <cstddef>
#include <opcost/models/detail/lifetimes.hpp>
#include <opcost/models/optimizer.hpp>
#include <opcost/workload/sort_rows.hpp>
#include <string>
#include <vector>

namespace opcost {

/// The tensors that one module makes, over all layers: `layers.*.mlp.up_proj`.
struct activation_group {
  std::string module;
  phase pass;  ///< `backward` for their gradients.
  count tensors{};
  bytes size{};
};

/// The most memory that a step needs at once. Gradients count for the whole step, as they do where
/// they are accumulated.
struct step_memory {
  bytes weights{};
  bytes kv_cache{};
  optimizer_state training{};
  bytes activations{};  ///< The most that is alive at once, with the gradients of activations.
  bytes reserve{};      ///< For the driver's context, workspaces and the allocator's slack.
  std::string peak_module{};  ///< Where `activations` is reached, and in which pass.
  phase peak_pass = phase::forward;
  std::vector<activation_group> at_peak{};  ///< Largest first. They add up to `activations`.

  bytes total() const { return weights + kv_cache + training.total() + activations + reserve; }
};

namespace detail {

/// The part of the usual reserve that does not grow with the batch.
inline constexpr bytes fixed_reserve{1 << 30};

inline std::string module_of(const model_parts& built, const lifetimes::moment& at) {
  const model_parts::kind& part = built.kinds[at.place->kind];
  return part.prefix + (part.layers.empty() ? "" : ".*.") +
         (at.kernel != nullptr ? at.kernel->forward.path : "input");
}

inline std::vector<activation_group> groups_at(std::size_t moment, const lifetimes& lives,
                                               const model_parts& built) {
  std::vector<activation_group> groups;
  for (const lifetimes::entry& tensor : lives.tensors) {
    if (tensor.first > moment || tensor.last < moment) continue;
    const std::string module = module_of(built, tensor.origin);
    auto group = std::find_if(groups.begin(), groups.end(), [&](const activation_group& known) {
      return known.module == module && known.pass == tensor.origin.pass;
    });
    if (group == groups.end()) group = groups.insert(group, {module, tensor.origin.pass});
    group->tensors += 1;
    group->size += tensor.size;
  }
  sort_rows(groups,
            [](const activation_group& a, const activation_group& b) { return a.size > b.size; });
  return groups;
}

inline step_memory memory_with(const model_parts& built, const transformer_step& step) {
  const transformer_size size = built.size();
  step_memory memory{size.weights, size.kv_cache,
                     optimizer_state_of(size.trained_parameters, step)};
  const lifetimes lives{built, step};
  std::vector<bytes> taken(lives.moments.size());
  std::vector<bytes> freed(lives.moments.size());
  for (const lifetimes::entry& tensor : lives.tensors) {
    taken[tensor.first] += tensor.size;
    freed[tensor.last] += tensor.size;
  }
  bytes alive;
  std::size_t peak = 0;
  for (std::size_t moment = 0; moment < taken.size(); ++moment) {
    alive += taken[moment];
    if (alive > memory.activations) peak = moment;
    memory.activations = std::max(memory.activations, alive);
    alive = alive - freed[moment];
  }
  memory.reserve = step.reserve.value_or(fixed_reserve + bytes{memory.activations.value / 20});
  if (lives.moments.empty()) return memory;
  const lifetimes::moment& at = lives.moments[peak];
  memory.peak_module = at.place->prefix + at.kernel->forward.path;
  memory.peak_pass = at.pass;
  memory.at_peak = groups_at(peak, lives, built);
  return memory;
}

/// `known` is the memory of `step`. Nearly all that is not fixed is in proportion to the batch, so
/// a search that widens from that estimate takes two or three tries.
inline dim largest_batch(const block_model& model, transformer_step step, const step_memory& known,
                         bytes capacity) {
  const bytes fixed = known.weights + known.training.total() + step.reserve.value_or(fixed_reserve);
  if (fixed >= capacity) return 0;
  const count growing = std::max((known.total() - fixed).value, count{1});
  dim next = max(((capacity - fixed).value * step.batch / growing).to_dim(), 1);
  dim fits = 0;
  maybe<dim> fails;
  for (dim stride = 1; !fails || *fails - fits > 1; stride = stride + stride) {
    step.batch = next;
    const bool within = memory_with({model, step}, step).total() <= capacity;
    if (within) fits = next;
    if (!within) fails = next;
    next = within ? next + stride : next - stride;
    if (fails && (next <= fits || next >= *fails)) {
      next = fits + (*fails - fits) / 2;
      stride = *fails - fits;
    }
  }
  return fits;
}

}  // namespace detail

inline step_memory memory_of(const block_model& model, const transformer_step& step) {
  return detail::memory_with({model, step}, step);
}

/// The largest batch of such steps whose peak is within the capacity; 0 if there is none.
inline dim largest_batch(const block_model& model, const transformer_step& step, bytes capacity) {
  return detail::largest_batch(model, step, memory_of(model, step), capacity);
}

}  // namespace opcost
