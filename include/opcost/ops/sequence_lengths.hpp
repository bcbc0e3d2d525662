#pragma once

#include <cstdint>
#include <opcost/core/config.hpp>
#include <opcost/core/count.hpp>
#include <opcost/core/dim.hpp>
#include <type_traits>

namespace opcost::inline OPCOST_ERROR_MODE {

/// Neighbouring sequences of one length.
struct length_run {
  dim length = 0;
  dim times = 0;

  constexpr length_run() = default;

  template <class Size>
    requires std::is_convertible_v<Size, dim>
  OPCOST_HD constexpr length_run(Size one) : length(one), times(1) {}
};

/// `{repeated(256, 63), 32768}` is 63 sequences of 256 and one of 32,768.
OPCOST_HD constexpr length_run repeated(dim length, dim times) {
  if (times < 0) fail("repeated: the number of times must not be negative");
  length_run run{length};
  run.times = times;
  return run;
}

namespace detail {

/// A pointer to lengths of any usual type. A constant expression cannot cast one from `void*`.
class length_pointer {
 public:
  OPCOST_HD constexpr length_pointer(const length_run* runs) : runs_(runs), kind_(kind::runs) {}
  OPCOST_HD constexpr length_pointer(const dim* dims) : dims_(dims), kind_(kind::dims) {}
  OPCOST_HD constexpr length_pointer(const int* i) : i_(i), kind_(kind::i) {}
  OPCOST_HD constexpr length_pointer(const unsigned* u) : u_(u), kind_(kind::u) {}
  OPCOST_HD constexpr length_pointer(const long* l) : l_(l), kind_(kind::l) {}
  OPCOST_HD constexpr length_pointer(const unsigned long* ul) : ul_(ul), kind_(kind::ul) {}
  OPCOST_HD constexpr length_pointer(const long long* ll) : ll_(ll), kind_(kind::ll) {}
  OPCOST_HD constexpr length_pointer(const unsigned long long* ull) : ull_(ull), kind_(kind::ull) {}

  OPCOST_HD constexpr length_run operator[](std::int64_t index) const {
    switch (kind_) {
      case kind::runs: return runs_[index];
      case kind::dims: return dims_[index];
      case kind::i: return i_[index];
      case kind::u: return u_[index];
      case kind::l: return l_[index];
      case kind::ul: return ul_[index];
      case kind::ll: return ll_[index];
      case kind::ull: return ull_[index];
    }
    return {};
  }

 private:
  /// Named as the suffixes of literals are.
  enum class kind : unsigned char { runs, dims, i, u, l, ul, ll, ull };

  union {
    const length_run* runs_;
    const dim* dims_;
    const int* i_;
    const unsigned* u_;
    const long* l_;
    const unsigned long* ul_;
    const long long* ll_;
    const unsigned long long* ull_;
  };
  kind kind_;
};

template <class Range>
concept length_range = requires(Range& range) { length_pointer{range.data() + range.size()}; } ||
                       (std::extent_v<std::remove_reference_t<Range>> > 0 &&
                        requires(Range& range) { length_pointer{range}; });

}  // namespace detail

/// The lengths of a batch's sequences: `{1, 1, 7}`, or a span, vector or array of integers.
///
/// Made from a span, it refers to the integers and allocates nothing. Made from a container or as
/// a copy, it has lengths of its own, so whatever stores a descriptor outlives them. Kernels and
/// constant expressions cannot allocate, and there it refers to any named array.
class sequence_lengths {
 public:
  /// More runs than this are kept on the heap.
  static constexpr int runs_in_place = 16;

  class iterator;

  /// Not given, which is not the same as an empty batch.
  constexpr sequence_lengths() = default;

  template <class... Runs>
    requires(sizeof...(Runs) > 0 && (std::is_convertible_v<Runs, length_run> && ...))
  OPCOST_HD constexpr sequence_lengths(Runs... each) {
    const length_run runs[]{each...};
    keep(sequence_lengths(runs, sizeof...(Runs), form::lengths));
  }

  template <detail::length_range Range>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): this class is no `length_range`.
  OPCOST_HD constexpr sequence_lengths(Range&& lengths)
      : sequence_lengths(static_cast<Range&&>(lengths), form::lengths) {}

  /// From where each sequence starts and the last ends, as in FlashAttention's `cu_seqlens`.
  template <detail::length_range Range>
  OPCOST_HD static constexpr sequence_lengths from_offsets(Range&& offsets) {
    return {static_cast<Range&&>(offsets), form::offsets};
  }

  OPCOST_HD constexpr sequence_lengths(const sequence_lengths& other) { *this = other; }
  OPCOST_HD constexpr sequence_lengths& operator=(const sequence_lengths& other) {
    if (!other.is_given() || (other.form_ != form::in_place && !can_allocate())) {
      refer_to(other.outside_, other.entries_, other.form_);
    } else if (this != &other) {
      keep(other);
    }
    return *this;
  }
  OPCOST_HD constexpr ~sequence_lengths() { release(); }

  OPCOST_HD constexpr bool is_given() const { return form_ != form::absent; }

  /// The number of sequences.
  OPCOST_HD constexpr dim size() const { return size_; }

  OPCOST_HD constexpr iterator begin() const;
  OPCOST_HD constexpr iterator end() const;

  /// Calls `visit(length, other's length, times)` on each stretch over which neither list changes.
  /// It stops where the shorter ends.
  OPCOST_EITHER_SIDE
  template <class Visit>
  OPCOST_HD constexpr void zip(const sequence_lengths& other, Visit&& visit) const {
    std::int64_t own_entry = 0;
    std::int64_t other_entry = 0;
    length_run own = next_run(own_entry);
    length_run others = other.next_run(other_entry);
    while (const std::int64_t times = detail::min(own.times, others.times)) {
      visit(own.length, others.length, dim{times});
      own = own.times == times ? next_run(own_entry) : repeated(own.length, own.times - times);
      others = others.times == times ? other.next_run(other_entry)
                                     : repeated(others.length, others.times - times);
    }
  }

