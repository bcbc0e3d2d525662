// Any network is a list of records. This one composes ResNet-50 (v1.5) by hand, adds its backward
// pass, and gets totals, a module tree and predicted times from the same calls as `opcost model`.

#include <cstdio>
#include <opcost/device/lookup.hpp>
#include <opcost/ops.hpp>
#include <opcost/report/summary.hpp>
#include <opcost/workload/estimator.hpp>
#include <string>
#include <vector>

namespace {

using opcost::bf16;
using opcost::dim;
using opcost::shape;

/// Each layer takes the shape of its input, [batch, channels, height, width], and gives its
/// output's.
class resnet {
 public:
  std::vector<opcost::record> records;

  template <class Op>
  shape add(const std::string& path, const Op& operation) {
    records.push_back({.path = path, .op = operation});
    return output_shape(operation);
  }

  shape conv_norm(const std::string& path, const shape& x, dim channels, dim kernel, dim stride) {
    const shape y = add(path, opcost::conv<bf16>{.batch = x[0],
                                                 .c_in = x[1],
                                                 .c_out = channels,
                                                 .input = {x[2], x[3]},
                                                 .kernel = kernel,
                                                 .stride = stride,
                                                 .padding = kernel / 2});
    return add(path, opcost::batch_norm<bf16>{.dims = y, .training = true});
  }

  shape relu(const std::string& path, const shape& x) {
    return add(path, opcost::elementwise<bf16>{.function = opcost::pointwise::relu, .x = x});
  }

  shape bottleneck(const std::string& path, const shape& x, int width, int stride) {
    shape y = relu(path, conv_norm(path + ".conv1", x, width, 1, 1));
    y = relu(path, conv_norm(path + ".conv2", y, width, 3, stride));
    y = conv_norm(path + ".conv3", y, 4 * width, 1, 1);
    if (y != x) conv_norm(path + ".downsample", x, 4 * width, 1, stride);
    return relu(path, add(path, opcost::elementwise<bf16>{.x = y, .y = y}));
  }
};

std::vector<opcost::record> resnet50(dim batch) {
  resnet net;
  shape x = net.relu("stem", net.conv_norm("stem", {batch, 3, 224, 224}, 64, 7, 2));
  x = net.add("stem", opcost::pool<bf16>{.batch = batch,
                                         .channels = x[1],
                                         .input = {x[2], x[3]},
                                         .kernel = 3,
                                         .stride = 2,
                                         .padding = 1});
  int stage = 0;
  for (const int blocks : {3, 4, 6, 3}) {
    for (int block = 0; block < blocks; ++block) {
      const std::string path = "layer" + std::to_string(stage + 1) + "." + std::to_string(block);
      x = net.bottleneck(path, x, 64 << stage, stage > 0 && block == 0 ? 2 : 1);
    }
    ++stage;
  }
  x = net.add("head", opcost::reduction<bf16>{
                          .dims = x, .axes = {2, 3}, .function = opcost::reducer::mean});
  net.add("head", opcost::linear<bf16>{.m = batch, .n = 1000, .k = x[1], .bias = true});
  return net.records;
}

std::vector<opcost::record> with_backward(std::vector<opcost::record> records) {
  for (std::size_t i = records.size(); i-- > 0;) {
    opcost::any_op gradient = records[i].op.backward();
    // The images need no gradient.
    if (i == 0) gradient = opcost::conv_backward<>{*records[i].op.get_if<opcost::conv<>>(), false};
    records.push_back({.path = records[i].path, .op = gradient, .phase = opcost::phase::backward});
  }
  return records;
}

}  // namespace

int main() {
  const opcost::flops per_image = aggregate(resnet50(1)).total.matrix_flops;
  std::printf("One image, forward: %s multiply-adds\n\n", to_text(per_image.value / 2).c_str());

  const opcost::profile gpu = opcost::profile_of(opcost::device_named("a100-sxm-80gb"));
  opcost::summary step = aggregate(with_backward(resnet50(256)), estimator_for(gpu));
  std::erase_if(step.by_module, [](const opcost::totals& module) {
    return module.name.find('.') != std::string::npos;
  });
  std::printf("A training step of 256 images on %s:\n%s\n%s", gpu.device.id.c_str(),
              totals_table(step.by_module, "stage").to_text().c_str(),
              totals_table(step.by_op, "operator").to_text().c_str());

  // torchvision lists 4.089 G multiply-adds for this network.
  return per_image.value / 2'000'000 == 4089 ? 0 : 1;
}
