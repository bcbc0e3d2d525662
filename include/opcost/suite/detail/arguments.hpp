#pragma once

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <opcost/report/table.hpp>
#include <opcost/suite/options.hpp>
#include <opcost/text/settings.hpp>
#include <stdexcept>
#include <string>
#include <vector>

namespace opcost::suite::detail {

struct arguments {
  struct selection {
    std::string benchmark;
    settings configuration{};  ///< Empty for the default ones.
  };

  run_options options{};                ///< An empty `backend` leaves the choice open.
  std::vector<selection> selections{};  ///< Empty for every benchmark.
  std::string format = "table";         ///< Or one of Google Benchmark's.
  std::vector<std::string> google_flags{};
  std::string help{};  ///< The list of options, if that is all that was asked for.

  /// The value of a `--benchmark_...` flag, or else of the `variable` that Google Benchmark reads
  /// for it.
  std::string google_flag(const std::string& name, const char* variable) const {
    std::string value = std::getenv(variable) != nullptr ? std::getenv(variable) : "";
    for (const std::string& flag : google_flags) {
      if (flag.starts_with(name + "=")) value = flag.substr(name.size() + 1);
    }
    return value;
  }
};

inline void declare_options(CLI::App& program, run_options& to, std::string& format) {
  // As with Google Benchmark's flags, a later option replaces an earlier one.
  program.option_defaults()->take_last();
  const auto option = [&]<class Field>(const std::string& names, const char* placeholder,
                                       Field& field, const char* help) {
    const auto store = [&field, name = names.substr(0, names.find(','))](const std::string& text) {
      if (text.empty() || text.starts_with("--")) throw error(name + " needs a value");
      opcost::detail::naming(name, [&] { field = opcost::detail::parse_field<Field>(text); });
    };
    program.add_option_function<std::string>(names, store, help)->type_name(placeholder);
  };
  option("--backend", "NAME", to.backend, "Default: cuda if there is a GPU, or else cpu");
  option("--type,--dtype", "TYPE", to.type, "The element type (default: f32)");
  option("--threads", "N", to.threads, "On the CPU (default: 1)");
  option("--gpu", "N", to.gpu, "The GPU's ordinal (default: 0)");
  option("--cache", "cold|hot", to.cache, "Rotate the buffers (default), or reuse them");
  option("--timer", "TIMER", to.timer, "cpu or wall on the CPU, graph or events on a GPU");
  option("--warm-up", "N", to.warm_up, "Untimed calls (default: 25 ms of them)");
  option("--iterations", "N", to.iterations, "Timed calls (default: by --benchmark_min_time)");
  option("--mode", "fwd|both", to.mode, "Forward (default), or forward and backward");
  program.add_flag("--fused,!--unfused", to.fused, "Join steps (default), or run each alone");
  program.add_flag("--print-kernel", to.print_kernel, "Show the kernel that was chosen");
  program.add_flag("--dynamic,!--no-dynamic", to.dynamic, "Vary shapes (default), or keep one");
  option("--dynamic-range", "R", to.dynamic_range, "Sizes are from size/R to size (default: 1.2)");
  option("--seed", "N", to.seed, "Of those sizes (default: 1)");
  option("--device", "ID|PROFILE", to.device, "Take bounds and predictions from here");
  option("--format,--benchmark_format", "FORMAT", format, "table (default), json or csv");
}

/// Options ignore case, hyphens and underscores, as all of opcost's names do.
inline std::string respelled(const std::string& word, const std::vector<std::string>& names) {
  if (!word.starts_with('-')) return word;
  const std::string typed = word.substr(0, word.find('='));
  for (const std::string& name : names) {
    if (opcost::detail::same_name(name.c_str(), typed.c_str()))
      return "--" + name + word.substr(typed.size());
  }
  return word;
}

/// A word that is no option of the suite: a flag of Google Benchmark, a benchmark, or a key of one.
inline void add_other_word(arguments& parsed, const std::string& word,
                           const std::vector<std::string>& option_names) {
  const std::string head = word.substr(0, word.find('='));
  if (word.starts_with("--benchmark_") || word.starts_with("--v=")) {
    parsed.google_flags.push_back(word);
  } else if (word.starts_with('-')) {
    opcost::detail::nearest_names nearest{head.c_str()};
    for (const std::string& name : option_names) nearest.consider(name.c_str());
    throw error("unknown option " + opcost::detail::in_quotes(head) + nearest.hint().c_str() +
                "; see --help");
  } else if (head == word) {
    parsed.selections.push_back({word});
  } else if (parsed.selections.empty()) {
    throw error(opcost::detail::in_quotes(word) + " needs a benchmark's name before it");
  } else {
    parsed.selections.back().configuration.push_back(parse_settings({word}).front());
  }
}

/// Reads the words after the program's name. Throws `error` for bad usage.
inline arguments parse_arguments(std::vector<std::string> words) {
  arguments parsed;
  CLI::App program;
  program.allow_extras();
  declare_options(program, parsed.options, parsed.format);
  std::vector<std::string> names;
  for (const CLI::Option* option : program.get_options())
    names.insert(names.end(), option->get_lnames().begin(), option->get_lnames().end());
  for (std::string& word : words) word = respelled(word, names);
  std::reverse(words.begin(), words.end());  // CLI11 takes them from the back.
  try {
    program.parse(words);
  } catch (const CLI::CallForHelp&) {
    std::string help = CLI::Formatter{}.make_groups(&program, CLI::AppFormatMode::Normal);
    // CLI11 marks a switch that turns something off.
    for (std::size_t at = 0; (at = help.find("{false}")) != std::string::npos;)
      help.replace(at, 7, 7, ' ');
    return {.help = help};
  } catch (const CLI::ParseError& problem) {
    throw error(std::string{problem.what()} + "; see --help");
  } catch (const std::out_of_range&) {
    // CLI11 2.1 reads the value of a switch with std::stoll.
    throw error("a switch takes only true or false; see --help");
  }
  for (const std::string& word : program.remaining()) add_other_word(parsed, word, names);

  if (parsed.format != "console") {
    parsed.format = opcost::detail::naming(
        "--format", [&] { return name_of(parse_enum<output_format>(parsed.format)); });
  }
  const run_options& options = parsed.options;
  if (options.gpu.value_or(0) < 0) throw error("--gpu must be a device's ordinal, from 0");
  if (options.warm_up.value_or(0) < 0) throw error("--warm-up must not be negative");
  if (options.iterations.value_or(1) < 1) throw error("--iterations must be at least 1");
  if (!(options.dynamic_range >= 1)) throw error("--dynamic-range must be at least 1");
  return parsed;
}

}  // namespace opcost::suite::detail
