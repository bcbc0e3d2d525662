#pragma once

#include <map>
#include <opcost/report/operator.hpp>
#include <opcost/report/summary.hpp>
#include <opcost/workload/aggregate.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace opcost {

/// Many operators' one-row reports as one, in input order and with their total.
class call_list {
 public:
  /// `why_inexact` is empty for an exact cost.
  void add(table row, const record& call, const std::string& why_inexact) {
    row.add({"inexact_reason", ""}, detail::unless_empty(why_inexact));
    if (rows_.rows().empty()) rows_ = table{with_short_headings(row.columns())};
    std::vector<cell> cells = row.rows().front();
    // One line per call has no room for what a single operator's report adds after a figure.
    for (cell& entry : cells)
      entry.text = entry.text.substr(0, std::min(entry.text.find("  ("), entry.text.find(": ")));
    cells.front().text = call.name;
    rows_.add_row(std::move(cells));
    sum_.add(call);
    if (!why_inexact.empty()) estimates_.emplace(call.name, why_inexact);
  }

  std::string render(output_format format) const {
    if (format == output_format::csv) return rows_.to_csv();
    const summary all = sum_.result();
    const cost& work = all.total.work;
    if (format == output_format::json) {
      return json::document()
          .set("flops", work.flops)
          .set("bytes", work.traffic())
          .set("exact", work.exact)
          .set("flops_by_family", flops_by_family_json(all))
          .set("inexact", json::array_of(all.inexact))
          .set("calls", rows_.to_json())
          .dump();
    }
    std::string text =
        rows_.to_text() + fmt::format("\n{} calls: {}{}, {}\n", all.total.calls,
                                      work.exact ? "" : "about ", readable(work.flops),
                                      readable(work.traffic()));
    for (const auto& [name, reason] : estimates_)
      text += terminal_text(fmt::format("Estimated: {}: {}", name, reason)) + '\n';
    return text;
  }

 private:
  static std::vector<column> with_short_headings(std::vector<column> columns) {
    const std::map<std::string, column> shown{
        {"op", {"", "call", align::left}},  {"label", {"", "as", align::left}},
        {"flops", {"", "FLOPs"}},           {"bytes", {"", "bytes"}},
        {"exact", {"", "exact"}},           {"bound_us", {"", "bound"}},
        {"predicted_us", {"", "predicted"}}};
    for (column& entry : columns) {
      const auto found = shown.find(entry.key);
      entry = found == shown.end() ? column{entry.key, ""}
                                   : column{entry.key, found->second.heading, found->second.align};
    }
    return columns;
  }

  table rows_;
  aggregator sum_;
  std::set<std::pair<std::string, std::string>> estimates_;
};

}  // namespace opcost
