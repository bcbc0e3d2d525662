#include <simdjson.h>
#include <opcost/ops/softmax.hpp>
#include <opcost/report/chrome_trace.hpp>
#include <opcost/report/ops_json.hpp>
#include <opcost/report/recording.hpp>

#include "fixture.hpp"

namespace opcost::testing {
namespace {

using doctest::Approx;
using simdjson::dom::element;

std::string text_of(element object, const char* key) {
  return std::string{object[key].get_string().value()};
}
double number_of(element object, const char* key) { return object[key].get_double().value(); }

element ops_row(element rows, const char* key, const std::string& value) {
  const simdjson::dom::array list = rows.get_array().value();
  for (const element row : list) {
    if (text_of(row, key) == value) return row;
  }
  throw std::runtime_error("ops.json has no row for " + value);
}

/// `name@start+length` for each box, lane by lane.
std::string boxes_of(const recording& run) {
  simdjson::dom::parser parser;
  const simdjson::dom::array events = parser.parse(to_chrome_trace(run))["traceEvents"].get_array();
  std::string boxes;
  for (const element event : events) {
    if (text_of(event, "ph") != "X") continue;
    boxes += fmt::format("{}:{}@{}+{} ", number_of(event, "tid"), text_of(event, "name"),
                         number_of(event, "ts"), number_of(event, "dur"));
  }
  return boxes;
}

recording two_modules(const std::optional<device>& target) {
  profiler running{scripted({.target = target})};
  const module_scope outer{"a"};
  for (int i = 0; i < 12; ++i) {
    const module_scope inner{"b"};
    run_op("aten::mm", 100);
  }
  const any_op exact = softmax<float>{.dims = {100, 100}};
  run_op("aten::guess", 1, exact.with_cost({.flops = {5000}, .read = {8000}, .exact = false}));
  run_op("aten::guess", 1, exact);
  return running.finish();
}

TEST_CASE("ops.json has xFormers' fields") {
  simdjson::dom::parser parser;
  const element rows = parser.parse(to_ops_json(two_modules(round_device())));
  CHECK(rows.get_array().value().size() == 4);

  const element mm = ops_row(rows, "op", "mm_13x17x53");
  CHECK(mm.get_object().value().size() == 12);
  CHECK(text_of(mm, "agg") == "opname");
  CHECK(text_of(mm, "path") == "a.b (x12)");
  CHECK(text_of(mm, "name").empty());
  CHECK(mm["is_exact_flop"].get_bool().value());
  CHECK(number_of(mm, "num") == 12);
  CHECK(number_of(mm, "total_flop_count") == 12 * small_gemm_flops);
  CHECK(number_of(mm, "total_io_bytes") == 12 * small_gemm_bytes);
  CHECK(number_of(mm, "total_time_ms") == Approx(1.2));
  CHECK(1e12 * number_of(mm, "Tflops") == Approx(small_gemm_flops / 100e-6));
  CHECK(number_of(mm, "compute_bound") == Approx(small_gemm_flops / 1e9 / 100e-6));
  CHECK(number_of(mm, "mem_bound") == Approx(small_gemm_bytes / 1e9 / 100e-6));

  const element module = ops_row(rows, "name", "b");
  CHECK(text_of(module, "agg") == "module");
  CHECK(simdjson::minify(module["path"].value()) == R"(["a","b"])");
  CHECK(text_of(module, "op").empty());
  CHECK(number_of(ops_row(rows, "name", "a"), "num") == 14);

  const element guess = ops_row(rows, "op", "guess");
  CHECK_FALSE(guess["is_exact_flop"].get_bool().value());
  CHECK(number_of(guess, "mem_bound") == 1);
}

TEST_CASE("ops.json gives 0 for a limit that is unknown, and keeps the other") {
  device no_peaks = round_device();
  no_peaks.peaks = {};
  simdjson::dom::parser parser;
  element mm = ops_row(parser.parse(to_ops_json(two_modules(no_peaks))), "op", "mm_13x17x53");
  CHECK(number_of(mm, "compute_bound") == 0);
  CHECK(number_of(mm, "mem_bound") == Approx(small_gemm_bytes / 1e9 / 100e-6));
  mm = ops_row(parser.parse(to_ops_json(two_modules({}))), "op", "mm_13x17x53");
  CHECK(number_of(mm, "mem_bound") == 0);
}

TEST_CASE("a shape that beats the roofline is flagged, however slow the operator's others are") {
  profiler running{scripted({.target = round_device()})};
  run_op("mm", 1'000'000);
  run_op("mm", 1999, gemm<float>{.m = 100, .n = 100, .k = 100});  // 2e6 FLOPs: 2000 us.
  // 2 * 100 * n FLOPs take 0.2 * n us, and over 400 * n bytes take 0.4 * n us.
  for (std::uint64_t n = 10; n <= 100; n += 10)
    run_op("mv", 3 * n / 10, gemm<float>{.m = 1, .n = n, .k = 100});
  run_op("guess", 1, any_op{small_gemm}.with_cost({.flops = {5000}, .exact = false}));
  const std::string text = to_text(running.finish());
  CAPTURE(text);
  CHECK(contains(text, "the clock: mm_100x100x100 (2.00 ms)\n"));
  CHECK(contains(text, "in a cache: mv_1x100x100 (30.0 us), "));
  CHECK(contains(text, "mv_1x30x100 (9.00 us), and 2 more\n"));
}

TEST_CASE("the table names paths and estimates") {
  const std::string text = to_text(two_modules(round_device()));
  CAPTURE(text);
  CHECK(contains(text, "mm_13x17x53"));
  CHECK(contains(text, "a.b (x12)"));
  CHECK(contains(text, "919 us"));  // 12 * (100 - 23.426) lost
  CHECK(contains(text, "cost only estimated (~): aten::guess (2.00 us)"));
  CHECK(contains(to_text(two_modules({})), "ranked by time;"));
  CHECK(contains(to_html(two_modules(round_device())), "mm_13x17x53"));
}

TEST_CASE("the trace has a box for each call and for each visit to a module") {
  profiler running{scripted()};
  {
    const module_scope outer{"a"};
    for (int visit = 0; visit < 2; ++visit) {
      const module_scope inner{"b"};
      run_op("x", 2);
      run_op("y", 3);
      scripted_clock::spend(5);
    }
    const module_scope longer_name{"bb"};
    run_op("z", 1);
  }
  run_op("w", 4);
  CHECK(boxes_of(running.finish()) ==
        "1:a@0+21 1:a.b@0+5 1:x_13x17x53@0+2 1:y_13x17x53@2+3 "
        "1:a.b@10+5 1:x_13x17x53@10+2 1:y_13x17x53@12+3 "
        "1:a.bb@20+1 1:z_13x17x53@20+1 1:w_13x17x53@21+4 ");
}

TEST_CASE("the trace has a lane for each stream, in which boxes never overlap") {
  const recording run{.records = {{"m", small_gemm, phase::forward, 3, 9_us, "x"}},
                      .timeline = {{.stream = 1, .start = 100_us, .length = 3_us},
                                   {.stream = 2, .start = 101_us, .length = 4_us, .continued = 1},
                                   {.stream = 1, .start = 102_us, .length = 2_us, .continued = 1}}};
  CHECK(boxes_of(run) == "1:m@0+5 1:x_13x17x53@0+3 1:x_13x17x53@3+2 2:m@1+4 2:x_13x17x53@1+4 ");
}

TEST_CASE("users' names stay text in every report") {
  const std::string name = "<b>\"\\{}\x1b[2J";
  profiler running{scripted({.target = round_device()})};
  const module_scope module{name};
  run_op(name, 0);
  const recording run = running.finish();
  simdjson::dom::parser parser;
  CHECK(number_of(ops_row(parser.parse(to_ops_json(run)), "name", name), "Tflops") == 0);
  CHECK(boxes_of(run) == "1:" + name + "@0+0 1:" + name + "_13x17x53@0+0 ");
  CHECK_FALSE(contains(to_text(run), "\x1b"));
  CHECK_FALSE(contains(to_html(run), "<b>\""));
}

TEST_CASE("an empty recording gives valid, empty reports") {
  CHECK(to_ops_json({}) == "[]\n");
  CHECK(boxes_of({}).empty());
  CHECK(contains(to_text(recording{}), "no operator was recorded"));
}

}  // namespace
}  // namespace opcost::testing
