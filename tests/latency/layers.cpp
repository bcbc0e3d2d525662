#include <doctest/doctest.h>

#include <opcost/device/lookup.hpp>
#include <opcost/latency/predict.hpp>
#include <opcost/workload/any_op.hpp>

using namespace opcost;

TEST_CASE("large layers are predicted above their bounds, and within sight of them") {
  const device h100 = device_named("h100-sxm");
  for (const any_op& forward : std::vector<any_op>{
           routed_experts<bf16>{1, 4096, 14336, 8, 2},
           routed_experts<bf16>{8192, 4096, 14336, 8, 2},
           gated_delta_rule<bf16>{4, 4096, 16, 32, 128, 128, 64},
           selective_scan<bf16>{4, 4096, 128, 64, 128, 8, 256},
           selective_scan<bf16>{64, 1, 128, 64, 128, 8, {}, true, true},
           rotary_embedding<bf16>{4, 4096, 40, 128}, topk<float>{{65536, 256}, 8},
           group_norm<f16>{{32, 320, 64, 64}, 32},
           einsum<bf16>{"ij,jk,kl", {shape{4096, 512}, shape{512, 2048}, shape{2048, 8192}}}}) {
    for (const any_op& operation : {forward, forward.backward()}) {
      INFO(operation.description());
      const double ratio = *predict(operation, h100).time / roofline(operation, h100)->time;
      CHECK(ratio > 1);
      CHECK(ratio < 20);
    }
  }
}
