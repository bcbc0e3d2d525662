#pragma once

#include <opcost/device/device.hpp>
#include <opcost/report/table.hpp>
#include <opcost/text/parse.hpp>
#include <optional>
#include <span>
#include <string>

namespace opcost {

namespace detail {

/// In TFLOP/s and without the unit, to keep a row of ten peaks on one line.
inline cell tera_cell(const maybe<flop_rate>& peak) {
  return {peak, peak ? three_digits(peak->tera()) : "-"};
}

}  // namespace detail

/// A row per device. Programs get rates per second and sizes in bytes.
inline table devices_table(std::span<const device> devices) {
  std::vector<column> columns{{"id", "id", align::left},     {"vendor", ""},
                              {"arch", "arch", align::left}, {"compute_capability", ""},
                              {"sm_count", "SMs"},           {"boost_clock_mhz", ""},
                              {"tensor_clock_mhz", ""}};
  const peak_rates none;
  peak_rates::fields(
      [&](const std::string& key, const maybe<flop_rate>& /*peak*/) {
        columns.push_back({key, key.find('_') == std::string::npos ? key : ""});
      },
      none);
  columns.insert(columns.end(), {{"mem_bandwidth", "bandwidth"},
                                 {"mem_bytes", "memory"},
                                 {"l2_bytes", "cache"},
                                 {"driver_names", ""},
                                 {"source", ""}});
  table result{columns};
  for (const device& entry : devices) {
    const auto known = [](const auto& text) {
      return text.empty() ? std::nullopt : std::optional{text};
    };
    std::vector<cell> row{entry.id,
                          entry.vendor,
                          known(entry.arch),
                          known(entry.compute_capability),
                          entry.sm_count,
                          entry.boost_clock_mhz,
                          entry.tensor_clock_mhz};
    peak_rates::fields(
        [&](const char* /*key*/, const maybe<flop_rate>& peak) {
          row.push_back(detail::tera_cell(peak));
        },
        entry.peaks);
    json names = json::array();
    for (const std::string_view name : detail::split(entry.driver_names.c_str(), "|")) {
      if (!name.empty()) names.push(std::string{name});
    }
    row.insert(row.end(), {entry.bandwidth, detail::capacity_cell(entry.memory),
                           detail::capacity_cell(entry.cache), names, known(entry.source)});
    result.add_row(std::move(row));
  }
  return result;
}

/// One line for people: `f32 98.1 GFLOP/s, memory 11.2 GB/s, cache 35.8 MiB`.
inline std::string limits_text(const device& target) {
  std::vector<std::string> parts;
  peak_rates::fields(
      [&](const std::string& key, const maybe<flop_rate>& peak) {
        if (peak) parts.push_back(key + " " + readable(*peak));
      },
      target.peaks);
  if (target.bandwidth) parts.push_back("memory " + readable(*target.bandwidth));
  if (target.cache) parts.push_back("cache " + readable_capacity(*target.cache));
  return detail::join(parts);
}

}  // namespace opcost
