#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <opcost/device/profile.hpp>
#include <opcost/latency/detail/formulas.hpp>
#include <span>

// Which fitted constants serve a kernel that was not timed on its device and in its type.
// Constants are efficiencies and per-clock rates, so the datasheet scales them.

namespace opcost::detail::latency {

inline constexpr double unrelated = std::numeric_limits<double>::infinity();

/// Places NVIDIA's architectures on a line, close together where libraries run the same kernels:
/// the consumer parts 8.6, 8.9 and 12.0 lie next to 8.0, and 9.0 and 10.0 lie apart.
inline double lineage_of(const device& target) {
  if (target.vendor == vendor::nvidia) {
    const auto& capability = target.compute_capability;
    if (capability == "9.0") return 8;
    if (capability == "8.0") return 5;
    if (capability == "8.6" || capability == "8.7") return 5.8;
    if (capability == "8.9") return 6;
    if (capability == "12.0" || capability == "12.1") return 6.4;
    if (capability == "10.0" || capability == "10.3" || capability == "11.0") return 10;
    if (capability == "7.5") return 3;
    if (capability == "7.0" || capability == "7.2") return 2.5;
    if (capability == "6.0") return 0;
    if (capability == "6.1") return 0.5;
  }
  // Any other processor goes by its size.
  const double half_precision = target.peaks.bf16.value_or(target.peaks.f16.value_or({})).tera();
  return half_precision > 600 ? 8.1 : 5.1;
}

/// Cards of about 70 W, which hold their datasheet clocks only for moments.
constexpr bool is_power_limited(const device& target) {
  return target.id == "t4" || target.id == "l4" || target.id == "p4";
}

constexpr bool same_device(const device& a, const device& b) {
  return a.bandwidth == b.bandwidth && a.sm_count == b.sm_count && a.id == b.id.c_str() &&
         a.peaks == b.peaks;
}

inline double device_distance(const device& target, double lineage, const device& donor) {
  if (same_device(target, donor)) return 0;
  const double ratio = donor.bandwidth.value_or({1}) / *target.bandwidth;
  const double bandwidth_gap = 1 - std::min(ratio, 1 / ratio);
  const bool power_differs = is_power_limited(donor) != is_power_limited(target);
  return 1 + std::abs(lineage - lineage_of(donor)) + 0.2 * bandwidth_gap + (power_differs ? 6 : 0);
}

constexpr double group_distance(kernel_group wanted, kernel_group fitted) {
  if (wanted == fitted) return 0;
  if (is_memory_bound(wanted)) return fitted == kernel_group::memory_bound ? 1 : unrelated;
  if (!is_attention(wanted) || !is_attention(fitted)) return unrelated;
  const bool decodes =
      wanted == kernel_group::attention_decode || fitted == kernel_group::attention_decode;
  return decodes ? 20 : 1;
}

constexpr bool runs_on_vector_units(dtype type) { return type == dtype::f32 || type == dtype::f64; }

constexpr double type_distance(dtype wanted, dtype fitted) {
  if (wanted == fitted) return 0;
  return format_of(wanted).bits == format_of(fitted).bits ? 0.1 : 0.4;
}

constexpr double kernel_distance(const kernel& work, kernel_group group, const kernel_fit& fit) {
  const double between_groups = group_distance(group, fit.group);
  if (between_groups == unrelated) return unrelated;
  const bool other_units =
      !is_memory_bound(group) && runs_on_vector_units(work.type) != runs_on_vector_units(fit.type);
  return between_groups + (other_units ? 30 : 0) + type_distance(work.type, fit.type) +
         type_distance(work.stored_type, fit.stored_type);
}

struct chosen_fit {
  const kernel_fit* fit = nullptr;  ///< Null if nothing related was ever timed.
  const device* fitted_on = nullptr;
  bool same_device = true;
};

/// The nearest of the device's `own` fits and, for a GPU, of those of the `donors`.
inline chosen_fit choose_fit(const kernel& work, const device& target,
                             std::span<const kernel_fit> own,
                             std::span<const profile* const> donors) {
  const kernel_group group = fit_group(work.group, target);
  chosen_fit best;
  double least = unrelated;
  for (const kernel_fit& fit : own) {
    const double distance = kernel_distance(work, group, fit);
    if (distance >= least) continue;
    best = {&fit, &target};
    least = distance;
    if (distance == 0) return best;
  }
  if (is_cpu(target)) return best;

  const double lineage = lineage_of(target);
  for (const profile* donor : donors) {
    maybe<double> between_devices;
    for (const kernel_fit& fit : donor->fits) {
      const double distance = kernel_distance(work, group, fit);
      if (distance >= least) continue;
      if (!between_devices) between_devices = device_distance(target, lineage, donor->device);
      if (distance + *between_devices >= least) continue;
      best = {&fit, &donor->device, *between_devices == 0};
      least = distance + *between_devices;
    }
  }
  return best;
}

}  // namespace opcost::detail::latency
