#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <opcost/calibrate/detail/random_shapes.hpp>
#include <opcost/calibrate/layers.hpp>
#include <opcost/device/kernel_fit.hpp>
#include <opcost/device/roofline.hpp>
#include <string>
#include <utility>
#include <vector>

namespace opcost::detail::sweeping {

struct sweep_case {
  any_op op;
  cache_state cache = cache_state::cold;
  std::string validation_layer{};
};

/// One type for each peak rate that a device may have.
inline constexpr std::array peak_types{dtype::f32,  dtype::f64,    dtype::tf32, dtype::f16,
                                       dtype::bf16, dtype::f8e4m3, dtype::i8};

struct sweep_part {
  any_op (random_shapes::*draw)(dtype);
  int on_cpu;
  int on_gpu;  ///< cuDNN compiles for a second or two for each attention, norm and elementwise
               ///< shape.
};

inline constexpr auto sweep_parts = std::to_array<sweep_part>({
    {&random_shapes::matmul, 90, 150},
    {&random_shapes::unaligned_matmul, 0, 30},
    {&random_shapes::single_row, 10, 0},
    {&random_shapes::convolution, 64, 60},
    {&random_shapes::residual_convolution, 0, 100},
    {&random_shapes::prefill, 20, 14},
    {&random_shapes::decode, 16, 14},
    {&random_shapes::windowed_prefill, 0, 6},
    {&random_shapes::attention_gradient, 0, 24},
    {&random_shapes::pointwise_op, 32, 10},
    {&random_shapes::softmax_op, 12, 8},
    {&random_shapes::unaligned_softmax, 0, 10},
    {&random_shapes::norm, 24, 6},
    {&random_shapes::pooling_op, 16, 16},
    {&random_shapes::reduction_op, 10, 16},
    {&random_shapes::lookup, 10, 0},
    {&random_shapes::movement, 10, 14},
    {&random_shapes::unaligned_copy, 0, 8},
});

class sweep_builder {
 public:
  sweep_builder(const device& target, const std::vector<model_layer>& kept_out) : target_(target) {
    for (const model_layer& layer : validation_layers(target)) taken_.push_back(layer.op.cost());
    for (const model_layer& layer : kept_out) taken_.push_back(layer.op.cost());
  }

  /// Each case has a seed of its own, so that slightly other limits change only a few of them.
  void add(any_op (random_shapes::*draw)(dtype), dtype type, int wanted) {
    for (int index = 0; index < wanted; ++index) {
      random_shapes shapes{++seed_, target_.vendor == vendor::cpu ? 1 : 16};
      for (int tries = 0; tries < 200; ++tries) {
        const any_op op = (shapes.*draw)(type);
        if (!affordable(op) || is_taken(op.cost())) continue;
        taken_.push_back(op.cost());
        cases_.push_back({op, index % 4 == 0 ? cache_state::hot : cache_state::cold});
        break;
      }
    }
  }

  /// Mixed, so that a drifting clock or a burst of other work does not pass for a trend.
  std::vector<sweep_case> shuffled() {
    random_shapes order{0, 1};
    for (std::size_t i = cases_.size(); i > 1; --i)
      std::swap(cases_[i - 1], cases_[order.below(i)]);
    return cases_;
  }

 private:
  bool affordable(const any_op& op) const {
    const bool cpu = target_.vendor == vendor::cpu;
    const bytes room =
        std::min(cpu ? 48_MiB : 1_GiB, bytes{target_.memory.value_or(8_GiB).value / 16});
    const maybe<bound> floor = roofline(op, target_);
    const bytes needed = cpu && op.family() == family::attention ? op.cost().algorithmic_traffic()
                                                                 : op.cost().traffic();
    return floor && floor->time <= call_budget(target_) && needed <= room;
  }

  bool is_taken(const cost& work) const {
    return std::any_of(taken_.begin(), taken_.end(), [&work](const cost& other) {
      return other.flops == work.flops && other.traffic() == work.traffic();
    });
  }

  device target_;
  std::uint64_t seed_ = 0;
  std::vector<cost> taken_;
  std::vector<sweep_case> cases_;
};

/// The operators that calibration times: seeded random shapes of every family, as large as the
/// device's limits make affordable, a quarter of them with a hot cache. None is a validation layer
/// or one of `kept_out`.
inline std::vector<sweep_case> calibration_sweep(const device& target,
                                                 const std::vector<model_layer>& kept_out = {}) {
  const bool cpu = target.vendor == vendor::cpu;
  const dtype usual = usual_type(target);
  sweep_builder sweep{target, kept_out};
  for (const sweep_part& part : sweep_parts) {
    sweep.add(part.draw, usual, cpu ? part.on_cpu : part.on_gpu);
  }
  for (const dtype type : peak_types) {
    if (type == usual || !target.peaks.matrix(type)) continue;
    sweep.add(&random_shapes::matmul, type, cpu ? 16 : 40);
    // Libraries have a kernel for a single row in some types only.
    if (cpu) sweep.add(&random_shapes::single_row, type, 6);
  }
  return sweep.shuffled();
}

}  // namespace opcost::detail::sweeping
