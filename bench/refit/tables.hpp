#pragma once

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "study.hpp"

// The Markdown tables of docs/latency.md.

namespace refit {

inline constexpr std::array kinds{"gemm bf16",       "gemm f32",        "gemm f16",    "attention",
                                  "convolution f32", "convolution f16", "memory-bound"};

using selection = std::vector<const outcome*>;

inline selection select(const study& all, const std::function<bool(const outcome&)>& wanted) {
  selection found;
  for (const outcome& one : all.outcomes) {
    if (wanted(one)) found.push_back(&one);
  }
  return found;
}

inline double bound_us(const outcome& one) { return one.bound_us; }
inline double held_out_us(const outcome& one) { return one.held_out_us; }
inline double borrowed_us(const outcome& one) { return one.borrowed.time->us(); }

/// "median / 90th percentile" of the absolute error in percent.
inline std::string errors(const selection& rows, double (*estimate)(const outcome&)) {
  using opcost::detail::fitting::quantile;
  if (rows.empty()) return "";
  std::vector<double> off;
  for (const outcome* one : rows)
    off.push_back(100 * std::abs(estimate(*one) / one->measured_us - 1));
  return fmt::format("{:.1f} / {:.1f}", quantile(off, 0.5), quantile(off, 0.9));
}

inline std::string share(const selection& rows, bool (*holds)(const outcome*)) {
  const auto inside = static_cast<double>(std::count_if(rows.begin(), rows.end(), holds));
  return fmt::format("{:.0f}%", 100 * inside / static_cast<double>(rows.size()));
}

inline std::string pooled_table(const study& all) {
  std::string text =
      "| Family | Devices | Rows | Datasheet roofline | Model | Inside the range |\n"
      "| --- | ---: | ---: | ---: | ---: | ---: |\n";
  for (const char* kind : kinds) {
    const selection rows = select(all, [kind](const outcome& one) { return one.kind == kind; });
    if (rows.empty()) continue;
    std::set<std::string> devices;
    for (const outcome* one : rows) devices.insert(one->device);
    text += fmt::format("| {} | {} | {} | {} | **{}** | {} |\n", kind, devices.size(), rows.size(),
                        errors(rows, bound_us), errors(rows, held_out_us),
                        share(rows, [](const outcome* one) { return one->in_own_range; }));
  }
  return text;
}

/// The tables beyond the main ones. A sibling is another GPU of the same architecture.
inline std::string further_table(const study& all) {
  std::map<std::string, selection> by_table;
  for (const outcome& one : all.outcomes) {
    if (one.kind.empty()) by_table[one.table].push_back(&one);
  }
  std::string text =
      "| Table | Rows | Model | Inside the range | On an unseen sibling GPU |\n"
      "| --- | ---: | ---: | ---: | ---: |\n";
  for (const auto& [table, rows] : by_table) {
    selection on_sibling = rows;
    std::erase_if(on_sibling, [](const outcome* one) { return !one->from_sibling; });
    text += fmt::format("| `{}` | {} | **{}** | {} | {} |\n", table, rows.size(),
                        errors(rows, held_out_us),
                        share(rows, [](const outcome* one) { return one->in_own_range; }),
                        errors(on_sibling, borrowed_us));
  }
  return text;
}

inline constexpr std::array relations{"A sibling of the same architecture", "Another architecture",
                                      "Either card is power-limited (T4, L4, P4)"};

inline std::size_t relation_of(const outcome& one) {
  using opcost::detail::latency::is_power_limited;
  const opcost::device& target = opcost::device_named(one.device.c_str());
  const opcost::device& lender = opcost::device_named(one.borrowed.fitted_on.c_str());
  if (is_power_limited(target) || is_power_limited(lender)) return 2;
  return target.compute_capability == lender.compute_capability ? 0 : 1;
}

inline std::string borrowing_table(const study& all) {
  std::array<selection, relations.size()> groups;
  for (const outcome& one : all.outcomes) {
    if (!one.kind.empty()) groups.at(relation_of(one)).push_back(&one);
  }
  const auto in_range = [](const outcome* one) {
    return one->borrowed.low.us() <= one->measured_us &&
           one->measured_us <= one->borrowed.high.us();
  };
  std::string text =
      "| Borrowed from | Rows | Datasheet roofline | Model | Inside the range |\n"
      "| --- | ---: | ---: | ---: | ---: |\n";
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const selection& rows = groups.at(i);
    if (rows.empty()) continue;
    text += fmt::format("| {} | {} | {} | **{}** | {} |\n", relations.at(i), rows.size(),
                        errors(rows, bound_us), errors(rows, borrowed_us), share(rows, in_range));
  }
  return text;
}

}  // namespace refit
