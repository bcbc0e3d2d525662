#pragma once

#include <array>
#include <charconv>
#include <opcost/device/device.hpp>
#include <opcost/text/parse.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

// A device's fields, listed once for profiles and for timing tables.

namespace opcost::detail::fitting {

template <class Links>
void for_each_link_field(Links& links, auto&& visit) {
  visit("link", links.name);
  visit("link_topology", links.topology);
  visit("link_bandwidth", links.bandwidth);
  visit("domain_gpus", links.domain_gpus);
  visit("network_bandwidth", links.network);
  visit("pair_bandwidth", links.pair);
}

/// The keys are those of `opcost devices`; `visit_peak` gets the members of `peaks`.
template <class Device>
void for_each_field(Device& target, auto&& visit, auto&& visit_peak) {
  visit("id", target.id);
  visit("vendor", target.vendor);
  visit("arch", target.arch);
  visit("compute_capability", target.compute_capability);
  visit("sm_count", target.sm_count);
  visit("boost_clock_mhz", target.boost_clock_mhz);
  visit("tensor_clock_mhz", target.tensor_clock_mhz);
  peak_rates::fields(visit_peak, target.peaks);
  visit("mem_bandwidth", target.bandwidth);
  visit("mem_bytes", target.memory);
  visit("l2_bytes", target.cache);
  visit("driver_names", target.driver_names);
  visit("source", target.source);
  for_each_link_field(target.links, visit);
}

/// The shortest text that reads back as the same number.
inline std::string shortest_text(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

template <class Field>
concept number_field = requires(const Field& field) { field.has_value(); };

/// Empty if the field is unknown.
template <class Field>
std::string field_text(const Field& field) {
  if constexpr (std::is_same_v<Field, vendor>) {
    return name_of(field);
  } else if constexpr (std::is_same_v<Field, link_topology>) {
    return field == link_topology::unknown ? "" : name_of(field);
  } else if constexpr (!number_field<Field>) {
    return field.c_str();
  } else if constexpr (std::is_same_v<Field, maybe<bytes>>) {
    return field ? to_text(field->value).c_str() : "";
  } else if constexpr (std::is_same_v<Field, maybe<int>>) {
    return field ? std::to_string(*field) : "";
  } else if constexpr (std::is_arithmetic_v<typename Field::value_type>) {
    return field ? shortest_text(*field) : "";
  } else {
    return field ? shortest_text(field->per_second) : "";
  }
}

template <class Field>
void set_field(Field& field, std::string_view text) {
  if constexpr (std::is_enum_v<Field>) {
    field = parse_enum<Field>(text);
  } else if constexpr (!number_field<Field>) {
    field = std::string{text}.c_str();
  } else {
    using value = typename Field::value_type;
    const double number = parse_real(text);
    const double most = std::is_same_v<value, int> ? 1e9 : 1e30;
    if (number < 1 || number > most) {
      throw error(in_quotes(text) + " must be from 1 to " + shortest_text(most));
    }
    if constexpr (std::is_same_v<value, bytes>) {
      field = bytes{parse_integer(text)};
    } else if constexpr (std::is_same_v<value, int>) {
      field = static_cast<int>(parse_integer(text));
    } else {
      field = value{number};
    }
  }
}

/// Names the figures that are so small that they seem to be in a datasheet's units, such as GHz.
inline std::vector<std::string> unit_warnings(const device& target) {
  std::vector<std::string> warnings;
  const auto check = [&warnings]<class Field>(const char* key, const Field& field) {
    const auto warn_below = [&](double least, const char* unit) {
      const std::string text = field_text(field);
      if (text.empty() || parse_real(text) >= least) return;
      warnings.push_back(key + (" is only " + text) + ", and is read as " + unit);
    };
    if (std::is_same_v<Field, maybe<double>>) warn_below(20, "MHz");
    if (std::is_same_v<Field, maybe<bytes>>) warn_below(4096, "bytes");
    if (std::is_same_v<Field, maybe<flop_rate>>) warn_below(1e6, "FLOP/s");
    if (std::is_same_v<Field, maybe<byte_rate>>) warn_below(1e5, "bytes per second");
  };
  for_each_field(target, check, check);
  return warnings;
}

}  // namespace opcost::detail::fitting
