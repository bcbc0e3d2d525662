#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <opcost/gpu/batch_timers.hpp>
#include <opcost/gpu/detail/kernel_chain.hpp>
#include <opcost/measure/backend.hpp>
#include <vector>

namespace opcost::gpu::detail {

/// A shape that no epilogue suits hands on a tensor which the largest does not.
inline void make_room(std::vector<tensor_spec>& shared, const std::vector<tensor_spec>& needed) {
  for (std::size_t i = 0; i < needed.size(); ++i) {
    if (i == shared.size()) shared.push_back(needed[i]);
    if (storage_bytes(needed[i]) > storage_bytes(shared[i])) shared[i] = needed[i];
  }
}

/// Plans the kernels of every shape, on buffers that they share, and hands them to a timer.
inline prepared_loop chain_loop(vendor_kernels& library, cudaStream_t stream,
                                const loop_request& request) {
  struct resources {
    std::vector<kernel> calls;          ///< By shape.
    std::vector<device_operands> data;  ///< By pass.
    device_memory workspace;
  };
  const auto held = std::make_shared<resources>();
  held->calls.resize(request.cycle());
  const timer_kind timer = request.timer.value_or(timer_kind::graph);
  prepared_loop ready{.launch =
                          timer == timer_kind::graph ? launch_mode::graph : launch_mode::stream};
  timer_options options{.cold_cache = request.cold_cache};
  // On a blocking stream of the timer's own, events also count work that strays to the default one.
  if (timer == timer_kind::graph) options.stream = stream;

  std::size_t workspace_bytes = 0;
  for (std::size_t pass = 0; pass < request.largest.size(); ++pass) {
    const kernel_chain largest{library, request.largest[pass]};
    operand_list tensors = largest.tensors;
    for (std::size_t shape = 0; shape < request.cycle(); ++shape) {
      const kernel_chain own =
          request.shapes.empty() ? largest : kernel_chain{library, request.shapes[shape].at(pass)};
      const auto slots = slots_from(options.buffers.size(),
                                    own.tensors.inputs.size() + own.tensors.outputs.size());
      held->calls[shape] = then(held->calls[shape], on_operands(own.whole, slots));
      ready.add_groups(shape, own.groups);
      workspace_bytes = std::max(workspace_bytes, own.whole.workspace_bytes);
      make_room(tensors.outputs, own.tensors.outputs);
    }
    ready.add_name(largest.whole.name, "; ");
    const device_operands& data = held->data.emplace_back(tensors, stream);
    std::size_t index = 0;
    for (const host_tensor& input : request.largest[pass].inputs()) data.upload(index++, input);
    run_forward_pass(largest.whole, stream, data);
    options.buffers.insert(options.buffers.end(), data.buffers().begin(), data.buffers().end());
  }
  held->workspace = allocate(workspace_bytes);

  const auto cursor = std::make_shared<shape_cursor>();
  cursor->cycle = static_cast<std::int64_t>(request.cycle());
  const auto launch = [held, cursor](cudaStream_t on, const operands& data) {
    const kernel& call = held->calls[cursor->take()];
    call.launch(on, data, {held->workspace.get(), call.workspace_bytes});
  };
  ready.run = cuda_timer(timer, launch, options, cursor);
  return ready;
}

}  // namespace opcost::gpu::detail
