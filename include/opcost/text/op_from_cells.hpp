#pragma once

#include <algorithm>
#include <opcost/text/descriptors.hpp>
#include <string>
#include <string_view>
#include <utility>

// From the cells of a timing table's row to its operator. docs/calibration.md lists the columns:
// a short form for the four common tables, and any descriptor's own fields.

namespace opcost::detail::fitting {

/// A row's filled cells. Those of the short form are taken out and put back as descriptor fields.
class cell_list {
 public:
  explicit cell_list(settings cells) : cells_(std::move(cells)) {}

  const settings& all() const { return cells_; }
  bool has(std::string_view key) const { return find(key) != cells_.end(); }
  std::string get(std::string_view key) const { return has(key) ? find(key)->value : ""; }

  std::string take(std::string_view key, const std::string& fallback) {
    const auto found = find(key);
    if (found == cells_.end()) return fallback;
    std::string value = found->value;
    cells_.erase(found);
    return value;
  }

  std::string take(std::string_view key) {
    if (!has(key)) throw error("no value for " + std::string{key});
    return take(key, "");
  }

  /// A descriptor's own field wins over the short form.
  void offer(const std::string& key, const std::string& value) {
    if (!has(key)) cells_.push_back({key, value});
  }

 private:
  settings::const_iterator find(std::string_view key) const {
    return std::find_if(cells_.begin(), cells_.end(),
                        [key](const setting& cell) { return cell.key == key; });
  }

  settings cells_;
};

/// Parses a cell, and names its column in an error.
template <class Parse>
auto parse_cell(std::string_view key, const std::string& text, Parse parse) {
  return naming(key, [&] { return parse(text); });
}

inline std::string by(const std::string& a, const std::string& b) { return a + "x" + b; }

inline std::string expand_gemm(cell_list& cells) {
  const std::string batch = cells.take("batch", "1");
  const bool batched = parse_cell("batch", batch, parse_integer) != 1;
  std::string bias = lower_case(cells.take("bias", "none"));
  if (bias == "none" || bias == "0" || bias == "false") {
    if (batched) cells.offer("batch", batch);
    return batched ? "bmm" : "gemm";
  }
  if (bias == "1" || bias == "true") bias = "vector";
  if (bias != "vector" && bias != "matrix") {
    throw error("bias: " + in_quotes(bias) + " is not none, vector or matrix");
  }
  const std::string matrix = by(cells.get("m"), cells.get("n"));
  cells.offer("bias", bias == "vector" ? cells.get("n") : batched ? by(batch, matrix) : matrix);
  if (!batched) return "addmm";
  for (const char* key : {"a_batch", "b_batch", "c_batch"}) cells.offer(key, batch);
  return "product";
}

inline std::string expand_conv(cell_list& cells) {
  if (cells.has("n")) cells.offer("batch", cells.take("n"));
  const auto pair = [&cells](const char* field, const char* along_h, const char* along_w) {
    if (!cells.has(along_h) && !cells.has(along_w)) return;
    const std::string h = cells.take(along_h);
    const std::string w = cells.take(along_w);
    const bool same =
        parse_cell(along_h, h, parse_integer) == parse_cell(along_w, w, parse_integer);
    cells.offer(field, same && std::string_view{field} != "input" ? h : by(h, w));
  };
  pair("input", "h", "w");
  pair("kernel", "kh", "kw");
  pair("stride", "stride_h", "stride_w");
  pair("padding", "pad_h", "pad_w");
  const std::size_t pass = parse_cell("pass", cells.take("pass", "forward"), [](const auto& text) {
    return index_of_name(text, {"forward", "backward_data", "backward_weight"});
  });
  if (pass == 0) return "conv";
  cells.offer(pass == 1 ? "grad_weight" : "grad_input", "false");
  return "conv_backward";
}

inline std::string expand_attention(cell_list& cells) {
  // The phase follows from the lengths and the mask; it only says whether to expect a mask.
  const std::string phase = cells.take("phase", "encoder");
  const std::size_t index = parse_cell("phase", phase, [](const auto& text) {
    return index_of_name(text, {"encoder", "prefill", "decode"});
  });
  if (parse_cell("causal", cells.take("causal", index == 0 ? "0" : "1"), parse_bool)) {
    const bool square = !cells.has("kv_len") || cells.get("kv_len") == cells.get("q_len");
    cells.offer("mask", square ? "causal" : "causal_bottom_right");
  }
  if (!cells.has("dtype")) return "attention";
  const dtype type = parse_cell("dtype", cells.get("dtype"), parse_enum<dtype>);
  const std::string kv = cells.take("kv_dtype", to_text(type).c_str());
  if (parse_cell("kv_dtype", kv, parse_enum<dtype>) != type) cells.offer("kv_type", kv);
  if (format_of(type).bits <= 8) cells.offer("out_type", "bf16");
  return "attention";
}

/// `add`, `mul_scalar`, `relu`, `softmax` and the like, on `rows` x `cols`.
inline std::string expand_memory_bound(cell_list& cells, std::string name) {
  const std::string rows = cells.take("rows");
  const std::string cols = cells.take("cols");
  const std::string dims = by(std::to_string(parse_cell("rows", rows, parse_integer)),
                              std::to_string(parse_cell("cols", cols, parse_integer)));
  if (descriptors().contains(name)) {
    cells.offer(same_name(name.c_str(), "elementwise") ? "x" : "dims", dims);
    return name;
  }
  constexpr std::string_view scalar = "_scalar";
  const bool with_scalar = name.ends_with(scalar);
  if (with_scalar) name.resize(name.size() - scalar.size());
  const int tensors = traits_of(parse_cell("op", name, parse_enum<pointwise>)).max_tensors;
  cells.offer("function", name);
  cells.offer("x", dims);
  if (tensors > 1 && !with_scalar) cells.offer("y", dims);
  if (tensors > 2 && !with_scalar) cells.offer("z", dims);
  return "elementwise";
}

inline std::string implied_operator(const cell_list& cells) {
  if (cells.has("c_in")) return "conv";
  if (cells.has("q_heads")) return "attention";
  if (cells.has("m") || cells.has("k")) return "gemm";
  throw error("no operator: give op, or the columns of a gemm, a convolution or attention");
}

/// The column of `copy`'s field `source`, since the column of that name is the row's provenance.
inline constexpr const char* source_field_column = "op_source";

inline any_op op_from_cells(settings filled) {
  cell_list cells{std::move(filled)};
  if (cells.has(source_field_column)) cells.offer("source", cells.take(source_field_column));
  std::string name = cells.has("op") ? lower_case(cells.take("op")) : implied_operator(cells);
  if (name == "gemm") {
    name = expand_gemm(cells);
  } else if (name == "conv") {
    name = expand_conv(cells);
  } else if (name == "attention") {
    name = expand_attention(cells);
  } else if (cells.has("cols") || (cells.has("rows") && !descriptors().contains(name))) {
    name = expand_memory_bound(cells, name);
  }
  return descriptors().make(name, cells.all());
}

}  // namespace opcost::detail::fitting
