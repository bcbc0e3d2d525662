// Gives the empirical model a kernel of one's own: round(x / scale) + offset to int8, saturating.
// It needs no library. A kernel for another backend differs only in its timer and its registration.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <opcost/measure/empirical_model.hpp>
#include <opcost/measure/host_timer.hpp>
#include <opcost/ops/quantize.hpp>
#include <opcost/ops/view.hpp>
#include <random>
#include <span>
#include <vector>

namespace {

struct quantize_kernel {
  float scale = 0.02F;
  int offset = 0;

  /// Listed fields can be set through `empirical_options::settings`.
  static void fields(auto&& visit, auto&... kernel) {
    visit("scale", kernel.scale...);
    visit("offset", kernel.offset...);
  }

  /// Halves round to the even neighbour, and NaN becomes the lowest value.
  void run(std::span<const float> x, std::span<std::int8_t> y) const {
    for (std::size_t i = 0; i < x.size(); ++i) {
      const float level = std::rint(x[i] / scale) + static_cast<float>(offset);
      y[i] = static_cast<std::int8_t>(std::min(127.0F, std::max(-128.0F, level)));
    }
  }

  opcost::timing time(const opcost::any_op& operation,
                      const opcost::timing_options& options) const {
    const auto* problem = operation.get_if<opcost::quantize<>>();
    if (problem == nullptr || problem->compute_type() != opcost::dtype::f32 ||
        problem->target() != opcost::dtype::i8) {
      throw opcost::unsupported("this kernel turns f32 into i8 only");
    }
    const std::size_t size = problem->dims.elements().low();
    // For a cold cache, calls take turns over more data than the cache holds.
    const opcost::bytes cache{options.cold_cache ? 64 << 20 : 0};
    const auto copies =
        static_cast<std::size_t>(copies_to_exceed(cache, operation.cost().traffic()));
    std::vector<float> x(copies * size);
    std::vector<std::int8_t> y(copies * size);
    std::minstd_rand random{1};
    for (float& value : x) value = std::uniform_real_distribution{-3.0F, 3.0F}(random);

    const auto call = [&](std::int64_t number) {
      const std::size_t first = static_cast<std::size_t>(number) % copies * size;
      run(std::span{x}.subspan(first, size), std::span{y}.subspan(first, size));
    };
    return opcost::time_host(call, options);
  }
};

const opcost::registration<quantize_kernel> entry{opcost::kernels("cpu"), "quantize"};

bool computes_the_right_values() {
  const std::vector<float> x{0, 0.25F, 0.75F, -1, 62, 1000, -1000};
  std::vector<std::int8_t> y(x.size());
  quantize_kernel{.scale = 0.5F, .offset = 3}.run(x, y);
  return y == std::vector<std::int8_t>{3, 3, 5, 1, 127, 127, -128};
}

}  // namespace

int main() {
  if (!computes_the_right_values()) return 1;

  opcost::empirical_model model{
      opcost::device{.id = "cpu", .vendor = opcost::vendor::cpu},
      {.warm_up_runs = 3, .runs = 20, .settings = {{"scale", "0.05"}, {"offset", "3"}}}};

  for (const int rows : {16, 256, 16}) {  // The third answer comes from the cache.
    const opcost::quantize<float> operation{.dims = {rows, 1024}};
    const opcost::prediction answer = predict(operation, model);
    std::printf("%-18s %7.1f us (%.1f to %.1f), %.2f GB/s\n", label_of(operation).c_str(),
                answer.time->us(), answer.low.us(), answer.high.us(),
                (cost_of(operation).traffic() / *answer.time).giga());
  }
  const opcost::view<float> reshape{.dims = {1024, 16}};
  std::printf("%-18s %7.1f us\n", label_of(reshape).c_str(), predict(reshape, model).time->us());
  std::printf("%zu kernels ran\n", model.cached());
}
