#pragma once

#include <cstdint>
#include <memory>
#include <opcost/cpu/detail/arena.hpp>
#include <opcost/cpu/detail/plan_loop.hpp>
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
    const kernel_pass pass{opcost::detail::chain_of(operation)};
    detail::plan_loop loop{
        engine_, arena_, host_, {.largest = {pass}, .cold_cache = options.cold_cache}};
    const auto run = [&loop](std::int64_t /*call*/) { loop.run(1); };
    timing result = threads_ == 1 ? opcost::detail::time_calls(run, options, thread_cpu_clock{})
                                  : opcost::detail::time_calls(run, options, wall_clock{});
    if (loop.may_stay_cached) {
      result.warnings.emplace_back(
          "the cache may not be cold: enough copies of the operands would take over 1 GiB");
    }
    return {std::move(result), loop.description.kernel};
  }

  std::vector<host_tensor> evaluate(const any_op& operation,
                                    const std::vector<host_tensor>& inputs) override {
    opcost::detail::check_inputs(operation, inputs);
    return evaluate_pass({chain{operation}}, inputs);
  }

  std::string library_name() const override { return "onednn"; }

  std::vector<timer_kind> loop_timers() const override {
    if (threads_ > 1) return {timer_kind::wall};
    return {timer_kind::cpu, timer_kind::wall};
  }

  std::vector<host_tensor> evaluate_pass(const kernel_pass& pass,
                                         const std::vector<host_tensor>& inputs) override {
    const detail::thread_limit limit{threads_};
    detail::plan steps = detail::plan_pass(engine_, arena_, pass).steps;
    arena_.require_room(pass.operands().total_bytes() + bytes{steps.block_bytes()});
    return steps.evaluate(arena_.reserve(steps.block_bytes()), inputs);
  }

  prepared_loop prepare_loop(const loop_request& request) override {
    const detail::thread_limit limit{threads_};
    const auto loop = std::make_shared<detail::plan_loop>(engine_, arena_, host_, request);
    const bool by_cpu_time = request.timer.value_or(loop_timers().front()) == timer_kind::cpu;
    prepared_loop ready = loop->description;
    ready.run = [loop, now = by_cpu_time ? thread_cpu_clock::now : wall_clock::now,
                 threads = threads_](std::int64_t calls) {
      const detail::thread_limit while_running{threads};
      const duration start = now();
      loop->run(calls);
      return now() - start;
    };
    return ready;
  }

 private:
  static int checked_threads(std::int64_t threads) {
    if (threads >= 1 && threads <= available_threads()) return static_cast<int>(threads);
    throw error("threads must be from 1 to " + std::to_string(available_threads()) +
                " on this machine, got " + std::to_string(threads));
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
