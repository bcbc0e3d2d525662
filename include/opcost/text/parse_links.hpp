#pragma once

#include <opcost/device/interconnect.hpp>
#include <opcost/text/device_fields.hpp>
#include <opcost/text/settings.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace opcost {

/// `25GB/s`, `400Gb/s` or `400Gbps`; a bare number is in bytes per second. Prefixes are decimal.
inline byte_rate parse_byte_rate(std::string_view text) {
  struct unit {
    std::string_view name;
    double bytes_per_second;
  };
  constexpr unit units[] = {{"TB/s", 1e12},   {"GB/s", 1e9},    {"MB/s", 1e6}, {"Tb/s", 1.25e11},
                            {"Gb/s", 1.25e8}, {"Gbps", 1.25e8}, {"", 1}};
  const std::string_view given = detail::trim(text);
  for (const auto& [name, factor] : units) {
    if (!given.ends_with(name)) continue;
    const auto number =
        detail::finite_real(detail::trim(given.substr(0, given.size() - name.size())));
    // A slower link than this is a figure in GB/s that has lost its unit.
    if (number && *number * factor >= 1e5 && *number * factor <= 1e30) return {*number * factor};
  }
  throw error(detail::in_quotes(text) + " is not a link's rate, such as 25GB/s or 400Gb/s");
}

/// `links` with the changes in `text`: `network_bandwidth=200Gb/s,domain_gpus=4`. The keys are a
/// profile's.
inline interconnect parse_links(std::string_view text, interconnect links = {}) {
  std::vector<const char*> keys;
  detail::fitting::for_each_link_field(
      links, [&keys](const char* key, const auto& /*field*/) { keys.push_back(key); });
  const std::vector<std::string_view> parts = detail::split(text, ",;");
  for (const setting& change : parse_settings({parts.begin(), parts.end()})) {
    const std::string_view chosen = keys[detail::index_of_name(change.key, keys)];
    const auto set = [&]<class Field>(const char* key, Field& field) {
      if (key != chosen) return;
      if constexpr (std::is_same_v<Field, maybe<byte_rate>>) {
        field = parse_byte_rate(change.value);
      } else {
        detail::fitting::set_field(field, change.value);
      }
    };
    detail::naming(chosen, [&] { detail::fitting::for_each_link_field(links, set); });
  }
  return links;
}

}  // namespace opcost
