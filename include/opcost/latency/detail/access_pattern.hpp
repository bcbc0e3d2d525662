#pragma once

#include <algorithm>
#include <opcost/core/fixed_list.hpp>
#include <opcost/core/shape.hpp>
#include <opcost/latency/detail/kernel.hpp>

namespace opcost::detail::latency {

/// How an elementwise kernel walks its operands. Like PyTorch, it orders the axes by their strides
/// and merges those that continue each other in every operand.
class access_pattern {
 public:
  constexpr explicit access_pattern(const shape& dims) : dims_(dims) {}

  /// An operand that broadcasts to the result. Earlier ones have more say in the order of the axes.
  constexpr void add(const shape& dims, const maybe<shape>& strides, dtype type) {
    if (dims.rank() == 0) return;  // A number, which is passed by value.
    operand added{.bytes = element_bytes(type)};
    double dense = 1;
    for (int axis = 0; axis < dims.rank(); ++axis) {
      const double size = real(dims[-1 - axis]);
      if (size != 1) added.steps[axis] = strides ? real((*strides)[-1 - axis]) : dense;
      dense *= size;
    }
    operands_.push_back(added);
  }

  /// Sets `offsets` and `scattered`. True if every operand is one dense run of elements.
  constexpr bool describe(stream_sizes& sizes) const {
    const auto [order, axes] = fastest_first();
    if (axes == 0) return true;
    int breaks = 0;
    double run = size_of(order[0]);
    for (int i = 1; i < axes; ++i) {
      if (!continues(order[i - 1], order[i])) ++breaks;
      if (breaks == 0) run *= size_of(order[i]);
    }
    sizes.offsets = breaks * operands_.size();
    bool dense = breaks == 0;
    for (const operand& one : operands_) {
      const double step = one.steps[order[0]];
      dense = dense && step == 1;
      // A warp that turns a corner comes back to the sectors that it has just read.
      if (step > 1) sizes.scattered += std::min(step * one.bytes / 32, 1.0) * warp_share(run);
    }
    return dense;
  }

 private:
  /// Axes count from the last.
  struct operand {
    double steps[shape::max_rank]{};
    double bytes = 0;
  };

  struct axis_order {
    int axes[shape::max_rank]{};
    int count = 0;
  };

  static constexpr double warp_share(double run) { return std::min(run * run / (32 * 32), 1.0); }

  constexpr double size_of(int axis) const { return real(dims_[-1 - axis]); }

  constexpr bool is_faster(int axis, int other) const {
    for (const operand& one : operands_) {
      const double own = one.steps[axis];
      const double others = one.steps[other];
      if (own != 0 && others != 0 && own != others) return own < others;
    }
    return false;
  }

  constexpr bool continues(int inner, int outer) const {
    return std::all_of(operands_.begin(), operands_.end(), [&](const operand& one) {
      return one.steps[outer] == one.steps[inner] * size_of(inner);
    });
  }

  /// Without the axes of size 1.
  constexpr axis_order fastest_first() const {
    axis_order order;
    for (int axis = 0; axis < dims_.rank(); ++axis) {
      if (size_of(axis) == 1) continue;
      int place = order.count++;
      for (; place > 0 && is_faster(axis, order.axes[place - 1]); --place) {
        order.axes[place] = order.axes[place - 1];
      }
      order.axes[place] = axis;
    }
    return order;
  }

  shape dims_;
  fixed_list<operand, 3> operands_;
};

}  // namespace opcost::detail::latency
