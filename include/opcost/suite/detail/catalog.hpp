#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <functional>
#include <iterator>
#include <opcost/measure/kernel_pass.hpp>
#include <opcost/suite/kernel_call.hpp>
#include <opcost/suite/options.hpp>
#include <opcost/suite/shape_sampler.hpp>
#include <opcost/text/registry.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace opcost::suite::detail {

using opcost::detail::sets;

/// As `settings_of`, but with the shortest digits of a real number, since people read these.
template <class T>
settings fields_of(const T& benchmark) {
  settings all;
  if constexpr (has_fields<T>) {
    all = settings_of(benchmark);
    const auto shorten = [&]<class Field>(const char* key, const Field& field) {
      if constexpr (std::is_floating_point_v<Field>) {
        char digits[64];
        char* const end = std::to_chars(digits, std::end(digits), field).ptr;
        for (setting& one : all) {
          if (one.key == key) one.value.assign(digits, end);
        }
      }
    };
    T::fields(shorten, benchmark);
  }
  return all;
}

/// Any benchmark in one configuration.
class any_benchmark {
 public:
  template <class T>
    requires(!std::same_as<T, any_benchmark>)
  explicit any_benchmark(const T& benchmark)
      : forward_(pass_of(benchmark)), fields_(fields_of(benchmark)) {
    if constexpr (requires { T::engine; }) engine_ = T::engine;
    if constexpr (requires { &T::supports; }) {
      supports_ = [benchmark](const run_options& options) { return benchmark.supports(options); };
    }
    if constexpr (requires { &T::vary; }) {
      draw_ = [benchmark](shape_sampler& sampler) {
        T smaller = benchmark;
        smaller.vary(sampler);
        return pass_of(smaller);
      };
    }
  }

  const kernel_pass& forward() const { return forward_; }

  /// The fields that `given` sets, in their own order and spelling, so that a result's name does
  /// not depend on how they were typed.
  settings fields_in(const settings& given) const {
    settings found = fields_;
    std::erase_if(found, [&](const setting& field) {
      const bool as_dtype = field.key.ends_with("_type") &&
                            sets(given, field.key.substr(0, field.key.size() - 4) + "dtype");
      return !as_dtype && !sets(given, field.key);
    });
    return found;
  }

  /// The name of its own kernel, if it has one.
  const std::string& engine() const { return engine_; }

  bool supports(const run_options& options) const {
    return supports_ ? supports_(options) : !forward_.kernel || options.backend == "cpu";
  }

  bool is_dynamic() const { return static_cast<bool>(draw_); }
  kernel_pass draw(shape_sampler& sampler) const { return draw_ ? draw_(sampler) : forward_; }

 private:
  // Members are found by name, so that one with the wrong signature fails to compile.
  template <class T>
  static kernel_pass pass_of(const T& benchmark) {
    kernel_pass made{benchmark.descriptors()};
    if constexpr (requires { &T::kernel; }) {
      made.kernel = [benchmark](const kernel_call& tensors) { benchmark.kernel(tensors); };
    }
    if constexpr (requires { &T::reference; }) {
      made.reference = [benchmark](const kernel_call& tensors) { benchmark.reference(tensors); };
    }
    if constexpr (requires { &T::operands; }) {
      static_assert(
          requires { &T::kernel; }, "a benchmark with `operands` needs a `kernel`");
      made.own_operands = benchmark.operands();
    }
    return made;
  }

  kernel_pass forward_;
  settings fields_;
  std::string engine_ = "custom";
  std::function<bool(const run_options&)> supports_;
  std::function<kernel_pass(shape_sampler&)> draw_;
};

/// Benchmarks by name, with their default configurations.
class catalog {
 public:
  template <class T>
  void add(const std::string& name) {
    types_.add<T>(name);
    rows_.push_back({name, type_key_of<T>(), [](const run_options& options) {
                       return std::vector<std::string>(T::configurations(options));
                     }});
  }

  std::vector<std::string> names() const { return types_.names(); }
  std::vector<std::string> keys(const std::string& name) const { return types_.keys(name); }

  /// Whether it takes an element type; otherwise its descriptors fix one.
  bool has_type(const std::string& name) const { return !at(name).type_key.empty(); }

  /// The name as it was registered. Throws `error`, with the nearest ones, if there is none.
  const std::string& spelling_of(const std::string& name) const { return at(name).name; }

  std::vector<settings> configurations(const std::string& name, const run_options& options) const {
    std::vector<settings> all;
    for (const std::string& text : at(name).configurations(options)) {
      std::vector<std::string> words;
      for (const std::string_view word : opcost::detail::split(text, " ")) {
        if (!word.empty()) words.emplace_back(word);
      }
      all.push_back(parse_settings(words));
    }
    return all;
  }

  /// `type` stands for the key `dtype`. Where nothing sets the element type, it is f32.
  any_benchmark make(const std::string& name, settings given, maybe<dtype> type) const {
    if (has_type(name) && !sets(given, "dtype") && (type || !sets(given, at(name).type_key))) {
      given.push_back({"dtype", to_text(type.value_or(dtype::f32)).c_str()});
    }
    return types_.make(name, given);
  }

 private:
  struct row {
    std::string name;
    std::string type_key;  ///< Of its first element type; empty if it has none.
    std::vector<std::string> (*configurations)(const run_options&);
  };

  template <class T>
  static std::string type_key_of() {
    std::string found;
    if constexpr (has_fields<T>) {
      const T blank = opcost::detail::blank_of<T>();
      const auto look = [&]<class Field>(const char* key, const Field& /*field*/) {
        if (found.empty() && opcost::detail::is_type_field<Field>) found = key;
      };
      T::fields(look, blank);
    }
    return found;
  }

  const row& at(const std::string& name) const {
    static_cast<void>(types_.keys(name));  // The registry words the error for an unknown name.
    return *std::find_if(rows_.begin(), rows_.end(), [&](const row& entry) {
      return opcost::detail::same_name(entry.name.c_str(), name.c_str());
    });
  }

  registry<any_benchmark> types_{"benchmark"};
  std::vector<row> rows_;
};

/// The program's benchmarks.
inline catalog& benchmarks() {
  static catalog all;
  return all;
}

}  // namespace opcost::suite::detail
