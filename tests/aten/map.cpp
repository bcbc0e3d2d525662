#include <cstdint>
#include <random>
#include <set>
#include <support/errors.hpp>
#include <vector>

#include "calls.hpp"

using namespace opcost;
using namespace opcost::testing;

namespace {

any_op describe_fused_projection(aten::call_reader& in) {
  const tensor_spec x = in.tensor(0);
  return linear<>{.m = x.dims[0], .n = in.integer(1, "features"), .k = x.dims[1], .a = x.type};
}

const aten::rule_registration fused_projection{"demo::project", describe_fused_projection};

aten::argument arbitrary_argument(std::mt19937_64& random) {
  const auto pick = [&](const auto& choices) { return choices[random() % choices.size()]; };
  const std::vector<std::int64_t> sizes{0, 1, 2, 2, 2, 2, 4, 4, -1, INT64_MAX};
  const auto dims = [&] {
    shape result;
    for (auto rank = random() % 5; rank > 0; --rank) result.push_back(pick(sizes));
    return result;
  };
  const std::vector<const char*> values{
      "",   "0",      "1",   "-1",    "2",    "True", "0.5", "False",
      "[]", "[1, 1]", "[2]", "ij,jk", "same", "[",    "nan", "9223372036854775807"};
  switch (random() % 8) {
    case 0: return random() % 2 == 0 ? omitted() : aten::argument::unknown();
    case 1: return list_of({dims(), dims()});
    case 2: return strided(dims(), dims());
    case 3:
    case 4: return given(pick(values));
    default: return dense(dims(), static_cast<dtype>(random() % 15));
  }
}

}  // namespace

TEST_CASE("an unknown operator gets half a FLOP an element and its operands' bytes") {
  aten::call mystery{"vendor::mystery", {dense({3, 5}), given("2"), list_of({4}, dtype::f16)}};
  mystery.outputs = {{7, dtype::f64}};
  const aten::mapped_call result = aten::operators().map(mystery);
  CHECK_FALSE(result.costed);
  CHECK(result.reason == "the operator is unknown");
  CHECK(std::string{result.op.name()} == "vendor::mystery");
  CHECK(result.op.family() == family::other);
  CHECK(result.op.cost() == cost{.flops = {13}, .read = {68}, .written = {56}, .exact = false});
  CHECK(aten::operators().role_of(mystery.name) == aten::role::unknown);

  mystery.outputs.clear();
  CHECK(written_by(aten::operators().map(mystery).op) == 60);
}

TEST_CASE("a call that breaks a rule is an estimate with the rule as its reason") {
  const aten::mapped_call unfit = mapped("aten::mm", {dense({3, 5}), dense({4, 7})});
  CHECK_FALSE(unfit.costed);
  CHECK_FALSE(unfit.op.cost().exact);
  CHECK(contains(unfit.reason, "columns of the first factor"));
  CHECK(mapped("aten::mm", {dense({3, 5})}).reason == "argument 1 is missing");
  CHECK(mapped("aten::mm", {dense({3, 5}), given("2")}).reason == "argument 1 must be a tensor");
  const auto vast = dense({INT64_MAX, INT64_MAX});
  CHECK(contains(mapped("aten::mm", {vast, vast}).reason, "overflows"));
}

TEST_CASE("no arguments make any rule fail, or hide that its count is inexact") {
  std::mt19937_64 random{5};
  int costed = 0;
  for (const std::string& name : aten::operators().names()) {
    for (int trial = 0; trial < 12; ++trial) {
      aten::call call{name};
      for (auto left = random() % 9; left > 0; --left)
        call.arguments.push_back(arbitrary_argument(random));
      const aten::mapped_call result = aten::operators().map(call);
      INFO(name, ": ", result.reason);
      CHECK(result.reason.empty() == result.op.cost().exact);
      CHECK((result.costed || !result.op.cost().exact));
      CHECK_NOTHROW(static_cast<void>(label_of(result.op)), result.op.description());
      costed += int{result.costed};
    }
  }
  CHECK(costed > 1000);
}

TEST_CASE("names may leave out the namespace or add an overload, but underscores matter") {
  const aten::operator_map& map = aten::operators();
  for (const char* name : {"aten::addmm", "addmm", "aten::addmm.out", "addmm.out", "_convolution"})
    CHECK(map.role_of(name) == aten::role::kernel);
  for (const char* name : {"linear", "matmul", "conv2d", "scaled_dot_product_attention", "softmax"})
    CHECK(map.role_of(name) == aten::role::wrapper);
  CHECK(map.role_of("_softmax") == aten::role::kernel);
  for (const char* name : {"", "::", "other::addmm", "aten::ADDMM", "aten::add_mm"})
    CHECK(map.role_of(name) == aten::role::unknown);
}

TEST_CASE("users add operators by name, and replace one only on purpose") {
  CHECK(flops_in(exactly("demo::project", {dense({3, 5}), given("7")})) == 210);
  CHECK(mapped("demo::project", {dense({3, 5})}).reason == "features was not recorded");

  aten::operator_map own = aten::builtin_operators();
  CHECK(own.role_of("demo::project") == aten::role::unknown);
  OPCOST_CHECK_ERROR("'aten::mm' is already", own.add("aten::mm", describe_fused_projection));
  OPCOST_CHECK_ERROR("needs a name and a rule", own.add("demo::empty", nullptr));
  own.replace("mm", [](aten::call_reader& in) {
    in.assume("a guess");
    return aten::counted_op{.title = "mine", .work = {.flops = {9}}};
  });
  const aten::mapped_call result = own.map({"aten::mm"});
  CHECK(result.op.cost() == cost{.flops = {9}, .exact = false});
  CHECK(result.costed);
  CHECK(result.reason == "a guess");
}

TEST_CASE("a description tells apart whatever was restated") {
  const any_op plain = gemm<float>{.m = 3, .n = 5, .k = 7};
  cost lighter = plain.cost();
  lighter.read = {4};
  cost guessed = plain.cost();
  guessed.exact = false;
  const std::set texts{plain.description(), plain.with_cost(lighter).description(),
                       plain.with_cost(guessed).description(),
                       plain.with_outputs({shape{15}}).description(),
                       plain.with_outputs({}).description()};
  CHECK(texts.size() == 5);
  CHECK(plain.with_cost(lighter).with_cost(plain.cost()).description() == plain.description());
  CHECK(plain.with_outputs({shape{3, 5}}).description() == plain.description());
  CHECK(output_shape(plain.with_outputs({shape{15}})) == shape{15});
}
