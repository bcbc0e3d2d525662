// An operator of your own gets a bound, a prediction and a measurement like any other.

#include <cstdio>
#include <opcost/device/lookup.hpp>
#include <opcost/latency/predict.hpp>
#include <opcost/measure/host_timer.hpp>
#include <vector>

/// y = a * x + y
struct axpy {
  opcost::dim size;

  static constexpr const char* name = "axpy";

  constexpr opcost::status check() const {
    if (size < 0) return opcost::invalid("axpy: size must not be negative");
    return {};
  }

  constexpr opcost::cost cost() const {
    const opcost::bytes vector = tensor_bytes(compute_type(), size);
    return {.flops = {2 * size}, .read = 2 * vector, .written = vector};
  }

  constexpr opcost::dtype compute_type() const { return opcost::dtype::f32; }
};

int main() {
  constexpr int size = 1 << 20;
  constexpr axpy op{size};
  constexpr const opcost::device& h100 = opcost::device_named("h100-sxm");

  constexpr opcost::bound floor = *opcost::roofline(op, h100);
  static_assert(floor.limited_by == opcost::limit::memory);
  std::printf("H100: at least %.1f us, likely %.1f us\n", floor.time.us(),
              opcost::predict(op, h100).time->us());

  std::vector<float> x(size, 0.25F);
  std::vector<float> y(size, 1.0F);
  const opcost::timing here = opcost::time_host([&] {
    for (std::size_t i = 0; i < y.size(); ++i) y[i] += 0.5F * x[i];
  });
  std::printf("this CPU: %.0f us, %.1f GB/s, spread %.1f%%\n", here.median.us(),
              (opcost::cost_of(op).traffic() / here.median).giga(), 100 * here.relative_spread);
}
