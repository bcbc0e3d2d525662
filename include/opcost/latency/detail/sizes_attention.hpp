#pragma once

namespace opcost::detail::latency {

struct attention_sizes {
  double batch = 0;
  double q_heads = 0;
  double kv_heads = 0;
  double q_len = 0;
  double kv_len = 0;
  double visible_keys = 0;  ///< Seen by some query.
  double mean_keys = 0;     ///< Seen by the average query.
  double most_keys = 0;     ///< Seen by the query that sees most.
  double head_dim = 0;
  double v_dim = 0;
  bool masked = false;
  bool has_window = false;
  bool window_binds = false;  ///< The window is shorter than the keys.
  double appended_bytes = 0;  ///< Moved by the cache write; 0 without one.
};

}  // namespace opcost::detail::latency
