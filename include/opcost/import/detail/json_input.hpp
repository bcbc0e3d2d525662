#pragma once

#include <simdjson.h>
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <opcost/core/error.hpp>
#include <opcost/core/spelling.hpp>
#include <opcost/import/detail/json_mender.hpp>
#include <opcost/import/detail/json_text.hpp>
#include <opcost/text/parse.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace opcost {

namespace detail {

using json_element = simdjson::dom::element;

/// A parsed JSON text. Its elements live as long as it does, or until the next `parse`.
class json_input {
 public:
  /// `where` starts every message: a file's name, with the line if there are many documents. Lines
  /// of a title or a log before the JSON are passed over. `NaN` and `Infinity`, which Python and
  /// Google Benchmark write though JSON lacks them, become `null`. Numbers past 64 bits become
  /// strings.
  json_element parse(std::string_view text, const std::string& where) {
    if (trim(text).empty()) throw error(where + ": empty, where JSON was expected");
    json_element root;
    if (parse_into(root, text) == simdjson::SUCCESS) return root;
    const std::string start = where + ": not valid JSON: ";
    const simdjson::error_code problem =
        parse_into(root, with_huge_numbers_quoted(mended(text, start)));
    if (problem != simdjson::SUCCESS) throw error(start + simdjson::error_message(problem));
    return root;
  }

 private:
  simdjson::error_code parse_into(json_element& root, std::string_view text) {
    const simdjson::error_code problem =
        parser_.allocate(std::max(text.size(), parser_.capacity()), std::size_t{most_nesting});
    return problem != simdjson::SUCCESS ? problem
                                        : parser_.parse(text.data(), text.size()).get(root);
  }

  /// A key on an earlier line shows damaged JSON, not a title.
  static std::size_t start_of_json(std::string_view text) {
    for (std::size_t at = text.find_first_not_of(" \t\r\n"); at != std::string_view::npos;) {
      if (starts_json(text.substr(at))) return at;
      const std::size_t end = text.find('\n', at);
      if (text.substr(at, end - at).find("\":") != std::string_view::npos) break;
      at = text.find_first_not_of(" \t\r\n", end);
    }
    return 0;
  }

  /// The JSON alone, or an error with the line of the fault, which simdjson does not give.
  static std::string mended(std::string_view text, const std::string& error_start) {
    const std::size_t start = start_of_json(text);
    std::string copy;
    const scan_result found = json_mender::scan_strictly(text.substr(start), copy);
    const bool whole = found.state == scan_result::whole;
    const std::size_t at =
        whole ? text.find_first_not_of(" \t\r\n", start + found.at) : start + found.at;
    // A title may have opened a Markdown block.
    if (at == std::string_view::npos || (whole && trim(text.substr(at)) == "```")) return copy;
    throw error(error_start + (whole ? "more text follows its end" : found.cause) + " on line " +
                std::to_string(1 + count_newlines(text.substr(0, at))));
  }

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
  return naming(what, [value] { return parse_integer(json_text(value)); });
}

}  // namespace detail

}  // namespace opcost
