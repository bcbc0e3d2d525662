#include <doctest/doctest.h>

#include <cstdint>
#include <iomanip>
#include <opcost/ops.hpp>
#include <random>
#include <sstream>
#include <vector>

#include "support/errors.hpp"

using namespace opcost;

namespace {

count from_wide(__uint128_t value) {
  return count::from_halves(static_cast<std::uint64_t>(value >> 64U),
                            static_cast<std::uint64_t>(value));
}

template <class A, class B>
concept addable = requires(A a, B b) { a + b; };

}  // namespace

static_assert(!std::is_default_constructible_v<dim>);
static_assert(!std::is_constructible_v<dim, double> && !std::is_constructible_v<dim, bool>);
static_assert(addable<flops, flops> && !addable<flops, bytes> && !addable<flops, macs>);
static_assert(227_KiB == bytes{232448} && 2_GiB == bytes{2147483648});
static_assert(to_text(count::from_halves(~0ULL, ~0ULL)) ==
              "340282366920938463463374607431768211455");

TEST_CASE("count agrees with the compiler's 128-bit integers, and fails where they wrap") {
  std::mt19937_64 random{1};
  const auto draw = [&] {
    return (static_cast<__uint128_t>(random()) << 64U | random()) >> random() % 128;
  };
  for (int i = 0; i < 3000; ++i) {
    const __uint128_t a = draw();
    const __uint128_t b = draw();
    __uint128_t exact = 0;
    if (__builtin_mul_overflow(a, b, &exact)) {
      CHECK_THROWS_AS(from_wide(a) * from_wide(b), error);
    } else {
      CHECK(from_wide(a) * from_wide(b) == from_wide(exact));
    }
    if (__builtin_add_overflow(a, b, &exact)) {
      CHECK_THROWS_AS(from_wide(a) + from_wide(b), error);
    } else {
      CHECK(from_wide(a) + from_wide(b) == from_wide(exact));
    }
    CHECK((from_wide(a) < from_wide(b)) == (a < b));
    if (a >= b) CHECK(from_wide(a) - from_wide(b) == from_wide(a - b));
    if (b != 0) CHECK(from_wide(a) / from_wide(b) == from_wide(a / b));
  }
}

TEST_CASE("a sum that carries all the way round is an overflow") {
  const count most = count::from_halves(~0ULL, ~0ULL);
  CHECK_THROWS_AS(most + most, error);
  CHECK_THROWS_AS(count{1} + most, error);
  CHECK_THROWS_AS(count{1} - 2, error);
  CHECK(most / most == 1);
  CHECK(most / count::from_halves(1ULL << 63U, 1) == 1);
}

TEST_CASE("a size never wraps") {
  OPCOST_CHECK_ERROR("below 2^63", dim{UINT64_MAX});
  OPCOST_CHECK_ERROR("overflows", dim{INT64_MAX} + 1);
  OPCOST_CHECK_ERROR("overflows", dim{-2} - INT64_MAX);
  OPCOST_CHECK_ERROR("negative", dim{-2} * 3);
  CHECK(ceil_div(INT64_MAX, 2) == std::int64_t{1} << 62);
}

TEST_CASE("shapes broadcast as in NumPy") {
  CHECK(*broadcast({8, 1, 6, 1}, {7, 1, 5}) == shape{8, 7, 6, 5});
  CHECK(*broadcast({}, {0, 3}) == shape{0, 3});
  CHECK(*broadcast({1, 3}, {0, 1}) == shape{0, 3});
  CHECK_FALSE(broadcast({2, 1}, {8, 4, 3}).has_value());
  CHECK(shape{INT64_MAX, INT64_MAX, INT64_MAX, 0}.elements() == 0);
}

TEST_CASE("block formats take the bytes that their specifications give") {
  const auto row = [](dtype type, int length) { return matrix_bytes(type, 1, length); };
  CHECK(row(dtype::q4_0, 32) == 18_B);
  CHECK(row(dtype::q8_0, 32) == 34_B);
  CHECK(row(dtype::mxfp4, 32) == 17_B);
  CHECK(row(dtype::mxfp8, 32) == 33_B);
  CHECK(row(dtype::nvfp4, 16) == 9_B);
  CHECK(row(dtype::i4, 5) == 3_B);
  CHECK(row(dtype::tf32, 5) == 20_B);
}

TEST_CASE("a stride-0 dimension and overlapping windows count each address once") {
  CHECK(tensor_spec{{4, 5}, dtype::f32, shape{0, 1}}.distinct_bytes() == 20_B);
  CHECK(tensor_spec{{4, 5}, dtype::f32, shape{20, 2}}.distinct_bytes() == 80_B);
  CHECK(tensor_spec{{8, 3}, dtype::f32, shape{1, 1}}.distinct_elements() == 10);
  CHECK(tensor_spec{{0, 3}, dtype::f32, shape{0, 1}}.distinct_elements() == 0);
}

TEST_CASE("spec_of goes by a type's members") {
  struct view_like {
    using value_type [[maybe_unused]] = float;
    static constexpr std::size_t rank() { return 2; }
    std::size_t extent(std::size_t axis) const { return axis == 0 ? 3 : 5; }
    std::size_t stride(std::size_t axis) const { return axis == 0 ? 1 : 3; }
  };
  struct torch_like {
    std::vector<std::int64_t> sizes() const { return {2, 5, 7}; }
    std::vector<std::int64_t> strides() const { return {35, 7, 1}; }
    int scalar_type() const { return 15; }
  };
  CHECK(spec_of(view_like{}) == tensor_spec{{3, 5}, dtype::f32, shape{1, 3}});
  CHECK(spec_of(torch_like{}).type == dtype::bf16);
  CHECK(output_shape(matmul_of(view_like{}, torch_like{})) == shape{2, 3, 7});
}

TEST_CASE("counts, shapes, labels and types print on a stream") {
  constexpr gemm<bf16> op{.m = 13, .n = 17, .k = 53};
  std::ostringstream out;
  out << label_of(op) << ' ' << *compute_type_of(op) << ' ' << output_shape(op) << ' ' << op.k
      << ' ' << std::setw(6) << cost_of(op).flops << ' ' << count::from_halves(1, 0);
  CHECK(out.str() == "gemm_13x17x53 bf16 13x17 53  23426 18446744073709551616");
  static_assert(to_text(3622_B) == "3622");
  constexpr std::int64_t widest = INT64_MIN;
  CHECK_FALSE(
      to_text(shape{widest, widest, widest, widest, widest, widest, widest, widest}).truncated());
}

TEST_CASE("a transposed packed tensor is as large as the one that it views") {
  CHECK(tensor_spec{{5, 32}, dtype::i4, shape{32, 1}}.distinct_bytes() == bytes{5 * 16});
  CHECK(tensor_spec{{32, 5}, dtype::i4, shape{1, 32}}.distinct_bytes() == bytes{5 * 16});
  CHECK(tensor_spec{{32, 5}, dtype::mxfp4, shape{1, 32}}.distinct_bytes() == bytes{5 * 17});
  CHECK(tensor_spec{{32, 5}, dtype::i4, shape{5, 1}}.distinct_bytes() == bytes{32 * 3});
}
