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
    resident = more.resident;
    stage = more.stage;
    accumulators = more.accumulators;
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
  if (tile.pack_heads) fail("plan_of: pack_heads is for attention");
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
/// convolution has a row for each input position, and columns for each tap.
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

/// `spread` hands each row's taps to positions in `extent`. A kernel gathers them instead:
/// positions a stride apart meet the same taps, and so are one product.
constexpr tiled_work gathered(const product& spread, const conv<>& work, const shape& extent,
                              const tiling& tile) {
  const shape kernel = work.kernel_dims();
  const shape stride = per_axis(work.stride, extent);
  const shape padding = per_axis(work.padding, extent);
  const shape dilation = per_axis(work.dilation, extent);
  if (stride.elements() > 4096) fail("plan_of: the strides must multiply to at most 4096");
  product part = spread;
  part.n = (spread.n / kernel.elements()).to_dim();
  if (part.bias) part.bias = shape{part.n};
  tiled_work all;
  for (int phase = 0; phase < stride.elements(); ++phase) {
    count positions = work.batch;
    count taps = 1;
    dim rest = phase;
    for (int axis = 0; axis < extent.rank(); rest = rest / stride[axis++]) {
      const dim step = stride[axis];
      const dim first = rest % step;
      const auto from = [step](dim start, dim end) { return ceil_div(max(end - start, 0), step); };
      count met;
      // Plain integers, because this loop may run the square of the stride times.
      const std::int64_t period = step;
      const std::int64_t gap = dilation[axis] % step;
      const std::int64_t sought = (first + padding[axis] % step) % step;
      for (std::int64_t tap = 0; tap < period; ++tap) {
        if (tap * gap % period == sought) met += from(tap, kernel[axis]);
      }
      positions *= from(first, extent[axis]);
      taps *= met;
    }
    part.m = positions.to_dim();
    part.k = (taps * spread.k).to_dim();
    all.add(tiled(part, tile));
  }
  return all;
}

constexpr tiled_work tiled(const conv<>& work, const tiling& tile) {
  const product form = implicit_gemm(work);
  return work.transposed ? gathered(form, work, work.output(), tile) : tiled(form, tile);
}

constexpr tiled_work tiled(const conv_backward<>& work, const tiling& tile) {
  const bool one = work.grad_input != work.grad_weight && !work.wants_bias();
  if (!one) fail("plan_of: each gradient is a kernel; ask for grad_input or grad_weight alone");
  const product forward = implicit_gemm(work.forward);
  if (work.grad_weight) return tiled(forward.b_gradient(), tile);
  if (work.forward.transposed) return tiled(forward.a_gradient(), tile);
  return gathered(forward.a_gradient(), work.forward, work.forward.input, tile);
}

/// The tiles of keys that the tiles of one head's queries visit.
struct key_visits {
  count all{};
  count of_short_tile{};  ///< Only the last tile of keys can be short.
  count rows{};           ///< The queries of all visits.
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
    const dim height = min(tile.m, rows - row);
    row = row + height;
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
    visits.rows += visited * height;
    if (last / tile.n == band.keys / tile.n) visits.of_short_tile += 1;
    visits.longest = max(visits.longest, visited);
  }
  return visits;
}

constexpr void require_few_query_tiles(count rows, const tiling& tile) {
  if (rows > (1 << 20) * tile.m) fail("plan_of: a head may have at most 2^20 tiles of queries");
}

/// The tiles that attention's two passes share. Wholly masked ones are skipped.
struct attention_tiles {
  attention<> work;
  count heads;        ///< Of all sequences. Packed heads count as one.
  count rows;         ///< Of one of those.
  count head, value;  ///< Padded.
  key_visits visits{};

  static constexpr attention_tiles of(const attention<>& work, const tiling& tile) {
    if (work.top_k || work.density) fail("plan_of: with top_k or density, the data choose tiles");
    const dim packed = tile.pack_heads ? work.q_heads / work.key_heads() : 1;
    require_few_query_tiles(work.q_len * packed, tile);
    return {work,
            work.batch * (work.q_heads / packed),
            work.q_len * packed,
            ceil_div(work.head_dim, tile.k) * tile.k,
            ceil_div(work.value_dim(), tile.k) * tile.k,
            key_visits_of(work, tile, packed)};
  }

  constexpr dtype cache_type() const { return work.kv_type.value_or(work.type); }
  constexpr bytes kv_bytes(dtype as, dim keys, count key_size, count value_size) const {
    const bytes values = work.shared_kv ? bytes{} : matrix_bytes(as, keys, value_size);
    return matrix_bytes(as, keys, key_size) + values;
  }
  constexpr bytes kv_bytes(dtype as, dim keys) const {
    return kv_bytes(as, keys, work.head_dim, work.value_dim());
  }
};

