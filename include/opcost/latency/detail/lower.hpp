#pragma once

#include <algorithm>
#include <opcost/latency/detail/kernel.hpp>
#include <opcost/latency/detail/lower_attention.hpp>
#include <opcost/latency/detail/lower_contractions.hpp>
#include <opcost/latency/detail/lower_experts.hpp>
#include <opcost/latency/detail/lower_streams.hpp>
#include <opcost/ops/descriptors.hpp>

// From any operator to the kernels that it runs as.

namespace opcost::detail::latency {

constexpr kernel_group group_of(family kind) {
  switch (kind) {
    case family::softmax: return kernel_group::softmax;
    case family::norm: return kernel_group::norm;
    case family::reduction: return kernel_group::reduction;
    case family::pooling: return kernel_group::pooling;
    case family::embedding: return kernel_group::embedding;
    case family::movement: return kernel_group::movement;
    default: return kernel_group::memory_bound;
  }
}

constexpr stream_form form_of(family kind) {
  switch (kind) {
    case family::reduction: return stream_form::reduced;
    case family::pooling: return stream_form::windowed;
    case family::embedding: return stream_form::gathered;
    case family::movement: return stream_form::indexed;
    default: return stream_form::vectorised;
  }
}

/// All that an operator's cost says about it.
constexpr kernel plain_kernel(const cost& counted, family kind, dtype type) {
  const double elements = std::max(counted.read, counted.written).to_double() / element_bytes(type);
  // Finding an output's window takes about as long as seven taps of it.
  const double taps =
      std::max(counted.flops.to_double(), 7 * counted.written.to_double() / element_bytes(type));
  return {.group = group_of(kind),
          .type = type,
          .stored_type = type,
          .flops = counted.flops.to_double(),
          .read = counted.read.to_double(),
          .written = counted.written.to_double(),
          .stream = {.columns = elements,
                     .form = form_of(kind),
                     .elements = kind == family::pooling ? taps : elements}};
}

template <class Forward>
  requires requires(kernel& work, const Forward& op) { describe(work, op); }
constexpr void describe(kernel& work, const gradient<Forward>& op) {
  work.set(kernel_feature::backward);
  describe(work, op.forward);
}

/// False for an operator that has no overload above, and so is known by its cost alone.
template <op Op>
constexpr bool describe_known(kernel& work, const Op& operation) {
  return visit_descriptor(operation, [&](const auto& op) {
    constexpr bool known = requires { describe(work, op); };
    if constexpr (known) describe(work, op);
    return known;
  });
}

/// What the descriptor's sizes account for.
template <op Op>
constexpr cost descriptor_cost_of(const Op& operation) {
  if constexpr (requires { operation.descriptor_cost(); }) {
    return operation.descriptor_cost();
  } else {
    return operation.cost();
  }
}

/// The kernels of a plain operator that does the `counted` work, which is not its own if it was
/// restated or has others fused with it.
template <op Op, class Visit>
constexpr void for_each_kernel(const Op& part, const cost& counted, dtype type, Visit&& visit) {
  const family kind = family_of(part);
  kernel work = plain_kernel(counted, kind, type);
  if (!is_contraction(kind)) {
    const bool has_own_group =
        kind == family::pooling || kind == family::embedding || kind == family::movement;
    work.set(kernel_feature::other_operator, !describe_known(work, part) && !has_own_group);
    return visit(work);
  }
  const cost own = descriptor_cost_of(part);
  const bool has_sizes = own.flops != flops{};
  const double factor = has_sizes ? work.flops / own.flops.to_double() : 1;
  if (work.flops == 0) {
    work.set(kernel_feature::other_operator);
  } else if (const maybe<product> form = product_of(part); form && has_sizes) {
    describe(work, *form);
    stretch(work, factor);
  } else if (const auto backward = descriptor_if<conv_backward<>>(part); backward && has_sizes) {
    for (const kernel& pass : kernels_of(*backward, own, work)) visit(pass);
    return;
  } else if (has_sizes && describe_known(work, part)) {
    stretch(work, factor);
  } else {
    describe_as_cube(work);
  }
  visit(work);
}

}  // namespace opcost::detail::latency
