#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <opcost/core/dtype.hpp>
#include <opcost/core/fixed_list.hpp>
#include <opcost/device/kernel_fit.hpp>
#include <opcost/ops/collective.hpp>

// An operator as the latency formulas see it: one kernel, in plain numbers.

namespace opcost::detail::latency {

/// What sets a kernel apart within its group. A prediction for a feature that a fit's timings
/// lacked says so, and has a wider range. Stored profiles hold the names, and
/// profile headers the bits, so new ones go at the end.
enum class kernel_feature : unsigned char {
  backward,
  batched,
  unaligned,     ///< Rows of a matrix do not start on 16 bytes.
  grouped,       ///< Grouped convolution or grouped gemm.
  other_filter,  ///< Any convolution but 3x3 with stride 1.
  dilated_or_3d,
  cached_prefix,   ///< Several queries attend to cached keys.
  other_operator,  ///< Has no formula of its own.
  network_group,   ///< A collective across nodes, other than a send.
  network_send,
  one_node,
  many_ranks,  ///< More than 8 in a node.
  all_reduce,
  gather_or_scatter,
  all_to_all,
  rooted,  ///< Broadcast or reduce.
  send,
  whole_programs,  ///< Of a fit alone: it has seen every type and group that real programs mix.
  uneven_lengths,  ///< Sequences of different lengths in one call.
  sparse_mask,     ///< Attention in chunks, or to chosen keys or blocks.
  recurrence,      ///< A scan, which a CPU predicts as small products.
  many_nodes,      ///< More than 2.
};

struct feature_words {
  const char* name = nullptr;
  const char* caveat = nullptr;  ///< For a prediction from timings that lacked the feature.
};

constexpr feature_words words_of(kernel_feature feature) {
  switch (feature) {
    case kernel_feature::backward: return {"backward", "this backward pass was not measured"};
    case kernel_feature::batched:
      return {"batched", "batched products were not measured in this type"};
    case kernel_feature::unaligned:
      return {"unaligned", "rows that are not 16-byte aligned were not measured"};
    case kernel_feature::grouped: return {"grouped", "grouped operators were not measured"};
    case kernel_feature::other_filter:
      return {"other_filter", "only 3x3 filters with stride 1 were measured"};
    case kernel_feature::dilated_or_3d:
      return {"dilated_or_3d", "dilated and 3-D convolutions were not measured"};
    case kernel_feature::cached_prefix:
      return {"cached_prefix", "unequal query and key lengths were not measured"};
    case kernel_feature::other_operator:
      return {"other_operator", "this operator was not measured"};
    case kernel_feature::network_group:
      return {"network_group", "collectives across nodes were not measured"};
    case kernel_feature::network_send:
      return {"network_send", "sends across nodes were not measured"};
    case kernel_feature::one_node:
      return {"one_node", "collectives within one node were not measured"};
    case kernel_feature::many_ranks:
      return {"many_ranks", "more than 8 ranks in a node were not measured"};
    case kernel_feature::all_reduce: return {"all_reduce", "all-reduce was not measured"};
    case kernel_feature::gather_or_scatter:
      return {"gather_or_scatter", "all-gather and reduce-scatter were not measured"};
    case kernel_feature::all_to_all: return {"all_to_all", "all-to-all was not measured"};
    case kernel_feature::rooted: return {"rooted", "broadcast and reduce were not measured"};
    case kernel_feature::send: return {"send", "sends were not measured"};
    case kernel_feature::whole_programs: return {"whole_programs"};
    case kernel_feature::uneven_lengths:
      return {"uneven_lengths", "sequences of different lengths were not measured"};
    case kernel_feature::sparse_mask: return {"sparse_mask", "sparse masks were not measured"};
    case kernel_feature::recurrence: return {"recurrence", "scans were not measured"};
    case kernel_feature::many_nodes: return {"many_nodes", "more than 2 nodes were not measured"};
  }
  return {};
}

constexpr const char* name_of(kernel_feature feature) { return words_of(feature).name; }

inline constexpr auto all_features = [] {
  fixed_list<kernel_feature, 32> all;  // As many as `kernel_fit::features` has bits.
  for (unsigned char index = 0; name_of(kernel_feature{index}) != nullptr; ++index) {
    all.push_back(kernel_feature{index});
  }
  return all;
}();

constexpr unsigned bit_of(kernel_feature feature) { return 1U << static_cast<unsigned>(feature); }

/// `batch` independent products, or the implicit gemm of a convolution.
struct gemm_sizes {
  double batch = 1;
  double m = 0;
  double n = 0;
  double k = 0;
  bool trans_a = false;
  bool trans_b = false;
  bool ragged_k = false;  ///< Rows of length k do not start on a 32-byte memory sector.
  /// The elements that one load can take, if rows that start off 16 bytes limit it; otherwise 0.
  double narrow_width = 0;
};

enum class conv_pass : unsigned char { forward, backward_data, backward_weight };

/// A transposed convolution is given as the plain one whose data gradient it is.
struct conv_sizes {
  conv_pass pass = conv_pass::forward;
  double batch = 0;
  double groups = 1;
  double c_in = 0;  ///< Per group; so is `c_out`.
  double c_out = 0;
  double in_positions = 0;
  double out_rows = 0;  ///< The product of all spatial sizes but the last.
  double out_columns = 0;
  double taps = 0;
  double stride = 1;      ///< The product over all axes.
  int winograd_side = 0;  ///< 3 or 5 for a square filter that Winograd can serve, otherwise 0.
  bool channels_first = false;  ///< Known to be so, where matrix units want the channels last.
  double biased_outputs = 0;    ///< Elements that a bias is added to.
};

enum class row_work : unsigned char { none, softmax, norm };

/// How PyTorch spreads a memory-bound operator over threads, apart from softmax and the norms of
/// rows.
enum class stream_form : unsigned char {
  vectorised,  ///< Dense operands of one type, several elements to a load.
  indexed,     ///< An offset is computed, or a type converted, for each element.
  gathered,    ///< A few blocks loop over elements that they look up: `cat`, embeddings.
  windowed,    ///< Pooling.
  reduced,
  by_channel,  ///< Batch norm in training, where one block has all of a channel.
  by_row,      ///< One block a row, without statistics: gated activations and quantisation.
};

/// A memory-bound operator. Those without row statistics are one long row.
struct stream_sizes {
  row_work work = row_work::none;
  double rows = 1;
  double columns = 0;
  int tensors = 1;              ///< Tensor operands of an elementwise operator.
  bool scalar_operand = false;  ///< Such as x + 1.
  bool power = false;           ///< pow, the one function that GPUs cannot hide behind memory.
  bool transcendental = false;
  bool hyperbolic = false;  ///< tanh, which some CPU kernels look up in a table, slowly.
  bool strided = false;     ///< Reduces over other axes than the innermost.
  bool maximum = false;     ///< Max pooling.
  stream_form form = stream_form::vectorised;
  double elements = 0;   ///< That threads visit; in pooling, each tap counts.
  double offsets = 0;    ///< Per element: the axes that do not merge, less one, times the operands.
  double scattered = 0;  ///< Per element: the memory sectors that it shares with no neighbour.
  double lines = 1;      ///< The rows, channels or outputs that `form` hands out.
  bool uncentered = false;  ///< RMS norm.
  bool across = false;      ///< Neighbouring threads of a reduction have different outputs.
  bool unaligned = false;   ///< Rows do not start on 16 bytes.
};

struct attention_sizes {
  double batch = 0;
  double q_heads = 0;
  double kv_heads = 0;
  double q_len = 0;
  double kv_len = 0;
  double mean_keys = 0;  ///< Seen by the average query.
  double most_keys = 0;  ///< Seen by the query that sees most.
  double head_dim = 0;
  double v_dim = 0;
  bool masked = false;
  bool has_window = false;
  bool window_binds = false;  ///< The window is shorter than the keys.
  double cache_bytes = 0;     ///< Of the keys and values that some query sees.
  double appended_bytes = 0;  ///< Moved by the cache write; 0 without one.

