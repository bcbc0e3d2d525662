#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <opcost/gpu/detail/device_operands.hpp>
#include <opcost/gpu/detail/vendor_kernels.hpp>
#include <opcost/suite/detail/engine.hpp>
#include <opcost/text/strings.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace opcost::suite::detail {

/// The kernels of one pass. Its tensors are the problem's inputs, its outputs, and then what the
/// kernels hand to each other.
class cuda_chain {
 public:
  cuda_chain(gpu::detail::vendor_kernels& library, const problem& pass, bool fused)
      : tensors(pass.operands()), results(tensors.outputs.size()) {
    const std::size_t room = gpu::detail::device_operands::room_beside(tensors);
    if (pass.kernel) {
      add_own_kernel(pass);
      return;
    }
    const chain linked = steps_to_run(pass, fused);
    const std::vector<any_op>& steps = linked.steps();
    for (std::size_t first = 0; first < steps.size();) {
      gpu::detail::kernel chosen;
      if (fused && first + 1 < steps.size()) {
        chosen = with_epilogue(library, steps[first], steps[first + 1]);
      }
      const std::size_t length = chosen.launch ? 2 : 1;
      if (!chosen.launch) chosen = alone(library, steps[first], room);
      groups.push_back(linked.fused(first, length));
      link(std::move(chosen), operands_of(steps[first]), first + length == steps.size());
      first += length;
    }
  }

  operand_list tensors;
  std::size_t results;  ///< How many of the outputs are the problem's.
  std::vector<any_op> groups;

  std::string name() const {
    std::vector<std::string> names;
    for (const launch& next : launches_) names.push_back(next.kernel.name);
    return opcost::detail::join(names, " -> ");
  }

  std::size_t workspace_bytes() const {
    std::size_t most = 0;
    for (const launch& next : launches_) most = std::max(most, next.kernel.workspace_bytes);
    return most;
  }

  bool is_channels_last(std::size_t tensor) const { return holds(channels_last_, tensor); }

  /// Its tensors start at `first` in `data`.
  void run(cudaStream_t stream, const gpu::operands& data, std::size_t first,
           void* workspace) const {
    for (const launch& next : launches_) {
      std::vector<void*> own;
      own.reserve(next.tensors.size());
      for (const std::size_t tensor : next.tensors) own.push_back(data.get(first + tensor));
      next.kernel.launch(stream, gpu::operands{std::move(own)},
                         {workspace, next.kernel.workspace_bytes});
    }
  }

 private:
  struct launch {
    gpu::detail::kernel kernel;
    std::vector<std::size_t> tensors;
  };

  static bool holds(const std::vector<std::size_t>& list, std::size_t item) {
    return std::find(list.begin(), list.end(), item) != list.end();
  }

  void add_own_kernel(const problem& pass) {
    const auto run_it = [kernel = bound_kernel{pass.kernel, tensors}](
                            cudaStream_t stream, const gpu::operands& data,
                            gpu::buffer /*workspace*/) mutable {
      kernel([&](std::size_t index) { return data.get(index); }, stream);
    };
    std::vector<std::size_t> all(tensors.inputs.size() + results);
    std::iota(all.begin(), all.end(), 0);
    launches_.push_back({{"own kernel", run_it}, std::move(all)});
    groups.push_back(as_one_kernel(pass));
  }

  /// Without a launch where cuBLASLt cannot take the second step on.
  gpu::detail::kernel with_epilogue(gpu::detail::vendor_kernels& library, const any_op& first,
                                    const any_op& second) const {
    const maybe<product> form = first.as_product();
    const auto* activation = second.get_if<elementwise<>>();
    if (!form || activation == nullptr || activation->y) return {};
    if (activation->result() != activation->operand(0)) return {};
    return library.choose_with_epilogue(*form, activation->function);
  }

  bool is_handed_channels_last() const { return handed_ && is_channels_last(*handed_); }

  /// An elementwise step works in the order in which a convolution left the data.
  gpu::detail::kernel alone(gpu::detail::vendor_kernels& library, const any_op& step,
                            std::size_t room) const {
    const auto* op = step.get_if<elementwise<>>();
    if (op == nullptr || !is_handed_channels_last()) return library.choose(step, room);
    const int rank = op->x.rank();
    const auto turn = [rank](const shape& dims) {
      if (rank < 3 || dims.rank() != rank) {
        throw unsupported{"after a convolution, an elementwise step's operands need its rank"};
      }
      return concat(concat(dims[0], dims.slice(2, rank)), dims[1]);
    };
    elementwise<> turned = *op;
    turned.x = turn(op->x);
    if (op->y) turned.y = turn(*op->y);
    if (op->z) turned.z = turn(*op->z);
    gpu::detail::kernel chosen = library.choose(turned, room);
    chosen.channels_last.resize(static_cast<std::size_t>(op->tensors()) + 1);
    std::iota(chosen.channels_last.begin(), chosen.channels_last.end(), 0);
    return chosen;
  }

  void link(gpu::detail::kernel chosen, const operand_list& own, bool is_last) {
    std::vector<std::size_t> used;
    if (handed_) {
      if (is_handed_channels_last() != holds(chosen.channels_last, 0)) {
        throw unsupported{"two steps of the chain keep their data in different orders"};
      }
      used.push_back(*handed_);
    }
    while (used.size() < own.inputs.size()) used.push_back(next_input_++);
    if (is_last) {
      for (std::size_t i = 0; i < results; ++i) used.push_back(tensors.inputs.size() + i);
    } else {
      handed_ = used.emplace_back(tensors.inputs.size() + tensors.outputs.size());
      tensors.outputs.push_back(own.outputs.front());
    }
    for (const std::size_t operand : chosen.channels_last) {
      if (operand < used.size()) channels_last_.push_back(used[operand]);
    }
    launches_.push_back({std::move(chosen), std::move(used)});
  }

  std::vector<launch> launches_;
  std::vector<std::size_t> channels_last_;
  std::optional<std::size_t> handed_;
  std::size_t next_input_ = 0;
};

}  // namespace opcost::suite::detail
