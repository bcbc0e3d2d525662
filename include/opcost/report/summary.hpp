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

/// People see only the times of which `all` knows a part.
inline table_row totals_row(const totals& row, const totals& all, const std::string& name_heading) {
  const bool timed = all.time.any_known;
  const duration time = row.time.whole().value_or(duration{});
  const auto speed = [&](auto work) {
    return time > duration{} && row.work.exact ? std::optional{work / time} : std::nullopt;
  };
  return {
      {"name", name_heading, row.name, align::left},
      {"calls", "calls", row.calls},
      {"flops", "FLOPs", work_cell(row.work.flops, row.work)},
      {"bytes", "bytes", work_cell(row.work.traffic(), row.work)},
      {"exact", "", row.work.exact},
      {"time_us", heading_if(timed, "time"), time_cell(row.time)},
      {"flops_per_s", heading_if(timed, "FLOP/s"), speed(row.work.flops)},
      {"bytes_per_s", heading_if(timed, "bytes/s"), speed(row.work.traffic())},
      {"bound_us", heading_if(all.bound.any_known, "bound"), time_cell(row.bound)},
      {"predicted_us", heading_if(all.predicted.any_known, "predicted"), time_cell(row.predicted)},
      {"lost_us", heading_if(all.lost.any_known, "lost"), time_cell(row.lost)},
      {"limited_by", heading_if(all.bound.any_known, "limit"), row.limited_by(), align::left}};
}

inline totals sum_of(const std::vector<totals>& rows) {
  totals all;
  for (const totals& row : rows) all.add(row);
  return all;
}

}  // namespace detail

/// Rows of `by_op`, `by_shape` or `by_module`. People see only the times that some row knows.
inline table totals_table(const std::vector<totals>& rows, const std::string& name_heading) {
  const totals all = detail::sum_of(rows);
  return table_of(rows,
                  [&](const totals& row) { return detail::totals_row(row, all, name_heading); });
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