  /// Speculative decoding runs on the decoding kernels too, with up to 16 draft tokens.
  constexpr double most_decoded_queries() const {
    return static_cast<double>(static_cast<std::int64_t>(std::clamp(kv_len / 8, 1.0, 16.0)));
  }
};

/// One device's share of a layer of routed experts.
struct experts_sizes {
  double tokens = 0;
  double hidden = 0;
  double width = 0;
  double up_matrices = 1;  ///< 2 for a gated expert.
  double experts = 0;      ///< On all devices together; so are the `pairs` of token and expert.
  double pairs = 0;
  double rows = 0;    ///< The pairs on this device.
  double active = 0;  ///< Experts on this device that get a row.
  double activation_bytes = 0;
  double passes = 1;  ///< The kernel's FLOPs over those of the forward pass.

  /// Rows that share this are left out of a fit together. Parallelism divides the width, so all
  /// shares of one model's layer have the same key.
  constexpr std::array<double, 3> layer() const { return {hidden, experts, up_matrices}; }
};

/// A recurrence over independent states, each of which is updated `steps` times in a row. The
/// kernel's `gemm` is all steps as a batch of products, with a row for each token.
struct scan_sizes {
  double key_heads = 0;
  double value_heads = 0;
  double states = 0;
  double state_elements = 0;
  double state_bytes = 0;  ///< Of all states.
  double steps = 0;
  double chunk = 0;   ///< Tokens that a step pays for; 0 for the recurrent form.
  double passes = 1;  ///< The kernel's work over that of the forward pass.

