#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <opcost/gpu/memory.hpp>
#include <opcost/measure/sampling.hpp>
#include <utility>
#include <vector>

namespace opcost::gpu::detail {

/// Sets of operands that successive calls take in turn. The first set is the caller's own buffers.
class rotation {
 public:
  explicit rotation(std::vector<buffer> originals) : originals_(std::move(originals)) {
    for (const buffer& one : originals_) {
      if (one.data == nullptr && one.bytes > 0) throw error{"timer: one of the buffers is null"};
      offsets_.push_back(set_bytes_);
      set_bytes_ += aligned_size(one.bytes);
      working_set_ += bytes{one.bytes};
    }
  }

  bool empty() const { return working_set_ == bytes{}; }
  std::int64_t sets() const { return sets_; }

  /// How many sets it takes for each to have left a cache of that size when its turn returns.
  std::int64_t sets_to_exceed(std::size_t cache) const {
    return copies_to_exceed(bytes{cache}, working_set_);
  }

  /// Adds copies of the buffers, contents included, until there are `sets` in all.
  void grow_to(std::int64_t sets, cudaStream_t stream) {
    if (sets <= 1) return;
    refuse_overlap();
    const std::size_t size = static_cast<std::size_t>(sets - 1) * set_bytes_;
    copies_ = allocate(size);
    for (std::size_t i = 0; i < originals_.size(); ++i) {
      if (originals_[i].bytes == 0) continue;
      copy_on_device(advance(copies_.get(), offsets_[i]), originals_[i].data, originals_[i].bytes,
                     stream);
    }
    repeat_on_device({copies_.get(), size}, set_bytes_, stream);
    sets_ = sets;
  }

  operands for_call(std::int64_t call) const {
    const auto set = static_cast<std::size_t>(call % sets_);
    std::vector<void*> pointers;
    for (std::size_t i = 0; i < originals_.size(); ++i) {
      const bool own = set == 0 || originals_[i].bytes == 0;
      pointers.push_back(own ? originals_[i].data
                             : advance(copies_.get(), (set - 1) * set_bytes_ + offsets_[i]));
    }
    return operands{std::move(pointers)};
  }

 private:
  /// Their copies would lie apart, which turns an in-place kernel into another.
  void refuse_overlap() const {
    const auto start = [](const buffer& one) { return reinterpret_cast<std::uintptr_t>(one.data); };
    for (const buffer& one : originals_) {
      for (const buffer& other : originals_) {
        if (&one != &other && other.bytes > 0 && start(other) - start(one) < one.bytes) {
          throw error{"timer: two of the buffers overlap; list each stretch of memory once"};
        }
      }
    }
  }

  std::vector<buffer> originals_;
  std::vector<std::size_t> offsets_;
  std::size_t set_bytes_ = 0;
  bytes working_set_{};
  std::int64_t sets_ = 1;
  device_memory copies_;
};

}  // namespace opcost::gpu::detail
