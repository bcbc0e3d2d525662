#pragma once

#include <algorithm>
#include <array>
#include <opcost/calibrate/detail/device_fields.hpp>
#include <opcost/calibrate/detail/op_from_cells.hpp>
#include <opcost/calibrate/timing_row.hpp>
#include <opcost/device/lookup.hpp>
#include <opcost/import/detail/csv_records.hpp>
#include <opcost/import/text_file.hpp>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace opcost {

namespace detail::timing_csv {

/// Columns of one number each, which a spreadsheet may have written in its own way.
inline constexpr auto number_columns = std::to_array<std::string_view>(
    {"time_us", "threads", "batch",  "m",       "n",        "k",       "c_in",   "c_out",
     "h",       "w",       "groups", "q_heads", "kv_heads", "q_len",   "kv_len", "head_dim",
     "v_dim",   "window",  "rows",   "cols",    "width",    "channels"});

inline bool is_number_column(std::string_view key) {
  return std::find(number_columns.begin(), number_columns.end(), key) != number_columns.end();
}

inline std::set<std::string> known_columns() {
  std::set<std::string> keys{"device", "source",   "launch",   "cache", "dtype",  "op",
                             "pass",   "kh",       "kw",       "phase", "causal", "kv_dtype",
                             "pad_h",  "stride_h", "stride_w", "pad_w"};
  for (const std::string_view key : number_columns) keys.emplace(key);
  for (const std::string& name : descriptors().names()) {
    for (const std::string& key : descriptors().keys(name)) keys.insert(key);
  }
  const device any;
  const auto add = [&keys](const char* key, const auto& /*field*/) {
    keys.insert(std::string{"device_"} + key);
  };
  fitting::for_each_field(any, add, add);
  return keys;
}

/// Reads one file. A further header line starts a further table, as when files are joined.
class table_reader {
 public:
  table_reader(std::string_view text, std::string name)
      : text_(text), name_(std::move(name)), separator_(separator_of(text, "time_us")) {}

  timing_table read() {
    for_each_row([this](const settings& cells) { note_decimal_mark(cells); });
    for_each_row([this](const settings& cells) { add_row(cells); });
    if (table_.rows.empty()) throw error(name_ + ": there are no rows under the header");
    if (!ignored_.empty()) table_.notes.push_back(name_ + ": ignored columns: " + join(ignored_));
    if (assumed_launch_)
      table_.notes.push_back(name_ + ": rows without launch are taken as stream");
    return std::move(table_);
  }

 private:
  template <class Visit>
  void for_each_row(Visit visit) {
    columns_.clear();
    record_reader records{text_, separator_};
    try {
      while (!records.done()) {
        const std::vector<std::string> cells = records.next();
        const auto blank = [](const std::string& cell) { return cell.empty(); };
        if (cells.front().starts_with('#') || std::all_of(cells.begin(), cells.end(), blank))
          continue;
        // Whatever stands above the first header is a title.
        if (!take_header(cells) && !columns_.empty()) visit(filled(cells));
      }
    } catch (const error& problem) {
      throw error(name_ + ", line " + std::to_string(records.line()) + ": " + problem.what());
    }
    if (columns_.empty()) throw error(name_ + ": not a timing table: no header line has time_us");
  }

  bool take_header(const std::vector<std::string>& cells) {
    const auto is_time = [](const std::string& cell) { return column_key(cell) == "time_us"; };
    if (std::none_of(cells.begin(), cells.end(), is_time)) return false;
    columns_.clear();
    for (const std::string& cell : cells) {
      const std::string key = column_key(cell);
      const bool known = known_.contains(key);
      if (known && std::find(columns_.begin(), columns_.end(), key) != columns_.end()) {
        throw error("the column " + key + " appears twice");
      }
      if (!known && !cell.empty()) ignored_.insert(in_quotes(cell));
      columns_.push_back(known ? key : "");
    }
    return true;
  }

  settings filled(const std::vector<std::string>& cells) const {
    settings result;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (cells[i].empty()) continue;
      if (i >= columns_.size()) throw error("the row has more cells than the header");
      if (!columns_[i].empty()) result.push_back({columns_[i], cells[i]});
    }
    return result;
  }

