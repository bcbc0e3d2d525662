#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <opcost/gpu/backend.hpp>
#include <opcost/gpu/detail/watched_sampler.hpp>
#include <opcost/suite/cuda_timers.hpp>
#include <opcost/suite/detail/cuda_chain.hpp>
#include <opcost/suite/detail/engine.hpp>
#include <string>
#include <vector>

namespace opcost::suite::detail {

/// cuBLASLt, with epilogues for fusion, cuDNN, and users' CUDA kernels.
class cuda_engine final : public engine {
 public:
  /// Throws `gpu::unavailable` where there is no such GPU.
  explicit cuda_engine(const run_options& options)
      : backend_(options.gpu.value_or(0)),
        stream_(gpu::detail::make_stream(cudaStreamNonBlocking)),
        timer_(options.timer.value_or(timer_kind::graph)),
        cold_(options.cache == cache_state::cold),
        fused_(options.fused) {}

  std::string name() const override { return "nvidia"; }
  opcost::backend& backend() override { return backend_; }
  timer_kind timer() const override { return timer_; }

  device_state state() const override {
    return {sensors_.sm_clock_mhz(), sensors_.memory_clock_mhz(), sensors_.power_w(),
            sensors_.temperature_c(), gpu::detail::throttle_names(sensors_.clock_reasons())};
  }

  std::vector<host_tensor> evaluate(const problem& pass,
                                    const std::vector<host_tensor>& inputs) override {
    using gpu::detail::reordering;
    const cuda_chain kernels{library_, pass, fused_};
    const gpu::detail::device_operands data{kernels.tensors, stream_.get()};
    const gpu::detail::device_memory workspace = gpu::detail::allocate(kernels.workspace_bytes());
    const auto in_order = [&](std::size_t index, const host_tensor& tensor, reordering direction) {
      return kernels.is_channels_last(index) ? gpu::detail::reordered(tensor, direction) : tensor;
    };
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      data.upload(i, in_order(i, inputs[i], reordering::to_channels_last));
    }
    kernels.run(stream_.get(), data.pointers(), 0, workspace.get());
    gpu::check(cudaGetLastError(), "the kernel's launch");
    gpu::detail::synchronize(stream_.get());

    std::vector<host_tensor> outputs;
    for (std::size_t i = 0; i < kernels.results; ++i) {
      host_tensor output{kernels.tensors.outputs[i]};
      data.download(inputs.size() + i, output);
      outputs.push_back(in_order(inputs.size() + i, output, reordering::to_row_major));
    }
    return outputs;
  }

  prepared_calls prepare(const call& largest, const std::vector<call>& shapes) override {
    prepared_calls ready{.groups = std::vector<std::vector<any_op>>(shapes.size())};
    const auto loop = std::make_shared<cycle>();
    loop->kernels.resize(shapes.size());
    gpu::timer_options options{.cold_cache = cold_, .stream = stream_.get()};
    std::size_t workspace_bytes = 0;
    for (std::size_t pass = 0; pass < largest.size(); ++pass) {
      const cuda_chain roomiest{library_, largest[pass], fused_};
      operand_list tensors = roomiest.tensors;
      for (std::size_t shape = 0; shape < shapes.size(); ++shape) {
        const cuda_chain& own = shapes.size() == 1 ? loop->kernels[shape].emplace_back(roomiest)
                                                   : loop->kernels[shape].emplace_back(
                                                         library_, shapes[shape].at(pass), fused_);
        ready.groups[shape].insert(ready.groups[shape].end(), own.groups.begin(), own.groups.end());
        workspace_bytes = std::max(workspace_bytes, own.workspace_bytes());
        make_room(tensors.outputs, own.tensors.outputs);
      }
      ready.kernel += (pass == 0 ? "" : "; ") + roomiest.name();
      const gpu::detail::device_operands& data = loop->data.emplace_back(tensors, stream_.get());
      std::size_t index = 0;
      for (const host_tensor& input : largest[pass].inputs()) data.upload(index++, input);
      loop->starts.push_back(options.buffers.size());
      options.buffers.insert(options.buffers.end(), data.buffers().begin(), data.buffers().end());
    }
    loop->workspace = gpu::detail::allocate(workspace_bytes);

    const auto cursor = std::make_shared<shape_cursor>();
    cursor->cycle = static_cast<std::int64_t>(shapes.size());
    const auto launch = [loop, cursor](cudaStream_t stream, const gpu::operands& data) {
      std::size_t pass = 0;
      for (const cuda_chain& kernels : loop->kernels[cursor->take()]) {
        kernels.run(stream, data, loop->starts[pass++], loop->workspace.get());
      }
    };
    // On a blocking stream of the timer's own, events also count work that strays to the default
    // one.
    if (timer_ == timer_kind::events) options.stream.reset();
    ready.run = cuda_timer(timer_, launch, options, cursor);
    return ready;
  }

 private:
  struct cycle {
    std::vector<std::vector<cuda_chain>> kernels;    ///< By shape, then by pass.
    std::vector<gpu::detail::device_operands> data;  ///< By pass.
    std::vector<std::size_t> starts;                 ///< Of each pass, among all buffers.
    gpu::detail::device_memory workspace;
  };

  /// A shape that no epilogue suits hands on a tensor which the largest does not.
  static void make_room(std::vector<tensor_spec>& shared, const std::vector<tensor_spec>& needed) {
    for (std::size_t i = 0; i < needed.size(); ++i) {
      if (i == shared.size()) shared.push_back(needed[i]);
      if (storage_bytes(needed[i]) > storage_bytes(shared[i])) shared[i] = needed[i];
    }
  }

  gpu::cuda_backend backend_;
  gpu::detail::nvml_device sensors_{gpu::detail::current_ordinal()};
  gpu::detail::owned_stream stream_;
  gpu::detail::vendor_kernels library_;
  timer_kind timer_;
  bool cold_;
  bool fused_;
};

}  // namespace opcost::suite::detail
