#pragma once

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <filesystem>
#include <future>
#include <map>
#include <opcost/calibrate/fit.hpp>
#include <opcost/calibrate/score.hpp>
#include <opcost/device/lookup.hpp>
#include <opcost/import/timings.hpp>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "programs.hpp"

namespace refit {

/// One timing, with what each way of estimating it gives.
struct outcome {
  std::string device;
  std::string table;
  std::string kind;  ///< A row of the pooled table, such as "gemm bf16"; empty outside that table.
  double measured_us = 0;
  double bound_us = 0;
  double held_out_us = 0;  ///< Its shape was left out of the fit.
  bool in_own_range = false;
  opcost::prediction borrowed{};  ///< Its whole device was left out.
  bool from_sibling = false;  ///< And one of its architecture lent the same library's constants.
};

struct study {
  std::vector<opcost::profile> profiles;
  std::vector<outcome> outcomes;
  std::string programs;  ///< The table of their errors.
};

/// The tables of plain kernels on many GPUs. Their fits are the ones without a library's name.
inline constexpr std::array main_tables{"attention", "conv", "gemm", "memory_bound"};

/// Too small to fit.
inline constexpr const char* check_table = "conv_half";

inline bool is_main(const std::string& table) {
  return std::find(main_tables.begin(), main_tables.end(), table) != main_tables.end();
}

inline std::string kind_of(const opcost::any_op& op) {
  const std::string type = name_of(*op.compute_type());
  switch (op.family()) {
    case opcost::family::matmul: return "gemm " + type;
    case opcost::family::convolution: return "convolution " + type;
    case opcost::family::attention: return "attention";
    default: return "memory-bound";
  }
}

/// One GPU's rows of all tables.
struct device_rows {
  std::vector<opcost::timing_row> rows;
  std::vector<std::string> tables;            ///< Of each row.
  std::map<std::string, std::string> owners;  ///< For each key of a fit, the first table with it.
  opcost::calibration fitted;

  /// A row is of another library than the usual if an earlier table has its kind of kernel, or if
  /// it is of Vidur, whose norm and activation are slow ones.
  void add(opcost::timing_row row, const std::string& table, const opcost::device& target) {
    const latency::lowered_op lowered{row.op, target, row.cache};
    if (row.library.empty() && lowered.obstacle().empty()) {
      const opcost::kernel_fit key = lowered.starting_fit(target);
      const bool is_later =
          owners.try_emplace(fitting::name_of_key(key), table).first->second != table;
      if (is_later || (row.source == "vidur" && latency::is_memory_bound(key.group)))
        row.library = row.source.c_str();
    }
    rows.push_back(std::move(row));
    tables.push_back(table);
  }
};

struct measurements {
  std::map<std::string, device_rows> devices;
  std::vector<opcost::timing_row> checks;
  std::vector<fitting::program_run> runs;

  void read_table(const std::filesystem::path& file) {
    const std::string table = file.stem().string();
    for (opcost::timing_row& row : opcost::read_timings(file.string()).rows) {
      const opcost::device& target = opcost::device_named(row.device.c_str());
      if (table == check_table) {
        checks.push_back(std::move(row));
      } else if (row.source == "cudnn-pytorch") {
        // A few of PyTorch's own kernels under its profiler, which is what a trace holds.
        if (runs.empty() || runs.back().target != target)
          runs.push_back({"Benchmark of norms", target, {}});
        runs.back().timings.push_back({row.op, row.time, {1, row.time}});
      } else {
        devices[target.id.c_str()].add(std::move(row), table, target);
      }
    }
  }
};

inline std::vector<opcost::profile> fit_tables(std::map<std::string, device_rows>& devices) {
  std::vector<std::pair<const std::string, device_rows>*> queue;
  queue.reserve(devices.size());
  for (auto& entry : devices) queue.push_back(&entry);
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    for (std::size_t i = next++; i < queue.size(); i = next++) {
      auto& [name, own] = *queue[i];
      std::fprintf(stderr, "fitting %s\n", name.c_str());
      own.fitted = opcost::fit_profile(own.rows, opcost::device_named(name.c_str()));
      for (const std::string& note : own.fitted.notes)
        std::fprintf(stderr, "%s: %s\n", name.c_str(), note.c_str());
    }
  };
  std::vector<std::future<void>> workers(std::max(std::thread::hardware_concurrency(), 1U));
  for (auto& worker : workers) worker = std::async(std::launch::async, work);
  for (auto& worker : workers) worker.get();
  std::vector<opcost::profile> profiles;
  profiles.reserve(devices.size());
  for (const auto& entry : devices) {
    // A fit that only scales what was shipped before would make each run depend on the last.
    const opcost::profile& all = entry.second.fitted.profile;
    profiles.push_back({.device = all.device, .source = all.source});
    for (const opcost::kernel_fit& fit : all.fits) {
      if (!fit.scale) profiles.back().fits.push_back(fit);
    }
  }
  return profiles;
}

/// `held_out` is absent for a row that no fit has seen.
inline void add_outcome(study& result, const opcost::timing_row& row, const std::string& table,
                        opcost::maybe<opcost::duration> held_out) {
  const opcost::device& target = opcost::device_named(row.device.c_str());
  const opcost::predict_options conditions{row.launch, row.cache, opcost::detail::library_of(row)};
  std::vector<latency::lender> lenders = fitting::lenders_of(result.profiles);
  const opcost::prediction own = latency::predictor{target, {}, lenders, conditions}(row.op);
  if (!own.time) return;
  std::erase_if(lenders,
                [&target](const auto& one) { return one.fitted->device.id == target.id.c_str(); });
  const opcost::prediction borrowed = latency::predictor{target, {}, lenders, conditions}(row.op);
  const opcost::device* lender = opcost::find_device(borrowed.fitted_on.c_str());
  const bool from_sibling = held_out && lender != nullptr && borrowed.library == own.library &&
                            latency::architecture_of(*lender) == latency::architecture_of(target);
  result.outcomes.push_back(
      {target.id.c_str(), table, is_main(table) ? kind_of(row.op) : "", row.time.us(),
       is_main(table) ? roofline(row.op, target)->time.us() : 0, held_out.value_or(*own.time).us(),
       own.low <= row.time && row.time <= own.high, borrowed, from_sibling});
}

inline study run_study(std::span<const std::filesystem::path> tables, const std::string& traces) {
  measurements all;
  for (const std::filesystem::path& file : tables) all.read_table(file);
  for (const public_trace& trace : public_traces) all.runs.push_back(read_run(traces, trace));
  const fitting::program_run check = read_run(traces, second_run);

  const std::vector<opcost::profile> of_tables = fit_tables(all.devices);
  std::fputs("fitting the programs\n", stderr);
  const program_study programs{of_tables, all.runs, check};
  study result{programs.profiles(), {}, programs.table()};
  for (const auto& [name, own] : all.devices) {
    for (std::size_t i = 0; i < own.rows.size(); ++i)
      add_outcome(result, own.rows[i], own.tables[i], own.fitted.held_out[i]);
  }
  for (const opcost::timing_row& row : all.checks) add_outcome(result, row, check_table, {});
  return result;
}

}  // namespace refit
