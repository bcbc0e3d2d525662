#include <doctest/doctest.h>

#include <opcost/latency/prediction.hpp>
#include <opcost/ops.hpp>
#include <sstream>
#include <string>
#include <string_view>
#include <type_traits>

using namespace opcost;

namespace {

using boolean = int;  // As in libjpeg.
static_assert(std::is_integral_v<boolean>);

template <class T>
std::string streamed(const T& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

struct incomparable_step {
  static constexpr opcost::cost cost() { return {}; }
};

template <class... Ops>
constexpr bool all_compare(op_list<Ops...> /*list*/) {
  return (detail::comparable<Ops> && ...);
}

}  // namespace

TEST_CASE("check answers in a constant expression, also for a broken rule") {
  constexpr gemm<f16> bad{.m = 1, .n = -2, .k = 3};
  static_assert(!check(bad));
  static_assert(!check(fuse(bad, softmax<f16>{4})));
  static_assert(std::string_view{check(bad).rule} == "gemm: m, n and k must not be negative");
  CHECK(check(gemm<f16>{1, 2, 3}).ok());
}

TEST_CASE("descriptors are equal if their fields are") {
  static_assert(all_compare(descriptor_list{}));
  static_assert(gemm<f16>{1, 2, 3} == gemm<f16>{1, 2, 3});
  static_assert(gemm<f16>{1, 2, 3} != gemm<f16>{1, 3, 2});
  static_assert(gemm<>{1, 2, 3} == gemm<>{1, 2, 3});
  static_assert(gemm<>{1, 2, 3} != gemm<>{.m = 1, .n = 2, .k = 3, .a = dtype{}});
  CHECK(to_dynamic(gemm<f16>{1, 2, 3}) != to_dynamic(gemm<f32>{1, 2, 3}));
  CHECK(backward(softmax<f16>{{2, 3}}) == backward(softmax<f16>{{2, 3}}));
  CHECK(backward(softmax<f16>{{2, 3}}) != backward(softmax<f16>{{3, 2}}));
}

TEST_CASE("composites are equal if their steps and names are") {
  constexpr gemm<f16> small{1, 2, 3};
  constexpr gemm<f16> large{4, 5, 6};
  static_assert(fuse(small, large) == fuse(small, large));
  static_assert(fuse(small, large) != fuse(small, small));
  static_assert(backward(small) == backward(small) && backward(small) != backward(large));
  static_assert(!detail::comparable<decltype(fuse(small, incomparable_step{}))>);
  const std::string name = "block";
  CHECK(sequence{"block", small, large, small} == sequence{name.c_str(), small, large, small});
  CHECK(sequence{"block", small, large, small} != sequence{"blocks", small, large, small});
}

TEST_CASE("a size may be an enumerator or an integral constant, but not a choice") {
  enum { tile_m = 128 };
  enum class tile : unsigned short { n = 256 };
  constexpr std::integral_constant<int, 64> tile_k;
  static_assert(gemm<f16>{tile_m, tile::n, tile_k} == gemm<f16>{128, 256, 64});
  static_assert(shape{tile_m, tile::n, tile_k} == shape{128, 256, 64});
  CHECK(*maybe<dim>{tile_k} == 64);
  static_assert(!std::is_convertible_v<dtype, dim> && !std::is_convertible_v<attention_mask, dim>);
  static_assert(!std::is_convertible_v<std::true_type, dim>);
}

TEST_CASE("costs, times, bounds and predictions print to a stream") {
  CHECK(streamed(cost_of(gemm<bf16>{13, 17, 53})) == "flops=23426 read=3180 written=442");
  CHECK(streamed(cost{.vector_flops = {2}, .intermediate = {3}, .exact = false}) ==
        "flops=0 read=0 written=0 vector_flops=2 intermediate=3 exact=false");
  CHECK(streamed(duration::from_us(12.5)) == "12.5 us");
  CHECK(streamed(maybe<bound>{bound{3_us, 3_us, 2_us, limit::compute}}) ==
        "at least 3 us, limited by compute");
  CHECK(streamed(maybe<bound>{}) == "unknown");
  CHECK(streamed(prediction{.reason = "no peak"}) == "no prediction: no peak");
  CHECK(streamed(prediction{.time = 5_us,
                            .low = 4_us,
                            .high = 7_us,
                            .limited_by = limit::memory,
                            .borrowed = true}) ==
        "5 us (4 us to 7 us), limited by memory; borrowed constants");
}

namespace own_printing {

std::ostream& operator<<(std::ostream& out, const cost& /*work*/) { return out << 'c'; }
std::ostream& operator<<(std::ostream& out, const duration& /*time*/) { return out << 'd'; }
std::ostream& operator<<(std::ostream& out, const bound& /*floor*/) { return out << 'b'; }
std::ostream& operator<<(std::ostream& out, const prediction& /*expected*/) { return out << 'p'; }

TEST_CASE("a user's own way to print a result wins, also on a derived stream") {
  std::ostringstream out;
  out << cost{};
  out << duration{};
  out << bound{};
  out << prediction{};
  CHECK(out.str() == "cdbp");
}

}  // namespace own_printing
