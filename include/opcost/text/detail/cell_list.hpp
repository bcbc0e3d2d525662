#pragma once

#include <algorithm>
#include <opcost/text/settings.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opcost::detail::fitting {

/// Parses a cell, and names its column in an error.
template <class Parse>
auto parse_cell(std::string_view key, const std::string& text, Parse parse) {
  return naming(key, [&] { return parse(text); });
}

/// A row's filled cells. Those of the short form are taken out and put back as descriptor fields.
class cell_list {
 public:
  explicit cell_list(settings cells) : cells_(std::move(cells)) {}

  const settings& all() const { return cells_; }
  bool has(std::string_view key) const { return find(key) != cells_.end(); }
  std::string get(std::string_view key) const { return has(key) ? find(key)->value : ""; }

  std::string take(std::string_view key, const std::string& fallback) {
    const auto found = find(key);
    if (found == cells_.end()) return fallback;
    std::string value = found->value;
    cells_.erase(found);
    return value;
  }

  std::string take(std::string_view key) {
    if (!has(key)) throw error("no value for " + std::string{key});
    return take(key, "");
  }

  dtype take_type(std::string_view key) { return parse_cell(key, take(key), parse_enum<dtype>); }
  std::size_t take_choice(std::string_view key, const std::string& fallback,
                          const std::vector<const char*>& names) {
    return naming(key, [&] { return index_of_name(take(key, fallback), names); });
  }
  bool take_flag(std::string_view key) { return parse_cell(key, take(key, "0"), parse_bool); }

  /// A descriptor's own field wins over the short form.
  void offer(const std::string& key, const std::string& value) {
    if (!has(key)) cells_.push_back({key, value});
  }
  void offer(const std::string& key, dtype type) { offer(key, to_text(type).c_str()); }

 private:
  settings::const_iterator find(std::string_view key) const {
    return std::find_if(cells_.begin(), cells_.end(),
                        [key](const setting& cell) { return cell.key == key; });
  }

  settings cells_;
};

}  // namespace opcost::detail::fitting
