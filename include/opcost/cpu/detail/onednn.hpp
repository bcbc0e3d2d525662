#pragma once

#include <cstdint>
#include <dnnl.hpp>
#include <opcost/core/tensor_spec.hpp>
#include <opcost/workload/failure.hpp>
#include <string>

namespace opcost::cpu::detail {

// oneDNN 3 dropped the operation descriptors of 2.x and renamed some primitives. This file holds
// the differences that are not particular to one kernel.

using layout = dnnl::memory::desc;
using sizes = dnnl::memory::dims;

inline constexpr bool onednn_3 = DNNL_VERSION_MAJOR >= 3;

#if DNNL_VERSION_MAJOR >= 3
using softmax_forward = dnnl::softmax_forward;
using softmax_backward = dnnl::softmax_backward;
using pooling_forward = dnnl::pooling_forward;
using pooling_backward = dnnl::pooling_backward;
#else
using softmax_forward = dnnl::softmax_v2_forward;
using softmax_backward = dnnl::softmax_v2_backward;
using pooling_forward = dnnl::pooling_v2_forward;
using pooling_backward = dnnl::pooling_v2_backward;
#endif

template <class Primitive, class... Args>
typename Primitive::primitive_desc describe(const dnnl::engine& engine,
                                            const dnnl::primitive_attr& attributes,
                                            const Args&... args) {
  if constexpr (requires { typename Primitive::desc; }) {
    return {typename Primitive::desc(args...), attributes, engine};
  } else {
    return {engine, args..., attributes};
  }
}

template <class Primitive, class Forward, class... Args>
typename Primitive::primitive_desc describe_backward(const dnnl::engine& engine,
                                                     const Forward& forward, const Args&... args) {
  if constexpr (requires { typename Primitive::desc; }) {
    return {typename Primitive::desc(args...), engine, forward};
  } else {
    return {engine, args..., forward};
  }
}

inline void append_unary(dnnl::post_ops& steps, dnnl::algorithm function, float alpha, float beta) {
#if DNNL_VERSION_MAJOR >= 3
  steps.append_eltwise(function, alpha, beta);
#else
  steps.append_eltwise(1, function, alpha, beta);
#endif
}

inline void append_scale(dnnl::post_ops& steps, float factor) {
  append_unary(steps, dnnl::algorithm::eltwise_linear, factor, 0);
}

inline dnnl::primitive_attr followed_by(const dnnl::post_ops& steps) {
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(steps);
  return attributes;
}

inline dnnl::memory::data_type data_type_of(dtype type) {
  using data_type = dnnl::memory::data_type;
  switch (type) {
    case dtype::f32: return data_type::f32;
    case dtype::f16: return data_type::f16;
    case dtype::bf16: return data_type::bf16;
    case dtype::i32: return data_type::s32;
    case dtype::i8: return data_type::s8;
    case dtype::u8: return data_type::u8;
    default:
      throw unsupported(std::string{"oneDNN has no CPU kernels in "} + to_text(type).c_str());
  }
}

inline sizes sizes_of(const shape& dims) { return {dims.begin(), dims.end()}; }

inline layout strided(const shape& dims, const shape& strides, dtype type) {
  return {sizes_of(dims), data_type_of(type), sizes_of(strides)};
}

inline layout row_major(const shape& dims, dtype type) {
  return dims.rank() == 0 ? row_major(1, type) : strided(dims, contiguous_strides(dims), type);
}

/// Row-major data seen with two of its axes exchanged.
inline layout exchanged(const shape& dims, dtype type, int first = -2, int second = -1) {
  const auto swapped = [&](shape values) {
    const dim kept = values[first];
    values.set(first, values[second]);
    values.set(second, kept);
    return values;
  };
  return strided(swapped(dims), swapped(contiguous_strides(dims)), type);
}

/// [batch, channels, ...] with the channels innermost, which oneDNN's fast kernels take.
inline layout channels_last(const shape& dims, dtype type) {
  const shape stored =
      contiguous_strides(concat(concat(dims[0], dims.slice(2, dims.rank())), dims[1]));
  return strided(dims, concat({stored[0], 1}, stored.slice(1, dims.rank() - 1)), type);
}

inline layout any_layout(const shape& dims, dtype type) {
  return {sizes_of(dims), data_type_of(type), dnnl::memory::format_tag::any};
}

/// Pads with leading ones: oneDNN broadcasts only between tensors of one rank.
inline shape with_rank(shape dims, int rank) {
  while (dims.rank() < rank) dims = concat(1, dims);
  return dims;
}

}  // namespace opcost::cpu::detail
