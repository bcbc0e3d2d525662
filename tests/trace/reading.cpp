#include <doctest/doctest.h>
#include <zlib.h>

#include <random>
#include <string>
#include <utility>

#include "support/errors.hpp"
#include "trace/trace_builder.hpp"

namespace opcost::testing {
namespace {

namespace kineto = detail::kineto;

std::string gzipped(std::string text) {
  z_stream stream{};
  REQUIRE(deflateInit2(&stream, 6, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY) == Z_OK);
  std::string out(text.size() + 100, '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  REQUIRE(deflate(&stream, Z_FINISH) == Z_STREAM_END);
  out.resize(stream.total_out);
  deflateEnd(&stream);
  return out;
}

/// Each has 2 * 3 * 5 * 7 = 210 FLOPs and a kernel of 4 us.
trace_builder small_products(int how_many) {
  trace_builder trace;
  for (int i = 0; i < how_many; ++i)
    trace.gpu_op("aten::mm", 20 * i, mm_args(3, 5, 7), 20 * i + 5, 4);
  return trace;
}

kineto::trace_events events_in(const std::string& text, std::size_t batch_bytes) {
  kineto::byte_stream input{text, "trace"};
  return kineto::trace_reader{input, batch_bytes}.read();
}

std::string nested_lists(std::size_t depth) {
  return "\"deep\": " + std::string(depth, '[') + std::string(depth, ']');
}

TEST_CASE("times keep every nanosecond, in any spelling") {
  CHECK(kineto::parse_time("1767189312000000.001") == 1767189312000000001);
  CHECK(kineto::parse_time("6520488662794.74") == 6520488662794740);
  CHECK(kineto::parse_time("12") == 12000);
  CHECK(kineto::parse_time("1.5e3") == 1500000);
  CHECK(kineto::parse_time("0.0019999") == 2);
  CHECK(kineto::parse_time("-2.5") == -2500);
  for (const char* bad : {"", "null", "nan", "1e300", "12x", "99999999999999999999"})
    CHECK(!kineto::parse_time(bad));
}

TEST_CASE("the spellings of 2021 are read, with children before parents and keys in any order") {
  const trace_summary trace = parse_trace(R"({"traceEvents": [
    {"args": {"correlation": 5, "device": 0}, "dur": 9, "ts": 1610366728298146, "tid": "stream 7",
     "pid": 0, "name": "volta_sgemm", "cat": "Kernel", "ph": "X"},
    {"ph": "X", "cat": "Runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": 3004819264,
     "ts": 1610366728298102, "dur": 1, "args": {"correlation": 5}},
    {"ph": "X", "cat": "Operator", "name": "aten::mm", "pid": 1, "tid": "3004819264",
     "ts": 1610366728298101, "dur": 5, "args": {"Input dims": [[3, 7], [7, 5]], "Input type": []}},
    {"ph": "X", "cat": "Operator", "name": "aten::mm", "pid": 1, "tid": "3004819264",
     "ts": 1610366728298100, "dur": 7, "args": {"Input dims": [[3, 7], [7, 5]], "Input type": []}},
    {"ph": "X", "cat": "Operator", "name": "ProfilerStep#1", "pid": 1, "tid": "3004819264",
     "ts": 1610366728298000, "dur": 200},
    {"ph": "i", "name": "Record Window End", "pid": "", "tid": "", "ts": 1610366728299000}],
    "deviceProperties": [{"id": 1, "name": "other"}, {"id": 0, "name": "Tesla V100-SXM2-16GB"}]})");
  CHECK(trace.figures.steps == 1);
  CHECK(trace.figures.costed.time.us() == close_to(9));
  CHECK(matrix_flops_of(trace, phase::forward, dtype::f32) == 210);
  CHECK(!trace.exact);  // The type is assumed.
  CHECK(trace.ranks[0].target.value().id == "v100-sxm2");
}

TEST_CASE("the result does not depend on where batches end") {
  trace_builder trace = small_products(12);
  trace.op("looks like },{ a boundary", 500, 1, R"("list": [{"a": 1}, {"b": "},{"}, {}])");
  trace.op("say \"hi\"", 510, 1);
  trace.gpu_op("aten::mm", 600, mm_args(3, 5, 7), 605, 4);
  std::string text = trace.text();
  text.insert(text.size() - 1,
              R"(, "more": [{"ph": "X", "cat": "kernel", "ts": 1, "dur": 1}, {}, {}])");
  for (std::size_t batch = 1; batch < 2 * text.size(); batch += 1 + batch / 8) {
    CAPTURE(batch);
    const kineto::trace_events read = events_in(text, batch);
    CHECK(read.events == 41);
    CHECK(read.operators.size() == 15);
    CHECK(read.calls.size() == 3);
    CHECK(read.gpu.size() == 13);
    CHECK(read.mended == 1);
    CHECK(!read.cut_at);
  }
}

TEST_CASE("gzip is told by its content, and may have several members or padding") {
  const std::string text = small_products(3).text();
  for (const std::string& file :
       {gzipped(text), gzipped(text.substr(0, 300)) + gzipped(text.substr(300)),
        gzipped(text) + std::string(9, '\0'), "\xEF\xBB\xBF \r\n" + text}) {
    const trace_summary trace = parse_trace(file);
    CHECK(matrix_flops_of(trace, phase::forward) == 630);
    CHECK(trace.exact);
  }
  std::string damaged = gzipped(text);
  damaged[damaged.size() - 6] ^= 1;  // The checksum.
  OPCOST_CHECK_ERROR("the gzip data is damaged", parse_trace(damaged));
}

TEST_CASE("UTF-16 is read in either byte order, with or without a mark, gzipped or not") {
  const std::string text = small_products(3).gpu_op("@", 100, "", 105, 3).text();
  for (const bool big_endian : {false, true}) {
    const auto encoded = [&](const std::u16string& units) {
      std::string raw;
      for (const char16_t unit : units) {
        raw += static_cast<char>(big_endian ? unit >> 8 : unit & 0xFF);
        raw += static_cast<char>(big_endian ? unit & 0xFF : unit >> 8);
      }
      return raw;
    };
    std::u16string units{text.begin(), text.end()};
    const std::size_t label = units.find(u'@');
    units.replace(label, 1, u"é€\U0001F600");
    const std::string plain = encoded(units);
    const std::string marked = encoded(u'\uFEFF' + units);
    for (const std::string& file : {plain, marked, gzipped(plain), gzipped(marked)}) {
      const trace_summary trace = parse_trace(file);
      CHECK(matrix_flops_of(trace, phase::forward) == 630);
      CHECK(trace.uncosted.at(0).op == "é€\U0001F600");
      CHECK(trace.warnings.empty());
    }
    for (const std::size_t batch : {1U, 3U, 101U}) CHECK(events_in(plain, batch).events == 12);
    for (std::size_t size = 2 * label; size < 2 * label + 8; ++size)
      CHECK(parse_trace(plain.substr(0, size)).ranks[0].truncated);
    units[label + 3] = u'x';
    OPCOST_CHECK_ERROR(fmt::format("broken UTF-16 at byte {}", 2 * label + 4),
                       parse_trace(encoded(units)));
  }
}

TEST_CASE("a title or a log around the trace changes nothing") {
  const std::string text = small_products(3).text();
  for (const std::string& file :
       {"Run 7\r\n\r\n" + text, "[rank0]: saving\n{'loss': 2.5}\n" + text + "\ndone\n",
        "{\"level\": \"info\"}\n" + text, "```json\n" + text + "\n```\x1A"}) {
    const trace_summary trace = parse_trace(file);
    CHECK(matrix_flops_of(trace, phase::forward) == 630);
    CHECK(trace.exact);
  }
}

TEST_CASE("keys may have any letter case, and whole numbers any spelling") {
  const trace_summary trace = parse_trace(R"({"DeviceProperties": [{"ID": 0.0, "Name": "Tesla T4",
    "NUMSMS": 4e1}], "DISTRIBUTEDINFO": {"Rank": 1e1}, "TRACEEVENTS": [
    {"PH": "x", "Cat": "CPU_OP", "Name": "aten::mm", "PID": 1, "TID": 20, "TS": 0, "Dur": 5,
     "Args": {"input dims": [[3.0, 7], [7, 0.5e1]], "INPUT TYPE": ["float", "float"]}},
    {"ph": "X", "cat": "CUDA_Runtime", "name": "cudaLaunchKernel", "pid": 1.0, "tid": 2e1, "ts": 1,
     "dur": 1, "args": {"correlation": 4e3}},
    {"ph": "X", "cat": "kernel", "name": "k", "ts": 6, "dur": 9, "args": {"correlation": 4000.0}}]})");
  CHECK(trace.figures.costed.time.us() == close_to(9));
  CHECK(matrix_flops_of(trace, phase::forward, dtype::f32) == 210);
  CHECK(trace.ranks[0].rank == 10);
  CHECK(trace.ranks[0].target.value().id == "t4");
  CHECK(trace.exact);
}

