#include <doctest/doctest.h>

#include <opcost/calibrate/live.hpp>
#include <opcost/cpu/host.hpp>
#include <opcost/import/timings.hpp>
#include <opcost/report/timings.hpp>
#include <set>
#include <sstream>

#include "made_up.hpp"
#include "support/errors.hpp"

namespace {

using namespace opcost;

/// Runs nothing. Working sets up to 4 MiB are twice as fast when hot.
class made_up_backend final : public backend {
 public:
  int calls = 0;
  int disturbed_from = 0;  ///< Calls from here to `disturbed_until` run at half speed.
  int disturbed_until = 0;
  bool has_gemm = true;
  maybe<family> fails_on{};
  bool recovers = true;
  std::multiset<std::string> timed;

  std::string name() const override { return "made-up"; }
  device target() const override {
    return {.id = "made-up", .vendor = vendor::cpu, .sm_count = 1, .cache = 32_MiB};
  }
  settings provenance() const override { return {{"library", "1.2"}}; }

  kernel_timing time(const any_op& op, const timing_options& options) override {
    if (op.compute_type() != maybe<dtype>{dtype::f32}) throw unsupported("only f32");
    if (op.family() == family::pooling) throw unsupported("no pooling");
    if (!has_gemm && op.get_if<gemm<>>() != nullptr) throw unsupported("no gemm");
    if (maybe<family>{op.family()} == fails_on) throw system_failure("an illegal address, say");
    timed.insert(op.description());
    const bool cached =
        !options.cold_cache && op.family() == family::movement && op.cost().traffic() <= 4_MiB;
    const bool disturbed = ++calls > disturbed_from && calls <= disturbed_until;
    return {summarize({testing::made_up_time(op) * (cached ? 0.5 : 1) * (disturbed ? 2 : 1)}),
            "rule"};
  }

  bool recover() override { return recovers; }

