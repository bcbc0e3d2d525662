#include <array>
#include <vector>

#include "calls.hpp"

using namespace opcost;
using namespace opcost::testing;

TEST_CASE("views, allocations and bookkeeping are free and exact, with or without shapes") {
  for (const char* name : {"view", "t", "split", "as_strided", "empty", "empty_like",
                           "empty_strided", "is_same_size", "record_stream", "resolve_conj"}) {
    CHECK(aten::operators().role_of(name) == aten::role::free);
    CHECK(exactly(name, {dense({3, 5})}).cost() == cost{});
    CHECK(aten::operators().map(aten::recorded_call(name, {})).op.cost() == cost{});
  }
}

TEST_CASE("a view has the shape of its result") {
  const auto x = dense({2, 1, 6});
  const auto shape_of = [](const char* name, const std::vector<aten::argument>& arguments) {
    return output_shape(exactly(name, arguments));
  };
  CHECK(shape_of("view", {x, given("[-1, 4]")}) == shape{3, 4});
  CHECK(shape_of("permute", {x, given("[2, 0, 1]")}) == shape{6, 2, 1});
  CHECK(shape_of("expand", {x, given("[3, -1, 5, 6]")}) == shape{3, 2, 5, 6});
  CHECK(shape_of("slice", {x, given("2"), given("-5"), omitted(), given("2")}) == shape{2, 1, 3});
  CHECK(shape_of("squeeze", {x}) == shape{2, 6});
  CHECK(shape_of("unsqueeze", {x, given("-1")}) == shape{2, 1, 6, 1});
  CHECK(outputs_of(exactly("unbind", {x, given("0")})).empty());
}

TEST_CASE("reshape, contiguous and to copy only where they must") {
  const auto rows_apart = strided({4, 6}, {10, 1});
  CHECK(exactly("reshape", {rows_apart, given("[2, 2, 3, 2]")}).cost() == cost{});
  CHECK(written_by(exactly("reshape", {rows_apart, given("[3, 8]")})) == 96);
  CHECK(written_by(exactly("flatten", {rows_apart})) == 96);

  const auto channels_last = strided({2, 3, 4, 5}, {60, 1, 15, 3});
  CHECK(exactly("contiguous", {channels_last, given("2")}).cost() == cost{});
  CHECK(written_by(exactly("contiguous", {channels_last, given("0")})) == 480);

  const auto no = given("False");
  CHECK(exactly("to", {dense(5), given("6"), no, no, omitted()}).cost() == cost{});
  CHECK(written_by(exactly("to", {dense(5), given("6"), no, given("True"), omitted()})) == 20);
  CHECK(written_by(exactly("to", {dense(5), given("5"), no, no, omitted()})) == 10);
}

TEST_CASE("addresses show a copy onto itself, and an operand that is passed twice") {
  const std::array<float, 2> memory{};
  const auto at = [&](std::size_t offset, const shape& strides) {
    return aten::argument::tensor({{3, 3}, dtype::f32, strides}, &memory.at(offset));
  };
  CHECK(exactly("copy_", {at(0, {3, 1}), at(0, {3, 1})}).cost() == cost{});
  CHECK(written_by(exactly("copy_", {at(0, {3, 1}), at(1, {3, 1})})) == 36);
  CHECK(written_by(exactly("copy_", {at(0, {3, 1}), at(0, {1, 3})})) == 36);
  CHECK(written_by(exactly("copy_", {dense({3, 3}), dense({3, 3})})) == 36);
  CHECK(read_by(exactly("mul", {at(0, {3, 1}), at(0, {3, 1})})) == 36);
}

TEST_CASE("copies of a part read only that part, and fills read nothing") {
  const auto x = dense({100, 6});
  const any_op slice = exactly("slice_copy", {x, given("0"), given("10"), given("13")});
  CHECK(read_by(slice) == 4 * 3 * 6);
  CHECK(written_by(slice) == 4 * 3 * 6);
  CHECK(read_by(exactly("select_copy", {x, given("1"), given("2")})) == 4 * 100);
  CHECK(read_by(exactly("clone", {strided({3, 6}, {60, 1})})) == 4 * 3 * 6);
  CHECK(read_by(exactly("constant_pad_nd", {x, given("[-2, 1]")})) == 4 * 100 * 4);
  for (const char* name : {"zeros_like", "ones_like", "zero_"})
    CHECK(exactly(name, {x}).cost() == cost{.written = {2400}});
}

