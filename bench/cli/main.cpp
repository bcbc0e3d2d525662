#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <new>
#include <opcost/measure/failure.hpp>
#include <opcost/workload/parse.hpp>

#include "bench.hpp"
#include "command.hpp"

namespace opcost::cli {
namespace {

bool progress_is_showing = false;

void clear_progress() {
  if (std::exchange(progress_is_showing, false)) std::fputs("\r\x1b[K", stderr);
}

template <class Parse>
void add_parsed(CLI::App& subcommand, const char* names, const char* placeholder, const char* help,
                Parse parse) {
  const auto store = [=](const std::string& text) {
    try {
      if (text.empty()) throw error("the value is empty");
      parse(text);
    } catch (const error& problem) {
      throw error(std::string{names} + ": " + problem.what());
    }
  };
  subcommand.add_option_function<std::string>(names, store, help)->type_name(placeholder);
}

void add_subcommand(CLI::App& program, command& entry, output_format& format) {
  const command::description about = entry.describe();
  CLI::App& subcommand = *program.add_subcommand(about.name, about.summary);
  std::string footer = about.details.empty() ? "Examples:" : about.details + "\n\nExamples:";
  for (const std::string_view line : detail::split(about.examples, "\n"))
    footer.append("\n  ").append(line);
  subcommand.footer(footer);
  arguments args{subcommand};
  entry.declare(args);
  add_parsed(subcommand, "--format", "table|json|csv", "Output format (default: table)",
             [&format](const std::string& text) { format = parse_enum<output_format>(text); });
}

/// CLI11 would only say that a subcommand is required.
void refuse_unknown_subcommand(const std::string& typed) {
  if (typed.starts_with('-')) return;
  detail::nearest_names nearest{typed.c_str()};
  std::vector<std::string> names;
  for (const auto& entry : commands()) names.push_back(entry->describe().name);
  for (const std::string& name : names) {
    if (name == typed) return;
    nearest.consider(name.c_str());
  }
  throw error("unknown subcommand " + detail::in_quotes(typed) + " (nearest: " + nearest.c_str() +
              "); choose from " + detail::join(names));
}

int run_program(std::vector<std::string> words) {
  std::sort(commands().begin(), commands().end(), [](const auto& a, const auto& b) {
    return a->describe().position < b->describe().position;
  });
  CLI::App program{"What a deep-learning operator costs: FLOPs, bytes and time.", "opcost"};
  program.footer(
      "With no arguments, opcost calibrates this machine and validates the estimates.\n"
      "Exit status: 0 done, 1 a check failed, 2 bad usage or input, 3 backend or system failure.");
  program.set_version_flag("--version", "opcost " OPCOST_VERSION);
  program.require_subcommand(1);
  output_format format = output_format::table;
  for (const auto& entry : commands()) add_subcommand(program, *entry, format);

  if (words.empty()) words.emplace_back("validate");
  if (words.front() == "bench") exec_suite({words.begin() + 1, words.end()});
  refuse_unknown_subcommand(words.front());
  std::reverse(words.begin(), words.end());  // CLI11 takes them from the back.
  try {
    program.parse(words);
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& problem) {
    throw error(std::string{problem.what()} + "; see --help");
  }
  for (const auto& entry : commands()) {
    if (program.got_subcommand(entry->describe().name)) return entry->run(format);
  }
  return bad_input;
}

}  // namespace

void arguments::flag(const char* names, bool& value, const char* help) {
  subcommand_.add_flag(names, value, help);
}

void arguments::option(const char* names, std::string& value, const char* placeholder,
                       const char* help) {
  add_parsed(subcommand_, names, placeholder, help,
             [&value](const std::string& text) { value = text; });
}

void arguments::option(const char* names, std::vector<std::string>& values, const char* placeholder,
                       const char* help) {
  subcommand_.add_option(names, values, help)->type_name(placeholder);
}

void arguments::option(const char* names, std::optional<std::int64_t>& value,
                       const char* placeholder, const char* help) {
  add_parsed(subcommand_, names, placeholder, help,
             [&value](const std::string& text) { value = parse_integer(text); });
}

void arguments::option(const char* names, std::optional<double>& value, const char* placeholder,
                       const char* help) {
  add_parsed(subcommand_, names, placeholder, help,
             [&value](const std::string& text) { value = parse_real(text); });
}

std::vector<std::unique_ptr<command>>& commands() {
  static std::vector<std::unique_ptr<command>> all;
  return all;
}

void print(std::string_view text) {
  clear_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0)
    return;
  // A reader that has seen enough, such as `head`, is no failure, and files may remain to write.
  if (errno != EPIPE)
    throw system_failure(std::string{"cannot write the output: "} + std::strerror(errno));
}

void note(std::string_view text) {
  clear_progress();
  std::fprintf(stderr, "opcost: %s\n", terminal_text(text).c_str());
}

void show_progress(std::size_t finished, std::size_t total, std::string_view doing) {
  if (::isatty(STDERR_FILENO) == 0) return;
  // Short enough not to wrap on 80 columns, where the carriage return would miss its line.
  std::fprintf(stderr, "\r\x1b[K[%zu/%zu] %.66s", finished, total, terminal_text(doing).c_str());
  progress_is_showing = true;
}

}  // namespace opcost::cli

int main(int argc, char** argv) {
  using namespace opcost::cli;
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return run_program({argv + 1, argv + argc});
  } catch (const opcost::error& problem) {
    note(problem.what());
    return bad_input;
  } catch (const opcost::unsupported& problem) {
    note(std::string{"unsupported: "} + problem.what());
  } catch (const std::bad_alloc&) {
    note("out of memory");
  } catch (const std::exception& problem) {
    note(problem.what());
  }
  return system_failed;
}
