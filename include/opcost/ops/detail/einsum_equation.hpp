#pragma once

#include <cstdint>
#include <opcost/core/config.hpp>
#include <opcost/core/fixed_list.hpp>
#include <opcost/core/shape.hpp>
#include <opcost/core/status.hpp>

namespace opcost::inline OPCOST_ERROR_MODE {
namespace detail {

/// One bit for each index of an einsum: the axes of an ellipsis, then A to Z, then a to z.
using index_set = std::uint64_t;

/// An equation, read against the shapes of its operands.
template <int MostOperands>
class einsum_equation {
 public:
  OPCOST_HD constexpr status read(const char* text, const fixed_list<shape, MostOperands>& inputs) {
    for (int i = 0; i < inputs.size(); ++i) {
      if (i > 0 && *text++ != ',') return invalid("einsum: the equation needs a term per input");
      if (const status verdict = read_input(text, inputs[i]); !verdict) return verdict;
    }
    if (*text == ',') return invalid("einsum: the equation needs a term per input");
    if (*text == '\0') return imply_output();
    const bool arrow = text[0] == '-' && text[1] == '>';
    if (!arrow) return invalid("einsum: a term has only letters and at most one ellipsis");
    return read_output(text + 2);
  }

  /// The indices along which an operand varies: those of size 1 in it are left out.
  OPCOST_HD constexpr index_set term(int operand) const { return terms_[operand]; }
  OPCOST_HD constexpr const shape& output() const { return output_; }

  /// The indices that the output or an operand after this one has.
  OPCOST_HD constexpr index_set needed_after(int operand) const {
    index_set needed = in_output_;
    for (int later = operand + 1; later < terms_.size(); ++later) needed |= terms_[later];
    return needed;
  }

  OPCOST_HD constexpr count elements(index_set indices) const {
    count total = 1;
    for (int index = 0; index < index_count; ++index) {
      if ((indices & bit(index)) != 0) total *= size_of(index);
    }
    return total;
  }

 private:
  static constexpr int first_letter = shape::max_rank;
  static constexpr int index_count = first_letter + 52;

  struct spelled_term {
    fixed_list<int, shape::max_rank> letters{};
    int ellipsis_at = -1;
    bool too_long = false;

    /// An ellipsis takes the last of its indices, so that its axes line up as in broadcasting.
    OPCOST_HD constexpr int index_of(int axis, int hidden) const {
      if (ellipsis_at < 0 || axis < ellipsis_at) return letters[axis];
      if (axis >= ellipsis_at + hidden) return letters[axis - hidden];
      return first_letter - hidden + (axis - ellipsis_at);
    }
  };

  OPCOST_HD static constexpr index_set bit(int index) { return index_set{1} << index; }
  OPCOST_HD constexpr dim size_of(int index) const {
    return (varying_ & bit(index)) != 0 ? sizes_[index] : 1;
  }

  /// Stops at the first character that is no part of a term.
  OPCOST_HD static constexpr spelled_term take_term(const char*& text) {
    spelled_term term;
    for (;; ++text) {
      const bool upper = *text >= 'A' && *text <= 'Z';
      if (upper || (*text >= 'a' && *text <= 'z')) {
        term.too_long = term.letters.size() == shape::max_rank;
        const int index = first_letter + (upper ? *text - 'A' : 26 + *text - 'a');
        if (!term.too_long) term.letters.push_back(index);
      } else if (term.ellipsis_at < 0 && text[0] == '.' && text[1] == '.' && text[2] == '.') {
        term.ellipsis_at = term.letters.size();
        text += 2;
      } else if (*text != ' ') {
        return term;
      }
    }
  }

  OPCOST_HD constexpr status read_input(const char*& text, const shape& dims) {
    const spelled_term term = take_term(text);
    const bool ends = *text == ',' || *text == '-' || *text == '\0';
    if (!ends) return invalid("einsum: a term has only letters and at most one ellipsis");
    const int hidden = dims.rank() - term.letters.size();
    const bool fits = !term.too_long && (term.ellipsis_at < 0 ? hidden == 0 : hidden >= 0);
    if (!fits) return invalid("einsum: each term needs one letter per dimension of its input");
    if (dims.any_below(0)) return invalid("einsum: the sizes of inputs must not be negative");
    if (hidden > ellipsis_rank_) ellipsis_rank_ = hidden;
    index_set own = 0;
    for (int axis = 0; axis < dims.rank(); ++axis) {
      const int index = term.index_of(axis, hidden);
      repeated_ |= named_ & bit(index);
      named_ |= bit(index);
      if (dims[axis] == 1) continue;
      const bool clashes = size_of(index) != 1 && size_of(index) != dims[axis];
      if (clashes) return invalid("einsum: the sizes of a letter must be equal, or 1");
      sizes_[index] = dims[axis];
      varying_ |= bit(index);
      own |= bit(index);
    }
    terms_.push_back(own);
    return {};
  }

  OPCOST_HD constexpr status read_output(const char* text) {
    const spelled_term term = take_term(text);
    if (*text != '\0') return invalid("einsum: a term has only letters and at most one ellipsis");
    if (term.too_long) return invalid("einsum: the output has at most 8 dimensions");
    const int hidden = term.ellipsis_at < 0 ? 0 : ellipsis_rank_;
    for (int axis = 0; axis < term.letters.size() + hidden; ++axis) {
      if (const status verdict = add_output(term.index_of(axis, hidden)); !verdict) return verdict;
    }
    return {};
  }

  /// NumPy's rule: the ellipsis, then the letters that occur once, in alphabetical order.
  OPCOST_HD constexpr status imply_output() {
    for (int index = 0; index < index_count; ++index) {
      if (((index < first_letter ? named_ : named_ & ~repeated_) & bit(index)) == 0) continue;
      if (const status verdict = add_output(index); !verdict) return verdict;
    }
    return {};
  }

  OPCOST_HD constexpr status add_output(int index) {
    const bool is_new = (named_ & ~in_output_ & bit(index)) != 0;
    if (!is_new) return invalid("einsum: each letter of the output is an input's, and occurs once");
    const bool full = output_.rank() == shape::max_rank;
    if (full) return invalid("einsum: the output has at most 8 dimensions");
    in_output_ |= bit(index);
    output_.push_back(size_of(index));
    return {};
  }

  std::int64_t sizes_[index_count]{};
  index_set named_ = 0;
  index_set repeated_ = 0;
  index_set varying_ = 0;
  index_set in_output_ = 0;
  int ellipsis_rank_ = 0;
  fixed_list<index_set, MostOperands> terms_;
  shape output_;
};

}  // namespace detail
}  // namespace opcost::inline OPCOST_ERROR_MODE
