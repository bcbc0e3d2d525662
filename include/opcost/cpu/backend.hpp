#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <opcost/cpu/detail/arena.hpp>
#include <opcost/cpu/detail/build_plan.hpp>
#include <opcost/cpu/detail/threads.hpp>
#include <opcost/cpu/host.hpp>
#include <opcost/measure/backend.hpp>
#include <opcost/measure/backend_registry.hpp>
#include <opcost/measure/host_timer.hpp>
#include <opcost/reference/random_inputs.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::cpu {

/// Runs descriptors on oneDNN. One thread is timed by its CPU time, which a busy machine hardly
/// disturbs; more are timed by the wall clock.
class onednn_backend final : public backend {
 public:
  explicit onednn_backend(std::int64_t threads = 1)
      : threads_(checked_threads(threads)), host_(detail::host_device(threads_)) {}

  std::string name() const override { return "cpu"; }
  device target() const override { return host_; }

  settings provenance() const override {
    const dnnl_version_t& version = *dnnl::version();
    return {{"processor", host_.driver_names.c_str()},
            {"onednn", std::to_string(version.major) + "." + std::to_string(version.minor) + "." +
                           std::to_string(version.patch)},
            {"threads", std::to_string(threads_)}};
  }

  kernel_timing time(const any_op& operation, const timing_options& options) override {
    const detail::thread_limit limit{threads_};
    detail::plan steps = plan_for(operation);
    const std::size_t size = steps.block_bytes();
    const std::int64_t copies =
        options.cold_cache ? detail::copies_for_cold(host_, operation.cost(), size) : 1;
    arena_.require_room(steps.operands.total_bytes() + copies * bytes{size});
    std::byte* first = arena_.reserve(size * static_cast<std::size_t>(copies));
    const auto block = [&](std::int64_t call) {
      return first + size * static_cast<std::size_t>(call % copies);
    };
    steps.load(first, random_inputs(operation));
    for (std::int64_t copy = 1; copy < copies; ++copy) std::memcpy(block(copy), first, size);

    const auto run = [&](std::int64_t call) { steps.run(block(call + 1)); };
    timing result = threads_ == 1 ? opcost::detail::time_calls(run, options, thread_cpu_clock{})
                                  : opcost::detail::time_calls(run, options, wall_clock{});
    if (options.cold_cache &&
        copies < detail::copies_to_leave_cache(host_, operation.cost(), size)) {
      result.warnings.emplace_back(
          "the cache may not be cold: enough copies of the operands would take over 1 GiB");
    }
    return {std::move(result), steps.kernel_name()};
  }

  std::vector<host_tensor> evaluate(const any_op& operation,
                                    const std::vector<host_tensor>& inputs) override {
    opcost::detail::check_inputs(operation, inputs);
    const detail::thread_limit limit{threads_};
    detail::plan steps = plan_for(operation);
    return steps.evaluate(arena_.reserve(steps.block_bytes()), inputs);
  }

 private:
  static int checked_threads(std::int64_t threads) {
    if (threads >= 1 && threads <= available_threads()) return static_cast<int>(threads);
    throw error("threads must be from 1 to " + std::to_string(available_threads()) +
                " on this machine, got " + std::to_string(threads));
  }

  detail::plan plan_for(const any_op& operation) const {
    // The host's inputs and the kernel's copy of them exist side by side.
    const bytes operands = operands_of(operation).total_bytes();
    arena_.require_room(2 * operands);
    detail::plan steps = detail::build_plan(engine_, operation);
    arena_.require_room(operands + bytes{steps.block_bytes()});
    return steps;
  }

  int threads_;
  device host_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  detail::arena arena_;
};

namespace detail {

struct backend_settings {
  std::int64_t threads = 1;

  static void fields(auto&& visit, auto&... given) { visit("threads", given.threads...); }
  std::unique_ptr<backend> open() const { return std::make_unique<onednn_backend>(threads); }
};

inline const registration<backend_settings> registered{backends(), "cpu"};

}  // namespace detail

}  // namespace opcost::cpu
