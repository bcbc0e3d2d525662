#pragma once

#include <concepts>
#include <opcost/reference/chain.hpp>
#include <opcost/suite/detail/catalog.hpp>
#include <opcost/suite/kernel_call.hpp>
#include <opcost/suite/options.hpp>
#include <opcost/suite/shape_sampler.hpp>
#include <string>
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

/// Lets a benchmark register itself from its own file:
///
///   const opcost::suite::registration<my_softmax> entry{"my_softmax"};
template <benchmark_type T>
struct registration {
  explicit registration(const std::string& name) { detail::benchmarks().add<T>(name); }
};

}  // namespace opcost::suite
