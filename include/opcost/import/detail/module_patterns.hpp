#pragma once

#include <fnmatch.h>
#include <regex.h>
#include <algorithm>
#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <opcost/core/error.hpp>
#include <opcost/text/strings.hpp>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opcost::detail {

/// Python's `re.match`, by POSIX's engine, which takes no time to compile and no deep stack.
class python_regex {
 public:
  explicit python_regex(const std::string& pattern) {
    constexpr std::pair<const char*, const char*> spellings[] = {
        {"[\\d", "[0-9"}, {"\\d", "[0-9]"}, {"(?:", "("}, {"*?", "*"}, {"+?", "+"}};
    std::string rest = pattern;
    for (const auto& [python, posix] : spellings) rest = with_replaced(rest, python, posix);
    // POSIX cannot look ahead, so `A(?!B)C` becomes two patterns: `AC`, but not `AB`.
    for (auto at = rest.find("(?!"); at != std::string::npos; at = rest.find("(?!")) {
      std::size_t end = at + 1;
      for (int depth = 1; end < rest.size() && depth > 0; ++end)
        depth += int{rest[end] == '('} - int{rest[end] == ')'};
      unless_.push_back(
          compiled(rest.substr(0, at) + "(" + rest.substr(at + 3, end - at - 3), pattern));
      rest.erase(at, end - at);
    }
    wanted_ = compiled(rest, pattern);
  }

  bool matches(const std::string& name) const {
    const auto fits = [&](const engine& one) {
      return ::regexec(one.get(), name.c_str(), 0, nullptr, 0) == 0;
    };
    return fits(wanted_) && std::none_of(unless_.begin(), unless_.end(), fits);
  }

 private:
  using engine = std::shared_ptr<regex_t>;

  static engine compiled(const std::string& posix, const std::string& given) {
    constexpr std::size_t longest = 4096;
    auto made = std::make_unique<regex_t>();
    // Counted repeats within each other can make an automaton of any size.
    if (posix.size() > longest || std::count(posix.begin(), posix.end(), '{') > 4 ||
        ::regcomp(made.get(), ("^(" + posix + ")").c_str(), REG_EXTENDED | REG_NOSUB) != 0)
      throw error(in_quotes(given) + " is not a regular expression that opcost can read");
    return {made.release(), [](regex_t* held) {
              ::regfree(held);
              delete held;
            }};
  }

  engine wanted_;
  std::vector<engine> unless_;
};

/// The modules that a quantisation config lists: by name, by wildcard or by regular expression.
/// It is asked about names that start with `model.`, whatever the checkpoint calls its trunk.
class module_patterns {
 public:
  void add(std::string pattern) {
    constexpr std::pair<const char*, const char*> trunks[] = {{"language_model.model", "model"},
                                                              {"model.language_model", "model"},
                                                              {"language_model.lm_head", "lm_head"},
                                                              {"language_model", "model"},
                                                              {"backbone", "model"},
                                                              {"transformer.h", "model.h"},
                                                              {"gpt_neox.", "model."}};
    const bool is_regex = pattern.starts_with("re:") || pattern.starts_with(".*") ||
                          pattern.find_first_of("\\(^$+|") != std::string::npos;
    if (pattern.starts_with("re:")) pattern.erase(0, 3);
    for (const auto& [theirs, ours] : trunks) {
      // Lists have thousands of names, so a quick look comes first.
      if (pattern.find(theirs, 0, std::strcspn(theirs, ".")) == std::string::npos) continue;
      pattern = with_replaced(with_replaced(pattern, theirs, ours),
                              with_replaced(theirs, ".", "\\."), ours);
    }
    if (is_regex) {
      regexes_.emplace_back(pattern);
      return;
    }
    for (const std::string_view end : {".weight", "."}) {
      if (pattern.ends_with(end)) pattern.resize(pattern.size() - end.size());
    }
    if (pattern.find_first_of("*?[") == std::string::npos) {
      names_.insert(std::move(pattern));
    } else {
      wildcards_.push_back(pattern + ".*");
      wildcards_.push_back(std::move(pattern));
    }
  }

  /// A plain name stands for any run of whole words, so `gate` is not `gate_proj`.
  bool has_name(std::string_view name) const {
    for (std::size_t start = 0; !names_.empty() && start < name.size();) {
      for (std::size_t end = start; end < name.size();) {
        end = std::min(name.find('.', end + 1), name.size());
        if (names_.contains(name.substr(start, end - start))) return true;
      }
      start = std::min(name.find('.', start), name.size()) + 1;
    }
    return false;
  }

  bool has_pattern_for(const std::string& name) const {
    return std::any_of(wildcards_.begin(), wildcards_.end(),
                       [&](const std::string& wildcard) {
                         return ::fnmatch(wildcard.c_str(), name.c_str(), 0) == 0;
                       }) ||
           std::any_of(regexes_.begin(), regexes_.end(),
                       [&](const python_regex& regex) { return regex.matches(name); });
  }

  bool matches(const std::string& name) const { return has_name(name) || has_pattern_for(name); }

 private:
  std::set<std::string, std::less<>> names_;
  std::vector<std::string> wildcards_;
  std::vector<python_regex> regexes_;
};

}  // namespace opcost::detail
