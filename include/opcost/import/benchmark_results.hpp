#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>
#include <opcost/core/units.hpp>
#include <opcost/import/detail/json_input.hpp>
#include <opcost/import/text_file.hpp>
#include <opcost/text/settings.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opcost {

/// Everything that a file says of one benchmark. Times are real or manual time, per iteration.
struct benchmark_result {
  /// Without the parts that only say how it was run, such as `/iterations:100`, unless they
  /// are all that tells it from another.
  std::string name;
  std::vector<duration> repetitions{};
  std::vector<double> spreads{};  ///< Within each repetition that has the counter `spread`.
  /// The aggregates, which are all that a file has under `--benchmark_report_aggregates_only`.
  std::optional<duration> median{};
  std::optional<duration> deviation{};
  std::string failure{};
};

struct benchmark_results {
  std::string source;
  settings context{};  ///< The text members of the file's context.
  std::vector<benchmark_result> benchmarks{};
};

namespace detail::results {

inline std::string text_of(json_element row, std::string_view key) {
  const std::optional<json_element> value = json_member(row, key);
  return value ? json_text(*value) : std::string{};
}

inline std::string plain_name(const std::string& name) {
  std::string kept;
  for (std::size_t start = 0; start < name.size();) {
    const std::size_t end = std::min(name.find('/', start + 1), name.size());
    const std::string_view part = std::string_view{name}.substr(start, end - start);
    const bool says_how = part == "/manual_time" || part.starts_with("/iterations:") ||
                          part.starts_with("/repeats:") || part.starts_with("/min_time:") ||
                          part.starts_with("/min_warmup_time:");
    if (!says_how) kept += part;
    start = end;
  }
  return kept;
}

/// Shortens each name that stays unique: `iterations` may also be one of a benchmark's arguments.
inline void shorten_names(std::vector<benchmark_result>& all) {
  std::map<std::string, std::size_t> uses;
  for (const benchmark_result& result : all) ++uses[plain_name(result.name)];
  for (benchmark_result& result : all) {
    std::string plain = plain_name(result.name);
    if (uses[plain] == 1) result.name = std::move(plain);
  }
}

inline double number_of(json_element row, const char* key) {
  const std::string text = text_of(row, key);
  if (text.empty()) throw error(std::string{key} + " is missing");
  try {
    const double value = parse_real(text);
    if (value >= 0 && value < 1e30) return value;
  } catch (const error& problem) {
    throw error(std::string{key} + ": " + problem.what());
  }
  throw error(std::string{key} + " is negative or too large");
}

inline duration time_of(json_element row) {
  const double time = number_of(row, "real_time");
  const std::string unit = text_of(row, "time_unit");
  if (unit == "ns") return {time / 1e9};
  if (unit == "us") return {time / 1e6};
  if (unit == "ms") return {time / 1e3};
  if (unit == "s") return {time};
  throw error("time_unit must be ns, us, ms or s, got " + in_quotes(unit));
}

inline void add_row(benchmark_result& result, json_element row) {
  const std::string aggregate = text_of(row, "aggregate_name");
  const auto is_set = [&](const char* key) {
    return json_member(row, key) && parse_bool(text_of(row, key));
  };
  if (is_set("error_occurred") || is_set("skipped")) {
    result.failure = text_of(row, "error_message") + text_of(row, "skip_message");
    if (result.failure.empty()) result.failure = "no message";
    return;
  }
  if (aggregate.empty()) result.repetitions.push_back(time_of(row));
  if (aggregate == "median") result.median = time_of(row);
  if (aggregate == "stddev") result.deviation = time_of(row);
  const bool has_spread =
      json_member(row, "spread") && (aggregate.empty() || aggregate == "median");
  if (has_spread) result.spreads.push_back(number_of(row, "spread"));
}

}  // namespace detail::results

/// Reads the JSON of any Google Benchmark program. `source` starts every message.
inline benchmark_results parse_benchmark_results(std::string_view text, const std::string& source) {
  namespace reading = detail::results;
  detail::json_input input;
  const std::string how = " (write the file with --benchmark_out=FILE, as JSON)";
  detail::json_element root;
  try {
    root = input.parse(text, source);
  } catch (const error& problem) {
    throw error(problem.what() + how);
  }
  simdjson::dom::array rows;
  if (root["benchmarks"].get(rows) != simdjson::SUCCESS) {
    throw error(source + ": there is no list \"benchmarks\"" + how);
  }
  benchmark_results results{source};
  if (simdjson::dom::object context; root["context"].get(context) == simdjson::SUCCESS) {
    for (const auto [key, value] : context) {
      if (value.is_string())
        results.context.push_back({std::string{key}, detail::json_text(value)});
    }
  }

  std::map<std::string, std::size_t> places;
  std::size_t number = 0;
  for (const detail::json_element row : rows) {
    ++number;
    try {
      std::string name = reading::text_of(row, "run_name");
      if (name.empty()) name = reading::text_of(row, "name");
      if (name.empty()) throw error("it has no name");
      const auto [place, is_new] = places.try_emplace(name, places.size());
      if (is_new) results.benchmarks.push_back({name});
      reading::add_row(results.benchmarks[place->second], row);
    } catch (const error& problem) {
      throw error(source + ": benchmark " + std::to_string(number) + ": " + problem.what());
    }
  }
  // What remains of a complexity fit, or of other aggregates.
  std::erase_if(results.benchmarks, [](const benchmark_result& result) {
    return result.repetitions.empty() && !result.median && result.failure.empty();
  });
  reading::shorten_names(results.benchmarks);
  return results;
}

inline benchmark_results read_benchmark_results(const std::string& path) {
  return parse_benchmark_results(read_text_file(path), path);
}

}  // namespace opcost
