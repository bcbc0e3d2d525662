#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/composite.hpp>
#include <opcost/ops/gradient.hpp>
#include <opcost/ops/op.hpp>
#include <type_traits>

namespace opcost::inline OPCOST_ERROR_MODE {

enum class collective_kind : unsigned char {
  all_reduce,
  all_gather,
  reduce_scatter,
  all_to_all,
  broadcast,
  reduce,  ///< To one rank: the backward pass of a broadcast.
  send,    ///< From one rank to one other.
};

OPCOST_HD constexpr const char* name_of(collective_kind kind) {
  switch (kind) {
    case collective_kind::all_reduce: return "all_reduce";
    case collective_kind::all_gather: return "all_gather";
    case collective_kind::reduce_scatter: return "reduce_scatter";
    case collective_kind::all_to_all: return "all_to_all";
    case collective_kind::broadcast: return "broadcast";
    case collective_kind::reduce: return "reduce";
    case collective_kind::send: return "send";
  }
  return nullptr;
}

/// One rank's part in an exchange among `ranks` devices. With one rank there is nothing to do.
/// Where a buffer does not divide by the ranks, figures are the mean over them, rounded up.
template <element T = dynamic>
struct collective {
  collective_kind kind;
  /// The larger buffer of one rank: the gathered result of an all-gather, the input of a
  /// reduce-scatter, and all that a rank holds in an all-to-all.
  opcost::bytes bytes;
  dim ranks = 2;
  /// The ranks are spread evenly over so many nodes, with only the network between them. A node
  /// is what a device's links join: a server, or a rack of GB200. Unset: as few as hold them.
  maybe<dim> nodes{};
  dtype_field<T> type{};

  static constexpr const char* name = "collective";
  static constexpr opcost::family family = opcost::family::collective;
  using dynamic_form = collective<>;

  static constexpr collective blank() { return {collective_kind{255}, detail::unset_bytes()}; }
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("kind", op.kind...);
    visit("bytes", op.bytes...);
    visit("ranks", op.ranks...);
    visit("nodes", op.nodes...);
    visit("type", op.type...);
  }

  OPCOST_HD constexpr status check() const {
    if (name_of(kind) == nullptr) return invalid("collective: set the kind, such as all_reduce");
    if (bytes.value > INT64_MAX) return invalid("collective: bytes must be below 2^63");
    if (ranks < 1 || ranks > 1 << 30) return invalid("collective: ranks must be from 1 to 2^30");
    if (kind == collective_kind::send && ranks > 2)
      return invalid("collective: a send is between 2 ranks");
    if (nodes && (*nodes < 1 || *nodes > ranks))
      return invalid("collective: nodes must be from 1 to ranks");
    if (!type.is_set()) return invalid("collective: set the element type");
    if (plain_size_of(type) != 0 && bytes.value % plain_size_of(type) != 0)
      return invalid("collective: bytes must be a whole number of elements");
    return {};
  }

  /// The traffic of a rank's own memory, and its share of the additions. `link_bytes` is apart.
  OPCOST_HD constexpr opcost::cost cost() const {
    if (ranks == 1) return {};
    const opcost::bytes own{(bytes.value + (ranks - 1)) / ranks};
    return {.flops = {adds() ? others_share(elements()) : 0},
            .read = kind == collective_kind::all_gather ? own : bytes,
            .written = kind == collective_kind::reduce_scatter ? own : bytes};
  }

  /// What the busiest rank sends, and receives, if ranks only pass messages to each other, as in a
  /// ring. Over the time, it is the "bus bandwidth" of nccl-tests.
  OPCOST_HD constexpr opcost::bytes link_bytes() const {
    if (kind == collective_kind::all_reduce) return {others_share(2 * bytes.value)};
    return least_link_bytes();
  }

  /// What must cross the busiest rank's links in one direction, even if a switch adds and copies.
  OPCOST_HD constexpr opcost::bytes least_link_bytes() const {
    return ranks == 1 || is_sharded() ? opcost::bytes{others_share(bytes.value)} : bytes;
  }

  /// Each rank owns one share of the buffer, which need not travel.
  OPCOST_HD constexpr bool is_sharded() const {
    return kind == collective_kind::all_gather || kind == collective_kind::reduce_scatter ||
           kind == collective_kind::all_to_all;
  }

  OPCOST_HD constexpr bool adds() const {
    return kind == collective_kind::all_reduce || kind == collective_kind::reduce_scatter ||
           kind == collective_kind::reduce;
  }

  /// Data flows the other way: what was copied is summed, and what was summed is copied.
  OPCOST_HD constexpr collective backward() const {
    collective reverse = *this;
    if (kind == collective_kind::all_gather) reverse.kind = collective_kind::reduce_scatter;
    if (kind == collective_kind::reduce_scatter) reverse.kind = collective_kind::all_gather;
    if (kind == collective_kind::broadcast) reverse.kind = collective_kind::reduce;
    if (kind == collective_kind::reduce) reverse.kind = collective_kind::broadcast;
    return reverse;
  }

  OPCOST_HD constexpr output_list outputs() const {
    const dim all = elements().to_dim();
    return {shape{kind == collective_kind::reduce_scatter ? ceil_div(all, ranks) : all}};
  }
  OPCOST_HD constexpr dtype compute_type() const { return type; }

  /// `all_reduce_1024B_8ranks`, and `_2nodes` if they are given.
  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text{name_of(kind)};
    text << "_" << bytes.value.to_dim() << "B_" << ranks << "ranks";
    return nodes && *nodes > 1 ? text << "_" << *nodes << "nodes" : text;
  }

 private:
  OPCOST_HD constexpr count others_share(count whole) const { return whole - whole / ranks; }

  OPCOST_HD constexpr count elements() const {
    constexpr int run = 1024;  // Whole blocks of any format, with their scales.
    return bytes.value * run / matrix_bytes(type, 1, run).value;
  }
};

namespace detail {

OPCOST_EITHER_SIDE
template <class Op, class Visit>
OPCOST_HD constexpr void visit_if_collective(const Op& part, Visit& visit) {
  if constexpr (requires { part.template get_if<collective<>>(); }) {
    if (const collective<>* held = part.template get_if<collective<>>()) visit(*held);
  } else if constexpr (requires {
                         requires std::is_same_v<typename Op::dynamic_form, collective<>>;
                       }) {
    visit(collective<>{part.kind, part.bytes, part.ranks, part.nodes, dtype{part.type}});
  }
}

}  // namespace detail

/// Calls `visit` with each `collective<>` among an operator's parts.
OPCOST_EITHER_SIDE
template <op Op, class Visit>
OPCOST_HD constexpr void for_each_collective(const Op& operation, Visit&& visit) {
  if constexpr (detail::may_have_parts<Op>) {
    opcost::for_each_part(operation,
                          [&](const auto& part) { detail::visit_if_collective(part, visit); });
  } else {
    detail::visit_if_collective(operation, visit);
  }
}

/// The `link_bytes` of all collectives in an operator.
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr bytes link_bytes_of(const Op& operation) {
  detail::require_valid(operation);
  bytes sum;
  for_each_collective(operation, [&](const collective<>& part) { sum += part.link_bytes(); });
  return sum;
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
