#pragma once

#include <algorithm>
#include <opcost/latency/detail/access_pattern.hpp>
#include <opcost/latency/detail/kernel.hpp>
#include <opcost/ops/descriptors.hpp>

// The memory-bound operators, as PyTorch's kernels run them.

namespace opcost::detail::latency {

constexpr void set_rows(kernel& work, const shape& dims, count rows) {
  work.stream.rows = std::max(rows.to_double(), 1.0);
  work.stream.elements = dims.elements().to_double();
  work.stream.columns = work.stream.elements / work.stream.rows;
  work.stream.lines = work.stream.rows;
}

constexpr void set_form(kernel& work, const access_pattern& operands, bool converts) {
  const bool dense = operands.describe(work.stream);
  work.stream.form = dense && !converts ? stream_form::vectorised : stream_form::indexed;
}

constexpr void describe(kernel& work, const elementwise<>& op) {
  const shape dims = op.result().dims;
  set_rows(work, dims, dims.slice(0, dims.rank() - 1).elements());
  work.stream.tensors = op.tensors();
  work.stream.scalar_operand = op.tensors() < traits_of(op.function).max_tensors;
  work.stream.power = op.function == pointwise::pow;
  work.stream.transcendental = traits_of(op.function).transcendental;
  work.stream.hyperbolic = op.function == pointwise::tanh || op.function == pointwise::gelu_tanh;

  const bool converts =
      op.y_type.value_or(op.type) != op.type || op.z_type.value_or(op.type) != op.type ||
      (op.out_type.value_or(op.type) != op.type && op.function != pointwise::compare);
  const bool plain =
      !converts && !op.x_strides && !op.y_strides && !op.z && op.y.value_or(op.x) == op.x;
  if (op.function == pointwise::swiglu) work.stream.form = stream_form::by_row;
  if (plain || op.function == pointwise::swiglu) return;
  access_pattern operands{dims};
  operands.add(op.x, op.x_strides, op.type);
  if (op.y) operands.add(*op.y, op.y_strides, op.type);
  if (op.z) operands.add(*op.z, op.z_strides, op.type);
  set_form(work, operands, converts);
}

constexpr void describe(kernel& work, const copy<>& op) {
  const dtype out = op.out_type.value_or(op.type);
  access_pattern operands{op.dims};
  operands.add(op.dims, op.out_strides, out);
  operands.add(op.source_dims(), op.strides, op.type);
  work.stream.elements = op.dims.elements().to_double();
  // Rounding f32 to 16 bits is the one conversion that has a vectorised kernel.
  const bool rounds = op.type == dtype::f32 && (out == dtype::bf16 || out == dtype::f16);
  set_form(work, operands, out != op.type && !rounds);
}

constexpr void describe(kernel& work, const fill<>& /*op*/) {
  work.stream.form = stream_form::vectorised;
}

constexpr void describe(kernel& work, const cat<>& op) {
  shape largest = op.inputs[0];
  for (const shape& input : op.inputs) {
    if (input[op.axis] > largest[op.axis]) largest = input;
  }
  access_pattern operands{largest};
  operands.add(largest, {}, op.type);
  operands.add(largest, op.strides, op.type);
  operands.describe(work.stream);
  work.stream.form = stream_form::gathered;
}

/// A scale for the whole row needs a pass of its own, as a norm's statistics do.
constexpr void describe(kernel& work, const quantize<>& op) {
  set_rows(work, op.dims, op.dims.slice(0, op.dims.rank() - 1).elements());
  work.group = kernel_group::quantization;
  work.stream.form = stream_form::by_row;
  if (format_of(op.target()).block == whole_row) work.stream.work = row_work::norm;
  work.set(kernel_feature::other_operator);
}

constexpr void describe(kernel& work, const softmax<>& op) {
  shape others = op.dims;
  others.set(op.axis, 1);
  set_rows(work, op.dims, others.elements());
  work.stream.work = row_work::softmax;
  work.stream.strided = op.dims.slice(op.dims.index_of(op.axis) + 1, op.dims.rank()).elements() > 1;
  work.set(kernel_feature::other_operator, work.stream.strided);
  work.stream.unaligned = !rows_align(op.dims[op.axis], op.type, 16);
}

constexpr void describe(kernel& work, const layer_norm<>& op) {
  set_rows(work, op.dims, op.as_norm().stats_dims.elements());
  work.stream.work = row_work::norm;
}

constexpr void describe(kernel& work, const rms_norm<>& op) {
  set_rows(work, op.dims, op.as_norm().stats_dims.elements());
  work.stream.work = row_work::norm;
  work.stream.uncentered = true;
  work.set(kernel_feature::other_operator);
}

constexpr void describe(kernel& work, const group_norm<>& op) {
  set_rows(work, op.dims, op.dims[0] * op.groups);
  work.stream.work = row_work::norm;
}

constexpr void describe(kernel& work, const batch_norm<>& op) {
  set_rows(work, op.dims, op.dims[0] * op.dims[1]);
  work.stream.strided = true;
  // A channel's statistics span the whole batch, so the input is read for them and read again.
  if (op.training) work.read *= 2;
  const bool by_channel = op.training && op.dims.rank() > 2 && !op.channels_last.value_or(false);
  work.stream.form = by_channel ? stream_form::by_channel : stream_form::indexed;
  work.stream.lines = std::max(real(op.dims[1]), 1.0);
  work.set(kernel_feature::other_operator);
}

constexpr void describe(kernel& work, const reduction<>& op) {
  set_rows(work, op.dims, op.output().elements());
  work.stream.strided = op.dims.rank() > 0 && !op.reduces(op.dims.rank() - 1);
  const shape strides = op.strides.value_or(contiguous_strides(op.dims));
  for (int axis = 0; axis < op.dims.rank(); ++axis) {
    if (op.dims[axis] > 1 && strides[axis] == 1) work.stream.across = !op.reduces(axis);
  }
  if (work.has(kernel_feature::backward)) work.stream.form = stream_form::indexed;
}

constexpr void describe(kernel& work, const pool<>& op) {
  work.stream.maximum = op.function == pooling::max;
}

/// It only scatters, whatever the forward pass computed.
constexpr void describe(kernel& /*work*/, const pool_backward<>& /*op*/) {}

}  // namespace opcost::detail::latency
