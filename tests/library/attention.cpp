#include <doctest/doctest.h>

#include <numeric>
#include <opcost/reference/operands.hpp>
#include <opcost/text/parse_op.hpp>
#include <string>
#include <vector>

#include "support/errors.hpp"

using namespace opcost;

TEST_CASE("lengths are read as lists with repeats") {
  CHECK(parse_lengths("256x63,32k") == sequence_lengths{repeated(256, 63), 32768});
  CHECK(parse_lengths("[1, 1, 7]") == sequence_lengths{1, 1, 7});
  CHECK(parse_lengths("(3,)") == sequence_lengths{3});
  CHECK(parse_lengths("[]").size() == 0);
  OPCOST_CHECK_ERROR("as 256x63", parse_lengths("63*256"));
  OPCOST_CHECK_ERROR("thousands separator", parse_lengths("4,096"));
  OPCOST_CHECK_ERROR("not a whole number", parse_lengths("1,,2"));
}

TEST_CASE("a parsed varlen_attention counts its sequences, however many") {
  const any_op op =
      parse_op("varlen_attention q_lens=1,1,7 kv_lens=256,32768,7 q_heads=4 head_dim=8 dtype=f16");
  CHECK(op.cost().flops == flops{4 * 4 * 8 * (256 + 32768 + 49)});
  CHECK(std::string{op.backward().name()} == "varlen_attention_backward");
  CHECK(parse_op("varlen_attention q_lens=2x1G q_heads=1 head_dim=1 dtype=f16").cost().flops ==
        flops{4LL * 4 * (1LL << 30)});
}

TEST_CASE("an any_op outlives thousands of lengths, and its description holds them all") {
  const auto made = [] {
    std::vector<int> lengths(5000);
    std::iota(lengths.begin(), lengths.end(), 1);
    return any_op{varlen_attention<bf16>{.q_lens = lengths, .q_heads = 1, .head_dim = 1}};
  };
  const any_op op = made();
  const any_op again = parse_op(op.description());
  CHECK(again.cost().flops == flops{4LL * 5000 * 5001 * 10001 / 6});
  CHECK(again.get_if<varlen_attention<>>()->q_lens == op.get_if<varlen_attention<>>()->q_lens);
  CHECK(op.backward().outputs()[0] == maybe<shape>{5000 * 5001 / 2, 1, 1});
}

TEST_CASE("a density is written as it was given") {
  const any_op op =
      parse_op("attention batch=1 q_heads=1 q_len=8 head_dim=4 density=0.3 dtype=f32");
  CHECK(op.description().find(" density=0.3 ") != std::string::npos);
}

TEST_CASE("attention that no kernel runs is unsupported, and is not run as plain attention") {
  const std::string sizes = " batch=1 q_heads=2 q_len=8 head_dim=4 dtype=f32 ";
  for (const std::string pass : {"attention", "attention_backward"}) {
    CHECK_NOTHROW(operands_of(parse_op(pass + sizes)));
    for (const char* option :
         {"shared_kv=true", "chunk=4", "top_k=4", "density=0.5", "compute=f16"})
      CHECK_THROWS_AS(operands_of(parse_op(pass + sizes + option)), unsupported);
  }
  CHECK_THROWS_AS(
      operands_of(parse_op("varlen_attention q_lens=3,5 q_heads=1 head_dim=4 dtype=f32")),
      unsupported);
}

TEST_CASE("attention's arithmetic can be narrower than its storage, in both passes") {
  for (const std::string lengths : {"attention batch=1 q_len=8", "varlen_attention q_lens=3,5"}) {
    const std::string text = lengths + " q_heads=2 head_dim=4 dtype=f32 kv_type=f16";
    const any_op narrow = parse_op(text + " compute=f16");
    CHECK(*parse_op(text).compute_type() == dtype::f32);
    CHECK(*narrow.compute_type() == dtype::f16);
    CHECK(*narrow.backward().compute_type() == dtype::f16);
    CHECK(narrow.cost() == parse_op(text).cost());
    OPCOST_CHECK_ERROR("compute must be real", parse_op(text + " compute=c64"));
  }
}

TEST_CASE("type-erased operators are equal if their fields and restated counts are") {
  const attention<f16> plain{.batch = 1, .q_heads = 2, .q_len = 8, .head_dim = 4};
  const any_op op =
      parse_op("attention batch=1 q_heads=2 q_len=8 head_dim=4 dtype=f16 kv_type=f16 out_type=f16");
  CHECK(op == any_op{plain});
  CHECK(op == plain);
  CHECK(plain == op);
  CHECK(op != op.backward());
  CHECK(op != op.with_cost({}));
  CHECK(sequence{"both", op, op} == sequence{"both", op, op});
}
