#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <opcost/measure/backend.hpp>
#include <opcost/reference/random_inputs.hpp>
#include <opcost/reference/reference.hpp>
#include <string>
#include <vector>

namespace opcost {

/// How far a kernel's output is from the reference.
struct output_check {
  /// The largest difference, over the largest magnitude in that output.
  double error = 0;
  double tolerance = 0;

  bool passed() const { return error <= tolerance; }
};

/// A few units in the last place, for sums that were taken in another order. Integers are exact.
inline double tolerance_of(dtype type) {
  switch (type) {
    case dtype::f64: return 1e-10;
    case dtype::f32: return 2e-4;
    case dtype::tf32:
    case dtype::f16: return 5e-3;
    case dtype::bf16: return 3e-2;
    case dtype::f8e4m3: return 0.13;
    case dtype::f8e5m2: return 0.26;
    default: return 0;
  }
}

namespace detail {

/// Infinite if the sizes or types differ, or for a NaN, or an infinity that only one side has.
inline double relative_error(const host_tensor& actual, const host_tensor& expected) {
  if (actual.size() != expected.size() || actual.spec.type != expected.spec.type) return HUGE_VAL;
  double largest = 0;
  double worst = 0;
  for (std::int64_t i = expected.size(); i-- > 0;) {
    if (std::isfinite(expected.get(i))) largest = std::max(largest, std::abs(expected.get(i)));
    if (actual.get(i) == expected.get(i)) continue;
    const double difference = std::abs(actual.get(i) - expected.get(i));
    worst = std::isfinite(difference) ? std::max(worst, difference) : HUGE_VAL;
  }
  return largest > 0 ? worst / largest : worst;
}

}  // namespace detail

/// The tolerance of the coarsest type among the outputs and the arithmetic. fp8 products are exact
/// in their f32 accumulator, so as inputs they count as bf16.
inline output_check compare_outputs(const any_op& operation, const std::vector<host_tensor>& actual,
                                    const std::vector<host_tensor>& expected) {
  const double arithmetic = tolerance_of(operation.compute_type().value_or(dtype::i32));
  output_check result{actual.size() == expected.size() ? 0 : HUGE_VAL,
                      std::min(arithmetic, tolerance_of(dtype::bf16))};
  for (std::size_t i = 0; i < std::min(actual.size(), expected.size()); ++i) {
    result.error = std::max(result.error, detail::relative_error(actual[i], expected[i]));
    result.tolerance = std::max(result.tolerance, tolerance_of(expected[i].spec.type));
  }
  return result;
}

/// Runs the backend's kernel and the reference on the same random inputs. For a `sequence`, gives
/// the first step that fails, or else the last.
inline output_check check_output(const any_op& operation, backend& runner, std::uint64_t seed = 1) {
  const std::vector<any_op> steps = operation.steps();
  // Not the traffic: an embedding needs its whole table, however few rows it reads.
  const auto is_large = [](const any_op& step) { return operands_of(step).total_bytes() > 1_GiB; };
  if (operation.cost().flops > detail::largest_checked_work ||
      std::any_of(steps.begin(), steps.end(), is_large)) {
    throw error(std::string{operation.label().c_str()} +
                " is too large for the reference loops: check at most 2 GFLOP and 1 GiB");
  }
  output_check result;
  for (const any_op& step : steps) {
    if (operands_of(step).outputs.empty()) continue;  // A view has no kernel.
    const std::vector<host_tensor> inputs = random_inputs(step, seed);
    const std::vector<host_tensor> actual = runner.evaluate(step, inputs);
    result = compare_outputs(step, actual, reference_outputs(step, inputs));
    if (!result.passed()) break;
  }
  return result;
}

}  // namespace opcost
