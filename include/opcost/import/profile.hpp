#pragma once

#include <unistd.h>
#include <algorithm>

#include <opcost/calibrate/detail/device_fields.hpp>
#include <opcost/device/lookup.hpp>
#include <opcost/device/profile.hpp>
#include <opcost/import/json_input.hpp>
#include <opcost/import/text_file.hpp>
#include <opcost/latency/predict.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace opcost {

namespace detail::profile_input {

/// An object, and the path to it for messages.
class json_fields {
 public:
  json_fields(json_element object, std::string where) : object_(object), where_(std::move(where)) {
    if (!object.is_object()) throw error(where_ + " must be a JSON object");
    std::vector<std::string_view> keys;
    const simdjson::dom::object members{object};
    for (const auto member : members) {
      if (std::find(keys.begin(), keys.end(), member.key) != keys.end()) {
        throw error(where_ + ": " + in_quotes(member.key) + " is given twice");
      }
      if (keys.size() > 1000) throw error(where_ + " has too many members");
      keys.push_back(member.key);
    }
  }

  bool has(std::string_view key) const { return json_member(object_, key).has_value(); }
  std::string path(std::string_view key) const { return where_ + ": " + std::string{key}; }

  json_element member(std::string_view key) const {
    const auto found = json_member(object_, key);
    if (!found) throw error(path(key) + " is missing");
    return *found;
  }

  template <class Parse>
  auto read(std::string_view key, Parse parse) const {
    const std::string text = json_text(member(key));
    try {
      return parse(text);
    } catch (const error& problem) {
      throw error(path(key) + ": " + problem.what());
    }
  }

  double number(std::string_view key, double least, double most) const {
    return read(key, [=](const std::string& text) {
      const double value = parse_real(text);
      if (value >= least && value <= most) return value;
      throw error(text + " is not from " + fitting::shortest_text(least) + " to " +
                  fitting::shortest_text(most));
    });
  }

  std::string text(std::string_view key) const { return has(key) ? json_text(member(key)) : ""; }

  /// Empty if the key is absent.
  std::vector<json_element> list(std::string_view key) const {
    if (!has(key)) return {};
    simdjson::dom::array items;
    if (member(key).get(items) != simdjson::SUCCESS) throw error(path(key) + " must be a list");
    std::vector<json_element> all;
    for (const json_element item : items) all.push_back(item);
    return all;
  }

 private:
  json_element object_;
  std::string where_;
};

inline device device_from(const json_fields& fields) {
  device target;
  const auto read = [&fields](const char* key, auto& field) {
    if (!fields.has(key)) return;
    fields.read(key, [&field](const std::string& text) { fitting::set_field(field, text); });
  };
  fitting::for_each_field(target, read, read);
  if (target.id.empty()) throw error(fields.path("id") + " is missing");
  if (fields.has("driver_names") && fields.member("driver_names").is_array()) {
    std::vector<std::string> names;
    for (const json_element name : fields.list("driver_names")) names.push_back(json_text(name));
    target.driver_names = join(names, "|").c_str();
  }
  return target;
}

inline kernel_fit fit_from(const json_fields& fields, const device& target) {
  kernel_fit fit{.group = fields.read("group", parse_enum<kernel_group>),
                 .type = fields.read("type", parse_enum<dtype>),
                 .stored_type = fields.read("stored_type", parse_enum<dtype>),
                 .launch = fields.read("launch", parse_enum<launch_mode>),
                 .rows = static_cast<int>(fields.number("rows", 0, 2e9)),
                 .median_error = fields.number("median_error", 0, 1e9),
                 .p90_error = fields.number("p90_error", 0, 1e9)};
  if (fields.has("scale")) fit.scale = fields.number("scale", 1e-3, 1e3);
  for (const json_element feature : fields.list("features")) {
    try {
      fit.features |= bit_of(parse_enum<kernel_feature>(json_text(feature)));
    } catch (const error& problem) {
      throw error(fields.path("features") + ": " + problem.what());
    }
  }
  const json_fields constants{fields.member("constants"), fields.path("constants")};
  double* value = fit.constants;
  for (const latency::constant_spec& spec : latency::formula_of(fit.group, target).constants) {
    *value++ = constants.number(spec.name, spec.least, spec.most);
  }
  return fit;
}

}  // namespace detail::profile_input

/// A profile from the JSON that `profile_json` writes. Errors give `name` and the field.
inline profile parse_profile(std::string_view text, const std::string& name = "profile") {
  using detail::profile_input::json_fields;
  detail::json_input input;
  const json_fields root{input.parse(text, name), name};
  if (!root.has("schema_version") || !root.has("device")) {
    throw error(name + ": not an opcost profile: it needs schema_version and device");
  }
  if (const auto version = root.read("schema_version", parse_integer); version != 1) {
    throw error(name + ": schema_version is " + std::to_string(version) +
                ", but this opcost reads version 1");
  }
  profile result{
      .device = detail::profile_input::device_from({root.member("device"), root.path("device")}),
      .source = root.text("source").c_str(),
      .created = root.text("created").c_str()};

  const std::vector<detail::json_element> fits = root.list("fits");
  if (fits.size() > decltype(profile::fits)::capacity) throw error(name + ": too many fits");
  if (!fits.empty() && root.read("model_version", parse_integer) != latency_model_version) {
    throw error(name + ": fitted for another version of the latency model; calibrate again");
  }
  for (const detail::json_element fit : fits) {
    const std::string where = root.path("fits[" + std::to_string(result.fits.size()) + "]");
    result.fits.push_back(detail::profile_input::fit_from({fit, where}, result.device));
  }
  return result;
}

inline profile read_profile(const std::string& path) {
  return parse_profile(read_text_file(path, std::size_t{16} << 20U), path);
}

/// What `--device` takes: an id or driver name from the device table, or else a profile's path.
inline profile load_profile(const std::string& id_or_path) {
  if (const device* listed = find_device(id_or_path.c_str())) return profile_of(*listed);

  const bool is_file = id_or_path == "-" || id_or_path.find_first_of("/.") != std::string::npos ||
                       ::access(id_or_path.c_str(), F_OK) == 0;
  return is_file ? read_profile(id_or_path) : profile_of(device_named(id_or_path.c_str()));
}

}  // namespace opcost
