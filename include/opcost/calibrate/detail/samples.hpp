#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <opcost/calibrate/timing_row.hpp>
#include <opcost/latency/detail/predictor.hpp>
#include <set>
#include <span>
#include <string>
#include <vector>

// Timings in the form that the formulas take, sorted by the constants that they share.

namespace opcost::detail::fitting {

struct sample {
  std::size_t row = 0;  ///< Its place in the caller's list.
  std::vector<latency::kernel> kernels{};
  latency::machine hardware{};
  launch_mode launch = launch_mode::stream;
  double us = 0;

  double roofline_us() const {
    double total = 0;
    for (const latency::kernel& work : kernels) {
      total += std::max(work.flops / hardware.peak, work.traffic() / hardware.bandwidth);
    }
    return total;
  }
};

struct sample_group {
  kernel_fit fit;  ///< At its starting values.
  std::vector<sample> samples;
};

constexpr bool same_key(const kernel_fit& a, const kernel_fit& b) {
  return a.group == b.group && a.type == b.type && a.stored_type == b.stored_type;
}

inline std::string name_of_key(const kernel_fit& fit) {
  std::string name = std::string{name_of(fit.group)} + " " + name_of(fit.type);
  return fit.stored_type == fit.type ? name : name + "/" + name_of(fit.stored_type);
}

/// The same sum as `predict` makes.
inline double predicted_us(const sample& timed, const kernel_fit& fit, const device& target) {
  double total = 0;
  for (const latency::kernel& work : timed.kernels) {
    const latency::kernel_time time = latency::time_by(fit, work, timed.hardware, target);
    const latency::fixed_cost fixed =
        latency::fixed_cost_of(time, fit.launch, timed.launch, latency::is_cpu(target));
    total += latency::total_us(time, fixed, latency::floor_us(work, timed.hardware, time));
  }
  return total;
}

inline launch_mode commonest_launch(const std::vector<sample>& samples) {
  std::map<launch_mode, int> votes;
  for (const sample& timed : samples) ++votes[timed.launch];
  const auto fewer = [](const auto& a, const auto& b) { return a.second < b.second; };
  return std::max_element(votes.begin(), votes.end(), fewer)->first;
}

/// Rows that cannot be fitted are counted in `left_out`, by reason.
inline std::vector<sample_group> sort_into_groups(std::span<const timing_row> rows,
                                                  const device& target,
                                                  std::map<std::string, int>& left_out) {
  std::vector<sample_group> groups;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    sample timed{.row = i, .launch = rows[i].launch, .us = rows[i].time.us()};
    const auto keep = [&timed](const latency::kernel& work, const latency::machine& hardware) {
      timed.kernels.push_back(work);
      timed.hardware = hardware;
    };
    decltype(prediction::reason) reason;
    latency::for_each_kernel_on(rows[i].op, target, rows[i].cache, true, reason, keep);
    if (!reason.empty() || timed.kernels.empty()) {
      ++left_out[reason.empty() ? "the operator does no work" : reason.c_str()];
      continue;
    }
    const kernel_fit start = latency::starting_fit(timed.kernels.front(), target);
    const auto alike = [&](const latency::kernel& work) {
      return same_key(latency::starting_fit(work, target), start);
    };
    if (!std::all_of(timed.kernels.begin(), timed.kernels.end(), alike)) {
      ++left_out["the time covers kernels of different kinds"];
      continue;
    }
    auto group = std::find_if(groups.begin(), groups.end(), [&](const sample_group& other) {
      return same_key(other.fit, start);
    });
    if (group == groups.end()) group = groups.insert(group, {start, {}});
    for (const latency::kernel& work : timed.kernels) group->fit.features |= work.features;
    group->samples.push_back(std::move(timed));
  }
  for (sample_group& group : groups) {
    group.fit.launch = commonest_launch(group.samples);
    group.fit.rows = static_cast<int>(group.samples.size());
  }
  return groups;
}

using shape_key = std::array<double, 3>;

/// What a model's layer fixes while batch and sequence length vary. Rows that share it are near
/// copies, so cross-validation leaves them out together.
inline shape_key layer_of(const sample& timed) {
  const latency::kernel& work = timed.kernels.front();
  if (work.group == kernel_group::gemm) return {work.gemm.n, work.gemm.k};
  if (work.group == kernel_group::convolution) return {work.conv.c_in, work.conv.c_out};
  if (latency::is_memory_bound(work.group)) return {work.stream.columns};
  return {work.attention.q_heads, work.attention.kv_heads, work.attention.head_dim};
}

inline shape_key size_of(const sample& timed) {
  const latency::kernel& work = timed.kernels.front();
  return {work.flops, work.read, work.written};
}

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
