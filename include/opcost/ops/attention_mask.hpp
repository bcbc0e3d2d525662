#pragma once

#include <cstdint>
#include <opcost/core/config.hpp>
#include <opcost/core/count.hpp>
#include <opcost/core/dim.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/core/status.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

enum class attention_mask : unsigned char {
  none,
  causal,               ///< For equal lengths, where the two alignments agree.
  causal_top_left,      ///< Query i sees keys 0 to i, as with PyTorch's `is_causal`.
  causal_bottom_right,  ///< The last query sees every key, as when decoding with a cache.
  sliding_window,       ///< Bottom-right, and `window` must be given.
};

OPCOST_HD constexpr const char* name_of(attention_mask mask) {
  switch (mask) {
    case attention_mask::none: return "none";
    case attention_mask::causal: return "causal";
    case attention_mask::causal_top_left: return "causal_top_left";
    case attention_mask::causal_bottom_right: return "causal_bottom_right";
    case attention_mask::sliding_window: return "sliding_window";
  }
  return nullptr;
}

/// Every mask is a band of the score matrix: query i sees key j if first <= j - i <= last.
struct attention_band {
  dim queries, keys;
  dim first, last;

  OPCOST_HD constexpr bool sees(dim query, dim key) const {
    return key - query >= first && key - query <= last;
  }

  /// The unmasked (query, key) pairs.
  OPCOST_HD constexpr count pairs() const { return pairs_up_to(last) - pairs_up_to(first - 1); }

  /// Keys that some query sees. A kernel need not read the others.
  OPCOST_HD constexpr dim visible_keys() const {
    if (queries == 0) return 0;
    const dim end = last >= keys - queries ? keys : queries + last;
    return detail::max(end - detail::max(first, 0), 0);
  }

 private:
  /// Pairs with j - i <= offset: a whole rectangle less a corner, or a corner alone.
  OPCOST_HD constexpr count pairs_up_to(dim offset) const {
    if (offset >= keys) return queries * keys;
    if (offset <= 0 - queries) return 0;
    // Row i holds min(i + offset + 1, keys) pairs where that is positive.
    return staircase(queries + offset) - staircase(offset);
  }

  /// The sum of min(x, keys) for x from 1 to `steps`.
  OPCOST_HD constexpr count staircase(dim steps) const {
    if (steps <= 0) return 0;
    const dim rising = detail::min(steps, keys);
    return rising * (count{rising} + 1) / 2 + (steps - rising) * keys;
  }
};

namespace detail {

/// What a mask leaves of one sequence's score matrix.
struct unmasked {
  count pairs;
  dim keys;           ///< Those that some query sees.
  dim most_keys;      ///< No query sees more.
  bool exact = true;  ///< False where the data decide.
};

/// A descriptor's mask: a band, which chunks, a choice of keys or a choice of blocks may thin out.
struct mask_form {
  attention_mask mask;
  dim window, lookahead;
  maybe<dim> chunk, top_k;
  maybe<double> density;

  OPCOST_HD constexpr status check() const {
    if (window < 0) return invalid("attention: window must not be negative");
    if (lookahead < 0) return invalid("attention: lookahead must not be negative");
    const bool stray = mask == attention_mask::none && (window > 0 || lookahead > 0);
    if (stray) return invalid("attention: window and lookahead need a causal or sliding mask");
    const bool unsized = mask == attention_mask::sliding_window && window == 0;
    if (unsized) return invalid("attention: the mask sliding_window needs a window of 1 or more");
    if (is_band()) return {};
    if (chunk.value_or(1) < 1) return invalid("attention: chunk must be at least 1");
    if (top_k.value_or(1) < 1) return invalid("attention: top_k must be at least 1");
    const bool is_share = density.value_or(1) > 0 && density.value_or(1) <= 1;
    if (!is_share) return invalid("attention: density must be above 0 and at most 1");
    const int kinds = (window > 0 ? 1 : 0) + (chunk ? 1 : 0) + (top_k ? 1 : 0) + (density ? 1 : 0);
    if (kinds > 1) return invalid("attention: give only one of window, chunk, top_k and density");
    if (chunk && lookahead > 0) return invalid("attention: chunk does not go with lookahead");
    return {};
  }

