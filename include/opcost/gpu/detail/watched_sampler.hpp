#pragma once

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <opcost/gpu/detail/device_info.hpp>
#include <opcost/gpu/detail/nvml.hpp>
#include <opcost/measure/sampling.hpp>
#include <opcost/measure/timing.hpp>
#include <string>
#include <vector>

namespace opcost::gpu::detail {

struct throttle_reason {
  std::uint64_t bits;  ///< Of nvmlClocksEventReasons.
  const char* name;
  bool is_fault;  ///< It spoils a sample whatever the clock reads.
};

/// Left out: an idle GPU, and clocks that someone has set. A large gemm normally runs at the cap.
inline constexpr throttle_reason throttle_reasons[]{
    {0x04, "power cap", false},  {0x08, "hardware slowdown", true},
    {0x10, "sync boost", false}, {0x20 | 0x40, "thermal slowdown", true},
    {0x80, "power brake", true},
};

inline std::string throttle_names(std::uint64_t bits) {
  std::string names;
  for (const throttle_reason& reason : throttle_reasons) {
    if ((bits & reason.bits) != 0) opcost::detail::add_to_list(names, reason.name);
  }
  return names;
}

/// Takes the samples of one timing on the current GPU, asks NVML about it between them, and takes
/// throttled ones again. Make it before the warm-up, because the GPU idles while NVML starts.
class watched_sampler {
 public:
  watched_sampler() : gpu_(current_ordinal()), normal_mhz_(gpu_.normal_sm_clock_mhz()) {}

  timing take_samples(const batch_timer& run, std::int64_t calls_per_sample,
                      const timing_options& options) {
    if (!gpu_.found()) return opcost::detail::take_samples(run, calls_per_sample, options);
    const batch_timer watched = [&](std::int64_t calls) {
      return next_sample(run, calls, options.time_limit / 2.0);
    };
    timing result = opcost::detail::take_samples(watched, calls_per_sample, options);
    report_to(result);
    return result;
  }

 private:
  /// A query can take longer than a short sample, so such samples share a reading.
  static constexpr duration reading_interval = 10_ms;
  static constexpr double lowest_share_of_clock = 0.75;

  struct reading {
    maybe<double> sm_mhz{};
    /// Throttling of this kind is worth so many discarded samples. 0: the GPU is not throttled.
    std::size_t retries = 0;
  };

  reading read() {
    const std::uint64_t bits = gpu_.clock_reasons();
    const maybe<double> mhz = gpu_.sm_clock_mhz();
    reasons_seen_ |= bits;
    const bool slow = mhz && normal_mhz_ && *mhz < lowest_share_of_clock * *normal_mhz_;
    reading now{mhz};
    for (const throttle_reason& reason : throttle_reasons) {
      if ((bits & reason.bits) == 0) continue;
      if (reason.is_fault) return {mhz, 3};
      // A cap that outlasts one pause is the card's steady state, as on a T4 or an L4.
      if (slow) now.retries = 1;
    }
    return now;
  }

  duration next_sample(const batch_timer& run, std::int64_t calls, duration most_lost) {
    for (;;) {
      const duration sample = run(calls);
      since_reading_ += sample;
      if (since_reading_ >= reading_interval) {
        latest_ = read();
        since_reading_ = {};
      }
      if (discarded_ >= latest_.retries || lost_ > most_lost) {
        if (latest_.sm_mhz) kept_mhz_.push_back(*latest_.sm_mhz);
        if (latest_.retries > 0) ++kept_throttled_;
        return sample;
      }
      lost_ += sample + pause(10L << discarded_++);
      since_reading_ = reading_interval;
    }
  }

  static duration pause(long milliseconds) {
    const std::timespec length{.tv_sec = 0, .tv_nsec = milliseconds * 1'000'000};
    nanosleep(&length, nullptr);
    return duration::from_ms(static_cast<double>(milliseconds));
  }

  void report_to(timing& result) const {
    const device_state state{
        .sm_clock_mhz = kept_mhz_.empty() ? maybe<double>{} : opcost::detail::median_of(kept_mhz_),
        .memory_clock_mhz = gpu_.memory_clock_mhz(),
        .power_w = gpu_.power_w(),
        .temperature_c = gpu_.temperature_c(),
        .throttled_by = throttle_names(reasons_seen_),
        .discarded_samples = discarded_,
        .other_processes = gpu_.other_processes()};
    if (discarded_ > 0) {
      result.warnings.push_back("throttled (" + state.throttled_by + "): discarded " +
                                std::to_string(discarded_) + " of the samples");
    }
    if (kept_throttled_ > 0) {
      result.warnings.push_back("still throttled in " + std::to_string(kept_throttled_) + " of " +
                                std::to_string(result.samples) +
                                " samples: the time is that of a slowed GPU");
    }
    if (state.other_processes > 0) {
      result.warnings.push_back("other processes use the GPU (" +
                                std::to_string(state.other_processes) +
                                "): their work may be in the time");
    }
    result.state = state;
  }

  nvml_device gpu_;
  maybe<double> normal_mhz_;
  reading latest_;
  duration since_reading_ = reading_interval;
  std::uint64_t reasons_seen_ = 0;
  std::vector<double> kept_mhz_;
  std::size_t kept_throttled_ = 0;
  std::size_t discarded_ = 0;
  duration lost_{};  ///< To discarded samples and pauses.
};

}  // namespace opcost::gpu::detail
