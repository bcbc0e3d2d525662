#pragma once

#include <opcost/latency/predict.hpp>
#include <opcost/measure/measure.hpp>
#include <opcost/measure/output_check.hpp>
#include <opcost/report/table.hpp>
#include <opcost/text/strings.hpp>
#include <opcost/workload/any_op.hpp>
#include <optional>
#include <string>
#include <vector>

namespace opcost {

// The answers about one operator, as columns of a one-row table: its cost, then as far as they are
// known its bound, its prediction and its measurement.

namespace detail {

/// People get the exact figure too, where rounding has hidden it.
template <class Unit>
cell exact_cell(amount<Unit> work) {
  const std::string digits = to_text(work.value).c_str();
  return {work, digits.size() > 3 ? readable(work) + "  (" + digits + ")" : readable(work)};
}

inline cell outputs_cell(const output_list& outputs) {
  std::vector<std::string> texts;
  for (const maybe<shape>& output : outputs) texts.push_back(text_for_people(output));
  return {json::array_of(outputs), texts.empty() ? "-" : join(texts)};
}

inline std::string plan_text(const prediction& estimate) {
  std::string text = estimate.algorithm;
  if (estimate.tile_m > 0) text += fmt::format(", {}x{} tiles", estimate.tile_m, estimate.tile_n);
  if (estimate.split > 1) text += fmt::format(", split {} ways", estimate.split);
  if (estimate.waves > 0) text += fmt::format(", {:.1f} waves", estimate.waves);
  return text;
}

inline std::string basis_text(const prediction& estimate) {
  if (estimate.fitted_on.empty()) return "starting values; nothing like it was measured";
  std::string text = estimate.borrowed ? "borrowed from " : "fitted on ";
  text += estimate.fitted_on.c_str();
  // A collective's constants serve every type.
  if (estimate.link == duration{})
    text += fmt::format(" in {}", to_text(estimate.fitted_type).c_str());
  if (!estimate.library.empty()) text += fmt::format(", for {}", estimate.library.c_str());
  return text;
}

/// The columns are there without a state too, so that CSV has the same ones on every backend.
inline void add_device_state(table& row, const std::optional<device_state>& reported) {
  const device_state state = reported.value_or(device_state{});
  const auto add_reading = [&](const char* key, const char* heading, const maybe<double>& value,
                               const char* unit) {
    row.add({key, heading_if(value.has_value(), heading)},
            {value, fmt::format("{:.0f} {}", value.value_or(0), unit)});
  };
  const auto add_count = [&](const char* key, const char* heading, std::size_t number) {
    row.add({key, heading_if(number > 0, heading)}, reported ? json(number) : json());
  };
  add_reading("sm_clock_mhz", "  SM clock", state.sm_clock_mhz, "MHz");
  add_reading("memory_clock_mhz", "  memory clock", state.memory_clock_mhz, "MHz");
  add_reading("power_w", "  power", state.power_w, "W");
  add_reading("temperature_c", "  temperature", state.temperature_c, "C");
  row.add({"throttled_by", heading_if(!state.throttled_by.empty(), "  throttled by")},
          unless_empty(state.throttled_by));
  add_count("discarded_samples", "  discarded samples", state.discarded_samples);
  add_count("other_processes", "  other processes", state.other_processes);
}

}  // namespace detail

/// `name` is what the caller knows the operator as; by default the descriptor's name.
inline table cost_report(const any_op& operation, const std::string& name = {}) {
  using detail::exact_cell;
  using detail::heading_if;
  const cost work = operation.cost();
  const maybe<macs> multiply_adds = macs_of(operation);
  const maybe<double> intensity = work.intensity();
  table row;
  row.add({"op", ""}, name.empty() ? operation.name() : name)
      .add({"label", "operator"}, operation.label())
      .add({"family", ""}, operation.family())
      .add({"dtype", "type"}, operation.compute_type())
      .add({"output_dims", "output"}, detail::outputs_cell(operation.outputs()))
      .add({"flops", "FLOPs"}, exact_cell(work.flops))
      .add({"macs", heading_if(multiply_adds.has_value(), "MACs")}, multiply_adds)
      .add({"vector_flops", heading_if(work.vector_flops != flops{}, "vector FLOPs")},
           work.vector_flops)
      .add({"bytes", "bytes"}, exact_cell(work.traffic()))
      .add({"bytes_read", "  read"}, work.read)
      .add({"bytes_written", "  written"}, work.written)
      .add({"algorithmic_bytes", heading_if(work.intermediate != bytes{}, "  if unfused")},
           work.algorithmic_traffic())
      .add({"intensity", "intensity"},
           {intensity, intensity ? detail::three_digits(*intensity) + " FLOP/B" : "-"})
      .add({"exact", heading_if(!work.exact, "exact")}, work.exact);
  return row;
}

inline void add_bound(table& row, const any_op& operation, const device& target) {
  const maybe<bound> floor = roofline(operation, target);
  const std::string why_not = why_no_bound(operation, target).c_str();
  const std::string text =
      floor ? fmt::format("{}  (limited by {})", readable(floor->time), name_of(floor->limited_by))
            : "unknown: " + why_not;
  row.add({"device", "device"}, target.id)
      .add({"bound_us", "lower bound"}, {floor ? json(floor->time) : json(), text})
      .add({"limited_by", ""}, floor ? std::optional{floor->limited_by} : std::nullopt)
      .add({"no_bound_reason", ""}, detail::unless_empty(why_not));
}

inline void add_prediction(table& row, const prediction& estimate) {
  const bool known = estimate.time.has_value();
  const bool works = known && *estimate.time > duration{};
  const auto when_known = [&](const auto& value) { return known ? json(value) : json(); };
  const auto when_positive = [](auto value) { return value > 0 ? json(value) : json(); };
  const json details = json::object()
                           .set("low_us", estimate.low)
                           .set("high_us", estimate.high)
                           .set("launch_us", estimate.launch)
                           .set("startup_us", estimate.startup)
                           .set("compute_us", estimate.compute)
                           .set("memory_us", estimate.memory)
                           .set("link_us", estimate.link)
                           .set("throttle", estimate.throttle)
                           .set("limited_by", estimate.limited_by)
                           .set("algorithm", estimate.algorithm)
                           .set("tile_m", when_positive(estimate.tile_m))
                           .set("tile_n", when_positive(estimate.tile_n))
                           .set("split", when_positive(estimate.split))
                           .set("waves", when_positive(estimate.waves))
                           .set("fitted_on", detail::unless_empty(estimate.fitted_on.c_str()));
  std::string text =
      known ? readable(*estimate.time) : std::string{"unknown: "} + estimate.reason.c_str();
  if (works)
    text += fmt::format("  (likely {} to {})", readable(estimate.low), readable(estimate.high));
  std::string parts = fmt::format("launch {}, start-up {}, compute {}, memory {}",
                                  readable(estimate.launch), readable(estimate.startup),
                                  readable(estimate.compute), readable(estimate.memory));
  if (estimate.link > duration{}) parts += ", link " + readable(estimate.link);
  const std::string caveat = estimate.caveat != nullptr ? estimate.caveat : "";
  row.add({"predicted_us", "predicted"}, {estimate.time, text})
      .add({"prediction", detail::heading_if(works, "  parts")}, {when_known(details), parts})
      .add({"", detail::heading_if(works, "  assuming")}, detail::plan_text(estimate))
      .add({"borrowed", detail::heading_if(works, "  constants")},
           {when_known(estimate.borrowed), detail::basis_text(estimate)})
      .add({"caveat", detail::heading_if(!caveat.empty(), "  caveat")},
           detail::unless_empty(caveat))
      .add({"no_prediction_reason", ""}, detail::unless_empty(estimate.reason.c_str()));
}

/// The link bytes, and their rate over `time`, which nccl-tests calls `busbw`.
inline void add_link_traffic(table& row, const any_op& operation, const maybe<duration>& time) {
  const bytes sent = link_bytes_of(operation);
  const bool known = sent != bytes{} && time && *time > duration{};
  row.add({"link_bytes", detail::heading_if(sent != bytes{}, "link bytes")},
          detail::exact_cell(sent))
      .add({"bus_bytes_per_s", detail::heading_if(known, "bus bandwidth")},
           known ? std::optional{sent / *time} : std::nullopt);
}

/// `floor` is the bound on the device that ran it, if that is known.
inline void add_measurement(table& row, const any_op& operation, const measurement& result,
                            const maybe<bound>& floor) {
  const timing& time = result.time;
  const bool ran = time.median > duration{};
  const auto speed = [&](auto work) {
    return ran ? std::optional{work / time.median} : std::nullopt;
  };
  const plausibility verdict = plausibility_of(time.median, floor, result.fewer_flops);
  json provenance = json::object();
  std::vector<std::string> versions;
  for (const setting& fact : result.provenance) {
    provenance.set(fact.key, fact.value);
    versions.push_back(fact.key + " " + fact.value);
  }
  const std::string summary = fmt::format(
      "{}  (spread {}, {} samples, {} cache)", readable(time.median),
      readable_percent(time.relative_spread), time.samples, time.cold_cache ? "cold" : "hot");
  row.add({"measured_us", "measured"}, {time.median, ran ? summary : "0"})
      .add({"spread", ""}, time.relative_spread)
      .add({"samples", ""}, time.samples)
      .add({"calls_per_sample", ""}, time.calls_per_sample)
      .add({"mean_us", "  mean"}, time.mean)
      .add({"min_us", "  minimum"}, time.min)
      .add({"p10_us", "  10th percentile"}, time.p10)
      .add({"p90_us", "  90th percentile"}, time.p90)
      .add({"drift", ""}, time.drift)
      .add({"flops_per_s", "  compute rate"}, speed(operation.cost().flops))
      .add({"bytes_per_s", "  memory rate"}, speed(operation.cost().traffic()))
      .add({"roofline_share", detail::heading_if(floor.has_value(), "  of roofline")},
           percent_cell(floor && ran ? std::optional{floor->time / time.median} : std::nullopt))
      .add({"plausibility", detail::heading_if(verdict > plausibility::plausible, "  flagged")},
           verdict)
      .add({"backend", "backend"}, result.backend)
      .add({"kernel", "  kernel"}, result.kernel)
      .add({"tf32", detail::heading_if(result.tf32, "  TF32")}, result.tf32)
      .add({"fewer_flops", detail::heading_if(result.fewer_flops, "  Winograd or FFT")},
           result.fewer_flops)
      .add({"cache", ""}, time.cold_cache ? "cold" : "hot")
      .add({"timer", "  timer"}, detail::unless_empty(time.timer))
      .add({"provenance", "  on"}, {provenance, detail::join(versions)})
      .add({"warnings", ""}, json::array_of(time.warnings));
  detail::add_device_state(row, time.state);
}

inline void add_check(table& row, const output_check& outcome) {
  row.add({"check_passed", "output check"},
          {outcome.passed(),
           fmt::format("{}  (error {:.1e}, tolerance {:.1e})",
                       outcome.passed() ? "passed" : "FAILED", outcome.error, outcome.tolerance)})
      .add({"check_error", ""}, outcome.error);
}

/// A one-row table in any format: a list for people, a JSON document, or a header and a line.
inline std::string render_row(const table& row, output_format format) {
  if (format == output_format::json) return json::document().merge(row.row_json(0)).dump();
  return format == output_format::csv ? row.to_csv() : row.to_list();
}

}  // namespace opcost
