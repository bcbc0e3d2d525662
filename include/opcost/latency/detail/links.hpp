#pragma once

#include <algorithm>
#include <array>
#include <opcost/latency/detail/formula.hpp>

// A collective waits for its steps, then streams within each node and between the nodes at once.
// Short messages stream more slowly than long ones, because a library sends them by protocols
// that trade bandwidth for latency.

namespace opcost::detail::latency::links {

inline constexpr auto constants = std::to_array<latency_constant>({
    {"fixed_us", 5, 0.2, 400, "The smallest call, launch included"},
    {"step_us", 1, 0.005, 100, "One step of a ring within a node"},
    {"efficiency", 0.65, 0.005, 2, "Share of the link in a long message between two ranks"},
    {"four_ranks", 1.1, 0.02, 20, "Factor on efficiency from two ranks to four"},
    {"eight_ranks", 1.05, 0.02, 20, "The same from four ranks to eight or more"},
    {"switch_sums", 1.1, 0.2, 5, "Further factor for an all-reduce on eight or more"},
    {"slice_us", 1, 0.05, 50, "What a rank's share costs once it fills a slice"},
    {"slice_bytes", 4000, 50, 1e6, "The size of that slice"},
    {"short_extra", 2, 0.02, 50, "Time that a short message adds, relative to streaming it"},
    {"short_four_ranks", 1, 0.05, 20, "Factor on short_extra from two ranks to four"},
    {"short_eight_ranks", 1, 0.05, 20, "The same from four ranks to eight or more"},
    {"medium_us", 3, 0.05, 500, "Starting the protocol for medium messages"},
    {"medium_extra", 0.8, 0.01, 20, "Time that it adds, relative to streaming"},
    {"long_us", 4, 0.1, 2000, "Starting the protocol for long messages"},
    {"long_step_us", 1.5, 0.01, 200, "What that adds to each step"},
    {"pipeline_fill", 2, 0.01, 50, "Filling its pipeline, per square root of the streaming time"},
    {"exchange_us", 2, 0.02, 200, "Starting an all-to-all"},
    {"exchange_peer_us", 0.35, 0.005, 50, "What each peer adds to that"},
    {"exchange_efficiency", 0.85, 0.05, 20, "Factor on efficiency for an all-to-all"},
    {"exchange_four_ranks", 1, 0.05, 20, "Factor on that from two ranks to four"},
    {"exchange_eight_ranks", 1, 0.05, 20, "The same from four ranks to eight or more"},
    {"exchange_extra", 0.3, 0.01, 10, "Time that a short one adds, relative to streaming it"},
    {"exchange_extra_us", 25, 1, 2000, "The most that this comes to"},
    {"handshake_us", 5, 0.1, 300, "What a message to one peer costs once it fills a buffer"},
    {"handshake_bytes", 25000, 200, 1e7, "The size of that buffer"},
    {"send_us", 4, 0.05, 200, "Starting a send"},
    {"send_efficiency", 1.2, 0.05, 20, "Factor on efficiency for a send"},
    {"network_us", 6, 0.1, 2000, "Leaving the node at all"},
    {"network_step_us", 5, 0.1, 2000, "One step between nodes"},
    {"network_efficiency", 0.9, 0.0005, 2, "Share of the network in a long message"},
    {"network_exchange", 0.85, 0.05, 20, "Factor on that for an all-to-all"},
    {"network_fill", 1, 0.01, 200, "As pipeline_fill, between nodes"},
    {"network_send_us", 11, 0.1, 4000, "What leaving the node adds to a send"},
    {"network_send_efficiency", 0.75, 0.0005, 2, "Share of the network in a long send"},
    {"overlap", 4, 1, 12, "Exponent of the smooth maximum of links and network"},
});
using values = fitted_values<constants>;

struct stage {
  double wait = 0;
  double stream = 0;
};

/// 1 for two ranks, `four` for four and `four` x `eight` from eight on; straight lines between.
constexpr double by_ranks(double ranks, double four, double eight) {
  if (ranks <= 4) return 1 + (four - 1) * (ranks - 2) / 2;
  return four * (1 + (eight - 1) * (std::min(ranks, 8.0) - 4) / 4);
}

constexpr double tree_depth(double leaves) {
  int depth = 0;
  for (; leaves > 1; leaves /= 2) ++depth;
  return depth;
}

/// The part of a buffer that each of `members` sends in a ring.
constexpr double sent_share(collective_kind kind, double members) {
  if (kind == collective_kind::broadcast || kind == collective_kind::reduce) return 1;
  return (kind == collective_kind::all_reduce ? 2 : 1) * (members - 1) / members;
}

constexpr double link_rate(const collective_sizes& op, values c) {
  return op.link * c["efficiency"] * by_ranks(op.local, c["four_ranks"], c["eight_ranks"]);
}

/// A send keeps fewer transfers in flight than a group does. Where only one of the two was timed
/// between nodes, it still shows a slow network for the other.
inline constexpr double send_share = 0.8;

constexpr double network_stream_us(double ideal_us, values c) {
  double efficiency = c["network_efficiency"];
  if (!c.has_seen(kernel_feature::network_group))
    efficiency = std::min(efficiency, c["network_send_efficiency"] / send_share);
  const double stream = ideal_us / efficiency;
  return stream + c["network_fill"] * square_root(stream);
}

constexpr double handshake_us(const collective_sizes& op, values c) {
  return c["handshake_us"] * std::min(op.bytes / op.ranks / c["handshake_bytes"], 1.0);
}

constexpr stage ring_in_node(const collective_sizes& op, values c) {
  if (op.local == 1) return {};
  const bool sums_all = op.kind == collective_kind::all_reduce;
  // Past eight ranks, an all-reduce goes by a tree or through the switch.
  const double steps =
      sums_all ? 2 * (std::min(op.local - 1, 7.0) + 2 * tree_depth(op.local / 8)) : op.local - 1;
  const double rate = link_rate(op, c) * (sums_all ? by_ranks(op.local, 1, c["switch_sums"]) : 1);
  const double stream = sent_share(op.kind, op.local) * op.bytes / rate;
  const double extra = std::min(
      {stream * c["short_extra"] *
           by_ranks(op.local, c["short_four_ranks"], c["short_eight_ranks"]),
       c["medium_us"] + stream * c["medium_extra"],
       c["long_us"] + steps * c["long_step_us"] + c["pipeline_fill"] * square_root(stream)});
  const double slice = c["slice_us"] * std::min(op.bytes / op.local / c["slice_bytes"], 1.0);
  return {steps * c["step_us"] + slice, stream + extra};
}

/// A node's ranks share out its traffic. An all-reduce goes up and down a tree of nodes, and the
/// others along one ring through every rank.
constexpr stage ring_between_nodes(const collective_sizes& op, values c) {
  if (op.nodes == 1) return {};
  const double wait = op.kind == collective_kind::all_reduce
                          ? 2 * tree_depth(op.nodes) * c["network_step_us"]
                          : (op.nodes - 1) * (c["network_step_us"] + (op.local - 1) * c["step_us"]);
  const double sent = sent_share(op.kind, op.nodes) * op.bytes / op.adapters;
  return {c["network_us"] + wait, network_stream_us(sent / op.network, c)};
}

constexpr stage exchange_in_node(const collective_sizes& op, values c) {
  const double wait =
      c["exchange_us"] + (op.ranks - 1) * c["exchange_peer_us"] + handshake_us(op, c);
  if (op.local == 1) return {wait};
  const double rate = link_rate(op, c) * c["exchange_efficiency"] *
                      by_ranks(op.local, c["exchange_four_ranks"], c["exchange_eight_ranks"]);
  const double stream = op.bytes * (op.local - 1) / op.ranks / rate;
  return {wait, stream + std::min(stream * c["exchange_extra"], c["exchange_extra_us"])};
}

constexpr stage exchange_between_nodes(const collective_sizes& op, values c) {
  if (op.nodes == 1) return {};
  const double sent = op.bytes * (1 - op.adapters / op.ranks);
  return {c["network_us"] + c["network_step_us"],
          network_stream_us(sent / (op.network * c["network_exchange"]), c)};
}

/// A long message hides the wait.
constexpr stage send_in_node(const collective_sizes& op, values c) {
  const double wait = c["send_us"] + handshake_us(op, c);
  if (op.local == 1) return {wait};
  return {0, smooth_max(wait, op.bytes / (link_rate(op, c) * c["send_efficiency"]))};
}

constexpr stage send_between_nodes(const collective_sizes& op, values c) {
  if (op.nodes == 1) return {};
  const double efficiency = c.has_seen(kernel_feature::network_send)
                                ? c["network_send_efficiency"]
                                : c["network_efficiency"] * send_share;
  return {c["network_send_us"], op.bytes / (op.network * efficiency)};
}

/// Timings across nodes alone cannot tell a slow link from a slow network. The network is the
/// likelier, so the links within a node are then taken to work well.
constexpr double stream_in_node_us(double fitted_us, const collective_sizes& op, values c) {
  constexpr double sound_efficiency = 0.8;
  if (op.nodes == 1 || op.local == 1 || c.has_seen(kernel_feature::one_node)) return fitted_us;
  const double ideal_us = sent_share(op.kind, op.local) * op.bytes / op.link;
  return std::min(fitted_us, ideal_us / sound_efficiency);
}

constexpr kernel_time time(const kernel& work, const machine& gpu, values c) {
  const collective_sizes& op = work.collective;
  const auto of_stages = [&](const stage& near, const stage& far, const char* algorithm) {
    const double stream =
        smooth_max(stream_in_node_us(near.stream, op, c), far.stream, c["overlap"]);
    const double link = near.wait + far.wait + stream;
    const double memory = work.traffic() / gpu.bandwidth;
    return kernel_time{.busy = std::max(link, memory),
                       .memory = memory,
                       .fixed = c["fixed_us"],
                       .algorithm = algorithm,
                       .link = link};
  };
  const bool one_node = op.nodes == 1;
  const char* direct = one_node ? "direct, in one node" : "direct, across nodes";
  if (op.kind == collective_kind::send)
    return of_stages(send_in_node(op, c), send_between_nodes(op, c), direct);
  if (op.kind == collective_kind::all_to_all)
    return of_stages(exchange_in_node(op, c), exchange_between_nodes(op, c), direct);
  return of_stages(ring_in_node(op, c), ring_between_nodes(op, c),
                   one_node ? "ring, in one node" : "hierarchical, across nodes");
}

}  // namespace opcost::detail::latency::links
