// The one C++20 file of a C or C++17 project. No exception leaves it.

#include "costs.h"

#include <exception>
#include <opcost/device/lookup.hpp>
#include <opcost/latency/predict.hpp>
#include <opcost/text/parse_op.hpp>

namespace {

/// Of a fixed size, so that reporting a failure cannot fail.
thread_local opcost::message last_error;

costs_status failure(costs_status status, const char* cause) {
  last_error = cause;
  return status;
}

template <class Action>
costs_status guarded(Action action) noexcept {
  try {
    return action();
  } catch (const opcost::error& problem) {
    return failure(COSTS_BAD_INPUT, problem.what());
  } catch (const std::exception& problem) {
    return failure(COSTS_FAILED, problem.what());
  }
}

uint64_t in_64_bits(opcost::count value) {
  if (value.high() != 0) throw opcost::error("a count does not fit in 64 bits");
  return value.low();
}

}  // namespace

costs_status costs_count(const char* operation, costs_work* work) {
  if (operation == nullptr || work == nullptr) return failure(COSTS_BAD_INPUT, "a null argument");
  return guarded([&] {
    const opcost::cost counted = cost_of(opcost::parse_op(operation));
    *work = {in_64_bits(counted.flops.value), in_64_bits(counted.traffic().value)};
    return COSTS_OK;
  });
}

costs_status costs_predict(const char* operation, const char* device, costs_time* time) {
  if (operation == nullptr || device == nullptr || time == nullptr)
    return failure(COSTS_BAD_INPUT, "a null argument");
  return guarded([&] {
    const opcost::any_op parsed = opcost::parse_op(operation);
    const opcost::device& target = opcost::device_named(device);
    const opcost::prediction estimate = predict(parsed, target);
    if (!estimate.time) return failure(COSTS_UNKNOWN, estimate.reason.c_str());
    *time = {roofline(parsed, target)->time.us(), estimate.time->us()};
    return COSTS_OK;
  });
}

const char* costs_last_error(void) { return last_error.c_str(); }
