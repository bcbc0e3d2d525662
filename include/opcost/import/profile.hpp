#pragma once

#include <unistd.h>
#include <cstddef>
#include <opcost/device/lookup.hpp>
#include <opcost/device/profile.hpp>
#include <opcost/import/detail/json_input.hpp>
#include <opcost/import/detail/profile_reader.hpp>
#include <opcost/import/text_file.hpp>
#include <opcost/latency/predict.hpp>
#include <string>
#include <string_view>

namespace opcost {

/// A profile from the JSON that `profile_json` writes. Errors give `name` and the field.
inline profile parse_profile(std::string_view text, const std::string& name = "profile") {
  if (text.starts_with("// Written by opcost"))
    throw error(name +
                ": a C++ header, which is for #include; save the profile as .json to read it");
  detail::json_input input;
  return detail::profile_input::profile_from(input.parse(text, name), name);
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
