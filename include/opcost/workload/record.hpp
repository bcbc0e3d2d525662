#pragma once

#include <cstdint>
#include <opcost/core/units.hpp>
#include <opcost/workload/any_op.hpp>
#include <optional>
#include <string>

namespace opcost {

enum class phase : unsigned char {
  forward,
  backward,
  recompute,  ///< Forward work done again by activation checkpointing. HFU counts it, MFU does not.
  optimizer,  ///< The update of the weights. Neither counts it.
};

constexpr const char* name_of(phase pass) {
  switch (pass) {
    case phase::forward: return "forward";
    case phase::backward: return "backward";
    case phase::recompute: return "recompute";
    case phase::optimizer: return "optimizer";
  }
  return nullptr;
}

/// Calls of one operator at one place in a program. Traces, profilers and model builders all
/// produce these, and one aggregation reads them.
struct record {
  std::string path;  ///< Modules from the outside in, joined by dots; empty outside any module.
  any_op op;
  opcost::phase phase = opcost::phase::forward;
  std::uint64_t repeats = 1;
  std::optional<duration> time{};  ///< Measured, for all the repeats together.
  std::string name{};  ///< What the program calls it, such as `aten::mm`; else the op's.
};

}  // namespace opcost
