#pragma once

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <memory>
#include <opcost/report/escape.hpp>
#include <opcost/report/readable.hpp>
#include <ostream>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opcost::suite::detail {

/// Why a run has no time; empty if it has one. Google Benchmark 1.8 renamed these members.
template <class Run>
std::string failure_of(const Run& run) {
  if constexpr (requires { run.skip_message; }) {
    return run.skip_message;
  } else {
    return run.error_message;
  }
}

/// One line for each result, with the name last because it is long.
class table_reporter final : public benchmark::BenchmarkReporter {
 public:
  bool ReportContext(const Context& context) override {
    PrintBasicContext(&GetErrorStream(), context);
    return true;
  }

  void ReportRuns(const std::vector<Run>& runs) override {
    if (!std::exchange(has_heading_, true)) {
      print({"time us", "spread", "SOL GB/s", "alg. GB/s", "GFLOP/s", "roofline", "predict"},
            "name");
    }
    for (const Run& run : runs) {
      std::string name = run.benchmark_name();
      if (const auto at = name.find("/manual_time"); at != std::string::npos) name.erase(at, 12);
      if (const std::string failure = failure_of(run); !failure.empty()) {
        print(std::vector<std::string>(7, "-"), name.append("  ").append(failure));
        continue;
      }
      if (!run.report_label.empty()) name += "  [" + run.report_label + "]";
      print(cells_of(run), name + other_counters(run));
    }
  }

 private:
  /// Those of a plain Google Benchmark that have no column.
  static std::string other_counters(const Run& run) {
    std::string text;
    for (const auto& [name, counter] : run.counters) {
      if (our_counters.find(" " + name + " ") != std::string_view::npos) continue;
      text += fmt::format("  {}={:.4g}", name, counter.value);
    }
    return text;
  }

  static constexpr std::string_view our_counters =
      " spread sol_GB/s algorithmic_GB/s GFLOP/s roofline_share predict_error flops bytes"
      " algorithmic_bytes bound_us predicted_us sm_clock_mhz memory_clock_mhz power_w "
      "temperature_c ";

  static std::vector<std::string> cells_of(const Run& run) {
    using opcost::detail::three_digits;
    const bool is_relative = run.aggregate_unit == benchmark::kPercentage;
    const auto counter = [&](const char* name, std::string (*text)(double)) -> std::string {
      const auto found = run.counters.find(name);
      const bool shown = found != run.counters.end() && !is_relative;
      return shown ? text(found->second.value) : "-";
    };
    const double us = run.GetAdjustedRealTime() * 1e6 / GetTimeUnitMultiplier(run.time_unit);
    return {is_relative ? readable_percent(run.real_accumulated_time) : three_digits(us),
            counter("spread", readable_percent),
            counter("sol_GB/s", three_digits),
            counter("algorithmic_GB/s", three_digits),
            counter("GFLOP/s", three_digits),
            counter("roofline_share", readable_percent),
            counter("predict_error",
                    [](double error) { return fmt::format("{:+.0f}%", 100 * error); })};
  }

  void print(const std::vector<std::string>& cells, const std::string& name) {
    for (const std::string& text : cells) GetOutputStream() << fmt::format("{:>9} ", text);
    GetOutputStream() << ' ' << terminal_text(name) << '\n' << std::flush;
  }

  bool has_heading_ = false;
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/// Google Benchmark's CSV, held back to the end: it takes its columns from the first runs that it
/// sees, and aborts if a later one has another counter.
class csv_reporter final : public benchmark::CSVReporter {
 public:
  void ReportRuns(const std::vector<Run>& runs) override {
    runs_.insert(runs_.end(), runs.begin(), runs.end());
  }
  void Finalize() override { CSVReporter::ReportRuns(runs_); }

 private:
  std::vector<Run> runs_;
};

#pragma GCC diagnostic pop

/// Keeps what `--benchmark_out` is to hold. Left to itself, Google Benchmark would empty the file
/// before it has even read the filter, and say nothing of a full disk.
class file_reporter final : public benchmark::BenchmarkReporter {
 public:
  /// `format` is the value of `--benchmark_out_format`.
  explicit file_reporter(const std::string& format) {
    if (format == "csv") {
      inner_ = std::make_unique<csv_reporter>();
    } else if (format == "console") {
      inner_ = std::make_unique<benchmark::ConsoleReporter>(benchmark::ConsoleReporter::OO_None);
    } else {
      inner_ = std::make_unique<benchmark::JSONReporter>();
    }
    inner_->SetOutputStream(&text_);
    inner_->SetErrorStream(&text_);
  }

  bool ReportContext(const Context& context) override { return inner_->ReportContext(context); }
  void ReportRuns(const std::vector<Run>& runs) override { inner_->ReportRuns(runs); }
  void Finalize() override { inner_->Finalize(); }

  /// Empty if nothing ran.
  std::string text() const { return text_.str(); }

 private:
  std::ostringstream text_;
  std::unique_ptr<benchmark::BenchmarkReporter> inner_;
};

}  // namespace opcost::suite::detail
