#include "models.hpp"

#include <opcost/calibrate/score.hpp>
#include <opcost/device/lookup.hpp>

#include "support/errors.hpp"

using namespace opcost;
using namespace opcost::testing;

TEST_CASE("a Llama-3-8B layer at 2,048 tokens has the published FLOPs") {
  const transformer_cost costed = cost_of_step(transformer_named("llama-3-8b"), {.seq = 2048});
  REQUIRE(costed.sections.size() == 3);
  CHECK(costed.sections[1].layers.size() == 32);
  CHECK(digits(costed.sections[1].matmul.value) == "893353197568");
  CHECK(digits(costed.sections[1].attention.value) == "34376515584");
  CHECK(row_named(costed.work.by_module, "layers.31").matrix_flops ==
        flops{893'353'197'568 + 34'376'515'584});
}

TEST_CASE("built-in models have the parameters that transformers counts") {
  const std::map<std::string, std::uint64_t> parameters{
      {"gpt2", 124'439'808},           {"bert-base", 109'514'298},
      {"llama-2-7b", 6'738'415'616},   {"llama-3-8b", 8'030'261'248},
      {"llama-3-70b", 70'553'706'496}, {"llama-3.1-405b", 405'853'388'800},
      {"mistral-7b", 7'241'732'096},   {"mixtral-8x7b", 46'702'792'704},
      {"qwen3-0.6b", 596'049'920},     {"gemma-2-9b", 9'241'705'984},
      {"deepseek-v3", 671'026'404'352}};
  for (const transformer& model : builtin_transformers())
    CHECK(digits(size_of(model).parameters) == digits(parameters.at(model.name)));
  CHECK(transformer_named("Llama_3_8B").name == "llama-3-8b");
  OPCOST_CHECK_ERROR("nearest: llama-3-8b", transformer_named("llama-3-8"));
}

TEST_CASE("active parameters leave out the experts that a token skips") {
  const std::uint64_t expert = 3ULL * 4096 * 14336;
  CHECK(size_of(transformer_named("mixtral-8x7b")).active_parameters ==
        46'702'792'704 - expert * 6 * 32);
  CHECK(size_of(small_llama()).active_parameters == size_of(small_llama()).parameters);
}

TEST_CASE("a layer moves the bytes of its kernels") {
  const auto costed = cost_of_step(small_llama(), {.batch = 2, .seq = 5, .past = 7});
  const int tokens = 10;
  const int stream = tokens * 32;
  const auto product = [&](int n, int k) { return tokens * k + n * k + tokens * n; };
  const int norms = 2 * (2 * stream + 32);
  const int projections = 2 * product(32, 32) + 2 * product(16, 32) + 3 * product(40, 32);
  const int rotary = 2 * tokens * (4 + 2) * 8 + 2 * 5 * 8;
  const int cache_write = 2 * tokens * 2 * 16;
  const int core = 2 * stream + 2 * 12 * 2 * 16;
  const int swiglu = 3 * tokens * 40;
  const int residuals = 2 * 3 * stream;
  CHECK(digits(costed.sections[1].work.work.traffic().value) ==
        digits(2 * (norms + projections + rotary + cache_write + core + swiglu + residuals)));
  CHECK(costed.work.total.work.exact);
}

TEST_CASE("weights, embeddings, activations and the cache each have their own type") {
  const transformer_types types{.activations = dtype::f32,
                                .weights = dtype::q4_0,
                                .embeddings = dtype::i8,
                                .kv_cache = dtype::mxfp8};
  const auto costed = cost_of_step(small_llama(), {.batch = 2, .seq = 5, .types = types});
  // A row of 32 is one block of 18 bytes; a row of 40 is 20 bytes and two scales.
  const int layer = (32 + 16 + 16 + 32 + 40 + 40) * 18 + 32 * 24 + 2 * 32 * 4;
  CHECK(costed.size.weights == bytes{3 * layer + 2 * 50 * 32 + 32 * 4});
  CHECK(costed.size.kv_cache == bytes{3 * 10 * 2 * 2 * (8 + 1)});
  CHECK(row_named(costed.work.by_module, "layers.0.mlp.up_proj").work.read ==
        bytes{10 * 32 * 4 + 40 * 18});
}

TEST_CASE("narrow activations are quantised once for the layers that share them") {
  const transformer_types types{.activations = dtype::f8e4m3, .weights = dtype::f8e4m3};
  const summary work = cost_of_step(small_llama(), {.seq = 5, .types = types}).work;
  CHECK(row_named(work.by_op, "quantize").calls == 3 * 4 + 1);
  const auto& by_type = work.matrix_flops.at(phase::forward);
  CHECK(by_type.at(dtype::f8e4m3) == work.flops_by_family.at(family::matmul));
  CHECK(by_type.at(dtype::bf16) == work.flops_by_family.at(family::attention));
}

TEST_CASE("a sliding layer caches no more than its window") {
  transformer model = small_llama();
  model.attention.windows = {4, 0};
  const int per_token = 2 * 2 * 8 * 2;
  CHECK(size_of(model, {.batch = 3, .seq = 1, .past = 9}).kv_cache ==
        bytes{3 * (4 + 10 + 4) * per_token});
  CHECK(size_of(model, {.seq = 2}).kv_cache == bytes{3 * 2 * per_token});
  CHECK(size_of(model, {.seq = 2, .train = true}).kv_cache == bytes{});
}

TEST_CASE("a window reaches both ways in a model that is not causal") {
  transformer model = small_llama();
  model.attention.causal = false;
  model.attention.windows = {3};
  const int pairs = 3 + 4 + 5 + 5 + 5 + 4 + 3;
  CHECK(cost_of_step(model, {.seq = 7}).sections[1].attention == flops{2 * 4 * pairs * 16});
}

TEST_CASE("each latent cache has its own size and work") {
  const transformer model = transformer_named("deepseek-v3");
  const auto decode = [&](latent_cache kind) {
    return cost_of_step(model, {.batch = 2, .seq = 1, .past = 99, .latent_cache = kind});
  };
  const transformer_cost reexpanded = decode(latent_cache::reexpanded);
  const transformer_cost expanded = decode(latent_cache::expanded);
  const transformer_cost absorbed = decode(latent_cache::absorbed);
  CHECK(reexpanded.size.kv_cache == bytes{200 * 61 * 576 * 2});
  CHECK(absorbed.size.kv_cache == reexpanded.size.kv_cache);
  CHECK(expanded.size.kv_cache == bytes{200 * 61 * 128 * 320 * 2});
  CHECK(absorbed.size.weights == expanded.size.weights);

  const flops old_tokens{2LL * 198 * 512 * 128 * 256};
  CHECK(reexpanded.sections[1].matmul == expanded.sections[1].matmul + old_tokens);
  CHECK(absorbed.sections[1].matmul == expanded.sections[1].matmul);
  CHECK(absorbed.sections[1].attention == flops{2 * 200 * 128 * (576 + 512)});
  CHECK(row_named(absorbed.work.by_module, "layers.0.self_attn.core").work.read ==
        bytes{(2 * 128 + 200) * 576 * 2});
}

TEST_CASE("one decoded token reads only its own experts") {
  const transformer model = transformer_named("mixtral-8x7b");
  const summary work = cost_of_step(model, {.seq = 1, .past = 9}).work;
  CHECK(row_named(work.by_module, "layers.0.mlp.experts.down_proj").work.read ==
        bytes{2 * (2 * 4096 * 14336 + 2 * 14336)});
  CHECK(work.total.work.exact);
  CHECK_FALSE(cost_of_step(model, {.seq = 3}).work.total.work.exact);
}

TEST_CASE("the head can cover the last token alone") {
  const transformer_step step{.batch = 3, .seq = 7, .last_token = true};
  CHECK(cost_of_step(small_llama(), step).sections.back().matmul == flops{2 * 3 * 50 * 32});
}

TEST_CASE("recomputation repeats the layers, and counts for HFU but not MFU") {
  const device target{.peaks = {.f32 = flop_rate{1e9}, .bf16 = flop_rate{1e9}},
                      .bandwidth = byte_rate{1e9}};
  const auto costed =
      cost_of_step(small_llama(), {.seq = 6, .train = true, .recompute = true}, profile_of(target));
  const int layers = 3 * 2 * 6 * 32 * (32 + 16 + 16 + 32 + 3 * 40);
  const int head = 2 * 6 * 32 * 50;
  const int per_product = 3 * 2 * 4 * 21 * 8;
  const int forward = layers + head + 2 * per_product;
  const int backward = 2 * (layers + head) + 5 * per_product;
  const int again = layers + 2 * per_product;
  CHECK(costed.work.matrix_flops.at(phase::forward).at(dtype::bf16) == flops{forward});
  CHECK(costed.work.matrix_flops.at(phase::backward).at(dtype::bf16) == flops{backward});
  CHECK(costed.work.matrix_flops.at(phase::recompute).at(dtype::bf16) == flops{again});

  const step_utilization share = utilization_of(costed, 4_ms);
  CHECK(*share.mfu == doctest::Approx((forward + backward - per_product) / 4e6));
  CHECK(*share.hfu == doctest::Approx((forward + backward + again) / 4e6));
  CHECK(costed.training_state == bytes{14 * costed.size.parameters});
  OPCOST_CHECK_ERROR("above zero", utilization_of(costed, {}));
}

TEST_CASE("the summary of folded layers is the aggregation of every record") {
  const profile target = profile_of(device_named("h100-sxm"));
  for (const char* name : {"gpt2", "gemma-2-9b", "deepseek-v3"}) {
    transformer model = transformer_named(name);
    model.layers = 5;
    const transformer_step step{.batch = 2, .seq = 4200, .train = true, .recompute = true};
    const summary whole = aggregate(records_of(model, step), estimator_for(target));
    const summary folded = cost_of_step(model, step, target).work;
    CHECK(folded.total.work == whole.total.work);
    CHECK(folded.matrix_flops == whole.matrix_flops);
    REQUIRE(folded.by_module.size() == whole.by_module.size());
    for (std::size_t i = 0; i < whole.by_module.size(); ++i) {
      const totals& ours = folded.by_module[i];
      const totals& wanted = whole.by_module[i];
      CHECK(ours.name == wanted.name);
      CHECK((ours.work == wanted.work && ours.calls == wanted.calls));
      CHECK(ours.predicted.known.us() == doctest::Approx(wanted.predicted.known.us()));
    }
  }
}

TEST_CASE("records are ordinary operators, in the order in which they run") {
  const auto records = records_of(small_llama(), {.seq = 6, .train = true, .recompute = true});
  CHECK(records.front().path == "embed_tokens");
  CHECK((records.back().path == "embed_tokens" && records.back().phase == phase::backward));
  const auto recomputed = [](const record& entry) { return entry.phase == phase::recompute; };
  CHECK(std::find_if(records.begin(), records.end(), recomputed)->path ==
        "layers.2.self_attn_norm");
  const profile target = profile_of(device_named("h100-sxm"));
  for (const record& entry : records)
    CHECK(score_row({.op = entry.op, .time = 5_us}, target).error().has_value());
}

TEST_CASE("generation times are those of a prefill and of a decoding step") {
  const transformer model = transformer_named("llama-3-8b");
  const profile target = profile_of(device_named("h100-sxm"));
  const auto time_of = [&](const transformer_step& step) {
    return aggregate(records_of(model, step), estimator_for(target)).total.predicted.known.us();
  };
  const double prefill = time_of({.batch = 4, .seq = 900, .last_token = true});
  const double decode = time_of({.batch = 4, .seq = 1, .past = 900});
  for (const transformer_step& step :
       {transformer_step{.batch = 4, .seq = 900}, {.batch = 4, .seq = 1, .past = 900}}) {
    const transformer_cost costed = cost_of_step(model, step, target);
    CHECK(costed.time_to_first_token->us() == doctest::Approx(prefill));
    CHECK(costed.time_per_token->us() == doctest::Approx(decode));
    CHECK(*costed.decoded_tokens_per_second() == doctest::Approx(4e6 / decode));
  }
  CHECK_FALSE(cost_of_step(transformer_named("bert-base"), {.seq = 9}, target).time_per_token);
}

TEST_CASE("a model fits if its peak does, to the byte") {
  const transformer model = transformer_named("llama-3-8b");
  const bytes last_hidden_and_logits{100 * (4096 + 128256) * 2};
  const bytes needed =
      bytes{2 * 8'030'261'248 + 100LL * 32 * 2 * 1024 * 2} + last_hidden_and_logits + 5_B;
  const auto fits = [&](maybe<bytes> memory) {
    return cost_of_step(model, {.seq = 100, .reserve = 5_B}, profile{.device = {.memory = memory}})
        .fits();
  };
  CHECK(fits(needed) == true);
  CHECK(fits(needed - 1_B) == false);
  CHECK_FALSE(fits({}).has_value());
}

TEST_CASE("a device without the type's peak gives no time, and says why") {
  const auto costed = cost_of_step(small_llama(), {.seq = 9}, profile_of(device_named("t4")));
  CHECK(contains(costed.why_no_time, "bf16"));
  CHECK_FALSE(costed.time_per_token);
  CHECK_FALSE(costed.tokens_per_second());
  CHECK_FALSE(utilization_of(costed, 1_ms).mfu);
}

TEST_CASE("a step of a 405B model on 16M tokens is counted past 2^64") {
  const transformer_step step{.batch = 2048, .seq = 8192, .train = true};
  const summary work = cost_of_step(transformer_named("llama-3.1-405b"), step).work;
  const std::int64_t matrices = 405'853'388'800 - 128256LL * 16384 - 253LL * 16384;
  CHECK(family_flops(work, family::matmul) == digits(count{6 * matrices} * (1 << 24)));
}

TEST_CASE("an impossible description or step is refused with its cause") {
  const auto changed = [](auto change) {
    transformer model = small_llama();
    change(model);
    return records_of(model, {.seq = 1});
  };
  OPCOST_CHECK_ERROR("heads (3) must divide", changed([](auto& m) { m.attention.kv_heads = 3; }));
  OPCOST_CHECK_ERROR("the hidden size (30)", changed([](auto& m) { m.hidden = 30; }));
  OPCOST_CHECK_ERROR("heads must be at least 1", changed([](auto& m) { m.attention.heads = 0; }));
  OPCOST_CHECK_ERROR("at most 10000 layers", changed([](auto& m) { m.layers = 1'000'000; }));
  OPCOST_CHECK_ERROR("exceed the number of experts",
                     changed([](auto& m) { m.experts = {.routed = 2, .top_k = 3, .width = 8}; }));
  const transformer model = small_llama();
  OPCOST_CHECK_ERROR("batch must be at least 1", records_of(model, {.batch = 0, .seq = 1}));
  OPCOST_CHECK_ERROR("keeps no cache", records_of(model, {.seq = 1, .past = 2, .train = true}));
  OPCOST_CHECK_ERROR("needs train", records_of(model, {.seq = 1, .recompute = true}));
  OPCOST_CHECK_ERROR("overflows", records_of(model, {.batch = 1LL << 40, .seq = 1LL << 40}));
  OPCOST_CHECK_ERROR("both ways",
                     records_of(transformer_named("bert-base"), {.seq = 1, .past = 2}));
}
