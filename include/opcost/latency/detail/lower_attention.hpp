#pragma once

#include <algorithm>
#include <cstdint>
#include <opcost/latency/detail/arithmetic.hpp>
#include <opcost/latency/detail/kernel.hpp>
#include <opcost/ops/attention.hpp>
#include <opcost/ops/varlen_attention.hpp>

namespace opcost::detail::latency {

constexpr kernel_group phase_of(const attention<>& op, const attention_sizes& sizes) {
  if (op.shared_kv) return kernel_group::attention_latent;
  if (sizes.q_len <= sizes.most_decoded_queries()) return kernel_group::attention_decode;
  return sizes.masked ? kernel_group::attention_prefill : kernel_group::attention_encoder;
}

/// Queries that choose their own keys cannot share a block. Either each gathers its keys, as a
/// sequence that decodes, or a dense kernel runs and masks the rest; the one with less work serves.
constexpr void choose_keys(attention_sizes& sizes, const attention_band& band) {
  constexpr double block_rows = 128;
  const double dense_keys = band.pairs().to_double() / sizes.q_len;
  const double rows_per_query = std::min(sizes.q_heads / sizes.kv_heads, block_rows);
  if (sizes.mean_keys * std::min(block_rows / rows_per_query, sizes.q_len) < dense_keys) {
    sizes.batch *= sizes.q_len;
    sizes.q_len = 1;
    sizes.kv_len = sizes.most_keys;
  } else if (dense_keys > sizes.mean_keys) {
    sizes.mean_keys = dense_keys;
    sizes.most_keys = real(band.visible_keys());
  }
}

/// A batch with the totals `all`, as so many sequences with the lengths of `typical`.
constexpr void describe(kernel& work, const attention<>& typical, const attention_totals& all) {
  const attention<>& op = typical;
  const bool backward = work.has(kernel_feature::backward);
  const double queries = all.queries.to_double();
  const dtype stored = op.kv_type.value_or(op.type);
  const double position_elements =
      real(op.key_heads()) * (real(op.head_dim) + (op.shared_kv ? 0 : real(op.value_dim())));

  work.stored_type = stored;
  attention_sizes& sizes = work.attention;
  sizes = {.batch = queries / real(op.q_len),
           .q_heads = real(op.q_heads),
           .kv_heads = real(op.key_heads()),
           .q_len = real(op.q_len),
           .kv_len = real(op.keys()),
           .mean_keys = all.pairs.to_double() / queries,
           .most_keys = real(all.most_keys),
           .head_dim = real(op.head_dim),
           .v_dim = real(op.value_dim()),
           .masked = op.mask != attention_mask::none,
           .has_window = op.window > 0,
           .window_binds = op.window > 0 && op.window < op.keys(),
           .cache_bytes = all.visible_keys.to_double() * position_elements * element_bytes(stored)};
  if (op.kv_write && !backward) {
    const double per_element = element_bytes(op.out_type.value_or(op.type)) + element_bytes(stored);
    sizes.appended_bytes = std::min(queries * position_elements * per_element, work.traffic());
  }
  work.set(kernel_feature::cached_prefix, op.q_len > 1 && op.keys() != op.q_len);
  work.set(kernel_feature::sparse_mask, op.chunk || op.top_k || op.density);
  if (op.top_k) choose_keys(sizes, op.band());
  work.group = backward ? kernel_group::attention_backward : phase_of(op, sizes);
}

constexpr void describe(kernel& work, const attention<>& op) { describe(work, op, op.totals()); }

/// The typical sequence is the one that the average query belongs to.
constexpr void describe(kernel& work, const varlen_attention<>& op) {
  double queries = 0;
  double q_lens = 0;
  double kv_lens = 0;
  op.for_each_group([&](dim q_len, dim kv_len, dim times) {
    const double weight = real(times) * real(q_len);
    queries += weight;
    q_lens += weight * real(q_len);
    kv_lens += weight * real(kv_len);
  });
  const attention_totals all = op.totals();
  const auto mean = [queries](double sum, dim longest) {
    const double length = round_up(sum / queries);
    return length < real(longest) ? dim{static_cast<std::int64_t>(length)} : longest;
  };
  describe(work, op.with_lengths(1, mean(q_lens, all.longest_q), mean(kv_lens, all.longest_kv)),
           all);
  work.set(kernel_feature::uneven_lengths, all.queries != all.sequences * all.longest_q ||
                                               all.keys != all.sequences * all.longest_kv);
}

}  // namespace opcost::detail::latency
