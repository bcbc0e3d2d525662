#pragma once

#include <cstddef>
#include <opcost/models/detail/transformer_parts.hpp>
#include <opcost/models/transformer.hpp>
#include <opcost/workload/record.hpp>
#include <string>
#include <vector>

namespace opcost {

namespace detail {

inline void append_records(std::vector<record>& all, const std::vector<record>& part,
                           const std::string& prefix, phase pass) {
  for (const record& entry : part) {
    all.push_back({.path = prefix + entry.path, .op = entry.op, .phase = pass, .name = entry.name});
  }
}

}  // namespace detail

/// Every operator of one step, in the order in which they run, under paths such as
/// `layers.3.self_attn.q_proj`. Throws `error` for a description or a step that cannot be.
inline std::vector<record> records_of(const transformer& model, const transformer_step& step) {
  using detail::append_records;
  const detail::transformer_parts built{model, step};
  const auto layer = [&](std::size_t i) -> auto& { return built.parts[built.part_of_layer[i]]; };
  const auto prefix = [](std::size_t i) { return "layers." + std::to_string(i) + "."; };
  std::vector<record> all;
  append_records(all, built.parts.front().forward, "", phase::forward);
  for (std::size_t i = 0; i < built.part_of_layer.size(); ++i)
    append_records(all, layer(i).forward, prefix(i), phase::forward);
  append_records(all, built.parts.back().forward, "", phase::forward);

  append_records(all, built.parts.back().backward, "", phase::backward);
  for (std::size_t i = built.part_of_layer.size(); i-- > 0;) {
    if (step.recompute) append_records(all, layer(i).forward, prefix(i), phase::recompute);
    append_records(all, layer(i).backward, prefix(i), phase::backward);
  }
  append_records(all, built.parts.front().backward, "", phase::backward);
  return all;
}

/// The step gives the types, and the length of the cache.
inline transformer_size size_of(const transformer& model,
                                const transformer_step& step = {.seq = 1}) {
  return detail::transformer_parts{model, step}.size();
}

}  // namespace opcost
