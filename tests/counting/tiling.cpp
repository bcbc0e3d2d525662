#include <doctest/doctest.h>

#include <algorithm>
#include <opcost/device/lookup.hpp>
#include <opcost/device/tiling.hpp>
#include <opcost/ops.hpp>
#include <opcost/ops/varlen_attention.hpp>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "support/errors.hpp"

using namespace opcost;

namespace tiling_test {

constexpr const device& h100 = device_named("h100-sxm");
constexpr tiling wide{.m = 128, .n = 256, .k = 64, .stages = 4, .threads = 384, .registers = 168};
constexpr gemm<bf16> cube{.m = 4096, .n = 4096, .k = 4096};

struct draws {
  std::mt19937 random{15};

  int operator()(int least, int most) { return std::uniform_int_distribution{least, most}(random); }
  dtype type() {
    constexpr dtype types[]{dtype::f32, dtype::bf16, dtype::i4, dtype::nvfp4, dtype::q4_0};
    return types[(*this)(0, 4)];
  }
  tiling tile() {
    return {
        .m = (*this)(1, 16), .n = (*this)(1, 16), .k = (*this)(3, 40), .split_k = (*this)(1, 3)};
  }
};

/// What a kernel would do, added up block by block and step by step.
struct walk {
  tiling tile;
  count blocks{};
  count multiply_adds{};
  count useful{};
  bytes read{};
  bytes workspace{};

  /// One output matrix, which is the sum of `passes` products.
  void matrix(int m, int n, int k, int passes, dtype a, dtype b, bool bias = false) {
    for (dim top = 0; top < m; top = top + tile.m) {
      for (dim left = 0; left < n; left = left + tile.n) {
        const dim rows = std::min(tile.m, m - top);
        const dim columns = std::min(tile.n, n - left);
        add_blocks(rows * columns);
        if (bias) read += bytes{4 * columns};
        for (int pass = 0; pass < passes; ++pass) {
          for (dim done = 0; done < k; done = done + tile.k) {
            const dim depth = std::min(tile.k, k - done);
            read += matrix_bytes(a, rows, depth) + matrix_bytes(b, columns, depth);
            multiply_adds += tile.m * tile.n * tile.k;
            useful += rows * columns * depth;
          }
        }
      }
    }
  }

  /// One head, or `packed` heads whose queries take turns in the rows.
  void head(const attention<>& op, int packed) {
    const dim all_rows = (op.q_len * packed).to_dim();
    for (dim top = 0; top < all_rows; top = top + tile.m) {
      const dim rows = std::min(tile.m, all_rows - top);
      add_blocks(rows * (op.value_dim() + 1));
      read += tile.split_k * matrix_bytes(op.type, rows, op.head_dim);
      for (dim left = 0; left < op.keys(); left = left + tile.n) {
        const dim keys = std::min(tile.n, op.keys() - left);
        const int seen = pairs_in_tile(op, packed, top, left);
        if (seen == 0) continue;
        read += matrix_bytes(op.kv_type, keys, op.head_dim);
        if (!op.shared_kv) read += matrix_bytes(op.kv_type, keys, op.value_dim());
        multiply_adds += tile.m * tile.n * (whole(op.head_dim) + whole(op.value_dim()));
        useful += seen * (op.head_dim + op.value_dim());
      }
    }
  }

  void head_backward(const attention<>& op, int packed) {
    const dim all_rows = (op.q_len * packed).to_dim();
    for (dim left = 0; left < op.keys(); left = left + tile.n) {
      const dim keys = std::min(tile.n, op.keys() - left);
      add_blocks(0);
      read += matrix_bytes(op.kv_type, keys, op.head_dim);
      if (!op.shared_kv) read += matrix_bytes(op.kv_type, keys, op.value_dim());
      for (dim top = 0; top < all_rows; top = top + tile.m) {
        const int seen = pairs_in_tile(op, packed, top, left);
        if (seen == 0) continue;
        read += bytes{std::min(tile.m, all_rows - top) * (2 * (op.head_dim + op.value_dim()) + 8)};
        multiply_adds += tile.m * tile.n * (3 * whole(op.head_dim) + 2 * whole(op.value_dim()));
        useful += seen * (3 * op.head_dim + 2 * op.value_dim());
      }
    }
  }

