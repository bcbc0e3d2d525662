#pragma once

#include <algorithm>
#include <cstddef>
#include <opcost/latency/detail/arithmetic.hpp>
#include <opcost/latency/detail/kernel.hpp>

// What all latency formulas share. Times are in microseconds and rates per microsecond.

namespace opcost::detail::latency {

/// The device's limits for one kernel.
struct machine {
  double sms = 1;  ///< Multiprocessors, or threads on a CPU.
  double clock = 0;
  double peak = 0;         ///< For the kernel's type.
  double vector_peak = 0;  ///< f32, off the matrix units.
  double bandwidth = 0;
  double cache_bytes = 0;
  bool cold = true;
};

constexpr std::size_t position_of(const char* name, const latency_constant* declared,
                                  std::size_t count) {
  for (std::size_t position = 0; position < count; ++position) {
    if (__builtin_strcmp(declared[position].name, name) == 0) return position;
  }
  fail("the formula declares no constant of this name");
}

/// A fit's values of the `Declared` constants, by name: `c["fixed_us"]`. The compiler finds the
/// position, and refuses a name that is not declared.
template <const auto& Declared>
struct fitted_values {
  static_assert(Declared.size() <= kernel_fit::most_constants, "raise most_constants");

  struct name {
    std::size_t position = 0;
    double neutral = 0;

    consteval name(const char* text)
        : position(position_of(text, Declared.data(), Declared.size())),
          neutral(Declared[position].neutral.value_or(0)) {}
  };

  const double* stored;
  int version = 1;
  unsigned features = 0;

  /// Whether the fit's timings had this feature, and so could move the constants for it.
  constexpr bool has_seen(kernel_feature feature) const {
    return (features & bit_of(feature)) != 0;
  }

  constexpr double operator[](name constant) const {
    const double value = stored[constant.position];
    return constant.neutral != 0 && value == 0 ? constant.neutral : value;
  }
};

struct kernel_time {
  double busy = 0;  ///< Everything but `fixed`.
  double compute = 0;
  double memory = 0;
  double throttle = 1;
  double fixed = 0;          ///< The smallest call, launch included, as the timings were taken.
  double fixed_overlap = 1;  ///< `smooth_max` exponent between an eager launch and the kernel.
  int tile_m = 0;
  int tile_n = 0;
  double split = 1;
  double waves = 0;
  const char* algorithm = "";
  bool fewer_flops = false;  ///< Winograd: the roofline's FLOPs do not bind.
  double link = 0;
};

/// The share of the traffic that goes to DRAM. `fill` is the working set over what the cache keeps.
template <int Sharpness>
constexpr double miss_share(const machine& hardware, double fill) {
  return hardware.cold ? 1 : smooth_step<Sharpness>(fill);
}

/// The time to move `traffic`, of which DRAM serves the share that `fill` makes miss. Speeds are
/// relative to the datasheet's bandwidth.
constexpr double streaming_us(const machine& gpu, double traffic, double fill, double dram_speed,
                              double cache_speed) {
  const double missed = miss_share<4>(gpu, fill);
  return traffic / gpu.bandwidth * (missed / dram_speed + (1 - missed) / cache_speed);
}

/// The wait before DRAM streams at its full rate. Timings with a hot cache show it only for
/// kernels that outgrow the cache, so a small cold kernel waits for one round trip, no longer.
template <int Sharpness>
constexpr double dram_wait(const machine& hardware, double fill, double fitted_us) {
  constexpr double round_trip_us = 0.7;
  const double wait = fitted_us * smooth_step<Sharpness>(fill);
  return hardware.cold ? std::max(wait, std::min(fitted_us, round_trip_us)) : wait;
}

/// Waves that are paid for. Blocks do not finish together, so a last wave costs only `rounding`
/// of its idle part.
constexpr double paid_waves(double waves, double rounding) {
  return std::max(1.0, waves + rounding * (round_up(waves) - waves));
}

struct tile_shape {
  double m;
  double n;
  double per_m = 1 / m;  ///< Division would take most of a prediction's time.
  double per_n = 1 / n;

  constexpr double area() const { return m * n; }
  constexpr double edge() const { return m + n; }
  constexpr double covering(const gemm_sizes& sizes) const {
    return sizes.batch * round_up(sizes.m * per_m) * round_up(sizes.n * per_n);
  }
};

}  // namespace opcost::detail::latency
