#pragma once

#include <algorithm>
#include <opcost/latency/detail/formulas.hpp>

// Decoding and the other phases of attention have their own constants, and no timing shows where a
// library changes from one kernel to the other. Left alone, the time would jump there.

namespace opcost::detail::latency {

/// The same call with only as many queries as the decoding kernels take.
constexpr kernel as_decoding(kernel work) {
  attention_sizes& sizes = work.attention;
  const double share = sizes.most_decoded_queries() / sizes.q_len;
  work.group = kernel_group::attention_decode;
  work.flops *= share;
  work.read = share * work.read + (1 - share) * std::min(sizes.cache_bytes, work.read);
  work.written *= share;
  sizes.appended_bytes *= share;
  sizes.q_len = sizes.most_decoded_queries();
  return work;
}

/// The time of a kernel that takes `own_us` by its `fit`. Attention to a cache starts from the
/// longest call that decodes, and reaches its own time at four times the queries. It stays above
/// that call while the cache is at least as long as the queries. `time_us` predicts another kernel.
template <class Time>
constexpr double joined_to_decoding(double own_us, const kernel& work, const kernel_fit& fit,
                                    const device& target, Time&& time_us) {
  const attention_sizes& sizes = work.attention;
  const bool prefills = work.group == kernel_group::attention_prefill ||
                        work.group == kernel_group::attention_encoder;
  if (!prefills || sizes.kv_len <= sizes.q_len || fit.version < 2 || is_cpu(target)) return own_us;
  const double decoding_us = time_us(as_decoding(work));
  const double way = std::min((1 - sizes.most_decoded_queries() / sizes.q_len) / 0.75, 1.0);
  if (own_us > decoding_us) return decoding_us + way * (own_us - decoding_us);
  return own_us + std::min(sizes.kv_len / sizes.q_len - 1, 1.0) * (decoding_us - own_us);
}

}  // namespace opcost::detail::latency
