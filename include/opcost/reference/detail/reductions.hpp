#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <opcost/reference/indexing.hpp>
#include <opcost/reference/operands.hpp>

namespace opcost::detail::reference {

/// Calls `visit(element, group)` with each element's offset and that of the group it folds into.
template <class Visit>
void for_each_member(const shape& dims, const shape& groups, Visit visit) {
  for_each_position(dims,
                    [&](const position& at, std::int64_t offset) { visit(offset, at.in(groups)); });
}

inline double group_size(const shape& dims, const shape& groups) {
  return dims.elements().to_double() / std::max(groups.elements().to_double(), 1.0);
}

inline sums reduce(const reduction<>& op, const tensor_view& x) {
  const double share = op.function == reducer::mean ? 1 / group_size(op.dims, op.kept_dims()) : 1;
  const double sign = op.function == reducer::min ? -1 : 1;
  const bool extreme = op.function == reducer::min || op.function == reducer::max;
  const bool multiplies = op.function == reducer::prod;
  sums result{op.kept_dims(), extreme ? -sign * HUGE_VAL : static_cast<double>(multiplies)};
  for_each_member(op.dims, op.kept_dims(), [&](auto i, auto group) {
    if (extreme) {
      result[group] = sign * std::max(sign * result[group], sign * x.get(i));
    } else {
      result[group] = multiplies ? result[group] * x.get(i) : result[group] + share * x.get(i);
    }
  });
  return result;
}

inline void forward(const reduction<>& op, tensors in, tensors out) {
  reduce(op, in[0]).store(out[0]);
}

inline void backward(const reduction<>& op, const tensor_view& dy, tensors in, tensors out) {
  const sums y = reduce(op, in[0]);
  const double members = group_size(op.dims, op.kept_dims());
  for_each_member(op.dims, op.kept_dims(), [&](auto i, auto group) {
    double slope = op.function == reducer::mean ? 1 / members : 1;
    if (op.function == reducer::prod) {
      slope = y[group] / in[0].get(i);
    } else if (op.gradient_reads_input()) {
      slope = in[0].get(i) == y[group] ? 1 : 0;
    }
    out[0].set(i, slope * dy.get(group));
  });
}

inline shape rows_of(const softmax<>& op) {
  shape rows = op.dims;
  rows.set(op.axis, 1);
  return rows;
}

inline sums log_sum_exp(const softmax<>& op, const tensor_view& x) {
  sums largest = reduce({.dims = op.dims, .axes = op.axis, .function = reducer::max}, x);
  sums total{rows_of(op)};
  for_each_member(op.dims, rows_of(op),
                  [&](auto i, auto row) { total[row] += std::exp(x.get(i) - largest[row]); });
  for (std::int64_t row = size_of(rows_of(op)); row-- > 0;) largest[row] += std::log(total[row]);
  return largest;
}

inline void forward(const softmax<>& op, tensors in, tensors out) {
  const sums shift = log_sum_exp(op, in[0]);
  for_each_member(op.dims, rows_of(op), [&](auto i, auto row) {
    const double logarithm = in[0].get(i) - shift[row];
    out[0].set(i, op.log ? logarithm : std::exp(logarithm));
  });
}

inline void backward(const softmax<>& op, const tensor_view& dy, tensors in, tensors out) {
  const sums shift = log_sum_exp(op, in[0]);
  const auto y = [&](auto i, auto row) { return std::exp(in[0].get(i) - shift[row]); };
  const auto pull = [&](auto i, auto row) { return op.log ? dy.get(i) : dy.get(i) * y(i, row); };
  sums total{rows_of(op)};
  for_each_member(op.dims, rows_of(op), [&](auto i, auto row) { total[row] += pull(i, row); });
  for_each_member(op.dims, rows_of(op),
                  [&](auto i, auto row) { out[0].set(i, pull(i, row) - y(i, row) * total[row]); });
}

struct norm_statistics {
  sums mean, rstd;

  norm_statistics(const norm_form& op, tensors in) : mean(op.stats_dims), rstd(op.stats_dims) {
    const double members = group_size(op.dims, op.stats_dims);
    sums variance{op.stats_dims};
    if (op.centered && !op.given_stats) {
      for_each_member(op.dims, op.stats_dims,
                      [&](auto i, auto group) { mean[group] += in[0].get(i) / members; });
    }
    for_each_member(op.dims, op.stats_dims, [&](auto i, auto group) {
      variance[group] += std::pow(in[0].get(i) - mean[group], 2) / members;
    });
    for (std::int64_t group = size_of(op.stats_dims); group-- > 0;) {
      if (op.given_stats) {
        mean[group] = in[in.size() - 2].get(group);
        variance[group] = in.back().get(group);
      }
      rstd[group] = 1 / std::sqrt(variance[group] + norm_epsilon);
    }
  }

  double normalized(double x, std::int64_t group) const { return (x - mean[group]) * rstd[group]; }
};

inline void forward(const norm_form& op, tensors in, tensors out) {
  const norm_statistics stats{op, in};
  for_each_position(op.dims, [&](const position& at, std::int64_t i) {
    double y = stats.normalized(in[0].get(i), at.in(op.stats_dims));
    if (op.weight) y *= in[1].get(at.in(op.param_dims));
    if (op.bias) y += in[op.weight ? 2 : 1].get(at.in(op.param_dims));
    out[0].set(i, y);
  });
  if (op.save_stats && op.centered) stats.mean.store(out[1]);
  if (op.save_stats) stats.rstd.store(out.back());
}

inline void backward(const norm_form& op, const tensor_view& dy, tensors in, tensors out) {
  const norm_statistics stats{op, in};
  const double members = group_size(op.dims, op.stats_dims);
  const auto pull = [&](const position& at, std::int64_t i) {
    return op.weight ? dy.get(i) * in[1].get(at.in(op.param_dims)) : dy.get(i);
  };
  sums d_weight{op.param_dims};
  sums d_bias{op.param_dims};
  sums through_mean{op.stats_dims};
  sums through_variance{op.stats_dims};
  for_each_position(op.dims, [&](const position& at, std::int64_t i) {
    const std::int64_t group = at.in(op.stats_dims);
    const double x = stats.normalized(in[0].get(i), group);
    d_weight[at.in(op.param_dims)] += dy.get(i) * x;
    d_bias[at.in(op.param_dims)] += dy.get(i);
    if (op.given_stats) return;
    if (op.centered) through_mean[group] += pull(at, i) / members;
    through_variance[group] += pull(at, i) * x / members;
  });
  for_each_position(op.dims, [&](const position& at, std::int64_t i) {
    const std::int64_t group = at.in(op.stats_dims);
    const double x = stats.normalized(in[0].get(i), group);
    out[0].set(
        i, stats.rstd[group] * (pull(at, i) - through_mean[group] - x * through_variance[group]));
  });
  if (op.weight) d_weight.store(out[1]);
  if (op.bias) d_bias.store(out.back());
}

}  // namespace opcost::detail::reference
