#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <opcost/device/device.hpp>
#include <opcost/measure/kernel_pass.hpp>
#include <opcost/measure/sampling.hpp>
#include <opcost/measure/timing.hpp>
#include <opcost/reference/host_tensor.hpp>
#include <opcost/workload/any_op.hpp>
#include <opcost/workload/failure.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost {

/// A timing, and what ran.
struct kernel_timing {
  timing time;
  std::string kernel;        ///< The library's algorithm or engine, or "plain loop".
  bool tf32 = false;         ///< f32 data was multiplied as TF32.
  bool fewer_flops = false;  ///< Winograd or FFT, which may beat the compute roofline.
};

/// Calls that are to be timed in batches.
struct loop_request {
  pass_list largest;
  /// The calls cycle through these, on the operands of `largest`. If there are none, it runs
  /// itself.
  std::vector<pass_list> shapes{};
  bool cold_cache = false;
  maybe<timer_kind> timer{};  ///< One of the backend's `loop_timers()`; by default the first.

  std::size_t cycle() const { return std::max<std::size_t>(shapes.size(), 1); }
};

/// Kernels that are planned, with their operands in place.
struct prepared_loop {
  batch_timer run{};     ///< Each batch starts at the first shape.
  std::string kernel{};  ///< As the library names those of `largest`.
  /// For each shape, an operator for each group of steps that runs as one.
  std::vector<std::vector<any_op>> groups{};
  launch_mode launch = launch_mode::stream;

  void add_name(const std::string& name, const char* separator) {
    kernel += kernel.empty() ? name : separator + name;
  }
  void add_groups(std::size_t shape, const std::vector<any_op>& more) {
    groups.resize(std::max(groups.size(), shape + 1));
    groups[shape].insert(groups[shape].end(), more.begin(), more.end());
  }
};

/// Real kernels behind the descriptors. `time` and `evaluate` take one kernel's operator, never a
/// `sequence`. Every call throws `unsupported`, with the reason, for what it cannot run.
class backend {
 public:
  backend() = default;
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  /// Such as "cpu" or "cuda".
  virtual std::string name() const = 0;

  /// Its datasheet; for a device that has none, what it reports of itself, with unknown peaks.
  virtual device target() const = 0;

  /// What a result depends on besides the device: library and driver versions, threads.
  virtual settings provenance() const = 0;

  /// Times the operator on random inputs.
  virtual kernel_timing time(const any_op& operation, const timing_options& options) = 0;

  /// Runs the same kernel once. Tensors are in the order and layout of `operands_of`.
  virtual std::vector<host_tensor> evaluate(const any_op& operation,
                                            const std::vector<host_tensor>& inputs) = 0;

  /// Called after a `system_failure`, to go on with other operators. False if the device is lost to
  /// this process.
  virtual bool recover() { return true; }

  // The benchmark suite uses the rest. The defaults run each step as a kernel of its own, through
  // `evaluate` and `time`.

  /// The first part of a result's name.
  virtual std::string library_name() const { return name(); }

  /// The timers that a `loop_request` may ask for.
  virtual std::vector<timer_kind> loop_timers() const { return {}; }

  /// What the device reports of itself at this moment.
  virtual device_state read_sensors() const { return {}; }

  /// Runs a pass once, by the kernels that `prepare_loop` would choose.
  virtual std::vector<host_tensor> evaluate_pass(const kernel_pass& pass,
                                                 const std::vector<host_tensor>& inputs) {
    const auto run = [this](const any_op& step, const auto& given) {
      return evaluate(step, given);
    };
    return detail::run_steps(separate_steps(pass), inputs, run);
  }

  /// The result is valid until the backend next runs anything else.
  virtual prepared_loop prepare_loop(const loop_request& request) {
    prepared_loop ready;
    for (const kernel_pass& pass : request.largest) {
      const char* separator = "; ";
      for (const any_op& step : separate_steps(pass)) {
        const kernel_timing trial = time(step, one_sample(1, request.cold_cache));
        ready.add_name(trial.kernel, std::exchange(separator, " -> "));
        ready.launch = trial.time.launch;
      }
    }
    for (std::size_t shape = 0; shape < request.cycle(); ++shape) {
      for (const kernel_pass& pass :
           request.shapes.empty() ? request.largest : request.shapes[shape])
        ready.add_groups(shape, separate_steps(pass));
    }
    ready.run = [this, shapes = ready.groups, cold = request.cold_cache](std::int64_t calls) {
      const auto cycle = static_cast<std::int64_t>(shapes.size());
      duration total;
      for (std::int64_t shape = 0; shape < cycle; ++shape) {
        const std::int64_t turns = calls / cycle + (shape < calls % cycle ? 1 : 0);
        for (const any_op& step : shapes[static_cast<std::size_t>(shape)])
          total += time_of_calls(step, turns, cold);
      }
      return total;
    };
    return ready;
  }

 private:
  static std::vector<any_op> separate_steps(const kernel_pass& pass) {
    if (pass.kernel) throw unsupported("this backend cannot run a benchmark's own kernel");
    return pass.steps_to_run().steps();
  }

  /// `time` makes fresh operands, so one untimed call pays for their page faults.
  static timing_options one_sample(std::int64_t calls, bool cold) {
    return {.cold_cache = cold,
            .min_samples = 1,
            .max_samples = 1,
            .warm_up_calls = 1,
            .calls_per_sample = calls};
  }

  duration time_of_calls(const any_op& step, std::int64_t calls, bool cold) {
    constexpr std::int64_t most = 1 << 14;  // What one CUDA graph may hold.
    duration total;
    for (; calls > 0; calls -= most) {
      const std::int64_t now = std::min(calls, most);
      total += time(step, one_sample(now, cold)).time.median * static_cast<double>(now);
    }
    return total;
  }
};

}  // namespace opcost
