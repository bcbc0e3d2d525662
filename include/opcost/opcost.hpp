#pragma once

// All that needs no third-party library. To count and nothing else, <opcost/ops.hpp> is far quicker
// to compile.

#include <opcost/device/lookup.hpp>
#include <opcost/device/roofline.hpp>
#include <opcost/latency/predict.hpp>
#include <opcost/measure/empirical_model.hpp>
#include <opcost/measure/host_timer.hpp>
#include <opcost/measure/measure.hpp>
#include <opcost/measure/output_check.hpp>
#include <opcost/measure/profiler.hpp>
#include <opcost/ops.hpp>
#include <opcost/workload/aggregate.hpp>
#include <opcost/workload/aten.hpp>
#include <opcost/workload/descriptors.hpp>
#include <opcost/workload/estimator.hpp>
#include <opcost/workload/parse_op.hpp>
#include <opcost/workload/transformer_cost.hpp>
#include <opcost/workload/transformer_presets.hpp>
