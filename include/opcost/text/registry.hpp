#pragma once

#include <concepts>
#include <opcost/core/spelling.hpp>
#include <opcost/text/settings.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace opcost {

/// Types that are chosen by name and built from key=value settings: descriptors, kernels,
/// benchmarks. `Entry` is what they all convert to. Names ignore case, hyphens and underscores.
/// Add entries before threads start to read.
template <class Entry>
class registry {
 public:
  /// `kind` is the word for an entry in messages.
  explicit registry(std::string kind) : kind_(std::move(kind)) {}

  template <class T>
  registry& add(const std::string& name) {
    static_assert(std::constructible_from<Entry, T>,
                  "registry: the type is not of this registry's kind");
    const auto build = [](std::string_view owner, const settings& given, unknown_keys policy) {
      return Entry(from_settings<T>(owner, given, policy));
    };
    return add_row(name, build, keys_of<T>);
  }

  bool contains(const std::string& name) const { return find(name) != nullptr; }

  /// In the order in which they were added.
  std::vector<std::string> names() const {
    std::vector<std::string> all;
    all.reserve(rows_.size());
    for (const row& entry : rows_) all.push_back(entry.name);
    return all;
  }

  std::vector<std::string> keys(const std::string& name) const { return at(name).keys(); }

  Entry make(const std::string& name, const settings& given = {},
             unknown_keys policy = unknown_keys::refuse) const {
    const row& entry = at(name);
    return entry.build(entry.name, given, policy);
  }

 private:
  struct row {
    std::string name;
    Entry (*build)(std::string_view, const settings&, unknown_keys);
    std::vector<std::string> (*keys)();
  };

  OPCOST_COLD registry& add_row(const std::string& name, decltype(row::build) build,
                                decltype(row::keys) list_keys) {
    if (contains(name))
      throw error(kind_ + " " + detail::in_quotes(name) + " is already registered");
    rows_.push_back({name, build, list_keys});
    return *this;
  }

  const row* find(const std::string& name) const {
    for (const row& entry : rows_) {
      if (detail::same_name(entry.name.c_str(), name.c_str())) return &entry;
    }
    return nullptr;
  }

  const row& at(const std::string& name) const {
    if (const row* entry = find(name)) return *entry;
    detail::nearest_names nearest{name.c_str()};
    for (const row& entry : rows_) nearest.consider(entry.name.c_str());
    throw error("unknown " + kind_ + " " + detail::in_quotes(name) + nearest.hint().c_str() +
                "; choose from " + detail::join(names()));
  }

  std::string kind_;
  std::vector<row> rows_;
};

/// Lets an entry register itself from its own file:
///
///   const opcost::registration<my_op> entry{opcost::descriptors(), "my_op"};
template <class T>
struct registration {
  template <class Entry>
  registration(registry<Entry>& target, const std::string& name) {
    target.template add<T>(name);
  }
};

}  // namespace opcost
