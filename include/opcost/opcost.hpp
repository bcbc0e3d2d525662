#pragma once

// All that needs no third-party library. To count and nothing else, <opcost/ops.hpp> is far quicker
// to compile.

#include <opcost/aten/operators.hpp>
#include <opcost/device/lookup.hpp>
#include <opcost/device/roofline.hpp>
#include <opcost/device/tiling.hpp>
#include <opcost/latency/predict.hpp>
#include <opcost/measure/empirical_model.hpp>
#include <opcost/measure/host_timer.hpp>
#include <opcost/measure/measure.hpp>
#include <opcost/measure/output_check.hpp>
#include <opcost/models/transformer_cost.hpp>
#include <opcost/models/transformer_presets.hpp>
#include <opcost/ops.hpp>
#include <opcost/profiler/profiler.hpp>
#include <opcost/text/descriptors.hpp>
#include <opcost/text/parse_op.hpp>
#include <opcost/workload/aggregate.hpp>
#include <opcost/workload/estimator.hpp>
