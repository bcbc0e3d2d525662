#pragma once

#include <cstddef>
#include <opcost/report/table.hpp>
#include <opcost/text/memory_list.hpp>
#include <opcost/workload/peak_memory.hpp>
#include <string>

namespace opcost {

/// A row for each step's tensor, and in every format but CSV the peak and the arena's size.
inline std::string render_memory(const memory_list& list, const memory_plan<>& plan,
                                 output_format format) {
  table rows;
  for (std::size_t step = 0; step < plan.tensors.size(); ++step) {
    const placed_tensor& tensor = plan.tensors[step];
    rows.append({{"step", "step", step},
                 {"name", "name", list.names.at(step), align::left},
                 {"label", "operator", list.labels.at(step), align::left},
                 {"bytes", "size", detail::capacity_cell(tensor.size)},
                 {"offset", "offset", tensor.offset.value},
                 {"first_step", "from", tensor.first},
                 {"last_step", "to", tensor.last},
                 {"at_peak", "at peak", tensor.at_peak}});
  }
  if (format == output_format::csv) return rows.to_csv();
  if (format == output_format::json) {
    return json::document()
        .set("peak_bytes", plan.peak)
        .set("peak_step", plan.peak_step)
        .set("arena_bytes", plan.arena)
        .set("tensors", rows.to_json())
        .dump();
  }
  return rows.to_text() + fmt::format("\nThe peak is {}, at step {}. These offsets need {}.\n",
                                      readable_capacity(plan.peak), plan.peak_step,
                                      readable_capacity(plan.arena));
}

}  // namespace opcost
