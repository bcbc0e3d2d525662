#pragma once

#include <cuda_profiler_api.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdint>
#include <opcost/gpu/error.hpp>
#include <opcost/measure/profiler_schedule.hpp>
#include <optional>
#include <string>
#include <utility>

namespace opcost::gpu {

/// An NVTX range for each step and each scope. NVTX is header-only; link with `-ldl`.
class nvtx_ranges final : public window_hook {
 public:
  void begin_step(std::uint64_t step) override {
    stop();
    // A step may begin and end inside different scopes, so it stays off the thread's stack.
    step_ = nvtxRangeStartA(("step " + std::to_string(step)).c_str());
  }

  void stop() override {
    if (const auto open = std::exchange(step_, std::nullopt)) nvtxRangeEnd(*open);
  }

  bool follows_scopes() const override { return true; }
  void enter(const char* name) noexcept override { nvtxRangePushA(name); }
  void leave() noexcept override { nvtxRangePop(); }

 private:
  std::optional<nvtxRangeId_t> step_;
};

/// Starts and stops Nsight's capture. Run the program under
/// `nsys profile --capture-range=cudaProfilerApi` or `ncu --profile-from-start off`.
class nsight_capture final : public window_hook {
 public:
  void start() override { check(cudaProfilerStart(), "cudaProfilerStart"); }
  void stop() override { check(cudaProfilerStop(), "cudaProfilerStop"); }
};

}  // namespace opcost::gpu
