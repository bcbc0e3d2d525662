#pragma once

// Timers, vendor kernels and the speed-of-light rating. It is host code, so it needs no nvcc.
// Link the CUDA runtime, cuBLAS and cuBLASLt, and cuDNN 9 if OPCOST_WITH_CUDNN is defined.
// The two timers' headers need the runtime alone. Before glibc 2.34, all of them also need libdl.

#include <opcost/gpu/backend.hpp>
#include <opcost/gpu/speed_of_light.hpp>
#include <opcost/gpu/time_events.hpp>
#include <opcost/gpu/time_graph.hpp>
