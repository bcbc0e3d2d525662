#pragma once

#include <cstdio>
#include <cstdlib>
#include <opcost/core/config.hpp>
#include <opcost/core/element.hpp>
#include <opcost/core/fixed_list.hpp>
#include <opcost/core/fixed_text.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/core/shape.hpp>
#include <opcost/core/units.hpp>
#include <type_traits>

// A descriptor lists its fields once, as
//
//   static void fields(auto&& visit, auto&... op) { visit("m", op.m...); ... }
//
// With one descriptor the list prints or parses it; with two it copies or compares them.
// All of this is host code: kernels count, and do not print.

namespace opcost::inline OPCOST_ERROR_MODE {

namespace detail {

/// Stands for a required size in bytes that a parser has yet to fill.
OPCOST_HD constexpr bytes unset_bytes() { return {count::from_halves(1, 0)}; }

struct ignore_field {
  template <class... Fields>
  constexpr void operator()(const char* /*key*/, const Fields&... /*fields*/) const {}
};

struct copy_field {
  template <class To, class From>
  constexpr void operator()(const char* /*key*/, To& to, const From& from) const {
    to = from;
  }
};

struct compare_field {
  bool& same;

  template <class Field>
  constexpr void operator()(const char* /*key*/, const Field& a, const Field& b) const {
    if constexpr (requires { a.is_set(); }) {
      same = same && a.is_set() == b.is_set() && a.value_or({}) == b.value_or({});
    } else {
      same = same && a == b;
    }
  }
};

template <class Field>
constexpr bool is_given(const Field& field) {
  if constexpr (requires { field.has_value(); }) {
    return field.has_value();
  } else if constexpr (requires { field.is_set(); }) {
    return field.is_set();
  } else if constexpr (requires { field.is_given(); }) {
    return field.is_given();
  } else {
    return true;
  }
}

/// A field of any length writes itself in pieces.
template <class Field>
concept spells_itself =
    requires(const Field& field, void (*write)(const char*)) { field.spell(write); };

/// Writes a field's value as the command line spells it.
template <class Field>
constexpr void append_field(message& text, const Field& field) {
  if constexpr (std::is_same_v<Field, bool>) {
    text << (field ? "true" : "false");
  } else if constexpr (size_like<Field>) {
    text << dim{field};
  } else if constexpr (std::is_floating_point_v<Field>) {
    const auto value = static_cast<double>(field);
    char digits[32]{};
    std::snprintf(digits, sizeof digits, "%.15g", value);  // 0.3, and not 0.29999999999999999.
    if (std::strtod(digits, nullptr) != value) std::snprintf(digits, sizeof digits, "%.17g", value);
    text << digits;
  } else if constexpr (spells_itself<Field>) {
    field.spell([&text](const char* piece) { text << piece; });
  } else if constexpr (std::is_same_v<Field, bytes>) {
    text << to_text(field.value).c_str();
  } else if constexpr (requires { field.c_str(); }) {
    text << field.c_str();
  } else if constexpr (std::is_same_v<Field, shape>) {
    text << field;
  } else if constexpr (std::is_same_v<Field, dtype>) {
    text << to_text(field).c_str();
  } else if constexpr (std::is_enum_v<Field>) {
    const char* name = name_of(field);
    text << (name != nullptr ? name : "invalid");
  } else if constexpr (requires { field.has_value(); }) {
    append_field(text, *field);
  } else if constexpr (requires { field.is_set(); }) {
    append_field(text, static_cast<dtype>(field));
  } else {
    for (int i = 0; i < field.size(); ++i) append_field(text << (i > 0 ? "," : ""), field[i]);
  }
}

struct print_field {
  message& text;

  template <class Field>
  OPCOST_COLD constexpr void operator()(const char* key, const Field& field) const {
    if (is_given(field)) append_field(text << (text.empty() ? "" : " ") << key << "=", field);
  }
};

}  // namespace detail

template <class Op>
concept has_fields = requires(const Op& op) { Op::fields(detail::ignore_field{}, op); };

/// `m=13 n=17 k=53 ...`: every field that has a value.
template <has_fields Op>
constexpr message fields_text(const Op& op) {
  message text;
  Op::fields(detail::print_field{text}, op);
  return text;
}

/// The same operator with its element types held at run time: `gemm<bf16>` becomes `gemm<>`.
template <class Op>
constexpr auto to_dynamic(const Op& op) {
  if constexpr (requires { requires !std::is_same_v<typename Op::dynamic_form, Op>; }) {
    auto result = Op::dynamic_form::blank();
    Op::fields(detail::copy_field{}, result, op);
    return result;
  } else {
    return op;
  }
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
