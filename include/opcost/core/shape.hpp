#pragma once

#include <cstdint>
#include <opcost/core/config.hpp>
#include <opcost/core/count.hpp>
#include <opcost/core/dim.hpp>
#include <opcost/core/fixed_text.hpp>
#include <opcost/core/maybe.hpp>
#include <type_traits>

namespace opcost::inline OPCOST_ERROR_MODE {

/// Up to eight sizes, outermost first: `{2, 3, 5}`. The empty shape is a scalar.
/// Strides, axes and per-dimension settings use the same type.
class shape {
 public:
  static constexpr int max_rank = 8;

  constexpr shape() = default;

  template <detail::size_source First, detail::size_source... Rest>
  OPCOST_HD constexpr shape(First first, Rest... rest)
      : sizes_{dim{first}.value(), dim{rest}.value()...}, rank_(1 + sizeof...(Rest)) {
    static_assert(sizeof...(Rest) < max_rank, "shape: at most 8 dimensions");
  }

  /// From any range of integers.
  template <class Range>
  OPCOST_HD static constexpr shape from(const Range& sizes) {
    shape result;
    for (const auto size : sizes) result.push_back(size);
    return result;
  }

  OPCOST_HD constexpr int rank() const { return rank_; }
  OPCOST_HD constexpr const std::int64_t* begin() const { return sizes_; }
  OPCOST_HD constexpr const std::int64_t* end() const { return sizes_ + rank_; }

  /// A negative axis counts from the end, as in NumPy.
  OPCOST_HD constexpr bool has_axis(dim axis) const { return axis >= -rank_ && axis < rank_; }
  OPCOST_HD constexpr int index_of(dim axis) const {
    if (!has_axis(axis)) fail("shape: the axis is out of range");
    return static_cast<int>(axis < 0 ? axis + rank_ : axis);
  }
  OPCOST_HD constexpr dim operator[](dim axis) const { return sizes_[index_of(axis)]; }
  OPCOST_HD constexpr void set(dim axis, dim size) { sizes_[index_of(axis)] = size; }

  OPCOST_HD constexpr void push_back(dim size) {
    if (rank_ == max_rank) fail("shape: at most 8 dimensions");
    sizes_[rank_++] = size;
  }

  /// The dimensions from `first` up to, not including, `last`.
  OPCOST_HD constexpr shape slice(int first, int last) const {
    shape result;
    for (int axis = first; axis < last; ++axis) result.push_back((*this)[axis]);
    return result;
  }

  OPCOST_HD constexpr bool any_below(dim least) const {
    bool found = false;
    for (const dim size : *this) found = found || size < least;
    return found;
  }

  OPCOST_HD constexpr count elements() const {
    // An empty tensor has no elements however large its other sizes are.
    count total = any_below(1) ? 0 : 1;
    for (const dim size : *this) total *= size;
    return total;
  }

  constexpr bool operator==(const shape&) const = default;

 private:
  std::int64_t sizes_[max_rank]{};
  int rank_ = 0;
};

OPCOST_HD constexpr shape concat(shape outer, const shape& inner) {
  for (const dim size : inner) outer.push_back(size);
  return outer;
}

/// NumPy's rule: shapes align at their last dimension, and a size of 1 stretches.
/// Gives nothing if they do not fit together.
OPCOST_HD constexpr maybe<shape> broadcast(const shape& a, const shape& b) {
  shape result = a.rank() >= b.rank() ? a : b;
  const shape& shorter = a.rank() >= b.rank() ? b : a;
  for (int axis = -shorter.rank(); axis < 0; ++axis) {
    if (result[axis] == 1) {
      result.set(axis, shorter[axis]);
    } else if (shorter[axis] != 1 && shorter[axis] != result[axis]) {
      return {};
    }
  }
  return result;
}

OPCOST_HD constexpr bool broadcasts_to(const shape& from, const shape& to) {
  return broadcast(from, to) == maybe<shape>{to};
}

/// Row-major strides, in elements.
OPCOST_HD constexpr shape contiguous_strides(const shape& dims) {
  shape strides = dims;
  count step = 1;
  for (int axis = dims.rank() - 1; axis >= 0; --axis) {
    strides.set(axis, step.to_dim());
    step *= detail::max(dims[axis], 1);
  }
  return strides;
}

/// Writes `2x3x5`, or `scalar`. A template, because a lone integer converts to a shape too.
template <int Capacity, class Shape>
  requires std::is_same_v<Shape, shape>
OPCOST_HD constexpr fixed_text<Capacity>& operator<<(fixed_text<Capacity>& text,
                                                     const Shape& dims) {
  if (dims.rank() == 0) text << "scalar";
  for (int axis = 0; axis < dims.rank(); ++axis) text << (axis > 0 ? "x" : "") << dims[axis];
  return text;
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