  OPCOST_HD constexpr status check_lengths(dim queries, dim keys, bool kv_write) const {
    if (kv_write && queries > keys) return invalid("attention: kv_write needs kv_len >= q_len");
    if (mask != attention_mask::causal || queries == keys) return {};
    return invalid("attention: unequal lengths need mask causal_top_left or causal_bottom_right");
  }

  OPCOST_HD constexpr bool is_band() const { return !chunk && !top_k && !density; }

  OPCOST_HD constexpr attention_band band(dim queries, dim keys) const {
    attention_band all{queries, keys, 0 - queries, keys};
    if (mask == attention_mask::none) return all;
    const dim diagonal = first_position(queries, keys);
    if (lookahead < keys - diagonal) all.last = diagonal + lookahead;
    if (window > 0 && window <= diagonal + queries) all.first = diagonal - window + 1;
    return all;
  }

  OPCOST_HD constexpr unmasked of(dim queries, dim keys) const {
    if (chunk) return in_chunks(queries, keys);
    const attention_band all = band(queries, keys);
    const dim visible = all.visible_keys();
    if (top_k && *top_k < visible) {
      // A query keeps as many keys as it would see if there were only `top_k`.
      const count pairs = attention_band{queries, *top_k, all.first, all.last}.pairs();
      return {pairs, keys_chosen(all, *top_k), *top_k, queries == 1};
    }
    if (density && *density < 1) {
      const dim most = share_of(visible).to_dim();
      return {share_of(all.pairs()), keys_chosen(all, most), most, false};
    }
    const bool narrow = window > 0 && window < visible - min(lookahead, visible);
    return {all.pairs(), visible, narrow ? window + lookahead : visible};
  }

 private:
  /// Where the first query stands among the keys.
  OPCOST_HD constexpr dim first_position(dim queries, dim keys) const {
    return mask == attention_mask::causal_top_left ? dim{0} : keys - queries;
  }

  /// The data decide which keys are chosen. This is the least that is read if one query keeps
  /// `most` and each keeps its own: those of one query in decoding, and all in a prefill.
  OPCOST_HD static constexpr dim keys_chosen(const attention_band& all, dim most) {
    return min(all.visible_keys(), max(most, all.queries));
  }

  /// `density` times `whole`, to the nearest integer.
  OPCOST_HD constexpr count share_of(count whole) const {
    const count fraction = static_cast<std::uint64_t>(*density * 0x1p64);
    const count half = 1ULL << 63U;
    return fraction * whole.high() + (fraction * whole.low() + half).high();
  }

  OPCOST_HD constexpr unmasked in_chunks(dim queries, dim keys) const {
    const dim first = max(first_position(queries, keys), 0);
    const dim end = first_position(queries, keys) + queries;
    const dim visible = end > first ? min(end, keys) - (first - first % *chunk) : dim{0};
    return {chunk_pairs_before(end, keys) - chunk_pairs_before(first, keys), visible,
            min(visible, *chunk)};
  }

  /// The pairs of queries at the positions from 0 up to `end`: whole chunks, and a part of one.
  OPCOST_HD constexpr count chunk_pairs_before(dim end, dim keys) const {
    const dim whole = min(end, keys) / *chunk;
    const dim done = (whole * *chunk).to_dim();
    return whole * pairs_in_chunk(*chunk, *chunk) +
           pairs_in_chunk(min(end - done, *chunk), min(keys - done, *chunk));
  }

  OPCOST_HD constexpr count pairs_in_chunk(dim queries, dim keys) const {
    if (mask == attention_mask::none) return queries * keys;
    return attention_band{queries, keys, 0 - queries, 0}.pairs();
  }
};

}  // namespace detail

}  // namespace opcost::inline OPCOST_ERROR_MODE
