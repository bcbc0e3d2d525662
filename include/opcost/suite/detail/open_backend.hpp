#pragma once

#include <algorithm>
#include <memory>
#include <opcost/measure/backend_registry.hpp>
#include <opcost/suite/detail/runner.hpp>
#include <opcost/suite/options.hpp>
#include <string>
#include <vector>
#ifdef OPCOST_WITH_CPU
#include <opcost/cpu/backend.hpp>
#endif
#ifdef OPCOST_WITH_CUDA
#include <opcost/gpu/backend.hpp>
#include <opcost/suite/cuda_timers.hpp>
#endif

namespace opcost::suite::detail {

/// `--threads` and `--gpu` become settings of the backend's entry.
inline std::unique_ptr<backend> open_named(const std::string& name, const run_options& options) {
  if (!backends().contains(name) && (name == "cpu" || name == "cuda")) {
    throw system_failure(std::string{"this suite was built without "} +
                         (name == "cpu"
                              ? "OPCOST_WITH_CPU, which needs oneDNN (Debian: libdnnl-dev)"
                              : "OPCOST_WITH_CUDA, which needs the CUDA Toolkit"));
  }
  settings given;
  if (options.threads) given.push_back({"threads", std::to_string(*options.threads)});
  if (options.gpu) given.push_back({"gpu", std::to_string(*options.gpu)});
  std::unique_ptr<backend> opened = backends().make(name, given).open();
  const std::vector<timer_kind> timers = opened->loop_timers();
  if (options.timer && std::count(timers.begin(), timers.end(), *options.timer) == 0) {
    throw error(std::string{"--timer "} + name_of(*options.timer) + " is not one that --backend " +
                name + " has" + (options.threads ? " with these --threads" : ""));
  }
  return opened;
}

/// The backend that the options name or imply; if they leave it open, a GPU where there is one.
inline std::unique_ptr<backend> open_backend(const run_options& options) {
  const bool for_cpu =
      options.threads || options.timer == timer_kind::cpu || options.timer == timer_kind::wall;
  const bool for_cuda =
      options.gpu || options.timer == timer_kind::events || options.timer == timer_kind::graph;
  std::string name = opcost::detail::lower_case(options.backend);
  if (name.empty() && (for_cpu || for_cuda)) name = for_cpu ? "cpu" : "cuda";
  if ((name == "cpu" && for_cuda) || (name == "cuda" && for_cpu)) {
    throw error(
        "--threads and the timers cpu and wall go with --backend cpu; --gpu and the timers "
        "events and graph go with --backend cuda");
  }
  if (!name.empty()) return open_named(name, options);
  try {
    if (backends().contains("cuda")) return open_named("cuda", options);
  } catch (const system_failure& problem) {
    note(std::string{"using the CPU: "} + problem.what());
  }
  return open_named("cpu", options);
}

}  // namespace opcost::suite::detail
