#pragma once

#include <algorithm>
#include <cstddef>
#include <opcost/import/json_input.hpp>
#include <opcost/import/text_file.hpp>
#include <opcost/workload/aten/recorded.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace opcost {

namespace detail {

inline aten::call call_of_json(json_element event, const std::string& where) {
  if (!event.is_object()) throw error(where + ": a call must be a JSON object");
  std::string_view name;
  if (event["name"].get(name) != simdjson::SUCCESS || trim(name).empty())
    throw error(where + ": a call needs a \"name\", such as \"aten::mm\"");
  const auto field = [&](std::string_view key) {
    auto value = json_member(event, key);
    const auto nested = json_member(event, "args");
    if (!value && nested) value = json_member(*nested, key);
    return value ? simdjson::minify(*value) : std::string{};
  };
  std::string dims = field("Input Dims");
  if (dims.empty()) dims = field("Input dims");
  try {
    return aten::detail::parse_recorded_call(
        trim(name), {dims, field("Input Strides"), field("Input type"), field("Concrete Inputs")});
  } catch (const error& problem) {
    throw error(where + ": " + problem.what());
  }
}

}  // namespace detail

/// Operator calls in JSON Lines: on each line an object with `name` and, beside it or under `args`
/// as in a trace, `Input Dims`, `Input Strides`, `Input type` and `Concrete Inputs`. Other keys and
/// blank lines are ignored. A malformed line is an error that starts with `name` and its number.
inline std::vector<aten::call> parse_calls(std::string_view text, const std::string& name) {
  const std::string decoded = decode_text(text, name);
  detail::json_input parser;
  std::vector<aten::call> calls;
  std::size_t number = 0;
  for (const std::string_view line : detail::split(decoded, "\n")) {
    ++number;
    if (line.empty()) continue;
    const std::string where = name + ":" + std::to_string(number);
    const bool spans_lines = line == "{" || (line.starts_with('[') && calls.empty());
    if (spans_lines) throw error(where + ": expected JSON Lines, with one whole object a line");
    calls.push_back(detail::call_of_json(parser.parse(line, where), where));
  }
  if (calls.empty()) throw error(name + ": holds no calls");
  return calls;
}

/// From a file, or from standard input for `-`.
inline std::vector<aten::call> read_calls(const std::string& path) {
  return parse_calls(read_text_file(path), path);
}

}  // namespace opcost
