#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/count.hpp>
#include <opcost/core/dim.hpp>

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

}  // namespace opcost::inline OPCOST_ERROR_MODE