TEST_CASE("a trace cut at any byte gives exactly the events before the cut") {
  const trace_builder trace = small_products(2);
  const std::string text = trace.text();
  for (std::size_t size = 1; size < text.size(); ++size) {
    CAPTURE(size);
    const std::string part = text.substr(0, size);
    const auto whole =
        std::count_if(trace.events.begin(), trace.events.end(),
                      [&](const std::string& event) { return contains(part, event); });
    if (whole == 0) {
      OPCOST_CHECK_ERROR("ends before any operator or kernel", events_in(part, 256));
      continue;
    }
    const kineto::trace_events read = events_in(part, 256);
    CHECK(read.events == whole);
    CHECK(read.cut_at == size);
  }
}

TEST_CASE("a cut gives a warning and an inexact result") {
  const std::string text = small_products(400).text();
  const std::string packed = gzipped(text);
  const std::string half = text.substr(0, text.size() / 2);
  for (const std::string& file :
       {half, half + std::string(4096, '\0'), packed.substr(0, packed.size() / 2)}) {
    const trace_summary trace = parse_trace(file);
    CHECK(any_has(trace.warnings, "truncated at byte"));
    CHECK(!trace.exact);
    CHECK(trace.figures.lower_bound);
    CHECK(trace.figures.kernels.calls > 100);
    CHECK(trace.figures.kernels.calls < 300);
  }
}

