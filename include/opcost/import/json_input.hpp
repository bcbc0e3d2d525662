#pragma once

#include <simdjson.h>
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <opcost/core/error.hpp>
#include <opcost/core/spelling.hpp>
#include <opcost/import/detail/json_mender.hpp>
#include <opcost/import/detail/json_text.hpp>
#include <opcost/workload/parse.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace opcost {

namespace detail {

using json_element = simdjson::dom::element;

/// A parsed JSON text. Its elements live as long as it does, or until the next `parse`.
class json_input {
 public:
  static constexpr std::size_t max_depth = 64;

  /// `where` starts every message: a file's name, with the line if there are many documents.
  json_element parse(std::string_view text, const std::string& where) {
    if (trim(text).empty()) throw error(where + ": empty, where JSON was expected");
    json_element root;
    simdjson::error_code problem =
        parser_.allocate(std::max(text.size(), parser_.capacity()), max_depth);
    if (problem == simdjson::SUCCESS) problem = parser_.parse(text.data(), text.size()).get(root);
    if (problem != simdjson::SUCCESS)
      throw error(where + ": not valid JSON: " + simdjson::error_message(problem));
    return root;
  }

 private:
  simdjson::dom::parser parser_;
};

/// Nothing if the key is absent or its value is `null`.
inline std::optional<json_element> json_member(json_element object, std::string_view key) {
  json_element value;
  if (object[key].get(value) != simdjson::SUCCESS || value.is_null()) return std::nullopt;
  return value;
}

/// As `json_member`, whatever the case of the key's letters and its spaces, hyphens or underscores.
inline std::optional<json_element> loose_member(json_element object, const char* key) {
  if (const std::optional<json_element> exact = json_member(object, key)) return exact;
  simdjson::dom::object members;
  if (object.get(members) != simdjson::SUCCESS) return std::nullopt;
  for (const simdjson::dom::key_value_pair member : members) {
    if (!member.value.is_null() && same_name(std::string{member.key}.c_str(), key))
      return member.value;
  }
  return std::nullopt;
}

/// A string's content, or any other value as JSON: text for `parse_integer` and its kin.
inline std::string json_text(json_element value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? std::string{text} : simdjson::minify(value);
}

/// Takes `4096`, `4096.0`, `4e3` and `"4096"`. `what` starts the message for anything else.
inline std::int64_t json_integer(json_element value, const std::string& what) {
  std::int64_t whole = 0;
  if (value.get(whole) == simdjson::SUCCESS) return whole;
  try {
    return parse_integer(json_text(value));
  } catch (const error& problem) {
    throw error(what + ": " + problem.what());
  }
}

}  // namespace detail

}  // namespace opcost
