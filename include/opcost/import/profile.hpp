#pragma once

#include <unistd.h>
#include <cstddef>
#include <opcost/device/board.hpp>
#include <opcost/device/profile.hpp>
#include <opcost/import/detail/json_input.hpp>
#include <opcost/import/detail/profile_reader.hpp>
#include <opcost/import/text_file.hpp>
#include <opcost/latency/predict.hpp>
#include <string>
#include <string_view>

namespace opcost {

/// A profile from the JSON that `profile_json` writes. Errors give `name` and the field.
/// `warnings` is told of the device's unknown keys, and of figures that seem to be in other units.
inline profile parse_profile(std::string_view text, const std::string& name = "profile",
                             std::string* warnings = nullptr) {
  if (text.starts_with("// Written by opcost"))
    throw error(name +
                ": a C++ header, which is for #include; save the profile as .json to read it");
  detail::json_input input;
  return detail::profile_input::profile_from(input.parse(text, name), name, warnings);
}

inline profile read_profile(const std::string& path, std::string* warnings = nullptr) {
  return parse_profile(read_text_file(path, std::size_t{16} << 20U), path, warnings);
}

/// What `--device` takes: an id, a board's name, or else a profile's path. `assumed` is told what
/// an unlisted board was taken for, or a profile's warnings.
inline profile load_profile(const std::string& id_or_path, std::string* assumed = nullptr) {
  // Drivers write "MI250X/MI250" and "MIG 1g.5gb" too, but always after a space.
  const bool like_path = id_or_path.find_first_of("/.") < id_or_path.find(' ') ||
                         id_or_path.ends_with(".json") || id_or_path == "-";
  const bool is_file = like_path || ::access(id_or_path.c_str(), F_OK) == 0;
  if (is_file && find_device(id_or_path.c_str()) == nullptr)
    return read_profile(id_or_path, assumed);
  const board_match found = board_named(id_or_path.c_str());
  if (assumed != nullptr) *assumed = found.note.c_str();
  return profile_of(*found.limits);
}

}  // namespace opcost
