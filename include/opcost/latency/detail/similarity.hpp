#pragma once

#include <algorithm>
#include <array>
#include <opcost/device/device.hpp>

// What makes two GPUs alike, as far as their kernels go.

namespace opcost::detail::latency {

/// 90 for "9.0", and 0 for what is not NVIDIA's.
constexpr unsigned capability_of(const device& target) {
  if (target.vendor != vendor::nvidia) return 0;
  unsigned number = 0;
  for (const char* digit = target.compute_capability.c_str(); *digit != '\0'; ++digit) {
    if (*digit != '.') number = 10 * number + static_cast<unsigned>(*digit - '0');
  }
  return number;
}

struct architecture {
  unsigned capability;
  int position;
};

/// NVIDIA's architectures on a line, close together where libraries run the same kernels: the
/// consumer parts 8.6, 8.9 and 12.0 lie next to 8.0, and 9.0 and 10.0 lie apart.
inline constexpr auto architectures = std::to_array<architecture>({
    {60, 0},
    {61, 5},
    {70, 25},
    {72, 25},
    {75, 30},
    {80, 50},
    {86, 58},
    {87, 58},
    {89, 60},
    {120, 64},
    {121, 64},
    {90, 80},
    {100, 100},
    {103, 100},
    {110, 100},
});

/// Any other GPU goes by its size: next to 9.0 above 600 TFLOP/s, otherwise next to 8.0.
constexpr int architecture_of(const device& target) {
  const unsigned capability = capability_of(target);
  for (const architecture& known : architectures) {
    if (known.capability == capability) return known.position;
  }
  return target.peaks.bf16.value_or(target.peaks.f16.value_or({})).tera() > 600 ? 81 : 51;
}

/// Cards of about 70 W, which hold their datasheet clocks only for moments.
constexpr bool is_power_limited(const device& target) {
  return target.id == "t4" || target.id == "l4" || target.id == "p4";
}

/// How much longer a kernel takes beside a collective, which holds some SMs and loads the memory.
/// Two A100 traces show 1.0 to 2.4 times, and one of an MI300X shows no slowdown.
constexpr double collective_slowdown(const device& target) {
  return target.vendor == vendor::nvidia ? 1.5 : 1;
}

/// A stored profile may lack a peak that the datasheet has gained since.
constexpr bool same_device(const device& a, const device& b) {
  if (a.bandwidth != b.bandwidth || a.sm_count != b.sm_count || !(a.id == b.id.c_str()))
    return false;
  bool same = true;
  const auto compare = [&same](const char* /*key*/, const auto& one, const auto& other) {
    same = same && (!one || !other || one == other);
  };
  peak_rates::fields(compare, a.peaks, b.peaks);
  return same;
}

/// As a share of the larger.
constexpr double bandwidth_gap(const device& a, const device& b) {
  const double first = a.bandwidth.value_or({1}).per_second;
  const double second = b.bandwidth.value_or({1}).per_second;
  return 1 - std::min(first, second) / std::max(first, second);
}

}  // namespace opcost::detail::latency
