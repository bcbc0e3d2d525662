#pragma once

#include <opcost/device/device.hpp>
#include <opcost/measure/sampling.hpp>
#include <opcost/measure/timing.hpp>
#include <opcost/reference/host_tensor.hpp>
#include <opcost/workload/any_op.hpp>
#include <opcost/workload/failure.hpp>
#include <string>
#include <vector>

namespace opcost {

/// A timing, and what ran.
struct kernel_timing {
  timing time;
  std::string kernel;        ///< The library's algorithm or engine, or "plain loop".
  bool tf32 = false;         ///< f32 data was multiplied as TF32.
  bool fewer_flops = false;  ///< Winograd or FFT, which may beat the compute roofline.
};

/// Real kernels behind the descriptors. Both calls take one kernel's operator, never a `sequence`,
/// and throw `unsupported` with the reason for what they cannot run.
class backend {
 public:
  backend() = default;
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  /// Such as "cpu" or "cuda".
  virtual std::string name() const = 0;

  /// Its datasheet; for a device that has none, what it reports of itself, with unknown peaks.
  virtual device target() const = 0;

  /// What a result depends on besides the device: library and driver versions, threads.
  virtual settings provenance() const = 0;

  /// Times the operator on random inputs.
  virtual kernel_timing time(const any_op& operation, const timing_options& options) = 0;

  /// Runs the same kernel once. Tensors are in the order and layout of `operands_of`.
  virtual std::vector<host_tensor> evaluate(const any_op& operation,
                                            const std::vector<host_tensor>& inputs) = 0;

  /// Called after a `system_failure`, to go on with other operators. False if the device is lost to
  /// this process.
  virtual bool recover() { return true; }
};

}  // namespace opcost
