#pragma once

#include <opcost/core/config.hpp>
#include <opcost/device/detail/fail_because.hpp>
#include <opcost/device/tile.hpp>
#include <opcost/ops/attention.hpp>
#include <opcost/ops/conv.hpp>
#include <opcost/ops/grouped_gemm.hpp>
#include <opcost/ops/product.hpp>
#include <opcost/ops/varlen_attention.hpp>

// What a tiling makes of an operator, on any device.

namespace opcost::inline OPCOST_ERROR_MODE {

namespace detail {

struct tiled_work {
  count tiles{};    ///< Of the output.
  count longest{};  ///< The most steps that one tile takes.
  flops useful{};
  flops padded{};  ///< Of whole tiles and whole steps.
  bytes read{};    ///< What the blocks load. They load nothing past an edge.
  bytes written{};
  count partial_sums{};  ///< What each part of a split hands to the reduction, over all tiles.

  // Of one block.
  bytes resident{};  ///< Stays in shared memory throughout.
  bytes stage{};
  count accumulators{};

  bool exact = true;

  /// More tiles for the same kernel.
  constexpr void add(const tiled_work& more) {
    tiles += more.tiles;
    longest = more.longest > longest ? more.longest : longest;
    useful += more.useful;
    padded += more.padded;
    read += more.read;
    written += more.written;
    partial_sums += more.partial_sums;
  }
};

/// A matrix that is loaded in pieces of `height` x `width`. Each piece brings its own scales.
constexpr bytes bytes_in_pieces(dtype type, dim rows, dim height, dim length, dim width) {
  const auto strip = [&](dim lines) {
    return length / width * matrix_bytes(type, lines, width) +
           matrix_bytes(type, lines, length % width);
  };
  return rows / height * strip(height) + strip(rows % height);
}

/// A batch dimension that the output lacks is summed over, and so lengthens each tile's loop.
constexpr tiled_work tiled(const product& work, const tiling& tile) {
  const dim down = ceil_div(work.m, tile.m);
  const dim across = ceil_div(work.n, tile.n);
  const count outputs = work.c_batch.elements();
  const count steps = work.batch() * ceil_div(work.k, tile.k);  // Over all outputs.

  bytes read = work.batch() * (across * bytes_in_pieces(work.a, work.m, tile.m, work.k, tile.k) +
                               down * bytes_in_pieces(work.b, work.n, tile.n, work.k, tile.k));
  if (work.bias) {
    // Along an axis that the bias is stretched over, each tile loads the same values again.
    const auto spans = [&](int axis) {
      return work.bias->has_axis(axis) && (*work.bias)[axis] != 1;
    };
    read += outputs * matrix_bytes(work.c, spans(-2) ? work.m : down, spans(-1) ? work.n : across);
  }
  const product step{.m = tile.m, .n = tile.n, .k = tile.k, .a = work.a, .b = work.b, .c = work.c};
  return {.tiles = outputs * down * across,
          .longest = outputs == 0 ? 0 : steps / outputs,
          .useful = work.cost().flops,
          .padded = steps * down * across * step.cost().flops,
          .read = read,
          .written = tensor_bytes(work.c, work.c_shape()),
          .partial_sums = work.c_shape().elements(),
          .stage = step.cost().read,
          .accumulators = tile.m * tile.n};
}

/// The descriptor does not hold each expert's rows, so the active experts share them evenly.
constexpr tiled_work tiled(const grouped_gemm<>& work, const tiling& tile) {
  const double expected = work.expected_active();
  const auto whole = static_cast<std::int64_t>(expected < 0x1p62 ? expected : 0x1p62);
  const dim active = max(whole + (expected - static_cast<double>(whole) >= 0.5 ? 1 : 0), 1);
  const auto experts = [&](dim number, dim rows) {
    const dim used = rows > 0 ? number : dim{0};
    return tiled(product{.m = rows,
                         .n = work.n,
                         .k = work.k,
                         .a_batch = used,
                         .b_batch = used,
                         .c_batch = used,
                         .a = work.a,
                         .b = work.b.value_or(work.a),
                         .c = work.c.value_or(work.a)},
                 tile);
  };
  const dim fuller = work.m % active;
  tiled_work all = experts(active - fuller, work.m / active);
  if (fuller > 0) all.add(experts(fuller, work.m / active + 1));
  // Every routing gives the same tiles if no expert can have more rows than one tile.
  const bool one_tile_each = min(work.m / work.top_k, work.m - active + 1) <= tile.m;
  all.exact = work.routing_is_known() && (active == work.top_k || one_tile_each);
  return all;
}

/// Positions by output channels, over the taps and input channels, for each group. A transposed
/// convolution has a row for each input position, and scatters its taps.
constexpr product implicit_gemm(const conv<>& work) {
  const count taps = work.kernel_dims().elements();
  const dim n = (work.c_out / work.groups * (work.transposed ? taps : 1)).to_dim();
  return {.m = (work.batch * (work.transposed ? work.input : work.output()).elements()).to_dim(),
          .n = n,
          .k = (work.c_in / work.groups * (work.transposed ? 1 : taps)).to_dim(),
          .a_batch = work.groups,
          .b_batch = work.groups,
          .c_batch = work.groups,
          .bias = work.bias ? maybe<shape>{shape{n}} : maybe<shape>{},
          .a = work.type,
          .b = work.weight_type.value_or(work.type),
          .c = work.out_type.value_or(work.type)};
}

constexpr product implicit_gemm(const conv_backward<>& work) {
  const bool one = work.grad_input != work.grad_weight && !work.wants_bias();
  if (!one) fail("plan_of: each gradient is a kernel; ask for grad_input or grad_weight alone");
  const product forward = implicit_gemm(work.forward);
  return work.grad_input ? forward.a_gradient() : forward.b_gradient();
}

/// The tiles of keys that the tiles of one head's queries visit.
struct key_visits {
  count all{};
  count of_short_tile{};  ///< Only the last tile of keys can be short.
  dim longest = 0;
};

/// `packed` heads take turns in the rows. Neighbouring queries see one unbroken range of keys.
constexpr key_visits key_visits_of(const attention<>& work, const tiling& tile, dim packed) {
  const attention_band band = work.band();
  const dim rows = (work.q_len * packed).to_dim();
  const dim offset = work.mask == attention_mask::causal_top_left ? dim{0} : band.keys - work.q_len;
  key_visits visits;
  for (dim row = 0; row < rows;) {
    const dim top = row / packed;
    row = row + min(tile.m, rows - row);
    const dim bottom = (row - 1) / packed;
    dim first = max(top + band.first, 0);
    dim last = min(bottom + band.last, band.keys - 1);
    if (work.chunk) {
      if (bottom + offset < 0) continue;
      const auto chunk_start = [&](dim position) { return position - position % *work.chunk; };
      first = chunk_start(max(top + offset, 0));
      last = min(last, chunk_start(bottom + offset) + (*work.chunk - 1));
    }
    if (first > last) continue;
    const dim visited = last / tile.n - first / tile.n + 1;
    visits.all += visited;
    if (last / tile.n == band.keys / tile.n) visits.of_short_tile += 1;
    visits.longest = max(visits.longest, visited);
  }
  return visits;
}

constexpr void require_few_query_tiles(count rows, const tiling& tile) {
  if (rows > (1 << 20) * tile.m) fail("plan_of: a head may have at most 2^20 tiles of queries");
}

/// As in FlashAttention: a block keeps its queries, and skips the tiles of keys that none sees.
constexpr tiled_work tiled(const attention<>& work, const tiling& tile) {
  if (work.kv_write) fail("plan_of: kv_write is a kernel of its own; plan attention without it");
  if (work.top_k || work.density) fail("plan_of: with top_k or density, the data choose the tiles");
  const dim packed = tile.pack_heads ? work.q_heads / work.key_heads() : 1;
  const count heads = work.batch * (work.q_heads / packed);
  const count rows = work.q_len * packed;
  require_few_query_tiles(rows, tile);
  const key_visits visits = key_visits_of(work, tile, packed);

  const auto kv_bytes = [&](dim keys, count key_size, count value_size) {
    const dtype type = work.kv_type.value_or(work.type);
    const bytes values = work.shared_kv ? bytes{} : matrix_bytes(type, keys, value_size);
    return matrix_bytes(type, keys, key_size) + values;
  };
  const bytes loaded =
      (visits.all - visits.of_short_tile) * kv_bytes(tile.n, work.head_dim, work.value_dim()) +
      visits.of_short_tile * kv_bytes(work.keys() % tile.n, work.head_dim, work.value_dim());
  const count head = ceil_div(work.head_dim, tile.k) * tile.k;
  const count value = ceil_div(work.value_dim(), tile.k) * tile.k;
  const cost whole = work.cost();
  return {.tiles = heads * ceil_div(rows.to_dim(), tile.m),
          .longest = heads == 0 ? dim{0} : visits.longest,
          .useful = whole.flops,
          .padded = {2 * heads * visits.all * tile.m * tile.n * (head + value)},
          .read = tile.split_k * tensor_bytes(work.type, work.q_shape()) + heads * loaded,
          .written = whole.written,
          .partial_sums = heads * rows * (work.value_dim() + 1),  // With each row's log-sum-exp.
          .resident = matrix_bytes(work.type, tile.m, head),
          .stage = kv_bytes(tile.n, head, value),
          .accumulators = tile.m * (value + tile.n)};  // The output, and one step's scores.
}

/// No tile spans two sequences.
template <element Q, element KV, element Out>
constexpr tiled_work tiled(const varlen_attention<Q, KV, Out>& work, const tiling& tile) {
  require_few_query_tiles(
      work.totals().queries * (tile.pack_heads ? work.q_heads / work.key_heads() : 1), tile);
  tiled_work all = tiled(to_dynamic(work.with_lengths(0, 0, 0)), tile);
  work.for_each_group([&](dim q_len, dim kv_len, dim times) {
    all.add(tiled(to_dynamic(work.with_lengths(times, q_len, kv_len)), tile));
  });
  return all;
}

template <op Op>
constexpr tiled_work tiled_work_of(const Op& work, const tiling& tile) {
  if (const maybe<product> form = product_of(work)) return tiled(*form, tile);
  if (const auto form = descriptor_if<grouped_gemm<>>(work)) return tiled(*form, tile);
  if (const auto form = descriptor_if<attention<>>(work)) return tiled(*form, tile);
  if (const auto form = descriptor_if<conv<>>(work)) return tiled(implicit_gemm(*form), tile);
  if (const auto form = descriptor_if<conv_backward<>>(work))
    return tiled(implicit_gemm(*form), tile);
  if constexpr (requires { work.template get_if<varlen_attention<>>(); }) {
    if (const auto* form = work.template get_if<varlen_attention<>>()) return tiled(*form, tile);
  }
  fail_because("plan_of: not one matrix product, convolution or forward attention", name_of(work));
}

template <element Q, element KV, element Out>
constexpr tiled_work tiled_work_of(const varlen_attention<Q, KV, Out>& work, const tiling& tile) {
  return tiled(work, tile);
}

}  // namespace detail

}  // namespace opcost::inline OPCOST_ERROR_MODE
