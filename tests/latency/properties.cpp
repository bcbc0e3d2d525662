#include <doctest/doctest.h>

#include <cmath>
#include <cstdlib>
#include <new>
#include <opcost/latency/constants.hpp>
#include <opcost/latency/predict.hpp>
#include <opcost/ops.hpp>
#include <opcost/workload/any_op.hpp>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "support/errors.hpp"
#include "support/random_ops.hpp"

namespace {
thread_local long allocations = 0;
}

void* operator new(std::size_t size) {
  ++allocations;
  if (void* block = std::malloc(size + 1)) return block;
  throw std::bad_alloc{};
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { std::free(block); }

namespace {

using namespace opcost;

/// Tiny, ordinary and absurdly large operators of every family, and their backward passes.
std::vector<any_op> operators_of_all_sizes() {
  std::mt19937_64 random{7};
  const auto up_to = [&random](unsigned bits) {
    const auto range = std::uint64_t{1} << (random() % (bits + 1));
    return static_cast<std::int64_t>(1 + random() % range);
  };
  testing::random_ops small{7};
  std::vector<any_op> all;
  for (const dtype type : {dtype::f32, dtype::bf16, dtype::f16, dtype::f8e4m3, dtype::f64}) {
    for (int i = 0; i < 3; ++i) {
      const std::int64_t heads = up_to(4);
      const shape dims{up_to(22), up_to(18)};
      all.insert(
          all.end(),
          {gemm<>{.m = up_to(30), .n = up_to(30), .k = up_to(30), .a = type},
           linear<>{.m = up_to(10), .n = up_to(14), .k = up_to(14), .a = type, .b = dtype::q4_0},
           bmm<>{.batch = up_to(12), .m = up_to(10), .n = up_to(10), .k = up_to(10), .a = type},
           grouped_gemm<>{.groups = up_to(6), .m = up_to(12), .n = 96, .k = 80, .a = type},
           conv<>{.batch = up_to(8),
                  .c_in = up_to(10),
                  .c_out = up_to(10),
                  .input = {up_to(8), up_to(8)},
                  .kernel = 3,
                  .padding = 1,
                  .type = type},
           attention<>{.batch = up_to(8),
                       .q_heads = heads * up_to(8),
                       .kv_heads = heads,
                       .q_len = up_to(16),
                       .kv_len = up_to(20),
                       .head_dim = up_to(9),
                       .mask = attention_mask::causal_bottom_right,
                       .window = i * up_to(10),
                       .type = type},
           softmax<>{.dims = dims, .type = type}, layer_norm<>{.dims = dims, .type = type},
           elementwise<>{.function = pointwise::pow, .x = dims, .type = type}});
    }
    attention<> sparse{.batch = up_to(8),
                       .q_heads = up_to(8),
                       .kv_heads = 1,
                       .q_len = up_to(16),
                       .kv_len = up_to(20),
                       .head_dim = 576,
                       .v_dim = up_to(9),
                       .type = type,
                       .shared_kv = true};
    all.emplace_back(sparse);
    sparse.top_k = up_to(12);
    all.insert(all.end(), {sparse,
                           varlen_attention<>{.q_lens = {repeated(1, up_to(8)), 0, up_to(16)},
                                              .q_heads = up_to(6),
                                              .head_dim = up_to(8),
                                              .mask = attention_mask::causal,
                                              .type = type},
                           routed_experts<>{.tokens = up_to(20),
                                            .hidden = up_to(14),
                                            .width = up_to(14),
                                            .experts = 8 * up_to(8),
                                            .top_k = up_to(3),
                                            .ep = 4,
                                            .type = type},
                           gated_delta_rule<>{.batch = up_to(10),
                                              .q_len = up_to(20),
                                              .k_heads = up_to(6),
                                              .head_dim = up_to(8),
                                              .chunk = up_to(10),
                                              .type = type},
                           selective_scan<>{.batch = up_to(10),
                                            .q_len = up_to(20),
                                            .heads = up_to(6),
                                            .head_dim = up_to(8),
                                            .state_dim = up_to(8),
                                            .type = type}});
    all.insert(all.end(),
               {small.any_product(), small.any_conv(), small.any_pool(), small.any_attention(),
                small.any_reduction(), gemm<>{.m = 5, .n = 7, .k = 0, .a = type}});
  }
  for (std::size_t i = 0, forward = all.size(); i < forward; i += 2)
    all.push_back(all[i].backward());
  return all;
}

/// Empty if the prediction keeps every promise.
std::string broken_promise(const any_op& op, const device& target, predict_options conditions) {
  const prediction p = predict(op, target, conditions);
  const maybe<bound> floor = roofline(op, target);
  if (p.time.has_value() != floor.has_value()) return "a prediction exists exactly with a bound";
  if (!p.time) return p.reason.empty() ? "it gives a reason" : "";
  if (!std::isfinite(p.high.seconds + p.compute.seconds + p.memory.seconds + p.waves))
    return "it is finite";
  if ((*p.time > duration{}) != (floor->time > duration{})) return "it is positive for work";
  if (!(p.low <= *p.time && *p.time <= p.high)) return "it lies in its range";
  const bool cold = conditions.cache == cache_state::cold;
  if (cold && p.low < floor->memory) return "it respects the bandwidth";
  if (!p.fewer_flops && p.low < floor->compute) return "it respects the peak";
  if (p.fewer_flops && op.family() != family::convolution) return "only Winograd saves FLOPs";
  return "";
}

TEST_CASE("every prediction on every device is finite, positive and above the roofline") {
  std::vector<device> devices{std::begin(datasheets), std::end(datasheets)};
  devices.push_back({.id = "cpu",
                     .vendor = vendor::cpu,
                     .peaks = {.f32 = flop_rate{1e11}},
                     .bandwidth = byte_rate{1e10}});
  unsigned turn = 0;
  for (const any_op& op : operators_of_all_sizes()) {
    for (const device& target : devices) {
      ++turn;
      const predict_options conditions{static_cast<launch_mode>(turn % 4),
                                       turn % 7 < 2 ? cache_state::hot : cache_state::cold};
      const std::string broken = broken_promise(op, target, conditions);
      if (!broken.empty())
        FAIL_CHECK(broken, ": ", op.description(), " on ", std::string{target.id.c_str()});
    }
  }
  CHECK(turn > 5000);
}

TEST_CASE("each launch mode costs at least the one before, and a hot cache never costs more") {
  for (const char* id : {"h100-sxm", "a100-pcie-40gb", "v100-sxm2"}) {
    const device& target = device_named(id);
    for (const any_op& op : operators_of_all_sizes()) {
      if (!roofline(op, target)) continue;
      duration before{};
      for (const auto mode :
           {launch_mode::none, launch_mode::graph, launch_mode::stream, launch_mode::eager}) {
        const duration time = *predict(op, target, {.launch = mode}).time;
        CHECK_MESSAGE(time >= before, op.description());
        before = time;
      }
      const duration hot = *predict(op, target, {launch_mode::eager, cache_state::hot}).time;
      CHECK_MESSAGE(hot <= before * 1.0001, op.description());
    }
  }
}

TEST_CASE("predicting allocates nothing") {
  const profile borrower = profile_of(device_named("h200-sxm"));
  const conv<bf16> filter{.batch = 8, .c_in = 64, .c_out = 96, .input = {28, 30}, .kernel = 3};
  const long before = allocations;
  const prediction product = predict(gemm<bf16>{.m = 130, .n = 170, .k = 530}, borrower);
  const prediction gradients = predict(backward(filter), borrower);
  CHECK(allocations == before);
  CHECK((product.time && gradients.time));
  CHECK(constant_names(kernel_group::gemm, borrower.device).front() == "fixed_us");
  CHECK(allocations > before);  // The counter works.
}

TEST_CASE("constants are named apart, say what they mean, and start within positive limits") {
  for (const device& target : {device_named("t4"), device{.vendor = vendor::cpu}}) {
    for (unsigned char index = 0; name_of(kernel_group{index}) != nullptr; ++index) {
      const auto names = constant_names(kernel_group{index}, target);
      CHECK(names.front() == "fixed_us");
      CHECK(std::set(names.begin(), names.end()).size() == names.size());
      for (const latency_constant& constant : constants_of(kernel_group{index}, target)) {
        CAPTURE(std::string{constant.name});
        CHECK(constant.meaning != nullptr);
        CHECK(0 < constant.least);
        CHECK(constant.least < constant.start);
        CHECK(constant.start < constant.most);
      }
    }
  }
}

constexpr auto grown_formula = std::to_array<latency_constant>({
    {"fixed_us", 3, 1, 9, "As released"},
    {"slowdown", 2, 0.5, 4, "A later factor", 1},
    {"wait_us", 2, 0.5, 4, "A later term", 0},
});

TEST_CASE("a fit that predates a constant takes its neutral value") {
  const auto time = [](const kernel_fit& fit) {
    const detail::latency::fitted_values<grown_formula> c{fit.constants};
    return c["fixed_us"] * c["slowdown"] + c["wait_us"];
  };
  CHECK(time({.constants = {5}}) == 5);
  CHECK(time({.constants = {5, 3, 4}}) == 19);
}

TEST_CASE("a bad shape is refused as it is when counting") {
  OPCOST_CHECK_ERROR("m=-1", predict(gemm<f32>{.m = -1, .n = 2, .k = 3}, device_named("t4")));
}

}  // namespace
