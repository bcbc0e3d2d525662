#pragma once

#include <opcost/report/transformer.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace opcost {

namespace detail {

inline json transformer_totals_json(const transformer_cost& costed,
                                    const std::optional<step_utilization>& measured) {
  return transformer_facts(costed, measured)
      .row_json(0)
      .set("flops_by_family", flops_by_family_json(costed.work))
      .set("matrix_flops", matrix_flops_json(costed.work));
}

/// As `totals_table` gives it, without holding thousands of rows as a table first.
inline json modules_json(const summary& work) {
  json list = json::array();
  for (const totals& module : work.by_module) {
    json row = json::object();
    for (table_entry& entry : totals_row(module, work.total, ""))
      row.set(std::move(entry.key), std::move(entry.value.value));
    list.push(std::move(row));
  }
  return std::move(list).one_item_a_line();
}

}  // namespace detail

/// The text of a JSON document: the members of `document`, then the run with its breakdowns.
inline std::string transformer_json(const transformer_cost& costed,
                                    const std::optional<step_utilization>& measured = {},
                                    json document = json::document()) {
  return document.merge(detail::transformer_totals_json(costed, measured))
      .set("peak_module", costed.peak.peak_module)
      .set("peak_pass", name_of(costed.peak.peak_pass))
      .set("memory_at_peak", memory_at_peak(costed.peak).to_json())
      .set("by_layer", transformer_layers(costed).to_json())
      .set("by_op", totals_table(costed.work.by_op, "").to_json())
      .set("by_module", detail::modules_json(costed.work))
      .dump();
}

/// The same with `runs`, which have their totals but no breakdowns.
inline std::string transformer_json(const std::vector<transformer_cost>& runs,
                                    json document = json::document()) {
  json list = json::array();
  for (const transformer_cost& run : runs) list.push(detail::transformer_totals_json(run, {}));
  return document.set("runs", std::move(list)).dump();
}

}  // namespace opcost
