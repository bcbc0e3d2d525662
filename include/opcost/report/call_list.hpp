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
    table_row entries = row.entries();
    for (table_entry& entry : entries) shorten(entry);
    entries.front().value.text = call.name;
    rows_.append(std::move(entries));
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
  /// One line per call has room for few figures, and none for what follows a figure.
  static void shorten(table_entry& entry) {
    static const std::map<std::string, std::string> headings{
        {"op", "call"},     {"label", "as"},       {"flops", "FLOPs"},           {"bytes", "bytes"},
        {"exact", "exact"}, {"bound_us", "bound"}, {"predicted_us", "predicted"}};
    entry.heading = headings.contains(entry.key) ? headings.at(entry.key) : "";
    entry.align = entry.key == "op" || entry.key == "label" ? align::left : align::right;
    std::string& text = entry.value.text;
    text = text.substr(0, std::min(text.find("  ("), text.find(": ")));
  }

  table rows_;
  aggregator sum_;
  std::set<std::pair<std::string, std::string>> estimates_;
};

}  // namespace opcost
