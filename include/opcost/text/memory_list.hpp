#pragma once

#include <cstddef>
#include <map>
#include <opcost/text/parse_op.hpp>
#include <opcost/workload/memory_steps.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace opcost {

/// Steps for `peak_memory`, with the name and the operator's label of each.
struct memory_list {
  std::vector<memory_step> steps;
  std::vector<std::string> names;
  std::vector<std::string> labels;
};

namespace detail {

class memory_list_reader {
 public:
  memory_list list;

  void add(std::string_view line) {
    const std::size_t equals = line.find('=');
    const std::string name{trim(line.substr(0, equals))};
    const bool named = !name.empty() && name.find_first_of(" \t,;") == std::string::npos;
    if (equals == std::string_view::npos || !named)
      throw error("expected NAME = OPERATOR KEY=VALUE..., got " + in_quotes(line));
    if (positions_.contains(name)) throw error(in_quotes(name) + " is the name of an earlier step");

    memory_step marks;
    std::vector<std::string> words = words_of(line.substr(equals + 1));
    std::erase_if(words, [&](const std::string& word) { return take_mark(word, marks); });
    const bool is_input = !words.empty() && same_name(words.front().c_str(), "input");
    if (is_input && !marks.reads.empty()) throw error("an input reads nothing");
    if (is_input) words.front() = "fill";  // It has the same keys, and writes the whole tensor.
    const any_op operation = parse_op(join(words, " "));
    memory_step step = memory_step::of(operation, marks.reads);
    if (is_input) step.place = result_place::input;
    if (marks.place == result_place::in_place) step = step.in_place();
    step.keep = marks.keep;

    positions_[name] = static_cast<int>(list.steps.size());
    list.steps.push_back(step);
    list.names.push_back(name);
    list.labels.emplace_back(
        (is_input ? make_label("input", output_shape(operation)) : operation.label()).c_str());
  }

 private:
  /// `reads=a, b` is one word.
  static std::vector<std::string> words_of(std::string_view text) {
    std::vector<std::string> words;
    for (const std::string& word : op_words(text)) {
      const bool continues = !words.empty() && word.find('=') == std::string::npos &&
                             lower_case(words.back()).starts_with("reads=");
      if (continues) {
        words.back() += "," + word;
      } else {
        words.push_back(word);
      }
    }
    return words;
  }

  /// False for a word that is the operator's own.
  bool take_mark(const std::string& word, memory_step& marks) const {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) return false;
    const std::string key = word.substr(0, equals);
    const std::string value = word.substr(equals + 1);
    if (same_name(key.c_str(), "reads")) {
      for (const std::string_view source : split(value, ",;")) add_source(source, marks);
    } else if (same_name(key.c_str(), "keep")) {
      marks.keep = parse_bool(value);
    } else if (same_name(key.c_str(), "in_place")) {
      if (parse_bool(value)) marks.place = result_place::in_place;
    } else {
      return false;
    }
    return true;
  }

  void add_source(std::string_view name, memory_step& marks) const {
    const auto found = positions_.find(std::string{name});
    if (found == positions_.end()) throw error(in_quotes(name) + " names no earlier step");
    if (marks.reads.size() == memory_step::sources::capacity)
      throw error("a step reads at most 16 tensors");
    marks.reads.push_back(found->second);
  }

  std::map<std::string, int> positions_;
};

}  // namespace detail

/// One step a line: `NAME = OPERATOR KEY=VALUE...`, where the operator is as for `parse_op`, or is
/// `input dims=... dtype=...`. Three more keys are the step's: `reads=A,B`, `in_place` and `keep`.
/// `#` starts a comment. `source` names the text in errors.
inline memory_list parse_memory_list(std::string_view text, const std::string& source) {
  detail::memory_list_reader reader;
  std::size_t number = 0;
  for (const std::string_view whole : detail::split(text, "\n")) {
    ++number;
    const std::string_view line = detail::trim(whole.substr(0, whole.find('#')));
    if (line.empty()) continue;
    detail::naming(source + ":" + std::to_string(number), [&] { reader.add(line); });
  }
  if (reader.list.steps.empty()) throw error(source + ": there are no steps");
  return std::move(reader.list);
}

}  // namespace opcost
