#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/custom_format.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/core/foreign_element.hpp>
#include <type_traits>

namespace opcost::inline OPCOST_ERROR_MODE {

/// The template argument for an element type that is known only at run time.
struct dynamic {};

/// A format as a template argument. Each built-in one has an alias of its name, such as `bf16`.
template <dtype Type>
struct dtype_tag {};

#define OPCOST_TAG(id, ...) using id = dtype_tag<dtype::id>;
#define OPCOST_NO_TAG(...)  // `bool` serves, and libjpeg and Windows have a `boolean` of their own.
OPCOST_FORMATS(OPCOST_TAG, OPCOST_NO_TAG)
#undef OPCOST_TAG
#undef OPCOST_NO_TAG

/// Maps a C++ type to its `dtype`. CUDA's narrow floats and complex numbers are known already.
/// Derive a specialisation from `element_traits<f16>` to add a framework's own half type.
template <class T>
struct element_traits : detail::foreign_element<T> {};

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
  OPCOST_HD constexpr dtype_field(dtype type) : type_(type) {}

  template <element T>
  OPCOST_HD constexpr dtype_field(dtype_field<T> fixed) : type_(fixed) {}

  OPCOST_HD constexpr bool is_set() const { return type_ != detail::no_dtype; }
  OPCOST_HD constexpr operator dtype() const {
    if (!is_set()) fail("the element type is not set");
    return type_;
  }
  OPCOST_HD constexpr dtype value_or(dtype fallback) const { return is_set() ? type_ : fallback; }

 private:
  dtype type_ = detail::no_dtype;
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
