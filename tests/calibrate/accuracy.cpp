// The model against public GPU timings that its constants never saw. These go through the program,
// which is optimised.

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <opcost/import/profile.hpp>
#include <opcost/ops/gemm.hpp>
#include <opcost/report/profile.hpp>
#include <sstream>
#include <string>
#include <vector>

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

struct split_table {
  std::string fitted;
  std::string left_out;
};

/// Leaves out every fifth layer: the rows that agree in the columns of `layer`.
split_table split_by(const std::string& table, const std::vector<std::string>& layer) {
  std::istringstream lines{table};
  std::string header;
  std::getline(lines, header);
  split_table parts{header + '\n', header + '\n'};
  std::map<std::string, std::size_t> numbers;
  for (std::string line; std::getline(lines, line);) {
    std::istringstream names{header};
    std::istringstream cells{line};
    std::string key;
    for (std::string name, cell;
         std::getline(names, name, ',') && std::getline(cells, cell, ',');) {
      if (std::find(layer.begin(), layer.end(), name) != layer.end()) key.append(cell).append(",");
    }
    const std::size_t number = numbers.try_emplace(key, numbers.size()).first->second;
    (number % 5 == 4 ? parts.left_out : parts.fitted).append(line).push_back('\n');
  }
  return parts;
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

/// With the limits of the device `id`, and the constants that were fitted on another.
percent_errors errors_on(const char* id, profile borrowed, const std::string& timings) {
  const testing::scratch_folder folder;
  borrowed.device = device_named(id);
  write_profile(folder / "p.json", borrowed);
  return validated(
      {"validate", "--timings", folder.write("t.csv", timings), "--device", folder / "p.json"});
}

// One device stands for each family, since fitting all takes minutes. The limits are a quarter
// above its errors in docs/latency.md, which leaves room for the luck of a single split.
TEST_CASE("a fit meets the documented accuracy on layers that were left out of it" *
          testing::needs_shared("timings")) {
  struct target {
    const char* file;
    const char* part;
    std::vector<std::string> layer;
    percent_errors documented;
  };
  for (const target& wanted :
       {target{"gemm.csv", "h100-sxm,aic", {"n", "k"}, {4.6, 13}},
        {"gemm.csv", "a100-pcie-40gb", {"n", "k"}, {4.7, 15.2}},
        {"attention.csv", "a100-sxm-80gb", {"q_heads", "kv_heads", "head_dim"}, {5.7, 27.9}},
        {"conv.csv", "a100-pcie-80gb", {"c_in", "c_out"}, {12.8, 37.3}},
        {"memory_bound.csv", "t4,", {"cols"}, {3, 18.3}},
        {"moe.csv", "rtx-pro-6000-server", {"hidden", "experts"}, {6.1, 21.3}},
        {"linear_attention.csv", "b200-sxm", {"k_heads", "v_heads"}, {2.9, 13.9}},
        {"attention_latent.csv", "h100-sxm", {"q_heads"}, {3.9, 19.1}},
        {"attention_training.csv", ",backward,", {"q_len"}, {3.7, 14.7}},
        {"attention_blackwell.csv",
         "b300-sxm",
         {"q_heads", "kv_heads", "head_dim"},
         {5.4, 17.2}}}) {
    const std::string path = testing::shared_file(std::string{"timings/"} + wanted.file);
    CAPTURE(path + " " + wanted.part);
    const testing::scratch_folder folder;
    const split_table parts = split_by(rows_with(path, wanted.part), wanted.layer);
    const auto fit =
        testing::run_program({"calibrate", "--timings", folder.write("fitted.csv", parts.fitted),
                              "-o", folder / "p.json"});
    REQUIRE_MESSAGE(fit.status == 0, fit.err);
    const percent_errors found =
        validated({"validate", "--timings", folder.write("left_out.csv", parts.left_out),
                   "--device", folder / "p.json"});
    CHECK(found.median <= 1.25 * wanted.documented.median);
    CHECK(found.p90 <= 1.25 * wanted.documented.p90);
  }
}

TEST_CASE("the B200's shipped constants predict a GB200" * testing::needs_shared("timings")) {
  for (const char* file : {"timings/gemm_blackwell.csv", "timings/attention_blackwell.csv"}) {
    const std::string path = testing::shared_file(file);
    CAPTURE(path);
    const percent_errors found =
        errors_on("gb200", profile_of(device_named("b200-sxm")), rows_with(path, "gb200,"));
    CHECK(found.median <= 8.5);
    CHECK(found.p90 <= 25);
  }
}

TEST_CASE("constants fitted on a B200 predict the experts and latent attention of a GB200" *
          testing::needs_shared("timings")) {
  struct target {
    const char* file;
    std::string part;
    percent_errors most;
  };
  for (const target& wanted : {target{"moe.csv", ",aic-vllm-0.24.0,graph,bf16,bf16", {12, 32}},
                               {"attention_latent.csv", ",aic", {8, 24}}}) {
    const std::string path = testing::shared_file(std::string{"timings/"} + wanted.file);
    CAPTURE(path);
    const testing::scratch_folder folder;
    const std::string fitted = folder.write("t.csv", rows_with(path, "b200-sxm" + wanted.part));
    const auto fit = testing::run_program({"calibrate", "--timings", fitted, "--format", "json"});
    REQUIRE_MESSAGE(fit.status == 0, fit.err);
    const percent_errors found =
        errors_on("gb200", parse_profile(fit.out), rows_with(path, "gb200" + wanted.part));
    CHECK(found.median <= wanted.most.median);
    CHECK(found.p90 <= wanted.most.p90);
  }
}

TEST_CASE("a sibling's constants meet the target for borrowing" *
          testing::needs_shared("timings/gemm.csv")) {
  const std::string path = testing::shared_file("timings/gemm.csv");
  const profile sibling = profile_of(device_named("a100-pcie-80gb"));
  CHECK(errors_on("a100-pcie-40gb", sibling, rows_with(path, "a100-pcie-40gb")).median <= 9);
}

TEST_CASE("fitting again gives what ships, with its errors on shapes left out of the fit" *
          testing::needs_shared("timings/gemm.csv")) {
  const std::string path = testing::shared_file("timings/gemm.csv");
  const testing::scratch_folder folder;
  const std::string timings = folder.write("t.csv", rows_with(path, "h100-sxm,neusight"));
  const auto result = testing::run_program({"calibrate", "--timings", timings, "--format", "json"});
  REQUIRE_MESSAGE(result.status == 0, result.err);
  const profile refitted = parse_profile(result.out);
  const kernel_fit& again = refitted.fits[0];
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
  const gemm<f32> op{1000, 3072, 768};
  CHECK(*predict(op, refitted).time / *predict(op, h100).time == doctest::Approx(1).epsilon(0.02));
}

TEST_CASE("every shipped fit has a held-out median error, under 17% if it had a whole sweep") {
  for (const profile* measured : detail::measured::profiles) {
    for (const kernel_fit& shipped : measured->fits) {
      CHECK(shipped.median_error > 0);
      CHECK(shipped.median_error < (shipped.rows >= 300 ? 0.17 : 0.5));
    }
  }
}

}  // namespace
