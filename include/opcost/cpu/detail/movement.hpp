#pragma once

#include <cstddef>
#include <cstdint>
#include <opcost/cpu/detail/plan.hpp>
#include <vector>

namespace opcost::cpu::detail {

inline bool build(plan& steps, const copy<>& op) {
  if (op.source_dims().elements() != op.dims.elements()) return false;
  const dim size = op.dims.elements().to_dim();
  const placed x = steps.input(0, row_major(size, op.type));
  const placed y = steps.output(0, row_major(size, op.out_type.value_or(op.type)));
  steps.add(dnnl::reorder::primitive_desc{steps.engine, x.format, steps.engine, y.format},
            {{DNNL_ARG_FROM, x}, {DNNL_ARG_TO, y}});
  return true;
}

inline bool build(plan& steps, const cat<>& op) {
  const placed joined = steps.output(0, row_major(op.output(), op.type));
  arguments tensors{{DNNL_ARG_DST, joined}};
  std::vector<layout> parts;
  for (int i = 0; i < op.inputs.size(); ++i) {
    parts.push_back(row_major(op.inputs[i], op.type));
    tensors.emplace_back(DNNL_ARG_MULTIPLE_SRC + i,
                         steps.input(static_cast<std::size_t>(i), parts.back()));
  }
  const int axis = op.output().index_of(op.axis);
#if DNNL_VERSION_MAJOR >= 3
  steps.add(dnnl::concat::primitive_desc{steps.engine, joined.format, axis, parts}, tensors);
#else
  steps.add(dnnl::concat::primitive_desc{joined.format, axis, parts, steps.engine}, tensors);
#endif
  return true;
}

/// A reorder with a scale and a zero point.
inline bool build(plan& steps, const quantize<>& op) {
  if (op.target() != dtype::i8 && op.target() != dtype::u8) return false;
  const dim size = op.dims.elements().to_dim();
  const placed x = steps.input(0, row_major(size, op.type));
  const placed y = steps.output(0, row_major(size, op.target()));
  arguments tensors{{DNNL_ARG_FROM, x}, {DNNL_ARG_TO, y}};
  dnnl::primitive_attr attributes;
#if DNNL_VERSION_MAJOR >= 3
  const placed scale = steps.scratch(row_major(1, dtype::f32));
  const placed offset = steps.scratch(row_major(1, dtype::i32));
  steps.add_loop([=](std::byte* block) {
    opcost::detail::encode(dtype::f32, block + scale.offset, 0, quantize_scale);
    opcost::detail::encode(dtype::i32, block + offset.offset, 0, quantize_offset);
  });
  steps.end_preparation();
  attributes.set_scales_mask(DNNL_ARG_DST, 0);
  attributes.set_zero_points_mask(DNNL_ARG_DST, 0);
  tensors.emplace_back(DNNL_ARG_ATTR_SCALES | DNNL_ARG_DST, scale);
  tensors.emplace_back(DNNL_ARG_ATTR_ZERO_POINTS | DNNL_ARG_DST, offset);
#else
  attributes.set_output_scales(0, {static_cast<float>(1 / quantize_scale)});
  attributes.set_zero_points(DNNL_ARG_DST, 0, {quantize_offset});
#endif
  steps.add(
      dnnl::reorder::primitive_desc{steps.engine, x.format, steps.engine, y.format, attributes},
      tensors);
  return true;
}

}  // namespace opcost::cpu::detail
