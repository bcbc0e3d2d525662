#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/dtype.hpp>
#include <type_traits>

namespace opcost::inline OPCOST_ERROR_MODE {

/// The template argument for an element type that is known only at run time.
struct dynamic {};

template <dtype Type>
struct dtype_tag {};

using f64 = dtype_tag<dtype::f64>;
using f32 = dtype_tag<dtype::f32>;
using tf32 = dtype_tag<dtype::tf32>;
using f16 = dtype_tag<dtype::f16>;
using bf16 = dtype_tag<dtype::bf16>;
using f8e4m3 = dtype_tag<dtype::f8e4m3>;
using f8e5m2 = dtype_tag<dtype::f8e5m2>;
using f4e2m1 = dtype_tag<dtype::f4e2m1>;
using i64 = dtype_tag<dtype::i64>;
using i32 = dtype_tag<dtype::i32>;
using i16 = dtype_tag<dtype::i16>;
using i8 = dtype_tag<dtype::i8>;
using u8 = dtype_tag<dtype::u8>;
using i4 = dtype_tag<dtype::i4>;
using mxfp8 = dtype_tag<dtype::mxfp8>;
using mxfp4 = dtype_tag<dtype::mxfp4>;
using nvfp4 = dtype_tag<dtype::nvfp4>;
using q8_0 = dtype_tag<dtype::q8_0>;
using q4_0 = dtype_tag<dtype::q4_0>;

/// Maps a C++ type to its `dtype`. Derive a specialisation from `element_traits<f16>` to use a
/// framework's own half type as a template argument.
template <class T>
struct element_traits {};

template <dtype Type>
struct element_traits<dtype_tag<Type>> {
  static constexpr dtype type = Type;
};

template <>
struct element_traits<double> : element_traits<f64> {};
template <>
struct element_traits<float> : element_traits<f32> {};
template <>
struct element_traits<long long> : element_traits<i64> {};
template <>
struct element_traits<long> : element_traits<std::conditional_t<sizeof(long) == 8, i64, i32>> {};
template <>
struct element_traits<int> : element_traits<i32> {};
template <>
struct element_traits<short> : element_traits<i16> {};
template <>
struct element_traits<signed char> : element_traits<i8> {};
template <>
struct element_traits<unsigned char> : element_traits<u8> {};
template <>
struct element_traits<bool> : element_traits<dtype_tag<dtype::boolean>> {};

template <class T>
concept element = std::is_same_v<T, dynamic> || requires { element_traits<T>::type; };

/// A descriptor's element type: fixed by the template argument, or set at run time if `dynamic`.
template <element T>
struct dtype_field {
  OPCOST_HD constexpr bool is_set() const { return true; }
  OPCOST_HD constexpr operator dtype() const { return element_traits<T>::type; }
  OPCOST_HD constexpr dtype value_or(dtype /*fallback*/) const { return *this; }
};

template <>
struct dtype_field<dynamic> {
  constexpr dtype_field() = default;
  OPCOST_HD constexpr dtype_field(dtype type) : type_(type), is_set_(true) {}

  template <element T>
  OPCOST_HD constexpr dtype_field(dtype_field<T> fixed) : type_(fixed), is_set_(true) {}

  OPCOST_HD constexpr bool is_set() const { return is_set_; }
  OPCOST_HD constexpr operator dtype() const {
    if (!is_set_) fail("the element type is not set");
    return type_;
  }
  OPCOST_HD constexpr dtype value_or(dtype fallback) const { return is_set_ ? type_ : fallback; }

 private:
  dtype type_{};
  bool is_set_ = false;
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
