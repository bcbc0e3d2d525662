#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <opcost/ops/fuse.hpp>
#include <opcost/ops/varlen_attention.hpp>
#include <random>
#include <set>
#include <span>
#include <vector>

#include "support/errors.hpp"

using namespace opcost;

namespace {

/// The keys that one query sees, before any choice among them.
template <class Op>
std::vector<std::int64_t> keys_in_sight(const Op& op, std::int64_t query, std::int64_t q_len,
                                        std::int64_t kv_len) {
  const std::int64_t own =
      op.mask == attention_mask::causal_top_left ? query : query + kv_len - q_len;
  std::vector<std::int64_t> keys;
  for (std::int64_t key = 0; key < kv_len; ++key) {
    if (op.mask != attention_mask::none && key > own + op.lookahead) continue;
    if (op.window > 0 && key <= own - op.window) continue;
    if (op.chunk && (own < 0 || own / *op.chunk != key / *op.chunk)) continue;
    keys.push_back(key);
  }
  return keys;
}

struct looped_batch {
  std::int64_t queries = 0, keys = 0, pairs = 0, seen = 0, most_keys = 0;

  /// Under `top_k`, each query keeps the latest keys.
  template <class Op>
  void add(const Op& op, std::int64_t q_len, std::int64_t kv_len) {
    std::set<std::int64_t> used;
    for (std::int64_t query = 0; query < q_len; ++query) {
      const std::vector<std::int64_t> row = keys_in_sight(op, query, q_len, kv_len);
      const std::int64_t kept = std::min<std::int64_t>(std::ssize(row), op.top_k.value_or(kv_len));
      used.insert(row.end() - kept, row.end());
      pairs += kept;
      most_keys = std::max(most_keys, kept);
    }
    queries += q_len;
    keys += kv_len;
    seen += std::ssize(used);
  }
};

struct mask_draw {
  std::mt19937 engine{5};

  int between(int low, int high) {
    return low + static_cast<int>(engine() % static_cast<unsigned>(high - low + 1));
  }

  template <class Op>
  void mask(Op& op) {
    op.mask = std::array{attention_mask::none, attention_mask::causal_top_left,
                         attention_mask::causal_bottom_right}[engine() % 3];
    const bool causal = op.mask != attention_mask::none;
    const int kind = between(0, 3);
    if (kind == 0) op.chunk = between(1, 14);
    if (kind == 1) op.top_k = between(1, 14);
    if (kind == 2 && causal) op.window = between(1, 14);
    if (kind != 0 && causal) op.lookahead = between(0, 2);
  }
};

constexpr varlen_attention<bf16> uneven_decode{.q_lens = {repeated(1, 64)},
                                               .kv_lens = {repeated(256, 63), 32768},
                                               .q_heads = 32,
                                               .kv_heads = 8,
                                               .head_dim = 128};

constexpr std::array<int, 1000> rising_lengths = [] {
  std::array<int, 1000> lengths{};
  int next = 0;
  for (int& length : lengths) length = ++next;
  return lengths;
}();

}  // namespace

TEST_CASE("chunked and top-k masks count the pairs and keys that a loop finds") {
  mask_draw draw;
  for (int i = 0; i < 3000; ++i) {
    attention<f32> op{2, 6, 3, draw.between(0, 20), draw.between(0, 20), 5, 7};
    draw.mask(op);
    INFO(fields_text(op).c_str());
    looped_batch loop;
    loop.add(op, op.q_len, op.keys());
    const cost work = cost_of(op);
    CHECK(work.flops == flops{2L * 2 * 6 * loop.pairs * 12});
    CHECK(cost_of(backward(op)).flops == flops{2L * 2 * 6 * loop.pairs * (3 * 5 + 2 * 7)});
    CHECK(op.totals().most_keys >= loop.most_keys);
    const bytes read{4L * 2 * (6 * loop.queries * 5 + 3 * loop.seen * 12)};
    if (work.exact) CHECK(work.read == read);
    if (!op.top_k || op.q_len == 1) CHECK(work.exact);
  }
}

TEST_CASE("top-k attention reads k keys in decoding, and all in a prefill") {
  attention<f32> op{1, 1, 1, 1, 1000, 4, 4, attention_mask::causal_bottom_right};
  op.top_k = 10;
  CHECK(cost_of(op).read == bytes{4 * (4 + 10 * 8)});
  op.q_len = 1000;
  CHECK(cost_of(op).read == bytes{4 * 1000 * (4 + 8)});
  CHECK(!cost_of(op).exact);
}

TEST_CASE("a density counts the pairs of that share of the blocks") {
  std::int64_t pairs = 0;
  for (int query = 0; query < 80; ++query) {
    for (int key = 0; key < 80; ++key) pairs += (query / 8 + key / 8) % 10 < 3 ? 1 : 0;
  }
  attention<f32> op{.batch = 2, .q_heads = 3, .q_len = 80, .head_dim = 4};
  const cost dense = cost_of(op);
  op.density = 0.3;
  CHECK(op.scores() == 2L * 3 * pairs);
  CHECK(cost_of(op).read == dense.read);
  CHECK(!cost_of(op).exact);
  op.density = 1;
  CHECK(cost_of(op) == dense);
  op.density = 0.25;
  op.q_len = 1LL << 40;
  CHECK(op.scores() == 6 * count::from_halves(1U << 14U, 0));  // 2^80 / 4
}

