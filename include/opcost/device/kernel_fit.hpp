#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/dtype.hpp>
#include <opcost/core/fixed_text.hpp>
#include <opcost/core/maybe.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {

/// Which fixed cost a time includes.
enum class launch_mode : unsigned char {
  none,    ///< The kernel's own time, as a profiler shows it.
  graph,   ///< Replayed from a CUDA graph.
  stream,  ///< Library calls back to back.
  eager,   ///< One framework call, host dispatch included.
};

constexpr const char* name_of(launch_mode mode) {
  switch (mode) {
    case launch_mode::none: return "none";
    case launch_mode::graph: return "graph";
    case launch_mode::stream: return "stream";
    case launch_mode::eager: return "eager";
  }
  return nullptr;
}

/// Whether operands that fit in the cache are already there.
enum class cache_state : unsigned char { cold, hot };

constexpr const char* name_of(cache_state state) {
  switch (state) {
    case cache_state::cold: return "cold";
    case cache_state::hot: return "hot";
  }
  return nullptr;
}

/// Kernels that share one set of fitted numbers.
enum class kernel_group : unsigned char {
  gemm,
  convolution,
  attention,  ///< Every forward phase, on a CPU.
  attention_prefill,
  attention_decode,
  attention_encoder,
  attention_backward,
  memory_bound,  ///< Elementwise operators, and on a GPU softmax and norms too.
  softmax,
  norm,
  reduction,
  pooling,
  embedding,
  movement,
  attention_latent,  ///< Decoding, with values that are part of the keys.
  experts,           ///< A whole layer of routed experts.
  scan,
  collective,
  quantization,
};

constexpr const char* name_of(kernel_group group) {
  switch (group) {
    case kernel_group::gemm: return "gemm";
    case kernel_group::convolution: return "convolution";
    case kernel_group::attention: return "attention";
    case kernel_group::attention_prefill: return "attention_prefill";
    case kernel_group::attention_decode: return "attention_decode";
    case kernel_group::attention_encoder: return "attention_encoder";
    case kernel_group::attention_backward: return "attention_backward";
    case kernel_group::memory_bound: return "memory_bound";
    case kernel_group::softmax: return "softmax";
    case kernel_group::norm: return "norm";
    case kernel_group::reduction: return "reduction";
    case kernel_group::pooling: return "pooling";
    case kernel_group::embedding: return "embedding";
    case kernel_group::movement: return "movement";
    case kernel_group::attention_latent: return "attention_latent";
    case kernel_group::experts: return "experts";
    case kernel_group::scan: return "scan";
    case kernel_group::collective: return "collective";
    case kernel_group::quantization: return "quantization";
  }
  return nullptr;
}

/// One fitted number of a latency formula. A fit starts it at `start`, leaves it there if the
/// timings say nothing about it, and keeps it within its limits, which are positive.
struct latency_constant {
  const char* name = nullptr;
  double start = 0;
  double least = 0;
  double most = 0;
  const char* meaning = nullptr;
  /// The value at which the formula is what it was without this constant, and which older fits
  /// take. A constant that joins a released formula has one, and goes last in its table.
  maybe<double> neutral{};
};

/// Whose kernels, such as `triton` or `vllm`. Empty for the usual ones.
using library_name = fixed_text<24>;

/// The fitted numbers of one group of kernels in one type.
struct kernel_fit {
  static constexpr int most_constants = 48;
  /// Rises when a formula changes in a way that no neutral value can undo.
  static constexpr int latest_version = 2;

  kernel_group group = kernel_group::gemm;
  dtype type = dtype::f32;                   ///< Of the arithmetic.
  dtype stored_type = dtype::f32;            ///< Of the weights or of the KV cache.
  launch_mode launch = launch_mode::stream;  ///< Of most timings; `constants` include its cost.
  unsigned features = 0;                     ///< Private bits: the kinds of shape that were timed.
  int rows = 0;
  /// |predicted / measured - 1| on shapes that were left out of the fit.
  double median_error = 0;
  double p90_error = 0;
  /// Where the timings were too few for more, the constants are borrowed and only this factor on
  /// the kernel's time is fitted.
  maybe<double> scale{};
  /// In the order of `constants_of` (latency/constants.hpp). 0 for one that the fit predates.
  double constants[most_constants]{};
  int version = 1;  ///< Of the formula. A fit keeps the one that it was made for.
  library_name library{};

  constexpr bool operator==(const kernel_fit&) const = default;
};

}  // namespace opcost::inline OPCOST_ERROR_MODE
