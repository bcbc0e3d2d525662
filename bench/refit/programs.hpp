#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <opcost/calibrate/detail/fit_programs.hpp>
#include <opcost/device/lookup.hpp>
#include <opcost/import/trace.hpp>
#include <span>
#include <string>
#include <vector>

// Fits the traces of real programs, and scores each by constants that never saw it.

namespace refit {

namespace fitting = opcost::detail::fitting;
namespace latency = opcost::detail::latency;

struct public_trace {
  const char* program;
  const char* device;
  const char* file;
};

inline constexpr auto public_traces = std::to_array<public_trace>({
    {"Qwen inference", "h100-sxm", "h100_qwen_flash_attention"},
    {"TimeSformer inference", "h100-sxm", "more/h100_timesformer"},
    {"Qwen inference", "mi300x", "more/mi300x_qwen"},
    {"TimeSformer inference", "mi300x", "more/mi300x_timesformer"},
    {"ResNet-18 training", "mi300x", "mi300x_resnet_checkpoint_train"},
    {"Tests of norms", "mi300x", "more/mi300x_norms"},
    {"Compiled block", "mi300x", "mi300x_compile_triton"},
    {"vLLM serving", "mi300x", "amd_vllm_piecewise_graphs"},
    {"ResNet-50 training", "v100-sxm2", "v100_resnet50_2021_06"},
    {"Eager training", "a100-sxm-40gb", "a100_train_nccl"},
    {"Compiled training", "a100-sxm-80gb", "a100_cuda_graphs_triton"},
    {"vLLM serving", "b200-sxm", "b200_vllm_eager"},
});

/// Never fitted. It does not name its GPU, but its kernels are Volta's.
inline constexpr public_trace second_run{"ResNet-50 training, another run", "v100-sxm2",
                                         "nvidia_resnet50_2021_01"};

inline fitting::program_run read_run(const std::string& folder, const public_trace& trace) {
  const std::string path = folder + "/" + trace.file + ".json.gz";
  return {trace.program, opcost::device_named(trace.device),
          opcost::detail::kineto::examine_file(path, {}).rank.timings};
}

/// One distinct operator of a run.
struct traced_outcome {
  const fitting::program_run* run;
  const opcost::traced_timing* timed;
  latency::kernel_kind kind;
  opcost::prediction predicted;

  double ratio() const { return *predicted.time / timed->time; }
};

inline std::vector<traced_outcome> predict_run(const fitting::program_run& run,
                                               std::span<const opcost::profile> profiles) {
  const std::vector<latency::lender> lenders = fitting::lenders_of(profiles);
  std::vector<traced_outcome> all;
  for (const opcost::traced_timing& one : run.timings) {
    const latency::lowered_op lowered{one.op, run.target, opcost::cache_state::cold};
    if (!lowered.obstacle().empty()) continue;
    const opcost::predict_options traced{.launch = opcost::launch_mode::none,
                                         .library = opcost::traced_library,
                                         .beside_collective = one.beside_collective};
    all.push_back({&run, &one, latency::traits_of(lowered.starting_fit(run.target).group).kind,
                   latency::predictor{run.target, {}, lenders, traced}(one.op)});
  }
  return all;
}

class program_study {
 public:
  /// `runs` and `check` must outlive it.
  program_study(std::span<const opcost::profile> of_tables,
                std::span<const fitting::program_run> runs, const fitting::program_run& check)
      : of_tables_(of_tables), profiles_(fitting::fit_programs(of_tables, runs)) {
    std::map<std::string, std::vector<opcost::profile>> without;
    for (const fitting::program_run& run : runs) {
      if (!without.contains(run.program)) {
        std::vector<fitting::program_run> others{runs.begin(), runs.end()};
        std::erase_if(others, [&run](const auto& other) { return other.program == run.program; });
        without[run.program] = fitting::fit_programs(of_tables, others);
      }
      append(for_ranges_, predict_run(run, without[run.program]));
    }
    for (auto& [program, profiles] : without) set_errors(profiles, program);
    set_errors(profiles_, "");
    for (const fitting::program_run& run : runs)
      append(outcomes_, predict_run(run, without[run.program]));
    append(outcomes_, predict_run(check, profiles_));
  }

