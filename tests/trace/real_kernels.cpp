// From the kernels of a trace to timing tables, predictions and fitted constants.

#include <doctest/doctest.h>

#include <cmath>
#include <opcost/calibrate/detail/fit_programs.hpp>
#include <opcost/calibrate/score.hpp>
#include <opcost/import/timings.hpp>
#include <opcost/report/timings.hpp>
#include <opcost/report/trace_timings.hpp>

#include "support/shared_data.hpp"
#include "trace_builder.hpp"

namespace {

using namespace opcost;
using testing::trace_builder;

timing_table written_and_read(const trace_summary& trace) {
  return parse_timings(timings_csv(trace_timings(trace)));
}

TEST_CASE("a timing table keeps the strides, and predicts what the trace's report does") {
  const auto copy_args = [](const char* strides) {
    return fmt::format(
        R"("Input Dims": [[2048, 3072], [2048, 3072]], "Input type": ["float", "float"],
                          "Input Strides": [[3072, 1], {}])",
        strides);
  };
  const trace_summary trace = trace_builder{}
                                  .gpu_op("aten::copy_", 0, copy_args("[3072, 1]"), 100, 20)
                                  .gpu_op("aten::copy_", 20, copy_args("[1, 2048]"), 200, 60)
                                  .read();
  const timing_table table = written_and_read(trace);
  REQUIRE(table.rows.size() == 2);
  duration predicted;
  for (const timing_row& row : table.rows) {
    const maybe<shape> strides = row.op.get_if<copy<>>()->strides;
    CHECK(strides == (row.time.us() > 40 ? maybe<shape>{shape{1, 2048}} : maybe<shape>{}));
    predicted += *score_row(row, profile_of(device_named("h100-sxm"))).predicted.time;
  }
  CHECK(trace.work.total.predicted.known.us() == testing::close_to(predicted.us()));
}

TEST_CASE("calls beside a collective are timed and predicted apart") {
  const std::string product = testing::mm_args(512, 768, 1024);
  trace_builder built;
  built.gpu_op("aten::mm", 0, product, 100, 10);
  const double alone = built.read().work.total.predicted.known.us();
  built.gpu_op("nccl:all_reduce", 20, "", 200, 100, "ncclKernel_AllReduce_RING_LL_Sum_float")
      .gpu_op("aten::mm", 40, product, 220, 16);
  const trace_summary trace = built.read();
  CHECK(trace.work.total.predicted.known.us() == testing::close_to(2.5 * alone));

  const timing_table table = written_and_read(trace);
  REQUIRE(table.rows.size() == 2);
  for (const timing_row& row : table.rows) CHECK(row.beside_collective == (row.time.us() > 12));
}

TEST_CASE("Qwen on an H100 is predicted by constants that saw only TimeSformer" *
          testing::needs_shared("traces/more/h100_timesformer.json.gz")) {
  namespace fitting = detail::fitting;
  const device& target = device_named("h100-sxm");
  const auto timings_of = [](const std::string& name) {
    return read_traces({testing::shared_file("traces/" + name + ".json.gz")}).ranks[0].timings;
  };
  const fitting::program_run seen{"TimeSformer", target, timings_of("more/h100_timesformer")};
  // No tables: the memory-bound constants then owe nothing to the shipped ones.
  const profile fitted = fitting::fit_programs({}, {&seen, 1}).at(0);

  std::vector<double> errors;
  duration predicted;
  duration measured;
  for (const traced_timing& one : timings_of("h100_qwen_flash_attention")) {
    if (is_contraction(one.op.family())) continue;
    const std::array lenders{detail::latency::lender_of(fitted)};
    const duration time =
        *detail::latency::predictor{target, {}, lenders, {.launch = launch_mode::none}}(one.op)
             .time;
    errors.push_back(std::abs(time / one.time - 1));
    predicted += time * static_cast<double>(one.total.calls);
    measured += one.total.time;
  }
  CHECK(errors.size() > 25);
  CHECK(fitting::quantile(errors, 0.5) < 0.2);
  CHECK(std::abs(predicted / measured - 1) < 0.15);
}

}  // namespace
