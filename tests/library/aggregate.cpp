#include <doctest/doctest.h>

#include <opcost/ops.hpp>
#include <opcost/report/summary.hpp>
#include <opcost/workload/aggregate.hpp>

using namespace opcost;

namespace {

/// 1 FLOP and 1 byte a microsecond, in bf16 only.
estimates on_slow_device(const any_op& operation) {
  const device slow{.peaks = {.bf16 = flop_rate{1e6}}, .bandwidth = byte_rate{1e6}};
  return {roofline(operation, slow)};
}

std::vector<std::string> names_in(const std::vector<totals>& rows) {
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const totals& row : rows) names.push_back(row.name);
  return names;
}

}  // namespace

TEST_CASE("totals follow operators, shapes, modules and phases") {
  const gemm<bf16> cube{10, 10, 10};  // 2,000 FLOPs and 600 bytes.
  const fill<bf16> zeros{.dims = 50};
  const summary all = aggregate({{"net.a", cube, phase::forward, 2, 5_ms, "mm"},
                                 {"head", zeros, phase::forward, 1, 3_ms},
                                 {"net.b", cube, phase::backward, 3, 7_ms, "mm"}},
                                on_slow_device);
  CHECK(all.total.calls == 6);
  CHECK(all.total.matrix_flops == 10000_flops);
  CHECK(all.matrix_flops.at(phase::backward).at(dtype::bf16) == 6000_flops);
  CHECK(all.total.bound.whole()->us() == doctest::Approx(10100));
  // The fill took less time but lost more: 2.9 ms against 2.
  CHECK(names_in(all.by_op) == std::vector<std::string>{"fill", "mm"});
  CHECK(all.by_op[1].common_path == "net.b");
  CHECK(all.by_op[1].common_path_calls == 3);
  CHECK(all.by_shape[1].name == "mm gemm_10x10x10");
  CHECK(names_in(all.by_module) == std::vector<std::string>{"net", "net.a", "net.b", "head"});
  CHECK(all.by_module[0].work.flops == 10000_flops);
  CHECK(all.by_module[0].limited_by() == limit::compute);
}

TEST_CASE("a total with an unknown or inexact part says so") {
  const grouped_gemm<f32> experts{.groups = 8, .m = 6, .n = 1, .k = 1};
  const summary all =
      aggregate({{"net", gemm<bf16>{10, 10, 10}}, {"net", experts}}, on_slow_device);
  CHECK_FALSE(all.total.work.exact);
  CHECK(all.inexact == std::set<std::string>{"grouped_gemm"});
  CHECK_FALSE(all.total.bound.whole().has_value());
  const table modules = totals_table(all.by_module, "module");
  CHECK(modules.to_text().find(">2.00 ms") != std::string::npos);
  CHECK(modules.to_json().one_line().find(R"("bound_us": null)") != std::string::npos);
}
