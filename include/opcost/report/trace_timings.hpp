#pragma once

#include <algorithm>
#include <map>
#include <opcost/calibrate/timing_row.hpp>
#include <opcost/device/lookup.hpp>
#include <opcost/text/cells_of_op.hpp>
#include <opcost/text/op_from_cells.hpp>
#include <opcost/trace/summary.hpp>
#include <string>
#include <tuple>
#include <vector>

namespace opcost {

namespace detail {

/// A table holds only a descriptor's fields. They do not describe a call whose repeated elements or
/// side outputs change its traffic much, and its time would teach the model something false.
inline bool fits_a_timing_table(const any_op& operation) {
  if (!operation.cost().exact || operation.settings().empty()) return false;
  try {
    const cost restored = fitting::op_from_cells(fitting::cells_of_op(operation)).cost();
    const double ratio = restored.traffic().to_double() / operation.cost().traffic().to_double();
    return restored.flops == operation.cost().flops && ratio > 0.95 && ratio < 1.05;
  } catch (const error&) {
    return false;
  }
}

/// What the trace says of the device; `calibrate` estimates the limits that are missing.
inline device device_for_timings(const traced_rank& rank) {
  if (rank.clock == trace_clock::host) {
    const bool is_cpu = rank.target && rank.target->vendor == vendor::cpu;
    return is_cpu ? *rank.target : device{.id = "traced-cpu", .vendor = vendor::cpu};
  }
  if (rank.target) return *rank.target;
  const traced_device recorded = rank.recorded_on.value_or(traced_device{});
  device stated{.id = recorded.name.empty() ? "traced-gpu" : recorded.name.c_str()};
  if (find_device(stated.id.c_str()) != nullptr) stated.id << " (partition)";
  if (recorded.sm_count > 0 && recorded.sm_count < 1'000'000)
    stated.sm_count = static_cast<int>(*recorded.sm_count);
  if (recorded.memory_bytes > 0) stated.memory = bytes{*recorded.memory_bytes};
  return stated;
}

}  // namespace detail

/// The operators' times as `opcost calibrate` takes them: a row for each distinct operator on each
/// device, with its median time. Calls beside a collective have rows of their own.
inline timing_table trace_timings(const trace_summary& trace) {
  timing_table timings;
  std::map<std::tuple<std::string, std::string, bool>, std::vector<const traced_timing*>> alike;
  for (const traced_rank& rank : trace.ranks) {
    const device stated = detail::device_for_timings(rank);
    if (std::find(timings.devices.begin(), timings.devices.end(), stated) == timings.devices.end())
      timings.devices.push_back(stated);
    for (const traced_timing& one : rank.timings) {
      if (detail::fits_a_timing_table(one.op))
        alike[{stated.id.c_str(), one.op.description(), one.beside_collective}].push_back(&one);
    }
  }
  for (auto& [key, group] : alike) {
    std::sort(group.begin(), group.end(),
              [](const auto* a, const auto* b) { return a->time < b->time; });
    const duration median =
        (group[(group.size() - 1) / 2]->time + group[group.size() / 2]->time) / 2;
    timings.rows.push_back({.device = std::get<0>(key),
                            .source = traced_library,
                            .launch = launch_mode::none,
                            .cache = cache_state::cold,
                            .op = group.front()->op,
                            .time = median,
                            .beside_collective = std::get<2>(key)});
  }
  return timings;
}

}  // namespace opcost
