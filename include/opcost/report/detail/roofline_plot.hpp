#pragma once

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <map>
#include <opcost/device/device.hpp>
#include <opcost/report/detail/html_assets.hpp>
#include <opcost/report/readable.hpp>
#include <opcost/workload/aggregate.hpp>
#include <opcost/workload/sort_rows.hpp>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace opcost::detail {

/// Whole decades, laid between two pixel positions.
class decade_axis {
 public:
  decade_axis(double start, double end) : start_(start), end_(end) {}

  void cover(double value) {
    first_ = std::min(first_, static_cast<int>(std::floor(std::log10(value))));
    last_ = std::max(last_, static_cast<int>(std::floor(std::log10(value))) + 1);
  }

  int first() const { return first_; }
  int last() const { return last_; }
  double least() const { return std::pow(10.0, first_); }
  double pixel(double value) const {
    return start_ + (end_ - start_) * (std::log10(value) - first_) / (last_ - first_);
  }

 private:
  double start_, end_;
  int first_ = 400;  // Beyond any double, until a value is covered.
  int last_ = -400;
};

/// FLOP/s against FLOP/byte: a dot per row of `by_shape`, under the device's roofs.
class roofline_plot {
 public:
  roofline_plot(const summary& work, const std::optional<device>& target)
      : measured_(work.total.time.any_known) {
    for (const totals& row : work.by_shape) add_dot(row);
    sort_rows(dots_, [](const dot& a, const dot& b) { return a.time > b.time; });
    if (target && target->bandwidth) add_roofs(work, *target);
  }

  bool empty() const { return dots_.empty(); }

  std::string caption() const {
    return fmt::format(
        "One dot per operator and shape, at its {} rate; its area follows its time. Operators "
        "without FLOPs are left out.{}",
        measured_ ? "measured" : "predicted",
        roofs_.empty() ? " The device's limits are unknown, so there is no roof." : "");
  }

  std::string svg() const {
    return R"(<svg viewBox="0 0 920 460" role="img" aria-label="Roofline plot">)" + grid() +
           roof_lines() + circles() + legend() + "</svg>\n";
  }

 private:
  static constexpr double left = 96, right = 900, top = 30, bottom = 410;

  struct dot {
    const totals* row;
    duration time;
    double intensity;
    flop_rate speed;
  };

  void add_dot(const totals& row) {
    const duration time = (measured_ ? row.time : row.predicted).whole().value_or(duration{});
    const double intensity = row.work.intensity().value_or(0);
    if (!(time > duration{}) || intensity == 0) return;
    const flop_rate speed = row.work.flops / time;
    if (!std::isnormal(speed.per_second)) return;
    dots_.push_back({&row, time, intensity, speed});
    across_.cover(intensity);
    up_.cover(speed.per_second);
  }

  /// One for each type in use, and f32 for the vector units. Equal peaks share a roof.
  void add_roofs(const summary& work, const device& target) {
    bandwidth_ = target.bandwidth->per_second;
    std::set<dtype> types{dtype::f32};
    for (const auto& pass : work.matrix_flops) {
      for (const auto& entry : pass.second) types.insert(entry.first);
    }
    for (const dtype type : types) {
      const double peak = target.peaks.matrix(type).value_or({}).per_second;
      if (!std::isnormal(peak / bandwidth_)) continue;
      std::string& names = roofs_[peak];
      names.append(names.empty() ? "" : ", ").append(name_of(type));
      up_.cover(1.3 * peak);  // Leaves room for the label.
      up_.cover(peak / 2);
      across_.cover(peak / bandwidth_ / 2);
      across_.cover(2 * peak / bandwidth_);
    }
  }

  static std::string label(double x, double y, const char* anchor, const std::string& text) {
    return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                       html_text(text));
  }

  std::string grid() const {
    std::string out;
    for (int decade = across_.first(); decade <= across_.last(); ++decade) {
      const double value = std::pow(10.0, decade);
      const double x = across_.pixel(value);
      out += fmt::format(R"(<path class="grid" d="M{:.1f} {}V{}"/>)", x, top, bottom);
      out += label(x, bottom + 18, "middle", fmt::format("{:g}", value));
    }
    for (int decade = up_.first(); decade <= up_.last(); ++decade) {
      const flop_rate value{std::pow(10.0, decade)};
      const double y = up_.pixel(value.per_second);
      out += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", left, y, right);
      out += label(left - 8, y + 4, "end", readable(value));
    }
    return out + label((left + right) / 2, bottom + 40, "middle", "FLOPs per byte");
  }

  std::string roof_lines() const {
    std::string out;
    const double start = std::max(across_.least(), up_.least() / bandwidth_);
    for (const auto& [peak, names] : roofs_) {
      const double y = up_.pixel(peak);
      out += fmt::format(R"(<path class="roof" d="M{:.1f} {:.1f}L{:.1f} {:.1f}H{}"/>)",
                         across_.pixel(start), up_.pixel(start * bandwidth_),
                         across_.pixel(peak / bandwidth_), y, right);
      out += label(right - 4, y - 5, "end", names + " " + readable(flop_rate{peak}));
    }
    if (roofs_.empty()) return out;
    return out + label(right, top - 12, "end", "memory " + readable(byte_rate{bandwidth_}));
  }

  std::string circles() const {
    std::string out;
    for (const dot& entry : dots_) {
      out += fmt::format(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{:.1f}">)"
                         "<title>{}\n{} calls, {}, {}</title></circle>\n",
                         entry.row->matrix_flops != flops{} ? "matrix" : "vector",
                         across_.pixel(entry.intensity), up_.pixel(entry.speed.per_second),
                         std::max(2.5, 15 * std::sqrt(entry.time / dots_.front().time)),
                         html_text(entry.row->name), entry.row->calls, readable(entry.time),
                         readable(entry.speed));
    }
    return out;
  }

  static std::string legend() {
    const auto key = [](double x, const char* kind, const char* text) {
      return fmt::format(R"(<circle class="{}" cx="{}" cy="{}" r="5"/>)", kind, x, top - 16) +
             label(x + 10, top - 12, "start", text);
    };
    return key(left + 6, "matrix", "matmul, convolution, attention") +
           key(left + 230, "vector", "other operators");
  }

  bool measured_;
  std::vector<dot> dots_;
  std::map<double, std::string> roofs_;
  double bandwidth_ = 1;
  decade_axis across_{left, right};
  decade_axis up_{bottom, top};
};

}  // namespace opcost::detail
