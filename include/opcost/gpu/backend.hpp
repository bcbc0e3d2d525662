#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <opcost/gpu/detail/device_info.hpp>
#include <opcost/gpu/detail/device_operands.hpp>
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
/// The constructor, `time` and `evaluate` make its GPU the calling thread's current one.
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
    const problem ready = prepare(operation);
    ready.data.randomize(operation);
    ready.run_forward_pass(stream_.get());
    timer.buffers = ready.data.buffers();
    timer.stream = stream_.get();
    const auto launch = [&](cudaStream_t stream, const operands& data) {
      ready.launch(stream, data);
    };
    return {time_graph(launch, timer), ready.chosen.name, ready.chosen.tf32,
            ready.chosen.fewer_flops};
  }

  std::vector<host_tensor> evaluate(const any_op& operation,
                                    const std::vector<host_tensor>& inputs) override {
    opcost::detail::check_inputs(operation, inputs);
    const problem ready = prepare(operation);
    std::size_t index = 0;
    for (const host_tensor& input : inputs) {
      ready.data.upload(index, ready.in_order(index, input, detail::reordering::to_channels_last));
      ++index;
    }
    ready.run_forward_pass(stream_.get());
    ready.launch(stream_.get(), ready.data.pointers());
    detail::synchronize(stream_.get());

    std::vector<host_tensor> outputs;
    for (const tensor_spec& spec : operands_of(operation).outputs) {
      host_tensor output{spec};
      ready.data.download(index, output);
      outputs.push_back(ready.in_order(index++, output, detail::reordering::to_row_major));
    }
    return outputs;
  }

  /// A fault in a kernel, such as an illegal address, fails every later call of the process.
  /// cudaDeviceReset is no way out: it would also free the caller's memory.
  bool recover() override {
    const cudaError_t status = cudaDeviceSynchronize();
    detail::forget_last_error();
    return status == cudaSuccess;
  }

 private:
  struct problem {
    detail::kernel chosen;
    detail::device_operands data;
    detail::device_memory workspace;

    void launch(cudaStream_t stream, const operands& pointers) const {
      chosen.launch(stream, pointers, {workspace.get(), chosen.workspace_bytes});
    }

    void run_forward_pass(cudaStream_t stream) const {
      if (!chosen.forward_pass) return;
      chosen.forward_pass(stream, data.pointers(), {workspace.get(), chosen.workspace_bytes});
    }

    host_tensor in_order(std::size_t index, const host_tensor& tensor,
                         detail::reordering direction) const {
      const auto& listed = chosen.channels_last;
      return std::find(listed.begin(), listed.end(), index) == listed.end()
                 ? tensor
                 : detail::reordered(tensor, direction);
    }
  };

  /// Plans before it allocates, because planning may load kernels and needs memory to spare.
  problem prepare(const any_op& operation) {
    check(cudaSetDevice(info_.ordinal), "cudaSetDevice");
    operand_list tensors = operands_of(operation);
    const std::size_t room = detail::device_operands::room_beside(tensors);
    const detail::kernel chosen = kernels_.choose_with_forward_pass(operation, room);
    tensors.outputs.insert(tensors.outputs.end(), chosen.saved.begin(), chosen.saved.end());
    return {chosen, {tensors, stream_.get()}, detail::allocate(chosen.workspace_bytes)};
  }

  detail::device_info info_;
  detail::owned_stream stream_;
  detail::vendor_kernels kernels_;
};

namespace detail {

inline const registration<default_backend<cuda_backend>> registered{backends(), "cuda"};

}  // namespace detail
}  // namespace opcost::gpu