TEST_CASE("host times do not stand in for kernels that a cut took") {
  trace_builder cut;
  const std::string text = cut.op("aten::mm", 0, 10, mm_args(3, 5, 7)).text();
  const trace_summary trace = parse_trace(text.substr(0, text.rfind(']')));
  CHECK(matrix_flops_of(trace, phase::forward) == 210);
  CHECK(!trace.work.total.time.any_known);
  CHECK(!trace.figures.mfu());
}

TEST_CASE("a label that PyTorch did not escape is recovered as it was typed") {
  for (const std::string label :
       {R"(say "hi")", R"(5" disk)", R"(")", R"({"a": "b", "c": {"d": "e"}, "f": 1})",
        R"("a", "b")", R"(x "}" y)", R"(x "{" y)", R"(C:\Users\new)", R"(C:\dir\)", "two\nlines",
        R"(\ud800)"}) {
    CAPTURE(label);
    trace_builder builder = small_products(2);
    builder.gpu_op(label, 100, "", 105, 3).gpu_op("aten::mm", 200, mm_args(3, 5, 7), 205, 4);
    const trace_summary trace = builder.read();
    CHECK(matrix_flops_of(trace, phase::forward) == 630);
    CHECK(trace.uncosted.at(0).op == label);
    const std::size_t at = builder.text().find(builder.events[6]);
    CHECK(any_has(trace.warnings, "at byte " + std::to_string(at)));
  }
}

TEST_CASE("valid escapes are decoded, and stray bytes are shown as text") {
  const auto name_read = [](const std::string& written) {
    return trace_builder{}.gpu_op(written, 0, "", 5, 3).read().uncosted.at(0).op;
  };
  CHECK(name_read(R"(a\"b\\c\u00e9\ud83d\ude00)") == "a\"b\\c\xC3\xA9\xF0\x9F\x98\x80");
  CHECK(name_read("a\xFF") == "a\\xff");
}

TEST_CASE("faults in arguments that are not used are passed over") {
  for (const char* args : {R"("stack": "f("x"): 1", "b": 2)", R"("loss": NaN)",
                           R"("group": , "b": 2)", R"("a": [1, 2,],)"}) {
    CAPTURE(args);
    trace_builder trace;
    trace.gpu_op("aten::mm", 0, mm_args(3, 5, 7) + ", " + args, 5, 4);
    CHECK(matrix_flops_of(trace.read(), phase::forward) == 210);
  }
}

