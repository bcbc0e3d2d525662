#pragma once

#include <opcost/gpu/batch_timers.hpp>
#include <opcost/suite/options.hpp>

namespace opcost::suite {

// CUDA time for `run_batches`.
using gpu::event_timer;
using gpu::graph_timer;

}  // namespace opcost::suite
