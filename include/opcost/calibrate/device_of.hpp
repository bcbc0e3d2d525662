#pragma once

#include <algorithm>
#include <cstddef>
#include <opcost/calibrate/detail/links_reached.hpp>
#include <opcost/calibrate/detail/odd_rates.hpp>
#include <opcost/calibrate/device_names.hpp>
#include <opcost/calibrate/timing_row.hpp>
#include <span>
#include <string>
#include <vector>

namespace opcost {

namespace detail::fitting {

/// The best kernels come about this close to a limit.
inline constexpr double best_efficiency = 0.9;

inline maybe<flop_rate>* peak_slot(peak_rates& peaks, dtype type) {
  // `matrix` knows which rate serves a type; setting each in turn shows which one it reads.
  maybe<flop_rate>* found = nullptr;
  peak_rates probe;
  peak_rates::fields(
      [&](const char* /*key*/, maybe<flop_rate>& slot, maybe<flop_rate>& marker) {
        marker = flop_rate{1};
        if (found == nullptr && probe.matrix(type)) found = &slot;
      },
      peaks, probe);
  return found;
}

inline peak_rates peaks_reached(std::span<const timing_row> rows) {
  peak_rates peaks;
  for (const timing_row& row : rows) {
    const maybe<dtype> type = row.op.compute_type();
    if (!type || !is_contraction(row.op.family()) || row.op.cost().flops == flops{}) continue;
    maybe<flop_rate>* peak = peak_slot(peaks, *type);
    const flop_rate reached{(row.op.cost().flops / row.time).per_second / best_efficiency};
    if (peak != nullptr && (!*peak || reached > **peak)) *peak = reached;
  }
  return peaks;
}

inline maybe<byte_rate> bandwidth_reached(std::span<const timing_row> rows) {
  const double large = large_traffic(rows);
  double best = 0;
  for (const timing_row& row : rows) {
    const double size = row.op.cost().traffic().to_double();
    const bool from_memory = row.cache == cache_state::cold || size >= large;
    if (from_memory && row.op.family() != family::collective)
      best = std::max(best, size / row.time.seconds);
  }
  return best > 0 ? maybe<byte_rate>{byte_rate{best / best_efficiency}} : maybe<byte_rate>{};
}

/// Fills in the limits that `stated` lacks from the best credible rates in its timings, so that a
/// device with no datasheet can be fitted. Such limits are estimates, and `source` says so.
inline device with_limits_from(std::span<const timing_row> all, device stated) {
  const std::vector<bool> odd = odd_rates(all);
  std::vector<timing_row> rows;
  for (std::size_t i = 0; i < all.size(); ++i) {
    if (!odd[i]) rows.push_back(all[i]);
  }
  if (rows.empty()) return stated;
  const device before = stated;
  if (!stated.bandwidth) stated.bandwidth = bandwidth_reached(rows);
  const peak_rates reached = peaks_reached(rows);
  peak_rates::fields(
      [](const char* /*key*/, maybe<flop_rate>& peak, const maybe<flop_rate>& estimate) {
        if (!peak) peak = estimate;
      },
      stated.peaks, reached);
  const interconnect links = links_reached(rows, links_of(stated), best_efficiency);
  if (links != links_of(stated)) stated.links = links;
  if (stated != before) {
    stated.source << (stated.source.empty() ? "" : "; ") << "limits estimated from timings";
  }
  return stated;
}

}  // namespace detail::fitting

/// The device to fit a table's rows of that name on: as the table states it, or else its
/// datasheet, with the limits that it lacks estimated from the rows. One that is neither stated nor
/// in the device table is a CPU if its rows have `threads`.
inline device device_of(const timing_table& table, const std::string& name) {
  const std::vector<timing_row> rows = table.rows_of(name);
  device stated = detail::fitting::known_device(table, name).limits.value_or({.id = name.c_str()});
  if (stated.vendor == vendor::other && !rows.empty() && rows.front().threads > 0) {
    stated.vendor = vendor::cpu;
    stated.sm_count = rows.front().threads;
  }
  return detail::fitting::with_limits_from(rows, stated);
}

}  // namespace opcost
