#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <opcost/calibrate/detail/fit_scale.hpp>
#include <opcost/calibrate/detail/fit_together.hpp>
#include <opcost/device/profile.hpp>
#include <opcost/text/strings.hpp>
#include <opcost/trace/summary.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// Adds what traces of real programs show to the profiles that were fitted on timing tables.

namespace opcost::detail::fitting {

/// One trace. Those of the same program on several GPUs have the same `program`.
struct program_run {
  std::string program;
  device target;
  std::vector<traced_timing> timings;
};

/// How the traces' kernels of one kind are fitted.
struct program_recipe {
  latency::kernel_kind kind;
  std::size_t least_shapes;  ///< For a GPU to get a fit of its own.
  std::string_view own;      ///< The constants that differ between GPUs.
};

inline constexpr auto program_recipes = std::to_array<program_recipe>({
    {latency::kernel_kind::memory_bound, 3,
     "vector_cycles fixed_us read_efficiency write_efficiency cache_share function_flops index_us "
     "gather_cycles "
     "scatter_cycles reduction_us softmax_flops norm_flops norm_row_us channel_ns "
     "channel_backward_ns batch_norm_us"},
    {latency::kernel_kind::gemm, 3,
     "fixed_us math_efficiency batched_tile_us dram_efficiency narrow_access_cycles"},
    {latency::kernel_kind::convolution, 1, "fixed_us math_efficiency channel_padding reorder_us"},
});

inline std::vector<latency::lender> lenders_of(std::span<const profile> profiles) {
  std::vector<latency::lender> all;
  for (const profile& one : profiles) all.push_back(latency::lender_of(one));
  return all;
}

/// In place of the fit with the same key, if there is one.
inline void put_fit(profile& owner, const kernel_fit& fit) {
  decltype(profile::fits) fits;
  for (const kernel_fit& other : owner.fits) {
    if (!latency::same_key(other, fit)) fits.push_back(other);
  }
  fits.push_back(fit);
  owner.fits = fits;
}

/// The kernels of a kind that had the GPU to themselves. A long trace counts little more than a
/// short one, and within it a shape counts for itself and for its share of the time.
inline std::vector<weighted_sample> samples_of(const program_run& run, latency::kernel_kind kind) {
  double total_us = 0;
  for (const traced_timing& one : run.timings) total_us += one.total.time.us();
  const double each = std::min(1.0, 40 / static_cast<double>(run.timings.size()));
  std::vector<weighted_sample> found;
  for (const traced_timing& one : run.timings) {
    const bool slowed = one.beside_collective && latency::collective_slowdown(run.target) > 1;
    sample timed{0, {one.op, run.target, cache_state::cold}, launch_mode::none, one.time.us()};
    if (slowed || !timed.op.obstacle().empty() || one.op.settings().empty() ||
        latency::traits_of(timed.op.starting_fit(run.target).group).kind != kind)
      continue;
    found.push_back({std::move(timed), std::sqrt(each + 10 * one.total.time.us() / total_us)});
  }
  return found;
}

class program_fitter {
 public:
  program_fitter(std::span<const profile> of_tables, std::span<const program_run> runs)
      : lenders_(lenders_of(of_tables)),
        runs_(runs),
        profiles_(of_tables.begin(), of_tables.end()) {}

  std::vector<profile> fit() && {
    for (const program_recipe& recipe : program_recipes) {
      std::vector<joint_member> members = members_of(recipe.kind);
      std::erase_if(members,
                    [&](const auto& one) { return one.samples.size() < recipe.least_shapes; });
      fit_together(members, split(recipe.own, " "));
      for (const joint_member& member : members) keep(member);
    }
    scale_attention();
    return std::move(profiles_);
  }

