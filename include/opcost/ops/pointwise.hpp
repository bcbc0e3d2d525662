#pragma once

#include <opcost/core/config.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

enum class pointwise : unsigned char {
  add,
  sub,
  mul,
  div,
  pow,
  min,
  max,
  compare,  ///< x > y, as a boolean.
  where,    ///< y where the boolean x holds, otherwise z.
  fma,      ///< x * y + z.
  neg,
  abs,
  sqrt,
  rsqrt,
  exp,
  log,
  sin,
  cos,
  tanh,
  erf,
  relu,
  sigmoid,
  silu,
  gelu,
  gelu_tanh,
  swiglu,  ///< silu(x) * y.
  custom,  ///< Any other function; give `flops_per_element`.
};

struct pointwise_traits {
  const char* name = nullptr;
  int min_tensors = 0;  ///< Operands past these may be scalars, which move no bytes.
  int max_tensors = 0;
  int flops = 0;           ///< Per element. Each arithmetic step, exp, tanh or erf counts as one.
  int gradient_flops = 0;  ///< Per element, for all operands, from the inputs alone.
  bool transcendental = false;  ///< Needs exp, log or their like; `custom` is assumed to.
  int complex_flops = 0;  ///< Real FLOPs on complex operands; 0 if that depends on the algorithm.
};

OPCOST_HD constexpr pointwise_traits traits_of(pointwise function) {
  switch (function) {
    case pointwise::add: return {"add", 1, 2, 1, 0, false, 2};
    case pointwise::sub: return {"sub", 1, 2, 1, 1, false, 2};
    case pointwise::mul: return {"mul", 1, 2, 1, 2, false, 6};
    case pointwise::div: return {"div", 1, 2, 1, 4, false, 11};
    case pointwise::pow: return {"pow", 1, 2, 1, 7};
    case pointwise::min: return {"min", 1, 2, 1, 3};
    case pointwise::max: return {"max", 1, 2, 1, 3};
    case pointwise::compare: return {"compare", 1, 2, 1, 0};
    case pointwise::where: return {"where", 2, 3, 1, 2, false, 2};
    case pointwise::fma: return {"fma", 3, 3, 2, 2, false, 8};
    case pointwise::neg: return {"neg", 1, 1, 1, 1, false, 2};
    case pointwise::abs: return {"abs", 1, 1, 1, 2, false, 4};
    case pointwise::sqrt: return {"sqrt", 1, 1, 1, 3};
    case pointwise::rsqrt: return {"rsqrt", 1, 1, 1, 4};
    case pointwise::exp: return {"exp", 1, 1, 1, 2, true};
    case pointwise::log: return {"log", 1, 1, 1, 1, true};
    case pointwise::sin: return {"sin", 1, 1, 1, 2, true};
    case pointwise::cos: return {"cos", 1, 1, 1, 3, true};
    case pointwise::tanh: return {"tanh", 1, 1, 1, 4, true};
    case pointwise::erf: return {"erf", 1, 1, 1, 5, true};
    case pointwise::relu: return {"relu", 1, 1, 1, 1};
    case pointwise::sigmoid: return {"sigmoid", 1, 1, 4, 7, true};
    case pointwise::silu: return {"silu", 1, 1, 4, 9, true};
    case pointwise::gelu: return {"gelu", 1, 1, 5, 11, true};
    case pointwise::gelu_tanh: return {"gelu_tanh", 1, 1, 9, 18, true};
    case pointwise::swiglu: return {"swiglu", 2, 2, 5, 12, true};
    case pointwise::custom: return {"custom", 1, 3, 0, 0, true};
  }
  return {};
}

OPCOST_HD constexpr const char* name_of(pointwise function) { return traits_of(function).name; }

}  // namespace opcost::inline OPCOST_ERROR_MODE
