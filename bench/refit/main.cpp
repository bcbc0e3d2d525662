// Fits the shipped latency constants, and rewrites the tables and the plot that describe them.
//
//   opcost-refit PROJECT_ROOT TIMINGS.csv...

#include <cstdio>
#include <exception>
#include <opcost/import/timings.hpp>
#include <opcost/report/output_file.hpp>
#include <opcost/report/profile_header.hpp>
#include <span>
#include <string>
#include <vector>

#include "plot.hpp"
#include "study.hpp"
#include "tables.hpp"

namespace {

constexpr const char* preamble = R"(// Written by bench/refit/run. Do not edit.
//
// The constants are fitted to public measurements, whose rows are not part of this project:
// - aic-*: aiconfigurator, (c) NVIDIA Corporation & Affiliates, Apache-2.0.
// - neusight: NeuSight, (c) 2025 Georgia Institute of Technology and Microsoft Corporation, MIT.
// - deepbench: DeepBench, Baidu Research, Apache-2.0.
#pragma once

#include <array>
#include <opcost/device/lookup.hpp>
#include <opcost/device/profile.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

// clang-format off
namespace detail::measured {
)";

std::string measured_header(const std::vector<opcost::profile>& profiles) {
  namespace source = opcost::detail::profile_source;
  std::string text = preamble;
  std::vector<std::string> addresses;
  for (const opcost::profile& fitted : profiles) {
    const std::string name = source::identifier_of(fitted.device.id.c_str());
    const std::string id = source::string_literal(fitted.device.id.c_str());
    text.append("\n").append(source::definition(fitted, name, "opcost::device_named(" + id + ")"));
    addresses.push_back("&" + name);
  }
  return text +
         "\n/// The GPUs whose constants ship with opcost.\n"
         "inline constexpr std::array profiles{" +
         source::wrapped(addresses, 4) +
         "\n};\n\n}  // namespace detail::measured\n// clang-format on\n\n"
         "}  // namespace opcost::inline OPCOST_ERROR_MODE\n";
}

/// Replaces what stands between `<!-- name -->` and the next comment.
void replace_block(std::string& page, const std::string& name, const std::string& table) {
  const std::string mark = "<!-- " + name + " -->\n";
  const auto first = page.find(mark);
  const auto last = first == std::string::npos ? first : page.find("<!--", first + mark.size());
  if (last == std::string::npos) throw opcost::error("docs/latency.md lacks the block " + name);
  page.replace(first + mark.size(), last - first - mark.size(), "\n" + table + "\n");
}

void run(const std::string& root, std::span<char*> files) {
  opcost::timing_table table;
  for (const char* file : files) table.append(opcost::read_timings(file));
  std::string page = opcost::read_text_file(root + "/docs/latency.md");
  const refit::study study = refit::run_study(table);
  replace_block(page, "pooled errors", refit::pooled_table(study));
  replace_block(page, "borrowing errors", refit::borrowing_table(study));
  replace_block(page, "errors by device", refit::device_table(study));
  opcost::write_file(root + "/include/opcost/latency/detail/measured.hpp",
                     measured_header(study.profiles));
  opcost::write_file(root + "/docs/latency.svg", refit::plot(study));
  opcost::write_file(root + "/docs/latency.md", page);
  std::fputs(refit::pooled_table(study).c_str(), stdout);
}

}  // namespace

int main(int argc, char** argv) {
  const std::span arguments{argv, static_cast<std::size_t>(argc)};
  if (arguments.size() < 3) {
    std::fputs("usage: opcost-refit PROJECT_ROOT TIMINGS.csv...\n", stderr);
    return 2;
  }
  try {
    run(arguments[1], arguments.subspan(2));
    return 0;
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "opcost-refit: %s\n", problem.what());
    return 2;
  }
}
