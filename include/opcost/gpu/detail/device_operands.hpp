#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <opcost/gpu/memory.hpp>
#include <opcost/reference/chain.hpp>
#include <opcost/reference/host_tensor.hpp>
#include <opcost/reference/operands.hpp>
#include <utility>
#include <vector>

namespace opcost::gpu::detail {

enum class reordering { to_channels_last, to_row_major };

/// Swaps the channels of a tensor {N, C, spatial...} with its spatial axes, or back.
inline host_tensor reordered(const host_tensor& from, reordering direction) {
  const shape& dims = from.spec.dims;
  if (dims.rank() < 3) return from;
  auto rows = static_cast<std::size_t>(dims[1]);
  auto columns = static_cast<std::size_t>(dims.slice(2, dims.rank()).elements().to_dim());
  if (direction == reordering::to_row_major) std::swap(rows, columns);
  const auto size = static_cast<std::size_t>(plain_size_of(from.spec.type));
  host_tensor to{from.spec};
  for (std::size_t at = 0; at < from.data.size() / size; ++at) {
    const std::size_t within = at % (rows * columns);
    const std::size_t swapped = at - within + within % columns * rows + within / columns;
    std::memcpy(&to.data[swapped * size], &from.data[at * size], size);
  }
  return to;
}

/// An operator's inputs and then its outputs, in device memory. The outputs start as NaNs, which
/// show what a kernel left unwritten.
class device_operands {
 public:
  /// The memory that the tensors would leave free. Throws `unsupported` if they are empty or do not
  /// fit.
  static std::size_t room_beside(const operand_list& tensors) {
    if (tensors.outputs.empty() || opcost::detail::has_empty_operand(tensors)) {
      throw unsupported{"no GPU kernel runs on an empty tensor"};
    }
    const bytes needed = tensors.total_bytes();
    const bytes free{free_device_bytes()};
    if (needed > free) does_not_fit(needed.to_double());
    return (free - needed).value.low();
  }

  device_operands(const operand_list& tensors, cudaStream_t stream) : stream_(stream) {
    for (const tensor_spec& input : tensors.inputs) add(input);
    for (const tensor_spec& output : tensors.outputs) {
      const buffer made = add(output);
      check(cudaMemsetAsync(made.data, 0xff, made.bytes, stream), "cudaMemsetAsync");
    }
  }

  const std::vector<buffer>& buffers() const { return buffers_; }

  operands pointers() const {
    std::vector<void*> all;
    for (const buffer& one : buffers_) all.push_back(one.data);
    return operands{std::move(all)};
  }

  void upload(std::size_t index, const host_tensor& tensor) const {
    transfer(buffers_.at(index).data, tensor.data.data(), tensor.data.size(),
             cudaMemcpyHostToDevice, stream_);
  }

  /// Gives the inputs random values, which need no reordering. They repeat after a prime number of
  /// elements, so the host never holds an operand that may be larger than its own memory.
  void randomize(const any_op& operation) const {
    if (operation.is_composite() ||
        forward_of(operation).value_or(operation).get_if<embedding<>>() != nullptr) {
      // Indices must lie within their table, and fused steps share operands.
      std::size_t index = 0;
      for (const host_tensor& input : random_inputs(opcost::detail::chain_of(operation)))
        upload(index++, input);
      return;
    }
    const std::vector<tensor_spec> inputs = operands_of(operation).inputs;
    for (std::size_t index = 0; index < inputs.size(); ++index) {
      const std::int64_t size = inputs[index].dims.elements().to_dim();
      host_tensor start{{std::min(size, opcost::detail::random_period), inputs[index].type}};
      fill_random(start.view(), index + 1, opcost::detail::must_be_positive(operation, index));
      upload(index, start);
      repeat_on_device(buffers_[index], start.data.size(), stream_);
    }
  }

  void download(std::size_t index, host_tensor& tensor) const {
    transfer(tensor.data.data(), buffers_.at(index).data, buffers_[index].bytes,
             cudaMemcpyDeviceToHost, stream_);
  }

 private:
  buffer add(const tensor_spec& spec) {
    const std::size_t size = storage_bytes(spec);
    memory_.push_back(allocate(size));
    buffers_.push_back({memory_.back().get(), size});
    return buffers_.back();
  }

  cudaStream_t stream_;
  std::vector<device_memory> memory_;
  std::vector<buffer> buffers_;
};

}  // namespace opcost::gpu::detail
