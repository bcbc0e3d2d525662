#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <opcost/core/error.hpp>
#include <opcost/core/maybe.hpp>
#include <opcost/core/units.hpp>
#include <opcost/workload/detail/free_space.hpp>
#include <set>
#include <span>
#include <tuple>
#include <type_traits>
#include <vector>

namespace opcost {

/// A tensor that is alive from step `first` to step `last`, both included.
struct tensor_lifetime {
  bytes size{};
  std::size_t first = 0;
  std::size_t last = 0;
  /// For a view or an in-place result, the earlier tensor of the list whose memory it uses. That
  /// memory then lives as long as either does.
  maybe<std::size_t> stored_in{};
};

struct placed_tensor {
  bytes offset{};
  bytes size{};  ///< With its padding; 0 if the tensor is stored in another.
  /// The steps that its memory is alive for, with all that shares it.
  std::size_t first = 0;
  std::size_t last = 0;
  bool at_peak = false;  ///< The sizes of these tensors add up to the peak.
};

/// `Tensors` is a `std::array` for a list of fixed length, so that the plan can be a constant.
template <class Tensors = std::vector<placed_tensor>>
struct memory_plan {
  bytes peak{};               ///< The most that is alive at one step. No placement needs less.
  std::size_t peak_step = 0;  ///< The first such step.
  bytes arena{};              ///< What the offsets in `tensors` need.
  Tensors tensors{};          ///< In the order of the list.
};

namespace detail {

/// The start or the end of one tensor's memory.
struct memory_event {
  std::size_t step;
  bool ends;
  std::size_t tensor;
};

/// Gives each tensor its size and span, and returns the tensor that owns its memory.
constexpr std::vector<std::size_t> share_memory(std::span<const tensor_lifetime> given,
                                                std::span<placed_tensor> placed, dim alignment) {
  std::vector<std::size_t> owners(given.size(), 0);
  for (std::size_t i = 0; i < given.size(); ++i) {
    const tensor_lifetime& tensor = given[i];
    if (tensor.last < tensor.first) fail("peak_memory: a tensor's last step is before its first");
    if (!tensor.stored_in) {
      const count padded = (tensor.size.value + (alignment - 1)) / alignment * alignment;
      placed[i] = {.size = {padded}, .first = tensor.first, .last = tensor.last};
      owners[i] = i;
      continue;
    }
    if (*tensor.stored_in >= i) fail("peak_memory: stored_in must name an earlier tensor");
    owners[i] = owners[*tensor.stored_in];
    const bool fits = tensor.size <= given[owners[i]].size;
    if (!fits) fail("peak_memory: a tensor is larger than the one that it is stored in");
    placed_tensor& owner = placed[owners[i]];
    owner.first = std::min(owner.first, tensor.first);
    owner.last = std::max(owner.last, tensor.last);
  }
  return owners;
}

/// A step takes memory before it gives any back, and takes it for the longest-lived tensor first.
constexpr std::vector<memory_event> memory_events(std::span<const placed_tensor> placed) {
  std::vector<memory_event> events;
  count total;
  for (std::size_t i = 0; i < placed.size(); ++i) {
    if (placed[i].size == bytes{}) continue;
    total += placed[i].size.value;
    events.push_back({placed[i].first, false, i});
    events.push_back({placed[i].last, true, i});
  }
  if (total > INT64_MAX) fail("peak_memory: the tensors must add up to less than 2^63 bytes");
  const auto rank = [&](const memory_event& event) {
    return std::tuple{event.step, event.ends, SIZE_MAX - placed[event.tensor].last, event.tensor};
  };
  std::sort(events.begin(), events.end(),
            [&](const memory_event& a, const memory_event& b) { return rank(a) < rank(b); });
  return events;
}

template <class Set, class Tensors>
constexpr void place_tensors(memory_plan<Tensors>& plan) {
  free_space<Set> space;
  bytes alive;
  for (const memory_event& event : memory_events(plan.tensors)) {
    placed_tensor& tensor = plan.tensors[event.tensor];
    if (event.ends) {
      space.give_back(tensor.offset.value.low(), tensor.size.value.low());
      alive = alive - tensor.size;
      continue;
    }
    tensor.offset = {space.take(tensor.size.value.low())};
    plan.arena = std::max(plan.arena, tensor.offset + tensor.size);
    alive += tensor.size;
    if (alive > plan.peak) plan.peak_step = event.step;
    plan.peak = std::max(plan.peak, alive);
  }
}

template <class Tensors>
constexpr memory_plan<Tensors> plan_memory(std::span<const tensor_lifetime> given, dim alignment,
                                           memory_plan<Tensors> plan) {
  if (alignment < 1) fail("peak_memory: alignment must be at least 1");
  const std::vector<std::size_t> owners = share_memory(given, plan.tensors, alignment);
  if (std::is_constant_evaluated()) {
    place_tensors<sorted_gaps>(plan);
  } else {
    place_tensors<std::set<free_gap>>(plan);
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    placed_tensor& tensor = plan.tensors[i];
    tensor = plan.tensors[owners[i]];
    if (owners[i] != i) tensor.size = {};
    tensor.at_peak = tensor.first <= plan.peak_step && plan.peak_step <= tensor.last;
  }
  return plan;
}

}  // namespace detail

/// The most memory that the tensors need at once, and offsets for them in an arena. Each size is
/// rounded up to the alignment. As the steps go by, a new tensor takes the smallest gap that holds
/// it, so `arena` can exceed `peak`.
constexpr memory_plan<> peak_memory(std::span<const tensor_lifetime> tensors, dim alignment = 1) {
  return detail::plan_memory(tensors, alignment,
                             memory_plan<>{.tensors = std::vector<placed_tensor>(tensors.size())});
}

template <std::size_t Length>
constexpr memory_plan<std::array<placed_tensor, Length>> peak_memory(
    const std::array<tensor_lifetime, Length>& tensors, dim alignment = 1) {
  return detail::plan_memory(tensors, alignment, memory_plan<std::array<placed_tensor, Length>>{});
}

}  // namespace opcost
