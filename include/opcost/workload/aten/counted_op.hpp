#pragma once

#include <opcost/core/tensor_spec.hpp>
#include <opcost/ops/op.hpp>
#include <opcost/workload/any_op.hpp>
#include <string>

namespace opcost::aten {

/// An operator that has no descriptor of its own, given by its count.
struct counted_op {
  std::string title;
  opcost::family family = opcost::family::other;
  opcost::cost work{};
  output_list results{};
  maybe<dtype> type{};

  const char* name() const { return title.c_str(); }
  opcost::cost cost() const { return work; }
  output_list outputs() const { return results; }
  maybe<dtype> compute_type() const { return type; }
  opcost::label label() const {
    if (results.empty() || !results[0]) return name();
    return opcost::detail::make_label(name(), *results[0]);
  }
};

namespace detail {

/// An operator with one output, which it writes in full.
inline any_op counted(const char* name, family kind, count operations, bytes read,
                      const tensor_spec& result) {
  const cost work{
      .flops = {operations}, .read = read, .written = tensor_bytes(result.type, result.dims)};
  return counted_op{name, kind, work, {result.dims}, result.type};
}

/// Descriptors take dense operands; strides and side inputs change what is read.
inline any_op reading(const any_op& described, bytes read) {
  cost work = described.cost();
  work.read = read;
  return described.with_cost(work);
}

inline any_op moving(const any_op& described, bytes read, bytes written) {
  cost work = described.cost();
  work.read = read;
  work.written = written;
  return described.with_cost(work);
}

}  // namespace detail

}  // namespace opcost::aten
