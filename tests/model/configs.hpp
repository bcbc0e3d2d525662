#pragma once

#include <cstdint>
#include <opcost/import/model_config.hpp>
#include <string>

namespace opcost::testing {

using detail::json_element;

inline std::int64_t number_at(json_element object, const char* key) {
  const auto value = detail::json_member(object, key);
  return value ? detail::json_integer(*value, key) : 0;
}

inline std::string text_at(json_element object, const char* key) {
  return detail::json_text(object[key].value());
}

inline model_config config_with(const std::string& type, const std::string& members,
                                const std::string& as = {}) {
  return parse_model_config(R"({"model_type": ")" + type + "\", " + members + "}", "config", as);
}

}  // namespace opcost::testing
