#include <doctest/doctest.h>

#include <opcost/device/board.hpp>
#include <string>

#include "support/errors.hpp"

using namespace opcost;

namespace {

std::string id_of_board(const board& reported) {
  const board_match found = match_board(reported);
  return found.limits ? found.limits->id.c_str() : "none";
}

bool board_note_has(const board& reported, const char* part) {
  return std::string{match_board(reported).note.c_str()}.find(part) != std::string::npos;
}

}  // namespace

static_assert(match_board({"MI300X VF"}).limits->id == "mi300x");

TEST_CASE("every listed board is itself without a note, and among the candidates without a name") {
  for (const device& listed : datasheets) {
    INFO(std::string{listed.id.c_str()});
    board reported{"", listed.sm_count, listed.memory, listed.compute_capability};
    bool is_candidate = false;
    for (const device* one : match_board(reported).candidates) is_candidate |= one == &listed;
    CHECK(is_candidate == listed.sm_count.has_value());
    detail::for_each_driver_name(listed, [&](const char* name) {
      reported.name = name;
      CHECK(*match_board(reported).limits == listed);
      CHECK(match_board(reported).note.empty());
    });
  }
}

TEST_CASE("a board is recognised under the names that drivers give, with what was assumed") {
  const struct {
    board reported;
    const char* id;
  } cases[] = {
      {{"AMD Instinct MI300X VF", 304, 196048_MiB, "9.4"}, "mi300x"},
      {{"NVIDIA A100-PG509-200", 108, 40536_MiB, "8.0"}, "a100-sxm-40gb"},
      {{"NVIDIA PG509-210"}, "a100-sxm-80gb"},
      {{"Tesla V100-DGXS-32GB", 80, 32505_MiB, "7.0"}, "v100-sxm2"},
      {{"NVIDIA A800-SXM4-80GB", 108}, "a100-sxm-80gb"},
      {{"NVIDIA A800 80GB PCIe LC"}, "a100-pcie-80gb"},
      {{"NVIDIA A800 40GB Active"}, "a100-pcie-40gb"},
      {{"NVIDIA H800 PCIe", 114}, "h100-pcie"},
      {{"NVIDIA H100", 114}, "h100-pcie"},
      {{"NVIDIA H100", 132, 81080_MiB}, "h100-sxm"},
      {{"H100-SXM5-80GB"}, "h100-sxm"},
      {{"H200"}, "h200-sxm"},
      {{"NVIDIA A10-24Q", 72}, "a10"},
      {{"AMD Instinct MI250X / MI250", 110}, "mi250x"},
      {{"AMD Instinct MI250X/MI250", 104}, "mi250"},
      {{"", 304, 196592_MiB, "9.4"}, "mi300x"},
      {{"AMD Radeon Graphics", 304, 262128_MiB, "9.4"}, "mi325x"},
      {{"NVIDIA Graphics Device", 148, 182632_MiB, "10.0"}, "b200-sxm"},
  };
  for (const auto& [reported, id] : cases) {
    CHECK(id_of_board(reported) == id);
    CHECK(board_note_has(reported, (std::string{"is taken for "} + id).c_str()));
  }
  CHECK(board_note_has({"NVIDIA A800-SXM4-80GB"}, "slower links"));
  CHECK(match_board({"NVIDIA A800-SXM4-80GB"}).limits->links.bandwidth->giga() == 200);
}

TEST_CASE("a board that is sold in two sizes has its own") {
  CHECK(*match_board({"Tesla V100-DGXS-32GB"}).limits->memory == 32_GiB);
  CHECK(*match_board({"Tesla V100-SXM2-32GB"}).limits->memory == 32_GiB);
  CHECK(*match_board({"NVIDIA GH200 480GB"}).limits->memory == 96_GiB);
  CHECK(board_note_has({"NVIDIA GeForce RTX 4090", 128, 48_GiB}, "although that has 24 GiB"));
}

