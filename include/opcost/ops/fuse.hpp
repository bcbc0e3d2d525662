#pragma once

#include <opcost/core/config.hpp>
#include <opcost/ops/composite.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

namespace detail {

/// The bytes of a kernel's first output, without saved statistics and the like. From
/// `result_bytes()`; otherwise the first of several outputs is taken to have the compute type.
OPCOST_EITHER_SIDE
template <op Op>
OPCOST_HD constexpr bytes result_bytes_of(const Op& kernel, bytes written) {
  maybe<bytes> result;
  if constexpr (requires { kernel.result_bytes(); }) result = kernel.result_bytes();
  const output_list outputs = result ? output_list{} : for_outputs{}(kernel);
  if (outputs.size() > 1 && outputs[0]) {
    if (const maybe<dtype> type = compute_type_of(kernel))
      result = tensor_bytes(*type, *outputs[0]);
  }
  return result && *result < written ? *result : written;
}

}  // namespace detail

/// One kernel made of steps, of which each takes the result of the one before. What they pass on
/// is not compulsory traffic: it counts as `intermediate`. `fuse` makes one.
template <class... Steps>
class fusion : public detail::composite<Steps...> {
  using unfused = detail::composite<Steps...>;

 public:
  static constexpr const char* name = "fused";

  using unfused::unfused;

  template <class Visit>
  OPCOST_HD constexpr void for_each_part(Visit& visit) const {
    detail::for_each_in(this->steps_,
                        [&](const auto& step) { opcost::for_each_part(step, visit); });
  }

  OPCOST_HD constexpr status check() const {
    if (const status verdict = unfused::check(); !verdict) return verdict;
    if (!flow().fits) return invalid("fuse: each step must read the result of the one before");
    return {};
  }

  OPCOST_HD constexpr opcost::cost cost() const {
    opcost::cost total = unfused::cost();
    const bytes passed = flow().passed;
    total.read = total.read - passed;
    total.written = total.written - passed;
    total.intermediate += 2 * passed;
    return total;
  }

  OPCOST_HD constexpr bytes result_bytes() const { return flow().result; }

  OPCOST_HD constexpr output_list outputs() const {
    output_list last;
    detail::for_each_in(this->steps_, [&](const auto& step) { last = outputs_of(step); });
    return last;
  }

  /// `linear_8x32x16+gelu_8x32`.
  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text;
    detail::for_each_in(this->steps_, [&](const auto& step) {
      text << (text.empty() ? "" : "+") << label_of(step).c_str();
    });
    return text;
  }

 private:
  struct data_flow {
    bytes passed;
    bytes result;
    bool fits = true;
  };

  OPCOST_HD constexpr data_flow flow() const {
    data_flow all;
    detail::for_each_in(this->steps_, [&](const auto& step) {
      bool is_first = true;  // Of a sequence, only the first kernel is known to take the result.
      opcost::for_each_step(step, [&](const auto& kernel) {
        const opcost::cost work = detail::for_cost{}(kernel);
        if (work.traffic() == bytes{}) return;  // A view hands on what it is given.
        if (is_first) {
          all.fits = all.fits && work.read >= all.result;
          all.passed += all.result;
        }
        is_first = false;
        all.result = detail::result_bytes_of(kernel, work.written);
      });
    });
    return all;
  }
};

/// `fuse(norm, up, gelu, down)`. A container, such as `std::vector<any_op>`, gives its steps.
OPCOST_EITHER_SIDE
template <class... Steps>
OPCOST_HD constexpr fusion<Steps...> fuse(const Steps&... steps) {
  return fusion<Steps...>(steps...);
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
