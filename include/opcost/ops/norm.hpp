#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/norm_form.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

namespace detail {

OPCOST_HD constexpr shape row_stats(shape dims, dim normalized_rank) {
  for (int axis = dims.index_of(-normalized_rank); axis < dims.rank(); ++axis) dims.set(axis, 1);
  return dims;
}

/// RMS norm over the last dimensions. Layer norm adds the mean and a bias to it.
template <class Norm>
OPCOST_HD constexpr norm_form uncentered_rows(const Norm& norm) {
  return {
      .dims = norm.dims,
      .stats_dims = row_stats(norm.dims, norm.normalized_rank),
      .param_dims = norm.dims.slice(norm.dims.index_of(-norm.normalized_rank), norm.dims.rank()),
      .centered = false,
      .given_stats = false,
      .weight = norm.weight,
      .bias = false,
      .save_stats = norm.save_stats,
      .type = norm.type,
      .param_type = norm.param_type.value_or(norm.type)};
}

}  // namespace detail

/// Gives each row mean 0 and variance 1, then applies the weight and the bias.
template <element T = dynamic, element Param = T>
struct layer_norm {
  shape dims;
  dim normalized_rank = 1;  ///< How many of the last dimensions form a row.
  bool weight = true;
  bool bias = true;
  bool save_stats = false;
  dtype_field<T> type{};
  dtype_field<Param> param_type{};  ///< Follows `type` when dynamic and unset.

  static constexpr const char* name = "layer_norm";
  static constexpr const char* gradient_name = "layer_norm_backward";
  static constexpr opcost::family family = opcost::family::norm;
  using dynamic_form = layer_norm<>;

  static constexpr layer_norm blank() { return {detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("dims", op.dims...);
    visit("normalized_rank", op.normalized_rank...);
    visit("weight", op.weight...);
    visit("bias", op.bias...);
    visit("save_stats", op.save_stats...);
    visit("type", op.type...);
    visit("param_type", op.param_type...);
  }

  OPCOST_HD constexpr status check() const {
    if (dims.any_below(0)) return invalid("layer_norm: dims must not be negative");
    const bool fits = normalized_rank >= 1 && normalized_rank <= dims.rank();
    if (!fits) return invalid("layer_norm: normalized_rank must be from 1 to the rank of dims");
    if (!type.is_set()) return invalid("layer_norm: set the element type");
    return {};
  }

  OPCOST_HD constexpr norm_form as_norm() const {
    norm_form form = detail::uncentered_rows(*this);
    form.centered = true;
    form.bias = bias;
    return form;
  }
  OPCOST_HD constexpr opcost::cost cost() const { return as_norm().cost(); }
  OPCOST_HD constexpr opcost::cost gradient_cost() const { return as_norm().gradient_cost(); }
  OPCOST_HD constexpr output_list outputs() const {
    return as_norm().outputs(as_norm().stats_dims);
  }
  OPCOST_HD constexpr output_list gradient_outputs() const {
    return as_norm().gradient_outputs(as_norm().param_dims);
  }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const { return detail::make_label(name, dims); }
};

/// Divides each row by its root mean square, then applies the weight.
template <element T = dynamic, element Param = T>
struct rms_norm {
  shape dims;
  dim normalized_rank = 1;  ///< How many of the last dimensions form a row.
  bool weight = true;
  bool save_stats = false;
  dtype_field<T> type{};
  dtype_field<Param> param_type{};  ///< Follows `type` when dynamic and unset.

  static constexpr const char* name = "rms_norm";
  static constexpr const char* gradient_name = "rms_norm_backward";
  static constexpr opcost::family family = opcost::family::norm;
  using dynamic_form = rms_norm<>;

  static constexpr rms_norm blank() { return {detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("dims", op.dims...);
    visit("normalized_rank", op.normalized_rank...);
    visit("weight", op.weight...);
    visit("save_stats", op.save_stats...);
    visit("type", op.type...);
    visit("param_type", op.param_type...);
  }

  OPCOST_HD constexpr status check() const {
    if (dims.any_below(0)) return invalid("rms_norm: dims must not be negative");
    const bool fits = normalized_rank >= 1 && normalized_rank <= dims.rank();
    if (!fits) return invalid("rms_norm: normalized_rank must be from 1 to the rank of dims");
    if (!type.is_set()) return invalid("rms_norm: set the element type");
    return {};
  }

  OPCOST_HD constexpr norm_form as_norm() const { return detail::uncentered_rows(*this); }
  OPCOST_HD constexpr opcost::cost cost() const { return as_norm().cost(); }
  OPCOST_HD constexpr opcost::cost gradient_cost() const { return as_norm().gradient_cost(); }
  OPCOST_HD constexpr output_list outputs() const {
    return as_norm().outputs(as_norm().stats_dims);
  }
  OPCOST_HD constexpr output_list gradient_outputs() const {
    return as_norm().gradient_outputs(as_norm().param_dims);
  }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const { return detail::make_label(name, dims); }
};

/// Normalises each channel of [batch, channels, ...]. In training it computes and writes the
/// statistics, in inference it reads them. Updating the running averages is not counted.
template <element T = dynamic, element Param = T>
struct batch_norm {
  shape dims;
  bool training = false;
  bool affine = true;
  dtype_field<T> type{};
  dtype_field<Param> param_type{};  ///< Follows `type` when dynamic and unset.
  maybe<bool> channels_last{};      ///< The layout in memory; channels first if absent.

