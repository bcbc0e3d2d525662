#pragma once

#include <cstddef>
#include <opcost/report/table.hpp>
#include <opcost/suite/options.hpp>
#include <string>
#include <vector>

namespace opcost::suite {

inline constexpr const char* usage =
    R"(Usage: opcost bench [OPTIONS] [BENCHMARK [KEY=VALUE...]]...

Checks kernels against a reference, times them, and rates them against the speed of light.
Without a BENCHMARK all of them run; without KEY=VALUE, its default configurations.

  --backend cpu|cuda     default: cuda if there is a GPU
  --type TYPE            the element type (default: f32)
  --threads N            on the CPU (default: 1)
  --gpu N                the GPU's ordinal (default: 0)
  --cache cold|hot       rotate buffers beyond the cache, or reuse them (default: cold)
  --timer TIMER          cpu or wall on the CPU, graph or events on a GPU
  --warm-up N            untimed calls (default: 25 ms of them)
  --iterations N         timed calls (default: as --benchmark_min_time needs)
  --mode fwd|both        forward, or forward and backward (default: fwd)
  --fused, --unfused     post-ops and epilogues, or separate kernels (default: fused)
  --print-kernel         show the kernel that was chosen
  --no-dynamic           run dynamic benchmarks at their configuration alone
  --dynamic-range R      draw sizes from size/R to size (default: 1.2)
  --seed N               of those draws (default: 1)
  --device ID|PROFILE    take bounds and predictions from here
  --format FORMAT        table, json or csv (default: table)

Examples:
  opcost bench --benchmark_filter=norm --print-kernel
  opcost bench linear_gelu m=128 n=3072 k=768 --unfused
  opcost bench --benchmark_repetitions=5 --benchmark_out=new.json

Exit status: 0 done, 1 an output was wrong, 2 bad usage, 3 a failure or nothing could run.
)";

struct command_line {
  struct selection {
    std::string benchmark;
    settings configuration{};  ///< Empty for the default ones.
  };

  run_options options{};
  std::vector<selection> selections{};  ///< Empty for every benchmark.
  std::vector<std::string> google_flags{};
  bool wants_help = false;

  /// The value of a `--benchmark_...` flag; empty if it is not given.
  std::string google_flag(const std::string& name) const {
    std::string value;
    for (const std::string& flag : google_flags) {
      if (flag.starts_with(name + "=")) value = flag.substr(name.size() + 1);
    }
    return value;
  }
};

namespace detail {

/// The setting that a flag without a value stands for; one without a key if `flag` is none.
inline setting switch_named(const std::string& flag) {
  const auto is = [&](const char* name) { return opcost::detail::same_name(flag.c_str(), name); };
  if (is("unfused")) return {"fused", "false"};
  if (is("no-dynamic")) return {"dynamic", "false"};
  if (is("fused") || is("dynamic") || is("print-kernel")) return {flag, "true"};
  return {};
}

inline void require_known_option(const std::string& key) {
  std::vector<std::string> known = keys_of<run_options>();
  known.insert(known.end(), {"format", "unfused", "no-dynamic"});
  opcost::detail::nearest_names nearest{key.c_str()};
  for (const std::string& name : known) {
    if (opcost::detail::same_name(name.c_str(), key.c_str())) return;
    nearest.consider(name.c_str());
  }
  throw error("unknown option " + opcost::detail::in_quotes("--" + key) +
              " (nearest: " + nearest.c_str() + "); see --help");
}

}  // namespace detail

/// Reads the words after the program's name. Throws `error` for bad usage.
inline command_line parse_command_line(const std::vector<std::string>& words) {
  command_line parsed;
  settings given;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    const std::size_t equals = word.find('=');
    if (word == "--help" || word == "-h") return {.wants_help = true};
    if (word.starts_with("--benchmark_") || word.starts_with("--v=")) {
      parsed.google_flags.push_back(word);
    } else if (word.starts_with('-')) {
      setting option{word.substr(0, equals).erase(0, word.find_first_not_of('-')), {}};
      if (option.key == "dtype") option.key = "type";
      detail::require_known_option(option.key);
      if (equals != std::string::npos) {
        option.value = word.substr(equals + 1);
      } else if (const setting implied = detail::switch_named(option.key); !implied.key.empty()) {
        option = implied;
      } else if (++i < words.size()) {
        option.value = words[i];
      }
      if (option.value.empty()) throw error("--" + option.key + " needs a value");
      if (option.key != "format") {
        given.push_back(option);
      } else if (const auto format = parse_enum<output_format>(option.value);
                 format != output_format::table) {
        parsed.google_flags.push_back(std::string{"--benchmark_format="} + name_of(format));
      }
    } else if (equals == std::string::npos) {
      parsed.selections.push_back({word});
    } else if (parsed.selections.empty()) {
      throw error(opcost::detail::in_quotes(word) + " needs a benchmark's name before it");
    } else {
      parsed.selections.back().configuration.push_back(parse_settings({word}).front());
    }
  }
  parsed.options = from_settings<run_options>("options", given);
  parsed.options.backend = opcost::detail::lower_case(parsed.options.backend);
  parsed.options.check();
  return parsed;
}

}  // namespace opcost::suite
