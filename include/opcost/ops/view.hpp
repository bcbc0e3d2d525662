#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// A reshape, transpose, slice or expansion: another way to index the same memory, for nothing.
template <element T = dynamic>
struct view {
  shape dims;  ///< Of the result.
  dtype_field<T> type{};

  static constexpr const char* name = "view";
  static constexpr opcost::family family = opcost::family::view;
  using dynamic_form = view<>;

  static constexpr view blank() { return {detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("dims", op.dims...);
    visit("type", op.type...);
  }

  OPCOST_HD constexpr status check() const {
    if (dims.any_below(0)) return invalid("view: dims must not be negative");
    return {};
  }

  OPCOST_HD constexpr opcost::cost cost() const { return {}; }
  OPCOST_HD constexpr output_list outputs() const { return {dims}; }
  OPCOST_HD constexpr opcost::label label() const { return detail::make_label(name, dims); }
  OPCOST_HD constexpr view backward() const { return *this; }
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
