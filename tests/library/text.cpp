#include <doctest/doctest.h>

#include <filesystem>
#include <opcost/import/detail/json_input.hpp>
#include <opcost/import/text_file.hpp>
#include <opcost/report/output_file.hpp>
#include <opcost/report/table.hpp>

#include "support/errors.hpp"
#include "support/scratch_folder.hpp"

using namespace opcost;
using namespace std::string_literals;

TEST_CASE("numbers are shown with three digits and a unit") {
  CHECK(readable(flops{1099511627776}) == "1.10 TFLOP");
  CHECK(readable(duration::from_us(938.4)) == "938 us");
  CHECK(readable(duration::from_us(999.7)) == "1.00 ms");
  CHECK(readable(12_B) == "12 B");
  CHECK(readable(byte_rate{3.35e12}) == "3.35 TB/s");
  CHECK(readable_capacity(50_MiB) == "50.0 MiB");
}

TEST_CASE("JSON holds counts in full, times in microseconds and null for the unknown") {
  const json value =
      json::object().set("n", count::from_halves(1, 1)).set("t", 3_ms).set("x", maybe<bytes>{});
  CHECK(value.one_line() == R"({"n": 18446744073709551617, "t": 3000, "x": null})");
  CHECK(json(HUGE_VAL).one_line() == "null");
}

TEST_CASE("a user's text stays text in every format") {
  table names{{{"name", "name", align::left}, {"size", "size"}}};
  names.add_row({"=cmd,\"x\"", -1});
  names.add_row({"\x1b[2J\né\xff", 22});
  CHECK(names.to_csv() == "name,size\n\"'=cmd,\"\"x\"\"\",-1\n\\x1b[2J\\x0aé\\xff,22\n");
  CHECK(names.to_text() ==
        "name              size\n=cmd,\"x\"            -1\n\\x1b[2J\\x0aé\\xff    22\n");
  CHECK(names.row_json(1).one_line() == R"({"name": "\u001b[2J\u000aé\\xff", "size": 22})");
}

TEST_CASE("only what Unicode calls UTF-8 passes as text, and no control does") {
  // The limits of the well-formed sequences in the Unicode Standard, table 3-7.
  for (const char* valid : {"\xC2\xA0", "\xE0\xA0\x80", "\xED\x9F\xBF", "\xEE\x80\x80",
                            "\xF0\x90\x80\x80", "\xF4\x8F\xBF\xBF"})
    CHECK(terminal_text(valid) == valid);
  CHECK(terminal_text("\xC0\xAF\xE0\x9F\xBF") == R"(\xc0\xaf\xe0\x9f\xbf)");
  CHECK(terminal_text("\xED\xA0\x80") == R"(\xed\xa0\x80)");
  CHECK(terminal_text("\xF4\x90\x80\x80") == R"(\xf4\x90\x80\x80)");
  CHECK(terminal_text("\xE2\x82x\xE2\x82") == R"(\xe2\x82x\xe2\x82)");
  const std::string controls = "\xC2\x9B\xE2\x80\xAE\xE2\x80\xAC\0"s;
  CHECK(terminal_text(controls) == R"(\xc2\x9b\xe2\x80\xae\xe2\x80\xac\x00)");
  CHECK(json_string(controls + "\"\\") == R"("\u009b\u202e\u202c\u0000\"\\")");
}

TEST_CASE("one entry gives a column in every format, also to a table without rows") {
  const auto row_of = [](int side) -> table_row {
    return {{"side", "", side}, {"", "is", "square", align::left}, {"area", "size", side * side}};
  };
  const table squares = table_of(std::vector{3, 12}, row_of);
  CHECK(squares.to_csv() == "side,area\n3,9\n12,144\n");
  CHECK(squares.to_text() == "is      size\nsquare     9\nsquare   144\n");
  CHECK(squares.to_json().one_line() == R"([{"side": 3, "area": 9}, {"side": 12, "area": 144}])");
  CHECK(table_of(std::vector<int>{}, row_of).to_csv() == "side,area\n");
}

TEST_CASE("text is decoded from what Windows writes") {
  CHECK(decode_text("\xEF\xBB\xBFx\r\ny\rz\r\r\n", "f") == "x\ny\nz\n");
  CHECK(decode_text("\xFF\xFEx\0\xE9\0\r\0\n\0\x3D\xD8\x00\xDE"s, "f") == "xé\n\xF0\x9F\x98\x80");
  CHECK(decode_text("x\r\r\ry\r", "f") == "x\n\n\ny\n");
  OPCOST_CHECK_ERROR("f: the text is UTF-32", decode_text("\xFF\xFE\0\0x\0\0\0"s, "f"));
  OPCOST_CHECK_ERROR("f: broken UTF-16 at byte 2", decode_text("x\0\x3D\xD8y\0"s, "f"));
  OPCOST_CHECK_ERROR("f: broken UTF-16 at byte 2", decode_text("x\0\x00\xDE"s, "f"));
  CHECK(decode_text("\0x\0y"s, "f") == "xy");
  OPCOST_CHECK_ERROR("f: broken UTF-16", decode_text("\xFF\xFE\x3D\xD8"s, "f"));
  OPCOST_CHECK_ERROR("f: not a text file", decode_text("PK\3\4\0\0"s, "f"));
}

TEST_CASE("JSON may follow a title, and a fault in it names its line") {
  detail::json_input input;
  CHECK(detail::json_text(input.parse("Run 7\n[info] saved\n {\"a\": 1}", "f")["a"]) == "1");
  CHECK(input.parse("[1,\n{\"a\": 1}]", "f").is_array());
  OPCOST_CHECK_ERROR("f: not valid JSON: nothing follows a comma on line 3",
                     input.parse("title\n{\n\"a\": 1,\n}", "f"));
  OPCOST_CHECK_ERROR("more text follows its end on line 2", input.parse("{}\n{}", "f"));
  OPCOST_CHECK_ERROR("not valid JSON", input.parse("\"a\":\n{\"b\": 1}", "f"));
}

TEST_CASE("a file is replaced whole, through a link, and failures name the cause") {
  const testing::scratch_folder folder;
  write_file(folder / "a", "old");
  std::filesystem::create_symlink(folder / "a", folder / "link");
  write_file(folder / "link", "new");
  CHECK(read_text_file(folder / "a") == "new");
  CHECK(std::filesystem::is_symlink(folder / "link"));
  OPCOST_CHECK_ERROR("No such file", write_file(folder / "missing/a", ""));
  OPCOST_CHECK_ERROR("Is a directory", read_text_file(folder / ""));
  OPCOST_CHECK_ERROR("larger than the limit", read_text_file(folder / "a", 2));
  CHECK_THROWS_AS(write_file("/dev/full", "x"), system_failure);
}
