#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <opcost/gpu/detail/device_operands.hpp>
#include <opcost/gpu/detail/vendor_kernels.hpp>
#include <opcost/measure/kernel_pass.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace opcost::gpu::detail {

/// `count` places among some operands, from `first` on.
inline std::vector<std::size_t> slots_from(std::size_t first, std::size_t count) {
  std::vector<std::size_t> slots(count);
  std::iota(slots.begin(), slots.end(), first);
  return slots;
}

/// Fills the tensors that a backward kernel reads, and waits for that.
inline void run_forward_pass(const kernel& chosen, cudaStream_t stream,
                             const device_operands& data) {
  if (!chosen.forward_pass) return;
  const device_memory workspace = allocate(chosen.workspace_bytes);
  chosen.forward_pass(stream, data.pointers(), {workspace.get(), chosen.workspace_bytes});
  synchronize(stream);
}

/// The kernels of one pass, joined into one.
class kernel_chain {
 public:
  kernel_chain(vendor_kernels& library, const kernel_pass& pass)
      : tensors(pass.operands()), results_(tensors.outputs.size()) {
    const std::size_t room = device_operands::room_beside(tensors);
    if (pass.kernel) {
      whole = {"own kernel",
               [own = opcost::detail::bound_kernel{pass.kernel, tensors}](
                   cudaStream_t stream, const operands& data, buffer /*workspace*/) mutable {
                 own([&](std::size_t index) { return data.get(index); }, stream);
                 check(cudaGetLastError(), "the kernel's launch");
               }};
      groups = {pass.as_one_kernel()};
      return;
    }
    const chain linked = pass.steps_to_run();
    const std::vector<any_op>& steps = linked.steps();
    for (std::size_t at = 0; at < steps.size();) {
      kernel chosen;
      if (pass.fused && at + 1 < steps.size())
        chosen = with_epilogue(library, steps[at], steps[at + 1]);
      const std::size_t length = chosen.launch ? 2 : 1;
      if (!chosen.launch) chosen = alone(library, steps[at], room);
      groups.push_back(linked.fused(at, length));
      link(std::move(chosen), operands_of(steps[at]), at + length == steps.size());
      at += length;
    }
  }

  /// The pass's inputs, its outputs, and then what the kernels hand to each other or read of a
  /// forward pass.
  operand_list tensors;
  kernel whole;
  std::vector<any_op> groups;

  /// The tensor at `index` in the order of the kernels, or back from that.
  host_tensor in_order(std::size_t index, const host_tensor& tensor, reordering direction) const {
    return holds(channels_last_, index) ? reordered(tensor, direction) : tensor;
  }

 private:
  static bool holds(const std::vector<std::size_t>& list, std::size_t item) {
    return std::find(list.begin(), list.end(), item) != list.end();
  }

  /// Without a launch where cuBLASLt cannot take the second step on.
  kernel with_epilogue(vendor_kernels& library, const any_op& step, const any_op& second) const {
    const maybe<product> form = step.as_product();
    const auto* activation = second.get_if<elementwise<>>();
    if (!form || activation == nullptr || activation->y) return {};
    if (activation->result() != activation->operand(0)) return {};
    return library.choose_with_epilogue(*form, activation->function);
  }

  bool is_handed_channels_last() const { return handed_ && holds(channels_last_, *handed_); }

  /// An elementwise step works in the order in which a convolution left the data.
  kernel alone(vendor_kernels& library, const any_op& step, std::size_t room) const {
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
    kernel chosen = library.choose(turned, room);
    chosen.channels_last = slots_from(0, static_cast<std::size_t>(op->tensors()) + 1);
    return chosen;
  }

  std::size_t add_tensor(const tensor_spec& spec) {
    tensors.outputs.push_back(spec);
    return tensors.inputs.size() + tensors.outputs.size() - 1;
  }

  void link(kernel chosen, const operand_list& own, bool is_last) {
    std::vector<std::size_t> used;
    if (handed_) {
      if (is_handed_channels_last() != holds(chosen.channels_last, 0)) {
        throw unsupported{"two steps of the chain keep their data in different orders"};
      }
      used.push_back(*handed_);
    }
    while (used.size() < own.inputs.size()) used.push_back(next_input_++);
    if (is_last) {
      for (std::size_t i = 0; i < results_; ++i) used.push_back(tensors.inputs.size() + i);
    } else {
      handed_ = used.emplace_back(add_tensor(own.outputs.front()));
    }
    for (const tensor_spec& saved : chosen.saved) used.push_back(add_tensor(saved));
    for (const std::size_t operand : chosen.channels_last) {
      if (operand < used.size()) channels_last_.push_back(used[operand]);
    }
    if (chosen.forward_pass)
      chosen.forward_pass = on_operands({"", chosen.forward_pass}, used).launch;
    const std::string name = whole.launch ? whole.name + " -> " + chosen.name : chosen.name;
    whole = then(std::move(whole), on_operands(std::move(chosen), used));
    whole.name = name;
  }

  std::size_t results_;  ///< How many of the outputs are the pass's.
  std::vector<std::size_t> channels_last_;
  std::optional<std::size_t> handed_;
  std::size_t next_input_ = 0;
};

}  // namespace opcost::gpu::detail