TEST_CASE("damage that cannot be repaired is named with its byte offset") {
  const std::string text = small_products(3).text();
  const std::size_t colon = text.find("\"dur\":", 700) + 5;
  OPCOST_CHECK_ERROR(fmt::format("trace:{}: at byte {}, a colon is missing",
                                 1 + std::count(text.data(), &text[colon], '\n'), colon),
                     parse_trace(std::string{text}.replace(colon, 1, ";")));
  const std::size_t comma = text.find("},\n{", 700) + 1;
  OPCOST_CHECK_ERROR(fmt::format("at byte {}, a comma between events", comma + 1),
                     parse_trace(std::string{text}.erase(comma, 1)));
  OPCOST_CHECK_ERROR(fmt::format("at byte {}, more text follows", text.size()),
                     parse_trace(text + text));
}

TEST_CASE("an event without a usable time is left out, with a warning") {
  trace_builder builder = small_products(1);
  const trace_summary trace = builder.kernel("backwards", 10, -5).kernel("far", 1e300, 1).read();
  CHECK(trace.figures.kernels.calls == 1);
  CHECK(any_has(trace.warnings, "2 event(s) without a valid ts and dur"));
  CHECK(!trace.exact);
}

TEST_CASE("what is not a trace is refused") {
  OPCOST_CHECK_ERROR("the file is empty", parse_trace(""));
  OPCOST_CHECK_ERROR("the file is empty", parse_trace(gzipped(" \n")));
  OPCOST_CHECK_ERROR("not a PyTorch trace: it is neither JSON", parse_trace("name,time\n"));
  OPCOST_CHECK_ERROR("it has no traceEvents", parse_trace(R"({"hidden_size": 64})"));
  OPCOST_CHECK_ERROR("does not hold events", parse_trace(R"({"traceEvents": [1, 2]})"));
  OPCOST_CHECK_ERROR("limit of 1 MiB for a title", parse_trace(std::string(3U << 20U, 'x')));
  OPCOST_CHECK_ERROR("trace:2: at byte 6, the trace must start a line",
                     parse_trace("title\nlog: {\"traceEvents\": []}"));
  OPCOST_CHECK_ERROR("none of its events", parse_trace(R"({"traceEvents": [{"ph": "M"}]})"));
}

TEST_CASE("the limits of nesting and size hold wherever the event stands") {
  const auto read_with = [](const std::string& args) {
    trace_builder trace;
    return trace.op("first", 0, 1, args).gpu_op("aten::mm", 10, mm_args(3, 5, 7), 15, 4).read();
  };
  CHECK(read_with(nested_lists(62)).exact);  // The event and its args are two more.
  OPCOST_CHECK_ERROR("limit of 64 levels", read_with(nested_lists(63)));
  OPCOST_CHECK_ERROR("limit of 64 levels", parse_trace("{\"a\": " + std::string(1'000'000, '[')));
  CHECK(read_with("\"text\": \"" + std::string(300'000, 'x') + '"').exact);
  OPCOST_CHECK_ERROR("limit of 16 MiB",
                     read_with("\"text\": \"" + std::string(16U << 20U, 'x') + '"'));
}

TEST_CASE("a mutated trace gives a result or an error, and no kernel is made up") {
  const std::string text = small_products(4).step(1, 0, 90).in_module("Linear_0", 0, 30).text();
  const std::string letters{"\"\\{}[],:-9e. \0\xFF", 15};
  std::mt19937 random{7};
  int results = 0;
  for (int round = 0; round < 600; ++round) {
    std::string changed = text;
    for (int edit = 0; edit <= round % 3; ++edit) {
      const std::size_t at = random() % changed.size();
      const std::size_t removed = random() % 3;
      changed.replace(at, removed, 1, letters[random() % letters.size()]);
    }
    try {
      CHECK(parse_trace(changed).figures.kernels.calls <= 4);
      ++results;
    } catch (const error& problem) {
      CHECK(std::string{problem.what()}.starts_with("trace:"));
    }
  }
  CHECK(results > 60);
  CHECK(results < 540);
}

}  // namespace
}  // namespace opcost::testing
