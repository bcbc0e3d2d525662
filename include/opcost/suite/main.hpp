#pragma once

#include <cstddef>
#include <cstdio>
#include <exception>
#include <memory>
#include <opcost/calibrate/live.hpp>
#include <opcost/device/lookup.hpp>
#include <opcost/report/output_guard.hpp>
#include <opcost/suite/detail/arguments.hpp>
#include <opcost/suite/detail/open_backend.hpp>
#include <opcost/suite/detail/reporters.hpp>
#include <opcost/suite/detail/runner.hpp>
#include <optional>
#include <string>
#include <vector>
#ifdef OPCOST_WITH_FILES
#include <opcost/import/profile.hpp>
#endif

namespace opcost::suite {

namespace detail {

inline profile profile_named(const std::string& id_or_path, const device& machine) {
#ifdef OPCOST_WITH_FILES
  const profile named = load_profile(id_or_path);
#else
  const profile named = profile_of(device_named(id_or_path.c_str()));
#endif
  if (named.device.id != machine.id || named.device.sm_count != machine.sm_count) {
    note("warning: " + id_or_path +
         " describes another device or number of threads than runs here");
  }
  return named;
}

/// The datasheet where there is one; otherwise the best rates that a few kernels reach.
inline profile profile_found(backend& machine) {
  device limits = machine.target();
  if (limits.bandwidth) return profile_of(limits);
  try {
    limits = run_survey(machine, {.sweep = false}).limits;
    note(
        "the roofline is from a quick probe, and predictions are not calibrated; for better ones, "
        "run `opcost calibrate -o FILE` once and pass --device FILE");
  } catch (const system_failure& problem) {
    note(std::string{"warning: there is no roofline without --device: "} + problem.what());
  }
  return profile_of(limits);
}

/// These are in no name, so that `opcost compare` can set two choices side by side.
inline void add_context(const backend& kernels, const run_options& options) {
  const std::vector<timer_kind> timers = kernels.loop_timers();
  const char* timer = timers.empty() ? "own" : name_of(options.timer.value_or(timers.front()));
  settings facts = kernels.provenance();
  facts.insert(facts.end(), {{"schema_version", "1"},
                             {"backend", kernels.name()},
                             {"cache", name_of(options.cache)},
                             {"timer", timer},
                             {"fusion", options.fused ? "fused" : "unfused"},
                             {"seed", std::to_string(options.seed)}});
  for (const setting& fact : facts) benchmark::AddCustomContext("opcost_" + fact.key, fact.value);
}

inline void add_selections(runner& suite, const arguments& parsed,
                           const std::string& backend_name) {
  const std::string refusal =
      ": nothing to run on --backend " + backend_name + " with these options";
  if (parsed.selections.empty()) {
    std::vector<std::string> left_out;
    for (const std::string& name : benchmarks().names()) {
      if (suite.add_defaults(benchmarks(), name) == 0) left_out.push_back(name);
    }
    if (!left_out.empty()) note("left out " + opcost::detail::join(left_out) + refusal);
  }
  for (const auto& [name, configuration] : parsed.selections) {
    const bool added = configuration.empty() ? suite.add_defaults(benchmarks(), name) > 0
                                             : suite.add(benchmarks(), name, configuration);
    if (!added) throw unsupported(name + refusal);
  }
}

inline constexpr const char* usage =
    R"(Usage: {0} [OPTIONS] [BENCHMARK [KEY=VALUE...]]...

Checks kernels against a reference, times them, and rates them against the speed of light.
Without a BENCHMARK all of them run; without KEY=VALUE, its default configurations.
{1}
Examples:
  {0} --benchmark_filter=norm --print-kernel
  {0} linear_gelu m=128 n=3072 k=768 --unfused
  {0} --benchmark_repetitions=5 --benchmark_out=new.json

Exit status: 0 done, 1 an output was wrong, 2 bad usage, 3 a failure or nothing could run.

Backends: {2}

Benchmarks and their keys:
)";

inline void print_help(const std::string& path, const std::string& options) {
  const std::string program = path.substr(path.rfind('/') + 1);
  fmt::print(usage, program == "opcost-bench" ? "opcost bench" : program, options,
             opcost::detail::join(backends().names()));
  for (const std::string& name : benchmarks().names()) {
    fmt::print("  {:<22} {}\n", name, opcost::detail::join(benchmarks().keys(name), " "));
  }
  fmt::print("\nThe flags of Google Benchmark work as usual:\n");
  benchmark::PrintDefaultHelp();
}

inline void initialize_google(std::string& program, std::vector<std::string> flags) {
  std::vector<char*> argv{program.data()};
  for (std::string& flag : flags) argv.push_back(flag.data());
  int argc = static_cast<int>(argv.size());
  // It calls this for a bad value, and would then exit with 0.
  benchmark::Initialize(&argc, argv.data(),
                        [] { throw error("a --benchmark_ flag has a bad value; see --help"); });
  if (argc > 1)
    throw error(opcost::detail::in_quotes(argv[1]) + " is unknown or lacks its =VALUE; see --help");
}

/// Null where Google Benchmark's own choice will do.
inline std::unique_ptr<benchmark::BenchmarkReporter> display_for(const std::string& format) {
  if (format == "table") return std::make_unique<table_reporter>();
  return format == "csv" ? std::make_unique<csv_reporter>() : nullptr;
}

inline int exit_status_of(const outcomes& ended) {
  const std::size_t all = ended.timed + ended.skipped + ended.mismatched + ended.broken;
  if (all == 0) return 0;
  note(fmt::format("{} timed ({} of them not checked), {} skipped, {} with wrong output, {} failed",
                   ended.timed, ended.unchecked, ended.skipped, ended.mismatched, ended.broken));
  if (ended.mismatched > 0) return 1;
  return ended.broken > 0 || ended.timed == 0 ? 3 : 0;
}

inline int run_program(std::string program, const arguments& parsed) {
  if (!parsed.help.empty()) {
    print_help(program, parsed.help);
    return 0;
  }
  const std::string file = parsed.google_flag("--benchmark_out", "BENCHMARK_OUT");
  std::vector<std::string> flags = parsed.google_flags;
  if (parsed.format != "table") flags.push_back("--benchmark_format=" + parsed.format);
  // Google Benchmark uses a reporter for the file only if it has one to open.
  if (!file.empty()) flags.emplace_back("--benchmark_out=/dev/null");
  initialize_google(program, flags);
  check_outputs({{file, benchmark_output}}, {}, {parsed.options.device});
  const std::unique_ptr<backend> kernels = open_backend(parsed.options);
  const std::string& wanted = parsed.options.device;
  std::optional<profile> named;
  if (!wanted.empty()) named = profile_named(wanted, kernels->target());
  runner suite{*kernels, parsed.options, [&] { return named ? *named : profile_found(*kernels); }};
  add_selections(suite, parsed, kernels->name());
  add_context(*kernels, parsed.options);

  const auto display = display_for(parsed.format);
  file_reporter saved{parsed.google_flag("--benchmark_out_format", "BENCHMARK_OUT_FORMAT")};
  const std::size_t matched =
      benchmark::RunSpecifiedBenchmarks(display.get(), file.empty() ? nullptr : &saved);
  benchmark::ClearRegisteredBenchmarks();
  benchmark::Shutdown();
  if (matched == 0) throw error("no benchmark is selected; --benchmark_list_tests shows them");
  if (const std::string text = saved.text(); !text.empty()) write_file(file, text);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw system_failure("cannot write the output");
  return exit_status_of(suite.results());
}

}  // namespace detail

/// The whole program: runs the registered benchmarks, plain Google ones too, and returns the exit
/// status. This header is slow to compile, so give it a file of its own.
inline int main(int argc, char** argv) {
  try {
    return detail::run_program(argv[0], detail::parse_arguments({argv + 1, argv + argc}));
  } catch (const error& problem) {
    detail::note(problem.what());
    return 2;
  } catch (const std::exception& problem) {
    detail::note(problem.what());
  }
  return 3;
}

}  // namespace opcost::suite
