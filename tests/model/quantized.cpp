#include "models.hpp"

#include <opcost/import/model_config.hpp>

#include "support/errors.hpp"
#include "support/scratch_folder.hpp"
#include "support/shared_data.hpp"

using namespace opcost;
using namespace opcost::testing;

namespace {

constexpr int layer_values = 1'179'648;  // Of both layers' matrices.
constexpr int layer_rows = 2 * (256 + 128 + 128 + 256 + 512 + 512 + 256);
constexpr int layer_columns = 2 * (6 * 256 + 512);
constexpr int unquantized_bytes = 2 * 513'280;

std::string checkpoint_text(const std::string& settings, const std::string& family = "llama") {
  return R"({"model_type": ")" + family + R"(", "hidden_size": 256, "intermediate_size": 512,
      "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2,
      "vocab_size": 1000, "quantization_config": )" +
         settings + "}";
}

model_config checkpoint(const std::string& settings, const std::string& family = "llama") {
  return parse_model_config(checkpoint_text(settings, family));
}

std::int64_t layer_bytes(const std::string& settings) {
  return size_of(checkpoint(settings).model).weights.value.to_dim().value() - unquantized_bytes;
}

std::string compressed(const std::string& weights, const std::string& more = "") {
  return R"({"quant_method": "compressed-tensors", "ignore": ["lm_head"], "config_groups":
      {"a": {"targets": ["Linear"], "weights": )" +
         weights + "}" + more + "}}";
}

}  // namespace

TEST_CASE("fp8 and AWQ checkpoints keep their embeddings, head and norms in 16 bits") {
  const auto total = [](const char* settings) {
    return size_of(checkpoint(settings).model).weights;
  };
  CHECK(total(R"({"quant_method": "fp8", "activation_scheme": "dynamic"})") == bytes{2'206'208});
  CHECK(total(R"({"quant_method": "awq", "bits": 4, "group_size": 128})") == bytes{1'639'424});
}

TEST_CASE("each method's options give the bytes of its tensors") {
  const int values = layer_values;
  CHECK(layer_bytes(R"({"quant_method": "AWQ", "q_group_size": 64, "zero_point": false})") ==
        values / 2 + values / 64 * 2);
  CHECK(layer_bytes(R"({"quant_method": "gptq", "bits": 8, "group_size": -1})") ==
        values + 3 * layer_rows + 4 * layer_columns);
  CHECK(layer_bytes(R"({"quant_method": "gptq", "bits": 3, "group_size": 32})") ==
        values * 3 / 8 + values / 32 * 19 / 8 + 4 * layer_columns);
  CHECK(layer_bytes(R"({"quant_method": "fp8", "weight_block_size": [64, 128]})") ==
        values + values / (64 * 128) * 4);
  CHECK(layer_bytes(compressed(R"({"num_bits": 4, "group_size": 32, "symmetric": false,
                                   "actorder": "group"})")) ==
        values / 2 + values / 32 * 5 / 2 + 4 * layer_columns);
  CHECK(layer_bytes(compressed(R"({"num_bits": 4, "type": "float", "group_size": 16,
                                   "strategy": "tensor_group"})")) == values / 2 + values / 16);
  CHECK(layer_bytes(compressed(R"({"type": "float", "strategy": "channel"})",
                               R"(, "b": {"targets": ["re:.*mlp\\..*"], "weights": null})")) ==
        values + 2 * 3 * 512 * 256 + 2 * 2 * (256 + 128 + 128 + 256));
}

TEST_CASE("modules are left out by name, wildcard or regular expression") {
  const auto left_out = [](const std::string& pattern) {
    return layer_bytes(R"({"quant_method": "fp8", "modules_to_not_convert": [")" + pattern +
                       "\"]}") -
           layer_values;
  };
  const int mlp_matrix = 512 * 256;
  CHECK(left_out("gate") == 0);
  CHECK(left_out("gate_proj") == 2 * mlp_matrix);
  CHECK(left_out("model.layers.1.") == layer_values / 2);
  CHECK(left_out("model.layers.*.mlp") == 6 * mlp_matrix);
  CHECK(left_out("language_model.model.layers.0.mlp*") == 3 * mlp_matrix);
  for (const char* any_trunk : {"*language_model*.mlp*", "model.language_model*.mlp",
                                "re:.*language_model.*mlp", "re:backbone.*mlp"})
    CHECK(left_out(any_trunk) == 6 * mlp_matrix);
  CHECK(left_out("visual.layers.0.mlp") == 0);
  CHECK(left_out(R"(re:model\\.layers\\.\\d+\\.mlp\\.(?:up|down)_proj$)") == 4 * mlp_matrix);
  CHECK(left_out("re:^(?!.*self_attn).*") == 6 * mlp_matrix);
  OPCOST_CHECK_ERROR("modules_to_not_convert", left_out("re:[a"));
}