  /// Rows that share this are left out of a fit together.
  constexpr std::array<double, 3> layer() const { return {key_heads, value_heads, state_elements}; }
};

/// A collective on a device's links. Rates are one rank's, in bytes per microsecond.
struct collective_sizes {
  collective_kind kind = collective_kind::all_reduce;
  double bytes = 0;
  double ranks = 1;
  double nodes = 1;
  double local = 1;  ///< Ranks in the fullest node.
  double link = 0;
  double network = 0;
  double adapters = 1;  ///< Of the node with the fewest ranks, each of which brings its own.
  double bound_us = 0;

  /// Rows that share this are left out of a fit together.
  constexpr std::array<double, 3> layer() const { return {bytes}; }
};

struct kernel {
  kernel_group group = kernel_group::memory_bound;
  dtype type = dtype::f32;         ///< Of the arithmetic.
  dtype stored_type = dtype::f32;  ///< Of the weights or of the KV cache.
  unsigned features = 0;           ///< Bits of `kernel_feature`.
  double flops = 0;
  double read = 0;  ///< Bytes; so is `written`.
  double written = 0;
  gemm_sizes gemm{};
  conv_sizes conv{};
  attention_sizes attention{};
  stream_sizes stream{};
  experts_sizes experts{};
  scan_sizes scan{};
  collective_sizes collective{};

  constexpr void set(kernel_feature feature, bool present = true) {
    if (present) features |= bit_of(feature);
  }
  constexpr bool has(kernel_feature feature) const { return (features & bit_of(feature)) != 0; }
  constexpr double traffic() const { return read + written; }
};

constexpr double real(dim size) { return static_cast<double>(size.value()); }

constexpr int element_bits(dtype type) {
  const int plain = plain_size_of(type);
  return plain != 0 ? 8 * plain : format_of(type).bits;
}

/// Whether every row of this length starts on a multiple of `alignment` bytes, a power of two.
constexpr bool rows_align(dim length, dtype type, unsigned alignment) {
  const auto bits =
      static_cast<std::uint64_t>(length.value()) * static_cast<std::uint64_t>(element_bits(type));
  return length == 1 || (bits & (8 * alignment - 1)) == 0;
}

/// With its share of the scales.
constexpr double element_bytes(dtype type) {
  constexpr int side = 1 << 16;  // Whole blocks of any format.
  const int plain = plain_size_of(type);
  return plain != 0 ? plain : matrix_bytes(type, side, side).to_double() / side / side;
}

}  // namespace opcost::detail::latency
