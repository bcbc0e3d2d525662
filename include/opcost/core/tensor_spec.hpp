#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/core/element.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/core/shape.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// What a cost can depend on: a tensor without its data.
struct tensor_spec {
  shape dims;
  dtype type;
  maybe<shape> strides{};  ///< In elements; row-major if absent.

  /// Elements at different addresses: a stride-0 dimension counts once, and windows that overlap
  /// count no more than the span they cover.
  OPCOST_HD constexpr count distinct_elements() const {
    if (!strides || dims.elements() == 0) return dims.elements();
    if (strides->rank() != dims.rank()) fail("tensor_spec: needs one stride per dimension");
    count indexed = 1;
    count span = 1;
    for (int axis = 0; axis < dims.rank(); ++axis) {
      const dim stride = (*strides)[axis];
      if (stride != 0) indexed *= dims[axis];
      span += (dims[axis] - 1) * detail::max(stride, 0 - stride);
    }
    return indexed < span ? indexed : span;
  }

  /// Packed elements and blocks run along the dimension whose stride is 1.
  OPCOST_HD constexpr bytes distinct_bytes() const {
    const count distinct = distinct_elements();
    if (distinct != dims.elements()) return matrix_bytes(type, 1, distinct);
    for (int axis = 0; strides && distinct != 0 && axis + 1 < dims.rank(); ++axis) {
      if ((*strides)[axis] == 1 && dims[axis] > 1 && (*strides)[-1] != 1)
        return matrix_bytes(type, distinct / dims[axis], dims[axis]);
    }
    return tensor_bytes(type, dims);
  }

  constexpr bool operator==(const tensor_spec&) const = default;
};

namespace detail {

/// Codes of DLPack's `DLDataTypeCode`.
OPCOST_HD constexpr dtype dlpack_dtype(int code, int bits) {
  switch (code * 1000 + bits) {
    case 4: return dtype::i4;
    case 8: return dtype::i8;
    case 16: return dtype::i16;
    case 32: return dtype::i32;
    case 64: return dtype::i64;
    case 1008: return dtype::u8;
    case 2016: return dtype::f16;
    case 2032: return dtype::f32;
    case 2064: return dtype::f64;
    case 4016: return dtype::bf16;
    case 5032: return dtype::c32;
    case 5064: return dtype::c64;
    case 5128: return dtype::c128;
    case 6008: return dtype::boolean;
    case 10008: return dtype::f8e4m3;
    case 12008: return dtype::f8e5m2;
    case 17004: return dtype::f4e2m1;
    default: fail("spec_of: opcost has no element type for this DLPack type");
  }
}

/// The real types among the codes of `c10::ScalarType`.
OPCOST_HD constexpr maybe<dtype> torch_dtype(int code) {
  switch (code) {
    case 0: return dtype::u8;
    case 1: return dtype::i8;
    case 2: return dtype::i16;
    case 3: return dtype::i32;
    case 4: return dtype::i64;
    case 5: return dtype::f16;
    case 6: return dtype::f32;
    case 7: return dtype::f64;
    case 11: return dtype::boolean;
    case 15: return dtype::bf16;
    case 23: return dtype::f8e5m2;
    case 24: return dtype::f8e4m3;
    default: return {};
  }
}

}  // namespace detail

// The overloads go by a type's members, so none of these libraries is included.

OPCOST_HD constexpr tensor_spec spec_of(const tensor_spec& spec) { return spec; }

/// From an `mdspan`.
template <class View>
  requires requires(const View& view) {
    view.extent(0);
    view.stride(0);
  }
constexpr tensor_spec spec_of(const View& view) {
  shape dims;
  shape strides;
  for (auto axis = decltype(View::rank()){}; axis != View::rank(); ++axis) {
    dims.push_back(view.extent(axis));
    strides.push_back(view.stride(axis));
  }
  return {dims, element_traits<typename View::value_type>::type, strides};
}

/// From a `DLTensor`.
template <class Tensor>
  requires requires(const Tensor& tensor) {
    tensor.ndim;
    tensor.dtype.lanes;
  }
constexpr tensor_spec spec_of(const Tensor& tensor) {
  if (tensor.dtype.lanes != 1) fail("spec_of: DLPack vector types (lanes > 1) are not supported");
  shape dims;
  shape strides;
  for (int axis = 0; axis < tensor.ndim; ++axis) {
    dims.push_back(tensor.shape[axis]);
    if (tensor.strides != nullptr) strides.push_back(tensor.strides[axis]);
  }
  return {dims, detail::dlpack_dtype(tensor.dtype.code, tensor.dtype.bits),
          tensor.strides != nullptr ? maybe<shape>{strides} : maybe<shape>{}};
}

/// From an `at::Tensor`.
template <class Tensor>
  requires requires(const Tensor& tensor) {
    tensor.sizes();
    tensor.scalar_type();
  }
constexpr tensor_spec spec_of(const Tensor& tensor) {
  const auto code = static_cast<int>(tensor.scalar_type());
  const maybe<dtype> type = code == 8    ? dtype::c32
                            : code == 9  ? dtype::c64
                            : code == 10 ? dtype::c128
                                         : detail::torch_dtype(code);
  if (!type) fail("spec_of: opcost has no element type for this PyTorch scalar type");
  return {shape::from(tensor.sizes()), *type, shape::from(tensor.strides())};
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