/// As in FlashAttention: a block keeps its queries, and steps through the keys.
constexpr tiled_work tiled(const attention<>& work, const tiling& tile) {
  if (work.kv_write) fail("plan_of: kv_write is a kernel of its own; plan attention without it");
  const auto all = attention_tiles::of(work, tile);
  const key_visits& visits = all.visits;
  const dtype cache = all.cache_type();
  const bytes loaded = (visits.all - visits.of_short_tile) * all.kv_bytes(cache, tile.n) +
                       visits.of_short_tile * all.kv_bytes(cache, work.keys() % tile.n);
  const cost whole = work.cost();
  return {.tiles = all.heads * ceil_div(all.rows.to_dim(), tile.m),
          .longest = all.heads == 0 ? dim{0} : visits.longest,
          .useful = whole.flops,
          .padded = {2 * all.heads * visits.all * tile.m * tile.n * (all.head + all.value)},
          .read = tile.split_k * tensor_bytes(work.type, work.q_shape()) + all.heads * loaded,
          .written = whole.written,
          .partial_sums = all.heads * all.rows * (work.value_dim() + 1),  // With the log-sum-exp.
          .resident = matrix_bytes(work.type, tile.m, all.head),
          .stage = all.kv_bytes(cache, tile.n, all.head, all.value),
          .accumulators = tile.m * (all.value + tile.n)};  // The output, and one step's scores.
}

/// As in FlashAttention 2: a block keeps its keys and values. A step loads queries, their outputs'
/// gradients and two sums for each, and adds to the queries' gradients.
constexpr tiled_work tiled(const attention_backward<>& pass, const tiling& tile) {
  if (tile.split_k > 1) fail("plan_of: attention's backward pass has no split_k");
  const attention<>& work = pass.forward;
  const auto all = attention_tiles::of(work, tile);
  const dtype cache = all.cache_type();
  const dtype out = work.out_type.value_or(work.type);
  const dtype sum = accumulator_of(work.type);
  const auto step_bytes = [&](count rows, count head, count value) {
    return matrix_bytes(work.type, rows, head) + matrix_bytes(out, rows, value) +
           matrix_bytes(sum, rows, 2);
  };
  const count rows = all.visits.rows;
  return {
      .tiles = all.heads * ceil_div(work.keys(), tile.n),
      .useful = pass.cost().flops,
      .padded = {2 * all.heads * all.visits.all * tile.m * tile.n * (3 * all.head + 2 * all.value)},
      .read = all.heads * (all.kv_bytes(cache, work.keys()) +
                           step_bytes(rows, work.head_dim, work.value_dim())),
      .written = all.heads * (all.kv_bytes(gradient_type(cache, out), work.keys()) +
                              matrix_bytes(sum, rows, work.head_dim)),
      .resident = all.kv_bytes(cache, tile.n, all.head, all.value),
      .stage = step_bytes(tile.m, all.head, all.value),
      // The gradients of the keys and values, and one step's scores with their gradients.
      .accumulators = tile.n * (all.head + (work.shared_kv ? 0 : all.value) + 2 * tile.m)};
}

/// No tile spans two sequences.
template <element Q, element KV, element Out>
constexpr tiled_work tiled(const varlen_attention<Q, KV, Out>& work, const tiling& tile,
                           bool is_backward) {
  require_few_query_tiles(
      work.totals().queries * (tile.pack_heads ? work.q_heads / work.key_heads() : 1), tile);
  tiled_work all;
  const auto add = [&](dim q_len, dim kv_len, dim times) {
    const attention<> equal = to_dynamic(work.with_lengths(times, q_len, kv_len));
    all.add(is_backward ? tiled(attention_backward<>{equal}, tile) : tiled(equal, tile));
  };
  add(0, 0, 0);  // An empty batch too has a block's sizes.
  work.for_each_group(add);
  return all;
}

template <op Op>
constexpr tiled_work tiled_work_of(const Op& work, const tiling& tile) {
  if (const maybe<product> form = product_of(work)) return tiled(*form, tile);
  if (const auto form = descriptor_if<grouped_gemm<>>(work)) return tiled(*form, tile);
  if (const auto form = descriptor_if<attention<>>(work)) return tiled(*form, tile);
  if (const auto form = descriptor_if<attention_backward<>>(work)) return tiled(*form, tile);
  if (const auto form = descriptor_if<conv<>>(work)) return tiled(*form, tile);
  if (const auto form = descriptor_if<conv_backward<>>(work)) return tiled(*form, tile);
  if constexpr (requires { work.template get_if<varlen_attention<>>(); }) {
    if (const auto* form = work.template get_if<varlen_attention<>>())
      return tiled(*form, tile, false);
    if (const auto* form = work.template get_if<varlen_attention_backward<>>())
      return tiled(form->forward, tile, true);
  }
  fail_because("plan_of: not one matrix product, convolution or attention", name_of(work));
}

template <element Q, element KV, element Out>
constexpr tiled_work tiled_work_of(const varlen_attention<Q, KV, Out>& work, const tiling& tile) {
  return tiled(work, tile, false);
}

template <element Q, element KV, element Out>
constexpr tiled_work tiled_work_of(const varlen_attention_backward<Q, KV, Out>& work,
                                   const tiling& tile) {
  return tiled(work.forward, tile, true);
}

}  // namespace detail

}  // namespace opcost::inline OPCOST_ERROR_MODE
