#include <doctest/doctest.h>

#include <cmath>
#include <opcost/calibrate/device_of.hpp>
#include <opcost/calibrate/fit.hpp>
#include <opcost/import/timings.hpp>
#include <string>

#include "support/errors.hpp"
#include "support/shared_data.hpp"

namespace {

using namespace opcost;

/// Twenty products at 700 TFLOP/s and 2.8 TB/s, on lines 2 to 21, and then the `extra` lines.
timing_table twenty_products_and(const std::string& name,
                                 std::initializer_list<const char*> extra) {
  std::string text = "device,launch,dtype,m,n,k,time_us\n";
  for (const int m : {16, 128, 1024, 4096}) {
    for (const auto& [n, k] :
         {std::pair{512, 512}, {1024, 4096}, {4096, 1024}, {4096, 4096}, {8192, 8192}}) {
      const double us =
          3 + std::max(2.0 * m * n * k / 700e6, 2.0 * (m * k + k * n + m * n) / 2.8e6);
      text += name + ",graph,bf16," +
              detail::join(std::vector{std::to_string(m), std::to_string(n), std::to_string(k),
                                       std::to_string(us)},
                           ",") +
              "\n";
    }
  }
  for (const char* line : extra) text += name + ",graph," + line + "\n";
  return parse_timings(text);
}

calibration fitted_table(const timing_table& table) {
  return fit_profile(table.rows, device_of(table, table.rows.front().device));
}

/// Checks that the `extra` lines change nothing in the profile, and returns the notes.
std::string notes_on_harmless(const std::string& name, std::initializer_list<const char*> extra) {
  static std::map<std::string, profile> clean;
  if (!clean.contains(name)) clean[name] = fitted_table(twenty_products_and(name, {})).profile;
  const timing_table table = twenty_products_and(name, extra);
  const calibration result = fitted_table(table);
  CHECK(result.profile.device.peaks == clean[name].device.peaks);
  CHECK(result.profile.fits == clean[name].fits);
  return detail::join(table.notes) + detail::join(result.notes);
}

#define OPCOST_CHECK_NOTE(part, ...)                          \
  do {                                                        \
    const std::string notes = notes_on_harmless(__VA_ARGS__); \
    CHECK_MESSAGE(testing::contains(notes, part), notes);     \
  } while (false)

TEST_CASE("a sound table loses no row, and shows the bandwidth although its largest rows compute") {
  const calibration result = fitted_table(twenty_products_and("My GPU", {}));
  CHECK(result.notes.empty());
  CHECK(result.profile.device.bandwidth->giga() == doctest::Approx(2800 / 0.9).epsilon(0.1));
}

TEST_CASE("timings that did not wait for the GPU set no limit, and their lines are named") {
  OPCOST_CHECK_NOTE("1 row left out (line 22)", "My GPU", {"bf16,8192,8192,8192,8.1"});
  OPCOST_CHECK_NOTE("4 rows left out (line 22, line 23, line 24, line 25)", "My GPU",
                    {"bf16,8192,8192,8192,8.1", "bf16,2048,8192,4096,8.1",
                     "bf16,4096,4096,2048,8.1", "bf16,2048,4096,2048,8.1"});
  // These two beat only the bandwidth, and the peak by a mere two times.
  OPCOST_CHECK_NOTE("line 22", "My GPU", {"bf16,1,16384,16384,8.1"});
  OPCOST_CHECK_NOTE("line 22", "My GPU", {"bf16,2048,2048,2048,12"});
}

TEST_CASE("a bad row that is the only one of its type gives that type no peak") {
  OPCOST_CHECK_NOTE("line 22", "My GPU", {"f16,4096,4096,4096,8.1"});
  OPCOST_CHECK_NOTE("line 22", "My GPU", {"f16,4096,4096,4096,200000"});
  for (const char* sound :
       {"f32,4096,4096,4096,3000", "f64,4096,4096,4096,120000", "f8e4m3,4096,4096,4096,100"}) {
    const timing_table table = twenty_products_and("My GPU", {sound});
    CHECK(device_of(table, "My GPU").peaks.matrix(*table.rows.back().op.compute_type()));
  }
}

TEST_CASE("rows that beat a datasheet are left out") {
  OPCOST_CHECK_NOTE("(line 22, line 23, line 24, line 25): faster than the roofline of h100-sxm",
                    "h100-sxm",
                    {"bf16,8192,8192,8192,8.1", "bf16,2048,8192,4096,8.1",
                     "bf16,4096,8192,2048,8.1", "bf16,8192,8192,1024,130"});
}

TEST_CASE("rows that are absurdly slow, or too fast within the roofline, are left out") {
  OPCOST_CHECK_NOTE(
      "(line 22, line 23, line 24): many times slower", "h100-sxm",
      {"bf16,64,512,512,250000", "bf16,2048,2048,2048,29000", "bf16,512,4096,4096,400"});
  OPCOST_CHECK_NOTE("(line 22): many times faster", "h100-sxm", {"bf16,64,512,512,0.3"});
}

TEST_CASE("among several files, a line is named with its own") {
  timing_table table = twenty_products_and("h100-sxm", {});
  table.append(
      parse_timings("device,dtype,m,n,k,time_us\nh100-sxm,bf16,8192,8192,8192,8", "b.csv"));
  CHECK(testing::contains(fitted_table(table).notes.at(0), "(line 2 of b.csv)"));
}

TEST_CASE("a shape that failed does not refuse the table") {
  OPCOST_CHECK_NOTE("22", "h100-sxm", {"bf16,262144,262144,8192,"});
}

TEST_CASE("a hot cache and Winograd may beat the roofline, but only so far") {
  const device& gpu = device_named("h100-sxm");
  const auto is_kept = [&](const any_op& op, cache_state cache, double speed_up) {
    const timing_row row{.cache = cache, .op = op, .time = roofline(op, gpu)->time / speed_up};
    return detail::fitting::faults_of({&row, 1}, gpu).front().empty();
  };
  const linear<bf16> in_l2{1, 4096, 4096};
  CHECK(is_kept(in_l2, cache_state::hot, 2));
  CHECK_FALSE(is_kept(in_l2, cache_state::cold, 2));
  CHECK_FALSE(is_kept(linear<bf16>{1, 16384, 16384}, cache_state::hot, 2));
  const conv<f32> layer{.batch = 32, .c_in = 256, .c_out = 256, .input = {28, 28}, .kernel = 3};
  CHECK(is_kept(layer, cache_state::cold, 3));
  CHECK_FALSE(is_kept(layer, cache_state::cold, 20));
}

TEST_CASE("no public convolution is taken for a mistake, with or without a datasheet" *
          testing::needs_shared("timings/conv.csv")) {
  const timing_table table = read_timings(testing::shared_file("timings/conv.csv"));
  for (const std::string& name : table.device_names()) {
    const std::vector<timing_row> rows = table.rows_of(name);
    for (const device& target :
         {device_named(name.c_str()), detail::fitting::with_limits_from(rows, {})})
      CHECK(detail::fitting::notes_on(rows, detail::fitting::faults_of(rows, target)).empty());
  }
}

}  // namespace
