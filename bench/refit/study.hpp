#pragma once

#include <algorithm>
#include <cstdio>
#include <opcost/calibrate/fit.hpp>
#include <opcost/calibrate/score.hpp>
#include <opcost/device/lookup.hpp>
#include <string>
#include <vector>

namespace refit {

/// One timing, with what each way of estimating it gives.
struct outcome {
  std::string device;
  std::string kind;  ///< A row of the error table, such as "gemm bf16".
  double measured_us = 0;
  double bound_us = 0;
  double held_out_us = 0;  ///< Its shape was left out of the fit.
  bool in_own_range = false;
  opcost::prediction borrowed{};  ///< Its whole device was left out.
};

struct study {
  std::vector<opcost::profile> profiles;
  std::vector<outcome> outcomes;
};

inline std::string kind_of(const opcost::any_op& op) {
  const std::string type = name_of(*op.compute_type());
  switch (op.family()) {
    case opcost::family::matmul: return "gemm " + type;
    case opcost::family::convolution: return "convolution " + type;
    case opcost::family::attention: return "attention";
    default: return "memory-bound";
  }
}

inline study run_study(const opcost::timing_table& table) {
  using opcost::detail::latency::predictor;
  std::vector<std::string> names = table.device_names();
  std::sort(names.begin(), names.end());
  study result;
  std::vector<std::vector<opcost::maybe<opcost::duration>>> held_out;
  for (const std::string& name : names) {
    std::fprintf(stderr, "fitting %s\n", name.c_str());
    const auto fitted =
        opcost::fit_profile(table.rows_of(name), opcost::device_named(name.c_str()));
    if (!fitted.notes.empty()) throw opcost::error(name + ": " + fitted.notes.front());
    result.profiles.push_back(fitted.profile);
    held_out.push_back(fitted.held_out);
  }

  for (std::size_t i = 0; i < names.size(); ++i) {
    const opcost::profile& own = result.profiles[i];
    std::vector<opcost::detail::latency::lender> others;
    for (const opcost::profile& other : result.profiles) {
      if (&other != &own) others.push_back(opcost::detail::latency::lender_of(other));
    }
    const std::vector<opcost::timing_row> rows = table.rows_of(names[i]);
    for (std::size_t j = 0; j < rows.size(); ++j) {
      const opcost::timing_row& row = rows[j];
      const predictor borrower{own.device, {}, others, {.launch = row.launch, .cache = row.cache}};
      result.outcomes.push_back({names[i], kind_of(row.op), row.time.us(),
                                 roofline(row.op, own.device)->time.us(), held_out[i][j]->us(),
                                 opcost::score_row(row, own).in_range(), borrower(row.op)});
    }
  }
  return result;
}

}  // namespace refit