  std::vector<host_tensor> evaluate(const any_op& /*op*/,
                                    const std::vector<host_tensor>& /*inputs*/) override {
    throw unsupported("it only times");
  }
};

TEST_CASE(
    "a survey finds the limits, skips what is unsupported, and times disturbed shapes again") {
  made_up_backend runner;
  runner.disturbed_from = 100;
  runner.disturbed_until = 300;
  const survey seen = run_survey(runner, {.layers = validation_layers});

  CHECK(seen.reached.peaks.f32->giga() == doctest::Approx(80).epsilon(0.001));
  CHECK(seen.limits.peaks.f32->giga() == doctest::Approx(84).epsilon(0.001));
  CHECK(seen.limits.bandwidth->giga() == doctest::Approx(8.4).epsilon(0.001));
  CHECK(*seen.limits.cache == 4_MiB);
  CHECK_FALSE(seen.limits.peaks.bf16);
  const std::set<std::string> notes{seen.timings.notes.begin(), seen.timings.notes.end()};
  CHECK(notes.contains("skipped linear in bf16: only f32"));
  CHECK(notes.contains("skipped pool in f32: no pooling"));
  CHECK(notes.size() == seen.timings.notes.size());

  CHECK(seen.timings.rows.size() > 250);
  CHECK(seen.timings.rows.front().threads == 1);
  CHECK(seen.timings.rows.front().source.ends_with("made-up library=1.2"));
  CHECK(seen.layers.size() == validation_layers(seen.limits).size() - 1);
  std::set<std::string> swept;
  for (const timing_row& row : seen.timings.rows) {
    swept.insert(row.op.label().c_str());
    CHECK(row.time <= testing::made_up_time(row.op));
  }
  for (const layer_timing& layer : seen.layers) {
    CHECK(layer.row.time == testing::made_up_time(layer.row.op));
    CHECK_FALSE(swept.contains(layer.row.op.label().c_str()));
  }
}

TEST_CASE("with known limits a survey times only the layers that it is given") {
  made_up_backend runner;
  runner.has_gemm = false;  // Which the survey would like, to tell quiet moments from busy ones.
  const any_op dense = linear<f32>{.m = 8, .n = 16, .k = 32};
  const auto layers = [&dense](const device& /*limits*/) {
    return layers_of({{"first", dense}, {"second", dense}, {"idle", gemm<f32>{0, 0, 0}}});
  };
  const survey seen =
      run_survey(runner, {.sweep = false, .layers = layers, .limits = testing::made_up_cpu});
  REQUIRE(seen.layers.size() == 1);
  CHECK(seen.layers[0].name == "first");
  CHECK(seen.timings.rows.empty());
  CHECK(seen.limits == testing::made_up_cpu);
}

std::multiset<std::string> descriptions_of(const timing_table& table) {
  std::multiset<std::string> all;
  for (const timing_row& row : table.rows) all.insert(row.op.description());
  return all;
}

TEST_CASE(
    "a survey saves each timing, goes on after failures, and retries only those on resuming") {
  made_up_backend flaky;
  flaky.fails_on = family::embedding;
  timing_table saved;
  std::size_t saves = 0;
  const auto save = [&](const timing_table& so_far) {
    CHECK(so_far.rows.size() + so_far.failures.size() <= ++saves);
    saved = so_far;
  };
  const survey first = run_survey(flaky, {.layers = validation_layers, .save = save});
  CHECK(saved.rows.size() == first.timings.rows.size() + first.layers.size());
  REQUIRE(first.timings.failures.size() == 10);
  CHECK(testing::contains(detail::join(first.timings.notes), "failed on embedding"));

  made_up_backend mended;
  const survey second = run_survey(
      mended, {.layers = validation_layers, .resume = parse_timings(timings_csv(saved))});
  CHECK(second.timings.failures.empty());
  CHECK(second.timings.rows.size() == first.timings.rows.size() + 10);
  CHECK(second.layers.size() == first.layers.size());
  for (const timing_row& row : saved.rows) CHECK(mended.timed.count(row.op.description()) == 0);
}

TEST_CASE("a run that keeps losing its device ends, after resuming, with every other timing") {
  made_up_backend sound;
  timing_table expected = run_survey(sound).timings;
  std::erase_if(expected.rows,
                [](const timing_row& row) { return row.op.family() == family::embedding; });

  timing_table saved;
  survey_options options{.save = [&saved](const timing_table& so_far) { saved = so_far; }};
  made_up_backend fragile;
  fragile.fails_on = family::embedding;
  fragile.recovers = false;
  for (int lookups = 0; lookups < 10; ++lookups) {
    CHECK_THROWS_AS(run_survey(fragile, options), system_failure);
    options.resume = parse_timings(timings_csv(saved));
  }
  const survey last = run_survey(fragile, options);
  CHECK(descriptions_of(last.timings) == descriptions_of(expected));
  CHECK(last.timings.failures.back().reason == "an illegal address, say");
  CHECK(testing::contains(detail::join(last.timings.notes), "which ended an earlier run"));
}

TEST_CASE("a run on limits that were written by hand can be resumed") {
  made_up_backend runner;
  device by_hand = testing::made_up_cpu;
  by_hand.driver_names = "my workstation";
  survey_options options{.sweep = false, .layers = validation_layers, .limits = by_hand};
  timing_table saved;
  options.save = [&saved](const timing_table& so_far) { saved = so_far; };
  const std::size_t layers = run_survey(runner, options).layers.size();
  options.resume = saved;
  runner.calls = 0;
  CHECK(run_survey(runner, options).layers.size() == layers);
  CHECK(runner.calls == 0);
}

TEST_CASE("a survey warns of a machine that stays busy, and of no other") {
  const auto warns = [](int disturbed_until) {
    made_up_backend runner;
    runner.disturbed_from = 6;
    runner.disturbed_until = disturbed_until;
    const survey seen = run_survey(
        runner, {.sweep = false, .layers = validation_layers, .limits = testing::made_up_cpu});
    return testing::contains(detail::join(seen.timings.notes), "the machine was busy");
  };
  CHECK_FALSE(warns(30));
  CHECK(warns(1'000'000));
}

TEST_CASE("the load is read from the threads that the process may use, with stolen time") {
  std::istringstream stat{
      "cpu  99 99 99 99 99 99 99 99 0 0\ncpu0 9 9 9 9 9 9 9 9 0 0\n"
      "cpu1 1 2 4 8 16 32 64 128 1 0\nintr 5 6\n"};
  const auto ticks = cpu::detail::ticks_in(stat, [](std::size_t number) { return number == 1; });
  CHECK(ticks.all == 255);
  CHECK(ticks.busy == 255 - 8 - 16);
}

TEST_CASE("timings of another device or thread count are not resumed") {
  made_up_backend runner;
  const auto resuming = [&runner](const std::string& row) {
    const std::string header = "device,threads,device_driver_names,dtype,m,n,k,time_us\n";
    run_survey(runner, {.resume = parse_timings(header + row + ",f32,8,8,8,9")});
  };
  OPCOST_CHECK_ERROR("are of 't4'", resuming("t4,,"));
  OPCOST_CHECK_ERROR("with 4 thread(s)", resuming("made-up,4,"));
  OPCOST_CHECK_ERROR("are of 'A Xeon'", resuming("made-up,1,A Xeon"));
  CHECK(runner.calls == 0);
}

TEST_CASE("a GPU's sweep has what no public table has, and survives a timing table") {
  timing_table table;
  std::set<std::string> seen;
  for (const auto& one : detail::sweeping::calibration_sweep(device_named("h100-sxm"))) {
    table.rows.push_back({.device = "h100-sxm", .op = one.op, .time = 1_us});
    const auto* filter = one.op.get_if<conv<>>();
    if (filter != nullptr && filter->channels_last)
      seen.insert(*filter->channels_last ? "NHWC" : "NCHW");
    const auto* product = one.op.get_if<gemm<>>();
    if (product != nullptr && product->k > 128 && product->k % 2 == 1) seen.insert("odd gemm");
    const auto* rows = one.op.get_if<softmax<>>();
    if (rows != nullptr && rows->dims[-1] % 8 != 0) seen.insert("odd softmax");
    const auto* move = one.op.get_if<copy<>>();
    if (move != nullptr && move->dims[-1] % 8 != 0) seen.insert("odd copy");
  }
  CHECK(seen.size() == 5);
  CHECK(descriptions_of(parse_timings(timings_csv(table))) == descriptions_of(table));
}

TEST_CASE("shapes grow with the device, and stay affordable") {
  const device& gpu = device_named("h100-sxm");
  const auto flops_of = [](const device& target) {
    flops total;
    for (const model_layer& layer : validation_layers(target)) total += layer.op.cost().flops;
    return total;
  };
  CHECK(flops_of(gpu) > 100 * flops_of(testing::made_up_cpu));
  CHECK(*validation_layers(gpu).front().op.compute_type() == dtype::bf16);
  CHECK(*validation_layers(device_named("t4")).front().op.compute_type() == dtype::f16);

  std::set<dtype> types;
  for (const auto& one : detail::sweeping::calibration_sweep(gpu)) {
    types.insert(*one.op.compute_type());
    CHECK(roofline(one.op, gpu)->time <= 2_ms);
  }
  CHECK(types.size() == 7);
}

}  // namespace
