#pragma once

#include <cstddef>
#include <cstdio>
#include <exception>
#include <memory>
#include <opcost/calibrate/detail/limits.hpp>
#include <opcost/device/lookup.hpp>
#include <opcost/report/output_guard.hpp>
#include <opcost/suite/detail/command_line.hpp>
#include <opcost/suite/detail/reporters.hpp>
#include <opcost/suite/detail/runner.hpp>
#include <optional>
#include <string>
#include <vector>
#ifdef OPCOST_WITH_CPU
#include <opcost/suite/detail/cpu_engine.hpp>
#endif
#ifdef OPCOST_WITH_CUDA
#include <opcost/suite/detail/cuda_engine.hpp>
#endif
#ifdef OPCOST_WITH_FILES
#include <opcost/import/profile.hpp>
#endif

namespace opcost::suite {

namespace detail {

/// The engine that the options ask for; if they leave it open, a GPU's where there is one.
inline std::unique_ptr<engine> open_engine(const run_options& options) {
  try {
#ifdef OPCOST_WITH_CUDA
    if (!asks_for_cpu(options)) return std::make_unique<cuda_engine>(options);
#else
    if (asks_for_cuda(options))
      throw system_failure(
          "this suite was built without OPCOST_WITH_CUDA, which needs the CUDA Toolkit");
#endif
  } catch (const system_failure& problem) {
    if (asks_for_cuda(options)) throw;
    note(std::string{"using the CPU: "} + problem.what());
  }
#ifdef OPCOST_WITH_CPU
  return std::make_unique<cpu_engine>(options);
#else
  throw system_failure(
      "this suite was built without OPCOST_WITH_CPU, which needs oneDNN (Debian: libdnnl-dev)");
#endif
}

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
  namespace sweeping = opcost::detail::sweeping;
  if (machine.target().bandwidth) return profile_of(machine.target());
  sweeping::quick_timer timer{machine};
  const device limits = sweeping::limits_from(machine.target(), sweeping::probe_limits(timer));
  note(
      "the roofline is from a quick probe, and predictions are not calibrated; for better ones, "
      "run `opcost calibrate -o FILE` once and pass --device FILE");
  return profile_of(limits);
}

/// These are in no name, so that `opcost compare` can set two choices side by side.
inline void add_context(engine& kernels, const run_options& options) {
  settings facts = kernels.backend().provenance();
  facts.insert(facts.end(), {{"schema_version", "1"},
                             {"backend", kernels.backend().name()},
                             {"cache", name_of(options.cache)},
                             {"timer", name_of(kernels.timer())},
                             {"fusion", options.fused ? "fused" : "unfused"},
                             {"seed", std::to_string(options.seed)}});
  for (const setting& fact : facts) benchmark::AddCustomContext("opcost_" + fact.key, fact.value);
}

inline void add_selections(runner& suite, const command_line& parsed,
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

inline void print_help(const std::string& path) {
  const std::string program = path.substr(path.rfind('/') + 1);
  fmt::print(usage, program == "opcost-bench" ? "opcost bench" : program);
  fmt::print("\nBenchmarks and their keys:\n");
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
  if (format.empty()) return std::make_unique<table_reporter>();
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

inline int run_program(std::string program, const command_line& parsed) {
  if (parsed.wants_help) {
    print_help(program);
    return 0;
  }
  const std::string file = parsed.google_flag("--benchmark_out");
  std::vector<std::string> flags = parsed.google_flags;
  // Google Benchmark uses a reporter for the file only if it has one to open.
  if (!file.empty()) flags.emplace_back("--benchmark_out=/dev/null");
  initialize_google(program, flags);
  check_outputs({{file, benchmark_output}}, {}, {parsed.options.device});
  const std::unique_ptr<engine> kernels = open_engine(parsed.options);
  std::optional<profile> named;
  if (!parsed.options.device.empty()) {
    named = profile_named(parsed.options.device, kernels->backend().target());
  }
  runner suite{*kernels, parsed.options,
               [&] { return named ? *named : profile_found(kernels->backend()); }};
  add_selections(suite, parsed, kernels->backend().name());
  add_context(*kernels, parsed.options);

  const auto display = display_for(parsed.google_flag("--benchmark_format"));
  file_reporter saved{parsed.google_flag("--benchmark_out_format")};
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
    return detail::run_program(argv[0], detail::parse_command_line({argv + 1, argv + argc}));
  } catch (const error& problem) {
    detail::note(problem.what());
    return 2;
  } catch (const std::exception& problem) {
    detail::note(problem.what());
  }
  return 3;
}

}  // namespace opcost::suite
