#pragma once

#include <algorithm>
#include <opcost/core/fixed_list.hpp>
#include <opcost/latency/detail/arithmetic.hpp>
#include <opcost/latency/detail/kernel.hpp>
#include <opcost/ops/conv.hpp>
#include <opcost/ops/grouped_gemm.hpp>
#include <opcost/ops/product.hpp>
#include <utility>

namespace opcost::detail::latency {

/// For `factor` times the FLOPs that the sizes account for: a longer main loop, or more samples.
constexpr void stretch(kernel& work, double factor) {
  work.gemm.k *= factor;
  work.conv.batch *= factor;
  work.attention.batch *= factor;
  work.set(kernel_feature::other_operator, factor != 1);
}

/// Complex and sparse operands take more and fewer FLOPs than their sizes say.
constexpr void stretch_for(kernel& work, const multiplication& types) {
  if (plain_size_of(types.a) != 0 && plain_size_of(types.b) != 0) return;
  stretch(work, types.dot_flops(1, 4).to_double() / 8);
}

constexpr void describe(kernel& work, const product& op) {
  work.group = kernel_group::gemm;
  work.stored_type = op.b;
  gemm_sizes& sizes = work.gemm;
  sizes = {1,
           real(op.m),
           real(op.n),
           real(op.k),
           op.trans_a,
           op.trans_b,
           !rows_align(op.k, work.type, 32)};
  if (op.a_batch.rank() + op.b_batch.rank() + op.c_batch.rank() > 0) {
    // Frameworks fold a batch into k where the output sums over it, and into m where B is shared.
    const double outputs = std::max(op.c_batch.elements().to_double(), 1.0);
    sizes.k *= std::max(op.batch().to_double() / outputs, 1.0);
    const bool folds = op.b_batch.elements() == 1 && !op.trans_a;
    (folds ? sizes.m : sizes.batch) *= outputs;
  }
  work.set(kernel_feature::batched, sizes.batch > 1);
  stretch_for(work, {op.a, op.b, op.c, op.compute});
  const auto aligned = [&op](unsigned to) {
    return rows_align(op.trans_a ? op.m : op.k, op.a, to) &&
           rows_align(op.trans_b ? op.k : op.n, op.b, to) && rows_align(op.n, op.c, to);
  };
  if (aligned(16)) return;
  work.set(kernel_feature::unaligned);
  // Libraries take one kernel for the worst of the three operands.
  const double width = aligned(8) ? 8 : aligned(4) ? 4 : 1;
  sizes.narrow_width = std::max(width / element_bytes(work.type), 1.0);
}

/// A batch of products, with the rows shared evenly among the experts in use.
constexpr void describe(kernel& work, const grouped_gemm<>& op) {
  const double experts = std::max(op.expected_active(), 1.0);
  const double passes = work.has(kernel_feature::backward) ? 2 : 1;
  work.group = kernel_group::gemm;
  work.stored_type = op.b.value_or(op.a);
  work.gemm = {passes * experts, real(op.m) / experts, real(op.n), real(op.k), false, true};
  work.set(kernel_feature::grouped);
  stretch_for(work, multiplication_of(op));
}

/// A contraction of unknown form gets the efficiency of a square gemm with as many FLOPs.
constexpr void describe_as_cube(kernel& work) {
  const double side = rough_power(work.flops / 2, 1.0 / 3);
  work.group = kernel_group::gemm;
  work.gemm = {1, side, side, side};
  work.set(kernel_feature::other_operator);
}

constexpr void describe(kernel& work, const conv<>& op, conv_pass pass = conv_pass::forward) {
  shape from = op.input;
  shape to = op.output();
  double c_in = real(op.c_in / op.groups);
  double c_out = real(op.c_out / op.groups);
  if (op.transposed) {
    std::swap(from, to);
    std::swap(c_in, c_out);
    if (pass != conv_pass::backward_weight) {
      pass = pass == conv_pass::forward ? conv_pass::backward_data : conv_pass::forward;
    }
  }
  const shape filter = op.kernel_dims();
  const double stride = per_axis(op.stride, op.input).elements().to_double();
  const bool dilated = op.dilation.elements() != 1;
  const bool square = filter == shape{3, 3} || filter == shape{5, 5};
  const bool winograd = square && stride == 1 && !dilated && op.groups == 1;

  work.group = kernel_group::convolution;
  work.stored_type = op.weight_type.value_or(op.type);
  work.conv = {.pass = pass,
               .batch = real(op.batch),
               .groups = real(op.groups),
               .c_in = c_in,
               .c_out = c_out,
               .in_positions = from.elements().to_double(),
               .out_rows = to.slice(0, to.rank() - 1).elements().to_double(),
               .out_columns = real(to[-1]),
               .taps = filter.elements().to_double(),
               .stride = stride,
               .winograd_side = winograd ? static_cast<int>(filter[0]) : 0,
               .channels_first = !op.channels_last.value_or(true)};
  if (op.bias && op.channels_last)
    work.conv.biased_outputs = op.output_shape().elements().to_double();
  work.set(kernel_feature::backward, pass != conv_pass::forward);
  work.set(kernel_feature::grouped, op.groups > 1);
  work.set(kernel_feature::other_filter, filter != shape{3, 3} || stride != 1);
  work.set(kernel_feature::dilated_or_3d, dilated || op.input.rank() == 3);
  stretch_for(work, {op.type, work.stored_type, op.out_type.value_or(op.type), op.compute});
}

/// Each gradient is a kernel of its own. That of the bias rides along with the last.
constexpr fixed_list<kernel, 2> kernels_of(const conv_backward<>& op, const cost& own,
                                           const kernel& whole) {
  fixed_list<kernel, 2> kernels;
  const auto add = [&](conv_pass pass, const conv_backward<>& part) {
    kernel work = whole;
    if (op.grad_input && op.grad_weight) {
      const cost counted = part.cost();
      work.flops *= counted.flops.to_double() / own.flops.to_double();
      work.read = counted.read.to_double() * (whole.read / own.read.to_double());
      work.written = counted.written.to_double() * (whole.written / own.written.to_double());
    }
    describe(work, op.forward, pass);
    work.conv.biased_outputs = 0;
    stretch(work, whole.flops / own.flops.to_double());
    kernels.push_back(work);
  };
  if (op.grad_input) add(conv_pass::backward_data, {op.forward, true, false, false});
  if (op.grad_weight) add(conv_pass::backward_weight, {op.forward, false, true, op.grad_bias});
  return kernels;
}

}  // namespace opcost::detail::latency
