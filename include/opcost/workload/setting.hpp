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

/// Every field that has a value, in a form that `from_settings` reads back.
template <has_fields T>
settings settings_of(const T& object) {
  settings result;
  T::fields(
      [&](const char* key, const auto& field) {
        if (!detail::is_given(field)) return;
        message value;
        detail::append_field(value, field);
        result.push_back({key, value.c_str()});
      },
      object);
  return result;
}

}  // namespace opcost
