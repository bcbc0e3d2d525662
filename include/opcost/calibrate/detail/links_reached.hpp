#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <opcost/calibrate/timing_row.hpp>
#include <opcost/device/link_bound.hpp>
#include <span>
#include <vector>

// The links of the device table are those of a usual system. Timings of collectives show where
// the system that they ran on has larger nodes or faster links.

namespace opcost::detail::fitting {

/// The highest rate that others come near, so that a row or two without a sync count for nothing.
inline double sustained(std::vector<double> rates) {
  if (rates.empty()) return 0;
  std::sort(rates.begin(), rates.end(), std::greater{});
  const double third = rates[std::min<std::size_t>(2, rates.size() - 1)];
  return *std::find_if(rates.begin(), rates.end(), [&](double rate) { return rate <= 2 * third; });
}

/// `links`, with whatever is unknown, or was outdone, taken from the timings.
inline interconnect links_reached(std::span<const timing_row> rows, interconnect links,
                                  double best_efficiency) {
  std::vector<double> in_node;
  std::vector<double> in_any_node;
  std::vector<double> between_nodes;
  for (const timing_row& row : rows) {
    const auto* op = row.op.get_if<collective<>>();
    if (op == nullptr || op->link_bytes() == bytes{} || !(row.time > duration{})) continue;
    const dim nodes = op->nodes.value_or(nodes_spanned(links, op->ranks).value_or(1));
    const auto most_local = static_cast<int>(ceil_div(op->ranks, nodes).value());
    if (most_local > links.domain_gpus.value_or(8)) links.domain_gpus = most_local;
    const double rate = (op->least_link_bytes() / row.time).per_second;
    if (most_local > 1) in_any_node.push_back(rate);
    if (nodes == 1) {
      in_node.push_back(rate);
    } else {
      const dim fewest = op->ranks / nodes;
      const auto local = static_cast<double>(fewest.value());
      between_nodes.push_back(least_node_bytes(*op, local) / local / row.time.seconds);
    }
  }
  const auto raise = [best_efficiency](maybe<byte_rate>& limit, double reached) {
    if (reached > limit.value_or({}).per_second) limit = byte_rate{reached / best_efficiency};
  };
  const maybe<byte_rate> usual = links.bandwidth;
  raise(links.bandwidth, sustained(usual ? in_node : in_any_node));
  raise(links.network, sustained(between_nodes));
  if (links.bandwidth == usual) return links;
  // They are other links, such as a bridge between PCIe cards.
  return {.bandwidth = links.bandwidth, .domain_gpus = links.domain_gpus, .network = links.network};
}

}  // namespace opcost::detail::fitting
