#pragma once

#include <algorithm>
#include <cstdint>

namespace opcost::detail::latency {

struct attention_sizes {
  double batch = 0;
  double q_heads = 0;
  double kv_heads = 0;
  double q_len = 0;
  double kv_len = 0;
  double mean_keys = 0;  ///< Seen by the average query.
  double most_keys = 0;  ///< Seen by the query that sees most.
  double head_dim = 0;
  double v_dim = 0;
  bool masked = false;
  bool has_window = false;
  bool window_binds = false;  ///< The window is shorter than the keys.
  double cache_bytes = 0;     ///< Of the keys and values that some query sees.
  double appended_bytes = 0;  ///< Moved by the cache write; 0 without one.

  /// Speculative decoding runs on the decoding kernels too, with up to 16 draft tokens.
  constexpr double most_decoded_queries() const {
    return static_cast<double>(static_cast<std::int64_t>(std::clamp(kv_len / 8, 1.0, 16.0)));
  }
};

}  // namespace opcost::detail::latency