TEST_CASE("a sparse mask that breaks a rule names it") {
  const auto with = [](maybe<dim> chunk, maybe<dim> top_k, maybe<double> density) {
    return cost_of(attention<f16>{.batch = 1,
                                  .q_heads = 1,
                                  .q_len = 8,
                                  .head_dim = 4,
                                  .chunk = chunk,
                                  .top_k = top_k,
                                  .density = density});
  };
  OPCOST_CHECK_ERROR("chunk must be at least 1", with(0, {}, {}));
  OPCOST_CHECK_ERROR("top_k must be at least 1", with({}, -1, {}));
  OPCOST_CHECK_ERROR("density must be above 0 and at most 1", with({}, {}, 30));
  OPCOST_CHECK_ERROR("give only one of", with(4, 2, {}));
}

TEST_CASE("varlen_attention counts what a loop over its sequences finds") {
  mask_draw draw;
  for (int i = 0; i < 300; ++i) {
    std::vector<int> q_lens;
    std::vector<std::int64_t> kv_lens;
    for (int left = draw.between(0, 30); left > 0; --left) {
      q_lens.push_back(draw.between(0, 3));
      kv_lens.push_back(5L * draw.between(0, 3));
    }
    varlen_attention<f32> op{q_lens, kv_lens, 6, 3, 7, 5};
    draw.mask(op);
    op.shared_kv = i % 2 == 0;
    INFO(fields_text(op).c_str());
    looped_batch loop;
    cost separately;
    for (std::size_t at = 0; at < q_lens.size(); ++at) {
      loop.add(op, q_lens[at], kv_lens[at]);
      separately += cost_of(backward(op.with_lengths(1, q_lens[at], kv_lens[at])));
    }
    const int per_key = op.shared_kv ? 7 : 12;
    const cost work = cost_of(op);
    CHECK(work.flops == flops{2L * 6 * loop.pairs * 12});
    if (work.exact) CHECK(work.read == bytes{4 * (6 * loop.queries * 7 + 3 * loop.seen * per_key)});
    CHECK(work.written == bytes{4L * 6 * loop.queries * 5});
    CHECK(output_shape(op) == shape{loop.queries, 6, 5});
    CHECK(cost_of(backward(op)) == separately);
    CHECK(separately.written == bytes{4 * (6 * loop.queries * 7 + 3 * loop.keys * per_key)});
  }
}

TEST_CASE("varlen_attention is counted in constant expressions") {
  constexpr int keys = 63 * 256 + 32768;
  static_assert(cost_of(uneven_decode).flops == flops{4LL * 32 * keys * 128});
  static_assert(cost_of(uneven_decode).read == bytes{2 * 128 * (64 * 32 + 2 * 8 * keys)});
  static_assert(label_of(backward(uneven_decode)) ==
                "varlen_attention_64x32x64x48896x128_kv8_backward");
  static_assert(uneven_decode.totals().longest_kv == 32768);

  static constexpr varlen_attention<bf16> packed{
      .q_lens = rising_lengths, .q_heads = 1, .head_dim = 1, .mask = attention_mask::causal};
  static_assert(cost_of(packed).flops == flops{4LL * 1000 * 1001 * 1002 / 6});
  CHECK(cost_of(to_dynamic(packed)) == cost_of(packed));
}

TEST_CASE("lengths are the same from a list, a span, offsets and repeats") {
  const sequence_lengths expected{1, 1, 7};
  const std::uint32_t narrow[]{1, 1, 7};
  const std::vector<std::size_t> offsets{10, 11, 12, 19};
  CHECK(sequence_lengths(narrow) == expected);
  CHECK(sequence_lengths(std::span{narrow}) == expected);
  CHECK(sequence_lengths::from_offsets(offsets) == expected);
  CHECK(sequence_lengths{repeated(1, 2), repeated(5, 0), 7} == expected);
  CHECK(sequence_lengths{1, 7, 1} != expected);
  CHECK(sequence_lengths{1, 1} != expected);
  CHECK(std::vector<dim>(expected.begin(), expected.end()) == std::vector<dim>{1, 1, 7});
  CHECK(shape::from(expected) == shape{1, 1, 7});
}

TEST_CASE("a stored descriptor keeps its lengths when their container changes") {
  std::vector<int> lengths(rising_lengths.begin(), rising_lengths.end());
  const varlen_attention<f16> referring{.q_lens = std::span{lengths}, .q_heads = 1, .head_dim = 1};
  const varlen_attention<f16> of_named{lengths, {}, 1, 1, 1};
  const varlen_attention<f16> of_temporary{std::vector{lengths}, {}, 1, 1, 1};
  const auto fused = fuse(referring);
  const cost before = cost_of(referring);
  lengths[0] = 2;
  CHECK(cost_of(referring).flops == before.flops + flops{4 * (4 - 1)});
  CHECK(cost_of(fused) == before);
  CHECK(cost_of(of_named) == before);
  CHECK(cost_of(of_temporary) == before);
}

TEST_CASE("varlen_attention that breaks a rule names it") {
  const auto with = [](const sequence_lengths& q_lens, const sequence_lengths& kv_lens) {
    return cost_of(varlen_attention<f16>{q_lens, kv_lens, 2, 2, 4, 4, attention_mask::causal});
  };
  const std::vector<int> none;
  OPCOST_CHECK_ERROR("give q_lens", with({}, {3}));
  OPCOST_CHECK_ERROR("must list as many sequences", with({1, 2}, {1}));
  OPCOST_CHECK_ERROR("must list as many sequences", with({1}, none));
  OPCOST_CHECK_ERROR("unequal lengths need", with({1, 2}, {1, 3}));
  OPCOST_CHECK_ERROR("nor offsets decrease",
                     with(sequence_lengths::from_offsets(std::vector{0, 5, 3}), {}));
  OPCOST_CHECK_ERROR("one more offset", sequence_lengths::from_offsets(none));
  OPCOST_CHECK_ERROR("must not be negative", repeated(4, -1));
  CHECK(with(none, {}) == cost{});
}
