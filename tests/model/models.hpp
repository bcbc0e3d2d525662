#pragma once

#include <doctest/doctest.h>

#include <opcost/models/transformer_cost.hpp>
#include <opcost/models/transformer_presets.hpp>
#include <string>

#include "support/rows.hpp"

namespace opcost::testing {

/// Small enough for sums by hand, with sizes that differ so that swapped ones show.
inline transformer small_llama() {
  return {.name = "small",
          .vocab = 50,
          .hidden = 32,
          .layers = 3,
          .attention = {.heads = 4, .kv_heads = 2},
          .mlp = {.width = 40}};
}

/// As text, which doctest can print.
inline std::string digits(count value) { return to_text(value).c_str(); }

inline std::string family_flops(const summary& all, family kind) {
  const auto found = all.flops_by_family.find(kind);
  return digits(found == all.flops_by_family.end() ? 0 : found->second.value);
}

}  // namespace opcost::testing
