#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <opcost/calibrate/detail/numbers.hpp>
#include <opcost/calibrate/timing_row.hpp>
#include <span>
#include <utility>
#include <vector>

// Rates that the other rows of a table contradict. They are found without the device's limits,
// because those may have to be estimated from the rest.

namespace opcost::detail::fitting {

inline bool has_time(const timing_row& row) {
  return row.time.seconds > 0 && std::isfinite(row.time.seconds);
}

/// How fast one row used a resource: the arithmetic units, or the memory bus.
struct usage {
  std::size_t row;
  double rate;
  double seconds;
  double reliance;  ///< From 0 to 1: how surely that resource, and not the other, limits the row.
};

/// A row that falls short of another's rate may be too small, or limited by the other resource. It
/// speaks against the faster row only if it is neither.
inline bool is_witness(const usage& slower, const usage& faster) {
  return slower.seconds > faster.seconds && 2 * slower.reliance >= faster.reliance;
}

/// Sorts by rate, and gives the number of leading rows that beat all the rest by `gap` while two of
/// the best of the rest speak against each. They are at most half.
inline std::size_t implausible_leaders(std::vector<usage>& rows, double gap) {
  std::sort(rows.begin(), rows.end(),
            [](const usage& a, const usage& b) { return a.rate > b.rate; });
  for (std::size_t leaders = rows.size() / 2; leaders > 0; --leaders) {
    const auto rest = rows.begin() + static_cast<std::ptrdiff_t>(leaders);
    // Many rows that lead by little are more likely a better kernel than a mistake.
    const double lead = leaders > 1 + rows.size() / 10 ? 2 * gap : gap;
    if (rows[leaders - 1].rate < lead * rest->rate) continue;
    const auto end_of_best = std::find_if(
        rest, rows.end(), [&](const usage& one) { return gap * one.rate < rest->rate; });
    const auto is_contradicted = [&](const usage& leader) {
      return std::count_if(rest, end_of_best,
                           [&](const usage& one) { return is_witness(one, leader); }) > 1;
    };
    if (std::all_of(rows.begin(), rest, is_contradicted)) return leaders;
  }
  return 0;
}

/// Marks those leaders as odd, and leaves the rest in `rows`, the best first.
inline void drop_leaders(std::vector<usage>& rows, double gap, std::vector<bool>& odd) {
  const std::size_t leaders = implausible_leaders(rows, gap);
  for (std::size_t i = 0; i < leaders; ++i) odd[rows[i].row] = true;
  rows.erase(rows.begin(), rows.begin() + static_cast<std::ptrdiff_t>(leaders));
}

/// From 1, for work that memory limits on any device, down to 0.
inline double reliance_on_memory(const cost& work) {
  constexpr double streaming_up_to = 32;  // FLOPs a byte.
  const double flops = work.flops.to_double();
  const double hidden = streaming_up_to * work.traffic().to_double();
  return flops <= hidden ? 1 : hidden / flops;
}

/// Traffic from which a row counts as coming from memory even if its cache is hot: too large for
/// any cache, or failing that the largest tenth of all rows, or of those that memory limits.
inline double large_traffic(std::span<const timing_row> rows) {
  std::vector<double> sizes;
  std::vector<double> streamed;
  for (const timing_row& row : rows) {
    sizes.push_back(row.op.cost().traffic().to_double());
    if (reliance_on_memory(row.op.cost()) == 1) streamed.push_back(sizes.back());
  }
  return std::min(
      {quantile(sizes, 0.9), quantile(streamed.empty() ? sizes : streamed, 0.9), 200e6});
}

inline void mark_odd_bandwidths(std::span<const timing_row> rows, std::vector<bool>& odd) {
  constexpr double cache_gap = 4;  // A hot cache gives up to about this much.
  constexpr double link_gap = 20;  // As between the links of a node and a network.
  const double large = large_traffic(rows);
  std::vector<usage> streams;
  std::vector<usage> exchanges;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const cost work = rows[i].op.cost();
    const double size = work.traffic().to_double();
    if (odd[i] || size == 0 || (rows[i].cache == cache_state::hot && size < large / 8)) continue;
    const double seconds = rows[i].time.seconds;
    (rows[i].op.family() == family::collective ? exchanges : streams)
        .push_back({i, size / seconds, seconds, reliance_on_memory(work)});
  }
  drop_leaders(streams, cache_gap, odd);
  drop_leaders(exchanges, link_gap, odd);
}

/// The most by which one type's peak exceeds another's. Vector types lag far behind the rest.
inline double widest_ratio(dtype faster, dtype slower) {
  if (slower == dtype::f64) return 512;
  if (slower == dtype::f32) return 64;
  return 4.0 * std::max(format_of(slower).bits / format_of(faster).bits, 1);
}

inline void mark_odd_flop_rates(std::span<const timing_row> rows, std::vector<bool>& odd) {
  constexpr double computing_from = 256;  // FLOPs a byte.
  std::map<std::pair<dtype, family>, std::vector<usage>> kinds;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const any_op& op = rows[i].op;
    const double work = op.cost().flops.to_double();
    if (odd[i] || !op.compute_type() || !is_contraction(op.family()) || work == 0) continue;
    const double intensity = std::min(work / op.cost().traffic().to_double(), computing_from);
    kinds[{*op.compute_type(), op.family()}].push_back(
        {i, work / rows[i].time.seconds, rows[i].time.seconds, intensity / computing_from});
  }
  // Only plain products run alike; Winograd, or prefill beside decoding, is far faster.
  for (auto& [kind, all] : kinds) drop_leaders(all, kind.second == family::matmul ? 1.5 : 4, odd);

  // A kind of very few rows has no peers, so it is held against the best of the commonest kind.
  constexpr std::size_t few = 3;
  const auto commonest = std::max_element(
      kinds.begin(), kinds.end(),
      [](const auto& a, const auto& b) { return a.second.size() < b.second.size(); });
  if (commonest == kinds.end() || commonest->second.size() <= few) return;
  const usage& best = commonest->second.front();
  const dtype usual = commonest->first.first;
  for (const auto& [kind, all] : kinds) {
    if (all.size() > few) continue;
    for (const usage& one : all) {
      const bool too_fast =
          is_witness(best, one) && one.rate > best.rate * widest_ratio(kind.first, usual);
      const bool too_slow =
          is_witness(one, best) && best.rate > 4 * one.rate * widest_ratio(usual, kind.first);
      if (too_fast || too_slow) odd[one.row] = true;
    }
  }
}

/// For each row, whether it must not set a limit: it has no time, or the others contradict it.
inline std::vector<bool> odd_rates(std::span<const timing_row> rows) {
  std::vector<bool> odd;
  for (const timing_row& row : rows) odd.push_back(!has_time(row));
  if (rows.empty()) return odd;
  mark_odd_flop_rates(rows, odd);
  mark_odd_bandwidths(rows, odd);
  return odd;
}

}  // namespace opcost::detail::fitting
