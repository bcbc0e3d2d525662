#include <doctest/doctest.h>

#include <cstdint>
#include <opcost/ops.hpp>
#include <set>

#include "support/errors.hpp"
#include "support/random_ops.hpp"

using namespace opcost;

namespace {

bool is_unmasked(const attention<>& op, std::int64_t query, std::int64_t key) {
  if (op.mask == attention_mask::none) return true;
  const std::int64_t own =
      op.mask == attention_mask::causal_top_left ? dim{query} : query + op.keys() - op.q_len;
  return key <= own + op.lookahead && (op.window == 0 || key > own - op.window);
}

}  // namespace

TEST_CASE("attention counts the pairs and keys that a loop over the mask finds") {
  testing::random_ops draw{9};
  for (int i = 0; i < 2000; ++i) {
    attention<> op = draw.any_attention();
    if (i % 20 == 0 && op.mask != attention_mask::causal) op.q_len = 0;
    if (i % 30 == 0 && op.mask != attention_mask::causal) op.kv_len = 0;
    INFO(fields_text(op).c_str());
    std::int64_t pairs = 0;
    std::set<std::int64_t> seen;
    for (std::int64_t query = 0; query < op.q_len; ++query) {
      for (std::int64_t key = 0; key < op.keys(); ++key) {
        if (!is_unmasked(op, query, key)) continue;
        ++pairs;
        seen.insert(key);
      }
    }
    const count heads = op.batch * op.q_heads;
    const dim width = op.head_dim + *op.v_dim;
    CHECK(cost_of(op).flops == flops{2 * heads * pairs * width});
    CHECK(cost_of(op).read == bytes{4 * (heads * op.q_len * op.head_dim +
                                         op.batch * *op.kv_heads * seen.size() * width)});
    CHECK(cost_of(op).written == bytes{4 * heads * op.q_len * *op.v_dim});
    CHECK(cost_of(backward(op)).flops ==
          flops{2 * heads * pairs * (3 * op.head_dim + 2 * *op.v_dim)});
  }
}

TEST_CASE("masks are counted in closed form, whatever the length") {
  constexpr attention<bf16> op{.batch = 1,
                               .q_heads = 1,
                               .q_len = 1LL << 40,
                               .head_dim = 1,
                               .mask = attention_mask::causal,
                               .window = INT64_MAX};
  static_assert(op.scores() == count::from_halves(1U << 15U, 1ULL << 39U));  // 2^79 + 2^39
  CHECK(cost_of(op).exact);
}

TEST_CASE("a KV cache has its own type, and decoding reads it once") {
  attention<bf16, f8e4m3> op{.batch = 2,
                             .q_heads = 8,
                             .kv_heads = 2,
                             .q_len = 1,
                             .kv_len = 100,
                             .head_dim = 16,
                             .mask = attention_mask::causal_bottom_right};
  const bytes query{2 * 8 * 16 * 2};
  const bytes token{2 * 2 * 2 * 16};
  CHECK(cost_of(op).read == query + 100 * token);
  CHECK(*compute_type_of(op) == dtype::bf16);
  op.kv_write = true;
  CHECK(cost_of(op).written == query + token);
}

TEST_CASE("the backward pass reads six tensors and writes three") {
  const attention<bf16> op{
      .batch = 1, .q_heads = 4, .kv_heads = 2, .q_len = 3, .kv_len = 5, .head_dim = 8};
  const bytes q{4 * 3 * 8 * 2};
  const bytes k{2 * 5 * 8 * 2};
  CHECK(cost_of(backward(op)).read == 3 * q + 2 * k + bytes{4 * 3 * 4});
  CHECK(cost_of(backward(op)).written == q + 2 * k);
  CHECK(outputs_of(backward(op)) ==
        output_list{shape{1, 4, 3, 8}, shape{1, 2, 5, 8}, shape{1, 2, 5, 8}});
}

TEST_CASE("attention that breaks a rule names it") {
  OPCOST_CHECK_ERROR("kv_heads must divide q_heads", cost_of(attention<f16>{1, 8, 3, 4, 4, 16}));
  OPCOST_CHECK_ERROR("need a causal or sliding mask",
                     cost_of(attention<f16>{1, 8, 8, 4, 4, 16, 16, attention_mask::none, 3}));
  OPCOST_CHECK_ERROR("needs a window", cost_of(attention<f16>{1, 8, 8, 4, 4, 16, 16,
                                                              attention_mask::sliding_window}));
}

TEST_CASE("latent attention reads, appends and differentiates its cache once") {
  constexpr attention<bf16> decode{.batch = 64,
                                   .q_heads = 16,
                                   .kv_heads = 1,
                                   .q_len = 1,
                                   .kv_len = 4096,
                                   .head_dim = 576,
                                   .v_dim = 512,
                                   .shared_kv = true};
  static_assert(cost_of(decode).read == bytes{303'169'536});
  attention<bf16> op = decode;
  op.shared_kv = false;
  CHECK(cost_of(op).read == bytes{571'604'992});
  CHECK(cost_of(op).flops == cost_of(decode).flops);
  CHECK(cost_of(backward(op)).flops == cost_of(backward(decode)).flops);

  const bytes query{64 * 16 * 576 * 2};
  const bytes output{64 * 16 * 512 * 2};
  const bytes token{64 * 576 * 2};
  CHECK(cost_of(backward(decode)).read == query + 4096 * token + 2 * output + bytes{64 * 16 * 4});
  CHECK(cost_of(backward(decode)).written == query + 4096 * token);
  CHECK(outputs_of(backward(decode)) ==
        output_list{shape{64, 16, 1, 576}, shape{64, 1, 4096, 576}, maybe<shape>{}});

  op = decode;
  op.kv_write = true;
  CHECK(cost_of(op).written == output + token);
  op.v_dim = 577;
  OPCOST_CHECK_ERROR("shared_kv needs v_dim <= head_dim", cost_of(op));
}
