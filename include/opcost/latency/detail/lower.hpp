#pragma once

#include <algorithm>
#include <opcost/latency/detail/kernel.hpp>
#include <opcost/latency/detail/lower_attention.hpp>
#include <opcost/latency/detail/lower_contractions.hpp>
#include <opcost/latency/detail/lower_experts.hpp>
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

/// All that an operator's cost says about it.
constexpr kernel plain_kernel(const cost& counted, family kind, dtype type) {
  return {.group = group_of(kind),
          .type = type,
          .stored_type = type,
          .flops = counted.flops.to_double(),
          .read = counted.read.to_double(),
          .written = counted.written.to_double(),
          .stream = {.columns = std::max(counted.read, counted.written).to_double() /
                                element_bytes(type)}};
}

constexpr void set_rows(kernel& work, const shape& dims, count rows) {
  work.stream.rows = std::max(rows.to_double(), 1.0);
  work.stream.columns = dims.elements().to_double() / work.stream.rows;
}

constexpr void describe(kernel& work, const elementwise<>& op) {
  const shape dims = op.result().dims;
  set_rows(work, dims, dims.slice(0, dims.rank() - 1).elements());
  work.stream.tensors = op.tensors();
  work.stream.scalar_operand = op.tensors() < traits_of(op.function).max_tensors;
  work.stream.power = op.function == pointwise::pow;
  work.stream.transcendental = traits_of(op.function).transcendental;
  work.stream.hyperbolic = op.function == pointwise::tanh || op.function == pointwise::gelu_tanh;
}

constexpr void describe(kernel& work, const softmax<>& op) {
  shape others = op.dims;
  others.set(op.axis, 1);
  set_rows(work, op.dims, others.elements());
  work.stream.work = row_work::softmax;
  work.stream.strided = op.dims.slice(op.dims.index_of(op.axis) + 1, op.dims.rank()).elements() > 1;
  work.set(kernel_feature::other_operator, work.stream.strided);
}

constexpr void describe(kernel& work, const layer_norm<>& op) {
  set_rows(work, op.dims, op.as_norm().stats_dims.elements());
  work.stream.work = row_work::norm;
}

constexpr void describe(kernel& work, const rms_norm<>& op) {
  set_rows(work, op.dims, op.as_norm().stats_dims.elements());
  work.stream.work = row_work::norm;
  work.set(kernel_feature::other_operator);
}

constexpr void describe(kernel& work, const batch_norm<>& op) {
  set_rows(work, op.dims, op.dims[0] * op.dims[1]);
  work.stream.strided = true;
  // A channel's statistics span the whole batch, so the input is read for them and read again.
  if (op.training) work.read *= 2;
  work.set(kernel_feature::other_operator);
}

constexpr void describe(kernel& work, const reduction<>& op) {
  set_rows(work, op.dims, op.output().elements());
  work.stream.strided = op.dims.rank() > 0 && !op.reduces(op.dims.rank() - 1);
}

constexpr void describe(kernel& work, const pool<>& op) {
  work.stream.maximum = op.function == pooling::max;
}

/// It only scatters, whatever the forward pass computed.
constexpr void describe(kernel& /*work*/, const pool_backward<>& /*op*/) {}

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
