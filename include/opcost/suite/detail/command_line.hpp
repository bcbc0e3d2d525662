#pragma once

#include <algorithm>
#include <cstddef>
#include <opcost/report/table.hpp>
#include <opcost/suite/options.hpp>
#include <opcost/text/settings.hpp>
#include <string>
#include <vector>

namespace opcost::suite::detail {

/// For `fmt`, with the name of the program.
inline constexpr const char* usage =
    R"(Usage: {0} [OPTIONS] [BENCHMARK [KEY=VALUE...]]...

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
  {0} --benchmark_filter=norm --print-kernel
  {0} linear_gelu m=128 n=3072 k=768 --unfused
  {0} --benchmark_repetitions=5 --benchmark_out=new.json

Exit status: 0 done, 1 an output was wrong, 2 bad usage, 3 a failure or nothing could run.
)";

struct command_line {
  struct selection {
    std::string benchmark;
    settings configuration{};  ///< Empty for the default ones.
  };

  run_options options{};                ///< An empty `backend` leaves the choice open.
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

inline bool asks_for_cpu(const run_options& options) {
  return options.backend == "cpu" || options.threads ||
         (options.timer && *options.timer <= timer_kind::wall);
}

inline bool asks_for_cuda(const run_options& options) {
  return options.backend == "cuda" || options.gpu ||
         (options.timer && *options.timer >= timer_kind::events);
}

inline void check_options(const run_options& options) {
  if (!options.backend.empty() && options.backend != "cpu" && options.backend != "cuda") {
    throw error("--backend: " + opcost::detail::in_quotes(options.backend) +
                " is not known; choose from cpu, cuda");
  }
  if (asks_for_cpu(options) && asks_for_cuda(options)) {
    throw error(
        "--threads and the timers cpu and wall go with --backend cpu; --gpu and the timers "
        "events and graph go with --backend cuda");
  }
  if (options.timer && *options.timer == timer_kind::cpu && options.threads.value_or(1) > 1) {
    throw error("--timer cpu counts one thread's time; with more threads use --timer wall");
  }
  if (options.gpu.value_or(0) < 0) throw error("--gpu must be a device's ordinal, from 0");
  if (options.warm_up.value_or(0) < 0) throw error("--warm-up must not be negative");
  if (options.iterations.value_or(1) < 1) throw error("--iterations must be at least 1");
  if (!(options.dynamic_range >= 1)) throw error("--dynamic-range must be at least 1");
}

/// The option's own spelling of a word such as `--Warm_up`.
inline std::string option_named(const std::string& word) {
  const std::string typed = word.substr(std::min(word.find_first_not_of('-'), word.size()));
  if (opcost::detail::same_name(typed.c_str(), "dtype")) return "type";
  std::vector<std::string> known = keys_of<run_options>();
  known.insert(known.end(), {"format", "unfused", "no-dynamic"});
  opcost::detail::nearest_names nearest{typed.c_str()};
  for (const std::string& name : known) {
    if (opcost::detail::same_name(name.c_str(), typed.c_str())) return name;
    nearest.consider(name.c_str());
  }
  throw error("unknown option " + opcost::detail::in_quotes(word) + nearest.hint().c_str() +
              "; see --help");
}

/// Reads `--key=value`, `--key value` or a switch from `words[at]`, and leaves `at` on its last
/// word.
inline setting read_option(const std::vector<std::string>& words, std::size_t& at) {
  const std::size_t equals = words[at].find('=');
  const std::string key = option_named(words[at].substr(0, equals));
  if (key == "unfused" || key == "no-dynamic") {
    if (equals != std::string::npos) throw error("--" + key + " takes no value");
    return {key == "unfused" ? "fused" : "dynamic", "false"};
  }
  std::string value;
  if (equals != std::string::npos) {
    value = words[at].substr(equals + 1);
  } else if (key == "fused" || key == "dynamic" || key == "print-kernel") {
    value = "true";
  } else if (at + 1 < words.size() && !words[at + 1].starts_with("--")) {
    value = words[++at];
  }
  if (value.empty()) throw error("--" + key + " needs a value");
  return {key, value};
}

/// As Google Benchmark's flags do, a later option replaces an earlier one.
inline void apply_option(command_line& parsed, const setting& option) {
  if (option.key == "format") {
    const auto format = parse_enum<output_format>(option.value);
    const std::string flag = "--benchmark_format=";
    std::erase_if(parsed.google_flags,
                  [&](const std::string& old) { return old.starts_with(flag); });
    if (format != output_format::table) parsed.google_flags.push_back(flag + name_of(format));
    return;
  }
  const auto set = [&]<class Field>(const char* key, Field& field) {
    if (option.key == key) field = opcost::detail::parse_field<Field>(option.value);
  };
  run_options::fields(set, parsed.options);
}

/// Reads the words after the program's name. Throws `error` for bad usage.
inline command_line parse_command_line(const std::vector<std::string>& words) {
  command_line parsed;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    if (word == "--help" || word == "-h") return {.wants_help = true};
    if (word.starts_with("--benchmark_") || word.starts_with("--v=")) {
      parsed.google_flags.push_back(word);
    } else if (word.starts_with('-')) {
      const setting option = read_option(words, i);
      opcost::detail::naming("--" + option.key, [&] { apply_option(parsed, option); });
    } else if (word.find('=') == std::string::npos) {
      parsed.selections.push_back({word});
    } else if (parsed.selections.empty()) {
      throw error(opcost::detail::in_quotes(word) + " needs a benchmark's name before it");
    } else {
      parsed.selections.back().configuration.push_back(parse_settings({word}).front());
    }
  }
  parsed.options.backend = opcost::detail::lower_case(parsed.options.backend);
  check_options(parsed.options);
  return parsed;
}

}  // namespace opcost::suite::detail
