// Trains the network of profile_scopes.cpp on libtorch. One line profiles it, forward and backward;
// the module scope is optional. <torch/torch.h> works as well as these narrower headers.

#include <opcost/torch/profiler.hpp>  // First, for Clang 14.

#include <ATen/ops/arange.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/randn.h>

#include <vector>

namespace {

/// One step of gradient descent. Returns the loss before it.
float train(std::vector<at::Tensor>& weights, at::Tensor x, const at::Tensor& labels) {
  for (std::size_t layer = 0; layer < weights.size(); ++layer) {
    const opcost::module_scope module{"layers", layer};
    x = x.mm(weights[layer]);
    if (layer + 1 < weights.size()) x = x.relu();
  }
  const at::Tensor loss = at::cross_entropy_loss(x, labels);
  loss.backward();

  const at::NoGradGuard no_grad;
  for (at::Tensor& weight : weights) {
    weight.sub_(weight.grad(), 0.05);
    weight.mutable_grad().reset();
  }
  return loss.item<float>();
}

}  // namespace

int main() {
  std::vector weights{at::randn({128, 256}), at::randn({256, 256}), at::randn({256, 10})};
  for (at::Tensor& weight : weights) weight.mul_(0.1).requires_grad_();
  const at::Tensor batch = at::randn({64, 128});
  const at::Tensor labels = at::arange(64).remainder(10);
  const float first_loss = train(weights, batch, labels);

  // Descriptors also take their shapes straight from tensors.
  const opcost::cost first_layer = cost_of(opcost::matmul_of(batch, weights[0]));
  fmt::print("The first layer does {}.\n", readable(first_layer.flops));

  const opcost::libtorch::profiler profiler;  // Prints its table when it ends.

  float loss = 0;
  for (int step = 0; step < 5; ++step) loss = train(weights, batch, labels);
  fmt::print("The loss fell from {:.2f} to {:.2f}.\n", first_loss, loss);
  return loss < first_loss ? 0 : 1;
}
