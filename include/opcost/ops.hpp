#pragma once

// Counting alone: needs no library, and also compiles in CUDA kernels and without exceptions.

#include <opcost/core/tensor_spec.hpp>
#include <opcost/ops/attention.hpp>
#include <opcost/ops/bmm.hpp>
#include <opcost/ops/conv.hpp>
#include <opcost/ops/elementwise.hpp>
#include <opcost/ops/embedding.hpp>
#include <opcost/ops/gemm.hpp>
#include <opcost/ops/grouped_gemm.hpp>
#include <opcost/ops/linear.hpp>
#include <opcost/ops/matmul.hpp>
#include <opcost/ops/movement.hpp>
#include <opcost/ops/norm.hpp>
#include <opcost/ops/pool.hpp>
#include <opcost/ops/quantize.hpp>
#include <opcost/ops/reduction.hpp>
#include <opcost/ops/softmax.hpp>
#include <opcost/ops/view.hpp>
