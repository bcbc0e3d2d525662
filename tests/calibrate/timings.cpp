#include <doctest/doctest.h>

#include <opcost/calibrate/detail/sweep.hpp>
#include <opcost/import/timings.hpp>
#include <opcost/report/timings.hpp>
#include <string>

#include "made_up.hpp"
#include "support/errors.hpp"
#include "support/random_ops.hpp"

namespace {

using namespace opcost;

std::string op_in(const std::string& columns, const std::string& cells) {
  return parse_timings("device,time_us," + columns + "\nd,1," + cells).rows.at(0).op.description();
}

std::string text_of_op(const any_op& op) { return op.description(); }

TEST_CASE("the short columns give the operators that they describe") {
  const std::string product_columns = "dtype,batch,m,n,k,trans_a,trans_b,bias";
  CHECK(op_in(product_columns, "f32,1,3,5,7,0,1,none") ==
        text_of_op(gemm<>{3, 5, 7, false, true, dtype::f32}));
  CHECK(op_in(product_columns, "f32,2.0,3,5,7,1.0,0.0,none") ==
        text_of_op(bmm<>{.batch = 2, .m = 3, .n = 5, .k = 7, .trans_a = true, .a = dtype::f32}));
  CHECK(op_in(product_columns, "f32,1,3,5,7,0,0,matrix") ==
        text_of_op(addmm<>{.m = 3, .n = 5, .k = 7, .bias = {3, 5}, .a = dtype::f32}));
  CHECK(op_in(product_columns, "f32,1,3,5,7,0,0,vector") ==
        text_of_op(addmm<>{.m = 3, .n = 5, .k = 7, .bias = 5, .a = dtype::f32}));

  const conv<> filter{.batch = 2,
                      .c_in = 3,
                      .c_out = 4,
                      .input = {9, 11},
                      .kernel = {1, 5},
                      .stride = {2, 3},
                      .padding = {0, 2},
                      .type = dtype::f16};
  CHECK(op_in("dtype,pass,n,c_in,h,w,c_out,kh,kw,stride_h,stride_w,pad_h,pad_w,groups",
              "f16,backward_weight,2,3,9,11,4,1,5,2,3,0,2,1") ==
        text_of_op(conv_backward<>{filter, false, true}));
  CHECK(op_in("dtype,kv_dtype,phase,batch,q_heads,kv_heads,q_len,kv_len,head_dim,causal,window,kv_"
              "write",
              "f8e4m3,f8e4m3,decode,3,8,2,1,90,64,1,32,1") ==
        text_of_op(attention<>{.batch = 3,
                               .q_heads = 8,
                               .kv_heads = 2,
                               .q_len = 1,
                               .kv_len = 90,
                               .head_dim = 64,
                               .mask = attention_mask::causal_bottom_right,
                               .window = 32,
                               .kv_write = true,
                               .type = dtype::f8e4m3,
                               .out_type = dtype::bf16}));

  CHECK(op_in("dtype,op,rows,cols", "f32,div,3,5") ==
        text_of_op(elementwise<>{
            .function = pointwise::div, .x = {3, 5}, .y = {3, 5}, .type = dtype::f32}));
  CHECK(op_in("dtype,op,rows,cols", "f32,pow_scalar,3,5") ==
        text_of_op(elementwise<>{.function = pointwise::pow, .x = {3, 5}, .type = dtype::f32}));
  CHECK(op_in("dtype,op,rows,cols", "f32,layer_norm,3,5") ==
        text_of_op(layer_norm<>{.dims = {3, 5}, .type = dtype::f32}));
}

TEST_CASE("any descriptor field may be a column") {
  CHECK(op_in("dtype,m,n,k,b", "bf16,3,5,32,q4_0") ==
        text_of_op(gemm<>{.m = 3, .n = 5, .k = 32, .a = dtype::bf16, .b = dtype::q4_0}));
  CHECK(op_in("dtype,op,rows,width,indices", "f32,embedding,50,8,2x3") ==
        text_of_op(embedding<>{.rows = 50, .width = 8, .indices = {2, 3}, .type = dtype::f32}));
}

TEST_CASE("a custom format and the type of the arithmetic go through a table's cells") {
  const dtype own = dtype_of(dtype::awq, {.block = 64});
  const any_op op =
      gemm<>{.m = 3, .n = 5, .k = 64, .a = dtype::f32, .b = own, .compute = dtype::i8};
  CHECK(op_in("dtype,m,n,k,b,compute", "f32,3,5,64,awq:block=64,int8") == op.description());
  const any_op cached = attention<>{
      .batch = 1, .q_heads = 2, .q_len = 3, .head_dim = 64, .type = dtype::f16, .kv_type = own};
  for (const any_op& written : {op, cached}) {
    const settings cells = detail::fitting::cells_of_op(written);
    CHECK(detail::fitting::op_from_cells(cells).description() == written.description());
  }
}

TEST_CASE("a row's conditions are read, and are a hot cache on a GPU where absent") {
  const timing_table read = parse_timings(
      "device,source,launch,dtype,m,n,k,time_us,cache,threads,who\n"
      "My GPU,,eager,f32,1,2,3,4.5,,,me\n"
      "cpu,blas,none,f32,1,2,3,6,cold,8,you\n");
  CHECK(read.rows.at(0).device == "My GPU");
  CHECK(read.rows[0].launch == launch_mode::eager);
  CHECK(read.rows[0].cache == cache_state::hot);
  CHECK(read.rows[0].threads == 0);
  CHECK(read.rows[0].time.us() == doctest::Approx(4.5));
  CHECK(read.rows.at(1).cache == cache_state::cold);
  CHECK(read.rows[1].threads == 8);
  CHECK(read.notes == std::vector<std::string>{"timings: ignored columns: 'who'"});
}

TEST_CASE("tables as spreadsheets save them give the same row") {
  for (const char* text : {
           "Device;DType;M;N;K;Time (us)\r\nd;f32;4.096;2;3;1.234,5\r\n",
           "My timings\n\ndevice\tdtype\tm\tn\tk\ttime_us\n\t\t\nd\tfloat32\t4096.0\t2\t3\t1234.5",
           "sep=,\n\"device\", dtype,m,n,k,time_us,\n\"d\", f32, \"4,096\", 2,3, \"1,234.5\",\n",
           "# joined\nop,time_us\ndevice,dtype,k,n,m,time_us\nd,f32,3,2,4 096,1.2345e3\n",
           "# device,dtype,m,n,k,TimeUs\nd,f32,4096,2,3,1234.5\n",
           "#;device;dtype;m;n;k;transA;time (\u00b5s)\n1;d;f32;4096;2;3;0,0;1234,5\n",
           "\"\",device,dtype,m,n,k,c_in,time_us\n\"1\",d,f32,4096,2,3,NA,1234.5\n",
           "```\n|device|dtype|m|n|k|time_us|\n|:-|-|-|-|-|-:|\n|d|f32|4096|2|3|1234.5|\n```\n",
       }) {
    CAPTURE(std::string{text});
    const timing_table read = parse_timings(text);
    REQUIRE(read.rows.size() == 1);
    CHECK(read.rows[0].op.label() == "gemm_4096x2x3");
    CHECK(read.rows[0].time.us() == doctest::Approx(1234.5));
  }
}

TEST_CASE("a spreadsheet's numbers are read in the columns of limits and of shapes too") {
  const timing_table read = parse_timings(
      "device;dtype;op;dims;time_us;device_f32;device_bf16;device_mem_bytes;device_compute_"
      "capability\n"
      "d;f32;copy;4.000;2,5;1,268E+11;2.5e11;25.273.536.512;9\n");
  CHECK(read.rows.at(0).op.cost().read == bytes{4 * 4000});
  CHECK(read.devices.at(0).peaks.f32->per_second == 1.268e11);
  CHECK(read.devices[0].peaks.bf16->per_second == 2.5e11);
  CHECK(*read.devices[0].memory == bytes{25'273'536'512});
  CHECK(read.devices[0].compute_capability == "9.0");

  CHECK(op_in("dtype,op,dims", "f32,copy,\"56,28\"") == op_in("dtype,op,dims", "f32,copy,56x28"));
  OPCOST_CHECK_ERROR("dims: '1,536' could be one number or several",
                     op_in("dtype,op,dims", "f32,copy,\"1,536\""));
  OPCOST_CHECK_ERROR("dims: '512,0' could be one number or several",
                     parse_timings("device;dtype;op;dims;time_us\nd;f32;copy;512,0;2,5\n"));
}

TEST_CASE("rows that are skipped, and limits that disagree, get a note") {
  const std::string header = "device,launch,dtype,m,n,k,time_us,device_f32\n";
  timing_table read = parse_timings(header +
                                    "d,none,f32,1,2,3,4,1e9\n# a remark\n"
                                    "#2,none,f32,1,2,3,4,1e9\nd,none,f32,1,2,3,4,2e9\n");
  read.append(parse_timings(header + "d,none,f32,1,2,3,4,3e9\n"));
  CHECK(read.rows.size() == 3);
  REQUIRE(read.devices.size() == 1);
  CHECK(read.devices[0].peaks.f32->per_second == 1e9);
  CHECK(read.notes ==
        std::vector<std::string>{"timings: rows skipped as they start with #: 1",
                                 "timings: rows state different limits for 'd'; the first are used",
                                 "the tables state different limits for 'd'; the first are used"});
}

TEST_CASE("a bad table is refused with its line and column") {
  const auto second_row = [](const std::string& cells) {
    return parse_timings("device,dtype,m,n,k,time_us\nd,f32,1,2,3,4\n" + cells, "t.csv");
  };
  OPCOST_CHECK_ERROR("t.csv, line 3: time_us: must be above zero", second_row("d,f32,1,2,3,-4"));
  OPCOST_CHECK_ERROR("line 3: no value for time_us", second_row("d,f32,1,2"));
  OPCOST_CHECK_ERROR("line 3: gemm: n: '2.5'", second_row("d,f32,1,2.5,3,4"));
  OPCOST_CHECK_ERROR("line 3: gemm: dtype: 'f33'", second_row("d,f33,1,2,3,4"));
  OPCOST_CHECK_ERROR("line 3: gemm: missing k", second_row("d,f32,1,2,,4"));
  OPCOST_CHECK_ERROR("more cells", second_row("d,f32,1,2,3,4,5"));
  OPCOST_CHECK_ERROR("never closed", second_row("\"d,f32,1,2,3,4"));
  OPCOST_CHECK_ERROR("thousands or a fraction", second_row("d,f32,1,2,3,\"1,234\""));
  OPCOST_CHECK_ERROR("time_us: '1e-320' is not from", second_row("d,f32,1,2,3,1e-320"));
  std::string many;
  for (int i = 0; i < 1000; ++i) many += std::to_string(i) + ",f32,1,2,3,4\n";
  OPCOST_CHECK_ERROR("line 1002: a table has at most 1000 devices", second_row(many));
  OPCOST_CHECK_ERROR("needs a column device", parse_timings("m,n,time_us\n1,2,3\n"));
  OPCOST_CHECK_ERROR("appears twice", parse_timings("m,m,time_us\n"));
  OPCOST_CHECK_ERROR("no rows", parse_timings("device,m,time_us\n"));
  OPCOST_CHECK_ERROR("not a timing table", parse_timings("device,m,time_ms\nd,1,2\n"));
}

TEST_CASE("a written table reads back as it was") {
  timing_table written{.devices = {testing::made_up_cpu}};
  const auto add = [&written](const any_op& op) {
    written.rows.push_back(testing::made_up_row(op));
  };
  const auto sweep = detail::sweeping::calibration_sweep(testing::made_up_cpu);
  for (std::size_t i = 0; i < sweep.size(); i += 4) add(sweep[i].op);
  testing::random_ops draw{3};
  for (int i = 0; i < 12; ++i) {
    for (const any_op& op : {any_op{draw.any_conv()},
                             {draw.any_attention()},
                             {draw.any_pool()},
                             {draw.any_reduction()},
                             {draw.any_elementwise(pointwise::mul)}}) {
      add(op);
      add(op.backward().steps().front());
    }
    add(draw.any_product());
  }
  add(copy<f32>{.dims = {3, 5}, .source = shape{3, 1}});
  for (const bool channels_last : {false, true}) {
    const conv<f16> op{.batch = 1,
                       .c_in = 2,
                       .c_out = 3,
                       .input = {5, 6},
                       .kernel = 3,
                       .channels_last = channels_last};
    add(op);
    add(conv_backward<f16>{op, true, false});
  }
  written.rows[0].device = "=cmd(\"a, b\")";
  written.rows[1].launch = launch_mode::none;

  const std::string text = timings_csv(written);
  CHECK(text.starts_with("device,source,launch,dtype,"));
  CHECK(testing::contains(text, "\n\"'=cmd("));
  const timing_table read = parse_timings(text);
  REQUIRE(read.rows.size() == written.rows.size());
  for (std::size_t i = 0; i < read.rows.size(); ++i) {
    const timing_row& before = written.rows[i];
    const timing_row& after = read.rows[i];
    CHECK(after.op.description() == before.op.description());
    CHECK(after.time / before.time == doctest::Approx(1).epsilon(1e-6));
    CHECK((after.device == before.device && after.source == before.source &&
           after.launch == before.launch && after.cache == before.cache && after.threads == 1));
  }
  CHECK(read.devices == written.devices);
  CHECK(read.notes.empty());
}

TEST_CASE("a table of plain products is written in the short columns") {
  const timing_table written{{{.device = "t4",
                               .source = "mine",
                               .op = gemm<>{.m = 3, .n = 5, .k = 7, .a = dtype::f16},
                               .time = 12_us}}};
  CHECK(timings_csv(written) ==
        "device,source,launch,dtype,batch,m,n,k,trans_a,trans_b,bias,time_us,cache\n"
        "t4,mine,stream,f16,1,3,5,7,0,0,none,12,hot\n");
}

}  // namespace
