#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <opcost/reference/indexing.hpp>
#include <opcost/reference/operands.hpp>

namespace opcost::detail::reference {

using triple = std::array<double, 3>;

/// A function's value at a point, and its derivative by each operand.
struct local_value {
  double value;
  triple slope;
};

inline local_value silu_at(double x) {
  const double sigmoid = 1 / (1 + std::exp(-x));
  return {x * sigmoid, {sigmoid * (1 + x * (1 - sigmoid))}};
}

inline local_value gelu_at(double x) {
  const double below = (1 + std::erf(x / std::numbers::sqrt2)) / 2;
  return {x * below, {below + x * std::exp(-x * x / 2) / std::sqrt(2 * std::numbers::pi)}};
}

inline local_value gelu_tanh_at(double x) {
  constexpr double cubic = 0.044715;  // Hendrycks and Gimpel, 2016.
  const double scale = std::sqrt(2 / std::numbers::pi);
  const double t = std::tanh(scale * (x + cubic * x * x * x));
  return {x * (1 + t) / 2, {(1 + t + x * (1 - t * t) * scale * (1 + 3 * cubic * x * x)) / 2}};
}

inline local_value first_if(bool first, double x, double y) {
  return first ? local_value{x, {1, 0}} : local_value{y, {0, 1}};
}

inline local_value evaluate(pointwise function, const triple& operands) {
  const auto [x, y, z] = operands;
  switch (function) {
    case pointwise::add: return {x + y, {1, 1}};
    case pointwise::sub: return {x - y, {1, -1}};
    case pointwise::mul: return {x * y, {y, x}};
    case pointwise::div: return {x / y, {1 / y, -x / (y * y)}};
    case pointwise::pow:
      return {std::pow(x, y), {y * std::pow(x, y - 1), std::pow(x, y) * std::log(x)}};
    case pointwise::min: return first_if(x < y, x, y);
    case pointwise::max: return first_if(x > y, x, y);
    case pointwise::compare: return {x > y ? 1.0 : 0.0, {}};
    case pointwise::where: return {x != 0 ? y : z, {0, x, 1 - x}};
    case pointwise::fma: return {x * y + z, {y, x, 1}};
    case pointwise::neg: return {-x, {-1}};
    case pointwise::abs: return {std::abs(x), {std::copysign(1, x)}};
    case pointwise::sqrt: return {std::sqrt(x), {0.5 / std::sqrt(x)}};
    case pointwise::rsqrt: return {1 / std::sqrt(x), {-0.5 / (x * std::sqrt(x))}};
    case pointwise::exp: return {std::exp(x), {std::exp(x)}};
    case pointwise::log: return {std::log(x), {1 / x}};
    case pointwise::sin: return {std::sin(x), {std::cos(x)}};
    case pointwise::cos: return {std::cos(x), {-std::sin(x)}};
    case pointwise::tanh: return {std::tanh(x), {1 - std::tanh(x) * std::tanh(x)}};
    case pointwise::erf: return {std::erf(x), {2 * std::numbers::inv_sqrtpi * std::exp(-x * x)}};
    case pointwise::relu: return first_if(x > 0, x, 0);
    case pointwise::sigmoid: return {1 / (1 + std::exp(-x)), {1 / (2 + 2 * std::cosh(x))}};
    case pointwise::silu: return silu_at(x);
    case pointwise::gelu: return gelu_at(x);
    case pointwise::gelu_tanh: return gelu_tanh_at(x);
    case pointwise::swiglu:
      return {silu_at(x).value * y, {silu_at(x).slope[0] * y, silu_at(x).value}};
    case pointwise::custom: break;
  }
  throw unsupported("a custom function has no kernel");
}

inline local_value evaluate(pointwise function, tensors in, const position& at) {
  triple operands{scalar_operand, scalar_operand, scalar_operand};
  for (std::size_t i = 0; i < in.size(); ++i) operands[i] = in[i].get(at.in(in[i].spec.dims));
  return evaluate(function, operands);
}

inline void forward(const elementwise<>& op, tensors in, tensors out) {
  for_each_position(out[0].spec.dims, [&](const position& at, std::int64_t offset) {
    out[0].set(offset, evaluate(op.function, in, at).value);
  });
}

inline void backward(const elementwise<>& op, const tensor_view& dy, tensors in, tensors out) {
  std::size_t next = 0;
  for (std::size_t i = 0; i < in.size(); ++i) {
    if (!op.has_gradient(static_cast<int>(i))) continue;
    sums gradient{in[i].spec.dims};
    for_each_position(dy.spec.dims, [&](const position& at, std::int64_t offset) {
      gradient[at.in(in[i].spec.dims)] += dy.get(offset) * evaluate(op.function, in, at).slope[i];
    });
    gradient.store(out[next++]);
  }
}

inline void forward(const quantize<>& op, tensors in, tensors out) {
  const double offset = format_of(op.target()).floating ? 0 : quantize_offset;
  const std::int64_t size = in[0].size();
  for (std::int64_t i = 0; i < size; ++i) out[0].set(i, in[0].get(i) / quantize_scale + offset);
}

}  // namespace opcost::detail::reference
