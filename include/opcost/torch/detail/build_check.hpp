#pragma once

#include <ATen/record_function.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <exception>
#include <memory>
#include <new>

namespace opcost::libtorch::detail {

inline constexpr const char* build_mismatch =
#ifdef NDEBUG
    "this program is compiled with NDEBUG and libtorch without it, which changes the layout of "
    "at::RecordFunction. Operators are timed, but their costs are unknown: compile with -UNDEBUG";
#else
    "this program is compiled without NDEBUG and libtorch with it, which changes the layout of "
    "at::RecordFunction. Operators are timed, but their costs are unknown: compile with -DNDEBUG";
#endif

/// Sends a known value through the library and reads it back with this program's inline code.
inline bool inputs_arrive() {
  constexpr std::int64_t token = 0x5EED;
  static thread_local bool arrived = false;
  const auto receive = [](const at::RecordFunction& call) -> std::unique_ptr<at::ObserverContext> {
    try {
      arrived = call.seqNr() == token && call.inputs().size() == 1;
    } catch (const std::exception&) {
      arrived = false;
    }
    return nullptr;
  };
  at::StepCallbacks only_ours{at::RecordFunction::currentThreadId(), at::RecordScope::USER_SCOPE};
  only_ours.callbacks_.push_back({receive, nullptr});
  only_ours.needs_inputs_ = true;

  // The member that only debug builds have must not be true by chance, and the library's object
  // may be the larger one. The buffer is volatile so that the zeros are really written.
  alignas(at::RecordFunction) volatile unsigned char room[2 * sizeof(at::RecordFunction)];
  for (volatile unsigned char& byte : room) byte = 0;
  auto* const probe =
      new (const_cast<unsigned char*>(room)) at::RecordFunction{std::move(only_ours)};
  const c10::IValue input{token};
  probe->before("opcost::probe", c10::ArrayRef<const c10::IValue>(&input, 1), token);
  probe->~RecordFunction();
  return arrived;
}

/// A mismatch is explained on standard error, once in a program's life. Left alone, libtorch would
/// log a failed assertion for every operator.
inline bool builds_match() {
  static const bool match = [] {
    if (inputs_arrive()) return true;
    std::fprintf(stderr, "opcost: %s.\n", build_mismatch);
    return false;
  }();
  return match;
}

}  // namespace opcost::libtorch::detail
