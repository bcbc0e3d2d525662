#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <opcost/aten/operators.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::testing {

inline aten::argument dense(const shape& dims, dtype type = dtype::f32) {
  return aten::argument::tensor({dims, type});
}

inline aten::argument strided(const shape& dims, const shape& strides) {
  return aten::argument::tensor({dims, dtype::f32, strides});
}

inline aten::argument list_of(const std::vector<shape>& members, dtype type = dtype::f32) {
  aten::argument list = aten::argument::tensor_list({});
  for (const shape& dims : members) list.tensors.push_back({dims, type});
  return list;
}

inline aten::argument given(std::string text) { return aten::argument::value(std::move(text)); }
inline aten::argument omitted() { return aten::argument::none(); }

inline aten::mapped_call mapped(std::string name, std::vector<aten::argument> arguments) {
  return aten::operators().map({std::move(name), std::move(arguments)});
}

/// The operator of a call that must be costed exactly.
inline any_op exactly(std::string name, std::vector<aten::argument> arguments) {
  const aten::mapped_call result = mapped(std::move(name), std::move(arguments));
  CHECK(result.reason == std::string{});
  CHECK(result.op.cost().exact);
  return result.op;
}

inline std::int64_t flops_in(const any_op& op) { return op.cost().flops.value.to_dim(); }
inline std::int64_t read_by(const any_op& op) { return op.cost().read.value.to_dim(); }
inline std::int64_t written_by(const any_op& op) { return op.cost().written.value.to_dim(); }

}  // namespace opcost::testing
