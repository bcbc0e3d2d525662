// The model against public GPU timings. These go through the program, which is optimised.

#include <doctest/doctest.h>

#include <opcost/import/profile.hpp>
#include <opcost/report/profile.hpp>
#include <sstream>
#include <string>

#include "support/errors.hpp"
#include "support/program.hpp"
#include "support/shared_data.hpp"

namespace {

using namespace opcost;

/// The header and the rows that contain `part`.
std::string rows_with(const std::string& path, const std::string& part) {
  std::istringstream lines{read_text_file(path)};
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    if (text.empty() || testing::contains(line, part)) text.append(line).push_back('\n');
  }
  return text;
}

struct percent_errors {
  double median = 0;
  double p90 = 0;
};

percent_errors validated(const std::vector<std::string>& words) {
  const auto result = testing::run_program(words);
  REQUIRE_MESSAGE(result.status == 0, result.err);
  const auto after = [&result](const std::string& mark) {
    return std::stod(result.out.substr(result.out.rfind(mark) + mark.size()));
  };
  CHECK_FALSE(testing::contains(result.out, "no estimate"));
  return {after("median error "), after("90th percentile ")};
}

TEST_CASE("the shipped constants meet the accuracy targets" * testing::needs_shared("timings")) {
  struct target {
    const char* file;
    const char* part;
    percent_errors most;
  };
  for (const target& wanted : {target{"gemm.csv", ",bf16,", {6, 20}},
                               {"gemm.csv", ",f32,", {10, 36}},
                               {"attention.csv", ",", {7.5, 26}},
                               {"conv.csv", ",f32,", {13, 39}},
                               {"memory_bound.csv", ",", {5.5, 17}}}) {
    const std::string path = testing::shared_file(std::string{"timings/"} + wanted.file);
    CAPTURE(path + wanted.part);
    const testing::scratch_folder folder;
    const percent_errors found =
        validated({"validate", "--timings", folder.write("t.csv", rows_with(path, wanted.part))});
    CHECK(found.median <= wanted.most.median);
    CHECK(found.p90 <= wanted.most.p90);
  }
}

TEST_CASE("a sibling's constants meet the target for borrowing" *
          testing::needs_shared("timings/gemm.csv")) {
  const std::string path = testing::shared_file("timings/gemm.csv");
  const testing::scratch_folder folder;
  // The 40 GB card's limits with the 80 GB card's constants.
  profile borrowed = profile_of(device_named("a100-pcie-80gb"));
  borrowed.device = device_named("a100-pcie-40gb");
  write_profile(folder / "p.json", borrowed);
  const std::string timings = folder.write("t.csv", rows_with(path, "a100-pcie-40gb"));
  CHECK(validated({"validate", "--timings", timings, "--device", folder / "p.json"}).median <= 9);
}

TEST_CASE("fitting again gives the errors that ship, on shapes left out of the fit" *
          testing::needs_shared("timings/gemm.csv")) {
  const std::string path = testing::shared_file("timings/gemm.csv");
  const testing::scratch_folder folder;
  const std::string timings = folder.write("t.csv", rows_with(path, "h100-sxm,neusight"));
  const auto result = testing::run_program({"calibrate", "--timings", timings, "--format", "json"});
  REQUIRE_MESSAGE(result.status == 0, result.err);
  const kernel_fit again = parse_profile(result.out).fits[0];
  int compared = 0;
  const profile h100 = profile_of(device_named("h100-sxm"));
  for (const kernel_fit& shipped : h100.fits) {
    if (shipped.group != again.group || shipped.type != again.type) continue;
    CHECK(again.rows == shipped.rows);
    CHECK(std::abs(again.median_error - shipped.median_error) < 0.005);
    CHECK(std::abs(again.p90_error - shipped.p90_error) < 0.015);
    ++compared;
  }
  CHECK(compared == 1);
}

TEST_CASE("every shipped fit has a held-out median error under 17%") {
  for (const profile* measured : detail::measured::profiles) {
    for (const kernel_fit& shipped : measured->fits) {
      CHECK((shipped.median_error > 0 && shipped.median_error < 0.17));
    }
  }
}

}  // namespace
