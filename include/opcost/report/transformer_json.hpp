#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <opcost/report/transformer.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opcost {

namespace detail {

inline json transformer_totals_json(const transformer_cost& costed,
                                    const std::optional<step_utilization>& measured) {
  return transformer_facts(costed, measured)
      .row_json(0)
      .set("flops_by_family", flops_by_family_json(costed.work))
      .set("matrix_flops", matrix_flops_json(costed.work));
}

/// A line per module. Layers that are alike differ only in their names, so their figures are
/// formatted once: for DeepSeek-V3's 1,800 modules that is most of the command's time.
inline void append_module_lines(std::string& text, const transformer_cost& costed) {
  std::map<std::string, std::size_t, std::less<>> section_of;
  for (std::size_t i = 0; i < costed.sections.size(); ++i) {
    for (const std::int64_t layer : costed.sections[i].layers)
      section_of["layers." + std::to_string(layer)] = i;
  }
  constexpr std::string_view start = R"({"name": ")";
  constexpr std::size_t usual_line = 320;
  text.reserve(text.size() + usual_line * costed.work.by_module.size());
  std::map<std::pair<std::size_t, std::string_view>, std::string> line_ends;
  const char* separator = "\n    ";
  for (const totals& module : costed.work.by_module) {
    const std::string_view name = module.name;
    const auto found = section_of.find(name.substr(0, name.find('.', sizeof "layers")));
    const bool in_layer = found != section_of.end();
    const std::string_view layer = name.substr(0, in_layer ? found->first.size() : 0);
    std::string& end = line_ends[{in_layer ? found->second : 0, name.substr(layer.size())}];
    if (end.empty())
      end = totals_table({module}, "").row_json(0).one_line().substr(start.size() + layer.size());
    text.append(std::exchange(separator, ",\n    ")).append(start).append(layer).append(end);
  }
}

}  // namespace detail

/// The text of a JSON document: the members of `document`, then the run with its breakdowns.
inline std::string transformer_json(const transformer_cost& costed,
                                    const std::optional<step_utilization>& measured = {},
                                    json document = json::document()) {
  std::string text = document.merge(detail::transformer_totals_json(costed, measured))
                         .set("by_layer", transformer_layers(costed).to_json())
                         .set("by_op", totals_table(costed.work.by_op, "").to_json())
                         .dump();
  text.erase(text.rfind("\n}")).append(",\n  \"by_module\": [");
  detail::append_module_lines(text, costed);
  text.append("\n  ]\n}\n");
  return text;
}

/// The same with `runs`, which have their totals but no breakdowns.
inline std::string transformer_json(const std::vector<transformer_cost>& runs,
                                    json document = json::document()) {
  json list = json::array();
  for (const transformer_cost& run : runs) list.push(detail::transformer_totals_json(run, {}));
  return document.set("runs", std::move(list)).dump();
}

}  // namespace opcost