  const std::vector<opcost::profile>& profiles() const { return profiles_; }

  /// In Markdown: a row for each run, and one for each GPU that has several.
  std::string table() const {
    std::string text =
        "| GPU | Program left out | Shapes | Error | Total | Inside the range |\n"
        "| --- | --- | ---: | ---: | ---: | ---: |\n";
    std::map<std::string, std::map<std::string, selection>> by_device;
    for (const traced_outcome& one : outcomes_)
      by_device[one.run->target.id.c_str()][one.run->program].push_back(&one);
    for (const auto& [device, programs] : by_device) {
      selection all;
      for (const auto& [program, shapes] : programs) {
        text += row(device, program, shapes);
        if (program != second_run.program) all.insert(all.end(), shapes.begin(), shapes.end());
      }
      if (programs.size() > 1 && !programs.contains(second_run.program))
        text += row("**" + device + "**", "**Each in turn**", all);
    }
    return text;
  }

 private:
  using selection = std::vector<const traced_outcome*>;

  static void append(std::vector<traced_outcome>& all, const std::vector<traced_outcome>& more) {
    all.insert(all.end(), more.begin(), more.end());
  }

  static std::string row(const std::string& device, const std::string& program,
                         const selection& shapes) {
    std::vector<double> errors;
    double predicted = 0;
    double measured = 0;
    double inside = 0;
    for (const traced_outcome* one : shapes) {
      const opcost::traced_timing& timed = *one->timed;
      errors.push_back(100 * std::abs(one->ratio() - 1));
      predicted += one->predicted.time->us() * static_cast<double>(timed.total.calls);
      measured += timed.total.time.us();
      if (one->predicted.low <= timed.time && timed.time <= one->predicted.high) ++inside;
    }
    return fmt::format("| {} | {} | {} | {:.0f} / {:.0f} | {:+.0f}% | {:.0f}% |\n", device, program,
                       shapes.size(), fitting::quantile(errors, 0.5),
                       fitting::quantile(errors, 0.9), 100 * (predicted / measured - 1),
                       100 * inside / static_cast<double>(shapes.size()));
  }

  /// How far off the GPU's programs were when left out, as factors less one. With too few shapes
  /// for that, the other GPUs' count too.
  std::vector<double> misses(const opcost::device& target, latency::kernel_kind kind,
                             const std::string& unseen) const {
    constexpr std::size_t least_shapes = 20;
    std::vector<double> own;
    std::vector<double> all;
    for (const traced_outcome& one : for_ranges_) {
      const bool lent = !(one.predicted.fitted_on == one.run->target.id.c_str());
      if (one.kind != kind || one.run->program == unseen || lent) continue;
      all.push_back(std::max(one.ratio(), 1 / one.ratio()) - 1);
      if (one.run->target == target) own.push_back(all.back());
    }
    return own.size() >= least_shapes ? own : all;
  }

  bool is_of_tables(const opcost::device& target, const opcost::kernel_fit& fit) const {
    return std::any_of(of_tables_.begin(), of_tables_.end(), [&](const opcost::profile& one) {
      const auto same = [&fit](const auto& other) { return latency::same_key(fit, other); };
      return one.device == target && std::any_of(one.fits.begin(), one.fits.end(), same);
    });
  }

  void set_errors(std::vector<opcost::profile>& profiles, const std::string& unseen) const {
    for (opcost::profile& fitted : profiles) {
      const auto fits = fitted.fits;
      for (opcost::kernel_fit fit : fits) {
        const std::vector<double> off =
            misses(fitted.device, latency::traits_of(fit.group).kind, unseen);
        if (!off.empty() && !is_of_tables(fitted.device, fit)) {
          const auto at = [&off](double share) {
            return fitting::to_four_digits(fitting::quantile(off, share));
          };
          fit.median_error = std::max(fit.median_error, at(0.5));
          fit.p90_error = std::max(fit.p90_error, at(0.9));
        }
        fitting::put_fit(fitted, fit);
      }
    }
  }

  std::span<const opcost::profile> of_tables_;
  std::vector<opcost::profile> profiles_;
  std::vector<traced_outcome> for_ranges_;  ///< Predicted before the fits had ranges.
  std::vector<traced_outcome> outcomes_;
};

}  // namespace refit
