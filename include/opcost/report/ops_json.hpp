#pragma once

#include <algorithm>
#include <cstddef>
#include <opcost/profiler/recording.hpp>
#include <opcost/report/json.hpp>
#include <string>

namespace opcost {

namespace detail {

/// This file reports the two limits apart, so one may be known without the other.
inline estimates separate_bounds(const any_op& operation, const device& target) {
  duration compute;
  for (const any_op& step : operation.steps()) {
    if (const maybe<flop_rate> peak = peak_for(step, target)) compute += step.cost().flops / *peak;
  }
  const duration memory =
      target.bandwidth ? operation.cost().traffic() / *target.bandwidth : duration{};
  return {bound{std::max(compute, memory), compute, memory}};
}

inline json ops_json_row(const totals& row) {
  const duration time = row.time.known;
  const bool timed = time > duration{};
  const auto share = [&](const partial_time& limit) {
    return timed ? std::min(1.0, limit.known / time) : 0.0;
  };
  return json::object()
      .set("is_exact_flop", row.work.exact)
      .set("total_flop_count", row.work.flops)
      .set("total_time_ms", time.ms())
      .set("total_io_bytes", row.work.traffic())
      .set("num", row.calls)
      .set("Tflops", timed ? (row.work.flops / time).tera() : 0.0)
      .set("mem_bound", share(row.memory_bound))
      .set("compute_bound", share(row.compute_bound));
}

}  // namespace detail

/// `ops.json` in the layout of xFormers' slow-ops profiler. Its readers expect numbers, so here
/// alone an unknown limit is 0 and a share of the time is capped at 1.
inline std::string to_ops_json(const recording& run) {
  const estimator bounds = [&](const any_op& operation) {
    return run.target ? detail::separate_bounds(operation, *run.target) : estimates{};
  };
  json rows = json::array();
  for (const totals& row : aggregate(run.records, bounds).by_module) {
    json parts = json::array();
    std::size_t last = 0;
    for (std::size_t dot = 0; (dot = row.name.find('.', last)) != std::string::npos; last = dot + 1)
      parts.push(row.name.substr(last, dot - last));
    rows.push(detail::ops_json_row(row)
                  .set("agg", "module")
                  .set("path", parts.push(row.name.substr(last)))
                  .set("name", row.name.substr(last))
                  .set("op", ""));
  }
  const auto name_in_file = [](const record& entry) {
    return detail::without_namespace(entry) + detail::product_suffix(entry.op);
  };
  for (const totals& row : detail::totals_named(run.records, bounds, name_in_file)) {
    rows.push(detail::ops_json_row(row)
                  .set("agg", "opname")
                  .set("path", detail::common_path_text(row))
                  .set("name", "")
                  .set("op", row.name));
  }
  return rows.dump();
}

}  // namespace opcost
