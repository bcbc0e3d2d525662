#include <doctest/doctest.h>

#include <opcost/text/parse_op.hpp>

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
  for (const char* text : {"4096", " 4096 ", "+4096", "4096.0", "4.096e3", "4k", "4K", "4Ki",
                           "40960e-1", "4_096", "4'096"}) {
    CHECK_MESSAGE(parse_integer(text) == 4096, text);
  }
  CHECK(parse_integer("1.5k") == 1536);
  CHECK(parse_integer("2G") == 2147483648);
  CHECK(parse_real("+1.5") == 1.5);
  OPCOST_CHECK_ERROR("too long", parse_integer("0." + std::string(150, '0') + "1e100"));
  CHECK(parse_integer("-2M") == -2097152);
  CHECK(parse_integer("9007199254740993.0") == 9007199254740993);
  CHECK(parse_integer("9223372036854775807") == INT64_MAX);
  for (const char* text : {"", "-", ".", "k", "1.5", "0x10", "1e", "1,000", "1e-400", "nan", "4 4",
                           "_4", "4_", "4i", "4m"}) {
    OPCOST_CHECK_ERROR("is not a whole number", parse_integer(text));
  }
  for (const char* text : {"9223372036854775808", "1e19", "1e400"})
    OPCOST_CHECK_ERROR("too large", parse_integer(text));
}

TEST_CASE("shapes and types are read in the usual spellings") {
  for (const char* text : {"2x3", "2,3", "[2, 3]", "(2,3)", "2X3", "2*3"})
    CHECK(parse_shape(text) == shape{2, 3});
  CHECK(parse_shape("[]") == shape{});
  OPCOST_CHECK_ERROR("not a whole number", parse_shape("2x"));
  for (const char* text : {"4,096", "2x1,536", "[8, 1,024]"})
    OPCOST_CHECK_ERROR("thousands separator", parse_shape(text));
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

TEST_CASE("dtype also reaches the other types where the first has a key of its own") {
  const cost scaled = parse_op("gemm m=3 n=5 k=7 a=fp8 b=fp8 dtype=bf16").cost();
  CHECK(scaled.read == bytes{21 + 35});
  CHECK(scaled.written == bytes{15 * 2});
  CHECK(parse_op("embedding rows=9 width=32 indices=2 type=q4_0 dtype=f16").cost().traffic() ==
        bytes{2 * 8 + 2 * 18 + 2 * 32 * 2});
  CHECK(parse_op("gemm m=3 n=5 k=7 a=bf16", dtype::f32).cost().written == bytes{15 * 2});
  CHECK(parse_op("gemm m=3 n=5 k=7 b=bf16", dtype::f32).cost().written == bytes{15 * 4});
}

TEST_CASE("an operator is read from one line, under its usual names too") {
  const auto same = [](const char* text, const any_op& expected) {
    const any_op parsed = parse_op(text, dtype::f32);
    CHECK_MESSAGE(parsed.label() == expected.label(), text);
    CHECK_MESSAGE(parsed.cost() == expected.cost(), text);
  };
  same(" mm m=3, n=5,\tk=7 ", gemm<f32>{3, 5, 7});
  same("softmax dims=[2, 3] axis=0", softmax<f32>{{2, 3}, 0});
  same("LogSoftmax dims=2x3", softmax<f32>{.dims = {2, 3}, .log = true});
  same("conv2d batch=1 c_in=2 c_out=3 input=9 kernel=3", conv<f32>{1, 2, 3, {9, 9}, 3});
  same("avg_pool1d batch=1 channels=2 input=8 kernel=2",
       pool<f32>{.batch = 1, .channels = 2, .input = 8, .kernel = 2, .function = pooling::avg});
  same("gelu dims=2x3", elementwise<f32>{pointwise::gelu, {2, 3}});
  same("mean dims=2x3", reduction<f32>{.dims = {2, 3}, .function = reducer::mean});
  OPCOST_CHECK_ERROR("conv2d: input needs 2 spatial sizes", parse_op("conv2d input=3x9x9"));
  OPCOST_CHECK_ERROR("function is given twice", parse_op("gelu function=relu"));
  OPCOST_CHECK_ERROR("name an operator", parse_op(" m=1"));
  OPCOST_CHECK_ERROR("unknown operator 'xylophone'; choose from", parse_op("xylophone"));
}

TEST_CASE("bad settings name the key") {
  OPCOST_CHECK_ERROR("gemm: missing k, dtype", made("gemm", {"m=1", "n=2"}));
  OPCOST_CHECK_ERROR("unknown key 'strid' (nearest: stride)", made("conv", {"strid=1"}));
  OPCOST_CHECK_ERROR("gemm: m: 'ten' is not a whole number", made("gemm", {"m=ten"}));
  OPCOST_CHECK_ERROR("m is given twice", made("gemm", {"m=1", "M=2"}));
  OPCOST_CHECK_ERROR("expected key=value, got '13'", made("gemm", {"13"}));
  OPCOST_CHECK_ERROR("(nearest: attention)", made("atention", {}));
}

TEST_CASE("a convolution's layout is printed only where it is set, and changes no count") {
  const std::string sizes = "conv batch=1 c_in=2 c_out=3 input=9x9 kernel=3 dtype=f16";
  const any_op unset = parse_op(sizes);
  const any_op planar = parse_op(sizes + " channels_last=false");
  CHECK(unset.description().ends_with(" type=f16"));
  CHECK(planar.description() == unset.description() + " channels_last=false");
  CHECK(planar.cost() == unset.cost());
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

TEST_CASE("a custom format prints and parses back") {
  const dtype widest = dtype_of(dtype::f8e4m3, {.bits = 7,
                                                .block = 8192,
                                                .scale_bytes = 255,
                                                .block_rows = 512,
                                                .zero_bits = 32,
                                                .index_bytes = 8,
                                                .header_bytes = 63,
                                                .sparse = true});
  const dtype by_channel = dtype_of(dtype::i8, {.block = whole_row, .scale_bytes = 4});
  for (const dtype type : {widest, by_channel, dtype::iq2_xxs, dtype::f8_128x128}) {
    CHECK(parse_enum<dtype>(to_text(type).c_str()) == type);
    const any_op op =
        linear<>{.m = 1, .n = 2, .k = 3, .a = dtype::f32, .b = type, .compute = dtype::i8};
    CHECK(parse_op(op.description()).as_product()->b == type);
    CHECK(parse_op(op.description()).compute_type() == dtype::i8);
  }
  CHECK(parse_enum<dtype>("INT8: Block=Row : scale-bytes=4") == by_channel);
  CHECK(parse_enum<dtype>("gptq:index_bytes=0") == dtype::awq);
  CHECK(parse_enum<dtype>("Q4_K") == dtype::q4_k);
  OPCOST_CHECK_ERROR("nearest: block", parse_enum<dtype>("awq:blok=64"));
  OPCOST_CHECK_ERROR("block is given twice", parse_enum<dtype>("awq:block=64:block=32"));
  OPCOST_CHECK_ERROR("block: ", parse_enum<dtype>("awq:block"));
  OPCOST_CHECK_ERROR("out of range", parse_enum<dtype>("awq:block=4294967360"));
  OPCOST_CHECK_ERROR("needs scale_bytes", parse_enum<dtype>("i4:block=64"));
}

TEST_CASE("dtype leaves the type of the arithmetic alone") {
  CHECK(parse_op("gemm m=1 n=2 k=3 a=f8 b=f8 dtype=bf16").compute_type() == dtype::f8e4m3);
}
