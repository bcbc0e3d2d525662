#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/cost.hpp>
#include <opcost/ops/op.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// What the norms have in common, for models and backends to work on:
///
///   y = (x - mean) * rstd * weight + bias
///
/// The statistics and the parameters each broadcast to `dims`.
struct norm_form {
  shape dims;
  shape stats_dims;  ///< `dims` with a 1 along each axis that is averaged over.
  shape param_dims;
  bool centered;     ///< False for RMS norm, which has no mean.
  bool given_stats;  ///< Mean and variance are inputs, as for batch norm in inference.
  bool weight, bias;
  bool save_stats;  ///< The mean and rstd are outputs too.
  dtype type, param_type;

  OPCOST_HD constexpr int stats() const { return centered ? 2 : 1; }
  OPCOST_HD constexpr int params() const { return int{weight} + int{bias}; }
  OPCOST_HD constexpr dtype stats_type() const {
    return given_stats ? param_type : accumulator_of(type);
  }

  /// Per element: a sum for the mean, a square and a sum for the variance, then the subtraction,
  /// the scale, the weight and the bias. Unfused, each statistic is a pass of its own.
  OPCOST_HD constexpr opcost::cost cost() const {
    const int per_element = (given_stats ? 0 : stats() + 1) + stats() + params();
    return {
        .flops = {per_element * dims.elements()},
        .read = data_bytes() + params() * param_bytes() + (given_stats ? stats_bytes() : bytes{}),
        .written = data_bytes() + (save_stats ? stats_bytes() : bytes{}),
        .intermediate = (given_stats ? 0 : stats()) * data_bytes()};
  }

  /// From the output's gradient, the input, the statistics and the weight. Per element: x is
  /// normalised again (1 or 2), dx takes 1 and, through the statistics, 4 or 6 more; the weight
  /// takes 3 and the bias 1.
  OPCOST_HD constexpr opcost::cost gradient_cost() const {
    const int through_stats = given_stats ? 0 : 2 * stats() + 2;
    const int per_element = stats() + 1 + through_stats + 3 * int{weight} + int{bias};
    return {.flops = {per_element * dims.elements()},
            .read = 2 * data_bytes() + stats_bytes() + int{weight} * param_bytes(),
            .written = data_bytes() + params() * param_bytes(),
            .intermediate = (given_stats ? 0 : 2) * data_bytes()};
  }

  /// `stats_shape` and `param_shape` are the shapes that the caller sees.
  OPCOST_HD constexpr output_list outputs(const shape& stats_shape) const {
    output_list all{dims};
    for (int i = 0; save_stats && i < stats(); ++i) all.push_back(stats_shape);
    return all;
  }
  OPCOST_HD constexpr output_list gradient_outputs(const shape& param_shape) const {
    using output = maybe<shape>;
    output_list all{dims, weight ? output{param_shape} : output{}};
    if (centered) all.push_back(bias ? output{param_shape} : output{});
    return all;
  }

 private:
  OPCOST_HD constexpr bytes data_bytes() const { return tensor_bytes(type, dims); }
  OPCOST_HD constexpr bytes param_bytes() const {
    return matrix_bytes(param_type, 1, param_dims.elements());
  }
  OPCOST_HD constexpr bytes stats_bytes() const {
    return matrix_bytes(stats_type(), stats(), stats_dims.elements());
  }
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
