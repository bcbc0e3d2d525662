#pragma once

#include <iosfwd>
#include <opcost/core/config.hpp>
#include <opcost/core/fixed_text.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/core/text.hpp>
#include <opcost/core/units.hpp>
#include <opcost/device/device.hpp>
#include <opcost/device/kernel_fit.hpp>
#include <opcost/device/roofline.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

struct predict_options {
  launch_mode launch = launch_mode::stream;
  cache_state cache = cache_state::cold;
  const char* library = "";  ///< Prefer the constants of this library's kernels, if there are any.
  bool beside_collective = false;  ///< A collective runs on another stream of the same GPU.
};

/// An estimate of one call's time, and how it came about. It is neither a bound nor a measurement.
/// For an operator of several kernels the times are sums, and the rest describes the longest.
struct prediction {
  maybe<duration> time{};
  fixed_text<160> reason{};  ///< Why there is no time. Nothing below is set in that case.

  /// About nine measurements in ten are expected between these.
  duration low{};
  duration high{};

  /// `time` is `launch`, plus `startup`, plus a smooth maximum of `compute` and `memory` times
  /// `throttle`. The two overlap, so the parts do not add up.
  duration launch{};
  duration startup{};  ///< What even the smallest kernel takes.
  duration compute{};
  duration memory{};
  double throttle = 1;
  limit limited_by = limit::none;

  // What the model assumed, which need not be what the library picks. Zero where it does not apply.
  const char* algorithm = "";
  int tile_m = 0;
  int tile_n = 0;
  int split = 0;     ///< Split-K or split-KV factor.
  double waves = 0;  ///< Thread blocks over multiprocessors, not rounded.

  bool fewer_flops = false;  ///< Winograd, which may beat the roofline.

  /// The constants were fitted on another device, type or kind of kernel, or not at all.
  bool borrowed = false;
  decltype(device::id) fitted_on{};  ///< Empty if they are only starting values.
  dtype fitted_type = dtype::f32;
  /// What about this operator was never measured; null if nothing.
  const char* caveat = nullptr;
  library_name library{};  ///< Whose kernels the constants describe.
  duration link{};         ///< A collective's waiting and sending, which overlaps `memory`.
};

/// `212 us (190 us to 240 us), limited by compute`, then whatever makes it less certain.
template <class Traits>
auto& operator<<(std::basic_ostream<char, Traits>& out, const prediction& expected) {
  if (!expected.time) return out << "no prediction: " << expected.reason;
  out << *expected.time << " (" << expected.low << " to " << expected.high << ")";
  if (expected.limited_by != limit::none) out << ", limited by " << name_of(expected.limited_by);
  if (expected.borrowed) out << "; borrowed constants";
  if (expected.caveat != nullptr) out << "; " << expected.caveat;
  return out;
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
