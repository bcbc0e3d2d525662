#include <filesystem>
#include <opcost/import/model_config.hpp>

#include "configs.hpp"
#include "models.hpp"
#include "support/errors.hpp"
#include "support/shared_data.hpp"

using namespace opcost;
using namespace opcost::testing;

namespace {

/// Each figure that the reference has.
void check_reference_run(const model_config& config, json_element run, transformer_step step) {
  CAPTURE(step.seq.value());
  step.batch = number_at(run, "batch");
  step.types.base = *config.type;
  if (number_at(run, "encoder_seq") > 0) step.encoder_seq = number_at(run, "encoder_seq");
  const transformer_cost costed = cost_of_step(config.blocks, step);
  for (const auto& [key, kind] : {std::pair{"linear_forward", family::matmul},
                                  {"attention_forward", family::attention},
                                  {"indexer_forward", family::indexer},
                                  {"convolution_forward", family::convolution}}) {
    if (detail::json_member(run, key)) CHECK(family_flops(costed.work, kind) == text_at(run, key));
  }
  if (const auto cache = detail::json_member(run, "cache_bytes_per_sequence"))
    CHECK(digits(costed.size.kv_cache.value) == digits(step.batch * number_at(*cache, "total")));
}

}  // namespace

TEST_CASE("recent families have the counts and the cache of the reference" *
          testing::needs_shared("oracle/more-models/expected.json")) {
  const std::string path = shared_file("oracle/more-models/expected.json");
  detail::json_input input;
  const simdjson::dom::array entries = input.parse(read_text_file(path), path).get_array();
  for (const json_element entry : entries) {
    const std::string name = text_at(entry, "name");
    CAPTURE(name);
    const model_config config =
        read_model_config(shared_file("oracle/more-models/" + text_at(entry, "config")));
    CHECK(detail::join(config.unused_keys) == "");
    const transformer_cost least = cost_of_step(config.blocks, {.seq = 1});
    const auto count_at = [&](const char* key) {
      return text_at(entry, detail::json_member(entry, key) ? key : "parameters");
    };
    CHECK(digits(least.size.parameters) == count_at("parameters"));
    CHECK(digits(least.size.active_parameters) == count_at("active_parameters"));
    CHECK(digits(*least.all_parameters) == count_at("all_parameters"));
    for (const json_element run : simdjson::dom::array{entry["runs"]}) {
      const char* length = detail::json_member(run, "seq") ? "seq" : "image_seq";
      for (const bool fused : {false, true})
        check_reference_run(config, run, {.seq = number_at(run, length), .fused_experts = fused});
    }
    if (const auto decode = detail::json_member(entry, "decode"))
      check_reference_run(config, *decode, {.seq = 1, .past = number_at(*decode, "past")});
  }
}

TEST_CASE("the configs of the measured runs load, with every key understood" *
          testing::needs_shared("end-to-end/configs/glm-5.json")) {
  for (const auto& file : std::filesystem::directory_iterator{shared_file("end-to-end/configs")}) {
    const std::string path = file.path();
    CAPTURE(path);
    std::vector<std::string> unused = read_model_config(path).unused_keys;
    std::erase(unused, "padded_vocab_size");  // Megatron's, which transformers ignores too.
    CHECK(detail::join(unused) == "");
  }
}
