#pragma once

// Counting alone: needs no library, and also compiles in CUDA kernels and without exceptions.

#include <opcost/core/tensor_spec.hpp>
#include <opcost/ops/descriptors.hpp>
#include <opcost/ops/fuse.hpp>
#include <opcost/ops/sequence.hpp>
