// A model that no config describes: Mamba, sliding attention, experts and a block of our own.

#include <cstdio>
#include <opcost/device/lookup.hpp>
#include <opcost/models/transformer_cost.hpp>
#include <string>

namespace blocks = opcost::blocks;

/// A block is a struct with `write`. The writer works out its weights, kernels and gradients.
struct adapter {
  std::string name = "adapter";
  opcost::dim rank;

  blocks::tensor write(blocks::writer& out, blocks::tensor x) const {
    const blocks::tensor small = out.project(x, {"down", rank});
    return out.project(out.apply("act", opcost::pointwise::gelu, small), {"up", x.width});
  }
};

int main() {
  using blocks::residual;
  const blocks::experts experts{.routed = {.count = 32, .top_k = 4, .width = 1024},
                                .shared = blocks::mlp{.width = 2048}};
  const blocks::list recurrent{residual{blocks::mamba2{.heads = 64}}, residual{experts}};
  const blocks::list attending{
      residual{blocks::attention{.heads = 16, .kv_heads = 4, .mask = {.window = 4096}}},
      residual{blocks::mlp{.width = 8192}}, residual{adapter{.rank = 64}}};

  const opcost::block_model model{
      .name = "hybrid",
      .main = {.stem = {blocks::embedding{.vocab = 65536, .width = 2048}},
               .layers = blocks::repeat(24, {recurrent, recurrent, attending}),
               .head = {blocks::norm{}, blocks::logits{.vocab = 65536, .tied = true}}}};

  const auto costed = cost_of_step(model, {.batch = 16, .seq = 1, .past = 32768},
                                   profile_of(opcost::device_named("h100-sxm")));
  for (const opcost::transformer_section& part : costed.sections) {
    std::printf("%-20s %2zu layers %8.1f M parameters %7.1f MB of cache\n", part.name.c_str(),
                part.layers.size(), part.size.parameters.to_double() / 1e6,
                part.size.kv_cache.value.to_double() / 1e6);
  }
  std::printf("%.2f ms for each token\n", costed.time_per_token.value().us() / 1e3);
}