  static constexpr const char* name = "batch_norm";
  static constexpr const char* gradient_name = "batch_norm_backward";
  static constexpr opcost::family family = opcost::family::norm;
  using dynamic_form = batch_norm<>;

  static constexpr batch_norm blank() { return {detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("dims", op.dims...);
    visit("training", op.training...);
    visit("affine", op.affine...);
    visit("type", op.type...);
    visit("param_type", op.param_type...);
    visit("channels_last", op.channels_last...);
  }

  OPCOST_HD constexpr status check() const {
    if (dims.rank() < 2) return invalid("batch_norm: dims must start with batch and channels");
    if (dims.any_below(0)) return invalid("batch_norm: dims must not be negative");
    if (!type.is_set()) return invalid("batch_norm: set the element type");
    return {};
  }

  OPCOST_HD constexpr norm_form as_norm() const {
    shape channels = detail::row_stats(dims, dims.rank());
    channels.set(1, dims[1]);
    return {.dims = dims,
            .stats_dims = channels,
            .param_dims = channels,
            .centered = true,
            .given_stats = !training,
            .weight = affine,
            .bias = affine,
            .save_stats = training,
            .type = type,
            .param_type = param_type.value_or(type)};
  }
  OPCOST_HD constexpr opcost::cost cost() const { return as_norm().cost(); }
  OPCOST_HD constexpr opcost::cost gradient_cost() const { return as_norm().gradient_cost(); }
  OPCOST_HD constexpr output_list outputs() const { return as_norm().outputs(dims[1]); }
  OPCOST_HD constexpr output_list gradient_outputs() const {
    return as_norm().gradient_outputs(dims[1]);
  }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const { return detail::make_label(name, dims); }
};

/// Normalises each of `groups` groups of channels in each sample of [batch, channels, ...], then
/// applies a weight and a bias per channel. With a group for each channel it is instance norm.
template <element T = dynamic, element Param = T>
struct group_norm {
  shape dims;
  dim groups;
  bool affine = true;
  bool save_stats = false;
  dtype_field<T> type{};
  dtype_field<Param> param_type{};  ///< Follows `type` when dynamic and unset.

  static constexpr const char* name = "group_norm";
  static constexpr const char* gradient_name = "group_norm_backward";
  static constexpr opcost::family family = opcost::family::norm;
  using dynamic_form = group_norm<>;

  static constexpr group_norm blank() { return {detail::unset, detail::unset}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("dims", op.dims...);
    visit("groups", op.groups...);
    visit("affine", op.affine...);
    visit("save_stats", op.save_stats...);
    visit("type", op.type...);
    visit("param_type", op.param_type...);
  }

  OPCOST_HD constexpr status check() const {
    if (dims.rank() < 2) return invalid("group_norm: dims must start with batch and channels");
    if (dims.any_below(0)) return invalid("group_norm: dims must not be negative");
    const bool divides = groups >= 1 && dims[1] % groups == 0;
    if (!divides) return invalid("group_norm: groups must divide the channels");
    if (!type.is_set()) return invalid("group_norm: set the element type");
    return {};
  }

  /// Over [batch, groups, channels of a group, positions].
  OPCOST_HD constexpr norm_form as_norm() const {
    const dim channels = dims[1] / groups;
    return {.dims = {dims[0], groups, channels, dims.slice(2, dims.rank()).elements().to_dim()},
            .stats_dims = {dims[0], groups, 1, 1},
            .param_dims = {groups, channels, 1},
            .centered = true,
            .given_stats = false,
            .weight = affine,
            .bias = affine,
            .save_stats = save_stats,
            .type = type,
            .param_type = param_type.value_or(type)};
  }
  OPCOST_HD constexpr opcost::cost cost() const { return as_norm().cost(); }
  OPCOST_HD constexpr opcost::cost gradient_cost() const { return as_norm().gradient_cost(); }
  OPCOST_HD constexpr output_list outputs() const { return ungrouped().outputs({dims[0], groups}); }
  OPCOST_HD constexpr output_list gradient_outputs() const {
    return ungrouped().gradient_outputs(dims[1]);
  }
  OPCOST_HD constexpr dtype compute_type() const { return type; }
  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text = detail::make_label(name, dims);
    return text << "_g" << groups;
  }

 private:
  /// The form with the shape that the caller sees.
  OPCOST_HD constexpr norm_form ungrouped() const {
    norm_form form = as_norm();
    form.dims = dims;
    return form;
  }
};

template <element T = dynamic, element Param = T>
using layer_norm_backward = gradient<layer_norm<T, Param>>;
template <element T = dynamic, element Param = T>
using rms_norm_backward = gradient<rms_norm<T, Param>>;
template <element T = dynamic, element Param = T>
using batch_norm_backward = gradient<batch_norm<T, Param>>;
template <element T = dynamic, element Param = T>
using group_norm_backward = gradient<group_norm<T, Param>>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
