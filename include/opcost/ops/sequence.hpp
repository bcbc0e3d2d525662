#pragma once

#include <opcost/core/config.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/ops/composite.hpp>
#include <type_traits>

namespace opcost::inline OPCOST_ERROR_MODE {

/// Operators that run one after the other as separate kernels, such as the two products of a
/// gemm's backward pass: `sequence{"block", norm, up, down}`. It is itself an operator.
template <class... Steps>
struct sequence : detail::composite<Steps...> {
  const char* name;

  OPCOST_EITHER_SIDE
  OPCOST_HD constexpr sequence(const char* title, const Steps&... steps)
      : detail::composite<Steps...>(steps...), name(title) {}

  constexpr bool operator==(const sequence& other) const
    requires(detail::comparable<Steps> && ...)
  {
    int same = 0;
    while (name[same] != '\0' && name[same] == other.name[same]) ++same;
    return name[same] == other.name[same] && this->steps_ == other.steps_;
  }

  template <class Visit>
  OPCOST_HD constexpr void for_each_step(Visit& visit) const {
    detail::for_each_in(this->steps_,
                        [&](const auto& step) { opcost::for_each_step(step, visit); });
  }

  /// Each kernel writes its outputs, so all are listed, as far as the list has room.
  OPCOST_HD constexpr output_list outputs() const {
    output_list all;
    detail::for_each_in(this->steps_, [&](const auto& step) {
      for (const maybe<shape>& output : outputs_of(step)) {
        if (all.size() < output_list::capacity) all.push_back(output);
      }
    });
    return all;
  }

  OPCOST_HD constexpr opcost::label label() const {
    opcost::label text{name};
    int index = 0;
    detail::for_each_in(this->steps_, [&](const auto& step) {
      if (index++ == 0) text << "_" << label_of(step).c_str();
    });
    return text;
  }
};

/// Two steps are an aggregate, whose second may be absent. `maybe` holds only plain data.
template <op First, op Second>
  requires std::is_trivially_destructible_v<Second>
struct sequence<First, Second> {
  const char* name;
  First first;
  maybe<Second> second;

  constexpr bool operator==(const sequence& other) const
    requires(detail::comparable<First> && detail::comparable<Second>)
  {
    return both() == other.both();
  }

  template <class Visit>
  OPCOST_HD constexpr void for_each_step(Visit& visit) const {
    both().for_each_step(visit);
  }
  OPCOST_HD constexpr status check() const { return both().check(); }
  OPCOST_HD constexpr opcost::cost cost() const { return both().cost(); }
  OPCOST_HD constexpr output_list outputs() const { return both().outputs(); }
  OPCOST_HD constexpr opcost::family family() const { return both().family(); }
  OPCOST_HD constexpr maybe<dtype> compute_type() const { return both().compute_type(); }
  OPCOST_HD constexpr opcost::label label() const { return both().label(); }

 private:
  OPCOST_HD constexpr sequence<const First&, const maybe<Second>&> both() const {
    return {name, first, second};
  }
};

template <class First, class Second>
sequence(const char*, const First&, const maybe<Second>&) -> sequence<First, Second>;

}  // namespace opcost::inline OPCOST_ERROR_MODE
