#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <opcost/core/config.hpp>
#include <utility>
#include <vector>

namespace opcost::detail {

inline std::vector<std::size_t> sorted_positions(
    std::size_t size, const std::function<bool(std::size_t, std::size_t)>& less) {
  std::vector<std::size_t> positions(size);
  for (std::size_t i = 0; i < size; ++i) positions[i] = i;
  std::stable_sort(positions.begin(), positions.end(), less);
  return positions;
}

/// A stable sort. `std::stable_sort` on the rows themselves would take the compiler a second for
/// each call, and would move a row many times.
template <class Row, class Less>
void sort_rows(std::vector<Row>& rows, Less less) {
  const auto at = [&](std::size_t a, std::size_t b) { return less(rows[a], rows[b]); };
  std::vector<Row> sorted;
  sorted.reserve(rows.size());
  for (const std::size_t position : sorted_positions(rows.size(), at))
    sorted.push_back(std::move(rows[position]));
  rows = std::move(sorted);
}

}  // namespace opcost::detail
