#pragma once

#include <cmath>
#include <cstdint>
#include <iosfwd>
#include <opcost/device/roofline.hpp>
#include <opcost/gpu/backend.hpp>
#include <opcost/gpu/detail/rotation.hpp>
#include <opcost/gpu/time_graph.hpp>
#include <opcost/measure/measure.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace opcost::gpu {

/// How a kernel stands to the hardware's limits and to NVIDIA's kernel for the same operator.
/// Whatever would divide by a time of zero is absent.
struct kernel_rating {
  timing time;
  maybe<flop_rate> flops_per_second{};
  maybe<byte_rate> bytes_per_second{};  ///< Of compulsory traffic.

  device limits{};  ///< Its `source` says whether they are a datasheet's or were measured.
  maybe<bound> floor{};
  maybe<double> share_of_roofline{};  ///< The bound over the time: 1 is the speed of light.
  plausibility verdict = plausibility::unknown;

  std::optional<kernel_timing> vendor{};
  maybe<double> ratio_to_vendor{};  ///< The time over the vendor's: below 1 is faster.
  std::string why_no_vendor{};

  /// `250 us, 80% of the roofline (plausible), 1.1 times the vendor's time`.
  template <class Traits>
  friend auto& operator<<(std::basic_ostream<char, Traits>& out, const kernel_rating& rating) {
    out << rating.time.median << ", ";
    if (rating.share_of_roofline) {
      out << 100 * *rating.share_of_roofline << "% of the roofline (" << name_of(rating.verdict)
          << "), ";
    } else {
      out << "no roofline, ";
    }
    if (rating.ratio_to_vendor) return out << *rating.ratio_to_vendor << " times the vendor's time";
    return out << "no vendor's time" << (rating.vendor ? "" : ": ") << rating.why_no_vendor;
  }
};

struct rating_options {
  /// Cold by default, because the memory roofline does not bind data that stays in L2.
  timer_options timer{.cold_cache = true};
  /// Such as the device of a calibrated profile. If absent: the datasheet, or else a measurement.
  std::optional<device> limits{};
  /// The kernel does fewer FLOPs than the textbook algorithm, as Winograd's does.
  bool fewer_flops = false;
};

namespace detail {

/// The rate of a large linear layer in `type`, if cuBLAS has one.
inline maybe<flop_rate> measure_peak(cuda_backend& gpu, dtype type) {
  // At least four output tiles of 256 x 128 for each SM, in operands that take little memory.
  const std::int64_t side = 256 * std::llround(std::ceil(std::sqrt(2.0 * *gpu.target().sm_count)));
  const dtype narrow_output = format_of(type).floating ? dtype::bf16 : dtype::i32;
  const linear<> layer{.m = side,
                       .n = side,
                       .k = side,
                       .a = type,
                       .c = format_of(type).bits > 8 ? type : narrow_output};
  try {
    const duration time = gpu.time(layer, {}).time.median;
    return time > duration{} ? cost_of(layer).flops / time : maybe<flop_rate>{};
  } catch (const unsupported&) {
    return {};
  }
}

/// A quick calibration of the two limits that one operator needs, on a GPU with no datasheet.
inline device measure_limits(cuda_backend& gpu, const any_op& operation) {
  device limits = gpu.target();
  const copy<> move{.dims = (8 * limits.cache->value).to_dim(), .type = dtype::u8};
  const duration time = gpu.time(move, {.cold_cache = true}).time.median;
  if (time > duration{}) limits.bandwidth = cost_of(move).traffic() / time;
  limits.source = "measured: a large copy, and a large gemm on cuBLAS";

  const auto measure_for = [&](const any_op& part) {
    if (part.cost().flops == flops{} || !part.compute_type()) return;
    dtype type = *part.compute_type();
    if (!is_contraction(part.family())) type = accumulator_of(type);
    if (type == dtype::f8e5m2) type = dtype::f8e4m3;  // They share a peak.
    const std::string_view column = type == dtype::f8e4m3 ? "f8" : name_of(type);
    const auto fill_in = [&](const char* key, maybe<flop_rate>& peak) {
      if (key == column && !peak) peak = measure_peak(gpu, type);
    };
    peak_rates::fields(fill_in, limits.peaks);
  };
  for (const any_op& step : operation.steps()) for_each_counted_part(step, measure_for);
  return limits;
}

/// A launch that takes operands and has no buffers of its own gets random ones.
inline timing time_candidate(const any_op& operation, const launcher& launch, timer_options timer) {
  if (!launch.takes_operands() || !timer.buffers.empty()) return time_graph(launch, timer);
  operand_list tensors;
  try {
    tensors = operands_of(operation);
  } catch (const unsupported&) {
    throw error{std::string{"speed_of_light: the tensors of "} + operation.name() +
                " are not known; allocate them, and give them as timer.buffers"};
  }
  device_operands::room_beside(tensors);
  const owned_stream stream = make_stream(cudaStreamNonBlocking);
  const device_operands data{tensors, stream.get()};
  data.randomize(operation);
  timer.buffers = data.buffers();
  return time_graph(launch, timer);
}

/// The vendor's kernel gets the same flush and the same reset as `launch`, since the methods differ
/// in their errors and a ratio should not.
inline timer_options options_for_vendor(const launcher& launch, timer_options timer) {
  timer.fall_back_to_events = true;
  if (!launch.takes_operands()) timer.rotate_buffers = false;
  if (timer.reset && !timer.buffers.empty()) {
    // It expects the caller's buffers, which need not be laid out as the vendor's are.
    timer.reset = [reset = timer.reset, own = rotation{timer.buffers}.for_call(0)](
                      cudaStream_t stream) { reset(stream, own); };
  }
  return timer;
}

}  // namespace detail

/// Is my kernel at the speed of light? Times `launch`, which computes `operation` on the current
/// GPU, and then NVIDIA's kernel in the same way. A launch on `(stream, operands)` is given the
/// row-major tensors of `operands_of(operation)`: random inputs first, then the outputs.
inline kernel_rating speed_of_light(const any_op& operation, const launcher& launch,
                                    const rating_options& options = {}) {
  detail::device_count();
  cuda_backend gpu{detail::current_ordinal()};
  kernel_rating rating{.time = detail::time_candidate(operation, launch, options.timer)};
  const duration time = rating.time.median;

  const bool known = options.limits || gpu.target().bandwidth;
  rating.limits =
      known ? options.limits.value_or(gpu.target()) : detail::measure_limits(gpu, operation);
  rating.floor = roofline(operation, rating.limits);
  rating.verdict = plausibility_of(time, rating.floor, options.fewer_flops);
  // A kernel may well beat what cuBLAS reached.
  if (!known && rating.verdict != plausibility::plausible) rating.verdict = plausibility::unknown;
  if (time > duration{}) {
    rating.flops_per_second = operation.cost().flops / time;
    rating.bytes_per_second = operation.cost().traffic() / time;
    if (rating.floor) rating.share_of_roofline = rating.floor->time / time;
  }

  try {
    rating.vendor = gpu.time_with(operation, detail::options_for_vendor(launch, options.timer));
    if (time > duration{} && rating.vendor->time.median > duration{})
      rating.ratio_to_vendor = time / rating.vendor->time.median;
  } catch (const unsupported& reason) {
    rating.why_no_vendor = reason.what();
  }
  return rating;
}

}  // namespace opcost::gpu