  OPCOST_HD constexpr bool operator==(const sequence_lengths& other) const {
    bool same = is_given() == other.is_given() && size() == other.size();
    zip(other, [&same](dim own, dim others, dim /*times*/) { same = same && own == others; });
    return same;
  }

  /// Gives `write` the pieces of `256x63,32768`, which no buffer of a fixed size would hold.
  template <class Write>
  constexpr void spell(Write write) const {
    if (size() == 0) write("[]");
    const char* separator = "";
    zip(*this, [&](dim length, dim /*the same*/, dim times) {
      fixed_text<48> piece{separator};
      piece << length;
      if (times > 1) piece << "x" << times;
      write(piece.c_str());
      separator = ",";
    });
  }

 private:
  enum class form : unsigned char { absent, in_place, lengths, offsets };

  OPCOST_HD constexpr sequence_lengths(detail::length_pointer first, dim entries, form kind) {
    refer_to(first, entries, kind);
  }

  OPCOST_EITHER_SIDE
  template <class Range>
  OPCOST_HD constexpr sequence_lengths(Range&& range, form kind) {
    using plain = std::remove_reference_t<Range>;
    const std::int64_t closing_offsets = kind == form::offsets ? 1 : 0;
    if constexpr (std::is_array_v<plain>) {
      refer_to(range, dim{std::extent_v<plain>} - closing_offsets, kind);
    } else {
      refer_to(range.data(), dim{range.size()} - closing_offsets, kind);
    }
    constexpr bool is_span = requires { typename plain::element_type; };
    if (!is_span && (can_allocate() || !std::is_lvalue_reference_v<Range>))
      keep(sequence_lengths(outside_, entries_, form_));
  }

  OPCOST_HD static constexpr bool can_allocate() {
#ifdef __CUDA_ARCH__
    return false;
#else
    return !__builtin_is_constant_evaluated();
#endif
  }

  OPCOST_HD constexpr void release() {
    if (can_allocate()) delete[] heap_;
    heap_ = nullptr;
  }

  OPCOST_HD constexpr void refer_to(detail::length_pointer first, dim entries, form kind) {
    if (entries < 0) fail("sequence_lengths: there is one more offset than there are sequences");
    release();
    outside_ = first;
    entries_ = entries;
    form_ = kind;
    size_ = 0;
    for (std::int64_t entry = 0; entry < entries_; ++entry) size_ = size_ + at(entry).times;
  }

  OPCOST_HD constexpr void keep(const sequence_lengths& other) {
    std::int64_t runs = 0;
    for (std::int64_t entry = 0; other.next_run(entry).times > 0;) ++runs;
    const bool fits = runs <= runs_in_place;
    if (!fits && !can_allocate()) fail("sequence_lengths: put over 16 lengths in a named array");
    release();
    if (!fits && can_allocate()) heap_ = new length_run[static_cast<std::uint64_t>(runs)];
    length_run* const kept = fits ? in_place_ : heap_;
    for (std::int64_t run = 0, entry = 0; run < runs; ++run) kept[run] = other.next_run(entry);
    outside_ = heap_;
    entries_ = runs;
    size_ = other.size_;
    form_ = fits ? form::in_place : form::lengths;
  }

  OPCOST_HD constexpr length_run at(std::int64_t entry) const {
    if (form_ == form::offsets) return outside_[entry + 1].length - outside_[entry].length;
    return form_ == form::in_place ? in_place_[entry] : outside_[entry];
  }

  /// Joins equal lengths from `entry` on, and moves past them. A run of none marks the end.
  OPCOST_HD constexpr length_run next_run(std::int64_t& entry) const {
    length_run run;
    for (; entry < entries_; ++entry) {
      const length_run next = at(entry);
      if (run.times == 0) {
        run = next;
      } else if (next.length == run.length || next.times == 0) {
        run.times = run.times + next.times;
      } else {
        break;
      }
    }
    return run;
  }

  length_run in_place_[runs_in_place]{};
  length_run* heap_ = nullptr;
  detail::length_pointer outside_{static_cast<const length_run*>(nullptr)};
  std::int64_t entries_ = 0;
  dim size_ = 0;
  form form_ = form::absent;
};

/// Gives each sequence's length.
class sequence_lengths::iterator {
 public:
  using value_type = dim;

  OPCOST_HD constexpr dim operator*() const { return run_.length; }
  OPCOST_HD constexpr iterator& operator++() {
    ++position_;
    run_ = run_.times > 1 ? repeated(run_.length, run_.times - 1) : list_->next_run(entry_);
    return *this;
  }
  OPCOST_HD constexpr iterator operator++(int) {
    const iterator before = *this;
    ++*this;
    return before;
  }
  OPCOST_HD constexpr std::int64_t operator-(const iterator& other) const {
    return position_ - other.position_;
  }
  OPCOST_HD constexpr bool operator==(const iterator& other) const { return *this - other == 0; }

 private:
  friend sequence_lengths;

  const sequence_lengths* list_ = nullptr;
  std::int64_t entry_ = 0;
  std::int64_t position_ = 0;
  length_run run_;
};

OPCOST_HD constexpr sequence_lengths::iterator sequence_lengths::begin() const {
  iterator first;
  first.list_ = this;
  first.run_ = next_run(first.entry_);
  return first;
}

OPCOST_HD constexpr sequence_lengths::iterator sequence_lengths::end() const {
  iterator last;
  last.position_ = size_;
  return last;
}

}  // namespace opcost::inline OPCOST_ERROR_MODE
