#pragma once

#include <fmt/format.h>
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <opcost/profiler/recording.hpp>
#include <opcost/report/html.hpp>
#include <opcost/report/summary.hpp>
#include <opcost/report/table.hpp>
#include <opcost/text/strings.hpp>
#include <opcost/workload/sort_rows.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost {

namespace detail {

inline table recording_facts(const recording& run, const summary& all) {
  table facts;
  if (run.target) facts.add({"device", "device"}, run.target->id);
  facts.add({"clock", "clock"}, run.clock);
  if (run.steps > 0) facts.add({"steps", "steps"}, run.steps);
  facts.add({"calls", "calls"}, all.total.calls);
  facts.add({"flops", "FLOPs"}, work_cell(all.total.work.flops, all.total.work));
  facts.add({"elapsed_us", "elapsed"}, run.elapsed);
  facts.add({"time_us", "in operators"}, time_cell(all.total.time));
  if (all.total.bound.any_known) facts.add({"bound_us", "bound"}, time_cell(all.total.bound));
  return facts;
}

/// Adds `heading: a (3 ms), b (1 ms)` for the rows that `wanted` picks, the slowest first, and only
/// counts those past `most`.
template <class Wanted>
void note_rows(std::vector<std::string>& notes, const std::string& heading,
               std::vector<totals> rows, Wanted wanted, std::size_t most = SIZE_MAX) {
  std::erase_if(rows, [&](const totals& row) { return !wanted(row); });
  if (rows.empty()) return;
  detail::sort_rows(rows,
                    [](const totals& a, const totals& b) { return a.time.known > b.time.known; });
  std::vector<std::string> parts;
  parts.reserve(rows.size());
  for (std::size_t i = 0; i < std::min(rows.size(), most); ++i)
    parts.push_back(fmt::format("{} ({})", rows[i].name, readable(rows[i].time.known)));
  if (rows.size() > most) parts.push_back(fmt::format("and {} more", rows.size() - most));
  notes.push_back(heading + ": " + join(parts));
}

inline std::vector<std::string> recording_notes(const recording& run, const summary& all) {
  std::vector<std::string> notes = run.notes;
  if (run.records.empty()) notes.emplace_back("no operator was recorded");
  if (!run.records.empty() && !run.target)
    notes.emplace_back("ranked by time; give the profiler a target device to rank by time lost");
  // Neither kind has a known loss, so the ranking would hide a slow one.
  note_rows(notes, "cost only estimated (~)", all.by_op,
            [](const totals& row) { return !row.work.exact; });
  if (!run.target) return notes;
  note_rows(notes,
            fmt::format("no bound, as {} lacks the peak or bandwidth", run.target->id.c_str()),
            all.by_op, [](const totals& row) { return !row.bound.all_known; });
  // By shape, since a slow one would hide a fast one in their sum. An estimate proves nothing.
  const auto beats = [](const totals& row, const partial_time& floor) {
    return row.work.exact && row.time.all_known && row.time.known < floor.known;
  };
  const auto cached = [&](const totals& row) {
    return beats(row, row.bound) && !beats(row, row.compute_bound);
  };
  const auto impossible = [&](const totals& row) { return beats(row, row.compute_bound); };
  constexpr std::size_t most_shapes = 8;
  note_rows(notes, "faster than memory allows, so its data was in a cache", all.by_shape, cached,
            most_shapes);
  note_rows(notes, "faster than the peak allows; check the target, the type and the clock",
            all.by_shape, impossible, most_shapes);
  return notes;
}

}  // namespace detail

/// Operators by shape, ranked, with their most common paths; for `to_json` and `to_csv`.
inline table operator_table(const summary& all) {
  const totals sum = detail::sum_of(all.by_shape);
  return table_of(all.by_shape, [&](const totals& shape) {
    const std::string path = detail::common_path_text(shape);
    table_row row = detail::totals_row(shape, sum, "operator");
    row.push_back({"path",
                   detail::heading_if(!all.by_module.empty(), "most common path"),
                   {path, shape.common_path.empty() ? "-" : path},
                   align::left});
    return row;
  });
}

/// For a terminal: the totals, the worst `most_rows` operators, and as many modules.
inline std::string to_text(const recording& run, std::size_t most_rows = 25) {
  const summary all = summarize(run);
  std::string out = detail::recording_facts(run, all).to_list();
  if (!all.by_shape.empty()) out += '\n' + operator_table(all).to_text(most_rows);
  if (!all.by_module.empty()) {
    std::vector<totals> modules = all.by_module;
    detail::sort_rows(modules, [](const totals& a, const totals& b) {
      return a.lost.known != b.lost.known ? a.lost.known > b.lost.known
                                          : a.time.known > b.time.known;
    });
    out += '\n' + totals_table(modules, "module").to_text(most_rows);
  }
  const std::vector<std::string> notes = detail::recording_notes(run, all);
  if (!notes.empty()) out += '\n';
  for (const std::string& note : notes) out += "note: " + terminal_text(note) + '\n';
  return out;
}

/// One self-contained page, with a roofline plot and sortable tables.
inline std::string to_html(const recording& run, const std::string& title = "opcost profile") {
  const summary all = summarize(run);
  return to_html(html_page{.title = title,
                           .facts = detail::recording_facts(run, all),
                           .notes = detail::recording_notes(run, all),
                           .work = all,
                           .target = run.target});
}

}  // namespace opcost
