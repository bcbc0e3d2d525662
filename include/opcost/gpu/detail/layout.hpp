#pragma once

#include <cstddef>
#include <cstdint>
#include <opcost/core/shape.hpp>
#include <vector>

namespace opcost::gpu::detail {

/// Sizes or strides, in elements, as the NVIDIA libraries take them.
using extents = std::vector<std::int64_t>;

inline extents extents_of(const shape& dims) { return {dims.begin(), dims.end()}; }

inline extents row_major_strides(const extents& dims) {
  extents strides(dims.size(), 1);
  for (std::size_t axis = dims.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * dims[axis - 1];
  }
  return strides;
}

/// Strides that store {N, C, spatial...} as N, spatial..., C: the order that tensor cores read.
inline extents channels_last_strides(const extents& dims) {
  extents strides(dims.size(), 1);
  std::int64_t step = dims.at(1);
  for (std::size_t axis = dims.size() - 1; axis > 1; --axis) {
    strides[axis] = step;
    step *= dims[axis];
  }
  strides[0] = step;
  return strides;
}

/// A loop over one axis of several tensors, each with its stride: 0 where it is broadcast.
struct joint_axis {
  std::int64_t size = 1;
  extents strides;
};

/// The fewest nested loops, outermost first, that walk `dims` in step through row-major tensors of
/// the shapes `tensors`, each of which broadcasts to `dims`.
inline std::vector<joint_axis> joint_axes(const shape& dims, const std::vector<shape>& tensors) {
  std::vector<joint_axis> axes;
  for (int axis = -dims.rank(); axis < 0; ++axis) {
    if (dims[axis] == 1) continue;
    joint_axis next{dims[axis], {}};
    bool continues = !axes.empty();
    for (const shape& tensor : tensors) {
      const bool varies = tensor.has_axis(axis) && tensor[axis] != 1;
      const std::int64_t stride = varies ? contiguous_strides(tensor)[axis].value() : 0;
      continues = continues && axes.back().strides[next.strides.size()] == stride * next.size;
      next.strides.push_back(stride);
    }
    if (continues) {
      next.size *= axes.back().size;
      axes.pop_back();
    }
    axes.push_back(next);
  }
  return axes;
}

}  // namespace opcost::gpu::detail
