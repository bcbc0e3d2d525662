#pragma once

#include <algorithm>
#include <cmath>
#include <opcost/latency/detail/kernel.hpp>
#include <opcost/latency/detail/lower_contractions.hpp>
#include <opcost/ops/elementwise.hpp>
#include <opcost/ops/norm.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/ops/pool.hpp>
#include <opcost/ops/reduction.hpp>
#include <opcost/ops/softmax.hpp>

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
inline kernel plain_kernel(const cost& counted, family kind, dtype type) {
  return {.group = group_of(kind),
          .type = type,
          .stored_type = type,
          .flops = counted.flops.to_double(),
          .read = counted.read.to_double(),
          .written = counted.written.to_double(),
          .stream = {.columns = std::max(counted.read, counted.written).to_double() /
                                element_bytes(type)}};
}

inline void set_rows(kernel& work, const shape& dims, count rows) {
  work.stream.rows = std::max(rows.to_double(), 1.0);
  work.stream.columns = dims.elements().to_double() / work.stream.rows;
}

inline void describe(kernel& work, const elementwise<>& op) {
  const shape dims = op.result().dims;
  set_rows(work, dims, dims.slice(0, dims.rank() - 1).elements());
  work.stream.tensors = op.tensors();
  work.stream.scalar_operand = op.tensors() < traits_of(op.function).max_tensors;
  work.stream.power = op.function == pointwise::pow;
  work.stream.transcendental = traits_of(op.function).transcendental;
  work.stream.hyperbolic = op.function == pointwise::tanh || op.function == pointwise::gelu_tanh;
}

inline void describe(kernel& work, const softmax<>& op) {
  shape others = op.dims;
  others.set(op.axis, 1);
  set_rows(work, op.dims, others.elements());
  work.stream.work = row_work::softmax;
  work.stream.strided = op.dims.slice(op.dims.index_of(op.axis) + 1, op.dims.rank()).elements() > 1;
  work.set(kernel_feature::other_operator, work.stream.strided);
}

inline void describe(kernel& work, const layer_norm<>& op) {
  set_rows(work, op.dims, op.as_norm().stats_dims.elements());
  work.stream.work = row_work::norm;
}

inline void describe(kernel& work, const rms_norm<>& op) {
  set_rows(work, op.dims, op.as_norm().stats_dims.elements());
  work.stream.work = row_work::norm;
  work.set(kernel_feature::other_operator);
}

inline void describe(kernel& work, const batch_norm<>& op) {
  set_rows(work, op.dims, op.dims[0] * op.dims[1]);
  work.stream.strided = true;
  // A channel's statistics span the whole batch, so the input is read for them and read again.
  if (op.training) work.read *= 2;
  work.set(kernel_feature::other_operator);
}

inline void describe(kernel& work, const reduction<>& op) {
  set_rows(work, op.dims, op.output().elements());
  work.stream.strided = op.dims.rank() > 0 && !op.reduces(op.dims.rank() - 1);
}

/// True if the operator is a `Descriptor` or its fused gradient.
template <class Descriptor, op Op>
bool describe_as(kernel& work, const Op& operation) {
  if (const auto forward = descriptor_if<Descriptor>(operation)) {
    describe(work, *forward);
    return true;
  }
  const auto backward = descriptor_if<gradient<Descriptor>>(operation);
  if (!backward) return false;
  work.set(kernel_feature::backward);
  describe(work, backward->forward);
  return true;
}

template <op Op>
void describe_memory_bound(kernel& work, const Op& operation) {
  const bool known =
      describe_as<elementwise<>>(work, operation) || describe_as<softmax<>>(work, operation) ||
      describe_as<layer_norm<>>(work, operation) || describe_as<rms_norm<>>(work, operation) ||
      describe_as<batch_norm<>>(work, operation) || describe_as<reduction<>>(work, operation);
  if (const auto pooled = descriptor_if<pool<>>(operation))
    work.stream.maximum = pooled->function == pooling::max;
  const bool has_own_group = work.group == kernel_group::pooling ||
                             work.group == kernel_group::embedding ||
                             work.group == kernel_group::movement;
  work.set(kernel_feature::other_operator, !known && !has_own_group);
}

/// `step` is not a sequence. An operator that does no work runs no kernel.
template <op Op, class Visit>
void for_each_kernel(const Op& step, const cost& counted, dtype type, Visit&& visit) {
  const family kind = family_of(step);
  kernel work = plain_kernel(counted, kind, type);
  if (work.flops == 0 && work.traffic() == 0) return;
  if (!is_contraction(kind) || work.flops == 0) {
    describe_memory_bound(work, step);
  } else if (const auto normal_form = product_of(step)) {
    describe(work, *normal_form);
  } else if (const auto forward = descriptor_if<conv<>>(step)) {
    describe(work, *forward, conv_pass::forward);
  } else if (const auto backward = descriptor_if<conv_backward<>>(step)) {
    for (const kernel& pass : kernels_of(*backward, work)) visit(pass);
    return;
  } else if (!describe_as<attention<>>(work, step) && !describe_as<grouped_gemm<>>(work, step)) {
    describe_as_cube(work);
  }
  visit(work);
}

}  // namespace opcost::detail::latency
