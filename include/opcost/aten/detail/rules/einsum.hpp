#pragma once

#include <algorithm>
#include <cctype>
#include <cstddef>
#include <map>
#include <opcost/aten/detail/rules/indexing.hpp>
#include <opcost/aten/detail/rules/views.hpp>
#include <opcost/aten/detail/types.hpp>
#include <opcost/aten/operator_map.hpp>
#include <opcost/ops/bmm.hpp>
#include <string>
#include <vector>

namespace opcost::aten::detail {

/// An einsum with a letter for every axis. The axes of an ellipsis become digits, counted from the
/// last so that they line up as in broadcasting.
class einsum_equation {
 public:
  /// For each operand, the letters along which it varies: those of size 1 are left out.
  std::vector<std::string> terms;
  std::string output;

  einsum_equation(std::string_view spelled, const std::vector<tensor_spec>& operands) {
    std::string text{spelled};
    std::erase(text, ' ');
    const std::size_t arrow = text.find("->");
    const auto inputs = opcost::detail::split(std::string_view{text}.substr(0, arrow), ",");
    if (inputs.size() != operands.size()) throw error("the equation needs one term per operand");
    for (std::size_t i = 0; i < inputs.size(); ++i) add_term(inputs[i], operands[i].dims);
    if (arrow != std::string::npos) {
      output = letters_of(text.substr(arrow + 2), ellipsis_rank_);
    } else {
      output = letters_of("...", ellipsis_rank_);
      for (const auto& [letter, axis] : axes_) {
        if (axis.uses == 1 && letter > '9') output += letter;
      }
    }
    for (const char letter : output) {
      if (!axes_.contains(letter) || output.find(letter) != output.rfind(letter))
        throw error("each letter of the output must be an input's, and appear once");
    }
  }

  shape dims(const std::string& letters) const {
    shape result;
    for (const char letter : letters) result.push_back(axes_.at(letter).size);
    return result;
  }
  dim elements(const std::string& letters) const {
    count total = 1;
    for (const char letter : letters) total *= axes_.at(letter).size;
    return total.to_dim();
  }

 private:
  struct axis_use {
    dim size = 1;
    int uses = 0;
  };

  static std::string letters_of(std::string_view term, int ellipsis_rank) {
    std::string letters{term};
    const std::size_t dots = letters.find("...");
    if (dots != std::string::npos) letters.erase(dots, 3);
    for (const char letter : letters) {
      if (std::isalpha(static_cast<unsigned char>(letter)) == 0)
        throw error(opcost::detail::in_quotes(term) + " is not a term of letters");
    }
    for (int axis = 0; dots != std::string::npos && axis < ellipsis_rank; ++axis)
      letters.insert(dots, 1, static_cast<char>('0' + axis));
    return letters;
  }

  void add_term(std::string_view term, const shape& dims) {
    const int hidden = dims.rank() - static_cast<int>(letters_of(term, 0).size());
    const std::string letters = letters_of(term, hidden);
    if (static_cast<int>(letters.size()) != dims.rank())
      throw error("each term needs one letter per dimension of its operand");
    ellipsis_rank_ = std::max(ellipsis_rank_, hidden);
    std::string& varying = terms.emplace_back();
    for (int i = 0; i < dims.rank(); ++i) {
      const char letter = letters[static_cast<std::size_t>(i)];
      axis_use& axis = axes_[letter];
      ++axis.uses;
      if (dims[i] == 1) continue;
      if (axis.size != 1 && axis.size != dims[i])
        throw error("the sizes of a letter must be equal, or 1");
      axis.size = dims[i];
      if (varying.find(letter) == std::string::npos) varying += letter;
    }
  }

  std::map<char, axis_use> axes_;
  int ellipsis_rank_ = 0;
};

/// The letters of `term` that are, or are not, among `others`.
inline std::string letters_in(std::string term, const std::string& others, bool wanted = true) {
  std::erase_if(term,
                [&](char letter) { return (others.find(letter) != std::string::npos) != wanted; });
  return term;
}

/// (equation, tensors, path). Operands are contracted from left to right, as PyTorch does without
/// a path; an axis that only one of a pair has is summed first. Traffic is that of one fused
/// kernel.
inline any_op map_einsum(call_reader& in) {
  const std::vector<tensor_spec> operands = in.tensor_list(1);
  const einsum_equation equation{in.text(0, "the equation"), operands};
  if (operands.size() > 2 && in.has_value(2)) in.assume("the order of contraction is not followed");
  const dtype stored = result_type(operands);
  const dtype type = in.tf32() && stored == dtype::f32 ? dtype::tf32 : stored;
  const shape result = equation.dims(equation.output);
  cost work{.written = tensor_bytes(type, result)};
  for (std::size_t i = 0; i < operands.size(); ++i)
    work.read += picked_bytes(operands[i], equation.elements(equation.terms[i]));

  const auto summed_to = [&](const std::string& term, const std::string& needed) {
    std::string kept = letters_in(term, needed);
    if (kept != term) work.vector_flops += {equation.elements(term)};
    return kept;
  };
  std::vector<bmm<>> products;
  std::string left = equation.terms[0];
  if (operands.size() == 1 && summed_to(left, equation.output) == left) return view_of(result);
  for (std::size_t i = 1; i < operands.size(); ++i) {
    std::string later = equation.output;
    for (std::size_t j = i + 1; j < operands.size(); ++j) later += equation.terms[j];
    const std::string right = summed_to(equation.terms[i], later + left);
    const std::string needed = later + right;
    left = summed_to(left, needed);
    const std::string shared = letters_in(left, right);
    const bmm<> step{.batch = equation.elements(letters_in(shared, later)),
                     .m = equation.elements(letters_in(left, right, false)),
                     .n = equation.elements(letters_in(right, left, false)),
                     .k = equation.elements(letters_in(shared, later, false)),
                     .a = type};
    left += letters_in(right, left, false);
    left = letters_in(left, later);
    if (step.k == 1) {  // Nothing is summed: an elementwise product.
      work.vector_flops += {equation.elements(left)};
    } else {
      work.flops += cost_of(step).flops;
      products.push_back(step);
    }
  }
  if (products.size() == 1) return any_op{products[0]}.with_cost(work).with_outputs({result});
  if (!products.empty()) return counted_op{"einsum", family::matmul, work, {result}, type};
  return counted("einsum", operands.size() == 1 ? family::reduction : family::elementwise,
                 work.vector_flops.value, work.read, {{result, stored}});
}

}  // namespace opcost::aten::detail
