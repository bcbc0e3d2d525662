#pragma once

// Tensors as the fake cuDNN's kernels see them.

#include <numeric>

#include "cudnn.hpp"

namespace fake {

inline std::int64_t volume(const sizes& dims) {
  return std::accumulate(dims.begin(), dims.end(), std::int64_t{1}, std::multiplies<>{});
}

template <class Visit>
void for_each_index(const sizes& dims, Visit visit) {
  sizes index(dims.size(), 0);
  for (std::int64_t left = volume(dims); left > 0; --left) {
    visit(index);
    for (std::size_t axis = dims.size(); axis-- > 0 && ++index[axis] == dims[axis];)
      index[axis] = 0;
  }
}

/// A tensor's values in row-major order. An axis of size 1 answers to any index.
struct grid {
  sizes dims;
  std::vector<double> values;

  explicit grid(const sizes& shape = {}, double value = 0)
      : dims{shape}, values(static_cast<std::size_t>(volume(shape)), value) {}

  double& operator[](const sizes& index) {
    std::int64_t at = 0;
    for (std::size_t i = 0; i < dims.size(); ++i) at = at * dims[i] + (dims[i] > 1 ? index[i] : 0);
    return values.at(static_cast<std::size_t>(at));
  }
};

/// Values in device memory.
struct stored {
  cudaDataType type;
  sizes dims;
  sizes strides;
  const void* data;

  stored(cudnnDataType_t element, sizes shape, sizes steps, const void* where)
      : type{std::map<cudnnDataType_t, cudaDataType>{{CUDNN_DATA_DOUBLE, CUDA_R_64F},
                                                     {CUDNN_DATA_FLOAT, CUDA_R_32F},
                                                     {CUDNN_DATA_INT32, CUDA_R_32I},
                                                     {CUDNN_DATA_HALF, CUDA_R_16F},
                                                     {CUDNN_DATA_BFLOAT16, CUDA_R_16BF}}
                 .at(element)},
        dims{std::move(shape)},
        strides{std::move(steps)},
        data{where} {}

  [[nodiscard]] std::size_t offset(const sizes& index) const {
    const auto at =
        std::inner_product(index.begin(), index.end(), strides.begin(), std::int64_t{0});
    return static_cast<std::size_t>(at) * size_of(type);
  }

  [[nodiscard]] range extent() const {
    sizes last = dims;
    for (auto& size : last) --size;
    return {data, offset(last) + size_of(type)};
  }

  [[nodiscard]] grid read() const {
    grid all{dims};
    const std::byte* const base = host_view(extent());
    for_each_index(dims, [&](const sizes& i) { all[i] = load(type, base + offset(i)); });
    return all;
  }

  void write(grid& all) const {
    std::byte* const base = host_view(extent());
    for_each_index(dims, [&](const sizes& i) { store(type, base + offset(i), all[i]); });
  }
};

}  // namespace fake
