// A benchmark of your own kernel. Link it with a main() like that of bench/suite/main.cpp.

#include <algorithm>
#include <cstdint>
#include <opcost/suite/benchmark.hpp>
#include <string>
#include <vector>

namespace {

struct bias_relu {
  opcost::dim rows = 64;
  opcost::dim width = 768;

  static constexpr const char* engine = "loops";

  static void fields(auto&& visit, auto&... self) {
    visit("rows", self.rows...);
    visit("width", self.width...);
  }

  static std::vector<std::string> configurations(const opcost::suite::run_options& /*options*/) {
    return {"rows=64 width=768", "rows=512 width=3072"};
  }

  // These give the costs, the operands and the reference.
  opcost::chain descriptors() const {
    using step = opcost::elementwise<float>;
    return {step{.function = opcost::pointwise::add, .x = {rows, width}, .y = width},
            step{.function = opcost::pointwise::relu, .x = {rows, width}}};
  }

  void kernel(const opcost::suite::kernel_call& call) const {
    const auto* x = call.input<float>(0);
    const auto* bias = call.input<float>(1);
    auto* y = call.output<float>(0);
    for (std::int64_t row = 0; row < rows; ++row) {
      for (std::int64_t i = 0; i < width; ++i) *y++ = std::max(*x++ + bias[i], 0.0F);
    }
  }

  void vary(opcost::suite::shape_sampler& draw) { rows = draw(rows); }
};

const opcost::suite::registration<bias_relu> bias_relu_entry{"bias_relu"};

}  // namespace
