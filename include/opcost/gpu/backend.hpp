#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <opcost/gpu/detail/chain_loop.hpp>
#include <opcost/gpu/detail/device_info.hpp>
#include <opcost/gpu/detail/nvml.hpp>
#include <opcost/gpu/detail/vendor_kernels.hpp>
#include <opcost/gpu/time_graph.hpp>
#include <opcost/measure/backend.hpp>
#include <opcost/measure/backend_registry.hpp>
#include <opcost/reference/operands.hpp>
#include <opcost/reference/reference.hpp>
#include <string>
#include <vector>

namespace opcost::gpu {

/// Runs descriptors on cuBLAS(Lt), the CUDA runtime and, under OPCOST_WITH_CUDNN, cuDNN.
/// The constructor, and every call that runs a kernel, make its GPU the calling thread's current
/// one.
class cuda_backend final : public backend {
 public:
  /// Throws `unavailable`, with the reason in one line, where there is no such GPU.
  explicit cuda_backend(int ordinal = 0)
      : info_(detail::select_device(ordinal)),
        stream_(detail::make_stream(cudaStreamNonBlocking)) {}

  std::string name() const override { return "cuda"; }
  device target() const override { return detail::datasheet_of(info_); }

  settings provenance() const override {
    settings all{{"gpu", info_.name},
                 {"ordinal", std::to_string(info_.ordinal)},
                 {"compute_capability", info_.compute_capability},
                 {"driver", info_.driver_version},
                 {"cuda", info_.runtime_version}};
    for (const setting& library : detail::vendor_kernels::versions()) all.push_back(library);
    const std::string release = detail::nvml_device{info_.ordinal}.driver_version();
    if (!release.empty()) all.push_back({"driver_release", release});
    // These change which peak applies.
    for (const char* variable : {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION",
                                 "CUBLAS_EMULATE_DOUBLE_PRECISION"}) {
      if (const char* value = std::getenv(variable)) all.push_back({variable, value});
    }
    return all;
  }

  /// By the graph timer, or by events where the library's kernel cannot be captured. A short
  /// `time_limit` shortens the graph, so that all its replays fit, and a fixed number of samples is
  /// the number of replays.
  kernel_timing time(const any_op& operation, const timing_options& options) override {
    opcost::detail::check_options(options);
    timer_options timer{.fall_back_to_events = true, .sampling = options};
    if (options.min_samples == options.max_samples) timer.replays = options.max_samples;
    const duration share = options.time_limit / (2.0 * static_cast<double>(timer.replays));
    timer.budget = std::max({std::min(timer.budget, share), options.sample_time, 1_us});
    return time_with(operation, timer);
  }

  /// As `time`, with every option of the graph timer. The buffers and the stream are its own.
  kernel_timing time_with(const any_op& operation, timer_options timer) {
    const problem ready = prepare({opcost::detail::chain_of(operation)});
    const detail::kernel& chosen = ready.kernels.whole;
    ready.data.randomize(operation);
    detail::run_forward_pass(chosen, stream_.get(), ready.data);
    timer.buffers = ready.data.buffers();
    timer.stream = stream_.get();
    const auto launch = [&](cudaStream_t stream, const operands& data) {
      ready.launch(stream, data);
    };
    return {time_graph(launch, timer), chosen.name, chosen.tf32, chosen.fewer_flops};
  }

  std::vector<host_tensor> evaluate(const any_op& operation,
                                    const std::vector<host_tensor>& inputs) override {
    opcost::detail::check_inputs(operation, inputs);
    return evaluate_pass({chain{operation}}, inputs);
  }

  /// A fault in a kernel, such as an illegal address, fails every later call of the process.
  /// cudaDeviceReset is no way out: it would also free the caller's memory.
  bool recover() override {
    const cudaError_t status = cudaDeviceSynchronize();
    detail::forget_last_error();
    return status == cudaSuccess;
  }

  std::string library_name() const override { return "nvidia"; }
  std::vector<timer_kind> loop_timers() const override {
    return {timer_kind::graph, timer_kind::events};
  }

  device_state read_sensors() const override {
    const detail::nvml_device gpu{info_.ordinal};
    return {gpu.sm_clock_mhz(), gpu.memory_clock_mhz(), gpu.power_w(), gpu.temperature_c(),
            detail::throttle_names(gpu.clock_reasons())};
  }

  std::vector<host_tensor> evaluate_pass(const kernel_pass& pass,
                                         const std::vector<host_tensor>& inputs) override {
    const problem ready = prepare(pass);
    const auto& [kernels, data, workspace] = ready;
    std::size_t index = 0;
    for (const host_tensor& input : inputs) {
      data.upload(index, kernels.in_order(index, input, detail::reordering::to_channels_last));
      ++index;
    }
    detail::run_forward_pass(kernels.whole, stream_.get(), data);
    ready.launch(stream_.get(), data.pointers());
    detail::synchronize(stream_.get());

    std::vector<host_tensor> outputs;
    for (const tensor_spec& spec : pass.operands().outputs) {
      host_tensor output{spec};
      data.download(index, output);
      outputs.push_back(kernels.in_order(index++, output, detail::reordering::to_row_major));
    }
    return outputs;
  }

  prepared_loop prepare_loop(const loop_request& request) override {
    check(cudaSetDevice(info_.ordinal), "cudaSetDevice");
    return detail::chain_loop(kernels_, stream_.get(), request);
  }

 private:
  struct problem {
    detail::kernel_chain kernels;
    detail::device_operands data;
    detail::device_memory workspace;

    void launch(cudaStream_t stream, const operands& pointers) const {
      kernels.whole.launch(stream, pointers, {workspace.get(), kernels.whole.workspace_bytes});
    }
  };

  /// Plans before it allocates, because planning may load kernels and needs memory to spare.
  problem prepare(const kernel_pass& pass) {
    check(cudaSetDevice(info_.ordinal), "cudaSetDevice");
    const detail::kernel_chain kernels{kernels_, pass};
    return {
        kernels, {kernels.tensors, stream_.get()}, detail::allocate(kernels.whole.workspace_bytes)};
  }

  detail::device_info info_;
  detail::owned_stream stream_;
  detail::vendor_kernels kernels_;
};

namespace detail {

struct backend_settings {
  int gpu = 0;

  static void fields(auto&& visit, auto&... given) { visit("gpu", given.gpu...); }
  std::unique_ptr<backend> open() const { return std::make_unique<cuda_backend>(gpu); }
};

inline const registration<backend_settings> registered{backends(), "cuda"};

}  // namespace detail
}  // namespace opcost::gpu
