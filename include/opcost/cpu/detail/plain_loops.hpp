#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <opcost/cpu/detail/plan.hpp>
#include <opcost/reference/reference.hpp>
#include <span>
#include <type_traits>
#include <vector>

namespace opcost::cpu::detail {

/// In fixed lanes, so that a compiler vectorises it without having to reorder a sum.
inline void rms_norm_row(const std::byte* x, const std::byte* weight, std::byte* y,
                         std::size_t length) {
  constexpr std::size_t width = 16;
  using lanes = std::array<float, width>;
  const auto in_pieces = [length](auto work) {
    const std::size_t total = length * sizeof(float);
    std::size_t at = 0;
    for (; at + sizeof(lanes) <= total; at += sizeof(lanes))
      work(at, std::integral_constant<std::size_t, sizeof(lanes)>{});
    work(at, total - at);
  };
  const auto load = [](const std::byte* from, auto size) {
    lanes values{};
    std::memcpy(values.data(), from, size);
    return values;
  };

  lanes squares{};
  in_pieces([&](std::size_t at, auto size) {
    const lanes values = load(x + at, size);
    for (std::size_t i = 0; i < width; ++i) squares[i] += values[i] * values[i];
  });
  double sum = 0;
  for (const float part : squares) sum += part;
  const auto scale =
      static_cast<float>(1 / std::sqrt(sum / static_cast<double>(length) + norm_epsilon));
  in_pieces([&](std::size_t at, auto size) {
    lanes values = load(x + at, size);
    const lanes factors = load(weight + at, size);
    for (std::size_t i = 0; i < width; ++i) values[i] *= scale * factors[i];
    std::memcpy(y + at, values.data(), size);
  });
}

inline bool build_loop(plan& steps, const norm_form& op) {
  const bool all_f32 = op.type == dtype::f32 && op.param_type == dtype::f32;
  if (op.centered || !op.weight || op.save_stats || !all_f32) return false;
  steps.add_loop([x = steps.raw_input(0), weight = steps.raw_input(1), y = steps.raw_output(0),
                  rows = op.stats_dims.elements().low(),
                  length = op.param_dims.elements().low()](std::byte* block) {
    for (std::size_t row = 0; row < rows; ++row) {
      const std::size_t start = row * length * sizeof(float);
      rms_norm_row(block + x + start, block + weight, block + y + start, length);
    }
  });
  return true;
}

inline bool build_loop(plan& steps, const embedding<>& op) {
  if (op.out_type.value_or(op.type) != op.type) return false;
  steps.add_loop([table = steps.raw_input(0), indices = steps.raw_input(1), y = steps.raw_output(0),
                  index_spec = steps.operands.inputs[1],
                  row_bytes = storage_bytes({op.width, op.type})](std::byte* block) {
    const tensor_view wanted{index_spec, block + indices};
    std::byte* target = block + y;
    for (std::int64_t i = 0, end = wanted.size(); i < end; ++i, target += row_bytes) {
      std::memcpy(target, block + table + static_cast<std::size_t>(wanted.get(i)) * row_bytes,
                  row_bytes);
    }
  });
  return true;
}

inline bool build_loop(plan& steps, const fill<>& op) {
  steps.add_loop([y = steps.raw_output(0), size = storage_bytes({op.dims, op.type})](
                     std::byte* block) { std::memset(block + y, 0, size); });
  return true;
}

/// The last resort, for any operator in any plain type.
inline void build_reference_loop(plan& steps, const any_op& operation) {
  if (operation.cost().flops > opcost::detail::largest_checked_work) {
    throw unsupported(
        "oneDNN has no kernel for this form, and above 2 GFLOP a plain loop takes too long");
  }
  const std::vector<std::size_t> offsets = steps.raw_operands();
  const std::size_t inputs = steps.operands.inputs.size();
  std::vector<tensor_view> views;
  for (const tensor_spec& spec : steps.operands.inputs) views.push_back({spec, nullptr});
  for (const tensor_spec& spec : steps.operands.outputs) views.push_back({spec, nullptr});
  const auto loop = [=](std::byte* block) mutable {
    for (std::size_t i = 0; i < views.size(); ++i) views[i].data = block + offsets[i];
    opcost::detail::run_reference(operation, std::span{views}.first(inputs),
                                  std::span{views}.subspan(inputs));
  };
  steps.add_loop(loop, "plain loop (reference, not tuned)");
}

}  // namespace opcost::cpu::detail
