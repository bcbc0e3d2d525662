#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <opcost/workload/any_op.hpp>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace opcost::detail {

/// What tells one kind of call from another, as words on the stack. The profiler builds one for
/// every call, so it neither allocates nor formats.
class call_key {
 public:
  OPCOST_HOT void add(std::uint64_t word) {
    constexpr std::uint64_t odd = 0x9E3779B97F4A7C15U;
    if (size_ < capacity) [[likely]] {
      words_[size_++] = word;
      hash_ = std::rotl(hash_, 5) ^ (word * odd);  // No word waits for the last one's product.
    } else {
      hash_ = (std::rotl(hash_, 23) ^ word) * odd;  // Only the hash tells these words apart.
    }
  }

  OPCOST_HOT void add_text(std::string_view text) {
    add(text.size());
    std::uint64_t word = 0;
    for (; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
      std::memcpy(&word, text.data(), sizeof word);
      add(word);
    }
    word = 0;
    for (const char letter : text) word = word << 8U | static_cast<unsigned char>(letter);
    add(word);
  }

  OPCOST_HOT void add_address(const void* address) {
    add(reinterpret_cast<std::uintptr_t>(address));
  }

  void add_cost(const cost& work) {
    for (const count part : {work.flops.value, work.read.value, work.written.value,
                             work.vector_flops.value, work.intermediate.value}) {
      add(part.low());
      if (part.high() != 0) add(part.high());
    }
    add_field(work.exact);
  }

  template <class Field>
  OPCOST_HOT void add_field(const Field& field) {
    if constexpr (std::is_integral_v<Field> || std::is_enum_v<Field>) {
      add(static_cast<std::uint64_t>(field));
    } else if constexpr (std::is_same_v<Field, dim>) {
      add_field(field.value());
    } else if constexpr (std::is_floating_point_v<Field>) {
      add(std::bit_cast<std::uint64_t>(static_cast<double>(field)));
    } else if constexpr (requires { field.c_str(); }) {
      add_text(field.c_str());
    } else if constexpr (requires { field.has_value(); }) {
      add_field(field.has_value());
      if (field.has_value()) add_field(*field);
    } else if constexpr (requires { field.is_set(); }) {
      add(field.is_set() ? static_cast<std::uint64_t>(static_cast<dtype>(field)) : UINT64_MAX);
    } else {
      add_field(field.end() - field.begin());
      for (const auto& item : field) add_field(item);
    }
  }

  /// A descriptor goes by its fields.
  template <op Op>
    requires has_fields<Op>
  [[gnu::flatten]] void add_operator(const Op& operation) {
    add_address(&type_mark<Op>);
    Op::fields([this](const char* /*key*/, const auto& field) { this->add_field(field); },
               operation);
  }

  /// One that lists none goes by its parts, or else by what reports show of it.
  template <op Op>
  void add_operator(const Op& operation) {
    add_address(&type_mark<Op>);
    if constexpr (std::is_same_v<Op, any_op>) {
      add_text(operation.description());
      add_cost(operation.cost());
    } else if constexpr (may_have_parts<Op>) {
      add_text(name_of(operation));
      add_cost(cost_of(operation));
      opcost::for_each_part(operation, [this](const auto& part) { this->add_operator(part); });
    } else {
      add_cost(cost_of(operation));
      add_text(label_of(operation).c_str());
      add_field(family_of(operation));
      add_field(compute_type_of(operation));
    }
  }

  /// Word by word: `memcmp`'s wide loads would stall on words that have only just been stored.
  OPCOST_HOT bool equals(const std::vector<std::uint64_t>& words) const {
    if (words.size() != size_) return false;
    for (unsigned i = 0; i < size_; ++i) {
      if (words[i] != words_[i]) return false;
    }
    return true;
  }

  std::uint64_t hash() const { return hash_; }
  const std::uint64_t* begin() const { return words_; }
  const std::uint64_t* end() const { return words_ + size_; }

 private:
  static constexpr unsigned capacity = 160;

  std::uint64_t words_[capacity];  // Left unset: clearing it would cost more than filling it.
  // Not the words' type, so that the compiler knows that writing one of them changes neither.
  unsigned size_ = 0;
  unsigned long long hash_ = 0;
};

/// Compares a descriptor's field with the same one of its dynamic form, as a key would.
template <class Field, class Kept>
OPCOST_HOT inline bool same_field(const Field& field, const Kept& kept) {
  if constexpr (requires { field.is_set(); }) {
    return field.is_set() == kept.is_set() && field.value_or({}) == kept.value_or({});
  } else if constexpr (requires { field.has_value(); }) {
    return field.has_value() ? kept.has_value() && same_field(*field, *kept) : !kept.has_value();
  } else if constexpr (requires { field.begin(); }) {
    if (field.end() - field.begin() != kept.end() - kept.begin()) return false;
    auto other = kept.begin();
    for (const auto& item : field) {
      if (!same_field(item, *other++)) return false;
    }
    return true;
  } else {
    return field == kept;
  }
}

/// From keys to numbers, by open addressing.
class key_table {
 public:
  static constexpr std::uint32_t absent = UINT32_MAX;

  OPCOST_HOT std::uint32_t find(const call_key& key) const {
    if (slots_.empty()) return absent;
    for (std::size_t at = home_of(key.hash());; at = next(at)) {
      const slot& entry = slots_[at];
      if (entry.value == absent) return absent;
      if (entry.hash == key.hash() && key.equals(entry.words)) return entry.value;
    }
  }

  /// The key must be new.
  void insert(const call_key& key, std::uint32_t value) {
    if (2 * (used_ + 1) > slots_.size()) grow();
    put({key.hash(), {key.begin(), key.end()}, value});
    ++used_;
  }

 private:
  struct slot {
    std::uint64_t hash = 0;
    std::vector<std::uint64_t> words{};
    std::uint32_t value = absent;
  };

  /// A product's upper bits are the well mixed ones.
  std::size_t home_of(std::uint64_t hash) const { return (hash >> 32U) & (slots_.size() - 1); }
  std::size_t next(std::size_t at) const { return (at + 1) & (slots_.size() - 1); }

  void put(slot entry) {
    std::size_t at = home_of(entry.hash);
    while (slots_[at].value != absent) at = next(at);
    slots_[at] = std::move(entry);
  }

  void grow() {
    std::vector<slot> old(std::max<std::size_t>(64, 2 * slots_.size()));
    old.swap(slots_);
    for (slot& entry : old) {
      if (entry.value != absent) put(std::move(entry));
    }
  }

  std::vector<slot> slots_;
  std::size_t used_ = 0;
};

}  // namespace opcost::detail
