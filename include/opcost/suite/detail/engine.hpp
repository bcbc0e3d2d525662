#pragma once

#include <opcost/measure/backend.hpp>
#include <opcost/suite/detail/problem.hpp>
#include <opcost/suite/options.hpp>
#include <string>
#include <vector>

namespace opcost::suite::detail {

/// Kernels that are planned, with their operands in place.
struct prepared_calls {
  /// Each batch starts at the first shape, and cycles through them.
  batch_timer run{};
  std::string kernel{};  ///< As the library names it.
  /// For each shape, an operator for each group of steps that runs as one.
  std::vector<std::vector<any_op>> groups{};
};

/// Runs benchmarks on one backend, under the options that it was made with. Whatever it cannot
/// run is `unsupported`.
class engine {
 public:
  engine() = default;
  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;
  virtual ~engine() = default;

  /// The library, as it stands first in a result's name.
  virtual std::string name() const = 0;
  virtual opcost::backend& backend() = 0;
  virtual timer_kind timer() const = 0;

  /// What the device reports of itself at this moment.
  virtual device_state state() const { return {}; }

  /// Runs one pass once, by the kernels that `prepare` would choose.
  virtual std::vector<host_tensor> evaluate(const problem& pass,
                                            const std::vector<host_tensor>& inputs) = 0;

  /// The shapes share their buffers, which hold the inputs of `largest`. The result is valid until
  /// the next call of either function.
  virtual prepared_calls prepare(const call& largest, const std::vector<call>& shapes) = 0;
};

/// What the library is to run. Unfused, even a bias is a kernel of its own.
inline chain steps_to_run(const problem& pass, bool fused) {
  return fused ? pass.steps : opcost::detail::with_separate_bias(pass.steps);
}

inline any_op as_one_kernel(const problem& pass) {
  return pass.steps.fused(0, pass.steps.steps().size());
}

}  // namespace opcost::suite::detail
