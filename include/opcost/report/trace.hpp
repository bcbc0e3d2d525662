#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <opcost/report/detail/trace_facts.hpp>
#include <opcost/report/detail/trace_tables.hpp>
#include <opcost/report/html.hpp>
#include <opcost/report/summary.hpp>
#include <opcost/trace/summary.hpp>
#include <opcost/workload/sort_rows.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost {

enum class trace_grouping : unsigned char { op, shape, module };

constexpr const char* name_of(trace_grouping grouping) {
  switch (grouping) {
    case trace_grouping::op: return "op";
    case trace_grouping::shape: return "shape";
    case trace_grouping::module: return "module";
  }
  return nullptr;
}

struct trace_view {
  trace_grouping by = trace_grouping::op;
  std::size_t rows = 10;  ///< The list of what has no cost gets half as many.
};

namespace detail {

/// Kernel names reach thousands of characters. `tail` bytes of the end are kept, which is where
/// related operators and modules differ.
inline std::string shortened(const std::string& name, std::size_t width, std::size_t tail = 0) {
  if (name.size() <= width) return name;
  const auto inside_letter = [&](std::size_t at) {
    return (static_cast<unsigned char>(name[at]) & 0xC0U) == 0x80;
  };
  std::size_t head_end = width - tail - 3;
  std::size_t tail_start = name.size() - tail;
  while (head_end > 0 && inside_letter(head_end)) --head_end;
  while (inside_letter(tail_start)) ++tail_start;
  return name.substr(0, head_end) + "..." + name.substr(tail_start);
}

/// A module includes its children, so the ranking shows only those that have none.
inline std::vector<totals> ranked_leaves(const std::vector<totals>& modules) {
  std::vector<totals> leaves;
  for (std::size_t i = 0; i < modules.size(); ++i) {
    if (i + 1 == modules.size() || !modules[i + 1].name.starts_with(modules[i].name + '.'))
      leaves.push_back(modules[i]);
  }
  sort_rows(leaves, [](const totals& a, const totals& b) {
    return std::pair{a.lost.known.seconds, a.time.known.seconds} >
           std::pair{b.lost.known.seconds, b.time.known.seconds};
  });
  return leaves;
}

inline const std::vector<totals>& rows_by(const summary& work, trace_grouping by) {
  return by == trace_grouping::op      ? work.by_op
         : by == trace_grouping::shape ? work.by_shape
                                       : work.by_module;
}

inline std::string ranking_text(const summary& work, const trace_view& view) {
  const bool modules = view.by == trace_grouping::module;
  std::vector<totals> rows = modules ? ranked_leaves(work.by_module) : rows_by(work, view.by);
  if (rows.empty())
    return modules ? "\nThe trace has no modules. Record with with_stack=True.\n" : "";
  for (totals& row : rows)
    row.name = view.by == trace_grouping::op ? shortened(row.name, 42, 24)
                                             : shortened(row.name, 72, modules ? 69 : 48);
  return "\n" + totals_table(rows, modules ? "module" : "operator").to_text(view.rows);
}

/// By operator where that is what lacks a cost, and otherwise by kernel.
inline std::string uncosted_text(const std::vector<uncosted_work>& uncosted,
                                 std::size_t most_rows) {
  std::map<std::pair<std::string, coverage_gap>, event_total> sums;
  for (const uncosted_work& entry : uncosted) {
    const bool by_kernel = entry.op.empty() || entry.gap == coverage_gap::graph_replay ||
                           entry.gap == coverage_gap::no_operator;
    if (entry.gap != coverage_gap::outside_recording)
      sums[{by_kernel ? entry.kernel : entry.op, entry.gap}].add(entry.total);
  }
  if (sums.empty()) return {};
  std::vector<std::pair<std::pair<std::string, coverage_gap>, event_total>> rows{sums.begin(),
                                                                                 sums.end()};
  sort_rows(rows, [](const auto& a, const auto& b) { return a.second.time > b.second.time; });
  table list;
  for (const auto& [key, total] : rows) {
    list.append({{"", "not costed", shortened(key.first, 64), align::left},
                 {"", "calls", total.calls},
                 {"", "time", total.time},
                 {"", "reason", key.second, align::left}});
  }
  return "\n" + list.to_text(most_rows);
}

}  // namespace detail