TEST_CASE("a listed chip with another memory has its peaks, but no bandwidth") {
  const struct {
    board reported;
    double f16_tera;
  } cases[] = {{{"NVIDIA H100", 132, 64900_MiB, "9.0"}, 989.4},
               {{"NVIDIA H100", 132, 95330_MiB, "9.0"}, 989.4},
               {{"NVIDIA H100 96GB HBM3", 132}, 989.4},
               {{"NVIDIA H20-3e", 78}, 148},
               {{"Tesla P100-PCIE-12GB", 56}, 18.7}};
  for (const auto& [reported, f16_tera] : cases) {
    const device limits = *match_board(reported).limits;
    CHECK(limits.peaks.f16->tera() == doctest::Approx(f16_tera));
    CHECK_FALSE(limits.bandwidth.has_value());
    CHECK(find_device(limits.id.c_str()) == nullptr);
    CHECK(board_note_has(reported, "bandwidth is unknown"));
  }
}

TEST_CASE("a part of a GPU, or another chip under a like name, does not pass for the whole card") {
  const board cases[] = {{"NVIDIA A100-SXM4-40GB MIG 4g.20gb", 56, 20096_MiB, "8.0"},
                         {"NVIDIA H100 80GB HBM3 MIG 7g.80gb"},
                         {"NVIDIA H100 80GB HBM3", 60},
                         {"AMD Instinct MI300X", 38, 24_GiB, "9.4"},
                         {"AMD Instinct MI300X VF", 152},
                         {"", 152, 96_GiB, "9.4"},
                         {"", 56, 20096_MiB, "8.0"},
                         {"", 108},
                         {"NVIDIA A10-4Q", 72},
                         {"GRID A100-20C", 108},
                         {"NVIDIA GeForce RTX 4090 Laptop GPU", 76, 16_GiB, "8.9"},
                         {"NVIDIA GeForce RTX 4090 D"},
                         {"NVIDIA GeForce RTX 3090 Ti"},
                         {"NVIDIA GeForce RTX 3080", 70},
                         {"NVIDIA A100-SXM-64GB", 124},
                         {"Tesla V100S-PCIE-32GB", 80, 32_GiB, "7.0"},
                         {"Quadro RTX 6000"},
                         {"NVIDIA A10G", 80},
                         {"NVIDIA RTX"},
                         {}};
  for (const board& reported : cases) {
    INFO(std::string{reported.name});
    CHECK(id_of_board(reported) == "none");
    CHECK_FALSE(match_board(reported).note.empty());
  }
  CHECK(board_note_has(cases[0], "partition"));
  CHECK(board_note_has({"Prototype", 58}, "resembles l4"));
}

TEST_CASE("an ambiguous board has the limits that its candidates share, and names them") {
  const board unnamed{"", 108, 81053_MiB, "8.0"};
  CHECK(match_board(unnamed).limits->peaks.bf16->tera() == 312);
  CHECK_FALSE(match_board(unnamed).limits->bandwidth.has_value());
  CHECK(board_note_has(unnamed, "may be a100-pcie-80gb or a100-sxm-80gb"));

  const board faster_or_slower{"", 256, 288_GiB, "9.5"};
  CHECK(id_of_board(faster_or_slower) == "none");
  CHECK(board_note_has(faster_or_slower, "may be mi355x or mi350x, whose peaks differ"));
}

TEST_CASE("a name that a person gives must mean one device") {
  CHECK(board_named("4090").limits->id == "rtx-4090");
  OPCOST_CHECK_ERROR("'h100' may be h100-pcie or h100-sxm or h100-nvl", board_named("h100"));
  OPCOST_CHECK_ERROR("(nearest: h100-sxm", board_named("h100-sxn"));
  OPCOST_CHECK_ERROR("partition", board_named("NVIDIA A100-SXM4-40GB MIG 1g.5gb"));
}
