#pragma once

#include <opcost/suite/benchmark.hpp>
#include <string>
#include <vector>

namespace opcost::built_in {

using suite::of_descriptor;
using suite::registration;
using suite::run_options;
using suite::shape_sampler;
using texts = std::vector<std::string>;

/// Both lists are layers of real models. A GPU gets larger models or batches, to fill it.
inline texts for_backend(const run_options& options, const texts& cpu, const texts& gpu) {
  return options.backend == "cpu" ? cpu : gpu;
}

}  // namespace opcost::built_in
