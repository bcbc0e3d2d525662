#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <opcost/cpu/detail/arena.hpp>
#include <opcost/cpu/detail/build_plan.hpp>
#include <opcost/measure/backend.hpp>
#include <utility>
#include <vector>

namespace opcost::cpu::detail {

struct planned_pass {
  plan steps;
  std::vector<any_op> groups;
  std::size_t offset = 0;  ///< Of its operands, in a block that holds those of several passes.
};

/// oneDNN's primitives with post-ops for fusion, or the user's own kernel.
inline planned_pass plan_pass(const dnnl::engine& engine, const arena& memory,
                              const kernel_pass& pass,
                              const std::vector<std::size_t>& least_sizes = {}) {
  // The host's inputs and the kernel's copy of them exist side by side.
  memory.require_room(2 * pass.operands().total_bytes());
  if (!pass.kernel) {
    const chain linked = pass.steps_to_run();
    plan steps{engine, operands_of(linked.steps().front()), least_sizes};
    std::vector<any_op> groups = add_chain(steps, linked, pass.fused);
    return {std::move(steps), std::move(groups)};
  }
  plan steps{engine, pass.operands(), least_sizes};
  steps.add_loop(
      [kernel = opcost::detail::bound_kernel{pass.kernel, steps.operands},
       offsets = steps.raw_operands()](std::byte* block) mutable {
        kernel([&](std::size_t index) { return block + offsets[index]; });
      },
      "own kernel");
  std::vector<any_op> groups{pass.as_one_kernel()};
  return {std::move(steps), std::move(groups)};
}

/// Runs calls on a block of the arena that holds the operands of every pass. For a cold cache it
/// rotates through copies of the block.
class plan_loop {
 public:
  plan_loop(const dnnl::engine& engine, arena& memory, const device& host,
            const loop_request& request)
      : plans_(request.cycle()) {
    std::vector<planned_pass> loaders;
    cost work;
    for (std::size_t pass = 0; pass < request.largest.size(); ++pass) {
      std::vector<std::size_t> least_sizes;
      for (const pass_list& shape : request.shapes)
        least_sizes = plan_pass(engine, memory, shape.at(pass), least_sizes).steps.tensor_sizes();
      planned_pass& loader =
          loaders.emplace_back(plan_pass(engine, memory, request.largest[pass], least_sizes));
      least_sizes = loader.steps.tensor_sizes();
      loader.offset = block_bytes_;
      for (std::size_t shape = 0; shape < plans_.size(); ++shape) {
        planned_pass& own = plans_[shape].emplace_back(
            request.shapes.empty()
                ? loader
                : plan_pass(engine, memory, request.shapes[shape][pass], least_sizes));
        own.offset = block_bytes_;
        description.add_groups(shape, own.groups);
      }
      for (const std::size_t size : least_sizes) block_bytes_ += plan::spaced(size);
      description.add_name(loader.steps.kernel_name(), "; ");
      work += request.largest[pass].steps.cost();
    }

    if (request.cold_cache) {
      copies_ = copies_for_cold(host, work, block_bytes_);
      may_stay_cached = copies_ < copies_to_leave_cache(host, work, block_bytes_);
    }
    memory.require_room(bytes{block_bytes_} * (copies_ + 1));
    first_ = memory.reserve(block_bytes_ * static_cast<std::size_t>(copies_));
    // A smaller shape may read padding that no load writes.
    if (!request.shapes.empty()) std::memset(first_, 0, block_bytes_);
    for (std::size_t pass = 0; pass < loaders.size(); ++pass)
      loaders[pass].steps.load(first_ + loaders[pass].offset, request.largest[pass].inputs());
    for (std::int64_t copy = 1; copy < copies_; ++copy)
      std::memcpy(block(copy), first_, block_bytes_);
  }

  prepared_loop description;     ///< All but `run`.
  bool may_stay_cached = false;  ///< A cold cache needed more copies than there are.

  void run(std::int64_t calls) {
    for (std::size_t shape = 0; calls > 0; --calls) {
      if (++turn_ == copies_) turn_ = 0;
      for (planned_pass& pass : plans_[shape]) pass.steps.run(block(turn_) + pass.offset);
      if (++shape == plans_.size()) shape = 0;
    }
  }

 private:
  std::byte* block(std::int64_t copy) const {
    return first_ + block_bytes_ * static_cast<std::size_t>(copy);
  }

  std::vector<std::vector<planned_pass>> plans_;  ///< By shape, then by pass.
  std::byte* first_ = nullptr;
  std::size_t block_bytes_ = 0;
  std::int64_t copies_ = 1;
  std::int64_t turn_ = 0;
};

}  // namespace opcost::cpu::detail
