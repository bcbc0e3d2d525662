// Trains a small classifier with a toy framework of plain loops, whose operators and layers have
// scopes, and finds where it loses time. profile_libtorch.cpp trains the same network on libtorch.
//
//   profile_scopes [FOLDER]    also writes trace.json, ops.json and profile.html there

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <opcost/cpu/backend.hpp>
#include <opcost/measure/empirical_model.hpp>
#include <opcost/profiler/profiler.hpp>
#include <opcost/report/chrome_trace.hpp>
#include <opcost/report/ops_json.hpp>
#include <opcost/report/output_file.hpp>
#include <opcost/report/recording.hpp>
#include <random>
#include <vector>

namespace {

using std::size_t;

struct matrix {
  size_t rows = 0;
  size_t columns = 0;
  std::vector<float> values = std::vector<float>(rows * columns);

  float& operator()(size_t row, size_t column) { return values[row * columns + column]; }
  float operator()(size_t row, size_t column) const { return values[row * columns + column]; }
  opcost::shape dims() const { return {rows, columns}; }
};

matrix random_matrix(size_t rows, size_t columns, float scale) {
  static std::mt19937 random{1};
  matrix result{rows, columns};
  for (float& value : result.values) value = std::normal_distribution{0.0F, scale}(random);
  return result;
}

// The operators. Each opens a scope with its descriptor, and is otherwise unchanged.

matrix multiply(const matrix& a, bool trans_a, const matrix& b, bool trans_b) {
  matrix c{trans_a ? a.columns : a.rows, trans_b ? b.rows : b.columns};
  const size_t depth = trans_a ? a.rows : a.columns;
  const opcost::op_scope scope{"mm",
                               opcost::gemm<float>{c.rows, c.columns, depth, trans_a, trans_b}};
  for (size_t i = 0; i < c.rows; ++i) {
    for (size_t p = 0; p < depth; ++p) {
      const float left = trans_a ? a(p, i) : a(i, p);
      for (size_t j = 0; j < c.columns; ++j) c(i, j) += left * (trans_b ? b(j, p) : b(p, j));
    }
  }
  return c;
}

opcost::elementwise<float> relu_of(const matrix& x) { return {opcost::pointwise::relu, x.dims()}; }

matrix relu(matrix x) {
  const opcost::op_scope scope{"relu", relu_of(x)};
  for (float& value : x.values) value = std::max(value, 0.0F);
  return x;
}

matrix relu_backward(matrix gradient, const matrix& y) {
  const opcost::op_scope scope{"relu_backward", backward(relu_of(y))};
  for (size_t i = 0; i < y.values.size(); ++i) gradient.values[i] *= y.values[i] > 0 ? 1.0F : 0.0F;
  return gradient;
}

matrix softmax(matrix x) {
  const opcost::op_scope scope{"softmax", opcost::softmax<float>{x.dims()}};
  for (size_t i = 0; i < x.rows; ++i) {
    const float most = *std::max_element(&x(i, 0), &x(i, 0) + x.columns);
    float sum = 0;
    for (size_t j = 0; j < x.columns; ++j) sum += x(i, j) = std::exp(x(i, j) - most);
    for (size_t j = 0; j < x.columns; ++j) x(i, j) /= sum;
  }
  return x;
}

void descend(matrix& weights, const matrix& gradient, float rate) {
  const opcost::elementwise<float> scale_and_subtract{.function = opcost::pointwise::sub,
                                                      .x = weights.dims(),
                                                      .y = weights.dims(),
                                                      .flops_per_element = 2};
  const opcost::op_scope scope{"sgd", scale_and_subtract};
  for (size_t i = 0; i < weights.values.size(); ++i) weights.values[i] -= rate * gradient.values[i];
}

/// 128 inputs, two hidden layers of 256, and 10 classes.
struct network {
  std::vector<matrix> weights{random_matrix(128, 256, 0.1F), random_matrix(256, 256, 0.1F),
                              random_matrix(256, 10, 0.1F)};

  /// One step of gradient descent; row i is of class i % 10. Returns the loss before it.
  float train(const matrix& batch) {
    std::vector<matrix> inputs{batch};
    for (size_t layer = 0; layer < weights.size(); ++layer) {
      const opcost::module_scope module{"layers", layer};
      const matrix y = multiply(inputs.back(), false, weights[layer], false);
      inputs.push_back(layer + 1 < weights.size() ? relu(y) : softmax(y));
    }
    const auto rows = static_cast<float>(batch.rows);
    matrix gradient = inputs.back();
    float loss = 0;
    for (size_t i = 0; i < batch.rows; ++i) loss -= std::log(gradient(i, i % 10)--) / rows;

    const opcost::phase_scope pass{opcost::phase::backward};
    for (size_t layer = weights.size(); layer-- > 0;) {
      const opcost::module_scope module{"layers", layer};
      const matrix update = multiply(inputs[layer], true, gradient, false);
      if (layer > 0)
        gradient = relu_backward(multiply(gradient, false, weights[layer], true), inputs[layer]);
      descend(weights[layer], update, 0.05F / rows);
    }
    return loss;
  }
};

/// This core with the rates that oneDNN reaches on it. `opcost calibrate` does it more carefully.
opcost::device measured_core() {
  opcost::device core = opcost::cpu::onednn_backend{}.target();
  opcost::empirical_model onednn{core, {.warm_up_runs = 2, .runs = 5}};
  const opcost::gemm<float> product{.m = 512, .n = 512, .k = 512};
  const opcost::copy<float> transfer{.dims = 1 << 24};
  core.peaks.f32 = cost_of(product).flops / onednn.measure(product).time.min;
  core.bandwidth = cost_of(transfer).traffic() / onednn.measure(transfer).time.min;
  return core;
}

}  // namespace

int main(int argc, char** argv) try {
  const opcost::device core = measured_core();
  network model;
  const matrix batch = random_matrix(64, 128, 1);

  // Two steps warm up, and the next five are recorded.
  opcost::profiler profiler{{.target = core, .windows = {{.first = 2, .steps = 5}}}};
  std::vector<float> losses;
  for (int step = 0; step < 10; ++step, profiler.step()) losses.push_back(model.train(batch));
  const opcost::recording run = profiler.finish();
  fmt::print("The loss fell from {:.2f} to {:.2f}.\n\n{}", losses[0], losses.back(), to_text(run));

  // The same descriptors, run on a tuned library, show how much of the loss can be won back.
  opcost::empirical_model onednn{core, {.warm_up_runs = 3, .runs = 20}};
  const opcost::totals total = summarize(run, estimator_for(onednn)).total;
  fmt::print("\nThese loops took {}; oneDNN takes {} for the same operators.\n",
             readable(total.time.known), readable(total.predicted.known));

  if (argc > 1) {
    const std::string folder = argv[1];
    opcost::write_file(folder + "/trace.json", to_chrome_trace(run));
    opcost::write_file(folder + "/ops.json", to_ops_json(run));
    opcost::write_file(folder + "/profile.html", to_html(run));
  }
  return losses.back() < losses[0] ? 0 : 1;
} catch (const std::exception& problem) {
  std::fprintf(stderr, "profile_scopes: %s\n", problem.what());
  return 2;
}
