#include "operator_choice.hpp"

#include <algorithm>
#include <opcost/device/lookup.hpp>
#include <opcost/latency/predict.hpp>
#include <opcost/workload/descriptors.hpp>

#ifdef OPCOST_WITH_FILES
#include <opcost/import/profile.hpp>
#endif

namespace opcost::cli {

any_op operator_from(const std::vector<std::string>& words, const char* fallback_type) {
  if (words.empty() || words.front().find('=') != std::string::npos) {
    throw error("name an operator first, as in: gemm m=13 n=17 k=53 dtype=bf16");
  }
  settings given = parse_settings({words.begin() + 1, words.end()});
  const auto is_type = [](const setting& entry) {
    return detail::same_name(entry.key.c_str(), "dtype");
  };
  if (fallback_type != nullptr && std::none_of(given.begin(), given.end(), is_type)) {
    given.push_back({"dtype", fallback_type});
  }
  return descriptors().make(words.front(), given);
}

std::string operator_help() {
  std::string text =
      "Operators and their keys (dtype sets every element type; shapes are as 56x56):";
  for (const std::string& name : descriptors().names()) {
    if (name.ends_with("_backward") && name != "conv_backward") continue;
    std::string line = "  " + name + std::string(14 - std::min<std::size_t>(name.size(), 13), ' ');
    for (const std::string& key : descriptors().keys(name)) {
      if (line.size() + key.size() > 90) text += "\n" + std::exchange(line, std::string(16, ' '));
      line += " " + key;
    }
    text += "\n" + line;
  }
  return text + "\nAdd --backward for an operator's gradients.";
}

profile profile_from(const std::string& id_or_path) {
#ifdef OPCOST_WITH_FILES
  return load_profile(id_or_path);
#else
  if (id_or_path.ends_with(".json"))
    throw error("this opcost was built without simdjson, so it cannot read profiles");
  return profile_of(device_named(id_or_path.c_str()));
#endif
}

}  // namespace opcost::cli
