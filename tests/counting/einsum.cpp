#include <doctest/doctest.h>

#include <map>
#include <opcost/ops/einsum.hpp>
#include <string>

#include "counting/tally.hpp"
#include "support/errors.hpp"
#include "support/random_ops.hpp"

using namespace opcost;

namespace {

using letter_values = std::map<char, int>;

/// A tensor with a letter for each axis.
struct lettered {
  std::string letters;
  std::map<letter_values, double> values{};

  double& at(letter_values where) {
    std::erase_if(where, [&](auto entry) { return letters.find(entry.first) == letters.npos; });
    return values[where];
  }
};

template <class Visit>
void for_each_value_of(const std::string& letters, Visit visit) {
  letter_values where;
  for (const char letter : letters) where[letter] = 0;
  for (bool more = true; more;) {
    visit(where);
    more = false;
    for (auto& [letter, value] : where) {
      value = (value + 1) % (letter - 'a' + 2);  // a has size 2, b has 3 and so on.
      more = value != 0;
      if (more) break;
    }
  }
}

std::string among(std::string letters, const std::string& others) {
  std::erase_if(letters, [&](char letter) { return others.find(letter) == others.npos; });
  return letters;
}

lettered summed(lettered tensor, const std::string& needed, testing::tally& work) {
  lettered result{among(tensor.letters, needed)};
  if (result.letters == tensor.letters) return tensor;
  for_each_value_of(tensor.letters, [&](const letter_values& where) {
    result.at(where) = work.one(result.at(where) + tensor.at(where));
  });
  return result;
}

lettered contracted_in_order(const std::vector<lettered>& inputs, const std::string& output,
                             testing::tally& work) {
  const auto needed_from = [&](std::size_t first) {
    std::string needed = output;
    for (std::size_t i = first; i < inputs.size(); ++i) needed += inputs[i].letters;
    return needed;
  };
  lettered left = summed(inputs[0], needed_from(1), work);
  for (std::size_t i = 1; i < inputs.size(); ++i) {
    lettered right = summed(inputs[i], needed_from(i + 1) + left.letters, work);
    const std::string both = left.letters + right.letters;
    lettered result{among(both, needed_from(i + 1))};
    for_each_value_of(both, [&](const letter_values& where) {
      if (result.letters == both) {
        result.at(where) = work.one(left.at(where) * right.at(where));
      } else {
        work.multiply_add(result.at(where), left.at(where), right.at(where));
      }
    });
    left = result;
  }
  return left;
}

}  // namespace

TEST_CASE("einsum counts a loop that contracts from left to right") {
  testing::random_ops draw{1};
  for (int round = 0; round < 150; ++round) {
    std::vector<lettered> inputs(static_cast<std::size_t>(draw.between(1, 4)));
    einsum<float> op{};
    std::string all;
    std::size_t elements = 0;
    for (lettered& input : inputs) {
      shape dims;
      for (int rank = draw.between(0, 3); rank > 0; --rank) {
        dims.push_back(draw.between(2, 5));
        input.letters += static_cast<char>('a' + dims[-1] - 2);
      }
      for_each_value_of(input.letters, [&](auto where) { input.at(where) = draw.between(-3, 3); });
      op.equation << (op.inputs.empty() ? "" : ",") << input.letters.c_str();
      op.inputs.push_back(dims);
      all += input.letters;
      elements += input.values.size();
    }
    lettered defined{among("dbca", all)};
    std::erase_if(defined.letters, [&](char) { return draw.coin(); });
    op.equation << "->" << defined.letters.c_str();
    INFO(std::string{op.equation.c_str()});
    for_each_value_of(all, [&](const letter_values& where) {
      double term = 1;
      for (lettered& input : inputs) term *= input.at(where);
      defined.at(where) += term;
    });

    testing::tally work;
    CHECK(contracted_in_order(inputs, defined.letters, work).values == defined.values);
    const cost counted = cost_of(op);
    CHECK(counted.flops == work.matrix);
    CHECK(counted.vector_flops == work.vector);
    const bool is_view = inputs.size() == 1 && work.vector == flops{};
    CHECK(counted.read == bytes{is_view ? 0 : 4 * elements});
    CHECK(counted.written == bytes{is_view ? 0 : 4 * defined.values.size()});
  }
}

TEST_CASE("an einsum of two inputs is a product, also backward") {
  constexpr einsum<bf16> scores{"bhqd, bhkd -> bhqk", {shape{2, 3, 5, 11}, shape{2, 3, 7, 11}}};
  constexpr product same{5,     7,  11, 6,           6,           6,          false,
                         false, {}, {}, dtype::bf16, dtype::bf16, dtype::bf16};
  static_assert(cost_of(scores) == cost_of(same));
  static_assert(label_of(*product_of(scores)) == "bmm_6x5x7x11");
  static_assert(label_of(scores) == "einsum_bhqd,bhkd->bhqk_2x3x5x11_2x3x7x11");
  CHECK(cost_of(backward(scores)).flops == cost_of(backward(same)).flops);
  CHECK(cost_of(backward(scores)).written == cost_of(backward(same)).written);
  CHECK(cost_of(backward(scores)).read == cost_of(same).traffic());
}

TEST_CASE("the backward pass of a longer einsum computes its intermediates again") {
  constexpr einsum<float> op{"ij,jk,kl->il", {shape{2, 3}, shape{3, 5}, shape{5, 7}}};
  CHECK(cost_of(backward(op)).flops == flops{3 * (2 * 2 * 3 * 5) + 2 * (2 * 2 * 5 * 7)});
  CHECK(cost_of(op).intermediate == bytes{2 * 4 * 2 * 5});
  CHECK_FALSE(product_of(op));
}

TEST_CASE("einsum follows NumPy's rules for an ellipsis and an implied output") {
  const auto result = [](const char* equation, shape a, shape b) {
    return output_shape(einsum<float>{equation, {a, b}});
  };
  CHECK(result("kj,ji", {3, 5}, {5, 7}) == shape{7, 3});
  CHECK(result("aj,jB", {3, 5}, {5, 7}) == shape{7, 3});
  CHECK(result("i...j,...j", {3, 4, 1, 5}, {2, 5}) == shape{4, 2, 3});
  CHECK(result("ij,ij->ij", {1, 5}, {0, 1}) == shape{0, 5});

  OPCOST_CHECK_ERROR("a term per input", result("ij", {3, 5}, {5, 7}));
  OPCOST_CHECK_ERROR("a term per input", result("ij,jk,kl", {3, 5}, {5, 7}));
  OPCOST_CHECK_ERROR("only letters", result("i1,jk", {3, 5}, {5, 7}));
  OPCOST_CHECK_ERROR("only letters", result("......,jk", {3, 5}, {5, 7}));
  OPCOST_CHECK_ERROR("one letter per dimension", result("abcdefghi,jk", {3, 5}, {5, 7}));
  OPCOST_CHECK_ERROR("must be equal, or 1", result("ij,ik", {3, 5}, {5, 7}));
  OPCOST_CHECK_ERROR("occurs once", result("ij,jk->ii", {3, 5}, {5, 7}));
  OPCOST_CHECK_ERROR("at most 8", result("abcde,fghij", {1, 1, 1, 1, 1}, {1, 1, 1, 1, 1}));
}
