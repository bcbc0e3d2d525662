#pragma once

#include <cstdint>
#include <memory>
#include <opcost/measure/backend.hpp>
#include <optional>
#include <string>

#include "command.hpp"

namespace opcost::cli {

/// The options that say where kernels run.
struct backend_choice {
  std::string name;
  std::optional<std::int64_t> threads;
  std::optional<std::int64_t> gpu;

  void declare(arguments& args) {
    args.option("--backend", name, "cuda|cpu", "Where to run (default: a GPU if there is one)");
    args.option("--threads", threads, "N",
                "CPU threads (default: 1, timed by CPU time; more use the wall clock)");
    args.option("--gpu", gpu, "N", "The CUDA device's ordinal (default: 0)");
  }

  bool given() const { return !name.empty() || threads || gpu; }

  /// With no choice made, tries the GPU, and otherwise says why not and takes the CPU.
  std::unique_ptr<backend> open() const;
};

}  // namespace opcost::cli
