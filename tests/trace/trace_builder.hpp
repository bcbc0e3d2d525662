#pragma once

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <algorithm>
#include <opcost/import/trace.hpp>
#include <string>
#include <vector>

#include "support/rows.hpp"

namespace opcost::testing {

/// The `args` of an `aten::mm` of [m, k] by [k, n].
inline std::string mm_args(int m, int n, int k, const char* type = "c10::BFloat16") {
  return fmt::format(R"("Input Dims": [[{0}, {2}], [{2}, {1}]], "Input type": ["{3}", "{3}"])", m,
                     n, k, type);
}

inline std::string numbered(const std::string& args, int sequence, int forward_thread = 0) {
  return fmt::format(R"({}{}"Sequence number": {}, "Fwd thread id": {})", args,
                     args.empty() ? "" : ", ", sequence, forward_thread);
}

/// Writes traces as Kineto does, which is to say without escaping names. Times are microseconds.
class trace_builder {
 public:
  std::string device_name = "NVIDIA H100 80GB HBM3";  ///< Empty for a trace without a GPU.
  int sm_count = 132;
  int rank = -1;
  int thread = 1;  ///< Of the host events that follow.
  int gpu = 0;     ///< Of the kernels that follow.
  std::vector<std::string> events;

  trace_builder& event(const char* category, const std::string& name, double start, double length,
                       const std::string& args = "") {
    events.push_back(fmt::format(R"({{"ph": "X", "cat": "{}", "name": "{}", "pid": 9, "tid": {},)"
                                 "\n"
                                 R"( "ts": {}, "dur": {}, "args": {{{}}}}})",
                                 category, name, thread, start, length, args));
    return *this;
  }

  trace_builder& op(const std::string& name, double start, double length,
                    const std::string& args = "") {
    return event("cpu_op", name, start, length, args);
  }
  trace_builder& step(int number, double start, double length) {
    return event("user_annotation", fmt::format("ProfilerStep#{}", number), start, length);
  }
  trace_builder& in_module(const std::string& name, double start, double length) {
    return event("python_function", "nn.Module: " + name, start, length);
  }

  /// The kernels that follow belong to this launch.
  trace_builder& launch(double start, const std::string& name = "cudaLaunchKernel") {
    return event("cuda_runtime", name, start, 1,
                 fmt::format(R"("correlation": {})", ++correlation_));
  }
  trace_builder& forget_launch() {
    ++correlation_;
    return *this;
  }
  trace_builder& kernel(const std::string& name, double start, double length,
                        const char* category = "kernel") {
    return event(category, name, start, length,
                 fmt::format(R"("device": {}, "correlation": {})", gpu, correlation_));
  }

  /// An operator of 10 us that launches one kernel.
  trace_builder& gpu_op(const std::string& name, double start, const std::string& args,
                        double kernel_start, double kernel_length,
                        const std::string& kernel_name = "some_kernel") {
    return op(name, start, 10, args)
        .launch(start + 2)
        .kernel(kernel_name, kernel_start, kernel_length);
  }

  std::string text() const {
    std::string out = R"({"schemaVersion": 1, "deviceProperties": [)";
    if (!device_name.empty())
      out += fmt::format(R"({{"id": 0, "name": "{}", "numSms": {}}})", device_name, sm_count);
    out += "],\n";
    if (rank >= 0) out += fmt::format(R"("distributedInfo": {{"rank": {}}},)", rank);
    return out + "\"traceEvents\": [\n" + detail::join(events, ",\n") +
           "\n], \"traceName\": \"t\"}";
  }

  trace_summary read(const trace_options& options = {}) const {
    return parse_trace(text(), options);
  }

 private:
  int correlation_ = 0;
};

inline const totals& traced_row(const std::vector<totals>& rows, const std::string& name) {
  const auto found =
      std::find_if(rows.begin(), rows.end(), [&](const totals& row) { return row.name == name; });
  if (found == rows.end()) throw error("no row is named " + name);
  return *found;
}

inline std::uint64_t matrix_flops_of(const trace_summary& trace, phase pass,
                                     dtype type = dtype::bf16) {
  const auto types = trace.work.matrix_flops.find(pass);
  if (types == trace.work.matrix_flops.end() || !types->second.contains(type)) return 0;
  return types->second.at(type).value.low();
}

inline bool any_has(const std::vector<std::string>& texts, const std::string& part) {
  return std::any_of(texts.begin(), texts.end(),
                     [&](const std::string& text) { return text.find(part) != std::string::npos; });
}

/// A device with round limits: 1 TFLOP/s in f32, 2 in TF32 and 4 in bf16, and 1 TB/s.
inline trace_options on_round_device() {
  const device target{
      .id = "round",
      .vendor = vendor::nvidia,
      .peaks = {.f32 = flop_rate{1e12}, .tf32 = flop_rate{2e12}, .bf16 = flop_rate{4e12}},
      .bandwidth = byte_rate{1e12}};
  return {.target = profile{target}};
}

/// Equal but for rounding.
inline doctest::Approx close_to(double value) { return doctest::Approx(value).epsilon(1e-9); }

}  // namespace opcost::testing
