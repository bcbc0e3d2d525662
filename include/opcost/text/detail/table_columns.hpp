#pragma once

#include <opcost/text/detail/cell_list.hpp>
#include <string>

// Short forms of timing tables for the kernels of today's models. Each takes its columns out of a
// row and puts the descriptor's fields in.

namespace opcost::detail::fitting {

/// `type` with the scales that a column `scaling` names. Blocks are the usual ones of that type.
inline dtype with_scaling(dtype type, const std::string& scaling, bool weights) {
  const dtype_format format = format_of(type);
  const std::size_t kind = parse_cell("scaling", scaling, [](const auto& text) {
    return index_of_name(text, {"row", "block", "none", "tensor", "static"});
  });
  if (kind > 1 || format.block != 0 || format.bits > 8) return type;
  const int scale_bytes = format.floating ? 4 : 2;
  if (kind == 0) return dtype_of(type, {.block = whole_row, .scale_bytes = scale_bytes});
  const int block_rows = weights && format.floating ? 128 : 1;
  return dtype_of(type, {.block = 128, .scale_bytes = scale_bytes, .block_rows = block_rows});
}

/// `dtype` is the arithmetic, and a narrow product writes 16 bits.
inline void expand_narrow_gemm(cell_list& cells) {
  if (!cells.has("weight_dtype") && !cells.has("scaling")) return;
  const dtype type = cells.take_type("dtype");
  const dtype weights = cells.has("weight_dtype") ? cells.take_type("weight_dtype") : type;
  const std::string scaling = cells.take("scaling", format_of(weights).floating ? "none" : "row");
  cells.offer("a", with_scaling(type, scaling, false));
  cells.offer("b", with_scaling(weights, scaling, true));
  const dtype wide = format_of(type).floating ? dtype::bf16 : dtype::f16;
  cells.offer("c", format_of(type).bits <= 8 ? wide : type);
}

/// Keys that are longer than the values mark latent attention. Decoding shares one cached vector
/// among all heads. A prefill expands it for each, and so does not cache its own keys and values.
inline void expand_latent_attention(cell_list& cells, bool decodes) {
  if (!cells.has("kv_heads") || !cells.has("v_dim") || !cells.has("head_dim")) return;
  const auto size = [&](const char* key) { return parse_cell(key, cells.get(key), parse_integer); };
  if (size("v_dim") >= size("head_dim")) return;
  if (decodes && size("kv_heads") == 1) cells.offer("shared_kv", "true");
  if (!decodes && cells.get("kv_heads") == cells.get("q_heads")) cells.take("kv_write", "");
}

inline void expand_quantize(cell_list& cells) {
  const std::string scaling = cells.take("scaling", "static");
  const dtype out = cells.take_type("out_dtype");
  cells.offer("out_type", with_scaling(out, scaling, false));
}

inline void expand_experts(cell_list& cells) {
  const std::string routing = cells.take("routing", "balanced");
  if (!cells.has("local_rows") && !same_name(routing.c_str(), "balanced")) {
    throw error("routing: " + in_quotes(routing) +
                " needs the columns local_rows and local_experts");
  }
  if (cells.has("tp")) {
    const auto parts = parse_cell("tp", cells.take("tp"), parse_integer);
    const auto width = parse_cell("width", cells.take("width"), parse_integer);
    if (parts < 1 || width % parts != 0) throw error("tp must divide width");
    cells.offer("width", std::to_string(width / parts));
  }
  if (cells.has("weight_dtype") || cells.has("scaling")) {
    const dtype type = cells.take_type("dtype");
    const dtype weights = cells.has("weight_dtype") ? cells.take_type("weight_dtype") : type;
    const bool narrow = format_of(type).bits <= 8;  // The layer itself quantises its input.
    cells.offer("type", narrow ? dtype::bf16 : type);
    cells.offer("weight_type", with_scaling(weights, cells.take("scaling", "none"), true));
    if (narrow) cells.offer("compute", type);
  }
}

/// As engines run it: decoding is recurrent, and a prefill goes in chunks.
inline void expand_delta_rule(cell_list& cells) {
  if (!cells.has("phase")) return;
  const bool decodes = cells.take_choice("phase", "", {"prefill", "decode"}) == 1;
  cells.offer(decodes ? "initial_state" : "chunk", decodes ? "true" : "64");
  cells.offer("final_state", "true");
}

}  // namespace opcost::detail::fitting
