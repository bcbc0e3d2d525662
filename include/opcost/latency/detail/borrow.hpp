#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <opcost/device/profile.hpp>
#include <opcost/latency/detail/formulas.hpp>
#include <opcost/latency/detail/similarity.hpp>
#include <span>

// Which fitted constants serve a kernel that was not timed on its device and in its type.
// Constants are efficiencies and per-clock rates, so the datasheet scales them.

namespace opcost::detail::latency {

/// How a fit differs from the one that a kernel needs, the gravest way first. Of two fits, the
/// first member in which they differ decides.
struct mismatch {
  bool other_units = false;     ///< Vector units for matrix units, or the reverse.
  bool other_decoding = false;  ///< Decoding for another phase of attention, or the reverse.
  bool other_device = false;
  bool other_vendor = false;
  bool other_pass = false;  ///< Forward attention for backward, or the reverse.
  int other_library = 0;    ///< 1 for the usual kernels in place of a library's, 2 for another's.
  bool other_power_class = false;
  bool other_architecture = false;
  bool other_group = false;
  bool other_mask = false;  ///< An encoder's fit for a masked backward pass, or the reverse.
  int architecture_gap = 0;
  int other_widths = 0;  ///< Among the type of the arithmetic and the stored type; so is the next.
  int other_types = 0;
  bool general = false;           ///< It serves every type and group, but none in particular.
  bool other_capability = false;  ///< 10.3 has faster exponentials than 10.0, for one.
  double bandwidth_gap = 0;
};

constexpr bool operator<(const mismatch& a, const mismatch& b) {
  if (a.other_units != b.other_units) return b.other_units;
  if (a.other_decoding != b.other_decoding) return b.other_decoding;
  if (a.other_device != b.other_device) return b.other_device;
  if (a.other_vendor != b.other_vendor) return b.other_vendor;
  if (a.other_pass != b.other_pass) return b.other_pass;
  if (a.other_library != b.other_library) return a.other_library < b.other_library;
  if (a.other_power_class != b.other_power_class) return b.other_power_class;
  if (a.other_architecture != b.other_architecture) return b.other_architecture;
  if (a.other_group != b.other_group) return b.other_group;
  if (a.other_mask != b.other_mask) return b.other_mask;
  if (a.architecture_gap != b.architecture_gap) return a.architecture_gap < b.architecture_gap;
  if (a.other_widths != b.other_widths) return a.other_widths < b.other_widths;
  if (a.other_types != b.other_types) return a.other_types < b.other_types;
  if (a.general != b.general) return b.general;
  if (a.other_capability != b.other_capability) return b.other_capability;
  return a.bandwidth_gap < b.bandwidth_gap;
}

/// Phases of attention stand in for each other, and elementwise kernels for any memory-bound one.
/// Latent attention has constants of another formula.
constexpr bool can_serve(kernel_group fitted, kernel_group wanted) {
  if (fitted == kernel_group::attention_latent || wanted == kernel_group::attention_latent) {
    return fitted == wanted;
  }
  return fitted == wanted || (is_attention(wanted) && is_attention(fitted)) ||
         (is_memory_bound(wanted) && fitted == kernel_group::memory_bound);
}

constexpr bool runs_on_vector_units(dtype type) { return type == dtype::f32 || type == dtype::f64; }

constexpr bool serves_whole_programs(const kernel_fit& fit) {
  return (fit.features & bit_of(kernel_feature::whole_programs)) != 0;
}

/// Adds what lies between a kernel of `group` and a fit to what lies between their devices.
constexpr mismatch mismatch_of(const kernel& work, kernel_group group, const kernel_fit& fit,
                               mismatch found) {
  found.other_units =
      !is_memory_bound(group) && runs_on_vector_units(work.type) != runs_on_vector_units(fit.type);
  const auto just_one_is = [&](kernel_group one) { return (group == one) != (fit.group == one); };
  found.other_decoding = just_one_is(kernel_group::attention_decode);
  found.other_pass = just_one_is(kernel_group::attention_backward);
  found.general = serves_whole_programs(fit);
  if (found.general) return found;
  found.other_group = group != fit.group;
  found.other_mask = found.other_pass && fit.version >= 2 &&
                     work.attention.masked == (fit.group == kernel_group::attention_encoder);
  found.other_widths = int{element_bits(work.type) != element_bits(fit.type)} +
                       int{element_bits(work.stored_type) != element_bits(fit.stored_type)};
  found.other_types = int{work.type != fit.type} + int{work.stored_type != fit.stored_type};
  return found;
}

/// A bit for each of a profile's fits, in order.
using fit_set = std::uint64_t;
static_assert(decltype(profile::fits)::capacity <= 64);

constexpr fit_set fits_serving(kernel_group group, std::span<const kernel_fit> fits) {
  fit_set found = 0;
  for (std::size_t i = 0; i < fits.size(); ++i)
    found |= fit_set{can_serve(fits[i].group, group)} << i;
  return found;
}

inline constexpr std::size_t group_count = [] {
  unsigned char groups = 0;
  while (name_of(kernel_group{groups}) != nullptr) ++groups;
  return groups;
}();

/// A measured device, whose constants others may borrow.
struct lender {
  const profile* fitted = nullptr;
  int architecture = 0;
  bool power_limited = false;
  /// By group. Looking would take half of a prediction.
  std::array<fit_set, group_count> serving{};
};

constexpr lender lender_of(const profile& measured) {
  lender result{&measured, architecture_of(measured.device), is_power_limited(measured.device)};
  for (unsigned char group = 0; group < group_count; ++group) {
    result.serving[group] =
        fits_serving(kernel_group{group}, {measured.fits.begin(), measured.fits.end()});
  }
  return result;
}

struct chosen_fit {
  const kernel_fit* fit = nullptr;  ///< Null if nothing related was ever timed.
  const device* fitted_on = nullptr;
  mismatch differs{};
};

/// The nearest of the device's `own` fits and, for a GPU, of those of the `lenders`. Of equals, the
/// first.
constexpr chosen_fit choose_fit(const kernel& work, const device& target,
                                std::span<const kernel_fit> own, std::span<const lender> lenders,
                                const char* library = "") {
  const kernel_group group = fit_group(work.group, target);
  chosen_fit best;
  const auto improves = [&best](const mismatch& differs) {
    return best.fit == nullptr || differs < best.differs;
  };
  // Most kernels find a fit of their very key, which spares weighing all the others.
  const auto has_key = [&](const kernel_fit& fit) {
    return fit.group == group && fit.type == work.type && fit.stored_type == work.stored_type &&
           fit.library == library && !serves_whole_programs(fit);
  };
  const auto consider = [&](const kernel_fit* fits, fit_set serving, const device& fitted_on,
                            const mismatch& devices) {
    for (fit_set rest = serving; rest != 0; rest &= rest - 1) {
      if (!has_key(fits[std::countr_zero(rest)])) continue;
      serving = fit_set{1} << std::countr_zero(rest);
      break;
    }
    for (; serving != 0; serving &= serving - 1) {
      const kernel_fit& fit = fits[std::countr_zero(serving)];
      mismatch differs = mismatch_of(work, group, fit, devices);
      // A library that was timed on some other kernel says little about this one.
      const bool alike = fit.library.empty() || (!differs.other_group && differs.other_types == 0);
      if (!alike || !(fit.library == library)) differs.other_library = fit.library.empty() ? 1 : 2;
      if (improves(differs)) best = {&fit, &fitted_on, differs};
    }
  };
  const auto keyed = std::find_if(own.begin(), own.end(), has_key);
  consider(own.data(),
           keyed != own.end() ? fit_set{1} << (keyed - own.begin()) : fits_serving(group, own),
           target, {});
  const bool exact = !improves({.other_library = best.differs.other_library});
  if (exact || is_cpu(target)) return best;

  const int architecture = architecture_of(target);
  const bool power_limited = is_power_limited(target);
  // Siblings go first, because they usually rule out all the others unseen.
  for (const bool others : {false, true}) {
    if (!improves({.other_device = others, .other_architecture = others})) break;
    for (const lender& source : lenders) {
      const fit_set serving = source.serving[static_cast<std::size_t>(group)];
      if (serving == 0 || others != (source.architecture != architecture)) continue;
      const int gap =
          std::max(architecture - source.architecture, source.architecture - architecture);
      if (!improves(
              {.other_device = others, .other_architecture = others, .architecture_gap = gap}))
        continue;
      const device& fitted_on = source.fitted->device;
      const mismatch devices{
          .other_device = others || !same_device(target, fitted_on),
          .other_vendor = (target.vendor == vendor::amd) != (fitted_on.vendor == vendor::amd),
          .other_power_class = power_limited != source.power_limited,
          .other_architecture = others,
          .architecture_gap = gap,
          .other_capability = !(target.compute_capability == fitted_on.compute_capability.c_str()),
          .bandwidth_gap = bandwidth_gap(target, fitted_on)};
      if (improves(devices)) consider(source.fitted->fits.begin(), serving, fitted_on, devices);
    }
  }
  return best;
}

}  // namespace opcost::detail::latency
