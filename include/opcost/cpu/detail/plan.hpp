#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <functional>
#include <opcost/cpu/detail/onednn.hpp>
#include <opcost/measure/host_tensor.hpp>
#include <opcost/measure/operands.hpp>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace opcost::cpu::detail {

/// A tensor at some offset in a plan's block of memory.
struct placed {
  layout format;
  std::size_t offset = 0;

  placed as(const layout& other, std::int64_t bytes_further = 0) const {
    return {other, offset + static_cast<std::size_t>(bytes_further)};
  }
};

using arguments = std::vector<std::pair<int, placed>>;

/// The steps that compute one operator. All its tensors lie in one block of memory, so a copy of
/// the block is a fresh set of operands, and rotating through copies keeps the cache cold.
class plan {
 public:
  plan(dnnl::engine on, operand_list tensors)
      : engine(std::move(on)), operands(std::move(tensors)), stream_(engine) {}

  const dnnl::engine engine;
  const operand_list operands;

  /// Places an operand as it is, for a plain loop. Returns its offset.
  std::size_t raw_input(std::size_t index) {
    return place(inputs_, index, storage_bytes(operands.inputs[index]), {});
  }
  std::size_t raw_output(std::size_t index) {
    return place(outputs_, index, storage_bytes(operands.outputs[index]), {});
  }

  /// Places an operand whose row-major data `seen` describes.
  placed input(std::size_t index, const layout& seen) { return {seen, raw_input(index)}; }
  placed output(std::size_t index, const layout& seen) { return {seen, raw_output(index)}; }

  /// Likewise, but the kernel gets it as `stored`. The conversion is not timed.
  placed input(std::size_t index, const layout& seen, const layout& stored) {
    return {stored, place(inputs_, index, stored.get_size(), conversion{seen, stored})};
  }
  placed output(std::size_t index, const layout& seen, const layout& stored) {
    return {stored, place(outputs_, index, stored.get_size(), conversion{seen, stored})};
  }

  placed scratch(const layout& format) { return {format, reserve(format.get_size())}; }

  template <class Description>
  void add(const Description& description, const arguments& tensors) {
    step next{.primitive = dnnl::primitive(description.get())};
    for (const auto& [role, tensor] : tensors) {
      const dnnl::memory memory{tensor.format, engine, DNNL_MEMORY_NONE};
      next.memories.emplace(role, memory);
      next.offsets.emplace_back(memory, tensor.offset);
    }
    push(std::move(next), description.impl_info_str());
  }

  /// `loop` gets the start of the block.
  void add_loop(std::function<void(std::byte*)> loop, const char* name = "plain loop") {
    push({.loop = std::move(loop)}, name);
  }

  /// The steps so far only make what a backward pass has saved from the forward one. They run
  /// once, and are not timed.
  void end_preparation() {
    preparation_ = std::exchange(steps_, {});
    kernels_.clear();
  }

  void set_label(std::string label) { label_ = std::move(label); }
  std::string kernel_name() const {
    const std::string kernels = opcost::detail::join(kernels_, " + ");
    return label_.empty() ? kernels : label_ + ": " + kernels;
  }

  std::size_t block_bytes() const { return block_bytes_; }

  void load(std::byte* block, const std::vector<host_tensor>& inputs) {
    for (const slot& entry : inputs_) {
      // oneDNN takes even the source of a reorder as writable, and only reads it.
      auto* source = const_cast<std::byte*>(inputs[entry.index].data.data());
      if (entry.change) {
        reorder(entry.change->seen, source, entry.change->stored, block + entry.offset);
      } else {
        std::copy_n(source, entry.bytes, block + entry.offset);
      }
    }
    execute(preparation_, block);
  }

  void run(std::byte* block) { execute(steps_, block); }

  std::vector<host_tensor> results(std::byte* block) {
    std::vector<host_tensor> all{operands.outputs.begin(), operands.outputs.end()};
    for (const slot& entry : outputs_) {
      std::byte* target = all[entry.index].data.data();
      if (entry.change) {
        reorder(entry.change->stored, block + entry.offset, entry.change->seen, target);
      } else {
        std::copy_n(block + entry.offset, entry.bytes, target);
      }
    }
    return all;
  }

 private:
  struct conversion {
    layout seen, stored;
  };

  struct slot {
    std::size_t index, offset, bytes;
    std::optional<conversion> change;
  };

  struct step {
    dnnl::primitive primitive{};
    std::unordered_map<int, dnnl::memory> memories{};
    std::vector<std::pair<dnnl::memory, std::size_t>> offsets{};
    std::function<void(std::byte*)> loop{};
    std::byte* bound_to = nullptr;
  };

  std::size_t reserve(std::size_t size) {
    // One more cache line between tensors keeps equal offsets in them from sharing a cache set.
    constexpr std::size_t line = 64;
    return std::exchange(block_bytes_, block_bytes_ + (size + 2 * line - 1) / line * line);
  }

  std::size_t place(std::vector<slot>& slots, std::size_t index, std::size_t size,
                    std::optional<conversion> change) {
    for (const slot& entry : slots) {
      if (entry.index == index) return entry.offset;
    }
    slots.push_back({index, reserve(size), size, std::move(change)});
    return slots.back().offset;
  }

  void push(step next, const std::string& name) {
    steps_.push_back(std::move(next));
    if (std::find(kernels_.begin(), kernels_.end(), name) == kernels_.end())
      kernels_.push_back(name);
  }

  void execute(std::vector<step>& steps, std::byte* block) {
    for (step& next : steps) {
      if (next.loop) {
        next.loop(block);
        continue;
      }
      if (std::exchange(next.bound_to, block) != block) {
        for (const auto& [memory, offset] : next.offsets) memory.set_data_handle(block + offset);
      }
      next.primitive.execute(stream_, next.memories);
      stream_.wait();
    }
  }

  void reorder(const layout& from, std::byte* source, const layout& to, std::byte* target) {
    dnnl::memory in{from, engine, source};
    dnnl::memory out{to, engine, target};
    dnnl::reorder(in, out).execute(stream_, in, out);
    stream_.wait();
  }

  dnnl::stream stream_;
  std::vector<slot> inputs_;
  std::vector<slot> outputs_;
  std::vector<step> preparation_;
  std::vector<step> steps_;
  std::vector<std::string> kernels_;
  std::string label_;
  std::size_t block_bytes_ = 0;
};

// Each kernel file adds overloads of `build(plan&, descriptor)` and `build_backward`, which return
// false, before adding anything, if oneDNN has no primitive for that form.

}  // namespace opcost::cpu::detail
