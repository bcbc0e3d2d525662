#pragma once

#include <algorithm>
#include <concepts>
#include <functional>
#include <opcost/suite/options.hpp>
#include <opcost/suite/problem.hpp>
#include <opcost/suite/shape_sampler.hpp>
#include <opcost/workload/registry.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::suite {

/// A benchmark lists its `fields` as a descriptor does, and has the two members below. A
/// configuration is text such as "m=128 n=768". These members are optional:
///
///   void kernel(const kernel_call&) const;      in place of the backend's library
///   void reference(const kernel_call&) const;   in place of the descriptors' reference loops
///   operand_list operands() const;              where the descriptors do not say
///   bool supports(const run_options&) const;    otherwise only the CPU supports a `kernel`
///   void vary(shape_sampler&);                  makes it dynamic: draws smaller sizes
///   static constexpr const char* engine;        names the `kernel` in results
template <class T>
concept benchmark_type = std::copyable<T> && requires(const T& benchmark, run_options options) {
  { T::configurations(options) } -> std::convertible_to<std::vector<std::string>>;
  { benchmark.descriptors() } -> std::convertible_to<chain>;
};

/// A base for the benchmark of one descriptor, whose fields are the configuration.
template <op Op>
struct of_descriptor {
  Op descriptor = Op::blank();

  static void fields(auto&& visit, auto&... self) { Op::fields(visit, self.descriptor...); }
  chain descriptors() const { return {descriptor}; }
};

/// Any benchmark in one configuration.
class any_benchmark {
 public:
  template <class T>
    requires(!std::same_as<T, any_benchmark> && benchmark_type<T>)
  explicit any_benchmark(const T& benchmark) : forward_(problem_of(benchmark)) {
    if constexpr (requires { T::engine; }) engine_ = T::engine;
    if constexpr (requires { &T::supports; }) {
      supports_ = [benchmark](const run_options& options) { return benchmark.supports(options); };
    }
    if constexpr (requires { &T::vary; }) {
      draw_ = [benchmark](shape_sampler& sampler) {
        T smaller = benchmark;
        smaller.vary(sampler);
        return problem_of(smaller);
      };
    }
  }

  const problem& forward() const { return forward_; }

  /// The name of its own kernel, if it has one.
  const std::string& engine() const { return engine_; }

  bool supports(const run_options& options) const {
    return supports_ ? supports_(options) : !forward_.kernel || options.backend == "cpu";
  }

  bool is_dynamic() const { return static_cast<bool>(draw_); }
  problem draw(shape_sampler& sampler) const { return draw_ ? draw_(sampler) : forward_; }

 private:
  // Members are found by name, so that one with the wrong signature fails to compile.
  template <class T>
  static problem problem_of(const T& benchmark) {
    problem made{benchmark.descriptors()};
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

  problem forward_;
  std::string engine_ = "custom";
  std::function<bool(const run_options&)> supports_;
  std::function<problem(shape_sampler&)> draw_;
};

/// Benchmarks by name, with their default configurations.
class catalog {
 public:
  template <benchmark_type T>
  catalog& add(const std::string& name) {
    types_.add<T>(name);
    rows_.push_back({name, has_type_field<T>(), [](const run_options& options) {
                       return std::vector<std::string>(T::configurations(options));
                     }});
    return *this;
  }

  std::vector<std::string> names() const { return types_.names(); }
  std::vector<std::string> keys(const std::string& name) const { return types_.keys(name); }

  /// Whether it takes an element type; otherwise its descriptors fix one.
  bool has_type(const std::string& name) const { return at(name).has_type; }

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

  /// `type` fills the benchmark's element type, if it has such a field and `given` does not.
  any_benchmark make(const std::string& name, settings given, dtype type) const {
    const auto sets_type = [](const setting& field) { return field.key == "dtype"; };
    if (at(name).has_type && std::none_of(given.begin(), given.end(), sets_type)) {
      given.push_back({"dtype", name_of(type)});
    }
    return types_.make(name, given);
  }

 private:
  struct row {
    std::string name;
    bool has_type;
    std::vector<std::string> (*configurations)(const run_options&);
  };

  template <class T>
  static bool has_type_field() {
    bool found = false;
    if constexpr (has_fields<T>) {
      const T blank = opcost::detail::blank_of<T>();
      const auto look = [&]<class Field>(const char* /*key*/, const Field& /*field*/) {
        found = found || opcost::detail::is_type_field<Field>;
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

/// Lets a benchmark register itself from its own file:
///
///   const opcost::suite::registration<my_softmax> entry{"my_softmax"};
template <benchmark_type T>
struct registration {
  explicit registration(const std::string& name) { benchmarks().add<T>(name); }
};

}  // namespace opcost::suite
