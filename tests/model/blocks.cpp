#include <opcost/device/lookup.hpp>

#include "models.hpp"
#include "support/errors.hpp"

using namespace opcost;
using namespace opcost::testing;

namespace {

/// Two layers of one block, on a stream of 32 values.
block_model model_around(const blocks::block& body) {
  return {.main = {.stem = {blocks::embedding{.vocab = 50, .width = 32}},
                   .layers = blocks::repeat(2, {{blocks::residual{body}}}),
                   .head = {blocks::logits{.vocab = 50, .tied = true}}}};
}

block_model small_translator() {
  const blocks::attention both_ways{.heads = 4, .mask = {.causal = false}};
  block_model model = model_around(blocks::cross_attention{.heads = 3, .head_dim = 7});
  model.encoder = {.stem = {blocks::embedding{.vocab = 50, .width = 24}},
                   .layers = blocks::repeat(3, {{blocks::residual{both_ways}}}),
                   .max_positions = 11};
  return model;
}

struct counted_block {
  std::string name = "own";
  int* writes;

  blocks::tensor write(blocks::writer& out, blocks::tensor x) const {
    ++*writes;
    return out.project(out.project(x, {.path = "in", .width = 5, .bias = true}), {"out", x.width});
  }
};

/// Has no `==`, and makes the sequence shorter.
struct halving_block {
  static blocks::tensor write(blocks::writer& out, blocks::tensor x) {
    return out.project(x.with_length(x.length / 2), {"proj", x.width});
  }
};

}  // namespace

TEST_CASE("a user's block has weights, gradients and paths, and is written once") {
  int writes = 0;
  const block_model model = model_around(counted_block{.writes = &writes});
  const transformer_cost costed = cost_of_step(model, {.batch = 2, .seq = 3, .train = true});
  CHECK(writes == 1);
  CHECK(costed.sections[1].size.parameters == 32 + 2 * 32 * 5 + 5);
  CHECK(row_named(costed.work.by_module, "layers.1.own.in").matrix_flops ==
        flops{3 * 2 * 6 * 32 * 5});
}

TEST_CASE("equal layers are costed apart where their inputs differ") {
  block_model model = model_around(halving_block{});
  model.main.layers = blocks::repeat(2, {{halving_block{}}});
  const transformer_cost costed = cost_of_step(model, {.seq = 8});
  CHECK(family_flops(costed.work, family::matmul) == digits(2 * 32 * (32 * (4 + 2) + 50 * 2)));
}

TEST_CASE("a transformer is its blocks") {
  using blocks::residual;
  const block_model by_hand{
      .name = "small",
      .main = {.stem = {blocks::embedding{.vocab = 50, .width = 32}},
               .layers = blocks::repeat(3, {{residual{blocks::attention{.heads = 4, .kv_heads = 2}},
                                             residual{blocks::mlp{.width = 40}}}}),
               .head = {blocks::norm{}, blocks::logits{.vocab = 50}}}};
  CHECK(blocks_of(small_llama()) == by_hand);

  transformer front = front_of(by_hand);
  CHECK((front.vocab == 50 && front.hidden == 32 && front.layers == 3 && front.kv_heads() == 2));
  CHECK(size_of(front).parameters == size_of(small_llama()).parameters);
  front.layers = 5;
  OPCOST_CHECK_ERROR("only outlines its blocks", size_of(front));
}

TEST_CASE("chunked and sparse attention count the pairs of a loop") {
  for (const int past : {0, 3, 12}) {
    int chunked = 0;
    int sparse = 0;
    for (int query = past; query < past + 7; ++query) {
      chunked += query % 5 + 1;
      sparse += std::min(query + 1, 5);
    }
    const auto costed = [&](blocks::mask mask) {
      return cost_of_step(model_around(blocks::attention{.heads = 4, .mask = mask}),
                          {.seq = 7, .past = past})
          .sections[1];
    };
    CHECK(costed({.chunk = 5}).attention == flops{4 * 32 * chunked});
    CHECK(costed({.chunk = 5}).size.kv_cache == bytes{5 * 2 * 32 * 2});
    CHECK(costed({.top_k = 5}).attention == flops{4 * 32 * sparse});
    CHECK(costed({.top_k = 5}).size.kv_cache == bytes{(past + 7) * 2 * 32 * 2});
  }
}

TEST_CASE("an indexer scores every causal pair, caches its keys and is not trained") {
  const block_model model = model_around(blocks::latent_attention{.heads = 4,
                                                                  .head_dim = 10,
                                                                  .v_dim = 7,
                                                                  .rotary_dim = 4,
                                                                  .kv_rank = 18,
                                                                  .mask = {.top_k = 2},
                                                                  .indexer = {{3, 8}}});
  const transformer_cost decoded =
      cost_of_step(model, {.seq = 1, .past = 9}, profile_of(device_named("h100-sxm")));
  CHECK(family_flops(decoded.work, family::indexer) == digits(2 * 2 * 3 * 8 * 10));
  CHECK(decoded.size.kv_cache == bytes{2 * 10 * (18 + 4 + 8) * 2});
  CHECK(decoded.time_per_token.has_value());
  const summary trained = cost_of_step(model, {.seq = 4, .train = true}).work;
  CHECK(family_flops(trained, family::indexer) == digits(2 * 2 * 3 * 8 * (1 + 2 + 3 + 4)));
  CHECK(row_named(trained.by_module, "layers.0.self_attn.indexer.wk").calls == 1);
}