  void note_decimal_mark(const settings& cells) {
    for (const setting& cell : cells) {
      const char mark = is_number_column(cell.key) ? proven_mark(cell.value) : '\0';
      if (mark == 0) continue;
      if (decimal_mark_ != 0 && mark != decimal_mark_) {
        throw error(cell.key + ": " + in_quotes(cell.value) +
                    " has another decimal mark than earlier numbers; use a point throughout");
      }
      decimal_mark_ = mark;
    }
  }

  std::string number(const setting& cell) const {
    const bool unsure =
        cell.value.find_first_of(separator_ == ';' ? ".," : ",") != std::string::npos;
    if (decimal_mark_ == 0 && unsure) {
      throw error(
          cell.key + ": " + in_quotes(cell.value) +
          " could be thousands or a fraction; use commas between cells and a decimal point");
    }
    return plain_number(cell.value, decimal_mark_ == 0 ? '.' : decimal_mark_);
  }

  /// Writers put a quote before text that a spreadsheet would run as a formula.
  static std::string unguarded(std::string cell) {
    const bool guarded = cell.size() > 1 && cell[0] == '\'' && cell.find_first_of("=+-@") == 1;
    return guarded ? cell.erase(0, 1) : cell;
  }

  void add_row(settings given) {
    using fitting::parse_cell;
    for (setting& cell : given) {
      cell.value = is_number_column(cell.key) ? number(cell) : unguarded(cell.value);
      // A data frame turns a column of flags with gaps into real numbers.
      if ((cell.value == "0.0" || cell.value == "1.0") && cell.key != "source")
        cell.value.resize(1);
    }
    fitting::cell_list cells{std::move(given)};
    const std::string name = cells.take("device");
    const std::string source = cells.take("source", "");
    assumed_launch_ = assumed_launch_ || !cells.has("launch");
    const auto launch =
        parse_cell("launch", cells.take("launch", "stream"), parse_enum<launch_mode>);
    const auto cache = parse_cell("cache", cells.take("cache", "hot"), parse_enum<cache_state>);
    const auto threads = parse_cell("threads", cells.take("threads", "0"), parse_integer);
    if (threads < 0 || threads > 1'000'000) throw error("threads: must be from 0 to a million");
    const double us = parse_cell("time_us", cells.take("time_us"), parse_real);
    if (!(us > 0)) throw error("time_us: must be above zero");
    take_device(name, cells);
    table_.rows.push_back({name, source, launch, cache, static_cast<int>(threads),
                           fitting::op_from_cells(cells.all()), duration::from_us(us)});
  }

  /// The first row that states a device's limits counts.
  void take_device(const std::string& name, fitting::cell_list& cells) {
    const auto states = [](const setting& cell) { return cell.key.starts_with("device_"); };
    if (std::none_of(cells.all().begin(), cells.all().end(), states)) return;
    const device* listed = find_device(name.c_str());
    device stated = listed != nullptr ? *listed : device{};
    const auto take = [&](const char* key, auto& field) {
      const std::string column = std::string{"device_"} + key;
      if (!cells.has(column)) return;
      fitting::parse_cell(column, cells.take(column),
                          [&field](const std::string& cell) { fitting::set_field(field, cell); });
    };
    fitting::for_each_field(stated, take, take);
    stated.id = name.c_str();
    const auto same = [&stated](const device& other) { return other.id == stated.id; };
    if (std::none_of(table_.devices.begin(), table_.devices.end(), same)) {
      table_.devices.push_back(stated);
    }
  }

  std::string_view text_;
  std::string name_;
  char separator_;
  char decimal_mark_ = 0;
  std::set<std::string> known_ = known_columns();
  std::vector<std::string> columns_;
  std::set<std::string> ignored_;
  bool assumed_launch_ = false;
  timing_table table_;
};

}  // namespace detail::timing_csv

/// A timing table from CSV text; docs/calibration.md has the columns. Errors give `name`, the line
/// and the column.
inline timing_table parse_timings(std::string_view text, const std::string& name = "timings") {
  return detail::timing_csv::table_reader{text, name}.read();
}

/// From a file, or from standard input for `-`.
inline timing_table read_timings(const std::string& path) {
  return parse_timings(read_text_file(path), path);
}

}  // namespace opcost
