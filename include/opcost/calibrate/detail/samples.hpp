#pragma once

#include <algorithm>
#include <map>
#include <opcost/calibrate/timing_row.hpp>
#include <opcost/latency/fitting.hpp>
#include <span>
#include <string>
#include <vector>

// Timings in the form that the formulas take, sorted by the constants that they share.

namespace opcost::detail::fitting {

struct sample {
  std::size_t row;  ///< Its place in the caller's list.
  latency::lowered_op op;
  launch_mode launch;
  double us;
  double side_us = 0;   ///< The part of `us` that other constants predict.
  double slowdown = 1;  ///< By a collective that ran beside it.
};

struct sample_group {
  kernel_fit fit;  ///< At its starting values.
  std::vector<sample> samples;
};

inline std::string name_of_key(const kernel_fit& fit) {
  std::string name = std::string{name_of(fit.group)} + " " + name_of(fit.type);
  if (fit.stored_type != fit.type) name.append("/").append(to_text(fit.stored_type).c_str());
  return fit.library.empty() ? name : name + " of " + fit.library.c_str();
}

inline double predicted_us(const sample& timed, const kernel_fit& fit, const device& target) {
  return timed.slowdown * (timed.side_us + timed.op.predicted_us(fit, target, timed.launch));
}

inline launch_mode commonest_launch(const std::vector<sample>& samples) {
  std::map<launch_mode, int> votes;
  for (const sample& timed : samples) ++votes[timed.launch];
  const auto fewer = [](const auto& a, const auto& b) { return a.second < b.second; };
  return std::max_element(votes.begin(), votes.end(), fewer)->first;
}

/// Predicts the samples' side kernels from what has been fitted so far.
inline void settle_side_kernels(sample_group& group, const profile& so_far) {
  for (sample& timed : group.samples) timed.side_us = timed.op.side_us(so_far, timed.launch);
}

/// Groups with side kernels come last. Rows that cannot be fitted are counted in `left_out`, by
/// reason.
inline std::vector<sample_group> sort_into_groups(std::span<const timing_row> rows,
                                                  const device& target,
                                                  std::map<std::string, int>& left_out) {
  std::vector<sample_group> groups;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    sample timed{i, {rows[i].op, target, rows[i].cache}, rows[i].launch, rows[i].time.us()};
    if (!timed.op.obstacle().empty()) {
      ++left_out[timed.op.obstacle()];
      continue;
    }
    if (rows[i].beside_collective) timed.slowdown = latency::collective_slowdown(target);
    kernel_fit start = timed.op.starting_fit(target);
    start.library = rows[i].library;
    auto group = std::find_if(groups.begin(), groups.end(), [&](const sample_group& other) {
      return latency::same_key(other.fit, start);
    });
    if (group == groups.end()) group = groups.insert(group, {start, {}});
    group->fit.features |= start.features;
    group->samples.push_back(std::move(timed));
  }
  for (sample_group& group : groups) {
    group.fit.launch = commonest_launch(group.samples);
    group.fit.rows = static_cast<int>(group.samples.size());
  }
  std::stable_partition(groups.begin(), groups.end(), [](const sample_group& group) {
    return std::none_of(group.samples.begin(), group.samples.end(),
                        [](const sample& timed) { return timed.op.has_side_kernels(); });
  });
  return groups;
}

using latency::shape_key;

/// Rows of one layer are near copies, so cross-validation leaves them out together.
inline shape_key layer_of(const sample& timed) { return timed.op.layer(); }
inline shape_key size_of(const sample& timed) { return timed.op.size(); }

/// Numbers the distinct keys in ascending order.
inline std::map<shape_key, std::size_t> numbered(const std::vector<sample>& samples,
                                                 shape_key (*key_of)(const sample&)) {
  std::map<shape_key, std::size_t> numbers;
  for (const sample& timed : samples) numbers[key_of(timed)] = 0;
  std::size_t next = 0;
  for (auto& entry : numbers) entry.second = next++;
  return numbers;
}

/// Each sample's fold. With too few layers to fill the folds, single shapes are left out instead.
inline std::vector<std::size_t> folds_of(const std::vector<sample>& samples, std::size_t folds) {
  const auto key_of = numbered(samples, layer_of).size() >= folds ? layer_of : size_of;
  const auto numbers = numbered(samples, key_of);
  std::vector<std::size_t> assigned;
  assigned.reserve(samples.size());
  for (const sample& timed : samples) assigned.push_back(numbers.at(key_of(timed)) % folds);
  return assigned;
}

}  // namespace opcost::detail::fitting
