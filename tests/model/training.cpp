#include "models.hpp"

#include <opcost/device/lookup.hpp>
#include <opcost/import/model_config.hpp>

#include "support/errors.hpp"
#include "support/shared_data.hpp"

using namespace opcost;
using namespace opcost::testing;

namespace {

transformer two_layers() {
  return {.vocab = 1000,
          .hidden = 256,
          .layers = 2,
          .attention = {.heads = 4, .kv_heads = 2},
          .mlp = {.width = 512}};
}

constexpr int layer_forward = 2 * 64 * 589'824;  // On 64 tokens.
constexpr int head_forward = 2 * 64 * 256'000;

std::string products_of(const transformer& model, const transformer_step& step) {
  return family_flops(cost_of_step(model, step).work, family::matmul);
}

step_utilization on_h100(const transformer_step& step, duration time) {
  return utilization_of(cost_of_step(two_layers(), step, profile_of(device_named("h100-sxm"))),
                        time);
}

}  // namespace

TEST_CASE("packed sequences attend only to themselves") {
  const transformer_step step{.seq = 64, .packed = {48, 8, 8}};
  CHECK(family_flops(cost_of_step(two_layers(), step).work, family::attention) == "2555904");
  CHECK(products_of(two_layers(), step) == "183762944");

  transformer sliding = two_layers();
  sliding.attention.windows = {16};
  const auto costed =
      cost_of_step(sliding, {.batch = 3, .seq = 64, .last_token = true, .packed = {48, 8, 8}});
  CHECK(costed.sections[1].attention == flops{3 * (136 + 32 * 16 + 36 + 36) * 4 * 256});
  CHECK(costed.size.kv_cache == bytes{3 * (16 + 8 + 8) * 2 * 256 * 2});
  CHECK(costed.sections[2].matmul == flops{2 * 9 * 256'000});
}

TEST_CASE("LoRA trains its adapters, and passes gradients no further down than they are") {
  const auto costed =
      cost_of_step(two_layers(), {.seq = 64, .train = true, .lora = {8, {"q_proj", "v_proj"}}});
  CHECK(family_flops(costed.work, family::matmul) == "355729408");
  CHECK(costed.size.trained_parameters == 14'336);
  CHECK(costed.training_state == bytes{14 * 14'336});
}

TEST_CASE("frozen modules have no gradients of their own, and none if nothing below is trained") {
  const auto products = [](module_names trained, module_names frozen) {
    return products_of(
        two_layers(),
        {.seq = 64, .train = true, .trained = std::move(trained), .frozen = std::move(frozen)});
  };
  CHECK(products({}, {"layers.0-1"}) == digits(4 * layer_forward + 3 * head_forward));
  CHECK(products({}, {"embed_tokens", "layers.0"}) == digits(4 * layer_forward + 3 * head_forward));
  CHECK(products({}, {"model.layers.0-1"}) == products({}, {"layers"}));
  CHECK(products({"lm_head"}, {}) == digits(2 * layer_forward + 2 * head_forward));

  transformer tied = two_layers();
  tied.head.tied = true;
  CHECK(products_of(tied, {.seq = 64, .train = true, .trained = {"embed_tokens"}}) ==
        digits(4 * layer_forward + 3 * head_forward));
  OPCOST_CHECK_ERROR("of its own", size_of(tied, {.seq = 1, .train = true, .frozen = {"lm_head"}}));
}

TEST_CASE("a module of multi-token prediction adds a join, a layer and a use of the head") {
  const transformer model{
      .vocab = 100,
      .hidden = 64,
      .layers = 2,
      .attention = {.heads = 2,
                    .head_dim = 24,
                    .v_dim = 16,
                    .rotary_dim = 8,
                    .latent = latent_attention{32, 16}},
      .mlp = {.width = 128},
      .experts = {.routed = 4, .top_k = 2, .width = 32, .shared_width = 32, .dense_layers = {0}}};
  CHECK(products_of(model, {.seq = 16, .train = true}) == "6340608");
  CHECK(products_of(model, {.seq = 16, .train = true, .multi_token = 1}) == "10321920");
}

TEST_CASE("the scores that attention's backward pass computes again count for HFU alone") {
  const step_utilization share = on_h100({.seq = 4096, .train = true}, 1_ms);
  CHECK(*share.mfu == doctest::Approx(0.087765));
  CHECK(*share.hfu == doctest::Approx(0.096449));
}

TEST_CASE("in fp8 training all three products of a linear layer are fp8") {
  const transformer_types types{
      .activations = dtype::f8e4m3, .weights = dtype::f8e4m3, .embeddings = dtype::bf16};
  CHECK(*on_h100({.seq = 64, .train = true, .types = types}, 10_us).hfu ==
        doctest::Approx(0.034333));
}

TEST_CASE("only the named modules or layers are recomputed") {
  const auto again = [](const char* name) {
    const transformer_step step{
        .seq = 64, .train = true, .recompute = true, .recompute_only = {name}};
    return cost_of_step(two_layers(), step).work.matrix_flops.at(phase::recompute).at(dtype::bf16);
  };
  const int core = 2080 * 4 * 256;
  CHECK(again("attention") == flops{2 * core});
  CHECK(again("layers.1") == flops{layer_forward + core});
  CHECK(again("mlp") == flops{2 * 2 * 64 * 3 * 512 * 256});
}

TEST_CASE("layers below the lowest trained one are not recomputed") {
  const transformer_step step{.seq = 64, .train = true, .recompute = true, .trained = {"layers.1"}};
  CHECK(products_of(two_layers(), step) == digits(5 * layer_forward + 2 * head_forward));
}

TEST_CASE("each optimizer has its own state, and its step counts in neither MFU nor HFU") {
  const int parameters = 1'692'928;
  const transformer_cost plain = cost_of_step(two_layers(), {.seq = 8, .train = true});
  const auto with = [](optimizer_kind kind) {
    return cost_of_step(two_layers(), {.seq = 8, .train = true, .optimizer = kind});
  };
  CHECK(with(optimizer_kind::sgd).training_state == bytes{6 * parameters});
  CHECK(with(optimizer_kind::sgd_momentum).training_state == bytes{10 * parameters});
  CHECK(with(optimizer_kind::adam8bit).training_state == bytes{8 * parameters + parameters / 32});
  CHECK(with(optimizer_kind::adamw).work.total.work.traffic() ==
        plain.work.total.work.traffic() + bytes{28 * parameters});
  CHECK(on_h100({.seq = 8, .train = true, .optimizer = optimizer_kind::adamw}, 1_ms).hfu ==
        on_h100({.seq = 8, .train = true}, 1_ms).hfu);
}

TEST_CASE(
    "fused training keeps what the backward pass reads, and recomputation each layer's input") {
  const auto values = [](bool recompute) {
    transformer model = two_layers();
    model.vocab = 8000;
    return cost_of_step(model, {.seq = 10, .train = true, .recompute = recompute}).peak.activations;
  };
  const int head =
      2 * 256 + 2 * 8000;  // The norm's input and output, the logits and their gradient.
  const int layer = 4 * 256 + (256 + 128 + 128 + 256) + 3 * 512;
  CHECK(values(false) == bytes{10 * 2 * (2 * layer + head)});
  CHECK(values(true) == bytes{10 * 2 * (2 * 256 + head)});
}

TEST_CASE("the groups at the peak add up to it, and the largest batch is the last that fits") {
  for (const char* name : {"qwen3-0.6b", "mixtral-8x7b", "gemma-2-9b"}) {
    const block_model model = blocks_of(transformer_named(name));
    transformer_step step{.batch = 5, .seq = 4200, .train = true, .kernels = kernel_set::eager};
    const step_memory memory = memory_of(model, step);
    bytes sum;
    for (const activation_group& group : memory.at_peak) sum += group.size;
    CHECK(sum == memory.activations);
    step.batch = 2;
    CHECK(largest_batch(model, step, memory.total()) == 5);
    CHECK(largest_batch(model, step, memory.total() - 1_B) == 4);
    CHECK(largest_batch(model, step, memory.weights) == 0);
  }
}

TEST_CASE("eager activations are within 10% of those that PyTorch keeps" *
          needs_shared("oracle/more-models/memory.json")) {
  const std::string folder = shared_file("oracle/more-models/");
  simdjson::dom::parser parser;
  for (const simdjson::dom::element entry : parser.load(folder + "memory.json")) {
    const std::string file{std::string_view{entry["config"]}};
    const block_model model = read_model_config(folder + file).blocks;
    for (const simdjson::dom::key_value_pair run : simdjson::dom::object{entry["steps"]}) {
      const transformer_step step{.batch = std::int64_t{entry["batch"]},
                                  .seq = std::int64_t{entry["seq"]},
                                  .last_token = run.key.ends_with("last_token"),
                                  .train = run.key.starts_with("train"),
                                  .recompute = run.key.ends_with("checkpointing"),
                                  .types = {parse_enum<dtype>(std::string_view{entry["dtype"]})},
                                  .kernels = kernel_set::eager};
      CAPTURE(file + " " + std::string{run.key});
      CHECK(memory_of(model, step).activations.to_double() /
                double{run.value["at_peak"]["activations"]} ==
            doctest::Approx(1).epsilon(0.1).scale(0));
    }
  }
}

TEST_CASE("eager attention with a soft cap or with sinks keeps its scores, as PyTorch does") {
  // The peak of live storage in transformers 5.27.1, in a prefill and in training.
  const std::tuple<std::string, double, double> measured[] = {
      {R"("gemma2", "intermediate_size": 384)", 46'407'688, 119'419'400},
      {R"("gpt_oss", "intermediate_size": 128, "num_local_experts": 4, "num_experts_per_tok": 2)",
       63'102'984, 95'244'288}};
  for (const auto& [family_keys, prefill, training] : measured) {
    const model_config config = parse_model_config(R"({"vocab_size": 1000, "hidden_size": 128,
        "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2,
        "head_dim": 32, "model_type": )" + family_keys +
                                                   "}");
    for (const bool train : {false, true}) {
      const step_memory memory = memory_of(config.blocks, {.seq = 1024,
                                                           .last_token = !train,
                                                           .train = train,
                                                           .types = {dtype::f32},
                                                           .kernels = kernel_set::eager});
      CHECK((memory.activations + memory.kv_cache).to_double() / (train ? training : prefill) ==
            doctest::Approx(1).epsilon(0.1).scale(0));
    }
  }
}

TEST_CASE("an impossible training step is refused with its cause") {
  const auto costed = [](const transformer_step& step) { return size_of(two_layers(), step); };
  OPCOST_CHECK_ERROR("add up to 9", costed({.seq = 8, .packed = {4, 5}}));
  OPCOST_CHECK_ERROR("need train", costed({.seq = 8, .lora = {4}}));
  OPCOST_CHECK_ERROR("'qproj' that can take an adapter; its linear layers are q_proj, k_proj,",
                     costed({.seq = 8, .train = true, .lora = {4, {"qproj"}}}));
  OPCOST_CHECK_ERROR("'layers.2'", costed({.seq = 8, .train = true, .frozen = {"layers.2"}}));
  OPCOST_CHECK_ERROR("nothing to train",
                     costed({.seq = 8, .train = true, .trained = {"mlp"}, .frozen = {"layers"}}));
}
