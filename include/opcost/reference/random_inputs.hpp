#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <opcost/reference/host_tensor.hpp>
#include <opcost/reference/operands.hpp>
#include <random>
#include <vector>

namespace opcost {

namespace detail {

/// Random values repeat after so many. It is prime, so rows of usual lengths never repeat in step.
inline constexpr std::int64_t random_period = 65521;

inline bool needs_positive(const elementwise<>& op, int /*input*/) {
  return op.function == pointwise::log || op.function == pointwise::sqrt ||
         op.function == pointwise::rsqrt || op.function == pointwise::pow;
}
inline bool needs_positive(const norm_form& op, int input) {
  return op.given_stats && input == op.params() + op.stats();
}
template <class Op>
bool needs_positive(const Op& /*op*/, int /*input*/) {
  return false;
}

/// Whether an input is a logarithm's or root's argument, or a variance.
inline bool must_be_positive(const any_op& operation, std::size_t input) {
  return visit_forward(operation, [&](const auto& op, bool is_backward) {
    const int of_forward = static_cast<int>(input) - int{is_backward};
    return of_forward >= 0 && needs_positive(op, of_forward);
  });
}

inline double random_element(dtype type, bool positive, std::mt19937_64& random) {
  const std::uint64_t bits = random();
  const bool coin = (bits & 1U) != 0;
  if (type == dtype::boolean) return coin ? 1 : 0;
  const double unit = static_cast<double>(bits >> 11U) * 0x1p-53;
  const double magnitude =
      format_of(type).floating ? 0.125 + 0.875 * unit : 1 + std::floor(3 * unit);
  return coin && !positive && type != dtype::u8 ? -magnitude : magnitude;
}

}  // namespace detail

/// Fills a tensor with finite values that are never zero: constant data draws less power and runs
/// faster than real data. Floats lie from 1/8 to 1 in magnitude, integers from 1 to 3.
inline void fill_random(const tensor_view& tensor, std::uint64_t seed, bool positive = false) {
  std::mt19937_64 random{seed};
  const std::int64_t drawn = std::min(tensor.size(), detail::random_period);
  for (std::int64_t i = 0; i < drawn; ++i) {
    tensor.set(i, detail::random_element(tensor.spec.type, positive, random));
  }
  const std::size_t total = storage_bytes(tensor.spec);
  const auto block = static_cast<std::size_t>(drawn * plain_size_of(tensor.spec.type));
  for (std::size_t done = block; done < total; done += block) {
    std::memcpy(tensor.data + done, tensor.data, std::min(block, total - done));
  }
}

/// Inputs on which the operator's result is finite, in the order of `operands_of`.
inline std::vector<host_tensor> random_inputs(const any_op& operation, std::uint64_t seed = 1) {
  std::vector<host_tensor> inputs;
  for (const tensor_spec& spec : operands_of(operation).inputs) {
    const std::size_t index = inputs.size();
    const bool positive = detail::must_be_positive(operation, index);
    fill_random(inputs.emplace_back(spec).view(), seed * 64 + index, positive);
  }
  const auto* gradient = operation.get_if<embedding_backward<>>();
  if (const auto* lookup = gradient ? &gradient->forward : operation.get_if<embedding<>>()) {
    std::mt19937_64 random{seed};
    host_tensor& indices = inputs.back();
    for (std::int64_t i = 0; i < indices.size(); ++i) {
      indices.set(i, static_cast<double>(random() % static_cast<std::uint64_t>(lookup->rows)));
    }
  }
  return inputs;
}

}  // namespace opcost
