#pragma once

#include <memory>
#include <opcost/latency/predict.hpp>
#include <opcost/workload/aggregate.hpp>

namespace opcost {

/// Gives `aggregate` each operator's roofline and prediction. It keeps a copy of the profile.
inline estimator estimator_for(const profile& target, predict_options conditions = {}) {
  return [kept = std::make_shared<const profile>(target), conditions](const any_op& operation) {
    estimates result{.bound = roofline(operation, kept->device)};
    if (const auto time = predict(operation, *kept, conditions).time) result.predicted = *time;
    return result;
  };
}

}  // namespace opcost
