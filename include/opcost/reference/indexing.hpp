#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <opcost/core/shape.hpp>
#include <opcost/reference/host_tensor.hpp>
#include <span>
#include <vector>

namespace opcost::detail::reference {

using tensors = std::span<const tensor_view>;

/// A position in a shape, indexed by axis.
class position {
 public:
  explicit position(int rank) : rank_(rank) {}

  int rank() const { return rank_; }
  std::int64_t& operator[](int axis) { return at_[static_cast<std::size_t>(axis)]; }
  std::int64_t operator[](int axis) const { return at_[static_cast<std::size_t>(axis)]; }

  /// The row-major offset in a tensor that broadcasts to this position's shape.
  std::int64_t in(const shape& dims) const {
    std::int64_t offset = 0;
    int axis = rank_ - dims.rank();
    for (const std::int64_t size : dims) {
      offset = offset * size + (size == 1 || axis < 0 ? 0 : (*this)[axis]);
      ++axis;
    }
    return offset;
  }

 private:
  std::array<std::int64_t, shape::max_rank> at_{};
  int rank_;
};

/// Calls `visit(position, offset)` for every element, in row-major order.
template <class Visit>
void for_each_position(const shape& dims, Visit visit) {
  position at{dims.rank()};
  const std::int64_t total = dims.elements().to_dim();
  for (std::int64_t offset = 0; offset < total; ++offset) {
    visit(static_cast<const position&>(at), offset);
    for (int axis = dims.rank() - 1; axis >= 0 && ++at[axis] == dims.begin()[axis]; --axis)
      at[axis] = 0;
  }
}

/// Values in double precision, rounded to the tensor's type only once, when stored.
class sums {
 public:
  explicit sums(const shape& dims, double start = 0) : values_(dims.elements().low(), start) {}

  double& operator[](std::int64_t index) { return values_[static_cast<std::size_t>(index)]; }
  double operator[](std::int64_t index) const { return values_[static_cast<std::size_t>(index)]; }

  void store(const tensor_view& tensor) const {
    const std::int64_t size = tensor.size();
    for (std::int64_t i = 0; i < size; ++i) tensor.set(i, (*this)[i]);
  }

 private:
  std::vector<double> values_;
};

inline std::int64_t size_of(const shape& dims) { return dims.elements().to_dim(); }

}  // namespace opcost::detail::reference
