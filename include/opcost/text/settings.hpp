#pragma once

#include <algorithm>
#include <opcost/ops/fields.hpp>
#include <opcost/text/parse.hpp>
#include <opcost/text/parse_lengths.hpp>
#include <opcost/workload/setting.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace opcost {

enum class unknown_keys : unsigned char {
  refuse,  ///< Strict: a key that is no field is an error that names it.
  ignore,  ///< Lenient: take only the fields that the type has.
};

/// From words such as `m=13`.
inline settings parse_settings(const std::vector<std::string>& words) {
  settings result;
  for (const std::string& word : words) {
    const auto equals = word.find('=');
    if (equals == std::string::npos || equals == 0) {
      throw error("expected key=value, got " + detail::in_quotes(word));
    }
    result.push_back({word.substr(0, equals), word.substr(equals + 1)});
  }
  return result;
}

namespace detail {

/// The first setting of that key, however it is spelled; null if there is none.
template <class Settings>
auto* find_setting(Settings& given, const char* key) {
  const auto found = std::find_if(given.begin(), given.end(), [key](const setting& entry) {
    return same_name(entry.key.c_str(), key);
  });
  return found != given.end() ? &*found : nullptr;
}

inline bool sets(const settings& given, const std::string& key) {
  return find_setting(given, key.c_str()) != nullptr;
}

/// `2x3,4x3` or `[[2, 3], [4, 3]]`.
inline std::vector<shape> parse_shapes(std::string_view text) {
  std::vector<shape> shapes;
  text = trim(text);
  if (text.find('[') == std::string_view::npos) {
    for (const std::string_view part : split(text, ",;")) shapes.push_back(parse_shape(part));
    return shapes;
  }
  if (text.starts_with("[[") && text.ends_with("]]")) text = text.substr(1, text.size() - 2);
  while (!text.empty()) {
    const auto end = std::min(text.find(']'), text.size() - 1) + 1;
    shapes.push_back(parse_shape(text.substr(0, end)));
    text.remove_prefix(std::min(text.find_first_not_of(", ", end), text.size()));
  }
  return shapes;
}

template <class Field>
inline constexpr bool is_type_field =
    std::is_same_v<Field, dtype> || requires(Field field) { field.is_set(); };

template <class Field>
Field parse_field(std::string_view text) {
  if constexpr (std::is_same_v<Field, bool>) {
    return parse_bool(text);
  } else if constexpr (std::is_same_v<Field, dim>) {
    return parse_integer(text);
  } else if constexpr (std::is_same_v<Field, bytes>) {
    return parse_bytes(text);
  } else if constexpr (integer<Field>) {
    const std::int64_t value = parse_integer(text);
    if (!std::in_range<Field>(value)) throw error(in_quotes(text) + " is out of range");
    return static_cast<Field>(value);
  } else if constexpr (std::is_floating_point_v<Field>) {
    return static_cast<Field>(parse_real(text));
  } else if constexpr (std::is_same_v<Field, std::string>) {
    return std::string{text};
  } else if constexpr (requires(Field field) { field.truncated(); }) {
    const Field copy{std::string{text}.c_str()};
    if (copy.truncated())
      throw error("at most " + std::to_string(Field::capacity) + " characters fit");
    return copy;
  } else if constexpr (std::is_same_v<Field, shape>) {
    return parse_shape(text);
  } else if constexpr (std::is_same_v<Field, sequence_lengths>) {
    return parse_lengths(text);
  } else if constexpr (std::is_enum_v<Field>) {
    return parse_enum<Field>(text);
  } else if constexpr (std::is_same_v<Field, dtype_field<dynamic>>) {
    return parse_enum<dtype>(text);
  } else if constexpr (is_type_field<Field>) {
    if (parse_enum<dtype>(text) == Field{}) return {};
    throw error(std::string{"the type is fixed as "} + to_text(dtype{Field{}}).c_str());
  } else if constexpr (requires(Field field) { field.has_value(); }) {
    return parse_field<typename Field::value_type>(text);
  } else {
    const std::vector<shape> shapes = parse_shapes(text);
    if (shapes.size() > Field::capacity) {
      throw error("at most " + std::to_string(Field::capacity) + " shapes fit");
    }
    Field list;
    for (const shape& item : shapes) list.push_back(item);
    return list;
  }
}

template <class Field>
bool is_required(const Field& field) {
  if constexpr (std::is_same_v<Field, dim>) {
    return field == unset;
  } else if constexpr (std::is_same_v<Field, bytes>) {
    return field == unset_bytes();
  } else if constexpr (std::is_enum_v<Field>) {
    return name_of(field) == nullptr;
  } else if constexpr (std::is_same_v<Field, shape>) {
    return field == shape{unset};
  } else if constexpr (requires {
                         Field::capacity;
                         field[0].rank();
                       }) {
    return field == Field{shape{unset}};
  } else {
    return false;
  }
}

/// The visitor that fills fields from settings, and keeps track of what was left over. Its members
/// are not inlined, so that each is compiled once and not once for every field of every descriptor.
class field_filler {
 public:
  OPCOST_COLD field_filler(std::string_view owner, const settings& given)
      : owner_(owner), given_(given) {}
  OPCOST_COLD ~field_filler() = default;

