#pragma once

#include <cstdint>
#include <opcost/core/config.hpp>
#include <opcost/core/format_table.hpp>
#include <type_traits>

// Other libraries' element types are known by name. Declaring them here instead would clash with
// the ports to HIP that define CUDA's names as aliases.

namespace opcost::inline OPCOST_ERROR_MODE {

namespace detail {

/// Whether `T` is spelled `name`, going by the compiler's signature of this function.
template <class T>
OPCOST_HD constexpr bool is_named(const char* name) {
#if defined(_MSC_VER) && !defined(__clang__)
  const char* signature = __FUNCSIG__;
  constexpr char after = '>';
#else
  const char* signature = __PRETTY_FUNCTION__;
  constexpr char after = ']';
#endif
  for (; *signature != '\0'; ++signature) {
    if (*signature != ' ') continue;
    int same = 0;
    while (name[same] != '\0' && name[same] == signature[1 + same]) ++same;
    if (name[same] == '\0' && signature[1 + same] == after) return true;
  }
  return false;
}

inline constexpr dtype no_dtype{~std::uint64_t{0}};

template <class T>
OPCOST_HD constexpr dtype foreign_dtype() {
  if constexpr (requires(const T& value) {
                  typename T::value_type;
                  value.imag();
                }) {
    using part = typename T::value_type;
    if (std::is_same_v<part, double>) return dtype::c128;
    if (std::is_same_v<part, float>) return dtype::c64;
    return is_named<part>("__half") ? dtype::c32 : no_dtype;
  }
  if (is_named<T>("__half")) return dtype::f16;
  if (is_named<T>("__nv_bfloat16")) return dtype::bf16;
  if (is_named<T>("__nv_fp8_e4m3")) return dtype::f8e4m3;
  if (is_named<T>("__nv_fp8_e5m2")) return dtype::f8e5m2;
  if (is_named<T>("__nv_fp4_e2m1")) return dtype::f4e2m1;
  return no_dtype;
}

template <class T, dtype Type = foreign_dtype<T>()>
struct foreign_element {
  static constexpr dtype type = Type;
};

template <class T>
struct foreign_element<T, no_dtype> {};

}  // namespace detail

}  // namespace opcost::inline OPCOST_ERROR_MODE
