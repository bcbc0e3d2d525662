#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string>
#include <utility>

#include "tables.hpp"

// Predicted against measured time as SVG: a density, since single points would be a solid blot.

namespace refit {

inline constexpr int decades = 6;  // From 1 us to 1 s.
inline constexpr int decade_px = 40;
inline constexpr int side_px = decades * decade_px;
inline constexpr int cell_px = 2;

/// One path per shade; each shade holds four times as many rows per cell as the one before.
inline std::string density(const selection& rows, double (*estimate)(const outcome&),
                           const std::array<const char*, 4>& shades) {
  const auto cell = [](double us) {
    return static_cast<int>(std::floor(std::log10(us) * decade_px / cell_px)) * cell_px;
  };
  std::map<std::pair<int, int>, int> counts;
  for (const outcome* one : rows) {
    const int x = cell(one->measured_us);
    const int y = cell(estimate(*one));
    if (x >= 0 && x < side_px && y >= 0 && y < side_px) ++counts[{x, side_px - y - cell_px / 2}];
  }
  std::array<std::string, 4> paths;
  for (const auto& [place, rows_there] : counts) {
    const auto shade =
        std::min(static_cast<std::size_t>(std::log2(rows_there) / 2), paths.size() - 1);
    paths.at(shade) += fmt::format("M{} {}h{}", place.first, place.second, cell_px);
  }
  std::string svg;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (paths.at(i).empty()) continue;
    svg += fmt::format("<path stroke='{}' stroke-width='{}' d='{}'/>\n", shades.at(i), cell_px,
                       paths.at(i));
  }
  return svg;
}

inline std::string panel(const selection& rows, const std::string& title, int left, int top) {
  constexpr std::array ticks{"1 us", "1 ms", "1 s"};
  std::string svg = fmt::format("<g transform='translate({} {})'>\n", left, top);
  for (int at = 0; at <= side_px; at += decade_px) {
    svg += fmt::format("<path stroke='#eee' d='M{0} 0v{1}M0 {0}h{1}'/>\n", at, side_px);
  }
  svg += density(rows, bound_us, {"#f6e3cf", "#f0cfa8", "#e8b67c", "#dd9a4e"});
  svg += density(rows, held_out_us, {"#9ec3e6", "#5b9bd5", "#2a67ab", "#0c3163"});
  svg += fmt::format("<path stroke='#000' stroke-width='.4' d='M0 {0}L{0} 0'/>\n", side_px);
  svg += fmt::format("<text y='-8' font-weight='bold'>{}</text>\n", title);
  svg += fmt::format("<text x='{}' y='-8' text-anchor='end'>error {} %</text>\n", side_px,
                     errors(rows, held_out_us));
  int at = 0;
  for (const char* tick : ticks) {
    svg +=
        fmt::format("<text x='{}' y='{}' text-anchor='middle'>{}</text>\n", at, side_px + 16, tick);
    svg += fmt::format("<text x='-6' y='{}' text-anchor='end'>{}</text>\n", side_px - at + 4, tick);
    at += side_px / 2;
  }
  return svg + "</g>\n";
}

inline std::string plot(const study& all) {
  std::string svg =
      "<svg xmlns='http://www.w3.org/2000/svg' width='960' height='620' font-family='sans-serif' "
      "font-size='12'>\n<rect width='960' height='620' fill='#fff'/>\n";
  int place = 0;
  for (const char* kind :
       {"gemm bf16", "gemm f32", "attention", "convolution f32", "memory-bound"}) {
    const selection rows = select(all, [kind](const outcome& one) { return one.kind == kind; });
    if (!rows.empty()) svg += panel(rows, kind, 70 + 305 * (place % 3), 35 + 295 * (place / 3));
    ++place;
  }
  return svg +
         "<text x='480' y='610' text-anchor='middle'>measured time</text>\n"
         "<text transform='translate(18 305) rotate(-90)' text-anchor='middle'>predicted "
         "time</text>\n"
         "<rect x='680' y='400' width='12' height='12' fill='#2a67ab'/>\n"
         "<text x='700' y='410'>model, on shapes left out of the fit</text>\n"
         "<rect x='680' y='424' width='12' height='12' fill='#e8b67c'/>\n"
         "<text x='700' y='434'>datasheet roofline</text>\n"
         "<text x='680' y='466'>Darker cells hold more timings.</text>\n"
         "<text x='680' y='484'>Errors: median / 90th percentile.</text>\n</svg>\n";
}

}  // namespace refit
