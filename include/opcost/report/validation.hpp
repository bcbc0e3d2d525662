#pragma once

#include <fmt/format.h>
#include <opcost/calibrate/score.hpp>
#include <opcost/measure/measure.hpp>
#include <opcost/report/table.hpp>
#include <optional>
#include <span>
#include <string>

namespace opcost {

namespace detail {

inline cell fraction_cell(const maybe<double>& fraction) {
  return percent_cell(fraction ? std::optional{*fraction} : std::nullopt);
}

/// What a reader should know before trusting the row.
inline std::string remark_on(const scored_row& scored, plausibility verdict) {
  if (!scored.predicted.time) return scored.predicted.reason.c_str();
  if (verdict != plausibility::plausible && verdict != plausibility::unknown)
    return name_of(verdict);
  return scored.predicted.borrowed ? "borrowed" : "";
}

}  // namespace detail

/// A row per timing. People see the layer's name if the rows have names, otherwise the device.
inline table validation_table(std::span<const scored_row> rows) {
  const bool named = !rows.empty() && !rows.front().name.empty();
  table result{{{"name", named ? "layer" : "", align::left},
                {"device", named ? "" : "device", align::left},
                {"family", ""},
                {"op", ""},
                {"label", "operator", align::left},
                {"dtype", named ? "" : "type", align::left},
                {"launch", ""},
                {"cache", ""},
                {"flops", "FLOPs"},
                {"bytes", "bytes"},
                {"bound_us", "bound"},
                {"predicted_us", "estimate"},
                {"low_us", ""},
                {"high_us", ""},
                {"measured_us", "measured"},
                {"error", "error"},
                {"borrowed", ""},
                {"plausibility", ""},
                {"remark", " ", align::left}}};
  const auto text_or_null = [](const std::string& text) {
    return cell{text.empty() ? json() : json(text), text};
  };
  for (const scored_row& scored : rows) {
    const timing_row& row = scored.row;
    const prediction& estimate = scored.predicted;
    const auto if_predicted = [&estimate](auto value) {
      return estimate.time ? std::optional{value} : std::nullopt;
    };
    // A table does not say which algorithm ran, so the model's choice stands in.
    const plausibility verdict =
        plausibility_of(row.time, scored.bound, scored.fewer_flops || estimate.fewer_flops);
    const maybe<double> off = scored.error();
    result.add_row({text_or_null(scored.name), row.device, row.op.family(),
                    std::string{row.op.name()}, row.op.label(), row.op.compute_type(), row.launch,
                    row.cache, row.op.cost().flops, row.op.cost().traffic(),
                    scored.bound ? std::optional{scored.bound->time} : std::nullopt, estimate.time,
                    if_predicted(estimate.low), if_predicted(estimate.high), row.time,
                    cell{off, off ? fmt::format("{:+.1f}%", 100 * *off) : "-"},
                    if_predicted(estimate.borrowed), verdict,
                    text_or_null(detail::remark_on(scored, verdict))});
  }
  return result;
}

inline table errors_table(std::span<const family_errors> groups) {
  table result{{{"device", "device", align::left},
                {"family", "family", align::left},
                {"timings", "timings"},
                {"predicted", "predicted"},
                {"median_error", "median error"},
                {"p90_error", "90th percentile"},
                {"in_range", "inside the range"}}};
  for (const family_errors& group : groups) {
    const error_summary& errors = group.errors;
    result.add_row({group.device, group.family, errors.rows, errors.predicted,
                    detail::fraction_cell(errors.median), detail::fraction_cell(errors.p90),
                    detail::fraction_cell(errors.in_range)});
  }
  return result;
}

/// `median error 6.1%, 90th percentile 19.0%, over 27 timings`.
inline std::string errors_text(const error_summary& errors) {
  if (!errors.median) return "no timing has an estimate";
  std::string text = fmt::format("median error {}, 90th percentile {}, over {} timings",
                                 readable_percent(*errors.median), readable_percent(*errors.p90),
                                 errors.predicted);
  if (errors.predicted < errors.rows)
    text += fmt::format("; {} more have no estimate", errors.rows - errors.predicted);
  return text;
}

}  // namespace opcost
