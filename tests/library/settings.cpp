#include <doctest/doctest.h>

#include <opcost/workload/descriptors.hpp>

#include "support/errors.hpp"
#include "support/random_ops.hpp"

using namespace opcost;

namespace {

any_op made(const char* name, const std::vector<std::string>& words) {
  return descriptors().make(name, parse_settings(words));
}

struct dropout_op {
  dim size = 1;
  double rate = 0.5;

  static constexpr const char* name = "dropout";
  static constexpr void fields(auto&& visit, auto&... op) {
    visit("size", op.size...);
    visit("rate", op.rate...);
  }
  opcost::cost cost() const { return {.flops = {size}, .read = {4 * size}, .written = {4 * size}}; }
};

const registration<dropout_op> dropout_entry{descriptors(), "dropout"};

}  // namespace

TEST_CASE("whole numbers are read exactly, in the usual spellings") {
  for (const char* text :
       {"4096", " 4096 ", "+4096", "4096.0", "4.096e3", "4k", "4K", "40960e-1"}) {
    CHECK_MESSAGE(parse_integer(text) == 4096, text);
  }
  CHECK(parse_integer("1.5k") == 1536);
  CHECK(parse_integer("-2M") == -2097152);
  CHECK(parse_integer("9007199254740993.0") == 9007199254740993);
  CHECK(parse_integer("9223372036854775807") == INT64_MAX);
  for (const char* text :
       {"", "-", ".", "k", "1.5", "0x10", "1e", "1,000", "1e-400", "nan", "4 4"}) {
    OPCOST_CHECK_ERROR("is not a whole number", parse_integer(text));
  }
  for (const char* text : {"9223372036854775808", "1e19", "1e400"})
    OPCOST_CHECK_ERROR("too large", parse_integer(text));
}

TEST_CASE("shapes and types are read in the usual spellings") {
  for (const char* text : {"2x3", "2,3", "[2, 3]", "(2,3)", "2X3"})
    CHECK(parse_shape(text) == shape{2, 3});
  CHECK(parse_shape("[]") == shape{});
  OPCOST_CHECK_ERROR("not a whole number", parse_shape("2x"));
  OPCOST_CHECK_ERROR("at most 8", parse_shape("1x1x1x1x1x1x1x1x1"));
  for (const char* text : {"bf16", "BF16", "bfloat16", "torch.bfloat16"})
    CHECK(parse_enum<dtype>(text) == dtype::bf16);
  CHECK(parse_enum<attention_mask>("causal-top-left") == attention_mask::causal_top_left);
  OPCOST_CHECK_ERROR("nearest: bf16", parse_enum<dtype>("bf17"));
}

TEST_CASE("dtype sets every element type that is not given") {
  CHECK(made("gemm", {"m=13", "n=17", "k=53", "dtype=bf16"}).cost().traffic() == 3622_B);
  CHECK(made("gemm", {"m=1", "n=2", "k=32", "b=q4_0", "dtype=f32"}).cost().read == bytes{128 + 36});
  CHECK(made("embedding", {"rows=9", "width=1", "indices=2", "dtype=f16"}).cost().read ==
        bytes{16 + 4});
  CHECK(made("cat", {"inputs=[[2, 3], [4, 3]]", "dtype=i8"}).cost().written == 18_B);
}

TEST_CASE("bad settings name the key") {
  OPCOST_CHECK_ERROR("gemm: missing k, dtype", made("gemm", {"m=1", "n=2"}));
  OPCOST_CHECK_ERROR("unknown key 'strid' (nearest: stride)", made("conv", {"strid=1"}));
  OPCOST_CHECK_ERROR("gemm: m: 'ten' is not a whole number", made("gemm", {"m=ten"}));
  OPCOST_CHECK_ERROR("m is given twice", made("gemm", {"m=1", "M=2"}));
  OPCOST_CHECK_ERROR("expected key=value, got '13'", made("gemm", {"13"}));
  OPCOST_CHECK_ERROR("(nearest: attention)", made("atention", {}));
}

TEST_CASE("a descriptor's settings read back as the same descriptor") {
  testing::random_ops draw{10};
  for (int i = 0; i < 20; ++i) {
    const any_op convolution = draw.any_conv();
    for (const any_op& original :
         std::vector<any_op>{convolution, convolution.backward(), draw.any_product(),
                             draw.any_pool(), backward(draw.any_attention()), draw.any_reduction(),
                             draw.any_elementwise(pointwise::fma)}) {
      const any_op again = descriptors().make(original.name(), original.settings());
      CHECK(again.cost() == original.cost());
      CHECK(again.outputs() == original.outputs());
    }
  }
}

TEST_CASE("a user's operator registers itself, and is built strictly or leniently") {
  const settings given = parse_settings({"size=10", "rate=0.25", "seed=7"});
  OPCOST_CHECK_ERROR("unknown key 'seed'", descriptors().make("dropout", given));
  const any_op built = descriptors().make("Dropout", given, unknown_keys::ignore);
  CHECK(built.description() == "dropout size=10 rate=0.25");
  CHECK(built.cost().traffic() == 80_B);
  OPCOST_CHECK_ERROR("dropout has no backward pass", built.backward());
  OPCOST_CHECK_ERROR("'dropout' is already registered", descriptors().add<dropout_op>("dropout"));
}

TEST_CASE("any_op holds the dynamic form, and gives a sequence's steps") {
  const any_op held = linear<bf16>{.m = 3, .n = 5, .k = 7, .bias = true};
  REQUIRE(held.get_if<linear<>>() != nullptr);
  CHECK(held.get_if<linear<>>()->b == dtype::bf16);
  CHECK(held.get_if<gemm<>>() == nullptr);
  CHECK(product_of(held)->trans_b);
  CHECK(held.steps().size() == 1);
  CHECK(held.backward().steps().size() == 3);
}
