#pragma once

#include <algorithm>
#include <array>
#include <iterator>
#include <opcost/latency/constants.hpp>
#include <opcost/latency/predict.hpp>
#include <string>
#include <vector>

// All that calibrate/ knows of the model. The names are private, so that formulas stay free to
// change.

namespace opcost::detail::latency {

using shape_key = std::array<double, 3>;

constexpr bool same_key(const kernel_fit& a, const kernel_fit& b) {
  return a.group == b.group && a.type == b.type && a.stored_type == b.stored_type &&
         a.library == b.library;
}

/// An operator, lowered to kernels once so that a fit can predict it under many constants.
class lowered_op {
 public:
  template <op Op>
  lowered_op(const Op& operation, const device& target, cache_state cache) {
    decltype(prediction::reason) reason;
    for_each_kernel_on(operation, target, cache, true, reason,
                       [this](const kernel& work, const machine& hardware) {
                         kernels_.push_back({work, hardware});
                       });
    if (!reason.empty() || kernels_.empty()) {
      obstacle_ = reason.empty() ? "the operator does no work" : reason.c_str();
      return;
    }
    const auto streams = [](const placed_kernel& each) { return is_memory_bound(each.work.group); };
    if (!std::all_of(kernels_.begin(), kernels_.end(), streams)) {
      std::copy_if(kernels_.begin(), kernels_.end(), std::back_inserter(side_kernels_), streams);
      std::erase_if(kernels_, streams);
    }
    const auto differs = [&](const placed_kernel& each) {
      return !same_key(latency::starting_fit(each.work, target), starting_fit(target));
    };
    if (std::any_of(kernels_.begin(), kernels_.end(), differs))
      obstacle_ = "the time covers kernels of different kinds";
  }

  /// Why no one fit describes it. What follows holds only if this is empty.
  const std::string& obstacle() const { return obstacle_; }

  /// Its group, types and features, with constants at their start.
  kernel_fit starting_fit(const device& target) const {
    kernel_fit fit = latency::starting_fit(first(), target);
    for (const placed_kernel& each : kernels_) fit.features |= each.work.features;
    return fit;
  }

  /// None on a CPU.
  chosen_fit nearest_fit(const device& target, std::span<const lender> among) const {
    if (first().group == kernel_group::collective)
      return choose_link_fit(first(), target, {}, among, "");
    return choose_fit(first(), target, {}, among);
  }

  /// Memory-bound kernels beside a contraction, such as one that quantises its input, are not
  /// fitted with it.
  bool has_side_kernels() const { return !side_kernels_.empty(); }

  /// What `predict` gives for those.
  double side_us(const profile& target, launch_mode launch) const {
    double total = 0;
    for (const placed_kernel& each : side_kernels_) {
      const std::span own{target.fits.begin(), target.fits.end()};
      const kernel_fit* fit = choose_fit(each.work, target.device, own, lenders).fit;
      total += each.us(fit != nullptr ? *fit : latency::starting_fit(each.work, target.device),
                       target.device, launch);
    }
    return total;
  }

  /// The same sum as `predict` makes, without the side kernels.
  double predicted_us(const kernel_fit& fit, const device& target, launch_mode launch) const {
    double total = 0;
    for (const placed_kernel& each : kernels_) total += each.us(fit, target, launch);
    return total;
  }

  double roofline_us() const {
    double total = 0;
    for (const auto& [work, hardware] : kernels_) {
      total += std::max({work.flops / hardware.peak, work.traffic() / hardware.bandwidth,
                         work.collective.bound_us});
    }
    return total;
  }

  /// What a model's layer fixes while batch and sequence length vary.
  shape_key layer() const {
    const kernel& work = first();
    switch (traits_of(work.group).kind) {
      case kernel_kind::gemm: return {work.gemm.n, work.gemm.k};
      case kernel_kind::convolution: return {work.conv.c_in, work.conv.c_out};
      case kernel_kind::attention:
        return {work.attention.q_heads, work.attention.kv_heads, work.attention.head_dim};
      case kernel_kind::memory_bound: return {work.stream.columns};
      case kernel_kind::experts: return work.experts.layer();
      case kernel_kind::scan: return work.scan.layer();
      case kernel_kind::collective: return work.collective.layer();
    }
    return {};
  }

  shape_key size() const { return {first().flops, first().read, first().written}; }

 private:
  struct placed_kernel {
    kernel work;
    machine hardware;

    double us(const kernel_fit& fit, const device& target, launch_mode launch) const {
      const kernel_time time = time_by(fit, work, hardware, target);
      const fixed_cost fixed = fixed_cost_of(time, fit.launch, launch, is_cpu(target));
      return total_us(time, fixed, floor_us(work, hardware, time));
    }
  };

  const kernel& first() const { return kernels_.front().work; }

  std::vector<placed_kernel> kernels_;
  std::vector<placed_kernel> side_kernels_;
  std::string obstacle_;
};

/// What a fit's first constant, its fixed cost, would be in timings of another launch mode.
inline double fixed_us_in(launch_mode mode, const kernel_fit& fit, const device& target) {
  const fixed_cost fixed =
      fixed_cost_of({.fixed = fit.constants[0]}, fit.launch, mode, is_cpu(target));
  return fixed.launch + fixed.startup;
}

}  // namespace opcost::detail::latency
