#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <opcost/calibrate/detail/numbers.hpp>
#include <opcost/calibrate/timing_row.hpp>
#include <opcost/latency/predict.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace opcost {

/// A timing beside its prediction and its bound.
struct scored_row {
  timing_row row;
  prediction predicted{};
  maybe<opcost::bound> bound{};
  std::string name{};        ///< Of the layer, if it has one.
  bool fewer_flops = false;  ///< It is known to have run as Winograd or FFT.

  /// predicted / measured - 1.
  maybe<double> error() const {
    if (!predicted.time || !(row.time.seconds > 0)) return {};
    return *predicted.time / row.time - 1;
  }
  bool in_range() const {
    return predicted.time && predicted.low <= row.time && row.time <= predicted.high;
  }
};

/// Predicts in the row's own launch mode and cache state, for its library or else its source.
inline scored_row score_row(const timing_row& row, const profile& target) {
  return {row,
          predict(row.op, target,
                  {row.launch, row.cache, detail::library_of(row), row.beside_collective}),
          roofline(row.op, target.device), row.validation_layer, row.fewer_flops};
}

/// Absolute errors, as fractions. They are unknown if no row has a prediction.
struct error_summary {
  int rows = 0;
  int predicted = 0;
  maybe<double> median{};
  maybe<double> p90{};
  maybe<double> in_range{};  ///< The share of predicted rows between `low` and `high`.
};

/// Over the rows for which `wanted(row)` holds.
template <class Filter>
error_summary summarize_errors(std::span<const scored_row> rows, Filter wanted) {
  error_summary summary;
  std::vector<double> errors;
  double inside = 0;
  for (const scored_row& scored : rows) {
    if (!wanted(scored)) continue;
    ++summary.rows;
    if (const maybe<double> off = scored.error()) errors.push_back(std::abs(*off));
    if (scored.in_range()) ++inside;
  }
  if (errors.empty()) return summary;
  summary.predicted = static_cast<int>(errors.size());
  summary.median = detail::fitting::quantile(errors, 0.5);
  summary.p90 = detail::fitting::quantile(errors, 0.9);
  summary.in_range = inside / summary.predicted;
  return summary;
}

inline error_summary summarize_errors(std::span<const scored_row> rows) {
  return summarize_errors(rows, [](const scored_row& /*row*/) { return true; });
}

struct family_errors {
  std::string device;
  opcost::family family;
  error_summary errors;
};

/// In the order in which they first appear.
inline std::vector<family_errors> errors_by_device_and_family(std::span<const scored_row> rows) {
  std::vector<family_errors> groups;
  const auto belongs = [](const scored_row& scored, const family_errors& group) {
    return scored.row.op.family() == group.family && scored.row.device == group.device;
  };
  for (const scored_row& scored : rows) {
    const auto holds = [&](const family_errors& group) { return belongs(scored, group); };
    if (std::any_of(groups.begin(), groups.end(), holds)) continue;
    family_errors group{scored.row.device, scored.row.op.family(), {}};
    group.errors =
        summarize_errors(rows, [&](const scored_row& other) { return belongs(other, group); });
    groups.push_back(group);
  }
  return groups;
}

/// Worst first, by ratio: half the measured time is as bad as twice.
inline std::vector<scored_row> worst_rows(std::span<const scored_row> rows, std::size_t most) {
  std::vector<std::pair<double, std::size_t>> ranked;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (const auto off = rows[i].error()) ranked.emplace_back(-std::abs(std::log1p(*off)), i);
  }
  std::sort(ranked.begin(), ranked.end());
  ranked.resize(std::min(most, ranked.size()));
  std::vector<scored_row> worst;
  worst.reserve(ranked.size());
  for (const auto& entry : ranked) worst.push_back(rows[entry.second]);
  return worst;
}

}  // namespace opcost