/// Every row of one grouping, as for CSV.
inline table trace_table(const trace_summary& trace, trace_grouping by = trace_grouping::op) {
  return totals_table(detail::rows_by(trace.work, by),
                      by == trace_grouping::module ? "module" : "operator");
}

/// The report for a terminal: one screen by default. It has the hints, but not the warnings.
inline std::string trace_text(const trace_summary& trace, const trace_view& view = {}) {
  std::string out = detail::trace_facts(trace).to_list();
  if (trace.ranks.size() > 1)
    out += "\n" + table_of(trace.ranks, detail::rank_row).to_text(view.rows);
  out += detail::ranking_text(trace.work, view);
  out += detail::uncosted_text(trace.uncosted, view.rows - view.rows / 2);
  if (!trace.hints.empty()) out += '\n';
  for (const std::string& hint : trace.hints) out += terminal_text(hint) + '\n';
  return out;
}

inline json trace_json(const trace_summary& trace) {
  const trace_figures& figures = trace.figures;
  const trace_timeline& time = figures.timeline;
  const traced_rank& slowest = trace.ranks.at(trace.slowest);
  const auto is_cut = [](const traced_rank& rank) { return rank.truncated; };
  return json::document()
      .set("device", detail::device_id(slowest))
      .set("device_name", detail::recorded_name(slowest))
      .set("clock", slowest.clock)
      .set("steps", figures.steps)
      .set("exact", trace.exact)
      .set("lower_bound", figures.lower_bound)
      .set("truncated", std::any_of(trace.ranks.begin(), trace.ranks.end(), is_cut))
      .set("mfu", figures.mfu())
      .set("hfu", figures.hfu())
      .set("window_us", time.window)
      .set("window", slowest.window_basis)
      .set("busy_us", time.busy)
      .set("idle_us", time.idle())
      .set("compute_us", time.compute)
      .set("communication_us", time.communication)
      .set("exposed_communication_us", time.exposed_communication)
      .set("kernels", figures.kernels.calls)
      .set("kernel_us", figures.kernels.time)
      .set("attributed_kernels", figures.attributed.calls)
      .set("attributed_us", figures.attributed.time)
      .set("costed_us", figures.costed.time)
      .set("collective_us", figures.collectives.time)
      .set("attributed_collective_us", figures.attributed_collectives)
      .set("kernels_without_launch", figures.without_launch.calls)
      .set("without_launch_us", figures.without_launch.time)
      .set("memcpy_memset", figures.transfers.calls)
      .set("memcpy_memset_us", figures.transfers.time)
      .set("flops_by_family", flops_by_family_json(trace.work))
      .set("matrix_flops", matrix_flops_json(trace.work))
      .set("slowest_rank", slowest.rank)
      .set("warnings", json::array_of(trace.warnings))
      .set("hints", json::array_of(trace.hints))
      .set("ranks", table_of(trace.ranks, detail::rank_row).to_json())
      .set("by_step", detail::steps_table(trace).to_json())
      .set("by_op", trace_table(trace, trace_grouping::op).to_json())
      .set("by_shape", trace_table(trace, trace_grouping::shape).to_json())
      .set("by_module", trace_table(trace, trace_grouping::module).to_json())
      .set("uncosted", table_of(trace.uncosted, detail::uncosted_row).to_json())
      .set("collectives", detail::named_totals_table(trace.collectives, "").to_json())
      .set("transfers", detail::named_totals_table(trace.transfers, "").to_json());
}

inline html_page trace_page(const trace_summary& trace) {
  const std::string& file = trace.ranks.at(0).file;
  const bool several = trace.ranks.size() > 1;
  html_page page{.title = several ? fmt::format("Trace of {} ranks", trace.ranks.size())
                                  : "Trace " + file.substr(file.rfind('/') + 1),
                 .facts = detail::trace_facts(trace),
                 .notes = trace.warnings,
                 .work = trace.work,
                 .target = trace.ranks.at(trace.slowest).target};
  page.notes.insert(page.notes.end(), trace.hints.begin(), trace.hints.end());
  page.tables = {
      {"Not costed", table_of(trace.uncosted, detail::uncosted_row)},
      {"Ranks", several ? table_of(trace.ranks, detail::rank_row) : table{}},
      {"Steps", detail::steps_table(trace), "Kernels belong to the step that launched them."},
      {"Collectives", detail::named_totals_table(trace.collectives, "kernel")},
      {"Copies and fills", detail::named_totals_table(trace.transfers, "kind")}};
  return page;
}

}  // namespace opcost
