#pragma once

#include <opcost/ops/sequence_lengths.hpp>
#include <opcost/text/parse.hpp>
#include <string_view>
#include <utility>
#include <vector>

namespace opcost {

/// `1,1,7` or `[1, 1, 7]`. `256x63` is 63 sequences of 256: the length comes first.
inline sequence_lengths parse_lengths(std::string_view text) {
  std::string_view list = detail::trim(text);
  std::vector<length_run> runs;
  if ((list.starts_with('[') && list.ends_with(']')) ||
      (list.starts_with('(') && list.ends_with(')'))) {
    list = detail::trim(list.substr(1, list.size() - 2));
    if (list.empty()) return {std::move(runs)};
  }
  if (list.ends_with(',')) list.remove_suffix(1);
  for (const std::string_view entry : detail::split(list, ",;")) {
    const std::vector<std::string_view> parts = detail::split(entry, "xX");
    if (parts.size() > 2 || entry.find('*') != std::string_view::npos)
      throw error(detail::in_quotes(entry) + ": write 63 sequences of 256 as 256x63");
    if (parts[0].size() == 3 && parts[0].starts_with('0'))
      throw error(detail::in_quotes(text) + ": write lengths without a thousands separator");
    runs.push_back(
        repeated(parse_integer(parts[0]), parts.size() > 1 ? parse_integer(parts[1]) : 1));
  }
  return {std::move(runs)};
}

}  // namespace opcost