TEST_CASE("gathers and scatters touch only what their indices pick") {
  const auto table = dense({100, 6});
  const auto three = dense(3, dtype::i64);
  const auto zero = given("0");
  CHECK(read_by(exactly("embedding", {table, three})) == 8 * 3 + 4 * 3 * 6);
  CHECK(read_by(exactly("index_select", {table, given("1"), three})) == 8 * 3 + 4 * 100 * 3);
  CHECK(read_by(exactly("gather", {table, zero, dense({3, 2}, dtype::i64)})) == 6 * (8 + 4));
  CHECK(read_by(exactly("nll_loss_forward", {table, dense(100, dtype::i64)})) == 100 * (8 + 4));

  const any_op in_place = exactly("index_add_", {table, zero, three, dense({3, 6})});
  CHECK(read_by(in_place) == 8 * 3 + 2 * 4 * 18);
  CHECK(written_by(in_place) == 4 * 18);
  const any_op fresh = exactly("index_copy", {table, zero, three, dense({3, 6})});
  CHECK(read_by(fresh) == 8 * 3 + 4 * 600);
  CHECK(written_by(fresh) == 4 * 600);
}

TEST_CASE("advanced indexing follows NumPy's placement of the indexed dimensions") {
  const aten::operand whole;
  const aten::operand picks{{7, 2}, dtype::i64};
  const auto index = [](const std::vector<aten::operand>& indices) {
    return mapped("index", {dense({3, 4, 5, 6}), aten::argument::tensor_list(indices)});
  };
  CHECK(output_shape(index({whole, picks, picks}).op) == shape{3, 7, 2, 6});
  CHECK(output_shape(index({whole, picks, whole, picks}).op) == shape{7, 2, 3, 5});
  CHECK(index({{3, dtype::boolean}}).reason == "what a mask selects is data");
}

TEST_CASE("pointwise calls become descriptors in the type that the arithmetic has") {
  const any_op scaled = exactly("mul", {dense({3, 5}, dtype::bf16), dense({}, dtype::f64)});
  CHECK(*scaled.compute_type() == dtype::bf16);
  CHECK(scaled.get_if<elementwise<>>()->function == pointwise::mul);
  CHECK(exactly("gelu", {dense(3), given("tanh")}).get_if<elementwise<>>()->function ==
        pointwise::gelu_tanh);
  CHECK(exactly("dropout", {dense(3), given("0.5"), given("False")}).cost() == cost{});
  CHECK(output_shape(exactly("max.unary_out", {dense(3), dense({})})) == shape{});
}

TEST_CASE("optimiser steps count every member of their lists") {
  const auto list = list_of({{3, 5}, 7});
  const any_op step = exactly("_foreach_add_", {list, list, given("-0.1")});
  CHECK(step.cost() == cost{.flops = {22}, .read = {2 * 88}, .written = {88}});
  const any_op adam = exactly("_fused_adamw_", {list, list, list, list, list_of({})});
  CHECK(read_by(adam) == 4 * 88);
  CHECK(written_by(adam) == 3 * 88);
  CHECK(exactly("_fused_sgd_", {list, list, list_of({})}).cost() ==
        cost{.flops = {2 * 22}, .read = {2 * 88}, .written = {88}});
  CHECK(written_by(exactly("_fused_sgd_", {list, list, list})) == 2 * 88);
  CHECK(exactly("_amp_foreach_non_finite_check_and_unscale_", {list}).cost() ==
        cost{.flops = {2 * 22}, .read = {88}, .written = {88}});
  CHECK(exactly("_foreach_zero_", {list}).cost() == cost{.written = {88}});
}

TEST_CASE("adaptive pooling counts the taps of its overlapping windows") {
  for (int from = 1; from < 12; ++from) {
    for (int to = 1; to < 12; ++to) {
      int taps = 0;
      for (int i = 0; i < to; ++i) taps += ((i + 1) * from + to - 1) / to - i * from / to;
      CHECK(flops_in(exactly("adaptive_avg_pool1d",
                             {dense({2, 3, from}), given(std::to_string(to))})) == 6 * taps);
    }
  }
}
