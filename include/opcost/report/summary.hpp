#pragma once

#include <cstddef>
#include <opcost/report/table.hpp>
#include <opcost/workload/aggregate.hpp>
#include <string>
#include <vector>

namespace opcost {

namespace detail {

/// Programs get a time only if all of it is known. People also see a known part, marked `>`.
inline cell time_cell(const partial_time& time) {
  if (time.whole() || !time.any_known) return time.whole();
  return {json{}, ">" + readable(time.known)};
}

/// An estimate is marked `~`. One of nothing at all stands for work that could not be costed.
template <class Unit>
cell work_cell(amount<Unit> part, const cost& whole) {
  if (whole == cost{.exact = false}) return maybe<amount<Unit>>{};
  return {part, (whole.exact ? "" : "~") + readable(part)};
}

}  // namespace detail

/// Rows of `by_op`, `by_shape` or `by_module`. People see only the times that some row knows.
inline table totals_table(const std::vector<totals>& rows, const std::string& name_heading) {
  totals all;
  for (const totals& row : rows) all.add(row);
  const auto shown = [](const partial_time& time, const char* heading) {
    return time.any_known ? heading : "";
  };
  table result{{{"name", name_heading, align::left},
                {"calls", "calls"},
                {"flops", "FLOPs"},
                {"bytes", "bytes"},
                {"exact", ""},
                {"time_us", shown(all.time, "time")},
                {"flops_per_s", shown(all.time, "FLOP/s")},
                {"bytes_per_s", shown(all.time, "bytes/s")},
                {"bound_us", shown(all.bound, "bound")},
                {"predicted_us", shown(all.predicted, "predicted")},
                {"lost_us", shown(all.lost, "lost")},
                {"limited_by", shown(all.bound, "limit"), align::left}}};
  for (const totals& row : rows) {
    const duration time = row.time.whole().value_or(duration{});
    const auto speed = [&](auto work) {
      return time > duration{} && row.work.exact ? std::optional{work / time} : std::nullopt;
    };
    result.add_row({row.name, row.calls, detail::work_cell(row.work.flops, row.work),
                    detail::work_cell(row.work.traffic(), row.work), row.work.exact,
                    detail::time_cell(row.time), speed(row.work.flops), speed(row.work.traffic()),
                    detail::time_cell(row.bound), detail::time_cell(row.predicted),
                    detail::time_cell(row.lost), row.limited_by()});
  }
  return result;
}

/// The three contraction families are always there, with 0 if they did not occur.
inline json flops_by_family_json(const summary& all) {
  std::map<family, flops> families = all.flops_by_family;
  for (const family kind : {family::matmul, family::convolution, family::attention})
    families.try_emplace(kind);
  json object = json::object();
  for (const auto& [kind, work] : families) object.set(name_of(kind), work);
  return object;
}

/// `{"forward": {"bf16": N}, "backward": {...}, "recompute": {...}}`
inline json matrix_flops_json(const summary& all) {
  json object = json::object();
  for (const phase pass : {phase::forward, phase::backward, phase::recompute}) {
    json types = json::object();
    if (const auto found = all.matrix_flops.find(pass); found != all.matrix_flops.end()) {
      for (const auto& [type, work] : found->second) types.set(name_of(type), work);
    }
    object.set(name_of(pass), types);
  }
  return object;
}

}  // namespace opcost
