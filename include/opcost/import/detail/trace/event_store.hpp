#pragma once

#include <charconv>
#include <cmath>
#include <cstdint>
#include <opcost/import/detail/trace/event_decoder.hpp>
#include <opcost/text/parse.hpp>
#include <opcost/trace/events.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace opcost::detail::kineto {

/// From microseconds as text. Plain decimals are exact. The limit, the year 2096, keeps sums and
/// differences of two times within 64 bits.
inline std::optional<nanoseconds> parse_time(std::string_view text) {
  constexpr nanoseconds most_us = 4'000'000'000'000'000;
  const char* const end = text.data() + text.size();
  nanoseconds whole = 0;
  auto [rest, problem] = std::from_chars(text.data(), end, whole);
  if (problem == std::errc{} && text.front() != '-' && whole <= most_us) {
    nanoseconds fraction = 0;
    if (rest != end && *rest == '.') ++rest;
    for (const nanoseconds weight : {100, 10, 1}) {
      if (rest != end && *rest >= '0' && *rest <= '9') fraction += weight * (*rest++ - '0');
    }
    if (rest == end) return 1000 * whole + fraction;
  }
  const std::optional<double> us = finite_real(text);
  if (!us || std::abs(*us) > static_cast<double>(most_us)) return std::nullopt;
  return 1000 * static_cast<nanoseconds>(*us) + std::llround(1000 * (*us - std::trunc(*us)));
}

/// A tool that rewrote the trace may have made `4096.0` or `4e3` of a whole number.
inline std::optional<std::int64_t> parse_whole(std::string_view text) {
  const char* const end = text.data() + text.size();
  std::int64_t whole = 0;
  const auto [rest, problem] = std::from_chars(text.data(), end, whole);
  if (problem != std::errc{}) return std::nullopt;
  if (rest == end) return whole;
  constexpr double most_exact = 9007199254740992.0;  // 2^53
  const std::optional<double> real = finite_real(text);
  if (!real || std::abs(*real) > most_exact || *real != std::trunc(*real)) return std::nullopt;
  return static_cast<std::int64_t>(*real);
}

inline std::int64_t parse_id(std::string_view text) { return parse_whole(text).value_or(no_id); }

/// Turns events as text into the small records of `trace_events`.
class event_store {
 public:
  explicit event_store(trace_events& trace) : trace_(trace) {}

  void add(const raw_event& event) {
    constexpr std::string_view module_mark = "nn.Module: ";
    const bool is_frame = event.kind == category::python || event.kind == category::annotation;
    const bool is_module = is_frame && event.name.starts_with(module_mark);
    const bool is_step = event.name.starts_with("ProfilerStep#");
    if (is_frame && !is_module && !is_step) return;

    const std::optional<interval> time = interval_of(event);
    if (!time) {
      ++trace_.without_times;
    } else if (event.kind == category::kernel || event.kind == category::transfer) {
      trace_.gpu.push_back(
          {*time, parse_id(event.correlation), trace_.names.add(event.name),
           static_cast<int>(parse_id(event.device.empty() ? event.pid : event.device)),
           event.kind == category::kernel, event.names_collective});
    } else if (event.kind == category::launch) {
      const bool graph = event.name.find("GraphLaunch") != std::string_view::npos;
      trace_.launches.push_back({*time, parse_id(event.correlation), thread_of(event), graph});
    } else if (is_module) {
      const index name = trace_.names.add(event.name.substr(module_mark.size()));
      trace_.modules.push_back({*time, thread_of(event), name});
    } else {
      if (is_step) trace_.steps.push_back({*time, thread_of(event), trace_.names.add(event.name)});
      if (event.kind == category::op) add_operator(event, *time);
    }
  }

 private:
  static std::optional<interval> interval_of(const raw_event& event) {
    const std::optional<nanoseconds> start = parse_time(event.ts);
    const std::optional<nanoseconds> length = parse_time(event.dur);
    constexpr nanoseconds a_year = 365LL * 24 * 3600 * 1'000'000'000;
    if (!start || !length || *length < 0 || *length > a_year) return std::nullopt;
    return interval{*start, *start + *length};
  }

  static std::string plain_id(std::string_view text) {
    const std::optional<std::int64_t> number = parse_whole(text);
    return number ? std::to_string(*number) : std::string{text};
  }

  /// Ids are compared as text, since they come as numbers and as strings.
  index thread_of(const raw_event& event) {
    if (last_thread_ == no_index || event.tid != last_tid_ || event.pid != last_pid_) {
      last_pid_ = event.pid;
      last_tid_ = event.tid;
      last_thread_ = threads_.add(plain_id(event.pid) + '"' + plain_id(event.tid));
    }
    return last_thread_;
  }

  index call_of(const raw_event& event) {
    arguments_.clear();
    for (const std::string_view list : {event.dims, event.strides, event.types, event.values})
      arguments_.append(list).push_back('\0');
    const call_text call{trace_.names.add(event.name), trace_.arguments.add(arguments_)};
    const auto [entry, is_new] = calls_.try_emplace(
        std::uint64_t{call.name} << 32U | call.arguments, static_cast<index>(trace_.calls.size()));
    if (is_new) trace_.calls.push_back(call);
    return entry->second;
  }

  /// External ids are given out on entry. The order in the file differs between versions.
  void add_operator(const raw_event& event, interval time) {
    const std::int64_t id = parse_id(event.external_id);
    const auto order =
        id > 0 ? static_cast<index>(id) : static_cast<index>(trace_.operators.size());
    trace_.operators.push_back({time, parse_id(event.sequence), thread_of(event), call_of(event),
                                order, parse_id(event.forward_thread) > 0});
  }

  trace_events& trace_;
  text_pool threads_;
  std::string last_pid_, last_tid_;
  index last_thread_ = no_index;
  std::string arguments_;
  std::unordered_map<std::uint64_t, index> calls_;
};

}  // namespace opcost::detail::kineto
