#pragma once

#include <ATen/core/ivalue.h>  // Before other ATen headers, or Clang 14 rejects them as C++20.

#include <cstdio>
#include <exception>
#include <memory>
#include <opcost/aten/operators.hpp>
#include <opcost/profiler/profiler.hpp>
#include <opcost/report/recording.hpp>
#include <opcost/torch/adapter.hpp>
#include <utility>

namespace opcost::libtorch {

/// A profiler with the adapter in each of its windows. One line profiles a block:
///
///   opcost::libtorch::profiler profiler;
///
/// Unless `finish()` has taken the recording, its table goes to standard error at the end.
class profiler : public opcost::profiler {
 public:
  explicit profiler(profiler_options options = {}, adapter_options adapting = {})
      : opcost::profiler(with_adapter(std::move(options), std::move(adapting))) {}

  profiler(const profiler&) = delete;
  profiler& operator=(const profiler&) = delete;

  ~profiler() {
    try {
      if (!finished()) std::fputs(to_text(finish()).c_str(), stderr);
    } catch (const std::exception& problem) {
      std::fprintf(stderr, "opcost: the profile cannot be printed: %s\n", problem.what());
    }
  }

 private:
  static profiler_options with_adapter(profiler_options options, adapter_options adapting) {
    if (options.target && !options.target->peaks.tf32) adapting.gpu_has_tf32 = false;
    const auto hook = std::make_shared<adapter>(aten::operators(), std::move(adapting));
    for (step_window& window : options.windows) window.hooks.push_back(hook);
    return options;
  }
};

}  // namespace opcost::libtorch
