#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <opcost/cpu/backend.hpp>
#include <opcost/suite/detail/engine.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::suite::detail {

/// oneDNN, with post-ops for fusion, and users' host kernels.
class cpu_engine final : public engine {
 public:
  explicit cpu_engine(const run_options& options)
      : backend_(options.threads.value_or(1)),
        threads_(static_cast<int>(options.threads.value_or(1))),
        timer_(options.timer.value_or(threads_ == 1 ? timer_kind::cpu : timer_kind::wall)),
        cold_(options.cache == cache_state::cold),
        fused_(options.fused) {}

  std::string name() const override { return "onednn"; }
  opcost::backend& backend() override { return backend_; }
  timer_kind timer() const override { return timer_; }

  std::vector<host_tensor> evaluate(const problem& pass,
                                    const std::vector<host_tensor>& inputs) override {
    const cpu::detail::thread_limit limit{threads_};
    plan steps = plan_for(pass, {}).first;
    arena_.require_room(bytes{steps.block_bytes()});
    return steps.evaluate(arena_.reserve(steps.block_bytes()), inputs);
  }

  prepared_calls prepare(const call& largest, const std::vector<call>& shapes) override {
    const cpu::detail::thread_limit limit{threads_};
    prepared_calls ready{.groups = std::vector<std::vector<any_op>>(shapes.size())};
    const auto loop = std::make_shared<cycle>(shapes.size());
    std::vector<plan> loaders;
    cost work;
    for (std::size_t pass = 0; pass < largest.size(); ++pass) {
      std::vector<std::size_t> sizes = plan_for(largest[pass], {}).first.tensor_sizes();
      for (const call& shape : shapes) sizes = plan_for(shape.at(pass), sizes).first.tensor_sizes();
      for (std::size_t shape = 0; shape < shapes.size(); ++shape) {
        auto [steps, groups] = plan_for(shapes[shape][pass], sizes);
        loop->plans[shape].emplace_back(std::move(steps), loop->block_bytes);
        ready.groups[shape].insert(ready.groups[shape].end(), groups.begin(), groups.end());
      }
      loaders.push_back(plan_for(largest[pass], sizes).first);
      for (const std::size_t size : sizes) loop->block_bytes += plan::spaced(size);
      ready.kernel += (pass == 0 ? "" : "; ") + loaders.back().kernel_name();
      work += largest[pass].steps.cost();
    }

    const std::size_t size = loop->block_bytes;
    if (cold_) loop->copies = cpu::detail::copies_for_cold(backend_.target(), work, size);
    arena_.require_room(bytes{size} * (loop->copies + 1));
    loop->first = arena_.reserve(size * static_cast<std::size_t>(loop->copies));
    std::memset(loop->first, 0, size);  // A smaller shape may read padding that no load writes.
    for (std::size_t pass = 0; pass < largest.size(); ++pass) {
      loaders[pass].load(loop->first + loop->plans[0][pass].second, largest[pass].inputs());
    }
    for (std::int64_t copy = 1; copy < loop->copies; ++copy) {
      std::memcpy(loop->block(copy), loop->first, size);
    }

    const auto now = timer_ == timer_kind::cpu ? thread_cpu_clock::now : wall_clock::now;
    ready.run = [loop, now, threads = threads_](std::int64_t calls) {
      const cpu::detail::thread_limit while_running{threads};
      const duration start = now();
      loop->run(calls);
      return now() - start;
    };
    return ready;
  }

 private:
  using plan = cpu::detail::plan;

  /// A block holds the operands of every pass. A cold cache takes several copies of it.
  struct cycle {
    explicit cycle(std::size_t shapes) : plans(shapes) {}

    std::vector<std::vector<std::pair<plan, std::size_t>>> plans;  ///< By shape, with offsets.
    std::byte* first = nullptr;
    std::size_t block_bytes = 0;
    std::int64_t copies = 1;
    std::int64_t turn = 0;

    std::byte* block(std::int64_t copy) const {
      return first + block_bytes * static_cast<std::size_t>(copy);
    }

    void run(std::int64_t calls) {
      for (std::size_t shape = 0; calls > 0; --calls) {
        if (++turn == copies) turn = 0;
        for (auto& [steps, offset] : plans[shape]) steps.run(block(turn) + offset);
        if (++shape == plans.size()) shape = 0;
      }
    }
  };

  std::pair<plan, std::vector<any_op>> plan_for(const problem& pass,
                                                const std::vector<std::size_t>& sizes) const {
    if (!pass.kernel) {
      const chain linked = steps_to_run(pass, fused_);
      plan steps{engine_, operands_of(linked.steps().front()), sizes};
      std::vector<any_op> groups = cpu::detail::add_chain(steps, linked, fused_);
      return {std::move(steps), std::move(groups)};
    }
    plan steps{engine_, pass.operands(), sizes};
    steps.add_loop(
        [kernel = bound_kernel{pass.kernel, steps.operands},
         offsets = steps.raw_operands()](std::byte* block) mutable {
          kernel([&](std::size_t index) { return block + offsets[index]; });
        },
        "own kernel");
    std::vector<any_op> groups{as_one_kernel(pass)};
    return {std::move(steps), std::move(groups)};
  }

  cpu::onednn_backend backend_;
  int threads_;
  timer_kind timer_;
  bool cold_;
  bool fused_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  cpu::detail::arena arena_;
};

}  // namespace opcost::suite::detail
