#pragma once

#include <array>
#include <opcost/core/dtype.hpp>
#include <opcost/device/interconnect.hpp>
#include <opcost/ops/attention_mask.hpp>
#include <opcost/ops/collective.hpp>
#include <utility>

namespace opcost::detail {

using alias = std::pair<const char*, const char*>;

/// Other spellings of the values of an enumeration.
template <class Enum>
inline constexpr std::array<alias, 0> aliases{};

template <>
inline constexpr auto aliases<dtype> = std::to_array<alias>({{"double", "f64"},
                                                             {"float64", "f64"},
                                                             {"fp64", "f64"},
                                                             {"float", "f32"},
                                                             {"float32", "f32"},
                                                             {"fp32", "f32"},
                                                             {"tfloat32", "tf32"},
                                                             {"half", "f16"},
                                                             {"float16", "f16"},
                                                             {"fp16", "f16"},
                                                             {"bfloat16", "bf16"},
                                                             {"f8", "f8e4m3"},
                                                             {"fp8", "f8e4m3"},
                                                             {"e4m3", "f8e4m3"},
                                                             {"fp8e4m3", "f8e4m3"},
                                                             {"float8e4m3", "f8e4m3"},
                                                             {"float8e4m3fn", "f8e4m3"},
                                                             {"e5m2", "f8e5m2"},
                                                             {"fp8e5m2", "f8e5m2"},
                                                             {"float8e5m2", "f8e5m2"},
                                                             {"f4", "f4e2m1"},
                                                             {"fp4", "f4e2m1"},
                                                             {"int64", "i64"},
                                                             {"long", "i64"},
                                                             {"int32", "i32"},
                                                             {"int", "i32"},
                                                             {"int16", "i16"},
                                                             {"int8", "i8"},
                                                             {"s8", "i8"},
                                                             {"uint8", "u8"},
                                                             {"int4", "i4"},
                                                             {"boolean", "bool"},
                                                             {"fp8_1x128", "f8_1x128"},
                                                             {"fp8_128x128", "f8_128x128"},
                                                             {"complex32", "c32"},
                                                             {"chalf", "c32"},
                                                             {"complex64", "c64"},
                                                             {"cfloat", "c64"},
                                                             {"complex128", "c128"},
                                                             {"cdouble", "c128"}});

template <>
inline constexpr auto aliases<attention_mask> =
    std::to_array<alias>({{"top_left", "causal_top_left"},
                          {"bottom_right", "causal_bottom_right"},
                          {"sliding", "sliding_window"},
                          {"window", "sliding_window"},
                          {"full", "none"}});

template <>
inline constexpr auto aliases<collective_kind> =
    std::to_array<alias>({{"send_recv", "send"}, {"recv", "send"}});

template <>
inline constexpr auto aliases<link_topology> = std::to_array<alias>({{"switch", "switched"}});

}  // namespace opcost::detail
