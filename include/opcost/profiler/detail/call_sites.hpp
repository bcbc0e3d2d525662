#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <opcost/profiler/detail/call_key.hpp>
#include <opcost/profiler/detail/module_paths.hpp>
#include <opcost/profiler/recording.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace opcost::detail {

/// One thread's totals, by path, phase, name and descriptor. Past its limit it drops the descriptor
/// from that list, and past twice its limit the name, so that no program makes it grow for ever.
class call_sites {
 public:
  struct handle {
    std::uint32_t site = key_table::absent;
    std::unique_ptr<cost> own_cost{};  ///< Set if the site stands for many descriptors.
  };

  explicit call_sites(std::size_t limit) : limit_(limit) {}

  /// Throws `error` for a descriptor that breaks its rules.
  template <op Op>
  OPCOST_HOT handle find(std::uint32_t path, phase pass, std::string_view name,
                         const Op& operation) {
    // Programs repeat themselves, and checking a guess costs less than building a key.
    const std::uint32_t guess = last_ != key_table::absent ? sites_[last_].follower : last_;
    if (guess != key_table::absent && sites_[guess].is(path, pass, name, operation))
      return {last_ = guess};
    handle found = look_up(path, pass, name, operation);
    if (last_ != key_table::absent) sites_[last_].follower = found.site;
    last_ = found.site;
    return found;
  }

  /// The site of another descriptor with the same path, phase and name.
  template <op Op>
  handle find_beside(const handle& call, const Op& operation) {
    const site& old = sites_[call.site];
    const std::string name = old.name;  // A new site moves the others.
    return find(old.path, old.pass, name, operation);
  }

  OPCOST_HOT void add(const handle& call, const std::optional<duration>& time) {
    tally& sum = time ? sites_[call.site].timed : sites_[call.site].untimed;
    ++sum.calls;
    if (time) sum.time += *time;
    if (!call.own_cost) return;
    sum.work += *call.own_cost;
    ++merged_calls_;
  }

  std::uint64_t merged_calls() const { return merged_calls_; }

  /// Returns, for each site, the place of the first record of its timed calls.
  std::vector<std::size_t> append_to(std::vector<record>& records,
                                     const module_paths& paths) const {
    std::vector<std::size_t> places;
    places.reserve(sites_.size());
    for (const site& entry : sites_) {
      places.push_back(records.size());
      const record blank{paths.text(entry.path), entry.op, entry.pass, 0, {}, entry.name};
      append(records, blank, entry.timed, entry.timed.time);
      append(records, blank, entry.untimed, std::nullopt);
    }
    return places;
  }

 private:
  struct tally {
    std::uint64_t calls = 0;
    duration time{};
    cost work{};  ///< Only kept for `other_shapes`.
  };

  struct site {
    std::uint32_t path;
    phase pass;
    std::string name;
    any_op op;
    tally timed{};
    tally untimed{};
    std::uint32_t follower = key_table::absent;  ///< The site that came next the last time.
    const void* type = nullptr;                  ///< Of the descriptor as the program gave it.
    const void* descriptor = nullptr;            ///< Inside `op`.

    /// It may miss a match, which costs only time.
    template <class Op>
    [[gnu::flatten]] bool is(std::uint32_t other_path, phase other_pass,
                             std::string_view other_name, const Op& operation) const {
      using dynamic_op = decltype(to_dynamic(operation));
      if constexpr (requires(const dynamic_op& kept) {
                      Op::fields(ignore_field{}, operation, kept);
                    }) {
        bool same = type == &type_mark<Op> && path == other_path && pass == other_pass;
        if (!same || name != other_name) return false;
        const auto compare = [&](const char* /*key*/, const auto& field, const auto& kept) {
          same = same && same_field(field, kept);
        };
        Op::fields(compare, operation, *static_cast<const dynamic_op*>(descriptor));
        return same;
      } else {
        return false;
      }
    }
  };

  template <op Op>
  [[gnu::noinline]] handle look_up(std::uint32_t path, phase pass, std::string_view name,
                                   const Op& operation) {
    if constexpr (std::is_same_v<Op, any_op>) {
      const std::uint32_t same = numbers_.find(identity_of(path, pass, name, operation));
      if (same != key_table::absent) return {same};
    }
    call_key key;
    key.add_operator(operation);
    add_place(key, path, pass, name);
    const std::uint32_t found = numbers_.find(key);
    return found != key_table::absent ? handle{found} : add_site(key, path, pass, name, operation);
  }

  OPCOST_HOT static void add_place(call_key& key, std::uint32_t path, phase pass,
                                   std::string_view name) {
    key.add(std::uint64_t{path} << 8U | static_cast<std::uint64_t>(pass));
    key.add_text(name);
  }

  /// Spares a kept `any_op` from being described on every call. Its copies share the text of its
  /// name, and the site's copy keeps that address from being used again.
  static call_key identity_of(std::uint32_t path, phase pass, std::string_view name,
                              const any_op& operation) {
    call_key key;
    key.add_address(operation.name());
    key.add_cost(operation.cost());
    add_place(key, path, pass, name);
    return key;
  }

  template <op Op>
  OPCOST_COLD handle add_site(const call_key& key, std::uint32_t path, phase pass,
                              std::string_view name, const Op& operation) {
    const any_op& erased = operation;
    if (sites_.size() >= limit_) return merged(path, pass, name, erased);
    const std::uint32_t added = insert(key, {path, pass, std::string{name}, erased});
    if constexpr (std::is_same_v<Op, any_op>)
      numbers_.insert(identity_of(path, pass, name, erased), added);
    if constexpr (has_fields<Op>) {
      sites_[added].type = &type_mark<Op>;
      sites_[added].descriptor = erased.get_if<decltype(to_dynamic(operation))>();
    }
    return {added};
  }

  std::uint32_t insert(const call_key& key, site entry) {
    const auto number = static_cast<std::uint32_t>(sites_.size());
    sites_.push_back(std::move(entry));
    numbers_.insert(key, number);
    return number;
  }

  handle merged(std::uint32_t path, phase pass, std::string_view name, const any_op& operation) {
    const other_shapes kind{operation.family(), operation.compute_type()};
    const auto key_named = [&](std::string_view text) {
      call_key key;
      key.add_operator(kind);
      add_place(key, path, pass, text);
      return key;
    };
    if (name.empty()) name = operation.name();
    const bool full = sites_.size() / 2 >= limit_;
    if (full && numbers_.find(key_named(name)) == key_table::absent) name = "(other)";
    std::uint32_t number = numbers_.find(key_named(name));
    if (number == key_table::absent)
      number = insert(key_named(name), {path, pass, std::string{name}, kind});
    return {number, std::make_unique<cost>(operation.cost())};
  }

  static void append(std::vector<record>& records, record entry, const tally& sum,
                     const std::optional<duration>& time) {
    if (sum.calls == 0) return;
    entry.repeats = sum.calls;
    entry.time = time;
    if (entry.op.get_if<other_shapes>() == nullptr) return records.push_back(std::move(entry));
    // A record's calls all cost the same, so one call carries the sum and the others nothing.
    records.push_back(
        {entry.path, entry.op.with_cost(sum.work), entry.phase, 1, entry.time, entry.name});
    if (time) entry.time = duration{};
    if (--entry.repeats > 0) records.push_back(std::move(entry));
  }

  std::size_t limit_;
  key_table numbers_;
  std::vector<site> sites_;
  std::uint32_t last_ = key_table::absent;
  std::uint64_t merged_calls_ = 0;
};

}  // namespace opcost::detail
