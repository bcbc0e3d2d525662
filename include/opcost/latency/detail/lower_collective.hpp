#pragma once

#include <opcost/device/link_bound.hpp>
#include <opcost/latency/detail/formula.hpp>

namespace opcost::detail::latency {

constexpr kernel_feature feature_of(collective_kind kind) {
  switch (kind) {
    case collective_kind::all_reduce: return kernel_feature::all_reduce;
    case collective_kind::all_gather:
    case collective_kind::reduce_scatter: return kernel_feature::gather_or_scatter;
    case collective_kind::all_to_all: return kernel_feature::all_to_all;
    case collective_kind::broadcast:
    case collective_kind::reduce: return kernel_feature::rooted;
    case collective_kind::send: return kernel_feature::send;
  }
  fail("no such collective_kind");
}

/// Arithmetic and memory hide behind the links, so a collective needs neither to be known.
constexpr machine machine_on_links(const device& target, maybe<flop_rate> peak, cache_state cache) {
  const auto per_us = [](auto limit) {
    constexpr double unlimited = 1e30;
    return limit && limit->per_second > 0 ? limit->per_second / 1e6 : unlimited;
  };
  return {.peak = per_us(peak),
          .bandwidth = per_us(target.bandwidth),
          .cold = cache == cache_state::cold};
}

/// Links carry bytes, so one fit serves every element type.
constexpr kernel kernel_of(const collective<>& op, const placement& where, const cost& counted) {
  kernel work{.group = kernel_group::collective,
              .type = dtype::u8,
              .stored_type = dtype::u8,
              .flops = counted.flops.to_double(),
              .read = counted.read.to_double(),
              .written = counted.written.to_double()};
  work.collective = {.kind = op.kind,
                     .bytes = op.bytes.to_double(),
                     .ranks = real(op.ranks),
                     .nodes = where.nodes,
                     .local = where.most_local,
                     .link = where.link / 1e6,
                     .network = where.network / 1e6,
                     .adapters = where.fewest_local,
                     .bound_us = least_link_time(op, where).us()};
  const bool sends = op.kind == collective_kind::send;
  work.set(feature_of(op.kind));
  work.set(sends ? kernel_feature::network_send : kernel_feature::network_group, where.nodes > 1);
  work.set(kernel_feature::one_node, where.nodes == 1);
  work.set(kernel_feature::many_ranks, where.most_local > 8);
  work.set(kernel_feature::many_nodes, where.nodes > 2);
  return work;
}

}  // namespace opcost::detail::latency
