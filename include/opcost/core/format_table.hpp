#pragma once

#include <cstdint>
#include <opcost/core/config.hpp>

// The built-in element formats. A row gives an enumerator of `dtype`, a tag type and a name on the
// command line. New rows go last. The columns are the name, the plain type that the values are
// multiplied in, and the members of `dtype_format` that differ from their defaults.
//
// Sizes follow the OCP Microscaling formats, NVIDIA's NVFP4 and ggml, which unpacks all of its
// integer formats to int8 products.
#define OPCOST_FORMATS(ROW, BOOL_ROW)                                                        \
  ROW(f64, f64, .bits = 64, .floating = true)                                                \
  ROW(f32, f32, .bits = 32, .floating = true)                                                \
  ROW(tf32, tf32, .bits = 32, .floating = true) /* Multiplied with a 10-bit mantissa. */     \
  ROW(f16, f16, .bits = 16, .floating = true)                                                \
  ROW(bf16, bf16, .bits = 16, .floating = true)                                              \
  ROW(f8e4m3, f8e4m3, .bits = 8, .floating = true)                                           \
  ROW(f8e5m2, f8e5m2, .bits = 8, .floating = true)                                           \
  ROW(f4e2m1, f4e2m1, .bits = 4, .floating = true)                                           \
  ROW(i64, i64, .bits = 64)                                                                  \
  ROW(i32, i32, .bits = 32)                                                                  \
  ROW(i16, i16, .bits = 16)                                                                  \
  ROW(i8, i8, .bits = 8)                                                                     \
  ROW(u8, u8, .bits = 8)                                                                     \
  ROW(i4, i4, .bits = 4)                                                                     \
  BOOL_ROW(boolean, boolean, .bits = 8)                                                      \
  ROW(mxfp8, f8e4m3, .bits = 8, .floating = true, .block = 32, .scale_bytes = 1)             \
  ROW(mxfp4, f4e2m1, .bits = 4, .floating = true, .block = 32, .scale_bytes = 1)             \
  ROW(nvfp4, f4e2m1, .bits = 4, .floating = true, .block = 16, .scale_bytes = 1)             \
  ROW(q8_0, i8, .bits = 8, .block = 32, .scale_bytes = 2)                                    \
  ROW(q4_0, i8, .bits = 4, .block = 32, .scale_bytes = 2)                                    \
  ROW(q4_1, i8, .bits = 4, .block = 32, .scale_bytes = 4)                                    \
  ROW(q5_0, i8, .bits = 5, .block = 32, .scale_bytes = 2)                                    \
  ROW(q5_1, i8, .bits = 5, .block = 32, .scale_bytes = 4)                                    \
  ROW(q8_1, i8, .bits = 8, .block = 32, .scale_bytes = 4)                                    \
  ROW(q1_0, i8, .bits = 1, .block = 128, .scale_bytes = 2)                                   \
  ROW(q2_k, i8, .bits = 2, .block = 256, .scale_bytes = 20)                                  \
  ROW(q3_k, i8, .bits = 3, .block = 256, .scale_bytes = 14)                                  \
  ROW(q4_k, i8, .bits = 4, .block = 256, .scale_bytes = 16)                                  \
  ROW(q5_k, i8, .bits = 5, .block = 256, .scale_bytes = 16)                                  \
  ROW(q6_k, i8, .bits = 6, .block = 256, .scale_bytes = 18)                                  \
  ROW(q8_k, i8, .bits = 8, .block = 256, .scale_bytes = 36)                                  \
  ROW(iq1_s, i8, .bits = 1, .block = 256, .scale_bytes = 18)                                 \
  ROW(iq1_m, i8, .bits = 1, .block = 256, .scale_bytes = 24)                                 \
  ROW(iq2_xxs, i8, .bits = 2, .block = 256, .scale_bytes = 2)                                \
  ROW(iq2_xs, i8, .bits = 2, .block = 256, .scale_bytes = 10)                                \
  ROW(iq2_s, i8, .bits = 2, .block = 256, .scale_bytes = 18)                                 \
  ROW(iq3_xxs, i8, .bits = 3, .block = 256, .scale_bytes = 2)                                \
  ROW(iq3_s, i8, .bits = 3, .block = 256, .scale_bytes = 14)                                 \
  ROW(iq4_nl, i8, .bits = 4, .block = 32, .scale_bytes = 2)                                  \
  ROW(iq4_xs, i8, .bits = 4, .block = 256, .scale_bytes = 8)                                 \
  ROW(tq1_0, i8, .bits = 1, .block = 256, .scale_bytes = 22)                                 \
  ROW(tq2_0, i8, .bits = 2, .block = 256, .scale_bytes = 2)                                  \
  ROW(awq, i4, .bits = 4, .block = 128, .scale_bytes = 2, .zero_bits = 4)                    \
  ROW(gptq, i4, .bits = 4, .block = 128, .scale_bytes = 2, .zero_bits = 4, .index_bytes = 4) \
  ROW(f8_1x128, f8e4m3, .bits = 8, .floating = true, .block = 128, .scale_bytes = 4)         \
  ROW(f8_128x128, f8e4m3, .bits = 8, .floating = true, .block = 128, .scale_bytes = 4,       \
      .block_rows = 128)                                                                     \
  ROW(c32, f16, .bits = 32, .floating = true, .complex = true)                               \
  ROW(c64, f32, .bits = 64, .floating = true, .complex = true)                               \
  ROW(c128, f64, .bits = 128, .floating = true, .complex = true)

namespace opcost::inline OPCOST_ERROR_MODE {

/// An element format: a row of the table, or a value from `dtype_of`, which holds its parameters.
enum class dtype : std::uint64_t {
#define OPCOST_ENUMERATOR(id, ...) id,
  OPCOST_FORMATS(OPCOST_ENUMERATOR, OPCOST_ENUMERATOR)
#undef OPCOST_ENUMERATOR
};

/// As a `block`: one scale for each row, however long. Checkpoints call that "per channel".
inline constexpr int whole_row = -1;

/// How a matrix is stored. Its rows run along the dimension that a product sums over.
struct dtype_format {
  const char* name = nullptr;
  int bits = 0;  ///< Of one element, without its share of a scale.
  bool floating = false;
  int block = 0;         ///< Elements of a row that share one scale; 0 if there are no scales.
  int scale_bytes = 0;   ///< For each block. In ggml's formats, all that it holds besides `bits`.
  int block_rows = 1;    ///< Rows that a block spans.
  int zero_bits = 0;     ///< Of each block's zero point.
  int index_bytes = 0;   ///< For each column, as in GPTQ's `g_idx`.
  int header_bytes = 0;  ///< For each matrix.
  bool sparse = false;   ///< Two of every four elements are stored, each with a 2-bit position.
  bool complex = false;  ///< `bits` covers both parts.
  dtype element = dtype::boolean;  ///< The plain, real type whose peak rate applies.

  constexpr bool operator==(const dtype_format&) const = default;
};

namespace detail {

#ifdef __CUDA_ARCH__  // A kernel can only index a table in its own memory.
static __device__
#else
inline
#endif
    constexpr dtype_format format_table[] = {
#define OPCOST_ROW(id, plain, ...) \
  {.name = dtype::id == dtype::boolean ? "bool" : #id, __VA_ARGS__, .element = dtype::plain},
        OPCOST_FORMATS(OPCOST_ROW, OPCOST_ROW)
#undef OPCOST_ROW
};

inline constexpr std::uint64_t format_rows = sizeof format_table / sizeof format_table[0];

}  // namespace detail

}  // namespace opcost::inline OPCOST_ERROR_MODE