 private:
  /// PyTorch has the same memory-bound kernels for every type, so one fit serves them all.
  joint_member member_for(const sample& timed, const device& target) const {
    kernel_fit wanted = timed.op.starting_fit(target);
    wanted.launch = launch_mode::none;
    if (latency::is_memory_bound(wanted.group)) {
      wanted.group = kernel_group::memory_bound;
      wanted.type = wanted.stored_type = target.peaks.bf16 ? dtype::bf16 : dtype::f32;
      wanted.features = latency::bit_of(latency::kernel_feature::whole_programs);
      return {&target, wanted};
    }
    const latency::chosen_fit nearest = timed.op.nearest_fit(target, lenders_);
    if (nearest.fit == nullptr) return {&target, wanted};
    // A fit for one type on the GPU itself would hide its sibling's tables in all the others.
    const latency::mismatch& differs = nearest.differs;
    const device* owner = differs.other_architecture ? &target : nearest.fitted_on;
    const bool settled =
        !differs.other_architecture && !differs.other_units && differs.other_widths == 0;
    return {owner, settled ? *nearest.fit : adapted(*nearest.fit, wanted, target), settled};
  }

  std::vector<joint_member> members_of(latency::kernel_kind kind) const {
    std::vector<joint_member> members;
    for (const program_run& run : runs_) {
      for (weighted_sample& one : samples_of(run, kind)) {
        const joint_member wanted = member_for(one.timed, run.target);
        auto member = std::find_if(members.begin(), members.end(), [&](const joint_member& other) {
          return *other.target == *wanted.target && latency::same_key(other.fit, wanted.fit);
        });
        if (member == members.end()) member = members.insert(member, wanted);
        if (!member->settled)
          member->fit.features |= one.timed.op.starting_fit(run.target).features;
        member->samples.push_back(std::move(one));
      }
    }
    return members;
  }

  /// A program has one or two shapes of attention. They scale the constants that a table gave for
  /// a serving engine's kernels, and where that table is the GPU's own, the result has a name.
  void scale_attention() {
    std::vector<joint_member> members;
    for (const program_run& run : runs_) {
      const auto same = [&run](const joint_member& other) { return *other.target == run.target; };
      if (std::none_of(members.begin(), members.end(), same)) members.push_back({&run.target});
      for (weighted_sample& one : samples_of(run, latency::kernel_kind::attention)) {
        std::find_if(members.begin(), members.end(), same)->samples.push_back(std::move(one));
      }
    }
    for (joint_member& member : members) {
      if (member.samples.empty()) continue;
      const device& target = *member.target;
      double log_ratio = 0;
      for (const weighted_sample& one : member.samples) {
        const kernel_fit* nearest = one.timed.op.nearest_fit(target, lenders_).fit;
        if (nearest != nullptr)
          log_ratio += std::log(one.timed.us / predicted_us(one.timed, *nearest, target));
      }
      const double scale = std::exp(log_ratio / static_cast<double>(member.samples.size()));
      for (const attention_mask mask : {attention_mask::causal, attention_mask::none}) {
        const attention<bf16> typical{
            .batch = 1, .q_heads = 1, .q_len = 1024, .head_dim = 64, .mask = mask};
        const latency::chosen_fit nearest =
            latency::lowered_op{typical, target, cache_state::cold}.nearest_fit(target, lenders_);
        if (nearest.fit == nullptr) continue;
        member.fit = *nearest.fit;
        member.fit.scale = to_four_digits(std::clamp(scale, scale_limits.least, scale_limits.most));
        if (!nearest.differs.other_device) member.fit.library = traced_library;
        keep(member);
      }
    }
  }

  void keep(const joint_member& member) {
    auto owner = std::find_if(profiles_.begin(), profiles_.end(),
                              [&](const profile& one) { return one.device == *member.target; });
    if (owner == profiles_.end()) owner = profiles_.insert(owner, {.device = *member.target});
    if (std::string_view{owner->source.c_str()}.find(traced_library) == std::string_view::npos) {
      owner->source << (owner->source.empty() ? "" : ", ") << traced_library;
    }
    kernel_fit fit = member.fit;
    if (!member.settled) fit.rows = static_cast<int>(member.samples.size());
    put_fit(*owner, fit);
  }

  std::vector<latency::lender> lenders_;
  std::span<const program_run> runs_;
  std::vector<profile> profiles_;
};

/// The profiles, with fits for the GPUs and kernels of the runs. The new fits' errors are not set.
inline std::vector<profile> fit_programs(std::span<const profile> of_tables,
                                         std::span<const program_run> runs) {
  return program_fitter{of_tables, runs}.fit();
}

}  // namespace opcost::detail::fitting
