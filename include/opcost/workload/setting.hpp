#pragma once

#include <opcost/ops/fields.hpp>
#include <string>
#include <vector>

namespace opcost {

struct setting {
  std::string key;
  std::string value;

  bool operator==(const setting&) const = default;
};

using settings = std::vector<setting>;

namespace detail {

/// Unlike a lambda, it is compiled once for each type of field, whatever the field belongs to.
struct setting_writer {
  settings& written;

  template <class Field>
  OPCOST_COLD void operator()(const char* key, const Field& field) const {
    if (!is_given(field)) return;
    if constexpr (spells_itself<Field>) {
      add(key, "");
      field.spell([this](const char* piece) { written.back().value += piece; });
    } else {
      message value;
      append_field(value, field);
      add(key, value.c_str());
    }
  }

  OPCOST_COLD void add(const char* key, const char* value) const {
    written.push_back({key, value});
  }
};

}  // namespace detail

/// Every field that has a value, in a form that `from_settings` reads back.
template <has_fields T>
settings settings_of(const T& object) {
  settings result;
  T::fields(detail::setting_writer{result}, object);
  return result;
}

}  // namespace opcost
