#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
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
};

/// For x above 0; `std::ceil` is a library call on baseline x86-64. The slack forgives a rounded
/// quotient.
inline double round_up(double x) {
  if (x >= 1e11) return x;
  return static_cast<double>(static_cast<std::int64_t>(x * (1 - 1e-12)) + 1);
}

inline double round_up(double x, double step) { return round_up(x / step) * step; }

/// In single precision, which is twice as fast.
inline double rough_power(double base, double exponent) {
  return std::pow(static_cast<float>(base), static_cast<float>(exponent));
}

/// The p-norm: the sum at p = 1, the maximum as p grows.
inline double smooth_max(double a, double b, double p) {
  const double larger = std::max(a, b);
  if (50 * std::min(a, b) <= larger && p >= 3) return larger;  // Within 3 parts in a million.
  if (larger <= 0) return 0;
  return larger * rough_power(1 + rough_power(std::min(a, b) / larger, p), 1 / p);
}

inline double smooth_max(double a, double b) { return std::sqrt(a * a + b * b); }

/// Rises from 0 to 1 as x^Power / (1 + x^Power), for a power of two.
template <int Power>
double smooth_step(double x) {
  x = std::min(x, 1e6);
  for (int power = 1; power < Power; power *= 2) x *= x;
  return x / (1 + x);
}

/// The share of the traffic that goes to DRAM. `fill` is the working set over what the cache keeps.
template <int Sharpness>
double miss_share(const machine& hardware, double fill) {
  return hardware.cold ? 1 : smooth_step<Sharpness>(fill);
}

/// The wait before DRAM streams at its full rate. Timings with a hot cache show it only for
/// kernels that outgrow the cache, so a small cold kernel waits for one round trip, no longer.
template <int Sharpness>
double dram_wait(const machine& hardware, double fill, double fitted_us) {
  constexpr double round_trip_us = 0.7;
  const double wait = fitted_us * smooth_step<Sharpness>(fill);
  return hardware.cold ? std::max(wait, std::min(fitted_us, round_trip_us)) : wait;
}

/// Waves that are paid for. Blocks do not finish together, so a last wave costs only `rounding`
/// of its idle part.
inline double paid_waves(double waves, double rounding) {
  return std::max(1.0, waves + rounding * (round_up(waves) - waves));
}

struct tile_shape {
  double m;
  double n;
  double per_m = 1 / m;  ///< Division would take most of a prediction's time.
  double per_n = 1 / n;

  double area() const { return m * n; }
  double edge() const { return m + n; }
  double covering(const gemm_sizes& sizes) const {
    return sizes.batch * round_up(sizes.m * per_m) * round_up(sizes.n * per_n);
  }
};

}  // namespace opcost::detail::latency
