#include <doctest/doctest.h>

#include <opcost/report/memory.hpp>

#include "support/errors.hpp"

using namespace opcost;

TEST_CASE("a list of operators in text gives its peak and its offsets") {
  const memory_list list = parse_memory_list(
      "# A feed-forward block\n"
      "x = input dims=8x16 dtype=bf16\n\n"
      "up = linear m=8 n=64 k=16 dtype=bf16 reads=x\n"
      "act=gelu dims=8x64 dtype=bf16 reads=up In-Place=yes  # No memory of its own.\n"
      "down = linear m=8 n=16 k=64 dtype=bf16 reads=act\n"
      "sum = add x=8x16 y=8x16 dtype=bf16 reads=down, x\n",
      "block.txt");
  const memory_plan<> plan = peak_memory(list.steps);
  CHECK(plan.peak == bytes{256 + 1024 + 256});
  CHECK(list.steps[4].reads == memory_step::sources{3, 0});
  CHECK(testing::contains(render_memory(list, plan, output_format::csv),
                          "\n2,act,gelu_8x64,0,256,1,3,true\n"));
  CHECK(testing::contains(render_memory(list, plan, output_format::json), "\"peak_step\": 3"));
}

TEST_CASE("a bad step of a list is refused with its line") {
  const auto after_input = [](const std::string& line) {
    return parse_memory_list("x = input dims=4 dtype=f32\n" + line, "list");
  };
  OPCOST_CHECK_ERROR("list:2: expected NAME =", after_input("relu dims=4 dtype=f32"));
  OPCOST_CHECK_ERROR("list:2: 'x' is the name of an earlier", after_input("x = relu dims=4"));
  OPCOST_CHECK_ERROR("list:2: 'z' names no earlier", after_input("y = relu dims=4 reads=x,z"));
  OPCOST_CHECK_ERROR("list:2: an input reads nothing", after_input("y = input reads=x"));
  OPCOST_CHECK_ERROR("list:2: gemm: missing", after_input("y = gemm m=1 reads=x"));
  OPCOST_CHECK_ERROR("list: there are no steps", parse_memory_list("# Nothing\n", "list"));
}

TEST_CASE("each layer's descriptor reads back from its own description, also backward") {
  for (const char* text :
       {("routed_experts tokens=9 hidden=64 width=32 experts=8 top_k=2 ep=2 local_rows=7 "
         "local_experts=3 weight_type=nvfp4 compute=nvfp4"),
        "gated_delta_rule batch=2 q_len=70 k_heads=2 v_heads=4 head_dim=8 chunk=64",
        "selective_scan batch=2 q_len=1 heads=4 head_dim=8 state_dim=16 final_state=true",
        "rotary_embedding batch=2 q_len=3 heads=5 head_dim=8 rotary_dim=4", "top_k dims=3x9 k=2",
        "group_norm dims=2x6x5 groups=3", "einsum equation=ij,jk->ik inputs=3x5,5x7"}) {
    const any_op forward = parse_op(text, dtype::bf16);
    for (const any_op& original : {forward, forward.backward()}) {
      CHECK(original.cost().traffic() > bytes{});
      CHECK(parse_op(original.description()).cost() == original.cost());
    }
  }
}
