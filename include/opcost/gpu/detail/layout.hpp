#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <opcost/core/dtype.hpp>
#include <opcost/core/shape.hpp>
#include <opcost/ops/conv.hpp>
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

inline extents strides_in_order(const extents& dims, bool channels_last) {
  return channels_last ? channels_last_strides(dims) : row_major_strides(dims);
}

/// Tensor cores read channels last; cuDNN's full-precision kernels are written for NCHW.
inline bool prefers_channels_last(dtype type) { return type != dtype::f32 && type != dtype::f64; }

/// cuDNN starts at two spatial dimensions, so a line becomes an image of height 1.
inline extents image_extents(const shape& dims) {
  extents sizes = extents_of(dims);
  if (sizes.size() == 3) sizes.insert(sizes.begin() + 2, 1);
  return sizes;
}

/// A window's setting along each axis of that image. The added height gets `neutral`.
inline extents window_extents(const shape& setting, const shape& input, std::int64_t neutral) {
  extents values = extents_of(opcost::detail::per_axis(setting, input));
  if (values.size() == 1) values.insert(values.begin(), neutral);
  return values;
}

/// The row length at which to fold a flat tensor for a kernel that tiles a matrix. One long row
/// would leave all but one row of every tile idle.
inline std::int64_t folded_width(std::int64_t elements) {
  const std::int64_t width = std::gcd(elements, std::int64_t{1024});
  return width < 8 ? elements / width : width;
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