TEST_CASE("GPTQ's overrides apply to single modules, and experts have an index a matrix") {
  const model_config config = checkpoint(
      R"({"quant_method": "gptq", "dynamic": {"-:.*attn.*": {}, "+:.*\\.1\\..*": {"bits": 8}}})",
      "mixtral");
  const auto& matrices = config.blocks.quantization.matrices;
  CHECK(matrices.at("layers.0.mlp.experts.down_proj").weights == dtype::gptq);
  CHECK(format_of(matrices.at("layers.1.mlp.experts.down_proj").weights).bits == 8);
  CHECK(format_of(matrices.at("layers.0.mlp.experts.gate_up_proj").weights).index_bytes == 8);
  CHECK_FALSE(matrices.contains("layers.0.self_attn.q_proj"));
  CHECK_FALSE(matrices.contains("layers.0.mlp.router"));
}

TEST_CASE("the arithmetic follows the format, and a step's own types override it") {
  const auto products = [](const char* settings, const transformer_types& types = {}) {
    return cost_of_step(checkpoint(settings).model, {.seq = 1, .types = types})
        .work.matrix_flops.at(phase::forward);
  };
  const char* fp8 = R"({"quant_method": "fp8"})";
  CHECK(products(fp8).at(dtype::f8e4m3) == flops{2 * layer_values});
  CHECK(products(R"({"quant_method": "awq"})").size() == 1);
  CHECK(products(fp8, {.activations = dtype::bf16}).size() == 1);
  CHECK(size_of(checkpoint(fp8).model, {.seq = 1, .types = {.weights = dtype::bf16}}).weights ==
        bytes{2 * layer_values + unquantized_bytes});
}

TEST_CASE("an unknown method is named and inexact, and an impossible setting names its key") {
  const model_config config = checkpoint(R"({"quant_method": "aqlm"})");
  CHECK(contains(config.warnings.at(0), "'aqlm'"));
  CHECK_FALSE(cost_of_step(config.model, {.seq = 4}).work.total.work.exact);
  CHECK(contains(checkpoint(R"({"quant_method": "mxfp4"})").warnings.at(0), "fits no matrix"));
  OPCOST_CHECK_ERROR("'bits'", checkpoint(R"({"quant_method": "gptq", "bits": 40})"));
  OPCOST_CHECK_ERROR("'group_size'", checkpoint(R"({"quant_method": "awq", "group_size": 0})"));
  OPCOST_CHECK_ERROR("'weight_block_size'",
                     checkpoint(R"({"quant_method": "fp8", "weight_block_size": [128]})"));
}

TEST_CASE("hf_quant_config.json beside a config gives the formats and the cache's type") {
  const scratch_folder folder;
  const std::string path = folder.write("config.json", checkpoint_text("null"));
  folder.write("hf_quant_config.json", R"({"quantization": {"quant_algo": "NVFP4",
      "kv_cache_quant_algo": "FP8", "exclude_modules": ["model.layers.0*"]}})");
  const transformer_size size = size_of(read_model_config(path).model, {.seq = 10});
  CHECK(size.weights == bytes{layer_values + layer_values / 32 * 9 + unquantized_bytes});
  CHECK(size.kv_cache == bytes{2 * 10 * 2 * 128});
}

TEST_CASE("published checkpoints are within 0.1% of their size" *
          needs_shared("oracle/more-models/quantised.json")) {
  const std::string folder = shared_file("oracle/more-models/");
  simdjson::dom::parser parser;
  for (const simdjson::dom::element entry : parser.load(folder + "quantised.json")) {
    const std::string file{std::string_view{entry["config"]}};
    CAPTURE(file);
    CHECK(size_of(read_model_config(folder + file).model).weights.to_double() ==
          doctest::Approx(double{entry["weight_bytes"]}).epsilon(0.001));
  }
}