  template <class Field>
  OPCOST_COLD void operator()(const char* key, Field& field) {
    const setting* found = nullptr;
    if constexpr (is_type_field<Field>) {
      found = take_type(key, is_given(field), std::is_same_v<Field, dtype>);
    } else {
      found = take(key, is_required(field));
    }
    try {
      if (found != nullptr) field = parse_field<Field>(found->value);
    } catch (const error& problem) {
      refuse(found->key, problem);
    }
  }

  OPCOST_COLD void finish(unknown_keys policy) {
    if (has_type_) keys_.push_back("dtype");
    if (policy == unknown_keys::refuse) refuse_unknown();
    if (!missing_.empty()) throw error(owner_ + ": missing " + join(missing_) + key_list());
  }

  /// Those of the fields visited so far.
  OPCOST_COLD std::vector<std::string> keys() const { return {keys_.begin(), keys_.end()}; }

 private:
  /// `kv_dtype` is taken for `kv_type`.
  static bool matches(const setting& given, const char* key) {
    std::string typed = lower_case(given.key);
    if (typed.ends_with("_dtype")) typed.erase(typed.size() - 5, 1);
    return same_name(typed.c_str(), key);
  }

  const setting* find(const char* key) const {
    const setting* found = nullptr;
    for (const setting& given : given_) {
      if (!matches(given, key)) continue;
      if (found != nullptr) throw error(owner_ + ": " + key + " is given twice");
      found = &given;
    }
    return found;
  }

  OPCOST_COLD const setting* take(const char* key, bool required) {
    keys_.push_back(key);
    const setting* found = find(key);
    if (found == nullptr && required) missing_.push_back(key);
    return found;
  }

  OPCOST_COLD const setting* take_type(const char* key, bool has_default, bool is_plain) {
    const setting* found = take(key, false);
    const bool leads = !std::exchange(has_type_, true);
    if (leads) lead_is_given_ = found != nullptr;
    // Element types follow the first unless that has a key of its own. A plain `dtype` member
    // cannot follow anything, and indices are not elements.
    const bool shares = leads || is_plain || (lead_is_given_ && !same_name(key, "index_type"));
    if (found == nullptr && shares) found = find("dtype");
    if (found == nullptr && leads && !has_default) missing_.push_back("dtype");
    return found;
  }

  [[noreturn]] OPCOST_COLD void refuse(const std::string& key, const error& problem) const {
    throw error(owner_ + ": " + key + ": " + problem.what());
  }

  void refuse_unknown() const {
    std::vector<std::string> unknown;
    for (const setting& given : given_) {
      const auto known = [&](const char* key) { return matches(given, key); };
      if (std::any_of(keys_.begin(), keys_.end(), known)) continue;
      nearest_names nearest{given.key.c_str()};
      for (const char* key : keys_) nearest.consider(key);
      unknown.push_back(in_quotes(given.key) + nearest.hint().c_str());
    }
    if (!unknown.empty()) throw error(owner_ + ": unknown key " + join(unknown) + key_list());
  }

  std::string key_list() const { return "; its keys are " + join(keys_); }

  std::string owner_;
  const settings& given_;
  std::vector<const char*> keys_;
  std::vector<const char*> missing_;
  bool has_type_ = false;
  bool lead_is_given_ = false;
};

/// An object to fill in: `blank()` where a type has required fields, otherwise the default.
template <class T>
T blank_of() {
  if constexpr (requires { T::blank(); }) {
    return T::blank();
  } else {
    return T{};
  }
}

template <class T>
OPCOST_COLD T filled_by(field_filler& filler) {
  T object = blank_of<T>();
  if constexpr (has_fields<T>) T::fields(filler, object);
  return object;
}

}  // namespace detail

/// Builds any type that lists its fields. `owner` names it in errors.
template <class T>
T from_settings(std::string_view owner, const settings& given,
                unknown_keys policy = unknown_keys::refuse) {
  detail::field_filler filler{owner, given};
  T object = detail::filled_by<T>(filler);
  filler.finish(policy);
  return object;
}

/// The keys of a type's fields, in order.
template <class T>
std::vector<std::string> keys_of() {
  const settings none;
  detail::field_filler filler{"", none};
  detail::filled_by<T>(filler);
  return filler.keys();
}

}  // namespace opcost
