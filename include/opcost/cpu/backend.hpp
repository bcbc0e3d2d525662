#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <opcost/cpu/detail/build_plan.hpp>
#include <opcost/cpu/detail/threads.hpp>
#include <opcost/cpu/host.hpp>
#include <opcost/measure/backend.hpp>
#include <opcost/measure/backend_registry.hpp>
#include <opcost/measure/host_timer.hpp>
#include <opcost/measure/random_inputs.hpp>
#include <string>
#include <vector>

namespace opcost::cpu {

/// Runs descriptors on oneDNN. One thread is timed by its CPU time, which a busy machine hardly
/// disturbs; more are timed by the wall clock.
class onednn_backend final : public backend {
 public:
  explicit onednn_backend(std::int64_t threads = 1)
      : threads_(checked_threads(threads)), host_(host_device(threads_)) {}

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
    const std::int64_t copies = options.cold_cache ? copies_for(operation, size) : 1;
    std::byte* first = reserve(size * static_cast<std::size_t>(copies));
    const auto block = [&](std::int64_t call) {
      return first + size * static_cast<std::size_t>(call % copies);
    };
    steps.load(first, random_inputs(operation));
    for (std::int64_t copy = 1; copy < copies; ++copy) std::memcpy(block(copy), first, size);

    const auto run = [&](std::int64_t call) { steps.run(block(call + 1)); };
    return {threads_ == 1 ? time_host<thread_cpu_clock>(run, options)
                          : time_host<wall_clock>(run, options),
            steps.kernel_name()};
  }

  std::vector<host_tensor> evaluate(const any_op& operation,
                                    const std::vector<host_tensor>& inputs) override {
    check_inputs(operation, inputs);
    const detail::thread_limit limit{threads_};
    detail::plan steps = plan_for(operation);
    std::byte* block = reserve(steps.block_bytes());
    // NaN in every floating type, so that an element which the kernel skips cannot pass for right.
    std::fill_n(block, steps.block_bytes(), std::byte{0xFF});
    steps.load(block, inputs);
    steps.run(block);
    return steps.results(block);
  }

 private:
  static int checked_threads(std::int64_t threads) {
    if (threads >= 1 && threads <= available_threads()) return static_cast<int>(threads);
    throw error("threads must be from 1 to " + std::to_string(available_threads()) +
                " on this machine, got " + std::to_string(threads));
  }

  detail::plan plan_for(const any_op& operation) const {
    const bytes room = detail::available_memory() + bytes{arena_.size()};
    // The host's inputs and the kernel's copy of them exist side by side.
    const bytes operands = operands_of(operation).total_bytes();
    const auto require = [&](bytes needed) {
      if (needed <= room) return;
      throw unsupported("it does not fit in memory: it needs " +
                        std::string{to_text(needed.value / (1 << 20)).c_str()} + " MiB, and " +
                        to_text(room.value / (1 << 20)).c_str() + " MiB are free");
    };
    require(2 * operands);
    detail::plan steps = detail::build_plan(engine_, operation);
    require(operands + bytes{steps.block_bytes()});
    return steps;
  }

  std::int64_t copies_for(const any_op& operation, std::size_t block_bytes) const {
    // A gather touches only part of its table, and it is what is touched that must exceed the
    // cache.
    const bytes touched =
        std::min(bytes{block_bytes}, operation.cost().algorithmic_traffic() + 1_KiB);
    const std::int64_t wanted = copies_to_exceed(host_.cache.value_or(64_MiB), touched);
    const std::size_t affordable = (1_GiB).value.low() / std::max<std::size_t>(block_bytes, 1);
    return std::clamp<std::int64_t>(static_cast<std::int64_t>(affordable), 1, wanted);
  }

  /// The arena is kept between operators, because faulting in fresh pages takes longer than most
  /// measurements.
  std::byte* reserve(std::size_t size) {
    constexpr std::size_t page = 4096;
    if (arena_.size() < size + page) {
      arena_ = std::vector<std::byte>{};
      arena_.resize(size + page);
    }
    void* start = arena_.data();
    std::size_t space = arena_.size();
    return static_cast<std::byte*>(std::align(page, size, start, space));
  }

  int threads_;
  device host_;
  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  std::vector<std::byte> arena_;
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