  /// One group's positions in a plane of `extent`, each of which sums the taps that reach it.
  void gather(const conv<>& op, const shape& extent, int n, int k) {
    const auto step = static_cast<int>(op.stride[0]);
    const auto along = [&](int axis, int first) {
      std::pair<int, int> found;
      for (int at = first; at < extent[axis]; at += step) ++found.first;
      for (int tap = 0; tap < op.kernel[axis]; ++tap)
        found.second +=
            int{(first + op.padding[0].value() - tap * op.dilation[0].value()) % step == 0};
      return found;
    };
    for (int phase = 0; phase < step * step; ++phase) {
      const auto [height, tall] = along(0, phase / step);
      const auto [width, broad] = along(1, phase % step);
      matrix(2 * height * width, n, k * tall * broad, 1, dtype::f16, dtype::f16);
    }
  }

  count whole(dim size) const { return ceil_div(size, tile.k) * tile.k; }

  int pairs_in_tile(const attention<>& op, int packed, dim top, dim left) const {
    const attention_band band = op.band();
    const dim offset = op.mask == attention_mask::causal_top_left ? dim{0} : op.keys() - op.q_len;
    int seen = 0;
    for (dim row = top; row < top + tile.m && row < op.q_len * packed; row = row + 1) {
      const dim position = row / packed + offset;
      for (dim key = left; key < left + tile.n && key < op.keys(); key = key + 1) {
        const bool near = !op.chunk || (position >= 0 && position / *op.chunk == key / *op.chunk);
        seen += int{band.sees(row / packed, key) && near};
      }
    }
    return seen;
  }

  void add_blocks(count sums) {
    blocks += tile.split_k;
    if (tile.split_k > 1) workspace += bytes{4 * sums * tile.split_k};
  }

