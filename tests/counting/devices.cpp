#include <doctest/doctest.h>

#include <fstream>
#include <map>
#include <opcost/device/lookup.hpp>
#include <opcost/device/roofline.hpp>
#include <opcost/ops.hpp>
#include <sstream>
#include <string>
#include <vector>

#include "support/errors.hpp"
#include "support/shared_data.hpp"

using namespace opcost;

TEST_CASE("a device is found by its id or its driver's whole name") {
  static_assert(device_named("H100_SXM").id == "h100-sxm");
  CHECK(device_named("NVIDIA L4").id == "l4");
  CHECK(device_named("Tesla V100-PCIE-32GB").id == "v100-pcie");
  CHECK(device_named("NVIDIA L40").id == "l40");
  CHECK(find_device("NVIDIA A10G") == nullptr);
  CHECK(find_device("") == nullptr);
  CHECK(find_device("NVIDIA A100-SXM4-80GB", 108) != nullptr);
  CHECK(find_device("NVIDIA A100-SXM4-80GB", 42) == nullptr);
}

TEST_CASE("an unknown id lists the nearest ones") {
  OPCOST_CHECK_ERROR("'h100' (nearest: h100-pcie, h100-sxm, h100-nvl)", device_named("h100"));
  OPCOST_CHECK_ERROR("(nearest: h100-pcie, h100-sxm, h100-nvl)", device_named("NVIDIA H100"));
  OPCOST_CHECK_ERROR("(nearest: rtx-4090)", device_named("4090"));
  OPCOST_CHECK_ERROR("unknown device 'cpu'; `opcost devices`", device_named("cpu"));
  OPCOST_CHECK_ERROR("nearest: rtx-4090", device_named("rtx-4091"));
}

TEST_CASE("an unknown limit gives no bound, with the reason") {
  const gemm<bf16> op{64, 64, 64};
  CHECK_FALSE(roofline(op, device_named("v100-sxm2")).has_value());
  CHECK(why_no_bound(op, device_named("v100-sxm2")) == "v100-sxm2 has no known peak rate for bf16");
  CHECK(why_no_bound(op, device_named("ascend-910b")) ==
        "ascend-910b has no known memory bandwidth");
  CHECK(roofline(view<f32>{.dims = 3}, device_named("ascend-910b"))->limited_by == limit::none);
}

TEST_CASE("the peak follows the unit that runs the operator") {
  const device& a100 = device_named("a100-sxm-80gb");
  CHECK(peak_for(gemm<f32>{1, 1, 1}, a100)->tera() == 19.5);
  CHECK(peak_for(gemm<tf32>{1, 1, 1}, a100)->tera() == 156);
  CHECK(peak_for(gemm<f64>{1, 1, 1}, a100)->tera() == 19.5);
  CHECK(peak_for(gemm<bf16, i4>{1, 1, 1}, a100)->tera() == 312);
  CHECK(peak_for(softmax<bf16>{1}, a100)->tera() == 19.5);
  CHECK(peak_for(softmax<f64>{1}, a100)->tera() == 9.7);
}

TEST_CASE("the table holds every row of the reference datasheets" *
          testing::needs_shared("more-devices.csv")) {
  std::stringstream file;
  for (const char* name : {"devices.csv", "more-devices.csv"})
    file << std::ifstream{testing::shared_file(name)}.rdbuf();
  std::vector<std::vector<std::string>> lines;
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields{line};
    lines.emplace_back();
    for (std::string field; std::getline(fields, field, ',');) lines.back().push_back(field);
  }
  CHECK(lines.size() - 2 <= std::size(datasheets));
  for (std::size_t line = 1; line < lines.size(); ++line) {
    std::map<std::string, std::string> row;
    for (std::size_t i = 0; i < std::min(lines[0].size(), lines[line].size()); ++i)
      row[lines[0][i]] = lines[line][i];
    if (row["id"] == "id") continue;
    if (row["id"] == "rtx-pro-6000-server") row["tf32"] = "234e12";  // From its whitepaper.
    const auto number = [&](const char* key) { return row[key].empty() ? 0 : std::stod(row[key]); };
    const device& ours = device_named(row["id"].c_str());
    INFO(row["id"]);
    peak_rates::fields(
        [&](const char* key, const maybe<flop_rate>& peak) {
          CHECK(peak.value_or({}).per_second == number(key));
        },
        ours.peaks);
    CHECK(ours.bandwidth.value_or({}).per_second == number("mem_bandwidth"));
    CHECK(ours.memory->to_double() == number("mem_bytes"));
    CHECK(ours.cache.value_or({}).to_double() == number("l2_bytes"));
    CHECK(ours.sm_count.value_or(0) == number("sm_count"));
    CHECK(ours.driver_names == row["driver_names"].c_str());
    CHECK(ours.compute_capability == row["compute_capability"].c_str());
    CHECK(ours.boost_clock_mhz.value_or(0) == number("boost_clock_mhz"));
    CHECK_FALSE(ours.source.empty());
  }
}
