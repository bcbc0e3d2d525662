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

/// 90 for "9.0".
constexpr unsigned capability_of(const device& target) {
  unsigned number = 0;
  for (const char* digit = target.compute_capability.c_str(); *digit != '\0'; ++digit) {
    if (*digit != '.') number = 10 * number + static_cast<unsigned>(*digit - '0');
  }
  return number;
}

/// Places NVIDIA's architectures on a line, close together where libraries run the same kernels:
/// the consumer parts 8.6, 8.9 and 12.0 lie next to 8.0, and 9.0 and 10.0 lie apart.
constexpr double lineage_of(const device& target) {
  switch (target.vendor == vendor::nvidia ? capability_of(target) : 0) {
    case 60: return 0;
    case 61: return 0.5;
    case 70:
    case 72: return 2.5;
    case 75: return 3;
    case 80: return 5;
    case 86:
    case 87: return 5.8;
    case 89: return 6;
    case 120:
    case 121: return 6.4;
    case 90: return 8;
    case 100:
    case 103:
    case 110: return 10;
    default: break;
  }
  // Any other processor goes by its size.
  const double half_precision = target.peaks.bf16.value_or(target.peaks.f16.value_or({})).tera();
  return half_precision > 600 ? 8.1 : 5.1;
}

/// Cards of about 70 W, which hold their datasheet clocks only for moments.
constexpr bool is_power_limited(const device& target) {
  return target.id.size() == 2 && (target.id == "t4" || target.id == "l4" || target.id == "p4");
}

constexpr bool same_device(const device& a, const device& b) {
  return a.bandwidth == b.bandwidth && a.sm_count == b.sm_count && a.id == b.id.c_str() &&
         a.peaks == b.peaks;
}

/// What borrowing compares between two devices, worked out once.
struct kinship {
  double lineage;
  double bandwidth;
  bool power_limited;

  constexpr explicit kinship(const device& target)
      : lineage(lineage_of(target)),
        bandwidth(target.bandwidth.value_or({1}).per_second),
        power_limited(is_power_limited(target)) {}
};

/// A measured device, whose constants others may borrow.
struct donor {
  const profile* fitted;
  kinship traits;

  constexpr donor(const profile* measured) : fitted(measured), traits(measured->device) {}
};

inline double device_distance(const device& target, const kinship& traits, const donor& lender) {
  const kinship& other = lender.traits;
  if (traits.bandwidth == other.bandwidth && same_device(target, lender.fitted->device)) return 0;
  const double bandwidth_gap =
      std::abs(traits.bandwidth - other.bandwidth) / std::max(traits.bandwidth, other.bandwidth);
  return 1 + std::abs(traits.lineage - other.lineage) + 0.2 * bandwidth_gap +
         (traits.power_limited != other.power_limited ? 6 : 0);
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
  return element_bits(wanted) == element_bits(fitted) ? 0.1 : 0.4;
}

constexpr double type_distance(const kernel& work, kernel_group group, const kernel_fit& fit) {
  const bool other_units =
      !is_memory_bound(group) && runs_on_vector_units(work.type) != runs_on_vector_units(fit.type);
  return (other_units ? 30 : 0) + type_distance(work.type, fit.type) +
         type_distance(work.stored_type, fit.stored_type);
}

struct chosen_fit {
  const kernel_fit* fit = nullptr;  ///< Null if nothing related was ever timed.
  const device* fitted_on = nullptr;
  bool same_device = true;
};

/// The nearest of the device's `own` fits and, for a GPU, of those of the `donors`.
inline chosen_fit choose_fit(const kernel& work, const device& target,
                             std::span<const kernel_fit> own, std::span<const donor> donors) {
  const kernel_group group = fit_group(work.group, target);
  chosen_fit best;
  double least = unrelated;
  const auto consider = [&](const auto& fits, const device& fitted_on, double between_devices) {
    if (between_devices >= least) return;
    for (const kernel_fit& fit : fits) {
      const double apart = between_devices + group_distance(group, fit.group);
      if (apart >= least) continue;
      const double distance = apart + type_distance(work, group, fit);
      if (distance >= least) continue;
      best = {&fit, &fitted_on, between_devices == 0};
      least = distance;
    }
  };
  consider(own, target, 0);
  if (least == 0 || is_cpu(target)) return best;

  // Siblings go first, because they usually rule out all the others unseen.
  const kinship traits{target};
  const auto gap = [&traits](const donor& lender) {
    return std::abs(traits.lineage - lender.traits.lineage);
  };
  const auto ask = [&](const donor& lender) {
    consider(lender.fitted->fits, lender.fitted->device, device_distance(target, traits, lender));
  };
  for (const donor& lender : donors) {
    if (gap(lender) == 0) ask(lender);
  }
  for (const donor& lender : donors) {
    if (1 + gap(lender) < least && gap(lender) != 0) ask(lender);
  }
  return best;
}

}  // namespace opcost::detail::latency
