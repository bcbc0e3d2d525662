#pragma once

#include <opcost/models/detail/kernel_writer.hpp>
#include <opcost/ops/grouped_gemm.hpp>
#include <opcost/ops/linear.hpp>
#include <string>

// Products with a matrix of weights, with only those gradients that are needed.

namespace opcost::detail {

/// Where both operands are narrow floats, the output's gradient is quantised like the input, so
/// that all three products are narrow.
inline dtype output_gradient_type(const blocks::weight_use& use, dtype working) {
  const dtype_format arithmetic = format_of(wider_of(use.input_type, use.type));
  return arithmetic.floating && arithmetic.bits < 16 ? use.input_type : working;
}

inline void quantize_gradient(kernel_writer& out, blocks::tensor y, dtype narrow) {
  if (narrow == out.type) return;
  out.add_gradient(quantize<>{.dims = kernel_writer::flat(y), .type = out.type, .out_type = narrow},
                   "quantize");
}

inline blocks::tensor add_linear(kernel_writer& out, const std::string& path, blocks::tensor x,
                                 dim width, bool bias, const blocks::weight_use& use) {
  const linear<> layer{x.rows(), width, x.width, bias, use.input_type, use.type, out.type};
  out.uses_trained = use.trained;
  const blocks::tensor y = out.add_forward(path, layer, {x}, x.with_width(width));
  if (!out.has_gradient(y)) return y;

  const product forward = layer.as_product();
  const dtype narrow = output_gradient_type(use, out.type);
  const auto add = [&](product gradient) {
    gradient.a = narrow;
    out.add_gradient(gradient);
  };
  if (out.has_gradient(x)) add(forward.a_gradient());
  if (use.trained) add(forward.b_gradient());
  if (use.trained && forward.bias_gradient()) out.add_gradient(*forward.bias_gradient());
  if (!use.trained) out.last().saves.clear();
  quantize_gradient(out, y, narrow);
  return y;
}

inline blocks::tensor add_grouped(kernel_writer& out, const std::string& path, blocks::tensor x,
                                  const blocks::weight& matrix) {
  const blocks::weight_use& use = matrix.use;
  grouped_gemm<> layer{.groups = matrix.copies,
                       .m = x.rows(),
                       .n = matrix.outputs,
                       .k = matrix.inputs,
                       .top_k = matrix.used,
                       .a = use.input_type,
                       .b = use.type,
                       .c = out.type};
  out.uses_trained = use.trained;
  const blocks::tensor y = out.add_forward(path, layer, {x}, x.with_width(matrix.outputs));
  if (!out.has_gradient(y)) return y;

  const dtype narrow = output_gradient_type(use, out.type);
  if (use.trained) {
    out.add_gradient(out.last().forward.op.backward());
  } else {
    layer.n = matrix.inputs;
    layer.k = matrix.outputs;
    layer.a = narrow;
    out.add_gradient(layer);
    out.last().saves.clear();
  }
  quantize_gradient(out, y, narrow);
  return y;
}

}  // namespace opcost::detail