  void check(const kernel_plan& plan) const {
    CHECK(plan.blocks == blocks);
    CHECK(plan.padded_flops == flops{2 * multiply_adds});
    CHECK(plan.workspace == workspace);
    CHECK(plan.l2_read == read + workspace);
    const double waste = useful == 0 ? 0 : 1 - useful.to_double() / multiply_adds.to_double();
    CHECK(plan.padding_waste == doctest::Approx(waste));
  }
};

TEST_CASE("a large gemm is planned at compile time") {
  constexpr auto plan = plan_of(cube, wide, h100);
  static_assert(plan.fits && plan.shared_memory == 192_KiB && plan.blocks == 512);
  static_assert(plan.occupancy.blocks_per_sm == 1 && plan.waves < 4);
  CHECK(plan.waves == doctest::Approx(512.0 / 132));
  CHECK(plan.wave_waste == doctest::Approx(16.0 / 528));
  CHECK(plan.padding_waste == 0);
  CHECK(plan.l2_read == (16 + 32) * 32_MiB);  // A for each column of tiles, B for each row.
  CHECK(plan.l2_written == 32_MiB);
  // Four tiles on one of 132 multiprocessors.
  CHECK(plan.ideal_time->seconds * 989.4e12 / 132 == doctest::Approx(4 * 2.0 * 128 * 256 * 4096));
}

TEST_CASE("the plan of a product is a loop over its tiles") {
  draws draw;
  for (int trial = 0; trial < 150; ++trial) {
    const int m = draw(0, 40), n = draw(0, 40), k = draw(0, 90);
    const int outputs = draw(0, 3), passes = draw(1, 2);
    const bool bias = draw(0, 1) == 0;
    const product op{.m = m,
                     .n = n,
                     .k = k,
                     .a_batch = {outputs, passes},
                     .b_batch = passes,
                     .c_batch = {outputs, 1},
                     .bias = bias ? maybe<shape>{shape{n}} : maybe<shape>{},
                     .a = draw.type(),
                     .b = draw.type()};
    walk kernel{draw.tile()};
    for (int i = 0; i < outputs; ++i) kernel.matrix(m, n, k, passes, op.a, op.b, bias);
    kernel.check(plan_of(op, kernel.tile, h100));
  }
}

TEST_CASE("the plan of a grouped gemm deals the rows out to the active experts") {
  draws draw;
  for (int trial = 0; trial < 60; ++trial) {
    const int active = draw(1, 6), m = draw(active, 90), n = draw(1, 30), k = draw(1, 50);
    std::vector<int> rows(8);
    for (int row = 0; row < m; ++row) ++rows[static_cast<std::size_t>(row % active)];
    walk kernel{draw.tile()};
    for (const int own : rows) kernel.matrix(own, n, k, 1, dtype::bf16, dtype::mxfp4);
    kernel.check(plan_of(grouped_gemm<bf16, mxfp4>::routed(rows, n, k), kernel.tile, h100));
  }
  using experts = grouped_gemm<bf16, mxfp4>;
  CHECK(plan_of(experts{8, 100, 256, 64, 5}, wide, h100).exact);  // Five tiles, however routed.
  CHECK_FALSE(plan_of(experts{8, 1000, 256, 64, 5}, wide, h100).exact);
  CHECK_FALSE(plan_of(experts{8, 100, 256, 64}, wide, h100).exact);
  CHECK(plan_of(experts{8, 100, 256, 64}, wide, h100).blocks == 8);
  CHECK(plan_of(experts{8, 0, 256, 64}, wide, h100).blocks == 0);
}

TEST_CASE("the plan of a convolution is that of its implicit gemm") {
  draws draw;
  for (int trial = 0; trial < 60; ++trial) {
    const int groups = draw(1, 3), in = draw(1, 9), out = draw(1, 20), stride = draw(1, 3);
    const conv<> op{.batch = 2,
                    .c_in = groups * in,
                    .c_out = groups * out,
                    .input = {7, 5},
                    .kernel = {3, 2},
                    .stride = stride,
                    .padding = draw(0, 1),
                    .dilation = draw(1, 3),
                    .groups = groups,
                    .transposed = draw(0, 1) == 0,
                    .type = dtype::f16};
    const auto m = static_cast<int>(2 * (op.transposed ? op.input : op.output()).elements().low());
    const int n = op.transposed ? 6 * out : out;
    const int k = op.transposed ? in : 6 * in;
    walk forward{draw.tile()}, data{draw.tile()}, weights{draw.tile()};
    for (int group = 0; group < groups; ++group) {
      if (op.transposed) {
        forward.gather(op, op.output(), out, in);
        data.matrix(m, k, n, 1, dtype::f16, dtype::f16);
      } else {
        forward.matrix(m, n, k, 1, dtype::f16, dtype::f16);
        data.gather(op, op.input, in, out);
      }
      weights.matrix(k, n, m, 1, dtype::f16, dtype::f16);
    }
    forward.check(plan_of(op, forward.tile, h100));
    const kernel_plan for_data = plan_of(conv_backward<>{op, true, false}, data.tile, h100);
    data.check(for_data);
    CHECK(for_data.l2_written == bytes{2 * 2 * groups * in * 7 * 5} + data.workspace);
    weights.check(plan_of(conv_backward<>{op, false, true}, weights.tile, h100));
  }
}

TEST_CASE("the plan of attention skips the tiles that its mask hides") {
  constexpr attention_mask masks[]{attention_mask::none, attention_mask::causal_top_left,
                                   attention_mask::causal_bottom_right};
  draws draw;
  for (int trial = 0; trial < 150; ++trial) {
    const int group = draw(1, 3);
    attention<> op{.batch = 1,
                   .q_heads = 2 * group,
                   .kv_heads = 2,
                   .q_len = draw(0, 30),
                   .kv_len = draw(0, 40),
                   .head_dim = draw(1, 40),
                   .v_dim = draw(1, 40),
                   .mask = masks[draw(0, 2)],
                   .type = dtype::bf16,
                   .kv_type = draw.type()};
    op.shared_kv = op.value_dim() <= op.head_dim && draw(0, 1) == 0;
    if (draw(0, 2) == 0) {
      op.chunk = draw(1, 20);
    } else if (op.mask != attention_mask::none) {
      op.window = draw(0, 1) * draw(1, 20);
      op.lookahead = draw(0, 1) * draw(1, 5);
    }
    walk kernel{draw.tile()};
    kernel.tile.pack_heads = draw(0, 1) == 0;
    const int packed = kernel.tile.pack_heads ? group : 1;
    for (int head = 0; head < 2 * group; head += packed) kernel.head(op, packed);
    kernel.check(plan_of(op, kernel.tile, h100));

    walk gradients{kernel.tile};
    gradients.tile.split_k = 1;
    for (int head = 0; head < 2 * group; head += packed) gradients.head_backward(op, packed);
    gradients.check(plan_of(backward(op), gradients.tile, h100));
  }
}

TEST_CASE("sequences of different lengths share no tile") {
  const std::vector q_lens{1, 1, 37}, kv_lens{9, 9, 50};
  const varlen_attention<bf16> op{.q_lens = q_lens,
                                  .kv_lens = kv_lens,
                                  .q_heads = 1,
                                  .head_dim = 24,
                                  .mask = attention_mask::causal_bottom_right};
  walk kernel{{.m = 16, .n = 8, .k = 16, .split_k = 2}};
  for (std::size_t i = 0; i < q_lens.size(); ++i)
    kernel.head(to_dynamic(op.with_lengths(1, q_lens[i], kv_lens[i])), 1);
  kernel.check(plan_of(op, kernel.tile, h100));
  CHECK(plan_of(op, kernel.tile, h100).shared_memory == bytes{(16 + 8 + 8) * 32 * 2});

  const kernel_plan gradients = plan_of(backward(op), {.m = 16, .n = 8, .k = 16}, h100);
  CHECK(gradients.blocks == 2 + 2 + 7);
  CHECK(gradients.shared_memory == bytes{(8 + 8 + 16 + 16) * 32 * 2 + 16 * 8});
}

TEST_CASE("long causal attention is planned at compile time") {
  constexpr attention<bf16> op{
      .batch = 1, .q_heads = 32, .q_len = 131072, .head_dim = 128, .mask = attention_mask::causal};
  constexpr auto plan =
      plan_of(op, {.m = 128, .n = 128, .k = 64, .stages = 2, .threads = 256}, h100);
  static_assert(plan.fits && plan.blocks == 32 * 1024);
  CHECK(plan.shared_memory == 32_KiB + 2 * 64_KiB);  // Q, and twice K and V.
  CHECK(plan.registers == 128);                      // 128 x (128 + 128) sums over 256 threads.
  CHECK(plan.l2_read == 32 * (32_MiB + 1024 * 1025 / 2 * 64_KiB));
}

TEST_CASE("a plan that does not fit names the rule") {
  const auto rule = [](const tiling& tile, const char* id = "h100-sxm") -> std::string {
    const kernel_plan plan = plan_of(cube, tile, device_named(id));
    CHECK(plan.fits == (plan.broken_rule == nullptr));
    return plan.fits ? "fits" : plan.broken_rule;
  };
  using testing::contains;
  CHECK(contains(rule(wide, "a100-sxm-80gb"), "more shared memory"));
  CHECK(plan_of(cube, wide, device_named("a100-sxm-80gb")).waves > 1e300);
  CHECK(contains(rule({.m = 64, .n = 64, .k = 64, .extra_shared_memory = 212_KiB}), "shared"));
  CHECK(contains(rule({.m = 64, .n = 64, .k = 64, .threads = 2048}), "more threads"));
  CHECK(contains(rule({.m = 64, .n = 64, .k = 64, .registers = 256}), "a thread has more"));
  CHECK(contains(rule({64, 64, 64, 1, 512, 168}), "more registers than a multiprocessor"));
  CHECK(contains(rule({.m = 64, .n = 64, .k = 64, .split_k = 65}), "split_k exceeds"));
  CHECK(rule({.m = 64, .n = 64, .k = 64, .split_k = 64}) == "fits");
  CHECK(contains(rule({.m = 128, .n = 256, .k = 64}), "accumulators"));
  CHECK(rule({.m = 128, .n = 256, .k = 64, .accumulator = dtype::f16}) == "fits");
  CHECK(rule({.m = 128, .n = 256, .k = 64}, "b200-sxm") == "fits");  // In tensor memory.
  CHECK(contains(rule({.m = 1, .n = 1, .k = 1, .split_k = 128}), "grid"));
}

TEST_CASE("accumulators in tensor memory limit the blocks of a multiprocessor") {
  const auto held = [](dim columns, dim registers = 0) {
    const tiling tile{.m = 128, .n = columns, .k = 16, .registers = registers};
    return plan_of(cube, tile, device_named("b200-sxm")).occupancy;
  };
  // There are 512 columns, and a block takes a power of two of them.
  CHECK(held(512).blocks_per_sm == 1);
  CHECK(held(256).blocks_per_sm == 2);
  CHECK(held(96).blocks_per_sm == 4);
  CHECK(held(96).limited_by == sm_resource::tensor_memory);
  CHECK(held(96, 96).blocks_per_sm == 5);  // In registers.
  CHECK(occupancy_of({.threads = 128, .tensor_memory = 1_KiB}, h100).blocks_per_sm == 0);
}

TEST_CASE("the best tiling follows the shape") {
  static constexpr tiling small{.m = 16, .n = 64, .k = 64};
  static constexpr tiling split{.m = 16, .n = 64, .k = 64, .split_k = 8};
  static constexpr tiling square{.m = 128, .n = 128, .k = 64, .threads = 256};
  static constexpr tiling too_large{.m = 256, .n = 256, .k = 64, .stages = 4, .threads = 512};
  constexpr tiling candidates[]{too_large, small, split, square, wide};
  static_assert(best_tiling(cube, candidates, h100) == wide);
  // 66 wide tiles would leave half of the multiprocessors idle.
  CHECK(best_tiling(gemm<bf16>{1408, 1536, 4096}, candidates, h100) == square);
  CHECK(best_tiling(gemm<bf16>{16, 16384, 4096}, candidates, h100) == small);
  CHECK(best_tiling(gemm<bf16>{16, 512, 65536}, std::vector{small, split}, h100) == split);
  CHECK(best_tiling(cube, {small, square}, h100) == square);

  OPCOST_CHECK_ERROR("no candidate fits: a block needs more", best_tiling(cube, {too_large}, h100));
  OPCOST_CHECK_ERROR("there are none", best_tiling(cube, std::vector<tiling>{}, h100));
  OPCOST_CHECK_ERROR("no known peak rate for bf16", best_tiling(cube, {small}, device_named("t4")));
}

TEST_CASE("what cannot be planned is refused with the cause") {
  OPCOST_CHECK_ERROR("m, n and k must be at least 1", plan_of(cube, {0, 1, 1}, h100));
  OPCOST_CHECK_ERROR("at most 2^24", plan_of(cube, {1LL << 32, 1LL << 32, 1}, h100));
  OPCOST_CHECK_ERROR("stages must be", plan_of(cube, {1, 1, 1, 0}, h100));
  OPCOST_CHECK_ERROR("must not be negative", plan_of(gemm<bf16>{-1, 1, 1}, wide, h100));
  OPCOST_CHECK_ERROR("attention: softmax", plan_of(softmax<f32>{4}, wide, h100));
  OPCOST_CHECK_ERROR("for attention",
                     plan_of(cube, {.m = 1, .n = 1, .k = 1, .pack_heads = true}, h100));
  OPCOST_CHECK_ERROR("gfx942", plan_of(cube, wide, device_named("mi300x")));
  OPCOST_CHECK_ERROR("sm_count", plan_of(cube, wide, device{.compute_capability = "9.0"}));
  const attention<bf16> endless{.batch = 1, .q_heads = 1, .q_len = 1LL << 40, .head_dim = 8};
  OPCOST_CHECK_ERROR("at most 2^20 tiles", plan_of(endless, wide, h100));
  OPCOST_CHECK_ERROR(
      "each gradient is a kernel",
      plan_of(
          conv_backward<>{
              {.batch = 1, .c_in = 1, .c_out = 1, .input = 4, .kernel = 1, .type = dtype::f32}},
          wide, h100));
}

}  // namespace tiling_test