TEST_CASE("a recurrent layer's state does not grow with the context") {
  const block_model mamba = model_around(
      blocks::mamba2{.heads = 6, .head_dim = 7, .state_dim = 5, .groups = 2, .conv_kernel = 3});
  const block_model delta =
      model_around(blocks::gated_delta_net{.k_heads = 2, .v_heads = 6, .head_dim = 5, .v_dim = 7});
  const int channels = 6 * 7 + 2 * 2 * 5;
  for (const int past : {1, 1000}) {
    const transformer_step step{.batch = 3, .seq = 1, .past = past};
    CHECK(size_of(mamba, step).kv_cache == bytes{2 * 3 * (6 * 7 * 5 * 4 + channels * 3 * 2)});
    CHECK(size_of(delta, step).kv_cache == bytes{2 * 3 * (6 * 7 * 5 * 4 + channels * 4 * 2)});
    CHECK(family_flops(cost_of_step(mamba, step).work, family::scan) ==
          digits(2 * 3 * 4 * 6 * 7 * 5));
    CHECK(family_flops(cost_of_step(delta, step).work, family::scan) ==
          digits(2 * 3 * 6 * 6 * 7 * 5));
  }
  CHECK(size_of(mamba, {.seq = 9, .train = true}).kv_cache == bytes{});
}

TEST_CASE("an encoder runs in the first step, and its keys and values stay in the cache") {
  const block_model model = small_translator();
  const int encoder = 3 * 4 * 24 * 24;
  const int of_source = 2 * 2 * 24 * 21;
  const int of_target = 2 * 2 * 32 * 21 + 50 * 32;
  const transformer_cost first = cost_of_step(model, {.seq = 2, .encoder_seq = 9});
  CHECK(family_flops(first.work, family::matmul) ==
        digits(2 * 9 * (encoder + of_source) + 2 * 2 * of_target));
  CHECK(row_named(first.work.by_module, "encoder.layers.2.self_attn.core").matrix_flops ==
        flops{4 * 24 * 9 * 9});

  const transformer_cost later = cost_of_step(model, {.seq = 1, .past = 2});
  CHECK(family_flops(later.work, family::matmul) == digits(2 * of_target));
  CHECK(later.size.kv_cache == bytes{2 * 11 * 2 * 21 * 2});
  CHECK(later.size.weights == first.size.weights);

  const transformer_step step{.seq = 2, .train = true, .recompute = true};
  CHECK(aggregate(records_of(model, step)).total.work == cost_of_step(model, step).work.total.work);
}

TEST_CASE("fused experts have the same products and weights in one kernel") {
  const block_model model =
      model_around(blocks::experts{.routed = {.count = 6, .top_k = 2, .width = 9, .bias = true}});
  const transformer_cost apart = cost_of_step(model, {.seq = 5, .train = true});
  const transformer_cost fused =
      cost_of_step(model, {.seq = 5, .train = true, .fused_experts = true});
  for (const transformer_cost* costed : {&apart, &fused}) {
    CHECK(costed->sections[1].matmul == flops{3 * 2 * 5 * 32 * (6 + 2 * 3 * 9)});
    CHECK(costed->sections[1].size.active_parameters == 32 + 6 * 32 + 2 * (3 * 9 * 32 + 18 + 32));
  }
  CHECK(row_named(fused.work.by_op, "routed_experts").calls == 2);
}

TEST_CASE("a tied weight is trained with the one that it shares, which must exist") {
  block_model model = model_around(blocks::scale{});
  model.main.stem = {blocks::embedding{.name = "words", .vocab = 50, .width = 32}};
  const auto head_products = [&](const char* trained) {
    return cost_of_step(model, {.seq = 1, .train = true, .trained = {trained}})
        .sections.back()
        .matmul;
  };
  CHECK(head_products("words") == flops{3 * 2 * 50 * 32});
  CHECK(head_products("scale") == flops{2 * 2 * 50 * 32});

  model.main.head = {blocks::logits{.vocab = 60, .tied = true}};
  OPCOST_CHECK_ERROR("lm_head is tied", size_of(model));
  model.main.stem = {blocks::embedding{.vocab = 60, .width = 32, .tied = true}};
  OPCOST_CHECK_ERROR("embed_tokens is tied", size_of(model));
}

TEST_CASE("blocks that cannot be are refused with the cause") {
  OPCOST_CHECK_ERROR("needs a model with an encoder",
                     size_of(model_around(blocks::cross_attention{.heads = 1, .head_dim = 8})));
  OPCOST_CHECK_ERROR("dense_residual adds tensors of different shapes",
                     size_of(model_around(blocks::dense{.width = 8})));
  OPCOST_CHECK_ERROR("mlp.gate_proj must be at least 1",
                     size_of(model_around(blocks::mlp{.width = 0})));
  OPCOST_CHECK_ERROR("Mamba's state",
                     size_of(model_around(blocks::mamba2{.heads = 1, .state_dim = 0})));
  OPCOST_CHECK_ERROR("the width that a stem gives", size_of(block_model{.main = {.stem = {}}}));
  OPCOST_CHECK_ERROR("takes no encoder_seq", size_of(small_llama(), {.seq = 1, .encoder_seq = 4}));
  OPCOST_CHECK_ERROR("must not be empty", blocks::repeat(2, {}));
}
