#include <doctest/doctest.h>

#include <cmath>
#include <limits>
#include <map>
#include <opcost/calibrate/device_of.hpp>
#include <opcost/calibrate/fit.hpp>
#include <opcost/calibrate/score.hpp>

#include "made_up.hpp"
#include "support/errors.hpp"

namespace {

using namespace opcost;
using testing::made_up_copies;
using testing::made_up_cpu;
using testing::made_up_row;

TEST_CASE("a fit finds a device's rule despite an outlier, and notes what it leaves out") {
  std::vector<timing_row> rows = made_up_copies(18);
  rows[9].time = rows[9].time * 5;
  rows.push_back(made_up_row(gemm<f32>{64, 64, 64}));
  rows.push_back(made_up_row(gemm<f64>{64, 64, 64}));
  const calibration result = fit_profile(rows, made_up_cpu);

  for (const int elements : {100, 30'000, 5'000'000}) {
    const prediction p = predict(copy<f32>{{elements}}, result.profile);
    CHECK(p.time->us() == doctest::Approx(3 + 8.0 * elements / 8000).epsilon(0.04));
    CHECK_FALSE(p.borrowed);
  }
  REQUIRE(result.profile.fits.size() == 1);
  CHECK(result.profile.fits[0].rows == 18);
  CHECK(result.profile.fits[0].median_error < 0.03);
  CHECK(result.profile.source == "a rule");
  // The outlier's own prediction comes from constants that never saw it.
  CHECK(*result.held_out[9] / rows[9].time == doctest::Approx(0.2).epsilon(0.02));
  CHECK_FALSE(result.held_out[18]);
  REQUIRE(result.notes.size() == 2);
  CHECK(result.notes[0] == "1 row not fitted: made-up has no known peak rate for f64");
  CHECK(testing::contains(result.notes[1], "gemm f32 (1 row) not fitted: too few"));
}

TEST_CASE("a fit tells single rows from taller products, and max pooling from average") {
  const auto pooled = [](int channels, pooling function) {
    return pool<f32>{
        .batch = 1, .channels = channels, .input = {64, 64}, .kernel = 2, .function = function};
  };
  // On this processor a taller product reads at a third of the speed, and a maximum takes 8 times
  // as long.
  const auto slowed = [](const any_op& op, double factor) {
    timing_row row = testing::made_up_row(op);
    row.time = row.time * factor;
    return row;
  };
  std::vector<timing_row> rows;
  for (int size = 1; size <= 12; ++size) {
    const int width = 32 * size * size;
    rows.push_back(slowed(linear<f32>{1, width, 1024}, 1));
    rows.push_back(slowed(linear<f32>{2 + size % 3, width, 1024}, 3));
    rows.push_back(slowed(pooled(width / 8, pooling::avg), 1));
    rows.push_back(slowed(pooled(width / 8, pooling::max), 8));
  }
  const profile fitted = fit_profile(rows, testing::made_up_cpu).profile;
  for (const timing_row& unseen :
       {slowed(linear<f32>{1, 3000, 1024}, 1), slowed(linear<f32>{3, 3000, 1024}, 3),
        slowed(pooled(300, pooling::avg), 1), slowed(pooled(300, pooling::max), 8)}) {
    CHECK(*predict(unseen.op, fitted).time / unseen.time == doctest::Approx(1).epsilon(0.1));
  }
}

TEST_CASE("a single row that is packed like a taller product, as in int8, is fitted as such") {
  // Each element of B takes a nanosecond to pack, whatever the number of rows.
  const auto packed = [](int m, int n) {
    timing_row row = made_up_row(linear<f32>{m, n, 1024});
    row.time += duration{n * 1024 * 1e-9};
    return row;
  };
  std::vector<timing_row> rows;
  for (int size = 1; size <= 16; ++size)
    rows.push_back(packed(1 + size * size, 128 * (1 + size % 5)));
  for (int size = 1; size <= 6; ++size) rows.push_back(packed(1, 500 * size));
  const timing_row unseen = packed(1, 2300);
  const prediction answer = predict(unseen.op, fit_profile(rows, made_up_cpu).profile);
  CHECK(*answer.time / unseen.time == doctest::Approx(1).epsilon(0.1));
}

TEST_CASE("too few or degenerate timings are refused with the cause") {
  OPCOST_CHECK_ERROR("no timings", fit_profile({}, made_up_cpu));
  OPCOST_CHECK_ERROR("too few different shapes: 3", fit_profile(made_up_copies(3), made_up_cpu));
  const std::vector<timing_row> repeats(50, made_up_row(copy<f32>{{4096}}));
  OPCOST_CHECK_ERROR("too few different shapes: 1", fit_profile(repeats, made_up_cpu));

  std::vector<timing_row> rows = made_up_copies(12);
  SUBCASE("alike") {
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = made_up_row(copy<f32>{{90000 + i}});
    OPCOST_CHECK_ERROR("too alike", fit_profile(rows, made_up_cpu));
  }
  SUBCASE("flat") {
    for (timing_row& row : rows) row.time = 5_us;
    OPCOST_CHECK_ERROR("do not grow", fit_profile(rows, made_up_cpu));
  }
  SUBCASE("milliseconds") {
    for (timing_row& row : rows) row.time = row.time / 1000;
    OPCOST_CHECK_ERROR("microseconds", fit_profile(rows, made_up_cpu));
  }
  SUBCASE("not a number") {
    for (timing_row& row : rows) row.time = {std::numeric_limits<double>::quiet_NaN()};
    OPCOST_CHECK_ERROR("not a positive number", fit_profile(rows, made_up_cpu));
  }
  SUBCASE("two devices") {
    rows[3].device = "another";
    OPCOST_CHECK_ERROR("'made-up' and 'another'", fit_profile(rows, made_up_cpu));
  }
  SUBCASE("two thread counts") {
    rows[3].threads = 4;
    OPCOST_CHECK_ERROR("1 and 4", fit_profile(rows, made_up_cpu));
  }
}

TEST_CASE("a few shapes of each kind scale the borrowed constants, and fewer are refused") {
  const device& gpu = device_named("h200-sxm");
  const predict_options own_time{launch_mode::none, cache_state::hot};
  std::vector<timing_row> rows;
  const auto add = [&](const any_op& op, double slowdown) {
    rows.push_back({.launch = launch_mode::none,
                    .op = op,
                    .time = *predict(op, gpu, own_time).time * slowdown});
  };
  for (int i = 0; i < 4; ++i) add(gemm<bf16>{4096, 2048 << i, 4096}, 1.3);
  OPCOST_CHECK_ERROR("too few different shapes: 4", fit_profile(rows, gpu));
  for (int i = 0; i < 8; ++i) add(elementwise<bf16>{.x = {8192, 4096 << i}}, 1.1);

  const calibration result = fit_profile(rows, gpu);
  CHECK(*result.profile.fits[0].scale == doctest::Approx(1.3).epsilon(0.01));
  CHECK(*result.profile.fits[1].scale == doctest::Approx(1.1).epsilon(0.01));
  CHECK(testing::contains(result.notes.at(0), "only scales borrowed constants"));
  CHECK(result.profile.fits[0].launch == launch_mode::none);
  CHECK(result.profile.fits[1].launch == launch_mode::none);
  // The scale is on the kernel's work, so the smallest kernel keeps its time, with no launch in it.
  const elementwise<bf16> tiny{.x = 1};
  CHECK(predict(tiny, result.profile, own_time).time->us() ==
        doctest::Approx(predict(tiny, gpu, own_time).time->us()).epsilon(0.1));
  const gemm<bf16> unseen{3000, 5120, 8192};
  CHECK(predict(unseen, result.profile).borrowed);
  CHECK(*predict(unseen, result.profile).time / *predict(unseen, gpu).time ==
        doctest::Approx(1.3).epsilon(0.01));
}

TEST_CASE("cross-validation keeps all rows of a layer in one fold") {
  std::vector<timing_row> rows;
  for (int m = 1; m <= 6; ++m) {
    for (int n = 1; n <= 10; ++n) rows.push_back(made_up_row(gemm<f32>{m, 64 * n, 128}));
  }
  std::map<std::string, int> left_out;
  const auto groups = detail::fitting::sort_into_groups(rows, made_up_cpu, left_out);
  const auto folds = detail::fitting::folds_of(groups.at(0).samples, 5);
  for (std::size_t i = 10; i < folds.size(); ++i) CHECK(folds[i] == folds[i % 10]);
  for (std::size_t fold = 0; fold < 5; ++fold)
    CHECK(std::count(folds.begin(), folds.end(), fold) == 12);
}

TEST_CASE("a device without a datasheet gets limits from its best timings") {
  timing_table timings{made_up_copies(20)};
  timings.rows.push_back(made_up_row(gemm<bf16>{2048, 2048, 2048}));
  const device found = device_of(timings, "made-up");
  CHECK(found.vendor == vendor::cpu);
  CHECK(found.peaks.bf16->giga() == doctest::Approx(80 / 0.9).epsilon(0.001));
  CHECK(found.bandwidth->giga() == doctest::Approx(8 / 0.9).epsilon(0.001));
  CHECK_FALSE(found.peaks.f32);
  CHECK(found.source == "limits estimated from timings");

  timings.rows.pop_back();
  timings.devices = {made_up_cpu};
  CHECK(device_of(timings, "made-up") == made_up_cpu);
  CHECK(device_of(timings, "Tesla T4").id == "t4");
}

TEST_CASE("scores give the median, the 90th percentile and the worst rows") {
  std::vector<scored_row> rows;
  for (const double predicted : {110, 80, 130, 40, 200}) {
    timing_row row = made_up_row(predicted < 100 ? any_op{copy<f32>{{8}}} : gemm<f32>{2, 2, 2});
    row.time = 100_us;
    const duration time = duration::from_us(predicted);
    rows.push_back({row, {.time = time, .low = time / 1.2, .high = time * 1.3}});
  }
  rows.push_back({rows[0].row, {.reason = "no peak"}});

  const error_summary all = summarize_errors(rows);  // 10, 20, 30, 60 and 100%.
  CHECK(all.rows == 6);
  CHECK(all.predicted == 5);
  CHECK(*all.median == doctest::Approx(0.3));
  CHECK(*all.p90 == doctest::Approx(0.84));
  CHECK(*all.in_range == doctest::Approx(0.4));
  const auto groups = errors_by_device_and_family(rows);
  REQUIRE(groups.size() == 2);
  CHECK(groups[1].family == family::movement);
  CHECK(*groups[1].errors.median == doctest::Approx(0.4));
  const auto worst = worst_rows(rows, 2);  // 2.5 times too low is worse than twice too high.
  CHECK(*worst.at(0).error() == doctest::Approx(-0.6));
  CHECK(*worst.at(1).error() == doctest::Approx(1));
}

}  // namespace
