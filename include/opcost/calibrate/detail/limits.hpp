#pragma once

#include <algorithm>
#include <opcost/calibrate/detail/quick_timer.hpp>
#include <opcost/calibrate/device_of.hpp>
#include <opcost/text/strings.hpp>

// A device's limits, found by running kernels on it.

namespace opcost::detail::sweeping {

/// Raises the rates to what one timing shows to be possible.
inline void raise_limits(device& reached, const timed_case& timed) {
  const any_op& op = timed.row.op;
  const cost work = op.cost();
  maybe<flop_rate>* peak =
      fitting::peak_slot(reached.peaks, op.compute_type().value_or(dtype::f32));
  if (is_contraction(op.family()) && !timed.row.fewer_flops && peak != nullptr) {
    *peak = std::max(peak->value_or({}), work.flops / timed.fastest);
  }
  if (timed.row.cache == cache_state::cold && work.traffic() >= 1_MiB) {
    reached.bandwidth = std::max(reached.bandwidth.value_or({}), work.traffic() / timed.fastest);
  }
}

/// Doubles a square product until it takes long, so that a slow type costs little time.
inline void probe_peak(quick_timer& timer, device& reached, dtype type) {
  for (std::int64_t side = timer.is_cpu() ? 64 : 512; side <= 8192; side *= 2) {
    const any_op product = format_of(type).bits <= 8
                               ? random_shapes::narrow_linear(side, side, side, type)
                               : linear<>{.m = side, .n = side, .k = side, .a = type};
    const std::optional<timed_case> timed = timer.time({product, cache_state::hot});
    if (!timed) return;
    raise_limits(reached, *timed);
    if (timed->fastest > call_budget(reached) / 4) return;
  }
}

inline any_op copy_of(bytes traffic) { return copy<f32>{{(traffic.value / 8).to_dim()}}; }

/// The largest working set that a repeated copy moves clearly faster than one from memory. On a
/// shared machine that is less than the system reports.
inline maybe<bytes> probe_cache(quick_timer& timer, bytes largest, byte_rate from_memory) {
  maybe<bytes> found;
  int misses = 0;
  for (bytes size = 256_KiB; size <= largest && misses < 2; size = 2 * size) {
    const std::optional<timed_case> timed = timer.time({copy_of(size), cache_state::hot});
    const bool cached = timed && (size / timed->fastest) / from_memory > 1.25;
    if (cached) found = size;
    misses = cached ? 0 : misses + 1;
  }
  return found;
}

/// The backend's device, with the rates that it reached in place of its datasheet's.
inline device probe_limits(quick_timer& timer) {
  device reached = timer.target();
  reached.peaks = {};
  reached.bandwidth = {};
  for (const dtype type : peak_types) {
    const peak_rates& listed = timer.target().peaks;
    const bool absent =
        listed.highest() ? !listed.matrix(type) : timer.is_cpu() && type == dtype::tf32;
    if (!absent) probe_peak(timer, reached, type);
  }
  if (const auto timed = timer.time({copy_of(timer.is_cpu() ? 32_MiB : 512_MiB)}))
    raise_limits(reached, *timed);
  if (!reached.bandwidth || !reached.peaks.highest()) {
    throw system_failure("the backend ran no product or no copy: " + join(timer.notes(), "; "));
  }
  // A GPU's driver knows the size exactly.
  if (timer.is_cpu() || !reached.cache) {
    const bytes largest = std::min(reached.cache.value_or(128_MiB), 256_MiB);
    if (const auto size = probe_cache(timer, largest, *reached.bandwidth)) reached.cache = size;
  }
  return reached;
}

/// A datasheet's figure stands. Any other is the best rate seen and a little more, since a bound
/// should also hold for the next run.
inline device limits_from(const device& listed, const device& reached) {
  constexpr double headroom = 1.05;
  device limits = listed;
  const auto fill_in = [](const char* /*key*/, auto& limit, const auto& seen) {
    using rate_type = typename std::remove_reference_t<decltype(limit)>::value_type;
    if (!limit && seen) limit = rate_type{fitting::to_four_digits(headroom * seen->per_second)};
  };
  peak_rates::fields(fill_in, limits.peaks, reached.peaks);
  fill_in("", limits.bandwidth, reached.bandwidth);
  limits.cache = reached.cache;
  if (limits != listed) limits.source = "measured by opcost calibrate";
  return limits;
}

}  // namespace opcost::detail::sweeping
